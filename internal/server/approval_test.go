package server_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// What becomes of a call at the gate.
const (
	runs   = "runs"
	asks   = "asks"
	denied = "denied"
)

func TestTheGateWeighsRiskPoliciesAndCeilings(t *testing.T) {
	const (
		sensitive = "risk: RISK_SENSITIVE "
		deny      = "approval: POLICY_DENY "
		lift      = "> approval: allow\n"
		open      = "mutating: POLICY_ALLOW sensitive: POLICY_ALLOW "
	)
	for name, c := range map[string]struct{ source, tool, start, want string }{
		"read-only needs no policy":        {"", readOnly, "", runs},
		"read-only passes a deny":          {"", readOnly, deny, runs},
		"a tool is mutating by default":    {"", "", "", denied},
		"mutating with no policy":          {"", "risk: RISK_MUTATING", "", denied},
		"sensitive with no policy":         {"", sensitive, "", denied},
		"allow":                            {"", "", allow, runs},
		"allow, sensitive":                 {"", sensitive, allow, runs},
		"deny":                             {"", "", deny, denied},
		"ask":                              {"", "", ask, asks},
		"source replaces the default":      {lift, "", deny, runs},
		"a tool's policy comes first":      {"", deny, allow, denied},
		"always_ask beats allow":           {lift, allow + "always_ask: true", "", asks},
		"always_ask holds for read-only":   {"", readOnly + "always_ask: true", "", asks},
		"always_ask does not lift a deny":  {"", "always_ask: true", deny, denied},
		"a ceiling beats the source":       {lift, "", "ceiling { mutating: POLICY_DENY }", denied},
		"a ceiling beats the tool":         {"", allow, "ceiling { mutating: POLICY_ASK }", asks},
		"an empty ceiling denies":          {lift, "", "ceiling {}", denied},
		"an empty ceiling lets reads pass": {"", readOnly, "ceiling {}", runs},
		"a ceiling goes by risk":           {lift, sensitive, "ceiling { mutating: POLICY_ALLOW }", denied},
		"a ceiling allows nothing itself":  {"", "", "ceiling {" + open + "}", denied},
		"a ceiling for one tool":           {"", readOnly, "ceiling {" + open + `tools { key: "t" value: POLICY_ASK } }`, asks},
		"an unset ceiling for one tool":    {"", readOnly, "ceiling {" + open + `tools { key: "t" } }`, denied},
		"two asks make one request":        {"", "always_ask: true", ask + "ceiling { mutating: POLICY_ASK }", asks},
	} {
		t.Run(name, func(t *testing.T) {
			told := "ok"
			if c.want == denied {
				told = "denied"
			}
			run := newWorld(t, calls("t", "{}"), done(told)).run(query(t, c.source+using("t"), tool(c.tool), c.start))
			if c.want == asks {
				run.decide(run.approval(), "action: ACTION_ALLOW")
			}
			if c.want != denied {
				run.reply(run.tool(), ok)
			}
			run.gives(`"done"`)
		})
	}
}

func TestAMutatingLookupIsDeniedWithoutAPolicy(t *testing.T) {
	w := newWorld(t, calls("lookup_order", `{"order_id": "A1"}`), turn{Sees: []string{"denied"}, Output: `{"answer": "I may not look."}`})
	c := w.run(query(t, answerSource, lookupOrder+answerQuery, question))
	c.gives(`"I may not look."`)
	wantEqual(t, seen(c, (*kediv1.Event).GetToolOutcome)[0].State, kediv1.ToolOutcome_STATE_DENIED)
}

func TestADirectCallPassesTheCeilings(t *testing.T) {
	const source = "> approval: allow\n= <t()>"
	w := newWorld(t)
	w.run(query(t, source, tool(""), "ceiling {}")).fails(codes.PermissionDenied, "DENIED", "t")

	c := w.run(query(t, source, tool(""), "ceiling { mutating: POLICY_ASK }"))
	c.decide(c.approval(), `action: ACTION_EDIT arguments: '{"n": 2}'`)
	call := c.tool()
	wantEqual(t, call.Arguments, `{"n":2}`)
	c.reply(call, ok)
	c.gives(`"ok"`)
}

