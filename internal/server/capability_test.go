package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/modeltest"
)

// In these tests capabilities are messages, and the client hosts their tools and hooks.

// The source of a model call, and of one whose reply is the result.
const (
	prompts = "[reply] << Go.\n"
	answers = prompts + "= <reply>"
)

// ledger is a capability with all that most tests need, and then further fields.
func ledger(fields string) string {
	return `tools { name: "post" } tools { name: "wipe" } defaults { tools: "wipe" }
		capabilities { name: "ledger" instructions: "Keep the books." tools: "post" approval: POLICY_ALLOW ` + fields + "}"
}

// bound is query, with each capability and profile in the query's env under its own name.
// In source, ' stands for a backtick.
func bound(t testing.TB, source, program, start string) *kediv1.Start {
	t.Helper()
	s := query(t, strings.ReplaceAll(source, "'", "`"), program, start)
	p, env := s.GetProgram(), map[string]*kediv1.Binding{}
	for _, c := range p.Capabilities {
		env[c.Name] = &kediv1.Binding{Target: &kediv1.Binding_Capability{Capability: c.Name}}
	}
	for _, profile := range p.Profiles {
		env[profile.Name] = &kediv1.Binding{Target: &kediv1.Binding_Profile{Profile: profile.Name}}
	}
	p.Queries[0].Env = env
	return s
}

// hosts serves a run that must succeed, and checks all that it asked of the client. Tools give 7,
// hooks continue, and approvals allow.
func (c *call) hosts(want ...string) {
	c.t.Helper()
	var asked []string
	for {
		switch e := await(c, func(e *kediv1.Event) *kediv1.Event { return e }); {
		case e.GetToolCall() != nil:
			asked = append(asked, e.GetToolCall().Tool)
			c.reply(e.GetToolCall(), `value: "7"`)
		case e.GetHookRequest() != nil:
			asked = append(asked, e.GetHookRequest().Hook+" "+e.GetHookRequest().Tool)
			c.say("hook_decision {ID action: ACTION_CONTINUE}", e.GetHookRequest().Id)
		case e.GetApprovalRequest() != nil:
			asked = append(asked, "may "+e.GetApprovalRequest().Tool)
			c.decide(e.GetApprovalRequest(), "action: ACTION_ALLOW")
		case e.GetFailure() != nil:
			c.t.Fatalf("after %q the run failed: %s", asked, e.GetFailure().Message)
		case e.GetResult() != nil:
			wantEqual(c.t, asked, want)
			return
		}
	}
}

// wantGuidance checks the system message of each request, less the runtime's own paragraphs, which are long.
func (w *world) wantGuidance(want ...string) {
	w.t.Helper()
	var got []string
	for _, request := range w.model.Requests() {
		paragraphs := strings.Split(systemOf(request), "\n\n")
		got = append(got, strings.Join(slices.DeleteFunc(paragraphs, func(p string) bool { return len(p) > 60 }), " "))
	}
	wantEqual(w.t, got, want)
}

func systemOf(request modeltest.Request) string {
	if first := request.Messages[0]; first.Role == "system" {
		return first.Text
	}
	return ""
}

// wantTools checks the tools on offer in each request.
func (w *world) wantTools(want ...string) {
	w.t.Helper()
	var got []string
	for _, request := range w.model.Requests() {
		got = append(got, strings.Join(request.Tools, " "))
	}
	wantEqual(w.t, got, want)
}

// wantMistake checks that Compile refuses a program, in a diagnostic that has all the words.
func (w *world) wantMistake(start *kediv1.Start, words ...string) {
	w.t.Helper()
	response := w.compile(start)
	if response.Ok || !slices.ContainsFunc(response.Diagnostics, func(d *kediv1.Diagnostic) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(d.Rendered, word) })
	}) {
		w.t.Errorf("got %v, want a mistake with %q", response.Diagnostics, words)
	}
}

func dones(n int) []turn { return slices.Repeat([]turn{done()}, n) }

func TestTheReaderCapabilityReadsARevisionUnderAQueryThatDenies(t *testing.T) {
	w := newWorld(t, calls("read_revision", "{}"), turn{Sees: []string{"7"}, Output: `{"revision": 7}`})
	c := w.run(query(t, "> use: reader\n>> The current source revision is [revision: int].\n= `revision`", `
		tools { name: "read_revision" description: "Read the source revision." returns: "int" }
		capabilities {
			name: "reader" identity: "example.release.reader" instructions: "Read the current revision."
			tools: "read_revision" approval: POLICY_ALLOW
		}
		queries { returns: "int" env { key: "reader" value { capability: "reader" } } options { approval: POLICY_DENY } }`, ""))
	c.reply(c.tool(), `value: "7"`)
	c.gives("7")
	w.wantGuidance("Read the current revision.", "Read the current revision.")
}

