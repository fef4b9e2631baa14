package python

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"math/big"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/python/pyenv"
	"github.com/kedid/kedid/internal/engine/python/worker"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/task"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

var testStart = time.Date(2031, time.March, 4, 7, 5, 0, 0, time.UTC)

func newEngine(t testing.TB, change func(*worker.Config)) *Engine {
	t.Helper()
	config := worker.Defaults()
	config.Sandbox = runtime.GOOS == "linux"
	config.Python = func() (string, error) { return pyenv.ForTest(t), nil }
	if change != nil {
		change(&config)
	}
	e := New(config)
	t.Cleanup(func() { e.Close() })
	return e
}

// A deafHost completes no effect.
type deafHost struct{ printed strings.Builder }

func (*deafHost) Start(effect.Effect)                             {}
func (*deafHost) Abandon(effect.ID)                               {}
func (*deafHost) Next(context.Context) (effect.Completion, error) { return effect.Completion{}, io.EOF }

func (*deafHost) Uphold(v effect.Verdict) effect.Verdict { return v }

func (h *deafHost) Emit(event effect.Event) { h.printed.WriteString(event.(effect.Printed).Text) }

func newRun(ctx context.Context, host effect.Host, seed uint64) Run {
	return Run{Tasks: task.New(ctx, host, testStart, 100), Meter: &limits.Meter{Limits: limits.Default()}, Seed: seed}
}

// inRun calls fn as the first task of a run. As that is another goroutine, fn must not call t.Fatal.
func inRun(t testing.TB, e *Engine, run Run, fn func(*Backend) error) error {
	t.Helper()
	b, err := e.Start(t.Context(), run)
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	return run.Tasks.Run(func() error { return fn(b) })
}

func mustRun(t *testing.T, e *Engine, fn func(*Backend) error) {
	t.Helper()
	if err := inRun(t, e, newRun(t.Context(), new(deafHost), 1), fn); err != nil {
		t.Fatal(err)
	}
}

// variables is a scope with no contracts.
type variables map[string]value.Value

func (v variables) Lookup(name string) (value.Value, bool, error) {
	found, ok := v[name]
	return found, ok, nil
}

func (v variables) Names() []string { return slices.Sorted(maps.Keys(v)) }

func (v variables) Store(names []string, values []value.Value) (stored []string, err error) {
	for i, name := range names {
		if _, ok := v[name]; ok {
			v[name], stored = values[i], append(stored, name)
		}
	}
	return stored, nil
}

type procedure struct {
	call func() (value.Value, error)
	tool agent.Tool
}

func (*procedure) Signature() backend.Signature                        { return backend.Signature{Name: "procedure"} }
func (p *procedure) Call([]value.Value, []string) (value.Value, error) { return p.call() }
func (p *procedure) Tool() (*agent.Tool, error)                        { return &p.tool, nil }

func fence(code string) *syntax.Python {
	return &syntax.Python{Pos: diag.Pos{File: "main.kedi", Line: 1, Col: 1}, Form: syntax.Fence, Code: code}
}

func evalJSON(b *Backend, code string, scope variables) (string, error) {
	v, err := b.Eval(fence(code), scope)
	if err != nil {
		return "", err
	}
	data, err := b.JSON(v)
	return string(data), err
}

func TestGoObjectsComeBackAsThemselves(t *testing.T) {
	record := types.NewRecord("Leg", types.Field{Name: "port", Type: types.Str})
	objects := []value.Value{
		record, types.Describe(record, "a leg"), types.NewList(record), types.Email, types.Int, types.None,
		&procedure{}, &agent.Profile{Name: "p"}, &agent.Capability{Name: "c"}, new(task.Latch),
	}
	mustRun(t, newEngine(t, nil), func(b *Backend) error {
		first, err := b.Eval(fence("return []"), variables{})
		for _, object := range append(objects, first) {
			if got, err := b.Eval(fence("return [x][0]"), variables{"x": object}); got != object {
				t.Errorf("sent %#v, got %#v, %v", object, got, err)
			}
		}
		return err
	})
}

