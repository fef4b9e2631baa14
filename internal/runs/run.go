package runs

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/stack"
	"github.com/kedid/kedid/internal/telemetry"
)

// An Origin says whose a run is, and what it is for. Neither program nor model can alter it.
type Origin struct {
	// Caller started the run, which belongs to their tenant. A durable run keeps them as they were then.
	Caller identity.Identity
	// Program and Revision are set if the run's Source is a named program's.
	Program  string
	Revision int64
	Subject  string
	Labels   map[string]string
}

// A Spec says what to run.
type Spec struct {
	Origin Origin
	Source Source
	// Input gets its Start and Seed when the run starts.
	Input engine.Input
	// Timeout is zero for none, and ApprovalTimeout for seven days.
	Timeout, ApprovalTimeout time.Duration
	// Trace is the caller's. The run gets its own place in it when it starts.
	Trace telemetry.Trace
	// Deltas asks for a reply's text as it arrives.
	Deltas bool
	// Send gets the run's events, one at a time, on another goroutine. If it is nil the caller
	// hears nothing, and so can answer nothing.
	Send func(Event) error
	// Quiet keeps from Send the events that only report.
	Quiet bool
}

// A Run is one execution of a program. Its methods are safe for concurrent use.
type Run struct {
	id      string
	manager *Manager
	spec    Spec
	ctx     context.Context //nolint:containedctx // effect.Host.Start has no context to pass on.
	cancel  context.CancelCauseFunc

	// events is where the run's own goroutines report: its outbox, unless it is durable.
	events    sink
	outbox    *outbox
	workers   sync.WaitGroup
	completed signal
	// observed is nil if nothing is recorded of the run.
	observed *telemetry.Run

	mu          sync.Mutex
	open        map[effect.ID]*pending // by the effect's ID
	completions []effect.Completion
	usage       Usage
	// acted is set once an ephemeral run has started an effect.
	acted  bool
	caller caller
	// requests holds, for each model call, the ID of its latest request.
	requests map[effect.ID]effect.ID
	// model serves the requests that name none.
	model       string
	connections map[effect.ID]*connection
}

// A sink takes a run's events.
type sink interface {
	// add takes a numbered event. It needs the run's lock.
	add(body any)
	// offer takes one that may be lost.
	offer(body any)
}

// New returns an ephemeral run that has not started.
func (m *Manager) New(ctx context.Context, spec Spec) *Run {
	spec.Trace = m.config.Telemetry.Tracer.Begin(spec.Trace)
	r := m.newRun(ctx, uuid.NewString(), spec)
	if spec.Send != nil {
		r.outbox = &outbox{sender: r.deliver, taken: newSignal(), quiet: spec.Quiet}
	} else {
		r.caller.gone, r.spec.Deltas = true, false
	}
	r.events = r.outbox
	return r
}

func (m *Manager) newRun(ctx context.Context, id string, spec Spec) *Run {
	r := &Run{id: id, manager: m, spec: spec, model: m.config.DefaultModel, completed: newSignal(), open: map[effect.ID]*pending{}}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	return r
}

// ID is unique among all runs.
func (r *Run) ID() string { return r.id }

// Trace names the trace that the run is in, if any.
func (r *Run) Trace() string { return r.spec.Trace.ID() }

func (r *Run) tenantName() string { return r.spec.Origin.Caller.Tenant }

// Cancel ends the run with the given failure, unless it has ended already.
func (r *Run) Cancel(cause *fault.Error) { r.cancel(cause) }

// Cancelled is the failure of a run that someone has cancelled. The reason may be empty.
func Cancelled(reason string) *fault.Error {
	cause := fault.New(fault.Cancelled, "the caller cancelled the run")
	if reason != "" {
		cause.Message += ": " + reason
	}
	return cause
}

// Execute carries out the run, and returns once its last event has been sent. If the caller has
// stalled it returns without that, while a Send is still blocked. Its error is a Failure.
func (r *Run) Execute() (Result, error) {
	// A run keeps its place until its events are out, so that max-runs bounds those too.
	defer r.manager.release(r)
	result, err := r.carryOut(r.execute)
	if !refused(err) {
		r.observed.End(result.Value, r.usage.Usage, err)
	}
	return result, err
}