func TestARequestDescribesItsCall(t *testing.T) {
	w := newWorld(t, calls("t", "{}"), done("ok"))
	c := w.run(query(t, using("t"), tool(`description: "Reads a secret." risk: RISK_SENSITIVE`), ask))
	request := c.approval()
	if request.Tool != "t" || request.Description != "Reads a secret." || request.Arguments != `{"n":1}` ||
		request.Risk != kediv1.Risk_RISK_SENSITIVE || !strings.Contains(request.ParametersSchema, `"integer"`) {
		t.Errorf("the request is %v", request)
	}
	if days := time.Until(request.ExpireTime.AsTime()).Round(time.Hour).Hours() / 24; days != 7 {
		t.Errorf("it expires in %v days", days)
	}
	c.decide(request, "action: ACTION_ALLOW")
	call := c.tool()
	wantEqual(t, call.Id, request.ToolCallId)
	c.reply(call, ok)
	c.gives(`"done"`)
}

func TestOnlyAnAllowOrAnEditLetsACallRun(t *testing.T) {
	for _, action := range []string{"action: ACTION_DENY", "", "action: 99"} {
		c := newWorld(t, calls("t", "{}"), done("denied", "too dear")).run(query(t, using("t"), tool(""), ask))
		c.decide(c.approval(), action+` reason: "too dear"`)
		c.gives(`"done"`)
	}
}

func TestARefusedEditLeavesTheRequestOpen(t *testing.T) {
	w := newWorld(t, calls("t", `{"n": 900}`), done("ok", `"n":50`))
	c := w.run(query(t, using("t"), tool(`parameters { name: "why" default_value: '""' constraints { max_length: 3 } }`), ask))
	first := c.approval()
	request := first
	for _, edit := range []string{
		`{"n": "lots"}`, `{"why": "too long"}`, `{"other": 1}`, `[]`, `null`, `{"n": `, ``,
		`{"n": ` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + `}`,
	} {
		c.decide(request, "action: ACTION_EDIT arguments: '"+edit+"'")
		request = c.approval()
		if request.Id != first.Id || request.Arguments != first.Arguments || request.EditError == "" {
			t.Errorf("after the edit %s came %v", edit, request)
		}
		wantEqual(t, request.ExpireTime, first.ExpireTime)
	}
	c.decide(request, `action: ACTION_EDIT arguments: '{"n": "50"}'`)
	call := c.tool()
	wantEqual(t, call.Arguments, `{"n":50,"why":""}`)
	c.reply(call, ok)
	c.gives(`"done"`)
}

func TestAnAllowWithArgumentsIsNotTakenForEither(t *testing.T) {
	w := newWorld(t, calls("t", "{}"))
	c := w.run(query(t, using("t"), tool(""), ask))
	request := c.approval()
	c.decide(request, `action: ACTION_ALLOW arguments: '{"n": 2}'`)
	c.refused(codes.InvalidArgument, "INVALID_REQUEST", "ACTION_EDIT")
	wantEqual(t, w.approval(request.Name).State, kediv1.Approval_STATE_PENDING)
}

func TestAnApprovalExpiresIntoADenial(t *testing.T) {
	w := newWorld(t, calls("t", "{}"), done("denied", "in time"))
	c := w.run(query(t, using("t"), tool(""), ask+"approval_timeout { nanos: 20000000 }"))
	request := c.approval()
	wantEqual(t, await(c, (*kediv1.Event).GetWithdrawn), &kediv1.Withdrawn{Id: request.Id, Cause: kediv1.Withdrawn_CAUSE_EXPIRED})
	c.gives(`"done"`)
}

func TestOneDenialDoesNotStopASiblingCall(t *testing.T) {
	c := newWorld(t, calls("t", `{"n": 1}`, "t", `{"n": 2}`), done("denied", "ok")).run(query(t, using("t"), tool(""), ask))
	first, second := c.approval(), c.approval()
	c.decide(second, "action: ACTION_ALLOW")
	call := c.tool()
	wantEqual(t, call.Arguments, `{"n":2}`)
	c.decide(first, "action: ACTION_DENY")
	c.reply(call, ok)
	c.gives(`"done"`)
}