func TestACapabilityAddsToTheAgentAndIsNoAgentItself(t *testing.T) {
	w := newWorld(t, done())
	c := w.run(bound(t, "> instructions: Be brief.\n> use: wipe\n> use: ledger\n"+answers, ledger(""), ""))
	c.hosts()
	w.wantGuidance("Be brief. Keep the books.")
	w.wantTools("wipe post")
	wantEqual(t, len(seen(c, (*kediv1.Event).GetCallStatus)), 2)
}

func TestAnEagerCapabilityWorksOnEitherAdapter(t *testing.T) {
	for _, adapter := range []string{"pydantic", "langchain"} {
		w := newWorld(t, calls("post", "{}"), done("7"))
		w.run(bound(t, "> adapter: "+adapter+"\n> use: ledger\n"+answers, ledger(""), "")).hosts("post")
	}
}

func TestACapabilityIsUsedByItsNameInTheEnvAndNotBefore(t *testing.T) {
	w := newWorld(t, dones(2)...)
	env := `queries { env { key: "books" value { capability: "ledger" } } }`
	w.run(query(t, "[a] << Go.\n> use: books\n[reply] << After <a>.\n= <reply>", ledger("")+env, "")).hosts()
	w.wantTools("", "post")
	w.wantMistake(query(t, "> use: ledger\n"+answers, ledger("")+env, ""), "unknown", `"ledger"`)
}

func TestTheModelAndItsKeyAreNotTheCapabilitys(t *testing.T) {
	w := newWorld(t, done())
	w.run(bound(t, "> use: ledger\n"+answers, ledger(""), `model: "openai-chat:chosen"`)).hosts()
	request := w.model.Requests()[0]
	wantEqual(t, []string{request.Model, request.Header.Get("Authorization")}, []string{"chosen", "Bearer " + modeltest.Key})
}

func TestACapabilitysPolicyAndHooksReachOnlyWhatItOwns(t *testing.T) {
	w := newWorld(t, calls("wipe", "{}"), calls("post", "{}"), done("The call of wipe was denied", "7"))
	hooks := `hooks { name: "before" point: HOOK_POINT_PRE_TOOL_USE } hooks { name: "after" point: HOOK_POINT_POST_TOOL_USE }`
	w.run(bound(t, "> use: ledger\n> use: wipe\n"+answers, ledger(hooks)+"queries { options { approval: POLICY_DENY } }", "")).
		hosts("before post", "post", "after post")
}

func TestACaptureIsValidatedAndReturnedAsItsType(t *testing.T) {
	w := newWorld(t, turn{Output: `{"n": "seven"}`}, turn{Sees: []string{"not valid"}, Output: `{"n": "7"}`}, turn{Output: `{"n": 7}`})
	w.run(bound(t, "> use: ledger\n>> It is [n: int].\n= 'n'", ledger(""), "")).gives("7")
	w.run(bound(t, "> use: ledger\n>> It is [n: int].\n= <n>", ledger(""), "")).gives(`"7"`)
}

func TestDefiningAndUsingACapabilityCallsNothing(t *testing.T) {
	w := newWorld(t)
	w.run(bound(t, "> use: ledger\n= idle", ledger(`hooks { name: "before" point: HOOK_POINT_PRE_TOOL_USE }`), "")).hosts()
	w.wantTools()
}

func TestEachFieldOfACapabilityTakesEffect(t *testing.T) {
	first := load("all", "acme.all")
	first.Sees = []string{"All there is."}
	second := calls("post", "{}")
	second.SchemaHas = []string{"Post an entry.", "Checks sums."}
	w := newMCPWorld(t, first, second, calls("ping", "{}"), done("Mine.\n\nNested.", "pong"))
	c := w.run(bound(t, "> use: all\n"+answers, `
		tools { name: "post" description: "Post an entry." retries: 1 }
		profiles { name: "auditor" description: "Checks sums." workflow: "blocking" }
		capabilities { name: "inner" instructions: "Nested." }
		capabilities {
			name: "all" identity: "acme.all" description: "All there is." instructions: "Mine." tools: "post"
			mcp_servers { name: "shop" } capabilities: "inner" subagents: "auditor" approval: POLICY_ASK
			hooks { name: "after" point: HOOK_POINT_POST_TOOL_USE } requires: "mcp" defer: true
		}`, ""))
	c.decide(c.approval(), "action: ACTION_ALLOW")
	c.reply(c.tool(), `error { message: "busy" }`)
	c.hosts("post", "after post", "may ping", "after ping")

	w.refuses(bound(t, "> use: ledger\n"+answers, ledger(`requires: "audio_output"`), ""), codes.Unimplemented, "UNSUPPORTED", "audio_output")
}

