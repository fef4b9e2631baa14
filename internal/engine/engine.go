// Package engine compiles and runs Kedi programs. It knows no gRPC, SQL or provider: a run reaches
// the world only through its effect.Host.
//
// A program passes through the sub-packages in this order: define (as the client sent it), lower
// and syntax, check, and then interp, which keeps its values in a backend and makes its model
// calls through agent, in the coroutines of task.
package engine

import (
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/python"
	"github.com/kedid/kedid/internal/engine/script"
	"github.com/kedid/kedid/internal/engine/workspace"
)

// DefaultParallel is how many calls of one run may be under way at once.
const DefaultParallel = 8

// Config is what an Engine's programs have in common.
type Config struct {
	Limits limits.Limits
	// Parallel bounds the calls of one run that are under way at once. 1 runs statements in turn.
	Parallel int
	// Python, if nil, refuses the programs that need it.
	Python *python.Engine
	// Scripts runs the code that models write. If nil, CodeMode and dynamic workflows are refused.
	Scripts *script.Engine
	// ForcePython runs every program on the Python back end.
	ForcePython bool
	// Dir is the folder of a program that runs as its user's own, and so works on real files.
	Dir string
	// User is whose files those are. It is read only if Dir is set.
	User workspace.User
}

// An Engine compiles programs. It is safe for concurrent use.
type Engine struct{ config Config }

// New returns an Engine.
func New(config Config) *Engine {
	if config.Parallel < 1 {
		config.Parallel = DefaultParallel
	}
	return &Engine{config}
}

// Config returns the configuration of e.
func (e *Engine) Config() Config { return e.config }