func TestAClientsTypeHoldsInPython(t *testing.T) {
	order, err := types.FromSchema("Order", []byte(`{"type": "object", "required": ["first-name"], "additionalProperties": true, "properties": {
		"first-name": {"type": "string", "pattern": "^[A-Z]"}, "_id": {"type": "number", "minimum": 0.5},
		"model_config": {"type": "integer", "default": 3}, "due": {"type": "string", "format": "date"}}}`), 10)
	if err != nil {
		t.Fatal(err)
	}
	mustRun(t, newEngine(t, nil), func(b *Backend) error {
		decoded, err := b.Decode(json.RawMessage(`{"more": 1, "first-name": "Ada", "due": "2031-03-04"}`), order, types.Lax)
		if err != nil {
			return err
		}
		got, err := evalJSON(b, `
def made(**given):
    try:
        return Order(**given)
    except ValueError:
        return "refused"
return [order, order.due.year, order._id, made(**{"first-name": "a"}), made(**{"first-name": "A", "_id": 0.25}), Order("A", 1)]
`, variables{"Order": order, "order": decoded})
		want := `[{"first-name":"Ada","model_config":3,"due":"2031-03-04","more":1},2031,null,"refused","refused",{"first-name":"A","_id":1.0,"model_config":3}]`
		if got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
		return err
	})
}

func TestTheSameFunctionLowersToTheSameThing(t *testing.T) {
	owned := &procedure{tool: agent.Tool{Name: "refund", Risk: approval.Sensitive, AlwaysAsk: true}}
	mustRun(t, newEngine(t, nil), func(b *Backend) error {
		scope := variables{"owned": owned, "a": nil, "b": nil, "both": nil, "lax": nil}
		if _, err := b.Eval(fence(`
import kedi, kedi.agent_adapter
class Pump:
    def run(self, event=None): ...
pump = Pump()
a, b = pump.run, pump.run
both = kedi.Capability(name="both", tools=[pump.run, owned], approval=kedi.ApprovalPolicy.dynamic(pump.run), hooks={"pre_tool_use": pump.run},
    mcp_servers=[kedi.McpServerSpec(command="x", args=["y"], cwd="z", headers={"dropped": "yes"})])
lax = kedi.agent_adapter.ToolSpec(owned, "renamed", risk="read_only")
`), scope); err != nil {
			return err
		}
		tool, _, _ := b.Usable(scope["a"])
		again, _, _ := b.Usable(scope["b"])
		policy, _ := b.Policy(scope["a"])
		hooks, _ := b.Hooks(effect.PreToolUse, scope["b"])
		lax, _, _ := b.Usable(scope["lax"])
		_, both, err := b.Usable(scope["both"])
		if err != nil {
			return err
		}
		if again != tool || !slices.Equal(both.Tools, []*agent.Tool{tool, &owned.tool}) || *both.Policy != policy || both.Hooks[0].Handler != hooks[0] {
			t.Errorf("the capability %+v does not share the tool %p, the policy %v and the hook %v", both, tool, policy, hooks)
		}
		if diff := cmp.Diff([]effect.Server{{Transport: "stdio", Command: "x", Args: []string{"y"}, Env: map[string]string{}, Dir: "z"}}, both.Servers); diff != "" {
			t.Error(diff)
		}
		if lax.Name != "renamed" || lax.Risk != approval.Sensitive || !lax.AlwaysAsk {
			t.Errorf("a ToolSpec overruled the tool's owner: %+v", lax)
		}
		return nil
	})
}