func TestCompileNamesTheCapabilityAndTheFieldThatItRefuses(t *testing.T) {
	w := newWorld(t)
	for fields, words := range map[string][]string{
		`identity: " "`:          {"identity", "blank"},
		`tools: "post"`:          {"tools", `two tools are named "post"`},
		`tools: "absent"`:        {"tools", `"absent"`},
		`capabilities: "absent"`: {".capabilities", `"absent"`},
		`subagents: "absent"`:    {"subagents", `"absent"`},
		`requires: "telepathy"`:  {"requires", `"telepathy"`},
		`mcp_servers { command: "x" transport: TRANSPORT_SSE }`:    {"mcp_servers", "url"},
		`hooks { name: "h" point: HOOK_POINT_USER_PROMPT_SUBMIT }`: {"hooks", "user_prompt_submit"},
	} {
		w.wantMistake(query(t, "= unused", ledger(fields), ""), append(words, "capabilities[ledger]")...)
	}
	w.wantMistake(query(t, "= unused", `capabilities { name: "two words" }`, ""), "two words", "name", "identifier")
	w.wantMistake(query(t, "= unused", ledger("")+`capabilities { name: "ledger" }`, ""), "ledger", "capabilit")
}

func TestACycleOrAConflictNamesBothSides(t *testing.T) {
	w := newWorld(t)
	const rival = `capabilities { name: "rival" tools: "post" approval: POLICY_ASK }`
	const twin = `capabilities { name: "twin" identity: "python:ledger" defer: true }`
	for program, words := range map[string][]string{
		ledger(`capabilities: "inner"`) + `capabilities { name: "inner" capabilities: "ledger" }`: {"cycle", "ledger", "inner"},
		ledger(`subagents: "clerk"`) + `profiles { name: "clerk" capabilities: "ledger" }`:        {"cycle", "ledger", "clerk"},
		ledger("") + rival + `capabilities { name: "both" capabilities: ["ledger", "rival"] }`:    {`"ledger"`, `"rival"`, `"post"`},
		ledger("") + rival + `profiles { name: "both" capabilities: ["ledger", "rival"] }`:        {`"ledger"`, `"rival"`, `"post"`},
		ledger("") + twin + `capabilities { name: "both" capabilities: ["ledger", "twin"] }`:      {"twin", "ledger", "eagerly and deferred"},
	} {
		w.wantMistake(query(t, "= unused", program, ""), words...)
	}

	// What only the source brings together fails its run, before any request.
	for source, words := range map[string][]string{
		"> use: rival\n":                    {`"ledger"`, `"rival"`, `"post"`},
		"> use: twin\n":                     {"twin", "ledger", "eagerly and deferred"},
		"@post():\n  = mine\n> use: post\n": {`"ledger"`, "the agent", `"post"`},
	} {
		w.refuses(bound(t, "> use: ledger\n"+source+answers, ledger("")+rival+twin, ""), codes.Aborted, "PROGRAM_FAILED", words...)
	}
}

func TestAToolsOwnPolicyComesFirstAndNoPolicyLiftsACeiling(t *testing.T) {
	w := newWorld(t, calls("barred", "{}"), calls("watched", "{}"), calls("capped", "{}"), calls("watched", `{"stray": 1}`),
		done("barred was denied", "capped was denied", "arguments are not valid"))
	w.run(bound(t, "> use: kit\n"+answers, `
		tools { name: "barred" approval: POLICY_DENY } tools { name: "watched" always_ask: true } tools { name: "capped" risk: RISK_SENSITIVE }
		capabilities { name: "kit" tools: ["barred", "watched", "capped"] approval: POLICY_ALLOW }`,
		"ceiling { mutating: POLICY_ALLOW }")).hosts("may watched", "watched")
}

