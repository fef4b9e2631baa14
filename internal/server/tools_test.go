package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// tool is the part of a Program that defines and registers a tool named t with the given fields.
func tool(fields string) string {
	return `tools { name: "t" parameters { name: "n" type: "int" default_value: "1" } ` + fields + ` } defaults { tools: "t" }`
}

const (
	readOnly = "risk: RISK_READ_ONLY "
	allow    = "approval: POLICY_ALLOW "
	ask      = "approval: POLICY_ASK "
	ok       = `value: '"ok"'`

	lookupOrder = `tools {
		name: "lookup_order" description: "Return public status information for one order."
		parameters { name: "order_id" } returns: "dict[str, Any]"
	}`
	answerSource = "> use: lookup_order\n>> Use the order lookup when needed. The answer to <question> is [answer: str].\n= `answer`"
	answerQuery  = `queries { parameters { name: "question" } returns: "str" options { tools: "lookup_order" } }`
	question     = `arguments: '{"question": "Where is A1?"}' `
)

func TestAToolRunsInTheClient(t *testing.T) {
	first := calls("lookup_order", `{"order_id": "A1"}`)
	first.SchemaHas = []string{"Return public status information for one order.", "order_id"}
	w := newWorld(t, first, turn{Sees: []string{"queued"}, Output: `{"answer": "It is queued."}`})
	c := w.run(query(t, answerSource, lookupOrder+answerQuery, question+allow))
	lookup := c.tool()
	if lookup.Tool != "lookup_order" || lookup.Arguments != `{"order_id":"A1"}` || lookup.Attempt != 1 ||
		lookup.Risk != kediv1.Risk_RISK_MUTATING || lookup.Timeout.AsDuration() != 5*time.Minute {
		t.Errorf("the call is %v", lookup)
	}
	c.reply(lookup, `value: '{"id": "A1", "status": "queued"}'`)
	result := c.gives(`"It is queued."`)
	wantEqual(t, result.Usage, message[kediv1.Usage](t, "requests: 2 input_tokens: 20 output_tokens: 10"))
	outcome := seen(c, (*kediv1.Event).GetToolOutcome)[0]
	if outcome.ToolCallId != lookup.Id || outcome.State != kediv1.ToolOutcome_STATE_SUCCEEDED {
		t.Errorf("the outcome is %v", outcome)
	}
}

func TestAToolIsDefinedThenRegisteredThenUsed(t *testing.T) {
	const defined = `tools { name: "t" }`
	w := newWorld(t)
	w.refuses(query(t, using("t"), defined, ""), codes.InvalidArgument, "INVALID_PROGRAM", "t")
	for _, registered := range []string{`defaults { tools: "t" }`, `queries { options { tools: "t" } }`} {
		w.model.Add(turn{ToolsNot: []string{"t"}, Text: "done"}, turn{Tools: []string{"t"}, Text: "done"})
		w.gives(query(t, using(), defined+registered, ""), `"done"`)
		w.gives(query(t, using("t"), defined+registered, ""), `"done"`)
	}
	w.model.Add(turn{Tools: []string{"t"}, Text: "done"})
	w.gives(entry(t, using("t"), defined+`defaults { tools: "t" }`, ""), `"done"`)
}

func TestAToolThatIsNotOfferedCannotBeCalled(t *testing.T) {
	newWorld(t, calls("t", "{}"), done()).run(query(t, using(), tool(readOnly), allow)).gives(`"done"`)
}

func TestAParameterMayNotShadowATool(t *testing.T) {
	const search = `tools { name: "search" parameters { name: "query" } returns: "list[str]" }`
	w := newWorld(t)
	for _, program := range []string{
		`queries { parameters { name: "search" } options { tools: "search" } }`,
		`queries { parameters { name: "search" default_value: '"x"' } } defaults { tools: "search" }`,
	} {
		start := query(t, "= <search>", search+program, `arguments: '{"search": "cats"}'`)
		if response := w.compile(start); !response.Ok {
			t.Errorf("defining the query failed: %v", response)
		}
		w.refuses(start, codes.Aborted, "PROGRAM_FAILED", "search")
	}
	w.gives(query(t, "= <search>", search+`queries { parameters { name: "search" } }`, `arguments: '{"search": "cats"}'`), `"cats"`)
}

