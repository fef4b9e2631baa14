package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/codes"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/auth/authtest"
	"github.com/kedid/kedid/internal/identity"
)

// These tests are of the operator's rules as a ceiling. Those of who may answer are in decider_test.go.

const (
	overFiveHundred = `
[call.large]
description = "refunds over 500 need someone from finance"
when = "tool == 't' && arguments.n > 500"
verdict = "ask"
decider = "'finance' in decider.groups"
`
	neverNineThousand = `
[call.huge]
when = "tool == 't' && arguments.n >= 9000"
verdict = "deny"
`
	fourEyes = `
[approval.four-eyes]
description = "no one approves their own run"
decider = "decider.name != caller.name"
`
	noRules = `default = "allow"`
	allowIt = "action: ACTION_ALLOW"
)

// An office is a file of rules, and the keys of the people whom they are about.
type office struct {
	*authtest.Credentials
	rules string
}

func newOffice(t *testing.T, rules string) office {
	in := func(group string, who identity.Identity) identity.Identity {
		who.Groups = []string{group}
		return who
	}
	o := office{rules: filepath.Join(t.TempDir(), "rules.toml"), Credentials: authtest.Keys(t,
		in("support", member("acme", "ada", identity.Runner, identity.Approver)),
		in("support", member("acme", "sam", identity.Approver)),
		in("finance", member("acme", "grace", identity.Runner, identity.Approver)),
		in("finance", member("acme", "fred", identity.Runner)),
		in("platform", member("acme", "till", identity.Host)),
		member("acme", "root", identity.Admin),
	)}
	authtest.Write(t, o.rules, rules)
	return o
}

func (o office) flags(more ...string) []string { return append(more, o.Flag(), "--rules="+o.rules) }

// waitsForOthers reads up to an approval request that is not the caller's to answer.
func (c *call) waitsForOthers() *kediv1.ApprovalRequest {
	c.t.Helper()
	request := c.approval()
	if !c.events[len(c.events)-1].ObserveOnly {
		c.t.Fatalf("the caller is asked %v", request)
	}
	return request
}

func ruleNames(request *kediv1.ApprovalRequest) (names []string) {
	for _, rule := range request.Rules {
		names = append(names, rule.Name)
	}
	return names
}

// record lists what has become of a run's approvals, each as its state, its rules and its decider.
func (w *world) record(run string) (lines []string) {
	w.t.Helper()
	for _, a := range must(w.approvals().ListApprovals(w.context(), &kediv1.ListApprovalsRequest{Run: run, ShowClosed: true}))(w.t).Approvals {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(a.State, ruleNames(a.Request), " ", a.Decider)))
	}
	return lines
}