func TestACancelledTaskUnwindsAndCannotCarryOn(t *testing.T) {
	host := new(deafHost)
	err := inRun(t, newEngine(t, nil), newRun(t.Context(), host, 1), func(b *Backend) error {
		calls := 0
		scope := variables{"n": big.NewInt(0), "wait": &procedure{call: func() (value.Value, error) {
			calls++
			return nil, new(task.Latch).Wait(b.Tasks)
		}}}
		waiter, err := b.Tasks.Go(func() error {
			_, err := b.Eval(fence("while True:\n try:\n  wait()\n except BaseException:\n  print('unwinding')\n  n = 1"), scope)
			return err
		})
		if err != nil {
			return err
		}
		waiter.Cancel(fault.New(fault.Cancelled, "no longer wanted"))
		if err := waiter.Wait(); !fault.Has(err, fault.Cancelled) || calls != 1 {
			t.Errorf("got %v after %d calls", err, calls)
		}
		if got, err := evalJSON(b, "return n", scope); got != "0" {
			t.Errorf("afterwards n is %s, %v", got, err)
		}
		return nil
	})
	if err != nil || host.printed.String() != "unwinding\n" {
		t.Errorf("got %v, and printed %q", err, &host.printed)
	}
}

func TestAnErrorOfGosKeepsItsPlace(t *testing.T) {
	original := fault.New(fault.ToolFailed, "busy").Raising("RateLimited", "ConnectionError", "OSError")
	original.Pos, original.Stack = diag.Pos{File: "lib.kedi", Line: 9}, []fault.Frame{{Procedure: "inner"}}
	scope := variables{"fail": &procedure{call: func() (value.Value, error) { return nil, original }}}
	mustRun(t, newEngine(t, nil), func(b *Backend) error {
		_, err := b.Eval(fence("try:\n fail()\nexcept ConnectionError as e:\n assert type(e).__name__ == 'RateLimited'\n raise"), scope)
		if diff := cmp.Diff(original, fault.From(err)); diff != "" {
			t.Error(diff)
		}
		return nil
	})
}

func TestEndlessWorkEndsThatRunAlone(t *testing.T) {
	e := newEngine(t, func(c *worker.Config) { c.CPU = time.Second })
	for _, code := range []string{
		"while True:\n try:\n  while True: pass\n except BaseException: pass",
		"import re\nre.match('(a+)+$', 'a' * 80 + 'b')",
	} {
		err := inRun(t, e, newRun(t.Context(), new(deafHost), 1), func(b *Backend) error {
			_, _ = b.Eval(fence(code), variables{})
			return nil // Ignoring the error does not save the run.
		})
		if err == nil || fault.From(err).Limit != "max-python-cpu" {
			t.Errorf("%q gave %v", code, err)
		}
	}
	mustRun(t, e, func(b *Backend) error {
		_, err := b.Eval(fence("pass"), variables{})
		return err
	})
}

func TestPrintingDoesNotRenewTheWallClockLimit(t *testing.T) {
	e := newEngine(t, func(c *worker.Config) { c.Wall = time.Second })
	err := inRun(t, e, newRun(t.Context(), new(deafHost), 1), func(b *Backend) error {
		_, err := b.Eval(fence("import time\nfor _ in range(50):\n time.sleep(0.1)\n print('still here')"), variables{})
		return err
	})
	if err == nil || fault.From(err).Limit != "max-python-wall" {
		t.Errorf("got %v", err)
	}
}

func TestARunEndsWithItsContext(t *testing.T) {
	e := newEngine(t, nil)
	ctx, cancel := context.WithCancel(t.Context())
	run := newRun(ctx, new(deafHost), 1)
	b, err := e.Start(ctx, run)
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	err = run.Tasks.Run(func() error {
		stop := &procedure{call: func() (value.Value, error) { cancel(); return true, nil }}
		_, err := b.Eval(fence("stop()\nwhile True: pass"), variables{"stop": stop})
		return err
	})
	if !fault.Has(err, fault.Cancelled) {
		t.Errorf("got %v", err)
	}
}

