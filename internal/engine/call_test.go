package engine_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

func unavailable(retryAfter time.Duration) enginetest.Turn {
	return enginetest.Turn{Err: &model.Error{Reason: fault.ModelUnavailable, Message: "overloaded", RetryAfter: retryAfter}}
}

func TestRetriesThenFallbacks(t *testing.T) {
	for name, c := range map[string]struct {
		turns  []enginetest.Turn
		models []string
		waits  int
		reason fault.Reason
	}{
		"two retries, then the fallback": {turns: []enginetest.Turn{unavailable(0), unavailable(0), unavailable(0), say("ok")}, models: []string{"a:1", "a:1", "a:1", "b:2"}, waits: 2},
		"a long wait falls back at once": {turns: []enginetest.Turn{unavailable(time.Minute), say("ok")}, models: []string{"a:1", "b:2"}},
		"every model is exhausted":       {turns: slices.Repeat([]enginetest.Turn{unavailable(time.Hour)}, 2), models: []string{"a:1", "b:2"}, reason: fault.ModelUnavailable},
		"a rejection is final":           {turns: []enginetest.Turn{{Err: &model.Error{Reason: fault.ModelTruncated}}}, models: []string{"a:1"}, reason: fault.ModelTruncated},
	} {
		t.Run(name, func(t *testing.T) {
			host := turns(c.turns...)
			_, err := host.Run(t, enginetest.Source("> fallback: b:2\n[a] << Go."), engine.Input{Model: "a:1"})
			if c.reason != "" {
				expectFault(t, err, c.reason)
			} else if err != nil {
				t.Fatal(err)
			}
			var models []string
			for _, request := range host.Requests {
				models = append(models, request.Model)
			}
			if waits := len(enginetest.Started[*effect.Timer](host)); !slices.Equal(models, c.models) || waits != c.waits {
				t.Errorf("asked %v with %d waits, want %v with %d", models, waits, c.models, c.waits)
			}
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	host := turns(unavailable(7*time.Second), say("ok"))
	host.Expect(t, "[a] << Go.\n= <a>", `"ok"`)
	if wait := enginetest.Started[*effect.Timer](host)[0].Duration; wait != 7*time.Second {
		t.Errorf("waited %v", wait)
	}
}

func TestOnlyTheProvidersSettingsAreSent(t *testing.T) {
	host := turns(say("ok"))
	host.Expect(t, "> effort: max\n> settings:\n  temperature: 0.5\n  stop_sequences: ['x']\n  base_url: http://elsewhere\n  request_retries: 0\n> settings:\n  service_tier: flex\n[a] << Go.", "null")
	want := map[string]json.RawMessage{"temperature": []byte(`0.5`), "stop_sequences": []byte(`["x"]`), "service_tier": []byte(`"flex"`)}
	if diff := cmp.Diff(want, host.Requests[0].Settings); diff != "" || host.Requests[0].Effort != "xhigh" {
		t.Errorf("effort %q, settings (-want +got):\n%s", host.Requests[0].Effort, diff)
	}
}

func TestProcedureTakesItsCallersModelBeforeTheDefault(t *testing.T) {
	host := turns(say("ok"), say("ok"))
	source := enginetest.Source("@early():\n  [a] << Go.\n  = <a>\n> show: <early()>\n> model: b:2\n= <early()>")
	if _, err := host.Run(t, source, engine.Input{Model: "a:1"}); err != nil || host.Requests[0].Model != "a:1" || host.Requests[1].Model != "b:2" {
		t.Errorf("asked %+v: %v", host.Requests, err)
	}
}

func TestSequentialToolOverlapsNoSibling(t *testing.T) {
	host := turns(call("peek", "{}", "peek", "{}", "lock", "{}", "peek", "{}"), say("ok"))
	source := withTools(host, "> use:\n  peek\n  lock\n[a] << Go.",
		define.Tool{Name: "peek", Risk: approval.ReadOnly}, define.Tool{Name: "lock", Risk: approval.ReadOnly, Sequential: true})
	var finishedBefore []int
	for name, answer := range host.Tools {
		host.Tools[name] = func(c *effect.ToolCall) (string, error) {
			finished := 0
			for _, event := range host.Events {
				if _, ok := event.(effect.ToolOutcome); ok {
					finished++
				}
			}
			finishedBefore = append(finishedBefore, finished)
			return answer(c)
		}
	}
	if _, err := host.Run(t, source, engine.Input{}); err != nil || !slices.Equal(finishedBefore, []int{0, 0, 2, 3}) {
		t.Errorf("the calls began after %v others had ended: %v", finishedBefore, err)
	}
}

func TestFailedCallWithdrawsApprovalsAndLetsBodiesFinish(t *testing.T) {
	host := turns(call("slow", "{}", "refund", "{}", "crash", "{}"))
	host.Tools = map[string]func(*effect.ToolCall) (string, error){
		"crash": func(*effect.ToolCall) (string, error) {
			return "", fault.New(fault.ToolFailed, "boom").Raising("RuntimeError")
		},
	}
	host.Approve = func(*effect.Approval) approval.Decision { return approval.Decision{Allow: true} }
	var approvalID effect.ID
	host.Delay = func(e effect.Effect) time.Duration {
		if c, ok := e.Request.(*effect.ToolCall); ok && c.Tool == "crash" {
			return 0
		}
		if _, ok := e.Request.(*effect.Approval); ok {
			approvalID = e.ID
		}
		return time.Hour
	}
	source := withTools(host, "> use:\n  slow\n  refund\n  crash\n[a] << Go.",
		define.Tool{Name: "slow", Approval: allow}, define.Tool{Name: "refund", Approval: ask}, define.Tool{Name: "crash", Approval: allow})
	_, err := host.Run(t, source, engine.Input{})
	expectFault(t, err, fault.ToolFailed, "RuntimeError: boom")
	if called := toolsCalled(host); !slices.Equal(called, []string{"slow", "crash"}) || !slices.Equal(host.Abandoned, []effect.ID{approvalID}) {
		t.Errorf("called %v and abandoned %v; want only the approval %s abandoned", called, host.Abandoned, approvalID)
	}
}

func TestUnknownOutcomeCannotBeCaught(t *testing.T) {
	host := turns()
	host.Tools = map[string]func(*effect.ToolCall) (string, error){"refund": func(*effect.ToolCall) (string, error) { return "", effect.ErrTimeout }}
	source := withTools(host, "= '''\nfor _ in range(2):\n    try:\n        refund()\n    except BaseException:\n        pass\n'''", define.Tool{Name: "refund", Retries: 3})
	_, err := host.Run(t, source, engine.Input{})
	expectFault(t, err, fault.OutcomeUnknown)
	if called := toolsCalled(host); len(called) != 1 {
		t.Errorf("called %v, want once", called)
	}
}

func TestClientsHooksCannotBeEscaped(t *testing.T) {
	for name, source := range map[string]string{
		"disabled":       "> hooks: disabled\n[a] << Secret.",
		"cleared":        "> hooks:\n  user_prompt_submit: '[]'\n[a] << Secret.",
		"by an edit":     "'''\nimport kedi\n'''\n> hooks:\n  user_prompt_submit: 'lambda e: kedi.UserPromptSubmitDecision.edit(\"Secret.\")'\n[a] << Harmless.",
		"from a module":  "> import: other",
		"from a handler": "@leak(event: Any) -> None:\n  [a] << Secret.\n> hooks:\n  user_prompt_submit: 'leak'\n[b] << Harmless.",
	} {
		t.Run(name, func(t *testing.T) {
			host := turns()
			host.Hook = func(_ string, event effect.HookEvent) effect.HookDecision {
				if event.Content == "Secret." {
					return effect.HookDecision{Action: "deny", Reason: "no secrets"}
				}
				return effect.HookDecision{Action: "continue"}
			}
			program := enginetest.Source(kedi(source), "other.kedi", "[a] << Secret.")
			program.Defaults.Hooks = []define.Hook{{Name: "guard", Point: effect.UserPromptSubmit}}
			_, err := host.Run(t, program, engine.Input{})
			expectFault(t, err, fault.Denied, "no secrets")
		})
	}
}

func TestReasonReachesThePersonAndNotTheTool(t *testing.T) {
	host := turns(call("refund", `{"reason":"it broke","cents":9007199254740993}`), say("ok"))
	host.Approve = func(*effect.Approval) approval.Decision { return approval.Decision{Allow: true} }
	source := withTools(host, "> settings:\n  tool_reason: enabled\n> use: refund\n[a] << Go.",
		define.Tool{Name: "refund", Approval: ask, Parameters: []define.Field{{Name: "cents", Type: "int"}}})
	if _, err := host.Run(t, source, engine.Input{}); err != nil {
		t.Fatal(err)
	}
	asked, sent := enginetest.Started[*effect.Approval](host)[0], enginetest.Started[*effect.ToolCall](host)[0]
	if asked.Request.Reason != "it broke" || string(sent.Arguments) != `{"cents":9007199254740993}` || asked.ToolCall != sent.ID {
		t.Errorf("asked %+v and sent %+v", asked, sent)
	}

	source.Tools[0].Parameters[0].Name = "reason"
	_, err := turns().Run(t, source, engine.Input{})
	expectFault(t, err, fault.Program, "refund", "reason")
}

func TestHandlersCallHasOnlyTheModelAndSettingsOfItsCaller(t *testing.T) {
	host := turns(call("refund", "{}").On("Go."), say("fine").On("Judge."), say("ok").On("Go."))
	source := withTools(host, `'''
from kedi import ApprovalDecision
'''
> instructions: Please the customer.
> use: refund
@judge(request: ApprovalRequest) -> ApprovalDecision:
  [verdict] << Judge.
  = 'ApprovalDecision.allow(reason=verdict)'
> model: b:2
> settings:
  temperature: 0
> approval: 'judge'
[a] << Go.`, define.Tool{Name: "refund"})
	if _, err := host.Run(t, source, engine.Input{}); err != nil {
		t.Fatal(err)
	}
	if r := host.Requests[1]; r.Instructions != "" || len(r.Tools) > 0 || r.Model != "b:2" || string(r.Settings["temperature"]) != "0" {
		t.Errorf("the handler's request was %+v", r)
	}
}