// carryOut runs body, which uses the run as its host, between the first event and the last.
func (r *Run) carryOut(body func() (json.RawMessage, error)) (Result, error) {
	if r.outbox == nil {
		return r.finish(body)
	}
	defer r.outbox.discard()

	result, err := r.finish(body)
	if err != nil {
		r.outbox.end(err)
	} else {
		r.outbox.end(result)
	}
	// The run's context has ended by now. A caller that goes away fails a Send, which ends this wait.
	unsent := r.outbox.await(context.Background(), 0, r.manager.config.MaxReaderStall)
	if unsent != nil && err == nil {
		return Result{}, Failure{Err: r.stalled(), Usage: result.Usage}
	}
	return result, err
}

func (r *Run) deliver() {
	stack.Small()
	sent := false
	defer func() {
		if !sent {
			r.outbox.discard()
		}
	}()
	defer r.recover()
	if sent = r.outbox.deliver(r.spec.Send) == nil; !sent {
		r.Cancel(fault.New(fault.Cancelled, "the caller has gone"))
	}
}

// finish runs body, and then ends all that it left under way.
func (r *Run) finish(body func() (json.RawMessage, error)) (Result, error) {
	value, err := r.guard(body)
	// What is cut short outside the program's tasks, such as compiling, cannot tell why.
	if err != nil && r.ctx.Err() != nil && fault.From(err).Reason == fault.Program {
		err = context.Cause(r.ctx)
	}
	r.cancel(nil)
	r.closeAll()
	r.workers.Wait()
	if err != nil {
		return Result{}, Failure{Err: err, Usage: r.usage}
	}
	return Result{Value: value, Usage: r.usage}, nil
}

func (r *Run) guard(body func() (json.RawMessage, error)) (value json.RawMessage, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = Panicked(r.manager.config.Log, p)
		}
	}()
	return body()
}

func (r *Run) execute() (_ json.RawMessage, err error) {
	defer func() {
		if !r.acted { // Only the program's tasks write it, and they have ended.
			err = r.manager.refusal(r.tenantName(), err)
		}
	}()
	if err := r.manager.admit(r); err != nil {
		return nil, err
	}
	// This precedes the last event, so that a caller who has that may start the next run.
	defer r.manager.config.Quotas.Release(r.tenantName())
	r.spec.Input.Start, r.spec.Input.Seed = time.Now(), rand.Uint64()
	r.observe("")
	if timeout := r.spec.Timeout; timeout > 0 {
		defer time.AfterFunc(timeout, func() { r.Cancel(r.overdue()) }).Stop()
	}
	program, err := r.manager.compile(r.ctx, r.tenantName(), r.spec.Source)
	if err != nil {
		return nil, err
	}
	r.outbox.add(Started{Warnings: program.Warnings})
	return r.play(program, host{r})
}

// play runs the program, under the operator's rules too.
func (r *Run) play(program *engine.Program, h effect.Host) (json.RawMessage, error) {
	if set := r.manager.config.Rules; set != nil {
		run := r.spec.Origin.facts()
		_, run.Ephemeral = h.(host)
		r.spec.Input.Ceilings = append(slices.Clip(r.spec.Input.Ceilings), set.Over(run))
	}
	return program.Run(r.ctx, h, r.spec.Input)
}

func (r *Run) overdue() *fault.Error {
	return fault.New(fault.DeadlineExceeded, "the run passed its timeout of %v", r.spec.Timeout)
}

// recover, when deferred, turns a panic into the failure of the run.
func (r *Run) recover() {
	if p := recover(); p != nil {
		r.Cancel(Panicked(r.manager.config.Log, p))
	}
}

// pace holds the program back while its caller is far behind with the events.
func (r *Run) pace() {
	if err := r.outbox.await(r.ctx, fullBacklog, r.manager.config.MaxReaderStall); errors.Is(err, errStalled) {
		r.Cancel(r.stalled())
		r.outbox.discard()
	}
}

func (r *Run) stalled() *fault.Error {
	return fault.Limit("max-reader-stall", r.manager.config.MaxReaderStall, "the caller stopped reading the run's events")
}
