// Package script runs Python that a model wrote.
//
// Such code gets a sandboxed worker of its own, with none of the program's files, and reaches the
// run only through the functions that it is given. The worker and the run take turns: the worker
// computes until all its code waits, and is then told of the calls that have ended. So calls overlap
// as tasks of the run, in an order that replay repeats.
package script

import (
	"cmp"
	"embed"
	"encoding/json"
	"time"

	"github.com/kedid/kedid/internal/engine/python/worker"
)

//go:embed kedid_script/*.py
var source embed.FS

// An Engine starts the workers of sessions. It is safe for concurrent use.
// A nil Engine refuses to run code.
type Engine struct{ pool *worker.Pool }

// New returns an Engine that starts no process until code is run. Whatever config allows programs,
// its workers are sandboxed, and have limits on CPU, time and memory.
func New(config worker.Config) *Engine {
	defaults := worker.Defaults()
	config.Source, config.Main = source, "kedid_script.main"
	config.Sandbox, config.Warm = true, min(config.Warm, 1)
	config.CPU = cmp.Or(config.CPU, defaults.CPU)
	config.Wall = cmp.Or(config.Wall, defaults.Wall)
	config.Memory = cmp.Or(config.Memory, defaults.Memory)
	return &Engine{worker.NewPool(config)}
}

// Close ends every worker.
func (e *Engine) Close() error { return e.pool.Close() }

// Code is Python, and what it may use. It may await at its top level.
type Code struct {
	Source    string
	Functions []Function
	Limits    Limits
}

// Limits bound one run of code. Those left zero are the same as in DefaultLimits.
type Limits struct {
	Calls      int           // of functions, in all
	Concurrent int           // calls under way at once; the others wait their turn
	PrintBytes int           // what is printed beyond this is dropped
	Compute    time.Duration // the time spent in Python, as opposed to waiting for calls
}

// DefaultLimits lie above real use.
var DefaultLimits = Limits{Calls: 256, Concurrent: 32, PrintBytes: 16_000, Compute: time.Minute}

func (l Limits) orDefault() Limits {
	d := DefaultLimits
	return Limits{cmp.Or(l.Calls, d.Calls), cmp.Or(l.Concurrent, d.Concurrent), cmp.Or(l.PrintBytes, d.PrintBytes), cmp.Or(l.Compute, d.Compute)}
}

// A Function is something of the run's that code may call. It is async and keyword-only.
type Function struct {
	// Name must be a result of Identifier.
	Name string
	// Call runs as a task of the run, and returns JSON. An Exception is raised in the code.
	// Any other error ends the code, and is what Session.Run returns.
	Call func(*Call) (json.RawMessage, error)
	// Sequential keeps a call from overlapping any other.
	Sequential bool
	// Positional, if set, makes it an ordinary function in place of an async one, whose first
	// parameters have these names. Its Call must not block.
	Positional []string
}

// A Call is one call of a Function. If the code ends first, the call's task is cancelled.
type Call struct {
	// Arguments is a JSON object.
	Arguments json.RawMessage
	// Committed, if the Function sets it, reports whether the call has gone too far to be cancelled.
	// Session.Run then waits for it.
	Committed func() bool
}

// An Exception is a Function's failure that code sees, and may catch, as a RuntimeError.
type Exception string

func (e Exception) Error() string { return string(e) }

// A Result is what code gave.
type Result struct {
	// Value is the last expression as JSON, or null if the code ends with a statement.
	Value json.RawMessage
	// Output is what the code printed. It is set even if the code failed.
	Output string
	// Truncated is set if Output was cut at Limits.PrintBytes.
	Truncated bool
}

// An Error is a failure of code that its author can mend. Its message is for the model.
type Error struct {
	Kind    Kind
	Message string
	// Name is the undefined name, if that was the mistake.
	Name string
}

func (e *Error) Error() string { return e.Message }

// A Kind is a way for code to fail.
type Kind int

// The kinds. Variables outlast all but the last.
const (
	// Mistake is code that was refused, or that raised an exception of its own.
	Mistake Kind = iota
	// Uncaught is a Function's Exception that the code let through.
	Uncaught
	// TooManyCalls is code that passed Limits.Calls.
	TooManyCalls
	// Crash is a worker that died, or was ended for passing a limit.
	Crash
)