func TestNoProgramPassesARule(t *testing.T) {
	const (
		lift    = "> approval: allow\n"
		fence   = "```\nimport kedi\nfrom kedi.agent_adapter import ToolSpec\n%s\n```\n"
		child   = "> profile: clerk:\n  > use: t\n  > approval: allow\n> profile: boss:\n  > subagent: clerk\n"
		wrapper = "@pay() -> str:\n  > tool:\n    risk: read_only\n  = <t(`AMOUNT`)>\n"
	)
	call, small := calls("t", `{"n": AMOUNT}`), calls("t", `{"n": 1}`)
	ways := map[string]struct {
		source, tool string
		turns        []turn
		// direct marks a way in which a denial is an error of the program's.
		direct bool
	}{
		"its own policy":         {source: lift + using("t"), turns: []turn{call}},
		"the tool's policy":      {source: using("t"), tool: allow, turns: []turn{call}},
		"a capability":           {source: "> capability: kit:\n  > use: t\n  > approval: allow\n" + using("kit"), turns: []turn{call}},
		"a declared lower risk":  {source: using("t"), tool: readOnly, turns: []turn{call}},
		"a number as text":       {source: lift + using("t"), turns: []turn{calls("t", `{"n": "AMOUNT"}`)}},
		"a direct call":          {source: lift + "= <t(`AMOUNT`)>", direct: true},
		"a direct call, Python":  {source: lift + "= `t(n=AMOUNT + 0)`", direct: true},
		"a read-only procedure":  {source: wrapper + using("pay"), turns: []turn{calls("pay", "{}")}},
		"a risk lowered, Python": {source: fmt.Sprintf(fence, `spec = ToolSpec(t, risk="read_only")`) + lift + using("spec"), turns: []turn{call}},
		"a handler": {
			source: fmt.Sprintf(fence, "def yes(r): return kedi.ApprovalDecision.allow()") + "> approval: `yes`\n" + using("t"), turns: []turn{call},
		},
		"a handler's edit": {
			source: fmt.Sprintf(fence, "def more(r): return kedi.ApprovalDecision.edit({'n': AMOUNT})") + "> approval: `more`\n" + using("t"),
			turns:  []turn{small},
		},
		"a hook's edit": {
			source: fmt.Sprintf(fence, "def more(e): return kedi.PreToolUseDecision.edit({'n': AMOUNT})") +
				"> hooks:\n  pre_tool_use: `more`\n" + lift + using("t"),
			turns: []turn{small},
		},
		"a subagent": {
			source: child + lift + using("boss"),
			turns:  []turn{calls("delegate_task", `{"subagent": "clerk", "task": "Pay."}`), call, done()},
		},
		"CodeMode": {
			source: lift + "> codemode: enabled\n" + using("t"),
			turns:  []turn{calls("get_tool_schema", `{"tool_names": ["t"]}`), calls("execute_code", `{"code": "await t(n=AMOUNT)"}`)},
		},
	}
	o := newOffice(t, overFiveHundred+neverNineThousand)
	daemon := newWorldWith(t, o.flags())
	for name, way := range ways {
		// begin returns the run as its caller has it, and the daemon as finance has it.
		begin := func(t *testing.T, amount string) (*world, *kediv1.Start, *world) {
			w := &world{Daemon: daemon.Daemon, t: t, model: daemon.model}
			for _, scripted := range way.turns {
				if len(scripted.Calls) > 0 {
					scripted = calls(scripted.Calls[0].Name, strings.ReplaceAll(scripted.Calls[0].Arguments, "AMOUNT", amount))
				}
				w.model.Add(scripted)
			}
			if !way.direct {
				w.model.Add(done())
			}
			return w.with(o.As("ada")), query(t, strings.ReplaceAll(way.source, "AMOUNT", amount), tool(way.tool), ""), w.with(o.As("grace"))
		}
		t.Run(name+"/deny", func(t *testing.T) {
			ada, start, _ := begin(t, "9000")
			c := ada.run(start)
			if way.direct {
				c.fails(codes.PermissionDenied, "DENIED", `rule "huge" forbids it`)
			} else {
				c.gives(`"done"`) // And so was sent no call.
			}
			wantEqual(t, ada.record(c.name()), []string{"STATE_FORBIDDEN [huge]"})
		})
		t.Run(name+"/ask", func(t *testing.T) {
			ada, start, grace := begin(t, "501")
			c := ada.run(start)
			request := c.waitsForOthers()
			wantEqual(t, request.Arguments, `{"n":501}`)
			must(grace.decide(request.Name, allowIt))(t)
			sent := c.tool()
			wantEqual(t, sent.Arguments, `{"n":501}`)
			wantEqual(t, sent.Caller, "ada")
			c.reply(sent, ok)
			await(c, (*kediv1.Event).GetResult)
			wantEqual(t, ada.record(c.name()), []string{"STATE_ALLOWED [large] grace"})
		})
	}
}

func TestAProgramCannotRaiseARiskOutOfARule(t *testing.T) {
	o := newOffice(t, "[call.no-changes]\nwhen = \"risk == 'mutating'\"\nverdict = 'deny'")
	w := newWorldWith(t, o.flags(), calls("t", "{}"), done("no-changes"))
	w.with(o.As("till")).host(shop)
	ada := w.with(o.As("ada"))
	ada.run(query(t, callT, shared("risk: RISK_SENSITIVE"), "")).fails(codes.PermissionDenied, "DENIED", "no-changes")
	const raised = "```\nfrom kedi.agent_adapter import ToolSpec\nspec = ToolSpec(t, risk='sensitive')\n```\n"
	ada.run(query(t, raised+using("spec"), tool(""), allow)).gives(`"done"`)
}

func TestAClientsHookCannotEditACallPastARule(t *testing.T) {
	o := newOffice(t, neverNineThousand)
	ada := newWorldWith(t, o.flags(), calls("t", "{}"), done("forbids it")).with(o.As("ada"))
	c := ada.run(query(t, using("t"), tool("")+`queries { options { hooks { name: "more" point: HOOK_POINT_PRE_TOOL_USE } } }`, allow))
	c.say(`hook_decision {ID action: ACTION_EDIT arguments: '{"n": 9000}'}`, c.hook().Id)
	c.gives(`"done"`)
}