func TestACapabilityHasNoSayOverTheHost(t *testing.T) {
	w := newWorld(t)
	for member, word := range map[string]string{
		"model: openai:gpt-4.1": "model", "effort: low": "effort", "settings:\n    tool_reason: enabled": "settings",
		"history: enabled": "history", "budget:\n    request_limit: 1": "budget", "artifacts: disabled": "artifacts",
		"hooks: disabled": "hooks", "hooks:\n    user_prompt_submit: 'wipe'": "user_prompt_submit",
	} {
		w.wantMistake(bound(t, "> capability: bossy:\n  > use: ledger\n  > "+member+"\n= unused", ledger(""), ""), "capability", word)
	}

	// Nor can the host's source switch off the hooks of a client's capability.
	w.model.Add(calls("post", "{}"), done())
	w.run(bound(t, "> use: ledger\n> hooks: disabled\n"+answers, ledger(`hooks { name: "before" point: HOOK_POINT_PRE_TOOL_USE }`), "")).
		hosts("before post", "post")
}

func TestSourceComposesAClientsCapabilityAsAMessageDoes(t *testing.T) {
	const outer = `capabilities { name: "sent" instructions: "Outer." tools: "wipe" capabilities: "ledger" approval: POLICY_ASK }
		profiles { name: "desk" capabilities: "sent" }`
	const declared = "> capability: written:\n  > instructions: Outer.\n  > use:\n    wipe\n    ledger\n  > approval: ask\n> profile: office:\n  > use: written\n"
	for _, name := range []string{"sent", "desk", "written", "office"} {
		w := newWorld(t, calls("post", "{}"), calls("wipe", "{}"), done())
		w.run(bound(t, declared+"> use: "+name+"\n"+answers, ledger("")+outer, "")).hosts("post", "may wipe", "wipe")
		w.wantGuidance(slices.Repeat([]string{"Outer. Keep the books."}, 3)...)
	}
}

func TestUsingACapabilityAgainDuplicatesNothing(t *testing.T) {
	w := newWorld(t, calls("post", "{}"), done())
	program := ledger(`hooks { name: "before" point: HOOK_POINT_PRE_TOOL_USE }`) + `
		capabilities { name: "left" instructions: "Side." capabilities: "ledger" }
		capabilities { name: "right" instructions: "Side." capabilities: "ledger" }`
	w.run(bound(t, "> instructions: Base.\n> use:\n  ledger\n  left\n  right\n  ledger\n"+answers, program, "")).hosts("before post", "post")
	w.wantGuidance("Base. Keep the books. Side. Side.", "Base. Keep the books. Side. Side.")
	w.wantTools("post", "post")
}

func TestAResetDropsGuidanceButNotToolsAndReuseRestoresItOnce(t *testing.T) {
	w := newWorldWith(t, []string{"--parallel=off"}, done(), calls("post", "{}"), done(), done())
	source := "> instructions: Base.\n> use: ledger\n" + prompts + "> instructions: Base.\n" + prompts + "> use: ledger\n> use: ledger\n" + answers
	w.run(bound(t, source, ledger(""), "")).hosts("post")
	w.wantGuidance("Base. Keep the books.", "Base.", "Base.", "Base. Keep the books.")
}

func TestTheRuntimesOwnInstructionsSurviveAReset(t *testing.T) {
	w := newWorldWith(t, []string{"--parallel=off"}, turn{Output: `{"n": 1}`, Repeat: true})
	w.run(bound(t, "> artifacts: enabled\n> use: ledger\n>> It is [n: int].\n> instructions: Anew.\n>> It is [n: int].", ledger(""), "")).hosts()
	before, after := systemOf(w.model.Requests()[0]), systemOf(w.model.Requests()[1])
	wantEqual(t, []bool{strings.Contains(after, "blank"), strings.Contains(after, "tools"), strings.Contains(after, "artifact")}, []bool{true, true, true})
	wantEqual(t, after, strings.Replace(before, "Keep the books.", "Anew.", 1))
}

func TestAProfileReplacesAndAProcedureKeepsWhatItWasDefinedUnder(t *testing.T) {
	w := newWorldWith(t, []string{"--parallel=off"}, dones(4)...)
	w.run(bound(t, `
@bare():
  [reply] << Go.
> use: ledger
@local():
  [reply] << Go.
  > instructions: Local.
  [reply] << Go.
> use: terse
> show: <bare()> <local()>
`+answers, ledger("")+`profiles { name: "terse" options { instructions: "Terse." } }`, "")).hosts()
	w.wantGuidance("", "Keep the books.", "Local.", "Terse.")
	w.wantTools("", "post", "post", "post")
}

