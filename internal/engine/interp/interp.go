// Package interp runs a checked program. It owns scopes, control flow and the order of things;
// values belong to a back end, and model calls to the agent loop.
package interp

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/agent/subagent"
	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/task"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// An Interpreter runs one run. Its methods are for that run's tasks to call.
type Interpreter struct {
	*agent.Runtime
	Backend   backend.Backend
	Subagents *subagent.Coordinator
	Keeper    Keeper
	// Imports holds the file behind each import. Builtin gives the exports of any other.
	Imports map[*syntax.Import]*syntax.File
	Builtin func(path string) (map[string]value.Value, error)
	// State is the configuration that every module starts from.
	State agent.State
	Args  backend.Args

	modules map[*syntax.File]*Module
	frames  task.Local[*frame]
	usages  task.Local[*usage]
}

// A frame is one call of a procedure, or one module as it runs.
type frame struct {
	procedure *procedure // nil for a module
	caller    *frame
	from      diag.Pos
	depth     int
	// scope is where the procedures and types that are defined anywhere in the frame are bound.
	scope *scope
	// hoisted holds the definitions that a module made before its first statement.
	hoisted map[syntax.Stmt]hoisting
	// calls holds the model calls that the frame has started, and must wait for.
	calls task.Group
	// jobs holds the tasks that it has given to subagents.
	jobs []*job
	// group, for an arm of a task group, is the frame around the group.
	group *frame
	// toolCall is set if a model made the call.
	toolCall effect.ID
}

// A block is the setting in which statements run. A nested block has a copy, so that its
// variables and directives end with it.
type block struct {
	*Interpreter
	frame *frame
	scope *scope
	state agent.State
}

func (b *block) nested() *block {
	inner := *b
	inner.scope = &scope{outer: b.scope}
	return &inner
}

// A result is the value of a return, on its way out of the blocks around it.
type result struct{ value value.Value }

// run executes statements up to the first return, whose result it gives.
func (b *block) run(body []syntax.Stmt) (*result, error) {
	defer b.Enter(&b.state)()
	for _, stmt := range body {
		if err := b.step(stmt.Position()); err != nil {
			return nil, b.place(err, stmt.Position())
		}
		if returned, err := b.exec(stmt); returned != nil || err != nil {
			return returned, b.place(err, stmt.Position())
		}
	}
	return nil, nil
}

// step counts one unit of work at pos, and fails if the task is to stop.
func (b *block) step(pos diag.Pos) error {
	b.Tasks.Current().Pos = pos
	if err := b.Tasks.Err(); err != nil {
		return err
	}
	return b.Meter.Step()
}

func (b *block) exec(stmt syntax.Stmt) (*result, error) {
	switch s := stmt.(type) {
	case *syntax.Return:
		return b.execReturn(s)
	case *syntax.If:
		return b.execIf(s)
	case *syntax.While:
		return b.execWhile(s)
	case *syntax.For:
		return b.execFor(s)
	case *syntax.Optimize:
		return b.run(s.Body)
	case *syntax.Declare:
		return nil, b.declare(s)
	case *syntax.Update:
		return nil, b.update(s)
	case *syntax.Exec:
		_, err := b.eval(s.Code)
		return nil, err
	case *syntax.Show:
		return nil, b.show(s)
	case *syntax.Template:
		return nil, b.template(s)
	case *syntax.Invoke:
		return nil, b.invoke(s)
	case *syntax.Procedure, *syntax.Record, *syntax.Profile, *syntax.Capability:
		return nil, b.define(s)
	case *syntax.Task:
		return nil, b.startJob(s)
	case *syntax.Await:
		return nil, b.await(s)
	case *syntax.TaskGroup:
		return nil, b.taskGroup(s)
	case *syntax.Import:
		return nil, b.bindImport(s)
	case *syntax.Export, *syntax.Test, *syntax.Eval:
		return nil, nil
	default:
		return nil, b.configure(s, true)
	}
}

// within runs body as the whole of f. A frame ends only when all its calls have. Since each began
// before whatever ended the body, a call's failure comes first, just as if it had been waited for.
func (in *Interpreter) within(f *frame, body func() error) error {
	defer in.frames.Set(in.Tasks, f)()
	t := in.Tasks.Current()
	defer func(pos diag.Pos) { t.Pos = pos }(t.Pos)

	err := cmp.Or(body(), in.dismiss(f))
	if failure := f.calls.Wait(); failure != nil {
		return failure
	}
	return err
}

// place gives err a position and a stack, unless something nearer to its cause has.
func (b *block) place(err error, pos diag.Pos) error {
	if err == nil {
		return nil
	}
	f := fault.From(err)
	if f.Pos.File == "" {
		f.Pos = pos
	}
	if f.Stack == nil {
		f.Stack = []fault.Frame{}
		for frame := b.frame; frame != nil && frame.procedure != nil; frame = frame.caller {
			f.Stack = append(f.Stack, fault.Frame{Procedure: frame.procedure.node.Name.Name, Caller: frame.from})
		}
	}
	return f
}

// check holds v to its contract. The format names v, and is used only if that fails.
func (in *Interpreter) check(v value.Value, contract *types.Type, format string, args ...any) (value.Value, error) {
	if contract == nil {
		return v, nil
	}
	checked, err := in.Backend.Check(v, contract)
	if violations, ok := errors.AsType[types.Violations](err); ok {
		what := fmt.Sprintf(format, args...)
		return nil, fault.New(fault.InvalidValue, "%s does not meet its type, %v: %v", what, contract, violations).Raising("TypeError", "ValueError")
	}
	return checked, err
}

func mistake(class, format string, args ...any) *fault.Error {
	return fault.New(fault.Program, format, args...).Raising(class)
}
