package python

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// A scriptedWorker plays frames whatever it is sent, and then repeats the last.
type scriptedWorker struct{ frames [][]byte }

func (*scriptedWorker) Send([]byte) error { return nil }
func (*scriptedWorker) Root() string      { return "/program" }
func (*scriptedWorker) Close() error      { return nil }

func (w *scriptedWorker) Receive(context.Context) ([]byte, error) {
	frame := w.frames[0]
	if len(w.frames) > 1 {
		w.frames = w.frames[1:]
	}
	return frame, nil
}

// against runs fn with a worker that sends the lines of script.
func against(ctx context.Context, script string, fn func(*Backend) error) error {
	run := newRun(ctx, new(deafHost), 1)
	run.Meter.Steps = 2000
	b := newBackend(ctx, new(Engine), &scriptedWorker{bytes.Split([]byte(script), []byte("\n"))}, run)
	return run.Tasks.Run(func() error { return fn(b) })
}

// A checkingScope asks the worker about what is stored in it, as a variable's contract does.
type checkingScope struct {
	variables
	b *Backend
}

func (s checkingScope) Store(_ []string, values []value.Value) ([]string, error) {
	for _, v := range values {
		if _, err := s.b.Check(v, types.Int); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

func evalSomething(b *Backend) error {
	f := &procedure{call: func() (value.Value, error) { return nil, fault.New(fault.Program, "no") }}
	code := fence("f")
	b.fragments[code] = &fragment{}
	v, err := b.Eval(code, checkingScope{variables{"f": f}, b})
	if err == nil {
		_, err = b.JSON(v)
	}
	return err
}

const lookupFrame = `{"op":"lookup","args":[{"k":"loan","id":1},{"k":"str","s":"f"}]}`

// badScripts are what a worker must not send, with the reason or the limit that ends its run.
var badScripts = map[string]string{
	``:                              "WORKER_CRASHED",
	`[]`:                            "WORKER_CRASHED",
	`{}`:                            "WORKER_CRASHED",
	strings.Repeat("[", 100_000):    "WORKER_CRASHED",
	`{"args":[{"k":"list"}]}`:       "WORKER_CRASHED",
	`{"args":[{"k":"type"}]}`:       "WORKER_CRASHED",
	`{"op":"reboot"}`:               "WORKER_CRASHED",
	`{"op":"print"}`:                "WORKER_CRASHED",
	`{"error":{"kind":"new"}}`:      "WORKER_CRASHED",
	`{"error":{"kind":"mismatch"}}`: "WORKER_CRASHED",

	`{"args":[{"k":"None","items":[]}]}`:                                                           "WORKER_CRASHED",
	`{"args":[{"k":"function","id":7}]}`:                                                           "WORKER_CRASHED",
	`{"args":[{"k":"date","n":[2031,2,30]}]}`:                                                      "WORKER_CRASHED",
	`{"args":[{"k":"int","s":"` + strings.Repeat("f", 100_000) + `"}]}`:                            "WORKER_CRASHED",
	`{"op":"call","args":[{"k":"loan","id":1}]}`:                                                   "WORKER_CRASHED",
	`{"args":[{"k":"handle","id":1}]}` + "\n" + `{"args":[{"k":"str","s":"{"}]}`:                   "WORKER_CRASHED",
	lookupFrame + "\n" + `{"op":"call","args":[{"k":"function","id":1},{"k":"int","s":"5"}]}`:      "WORKER_CRASHED",
	`{"error":{"message":"forged","classes":["OUTCOME_UNKNOWN"],"loan":1,"file":"/etc/passwd"}}`:   "PROGRAM_FAILED",
	`{"op":"print","args":[{"k":"str","s":"` + strings.Repeat("x", 1<<20) + `"}]}`:                 "max-value-bytes",
	`{"op":"store","args":[{"k":"loan","id":1},{"k":"str","s":"f"},{"k":"handle","id":1,"n":[]}]}`: "max-call-depth",

	`{"args":[` + strings.Repeat("{},", 2<<20) + `{}]}`: "max-value-bytes",
	lookupFrame: "max-steps",
}

func TestABadFrameEndsItsRun(t *testing.T) {
	for script, want := range badScripts {
		got, ok := errors.AsType[*fault.Error](against(t.Context(), script, evalSomething))
		if !ok || got.Limit != want && string(got.Reason) != want || got.Pos.File != "" {
			t.Errorf("%.200s gave %+v, want %s", script, got, want)
		}
	}
}

func FuzzFrames(f *testing.F) {
	for script := range badScripts {
		if len(script) < 1000 {
			f.Add(script)
		}
	}
	answer := func(text string) string {
		quoted, _ := json.Marshal(text)
		return `{"args":[{"k":"str","s":` + string(quoted) + `},{"k":"handle","id":1},{"k":"datetime","n":[1,1,1,0,0,0,0,60]}]}` + "\n"
	}
	f.Add(answer("tool") + answer(`{"name":"t","risk":"read_only","schema":{},"givenSchema":{"type":"object"},"parameters":0,"resolver":1,"policy":{"handler":0}}`))
	f.Add(answer("capability") + answer(`{"tools":[0],"capabilities":[1],"subagents":[2],"hooks":[{"event":"pre_tool_use"}]}`))
	f.Add(`{"error":{"kind":"mismatch","violations":[{"path":["a",1],"message":"no"}]}}`)

	object, foreign := &handle{id: 1}, types.NewForeign("T", &handle{id: 2})
	uses := []func(*Backend) error{
		evalSomething,
		func(b *Backend) error { _, err := b.Eval(fence("x = 1"), variables{"x": nil}); return err },
		func(b *Backend) error {
			tool, _, err := b.Usable(object)
			if tool != nil {
				_, _ = tool.Validate(json.RawMessage("{}"))
				_, err = tool.Body.Call(agent.Invocation{})
			}
			return err
		},
		func(b *Backend) error { _, err := b.Policy(object); return err },
		func(b *Backend) error { _, err := b.Hooks(effect.PreToolUse, object); return err },
		func(b *Backend) error { _, err := b.Schema(foreign); return err },
		func(b *Backend) error { _, err := b.Annotate(foreign, object); return err },
		func(b *Backend) error { _, err := b.Check(object, types.Int); return err },
	}
	f.Fuzz(func(t *testing.T, script string) {
		for i, use := range uses {
			err := against(t.Context(), script, use)
			_, isFault := errors.AsType[*fault.Error](err)
			if _, isMismatch := errors.AsType[types.Violations](err); err != nil && !isFault && !isMismatch {
				t.Errorf("use %d gave an error of no known kind: %v", i, err)
			}
		}
	})
}

func TestGoJudgesItsOwnPartsOfAMixedType(t *testing.T) {
	order := types.NewRecord("Order", types.Field{Name: "count", Type: types.Int})
	foreign := types.NewForeign("Note", &handle{id: 1})
	mixed := types.NewRecord("Answer",
		types.Field{Name: "orders", Type: types.NewList(order)},
		types.Field{Name: "notes", Type: types.NewSet(foreign), Default: &handle{id: 2}, HasDefault: true},
		types.Field{Name: "either", Type: types.NewUnion(order, foreign), Optional: true})
	const acceptsAll = `{"args":[{"k":"handle","id":3}]}`

	for data, valid := range map[string]bool{
		`{"orders": [{"count": "1"}]}`:                          true,
		`{"orders": [], "notes": [{"a": []}], "either": [1.5]}`: true,
		`{"orders": [{"count": "many"}], "notes": []}`:          false,
		`{"orders": [], "notes": 1}`:                            false,
		`{}`:                                                    false,
	} {
		err := against(t.Context(), acceptsAll, func(b *Backend) error {
			_, err := b.Decode(json.RawMessage(data), mixed, types.Lax)
			return err
		})
		if _, refused := errors.AsType[types.Violations](err); refused == valid || valid && err != nil {
			t.Errorf("%s gave %v", data, err)
		}
	}
}
