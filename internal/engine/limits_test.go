package engine_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/fault"
)

func TestEachLimitIsNamed(t *testing.T) {
	forever := func(body string) string { return "> loop: 'True':\n  > loop [i]: '[1, 2, 3]':\n    " + body }
	for limit, source := range map[string]string{
		"max-program-bytes":   strings.Repeat("#", 10_001),
		"max-value-bytes":     "[s] = ab\n" + forever("[s] := <s><s>"),
		"max-run-bytes":       "[s] = " + strings.Repeat("a", 4000) + "\n" + forever("> show: <s>"),
		"max-steps":           forever("> loop [j]: '\"abcdefghijklmnop\"':\n      [x] = y"),
		"max-loop-iterations": "> loop: 'True':\n  [x] = y",
		"max-call-depth":      "@again():\n  = <again()>\n= <again()>",
		"max-tasks":           forever("[a] << Hello."),
		"max-run-requests":    forever("[a] << Hello.\n    > show: <a>"),
	} {
		t.Run(limit, func(t *testing.T) {
			onBothBackEnds(t, func(t *testing.T, config engine.Config) {
				l := &config.Limits
				l.ProgramBytes, l.ValueBytes, l.RunBytes, l.Steps, l.LoopIterations, l.Tasks, l.RunRequests = 10_000, 5000, 1_000_000, 5000, 200, 20, 30
				_, err := turns(slices.Repeat([]enginetest.Turn{say("Hi")}, 50)...).RunWith(t, config, enginetest.Source(kedi(source)), engine.Input{})
				expectFault(t, err, fault.LimitExceeded, limit)
				if f := fault.From(err); f.Limit != limit {
					t.Errorf("the limit is %q", f.Limit)
				}
			})
		})
	}
}

func TestSharedStructureCannotBeBlownUp(t *testing.T) {
	doubled := "[a: Any] = '[0]'\n> loop [i]: '\"" + strings.Repeat("x", 60) + "\"':\n  [a] := '[a, a]'\n"
	deep := strings.Repeat("list[", 50) + "Any" + strings.Repeat("]", 50)
	for _, use := range []string{"= 'a'", "= <a>", "> show: 'a'", "[b: " + deep + "] = 'a'", "@f():\n  ~Box(x: Any = 'a')\n= <f()><a>"} {
		config := enginetest.Config()
		config.Limits.RunBytes = 4 << 20
		_, err := turns().RunWith(t, config, enginetest.Source(kedi(doubled+use)), engine.Input{})
		expectFault(t, err, fault.LimitExceeded)
	}
}

func TestEndlessDenialsStopAtTheRequestLimit(t *testing.T) {
	host := turns(slices.Repeat([]enginetest.Turn{call("refund", "{}")}, 60)...)
	_, err := host.Run(t, withTools(host, "> use: refund\n[a] << Go.", define.Tool{Name: "refund", Risk: approval.Mutating}), engine.Input{})
	expectFault(t, err, fault.LimitExceeded, "max-call-requests")
	if len(host.Requests) != 50 {
		t.Errorf("%d requests were made, want 50", len(host.Requests))
	}
}

func TestBudgetBindsAProcedureDefinedBeforeIt(t *testing.T) {
	host := turns(say("one"), say("two"))
	_, err := host.Run(t, enginetest.Source("@early():\n  [a] << Go.\n  = <a>\n> budget:\n  request_limit: 1\n= <early()> <early()>"), engine.Input{})
	expectFault(t, err, fault.LimitExceeded, "request_limit")
	if len(host.Requests) != 1 {
		t.Errorf("%d requests were made, want 1", len(host.Requests))
	}
}
