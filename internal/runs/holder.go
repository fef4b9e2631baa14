package runs

import (
	"context"
	"errors"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/stack"
	"github.com/kedid/kedid/internal/store"
)

const (
	// maxTakeovers is how many replicas may die holding a run that makes no progress.
	maxTakeovers = 5
	// maxReplays is how many may go wrong before the run stalls.
	maxReplays = 3
	// maxStatusBytes bounds the message that lists show.
	maxStatusBytes = 1 << 10
)

// errLeft ends an execution whose run goes on: it is parked, handed over, or another's by now.
var errLeft = errors.New("the run has left this replica")

// A holder has the lease of a durable run, and executes it until it ends or leaves.
type holder struct {
	manager *Manager
	store   *store.Store
	lease   store.Lease
	// tenant is the run's, and caller who started it, once it has been loaded.
	tenant, caller string
	// spec is set if the run was started here, and so need not be decoded.
	spec *specRecord
	// commits counts those that have been made under the lease.
	commits  int64
	stumbles int
	inbox    *store.Listener
}

// Resume implements store.Runner.
func (m *Manager) Resume(tenant string, lease store.Lease) {
	go func() {
		if h := m.newHolder(tenant, lease.Run, false); h != nil {
			h.lease = lease
			h.hold(nil)
		}
	}()
}

// newHolder returns nil if the manager has stopped, or if room is needed and there is none.
func (m *Manager) newHolder(tenant, run string, needsRoom bool) *holder {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.life.Err() != nil || needsRoom && !m.hasRoom(tenant) {
		return nil
	}
	m.places.Add(tenant, 1)
	m.holders.Add(1)
	return &holder{manager: m, store: m.config.Store, tenant: tenant, inbox: m.config.Store.Listen(run)}
}

func (h *holder) close() {
	h.inbox.Close()
	m := h.manager
	m.mu.Lock()
	defer m.mu.Unlock()
	m.places.Add(h.tenant, -1)
	m.checkDrained()
	m.holders.Done()
}

// hold executes the run as often as it takes. If replay is nil it is loaded.
func (h *holder) hold(replay *store.Replay) {
	stack.Large()
	defer h.close()
	life := h.manager.life
	var pause backoff
	for ; ; replay = nil {
		again, err := h.execute(replay)
		if err != nil && !gone(err) {
			again, err = h.stall(fault.From(err))
		}
		if again && closed(h.manager.stopping) || err != nil && !gone(err) {
			again, err = false, persist(life, func() error { return h.store.Release(life, h.lease) })
		}
		if err != nil && !gone(err) {
			h.log().Error("a run could not be given up", zap.Error(err))
		}
		if !again || !pause.wait(life) {
			return
		}
	}
}

// gone reports whether err means that the run is no longer this holder's to write.
func gone(err error) bool {
	return errors.Is(err, errLeft) || errors.Is(err, store.ErrLeaseLost) || errors.Is(err, store.ErrClosed)
}

// execute replays the run once and goes on with it. An error stalls the run, unless that is gone.
func (h *holder) execute(replay *store.Replay) (again bool, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = Panicked(h.log(), p)
		}
	}()
	if replay == nil {
		if replay, err = h.load(); err != nil {
			return false, err
		}
	}
	x, err := h.newExecution(replay)
	if err != nil {
		return false, err
	}
	result, err := x.finish(x.run)
	return h.judge(x, result, err)
}

func (h *holder) load() (*store.Replay, error) {
	life := h.manager.life
	return fetch(life, func() (*store.Replay, error) {
		replay, err := h.store.Load(life, h.lease)
		return &replay, err
	})
}

// judge decides whether the end of an execution is the end of its run.
func (h *holder) judge(x *execution, result Result, err error) (again bool, _ error) {
	cause := context.Cause(x.ctx)
	failure, failed := errors.AsType[*fault.Error](err)
	switch {
	case x.doomed || fault.Has(cause, fault.Cancelled) || fault.Has(cause, fault.DeadlineExceeded):
	case fault.Has(cause, fault.Diverged):
		return h.stumble(cause)
	case !errors.Is(cause, context.Canceled):
		return false, cause
	case failed && failure.Busy && x.replay != nil:
		return true, nil
	case x.unready != nil:
		return h.stumble(x.unready)
	case failed && (failure.Reason == fault.Diverged || mishap(failure) && x.replay.behind()):
		return h.stumble(failure)
	case x.replay.behind():
		return h.stumble(x.replay.endedEarly(err))
	}
	return false, x.conclude(result, err)
}

// stumble has a replay that went wrong tried again before the run stalls. A worker may have crashed,
// or been slow on a busy machine, and a replay repeats nothing.
func (h *holder) stumble(cause error) (again bool, err error) {
	if h.stumbles++; h.stumbles < maxReplays {
		return true, nil
	}
	return false, cause
}

// mishap reports whether f may be the machine's doing, rather than the program's.
func mishap(f *fault.Error) bool {
	return f.Reason == fault.WorkerCrashed || f.Reason == fault.PythonUnavailable || strings.HasPrefix(f.Limit, "max-python-")
}

// stall sets the run aside as of its last commit. It reports true if the run has a cancel to act on first.
func (h *holder) stall(cause *fault.Error) (again bool, err error) {
	h.log().Warn("a run has stalled", h.manager.failureFields(cause)...)
	state, err := h.commit(store.Commit{State: store.Stalled, Status: status(cause)})
	if state == store.Stalled {
		h.manager.config.Telemetry.Metrics.Stalled(h.tenant)
	}
	return state == store.Running, err
}

// status is the short form of a failure.
func status(f *fault.Error) []byte {
	return encode(&faultRecord{Reason: f.Reason, Message: clip(f.Message, maxStatusBytes), Limit: f.Limit, Pos: posRecord(f.Pos)})
}

// commit makes the next commit, and waits for the database if that is away.
func (h *holder) commit(c store.Commit) (store.State, error) {
	life := h.manager.life
	c.Lease, c.Number = h.lease, h.commits+1
	state, err := fetch(life, func() (store.State, error) { return h.store.Commit(life, c) })
	if err == nil {
		h.commits++
	}
	return state, err
}

// persist repeats do for as long as the database is away. If ctx ends first, it returns the cause.
func persist(ctx context.Context, do func() error) error {
	var pause backoff
	for {
		switch err := do(); {
		case err != nil && ctx.Err() != nil:
			return context.Cause(ctx)
		case !errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrClosed):
			return err
		case !pause.wait(ctx):
			return context.Cause(ctx)
		}
	}
}

// fetch is persist for a call that returns something.
func fetch[V any](ctx context.Context, do func() (V, error)) (value V, err error) {
	err = persist(ctx, func() (err error) {
		value, err = do()
		return err
	})
	return value, err
}

// A backoff is a pause that doubles, up to a second.
type backoff time.Duration

// wait reports false if ctx ends first.
func (b *backoff) wait(ctx context.Context) bool {
	*b = backoff(min(max(2*time.Duration(*b), 10*time.Millisecond), time.Second))
	select {
	case <-time.After(time.Duration(*b)):
		return true
	case <-ctx.Done():
		return false
	}
}