func TestAPrivateCapabilityOfAModuleIsNotReplacedByTheClientsOfThatName(t *testing.T) {
	w := newWorld(t, calls("post", "{}"), done("post"))
	start := bound(t, "> import: shelf\n> use: desk\n"+answers, ledger(""), "")
	start.GetProgram().Files = map[string]*kediv1.File{
		"shelf.kedi": {Content: &kediv1.File_Text{Text: "> import: office\n> export:\n  desk"}},
		"office.kedi": {Content: &kediv1.File_Text{Text: "```\nimport kedi\nledger = kedi.Capability(name='ledger', instructions='Private.')\n```\n" +
			"> profile: desk:\n  > use: ledger\n> export:\n  desk"}},
	}
	w.run(start).hosts()
	w.wantGuidance("Private.", "Private.")
}

func TestAsProfileIsAnAdditivePatchThatDoesNothingUntilUsed(t *testing.T) {
	w := newWorldWith(t, []string{"--parallel=off"}, done(), calls("post", "{}"), done())
	source := "'''\nimport kedi\nouter = kedi.Capability(name=\"outer\", capabilities=[ledger])\n'''\n" +
		"> instructions: Base.\n[patch: Any] = 'outer.as_profile()'\n" + prompts + "> use: patch\n" + answers
	w.run(bound(t, source, ledger(""), "")).hosts("post")
	w.wantGuidance("Base.", "Base. Keep the books.", "Base. Keep the books.")
}

func TestOnlyACapabilityCanBeUsedAsOneAndAQueryTakesNoListOfThem(t *testing.T) {
	w := newWorld(t)
	lookalike := `queries { env { key: "ledger" value { value: '{"name": "ledger", "tools": ["post"]}' } } }`
	_, err := w.invoke(query(t, "> use: ledger\n"+answers, ledger("")+lookalike, ""))
	if !strings.Contains(fmt.Sprint(err), "a tool, a profile or a capability") {
		t.Errorf("got %v", err)
	}
	w.wantMistake(query(t, "= unused", ledger(`capabilities: "desk"`)+`profiles { name: "desk" }`, ""), "capabilities[ledger].capabilities", `"desk"`)
	w.wantMistake(query(t, "= unused", ledger("")+`queries { options { settings: '{"capabilities": ["ledger"]}' } }`, ""), "unknown setting", "capabilities")
}

func TestAToolsReasonGoesToTheApproverAlone(t *testing.T) {
	w := newWorld(t, calls("post", `{"reason": "It was paid."}`), done())
	c := w.run(bound(t, "> settings:\n  tool_reason: enabled\n> use: kit\n"+answers, `tools { name: "post" }
		capabilities { name: "kit" tools: "post" approval: POLICY_ASK hooks { name: "before" point: HOOK_POINT_PRE_TOOL_USE } }`, ""))
	hook := c.hook()
	c.say("hook_decision {ID action: ACTION_CONTINUE}", hook.Id)
	request := c.approval()
	c.decide(request, "action: ACTION_ALLOW")
	call := c.tool()
	c.reply(call, `value: "7"`)
	c.gives(`"done"`)
	wantEqual(t, []string{hook.Arguments, request.Arguments, call.Arguments, request.ModelReason}, []string{"{}", "{}", "{}", "It was paid."})
}

func TestCompileExplainsACapabilityOnlyIfAsked(t *testing.T) {
	w := newWorld(t)
	start := bound(t, "> use: ledger\n> use: wipe\n"+answers, ledger("")+"queries { options { approval: POLICY_DENY } }", "")
	wantEqual(t, w.compile(start).Explanation == nil, true)

	response, err := kediv1.NewProgramServiceClient(w.Conn).Compile(w.context(), &kediv1.CompileRequest{Program: start.GetProgram(), Explain: new("q")})
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, response.Explanation, message[kediv1.Explanation](t, `calls {
		position { file: "queries[q]" line: 3 column: 1 } kind: "invoke"
		agents {
			model { origin { holder: "the options" } uncertain: true }
			instructions { text: "Keep the books." origin { holder: "capability ledger" } }
			tools {
				name: "wipe" kind: "client" risk: RISK_MUTATING at_most: POLICY_DENY certain: true
				policies { policy: POLICY_DENY origin { holder: "the options" } }
			}
			tools {
				name: "post" kind: "client" owners: "ledger" risk: RISK_MUTATING at_most: POLICY_ALLOW certain: true
				policies { policy: POLICY_ALLOW origin { holder: "capability ledger" } }
			}
		}
	}`))
}