func TestRetriesFollowRetryOn(t *testing.T) {
	const (
		transient = `retries: 2 retry_on { classes: ["TimeoutError", "ConnectionError"] }`
		timeout   = `class_name: "TimeoutError" ancestors: ["OSError", "Exception"]`
		reset     = `class_name: "ConnectionResetError" ancestors: ["ConnectionError", "OSError", "Exception"]`
		value     = `class_name: "ValueError" ancestors: "Exception"`
		runtime   = `class_name: "RuntimeError"`
		interrupt = `class_name: "KeyboardInterrupt" ancestors: "BaseException"`
		exit      = `class_name: "SystemExit" ancestors: "BaseException"`
	)
	for name, c := range map[string]struct {
		tool, failure string
		attempts      int32
		fatal         bool
	}{
		"a listed class":                 {transient, timeout, 3, false},
		"a subclass":                     {transient, reset, 3, false},
		"another class":                  {transient, value, 1, false},
		"no class, against a list":       {transient, "", 1, false},
		"omitted matches any exception":  {"retries: 2", runtime, 3, true},
		"omitted matches no class":       {"retries: 1", "", 2, false},
		"empty matches none":             {"retries: 2 retry_on {}", timeout, 1, false},
		"the filter alone retries none":  {`retry_on { classes: "TimeoutError" }`, timeout, 1, false},
		"no retries by default":          {"", runtime, 1, true},
		"an interrupt is never retried":  {"retries: 2", interrupt, 1, true},
		"an exit is never retried":       {"retries: 2", exit, 1, true},
		"Exception is everyone's parent": {`retries: 1 retry_on { classes: "Exception" }`, runtime, 2, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, calls("t", `{"n": 7}`))
			if !c.fatal {
				w.model.Add(turn{SeesOnce: []string{"index down"}, Text: "done"})
			}
			run := w.run(query(t, using("t"), tool(readOnly+c.tool), ""))
			for attempt := int32(1); attempt <= c.attempts; attempt++ {
				call := run.tool()
				if first := seen(run, (*kediv1.Event).GetToolCall)[0]; call.Id != first.Id || call.Attempt != attempt || call.Arguments != `{"n":7}` {
					t.Errorf("attempt %d is %v, after %v", attempt, call, first)
				}
				run.reply(call, `error { message: "index down" `+c.failure+`}`)
			}
			if !c.fatal {
				run.gives(`"done"`)
			} else if failure := run.fails(codes.Aborted, "TOOL_FAILED", "index down"); !strings.Contains(c.failure, failure.Classes[0]) ||
				len(slices.Compact(slices.Sorted(slices.Values(failure.Classes)))) != len(failure.Classes) {
				t.Errorf("the classes are %v", failure.Classes)
			}
		})
	}
}

func TestARetryRepeatsOnlyTheBody(t *testing.T) {
	w := newWorld(t, calls("t", "{}"), turn{Sees: []string{"ok"}, SeesNot: []string{"flaky"}, Text: "done"})
	c := w.run(query(t, using("t"), tool("retries: 2")+`queries { options { hooks { name: "h" point: HOOK_POINT_PRE_TOOL_USE } } }`, ask))
	c.say("hook_decision {ID action: ACTION_CONTINUE}", c.hook().Id)
	c.decide(c.approval(), "action: ACTION_ALLOW")
	c.reply(c.tool(), `error { message: "flaky" }`)
	c.reply(c.tool(), ok)
	c.gives(`"done"`)
}

func TestADirectCallHasOneRetryOwner(t *testing.T) {
	c := newWorld(t).run(query(t, "= <t()>", tool(readOnly+"retries: 2"), ""))
	for range 3 {
		c.reply(c.tool(), `error { message: "flaky" }`)
	}
	c.fails(codes.Aborted, "TOOL_FAILED", "flaky")
}

func TestInvalidArgumentsGoBackToTheModelAndNeverReachTheTool(t *testing.T) {
	w := newWorld(t, calls("t", `{"n": "many"}`), calls("t", `{"m": 1}`), calls("t", `{"n": "2"}`), done("ok"))
	c := w.run(query(t, using("t"), tool(readOnly+"retries: 2"), ""))
	call := c.tool()
	if call.Arguments != `{"n":2}` || call.Attempt != 1 {
		t.Errorf("the call is %v", call)
	}
	c.reply(call, ok)
	c.gives(`"done"`)
}

func TestABadResultFailsItsCallAndIsNotRetried(t *testing.T) {
	for outcome, cause := range map[string]string{
		`value: "{oops"`: "not JSON",
		`value: ""`:      "empty",
		``:               "empty",
		`value: '"one"'`: "int",
		`value: "` + strings.Repeat("1", 3000) + `"`:                           "max-value-bytes",
		`value: "` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + `"`: "",
	} {
		t.Run(cause, func(t *testing.T) {
			w := newWorldWith(t, []string{"--max-value-bytes=2000"}, calls("t", "{}"))
			c := w.run(query(t, using("t"), tool(readOnly+`retries: 2 returns: "int"`), ""))
			c.reply(c.tool(), outcome)
			c.fails(codes.Aborted, "INVALID_TOOL_RESULT", cause)
		})
	}
}