func TestHooksEditAndObserve(t *testing.T) {
	first := calls("t", "{}")
	first.Sees, first.SeesNot = []string{"Be quick."}, []string{"Get on with it."}
	c := newWorld(t, first, done("ok")).run(query(t, using("t"), tool(readOnly)+`queries { options {
		hooks { name: "prompt" point: HOOK_POINT_USER_PROMPT_SUBMIT }
		hooks { name: "before" point: HOOK_POINT_PRE_TOOL_USE }
		hooks { name: "after" point: HOOK_POINT_POST_TOOL_USE }
	} }`, ""))
	prompt := c.hook()
	if prompt.Hook != "prompt" || prompt.Point != kediv1.HookPoint_HOOK_POINT_USER_PROMPT_SUBMIT || !strings.Contains(prompt.Content, "Get on with it.") {
		t.Errorf("the first hook gets %v", prompt)
	}
	c.say(`hook_decision {ID action: ACTION_EDIT content: "Be quick."}`, prompt.Id)
	before := c.hook()
	c.say(`hook_decision {ID action: ACTION_EDIT arguments: '{"n": 5}'}`, before.Id)
	call := c.tool()
	if call.Id != before.ToolCallId || call.Arguments != `{"n":5}` {
		t.Errorf("%v follows %v", call, before)
	}
	c.reply(call, ok)
	after := c.hook()
	wantEqual(t, after.Result, `"ok"`)
	c.say(`hook_decision {ID action: ACTION_CONTINUE}`, after.Id)
	c.gives(`"done"`)
}

func TestAHookThatDoesNotContinueStopsTheCall(t *testing.T) {
	const hooked = `queries { options { hooks { name: "guard" point: HOOK_POINT_PRE_TOOL_USE %s } } }`
	start := query(t, using("t"), tool(readOnly)+fmt.Sprintf(hooked, ""), "")
	for _, decision := range []string{"", "action: 99", `action: ACTION_FAIL reason: "broken"`, `action: ACTION_EDIT arguments: "{"`} {
		c := newWorld(t, calls("t", "{}")).run(start)
		c.say("hook_decision {ID "+decision+"}", c.hook().Id)
		c.fails(codes.Aborted, "PROGRAM_FAILED", "guard")
	}

	c := newWorld(t, calls("t", "{}"), done("not today")).run(start)
	c.say(`hook_decision {ID action: ACTION_DENY reason: "not today"}`, c.hook().Id)
	c.gives(`"done"`)

	c = newWorld(t, calls("t", "{}")).run(query(t, using("t"), tool(readOnly)+fmt.Sprintf(hooked, "timeout { nanos: 1000 }"), ""))
	c.hook()
	c.fails(codes.FailedPrecondition, "CALLER_CANNOT_ANSWER", "guard", "in time")
}

func TestSubjectAndLabelsReachEveryRequest(t *testing.T) {
	w := newWorld(t, calls("t", "{}"), turn{SeesNot: []string{"users/7"}, Text: "done"})
	c := w.run(query(t, using("t"), tool("")+`queries { options { hooks { name: "h" point: HOOK_POINT_PRE_TOOL_USE } } }`,
		ask+`subject: "users/7" labels { key: "team" value: "support" }`))
	hook := c.hook()
	c.say("hook_decision {ID action: ACTION_CONTINUE}", hook.Id)
	approval := c.approval()
	c.decide(approval, "action: ACTION_ALLOW")
	call := c.tool()
	c.reply(call, ok)
	c.gives(`"done"`)

	want := []any{c.events[0].GetStarted().GetRun(), "users/7", map[string]string{"team": "support"}}
	wantEqual(t, []any{hook.Run, hook.Subject, hook.Labels}, want)
	wantEqual(t, []any{approval.Run, approval.Subject, approval.Labels}, want)
	wantEqual(t, []any{call.Run, call.Subject, call.Labels}, want)
}
