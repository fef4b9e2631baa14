// Package python is the back end in which a Python worker owns a run's values.
//
// Scopes, variables and contracts stay in Go. Scalars travel by value; any other object stays in the
// worker, and Go holds a handle to it. What Go decodes is sent only once Python needs it.
//
// Go sends an operation, and answers the worker's callbacks until the operation's result arrives.
// Answering may block the task, and other tasks then send operations of their own: the worker runs
// each in a greenlet. Since only one task runs at a time, a frame from the worker always belongs to
// the last one that it was sent. Nothing in such a frame is trusted.
package python

import (
	"context"
	"embed"
	"io/fs"
	"runtime"
	"sync"
	"time"

	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/python/worker"
	"github.com/kedid/kedid/internal/engine/task"
)

//go:embed src/kedi/*.py src/kedid_runtime/*.py
var source embed.FS

// An Engine gives runs their workers. It is safe for concurrent use.
type Engine struct {
	config worker.Config
	pool   *worker.Pool

	collecting     sync.Mutex
	lastCollection time.Time // when it began
	nextCollection time.Time
}

// New returns an Engine that starts no process until one is needed. It sets Source and Main.
func New(config worker.Config) *Engine {
	config.Source, _ = fs.Sub(source, "src") // which fails only for a malformed name
	config.Main = "kedid_runtime.main"
	return &Engine{config: config, pool: worker.NewPool(config)}
}

// Pool returns the pool from which e takes workers.
func (e *Engine) Pool() *worker.Pool { return e.pool }

// Close ends every worker.
func (e *Engine) Close() error { return e.pool.Close() }

// A Run is what a Backend needs of the run that it serves.
type Run struct {
	Tasks *task.Scheduler
	Meter *limits.Meter
	// Files and Dir are those of a worker.Spec.
	Files map[string][]byte
	Dir   string
	// Seed is the source of all randomness in a sandboxed worker.
	Seed uint64
	// Media loads and saves media.
	Media MediaFiles
}

// Start returns a Backend with a worker of its own, which dies with ctx. The caller must close it.
func (e *Engine) Start(ctx context.Context, run Run) (*Backend, error) {
	w, err := e.pool.Start(ctx, worker.Spec{Files: run.Files, Dir: run.Dir})
	if err != nil {
		return nil, err
	}
	b := newBackend(ctx, e, w, run)
	b.greeting = &greeting{Root: w.Root(), MaxValue: run.Meter.ValueBytes, Seed: run.Seed}
	return b, nil
}

// collect finds out which handles are dead. Programs can bring that about, so it takes at most a
// fifth of the time, and those who want more wait. All who wait share the next one.
func (e *Engine) collect() {
	asked := time.Now()
	e.collecting.Lock()
	defer e.collecting.Unlock()
	if e.lastCollection.After(asked) {
		return
	}
	time.Sleep(time.Until(e.nextCollection))
	e.lastCollection = time.Now()
	runtime.GC()
	e.nextCollection = time.Now().Add(4 * time.Since(e.lastCollection))
}