func TestAnUnansweredCallIsSentAgainOnlyIfThatIsHarmless(t *testing.T) {
	for fields, again := range map[string]bool{readOnly: true, "idempotent: true": true, "retries: 3": false, "risk: RISK_SENSITIVE": false} {
		t.Run(fields, func(t *testing.T) {
			w := newWorld(t, calls("t", "{}"))
			c := w.run(query(t, using("t"), tool(fields+" timeout { nanos: 20000000 }"), allow))
			first := c.tool()
			wantEqual(t, await(c, (*kediv1.Event).GetWithdrawn), &kediv1.Withdrawn{Id: first.Id, Attempt: 1, Cause: kediv1.Withdrawn_CAUSE_TIMED_OUT})
			if fields == readOnly {
				w.model.Add(done("TimeoutError"))
			}
			if again {
				if second := c.tool(); second.Id != first.Id || second.Attempt != 2 {
					t.Errorf("%v follows %v", second, first)
				}
			}
			if fields == readOnly {
				c.gives(`"done"`)
			} else {
				c.fails(codes.Aborted, "OUTCOME_UNKNOWN")
			}
		})
	}
}

func TestParallelCallsMayBeAnsweredInAnyOrder(t *testing.T) {
	w := newWorld(t, calls("t", `{"n": 1}`, "t", `{"n": 2}`, "t", `{"n": 3}`), done())
	c := w.run(query(t, using("t"), tool(readOnly), ""))
	open := []*kediv1.ToolCall{c.tool(), c.tool(), c.tool()}
	for i := 2; i >= 0; i-- {
		c.reply(open[i], fmt.Sprintf("value: '%s'", open[i].Arguments))
	}
	c.gives(`"done"`)
	var results []string
	for _, m := range w.model.Requests()[1].Messages {
		if m.Role == "tool" {
			results = append(results, m.Text)
		}
	}
	wantEqual(t, results, []string{`{"n":1}`, `{"n":2}`, `{"n":3}`})
}

func TestAStrayAnswerIsReportedAndChangesNothing(t *testing.T) {
	w := newWorld(t, calls("t", "{}"), calls("t", "{}"), turn{SeesNot: []string{"stray"}, Text: "done"})
	c := w.run(query(t, using("t"), tool(readOnly), ""))
	first := c.tool()
	c.reply(first, ok)
	second := c.tool()
	_, place, _ := strings.Cut(second.Id, ":")
	for _, stray := range []struct{ text, id string }{
		{`tool_result {ID attempt: 1 value: '"stray"'}`, first.Id},
		{`tool_result {ID attempt: 2 value: '"stray"'}`, second.Id},
		{`tool_result {ID value: '"stray"'}`, "another-run:" + place},
		{`tool_result {ID value: '"stray"'}`, ""},
		{`approval_decision {ID action: ACTION_ALLOW}`, second.Id},
		{`hook_decision {ID action: ACTION_CONTINUE}`, second.Id},
	} {
		c.say(stray.text, stray.id)
		wantEqual(t, await(c, (*kediv1.Event).GetAnswerIgnored).Id, stray.id)
	}
	c.say(`tool_result {ID value: "null"}`, second.Id)
	c.gives(`"done"`)
}

func TestCallIDsDifferBetweenRuns(t *testing.T) {
	w, start := newWorld(t), query(t, "= <t()>", tool(readOnly), "")
	if a, b := w.run(start).tool(), w.run(start).tool(); a.Id == b.Id {
		t.Errorf("two runs share the idempotency key %s", a.Id)
	}
}

func TestACapabilityBringsItsToolsGuidanceAndPolicy(t *testing.T) {
	first := calls("read_revision", "{}", "t", "{}")
	first.SeesOnce = []string{"Read the current revision."}
	w := newWorld(t, first, turn{Sees: []string{"7", "denied"}, Output: `{"revision": 7}`})
	c := w.run(query(t, "> use: reader\n> use: t\n>> The current source revision is [revision: int].\n= `revision`", tool("")+`
		tools { name: "read_revision" returns: "int" }
		capabilities {
			name: "reader" identity: "example.release.reader" instructions: "Read the current revision."
			tools: "read_revision" approval: POLICY_ALLOW
		}
		queries { env { key: "reader" value { capability: "reader" } } options { approval: POLICY_DENY } }`, ""))
	call := c.tool()
	wantEqual(t, call.Tool, "read_revision")
	c.reply(call, `value: "7"`)
	c.gives("7")
}