func TestTheClockAndRandomnessAreTheRuns(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has the sandbox")
	}
	e := newEngine(t, nil)
	sample := func(seed uint64, code string) (got []any) {
		if err := inRun(t, e, newRun(t.Context(), new(deafHost), seed), func(b *Backend) error {
			text, err := evalJSON(b, "import os, random, secrets, time, uuid, zoneinfo\nreturn "+code, variables{})
			if err != nil {
				return err
			}
			return json.Unmarshal([]byte(text), &got)
		}); err != nil {
			t.Fatal(err)
		}
		return got
	}

	const draws = "[random.random(), random.Random().random(), uuid.uuid4(), os.urandom(8).hex(), secrets.token_hex(), random.seed() or random.random()]"
	first, other := sample(1, draws), sample(2, draws)
	if diff := cmp.Diff(first, sample(1, draws)); diff != "" {
		t.Errorf("one seed gave two results:\n%s", diff)
	}
	for i := range first {
		if first[i] == other[i] {
			t.Errorf("two seeds both gave %v", first[i])
		}
	}
	got := sample(1, `[time.time(), datetime.now(zoneinfo.ZoneInfo("Europe/Oslo")), datetime.utcnow(), date.today().year, datetime.today().year, time.strftime("%Y")]`)
	want := []any{float64(testStart.Unix()), "2031-03-04T08:05:00+01:00", "2031-03-04T07:05:00", 2031.0, 2031.0, "2031"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestThreadsReadVariablesButCallNoProcedure(t *testing.T) {
	mustRun(t, newEngine(t, func(c *worker.Config) { c.Sandbox, c.Memory = false, 0 }), func(b *Backend) error {
		got, err := evalJSON(b, `
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(4) as pool:
    return [sum(pool.map(lambda i: len(word) * i, range(100))), type(pool.submit(call).exception()).__name__]
`, variables{"word": "ab", "call": &procedure{}})
		if want := `[9900,"RuntimeError"]`; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		return err
	})
}

func TestAnalyze(t *testing.T) {
	at := func(line, col int) diag.Pos { return diag.Pos{File: "main.kedi", Line: line, Col: col} }
	prelude := &syntax.Python{Pos: at(2, 1), Form: syntax.Prelude, Code: "import os.path\ndef f():\n global made\n made = rate\nraise SystemExit"}
	starred := &syntax.Python{Pos: at(2, 1), Form: syntax.Prelude, Code: "from math import *"}
	inline := &syntax.Python{Pos: at(9, 5), Form: syntax.Expression, Code: ` "é" + x + [y for y in ys][0]`}
	wrong := &syntax.Python{Pos: at(12, 3), Form: syntax.Fence, Code: "x = 1\nbreak"}
	deep := &syntax.Python{Pos: at(20, 3), Form: syntax.Expression, Code: strings.Repeat("-", 200_000) + "1"}

	facts, mistakes, err := newEngine(t, nil).Analyze(t.Context(), []*syntax.Python{prelude, starred, deep, inline, wrong})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := facts[prelude].Binds, []string{"f", "made", "os"}; !slices.Equal(got, want) || facts[prelude].Open || !facts[starred].Open {
		t.Errorf("the preludes have the facts %+v and %+v", facts[prelude], facts[starred])
	}
	if diff := cmp.Diff([]syntax.Ident{{Pos: at(9, 12), Name: "x"}, {Pos: at(9, 28), Name: "ys"}}, facts[inline].Reads); diff != "" {
		t.Error(diff)
	}
	want := "main.kedi:20:3: SyntaxError: the code is nested too deeply\nmain.kedi:13:3: SyntaxError: 'break' outside loop"
	if mistakes.Error() != want {
		t.Errorf("got %s\nwant %s", mistakes, want)
	}
}

func BenchmarkEval(b *testing.B) {
	code, scope := fence("return n + 1"), variables{"n": 1.0}
	run := newRun(b.Context(), new(deafHost), 1)
	run.Meter.Steps, run.Meter.RunBytes = 1<<40, 1<<40
	if err := inRun(b, newEngine(b, nil), run, func(python *Backend) (err error) {
		for b.Loop() && err == nil {
			_, err = python.Eval(code, scope)
		}
		return err
	}); err != nil {
		b.Fatal(err)
	}
}
