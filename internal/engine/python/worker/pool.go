package worker

import (
	"cmp"
	"context"
	"os"
	"sync"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/identity"
)

// refillDelay lets a run that took a worker from a full pool start before a fork competes with it.
const refillDelay = 3 * time.Millisecond

// A Pool starts workers. It is safe for concurrent use.
type Pool struct {
	cfg    Config
	budget *budget

	background sync.WaitGroup

	mu      sync.Mutex
	current *generation
	closed  bool
}

// A generation is one zygote, and the workers that it has forked ahead of need.
type generation struct {
	ready  chan struct{} // closed once zygote or err is set
	zygote *zygote
	err    error
	warm   chan *Worker
	stop   context.CancelFunc
}

func (g *generation) over() bool {
	return isClosed(g.ready) && (g.err != nil || isClosed(g.zygote.dead))
}

// NewPool returns a pool that starts no process until a worker is needed.
func NewPool(cfg Config) *Pool {
	cfg.MaxFrame = min(cmp.Or(cfg.MaxFrame, defaultMaxFrame), 1<<30)
	return &Pool{cfg: cfg, budget: cmp.Or(cfg.budget, newBudget(cfg.MaxWorkers, cfg.TotalMemory))}
}

// Start returns a worker that has the program's files. It never waits for another worker to end.
// ctx bounds only the start, and names the tenant. The caller must close the worker.
func (p *Pool) Start(ctx context.Context, spec Spec) (*Worker, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	a, err := p.budget.admit(identity.FromContext(ctx).Tenant, spec)
	if err != nil {
		return nil, err
	}
	w, err := p.take(ctx)
	if err != nil {
		p.budget.release(a)
		return nil, err
	}
	w.release = func() { p.budget.release(a) }
	p.budget.assign(a, w)
	if err := w.furnish(spec); err != nil {
		_ = w.Close()
		return nil, err
	}
	return w, nil
}

// Workers counts those that are in use, also in the pools that share this one's limits.
func (p *Pool) Workers() int { return p.budget.workers() }

// Check starts the zygote, which tests the sandbox, and reports whether workers can be had.
func (p *Pool) Check(ctx context.Context) error {
	w, err := p.take(ctx)
	if err != nil {
		return err
	}
	return w.Close()
}

// Close kills the zygote and every worker, and removes their files.
func (p *Pool) Close() error {
	p.mu.Lock()
	p.closed = true
	if p.current != nil {
		p.current.stop()
	}
	p.mu.Unlock()
	p.background.Wait()
	return nil
}

// take tries a second time if the first is what shows that the zygote has died.
func (p *Pool) take(ctx context.Context) (*Worker, error) {
	for retried := false; ; retried = true {
		g, err := p.generation(ctx)
		if err != nil {
			return nil, err
		}
		if w, err := g.take(ctx); err == nil || retried || !g.over() {
			return w, err
		}
	}
}

func (g *generation) take(ctx context.Context) (*Worker, error) {
	for {
		select {
		case w := <-g.warm:
			// It may have waited for days: long enough to be killed, or to have its folder tidied away.
			if _, err := os.Stat(w.folder); err == nil && !isClosed(w.child.exited) {
				return w, nil
			}
			_ = w.Close()
		default:
			return g.zygote.newWorker(ctx, forkRequest)
		}
	}
}

// generation returns one with a live zygote. Callers that come together share one attempt at it.
func (p *Pool) generation(ctx context.Context) (*generation, error) {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return nil, fault.New(fault.PythonUnavailable, "Python has been shut down")
	}
	g := p.current
	if g == nil || g.over() {
		life, stop := context.WithCancel(context.Background()) // it outlives the call that began it
		// One more warm worker waits in the hands of keepWarm.
		g = &generation{ready: make(chan struct{}), warm: make(chan *Worker, max(p.cfg.Warm-1, 0)), stop: stop}
		p.current = g
		p.background.Go(func() { p.run(life, g) })
	}
	p.mu.Unlock()

	select {
	case <-g.ready:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if g.err != nil {
		err := *fault.From(g.err) // each run adds its own place to it
		return nil, &err
	}
	return g, nil
}

// run is the life of a generation.
func (p *Pool) run(ctx context.Context, g *generation) {
	defer g.stop()
	g.zygote, g.err = launch(ctx, &p.cfg)
	close(g.ready)
	if g.err != nil {
		return
	}
	if p.cfg.Warm > 0 {
		p.background.Go(func() { g.keepWarm(ctx) })
	}
	if p.cfg.TotalMemory > 0 {
		p.background.Go(func() { p.budget.watch(ctx) })
	}
	select {
	case <-ctx.Done():
		g.zygote.stop()
	case <-g.zygote.dead:
	}
}

func (g *generation) keepWarm(ctx context.Context) {
	for ctx.Err() == nil {
		w, err := g.zygote.newWorker(ctx, forkAheadRequest)
		if err != nil {
			// Start forks for itself when none is warm, and so reports the cause.
			sleep(ctx, time.Second)
			continue
		}
		full := len(g.warm) == cap(g.warm)
		select {
		case g.warm <- w:
			if full {
				sleep(ctx, refillDelay)
			}
		case <-ctx.Done():
			_ = w.Close()
		}
	}
	for {
		select {
		case w := <-g.warm:
			_ = w.Close()
		default:
			return
		}
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