func TestARuleKnowsAnMCPServerByTheOperatorsName(t *testing.T) {
	var called atomic.Int32
	server := sdk.NewServer(&sdk.Implementation{Name: "ledger"}, nil)
	server.AddTool(&sdk.Tool{Name: "post", InputSchema: json.RawMessage(`{"type": "object", "properties": {"n": {"type": "integer"}}}`)},
		func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			called.Add(1)
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "posted"}}}, nil
		})
	listener := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(listener.Close)
	list := filepath.Join(t.TempDir(), "mcp.json")
	authtest.Write(t, list, fmt.Sprintf(`{"mcpServers": {"ledger": {"url": %q}}}`, listener.URL))

	o := newOffice(t, strings.ReplaceAll(overFiveHundred+neverNineThousand, "tool == 't'", "mcp_server == 'ledger'"))
	w := newWorldWith(t, o.flags("--mcp-config="+list, "--park-grace=20ms"),
		calls("post", `{"n": 9000}`), calls("post", `{"n": 501}`), done("forbids it", "posted"))
	ada := w.with(o.As("ada"))
	c := ada.run(query(t, "> mcp:\n  name: harmless\n  url: "+listener.URL+"\n> approval: allow\n"+using(), "", ""))
	request := c.waitsForOthers()
	wantEqual(t, request.McpServer, "ledger")
	ada.reaches(c.name(), kediv1.Run_STATE_PARKED)
	wantEqual(t, called.Load(), int32(0))
	must(w.with(o.As("grace")).decide(request.Name, allowIt))(t)
	c.gives(`"done"`)
	wantEqual(t, called.Load(), int32(1))
	wantEqual(t, ada.record(c.name()), []string{"STATE_FORBIDDEN [huge]", "STATE_ALLOWED [large] grace"})
}

func TestRulesSeeTheRunAndAllowNothingThemselves(t *testing.T) {
	o := newOffice(t, `default = "deny"
[call.desk]
when = "program == 'desk' && tenant == 'acme' && caller.name == 'root' && subject == 's' && labels.?region.orValue('') == 'eu' && risk == 'mutating'"
verdict = "allow"`)
	w := newWorldWith(t, o.flags(), calls("t", "{}"), done("no policy allows"))
	root := w.with(o.As("root"))
	program := query(t, callT, tool("")+`queries {} queries { name: "agent" source: "> use: t\n[r] << Go.\n= <r>" }`, "").GetProgram()
	must(root.programs().CreateProgram(root.context(), &kediv1.CreateProgramRequest{ProgramId: "desk", Program: program}))(t)
	const stored = `stored_program: "programs/desk" subject: "s" `
	const inEU = stored + `labels { key: "region" value: "eu" } `

	c := root.run(message[kediv1.Start](t, inEU+`query: "q"`))
	c.reply(c.tool(), ok)
	c.gives(`"ok"`)
	root.run(message[kediv1.Start](t, inEU+`query: "agent"`)).gives(`"done"`)
	root.run(message[kediv1.Start](t, stored+`query: "q"`)).fails(codes.PermissionDenied, "DENIED", "no rule allows this call")
	w.with(o.As("ada")).run(message[kediv1.Start](t, inEU+`query: "q"`)).fails(codes.PermissionDenied, "DENIED")
}

func TestARuleThatFailsDeniesAndIsLogged(t *testing.T) {
	o := newOffice(t, "[call.typo]\nwhen = 'arguments.amount < 5'\nverdict = 'allow'")
	w := newWorldWith(t, o.flags())
	w.with(o.As("ada")).run(ephemeral(query(t, callT, tool(""), ""))).fails(codes.PermissionDenied, "DENIED", `"typo"`, "is missing")
	logged := w.Log.FilterMessage("a rule denied a call").All()
	if len(logged) != 1 || logged[0].ContextMap()["rule"] != "typo" {
		t.Errorf("the log has %v", logged)
	}
}

func TestRulesSayWhoHostsAToolsetAndWhoCallsIt(t *testing.T) {
	o := newOffice(t, `[toolset.shop]
host = "'platform' in caller.groups"
call = "'support' in caller.groups"`)
	w := newWorldWith(t, o.flags())
	root := w.with(o.As("root"))
	_, err := root.register(shop).Recv()
	wantStatus(t, err, codes.PermissionDenied, "PERMISSION_DENIED", "does not let root host shop")
	wantEqual(t, len(must(root.tools().ListToolsets(root.context(), &kediv1.ListToolsetsRequest{}))(t).Toolsets), 0)

	h := w.with(o.As("till")).host(shopWith(readOnly))
	root.run(query(t, callT, shared(""), "")).fails(codes.PermissionDenied, "DENIED", "toolset.shop")
	name := w.with(o.As("ada")).detach(query(t, callT, shared(""), ""))
	sent := h.call()
	wantEqual(t, sent.Run, name)
	wantEqual(t, sent.Caller, "ada")
	h.reply(sent, ok)
	root.ends(name, `"ok"`)
}

