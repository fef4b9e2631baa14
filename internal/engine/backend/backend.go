// Package backend is the interface between the interpreter and whatever owns a run's values:
// Go itself (package native), or a Python worker (package python).
//
// Both share the immutable scalars of package value. Any other value belongs to the back end that
// made it, and the interpreter only passes it around. What the interpreter itself puts in a scope
// (*types.Type, Function, *agent.Profile, *agent.Capability and others) comes back as it went in.
package backend

import (
	"encoding/json"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// A Backend serves one run. Its methods are called from the run's tasks, and since any of them may
// run program code, any may block the task and be entered again by another.
//
// A value that breaks its type gives types.Violations. Other errors are *fault.Error, placed only
// if the back end knows better than the statement where they arose.
type Backend interface {
	Evaluator
	Typer
	Encoder
	Lowerer
	Close() error
}

// An Evaluator runs the Python in a program.
type Evaluator interface {
	// Eval runs a fragment of any form. After a statement or a fence it stores what that rebound.
	Eval(code *syntax.Python, scope Scope) (value.Value, error)
	// Prelude returns a name that the prelude of the given file has bound.
	Prelude(file, name string) (v value.Value, ok bool, err error)
	// Call calls a value that is not a Function.
	Call(fn value.Value, args []value.Value) (value.Value, error)
	// Iterate starts on the items of v.
	Iterate(v value.Value) (Iterator, error)
	// Field returns a field of a record.
	Field(record value.Value, name string) (value.Value, error)
	// Adopt takes over a value that was built in Go, and perhaps holds values of the back end's.
	Adopt(v value.Value) (value.Value, error)
	// Copy returns a deep copy.
	Copy(v value.Value) (value.Value, error)
}

// A Typer holds values to types.
type Typer interface {
	// Type returns the type that v is, or nil if it is none.
	Type(v value.Value) (*types.Type, error)
	// Foreign returns a built-in type that only Python has, such as Callable.
	Foreign(name string, args []*types.Type) (*types.Type, error)
	// Annotate returns t with the metadata of an Annotated, such as Constraints.
	Annotate(t *types.Type, metadata value.Value) (*types.Type, error)

	// Check is types.Check, Decode is types.Decode and Schema is types.Schema, for any type and value.
	Check(v value.Value, t *types.Type) (value.Value, error)
	Decode(data json.RawMessage, t *types.Type, mode types.Mode) (value.Value, error)
	Schema(t *types.Type) (json.RawMessage, error)
}

// An Encoder writes values out. Its methods are those of package value, for any value.
type Encoder interface {
	Text(v value.Value) (string, error)
	Str(v value.Value) (string, error)
	JSON(v value.Value) (json.RawMessage, error)
	// Part is JSON for a value that may be or hold media.
	Part(v value.Value) (Parted, error)
}

// A Lowerer turns what Python defined into what the agent loop knows.
type Lowerer interface {
	// Usable returns the tool or the capability that v is, or neither. The same v gives the same pointer.
	Usable(v value.Value) (*agent.Tool, *agent.Capability, error)
	// Policy takes "allow", "deny", "ask", an ApprovalPolicy, or a callable as a handler.
	Policy(v value.Value) (approval.Policy, error)
	// Hooks takes a callable, or a list of them.
	Hooks(point effect.HookPoint, v value.Value) ([]agent.Callable, error)
	// Returned keeps what a procedure gave to a tool call, for hooks to see as it is.
	Returned(call effect.ID, v value.Value) error
	// Processor takes a callable as a history processor, or as the condition of one.
	Processor(v value.Value, condition bool) (agent.Callable, error)
	// Exception returns the name of v, or "" if it is not a subclass of Exception.
	Exception(v value.Value) (string, error)
}

// A Scope is the Kedi variables that a fragment sees. The prelude and built-ins lie beyond it.
type Scope interface {
	// Lookup blocks the task while the variable's value is pending.
	Lookup(name string) (v value.Value, ok bool, err error)
	// Names lists what Lookup finds.
	Names() []string
	// Store checks each value against its variable's contract, and then stores all or none.
	// It passes over the names that are not variables, and returns those that it stored.
	Store(names []string, values []value.Value) (stored []string, err error)
}

// An Iterator gives the items of a value, one by one.
type Iterator interface {
	Next() (item value.Value, ok bool, err error)
	Close() error
}

// A Function is a callable that Go implements: a procedure, a client's tool or a built-in.
type Function interface {
	Signature() Signature
	// Call binds and checks the arguments itself. Keywords name the last len(keywords) of args.
	Call(args []value.Value, keywords []string) (value.Value, error)
	// Tool returns the function as a model sees it: the same pointer each time.
	Tool() (*agent.Tool, error)
}

// A Signature describes a Function to Python's introspection.
type Signature struct {
	Name, Doc string
	Params    []string
	// Required counts the leading Params that have no default.
	Required int
	// Defaults, unless nil, has an entry for each of Params.
	Defaults []value.Value
	// Client marks a client's tool. Ceilings and reviewers know it by its Name and Doc.
	Client bool
}

// A Declaration is a capability as the source declares it, which is evaluated when it is used.
type Declaration interface {
	Name() string
	Evaluate() (*agent.Capability, error)
}

// Args is the value of `args`: a program's arguments, as attributes that are None when absent.
type Args map[string]value.Value
