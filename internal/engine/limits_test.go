package engine_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/cache"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/effect"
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

// doubling returns a program with a type T10 that is short to write, and has a schema of over 100 kB.
// With a default of {} for its fields, the value {} has two thousand records.
func doubling(source string, fallback json.RawMessage) *define.Program {
	p := enginetest.Source(kedi(source))
	p.Types = []define.Type{{Name: "T0"}}
	for i := range 10 {
		a := define.Field{Name: "a", Type: fmt.Sprint("T", i), Default: fallback}
		b := a
		b.Name = "b"
		p.Types = append(p.Types, define.Type{Name: fmt.Sprint("T", i+1), Fields: []define.Field{a, b}})
	}
	return p
}

const twentyTimes = "> loop [i]: '\"abcdefghijklmnopqrst\"':\n  "

func TestSchemasCountAsARunsBytes(t *testing.T) {
	onBothBackEnds(t, func(t *testing.T, config engine.Config) {
		config.Limits.RunBytes = 1 << 20
		for _, use := range []string{"[a: T10] << Go.", ">> Give [a: T10].", "@f(a: T10):\n    = x\n  > use: f"} {
			_, err := turns(slices.Repeat([]enginetest.Turn{say("{}")}, 40)...).RunWith(t, config, doubling(twentyTimes+use, nil), engine.Input{})
			expectFault(t, err, fault.LimitExceeded, "max-run-bytes")
		}
	})
}

func TestDefaultsCountAsARunsBytes(t *testing.T) {
	config, program := enginetest.Config(), doubling(twentyTimes+"[a: T10] = <fetch()>", json.RawMessage("{}"))
	config.Limits.RunBytes = 1 << 20
	program.Tools, program.Defaults.Tools = []define.Tool{{Name: "fetch", Returns: "T10", Risk: approval.ReadOnly}}, []string{"fetch"}
	host := turns()
	host.Tools = map[string]func(*effect.ToolCall) (string, error){"fetch": func(*effect.ToolCall) (string, error) { return "{}", nil }}
	_, err := host.RunWith(t, config, program, engine.Input{})
	expectFault(t, err, fault.LimitExceeded, "max-run-bytes")
	if len(toolsCalled(host)) == 0 {
		t.Error("the tool was never called")
	}
}

func TestDefinitionsThatOutgrowTheirSourceAreCounted(t *testing.T) {
	for name, program := range map[string]func(n int) *define.Program{
		"schemas": func(n int) *define.Program {
			p := doubling("= done", nil)
			for i := range n {
				p.Tools = append(p.Tools, define.Tool{Name: fmt.Sprint("tool", i), ParametersType: "T10"})
			}
			return p
		},
		"defaults": func(n int) *define.Program {
			p := doubling("= done", json.RawMessage("{}"))
			for i := range n {
				p.Types = append(p.Types, define.Type{Name: fmt.Sprint("U", i), Fields: []define.Field{{Name: "a", Type: "T10", Default: json.RawMessage("{}")}}})
			}
			return p
		},
	} {
		t.Run(name, func(t *testing.T) {
			config := enginetest.Config()
			config.Limits.RunBytes = 1 << 20
			compiled, err := engine.New(config).Compile(t.Context(), program(1))
			if err != nil {
				t.Fatal(err)
			}
			if growth := cache.Grower(compiled).Growth(); growth < 100_000 {
				t.Errorf("a cache would count only %d bytes more", growth)
			}
			_, err = engine.New(config).Compile(t.Context(), program(20))
			if mistakes, _ := errors.AsType[diag.List](err); len(mistakes) != 1 || !strings.Contains(mistakes[0].Message, "max-run-bytes") {
				t.Errorf("got %v; want one mistake that names max-run-bytes", err)
			}
		})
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