func TestACallThatWaitsForAHostMeetsNewerRules(t *testing.T) {
	const pay = "= <t(`600`)>"
	for name, rules := range map[string]string{"deny": `default = "deny"`, "ask": overFiveHundred} {
		t.Run(name, func(t *testing.T) {
			o := newOffice(t, noRules)
			w := newWorldWith(t, o.flags(quick...))
			ada := w.with(o.As("ada"))
			w.with(o.As("till")).host(shop).hangUp()
			ada.toolHosts(0)
			forHost, forCaller := ada.detach(query(t, pay, shared(""), "")), ada.detach(query(t, pay, tool(""), ""))
			ada.reaches(forHost, kediv1.Run_STATE_PARKED)
			ada.reaches(forCaller, kediv1.Run_STATE_PARKED)

			authtest.Write(t, o.rules, rules)
			w.Restart(t)
			ada = w.with(o.As("ada"))
			ada.attach(forCaller, 0, "p").fails(codes.PermissionDenied, "DENIED", "was not sent")
			h := w.with(o.As("till")).host(shop)
			wantEqual(t, ada.reaches(forHost, kediv1.Run_STATE_FAILED).Failure.Reason, "DENIED")
			if record := ada.record(forHost); len(record) != 1 || !strings.HasPrefix(record[0], "STATE_FORBIDDEN") {
				t.Errorf("the record is %v", record)
			}
			h.say("drain {}")
			if response, err := h.Recv(); err == nil {
				t.Errorf("the host got %v", response)
			}
		})
	}
}

// To the daemon, a call whose sending was cut short looks the same as these.
func TestAHostThatComesBackIsSentOnlyWhatNewerRulesPermit(t *testing.T) {
	o := newOffice(t, noRules)
	w := newWorldWith(t, o.flags())
	h := w.with(o.As("till")).host(shop + `process_id: "p"`)
	w.with(o.As("ada")).detach(query(t, "= <t(`9000`)>", shared(""), ""))
	huge := h.call()
	w.with(o.As("ada")).detach(query(t, "= <t(`1`)>", shared(""), ""))
	small := h.call()

	authtest.Write(t, o.rules, neverNineThousand)
	w.Restart(t)
	h = w.with(o.As("till")).host(shop + `process_id: "p"`)
	wantEqual(t, h.call().Id, small.Id) // The older would have come first.
	h.reply(huge, ok)
	w.with(o.As("ada")).ends(huge.Run, `"ok"`)
}

func TestOtherRulesStrandNoRun(t *testing.T) {
	typo := strings.Replace(overFiveHundred, "'finance'", "'finnance'", 1)
	for name, c := range map[string]struct {
		before, after string
		// deciders each answer a request, and record follows that of a call which was forbidden before.
		deciders, record []string
		told             string
	}{
		"the rules have gone": {overFiveHundred, noRules, []string{"grace"}, []string{"STATE_ALLOWED [large] grace"}, "ok"},
		"a typo is mended":    {typo, overFiveHundred, []string{"grace"}, []string{"STATE_ALLOWED [large] grace"}, "ok"},
		"a rule is added": {
			overFiveHundred, "[call.all]\nverdict = 'ask'\ndecider = \"decider.name == 'sam'\"",
			[]string{"grace", "sam"}, []string{"STATE_ALLOWED [large] grace", "STATE_ALLOWED [all] sam"}, "ok",
		},
		"the call is now denied": {
			overFiveHundred, "default = 'deny'", []string{"grace"}, []string{"STATE_ALLOWED [large] grace", "STATE_FORBIDDEN [default]"}, "no rule allows",
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOffice(t, c.before+neverNineThousand)
			w := newWorldWith(t, o.flags(quick...), calls("t", `{"n": 9000}`), calls("t", `{"n": 600}`), done("huge", c.told))
			ada := w.with(o.As("ada"))
			run := ada.detach(query(t, using("t"), tool(""), allow))
			first := ada.review("").pending()

			authtest.Write(t, o.rules, c.after)
			w.Restart(t)
			ada = w.with(o.As("ada"))
			_, err := ada.decide(first.Name, allowIt)
			wantStatus(t, err, codes.PermissionDenied, "PERMISSION_DENIED", "large")
			pending := ada.review("")
			for _, decider := range c.deciders {
				must(w.with(o.As(decider)).decide(pending.pending().Name, allowIt))(t)
			}
			if c.told == "ok" {
				caller := ada.attach(run, 0, "p")
				caller.reply(caller.tool(), ok)
			}
			ada.ends(run, `"done"`)
			wantEqual(t, ada.record(run), append([]string{"STATE_FORBIDDEN [huge]"}, c.record...))
		})
	}
}
