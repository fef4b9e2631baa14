package runs

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/store"
)

// A Request asks for a durable run.
type Request struct {
	// Spec's Send and Quiet are not used, and its Source needs its Bytes.
	Spec
	// RequestID makes the start safe to repeat. RequestDigest tells a repeat from another request.
	RequestID, RequestDigest string
	Conversation             string
	// NoCaller fails the run at once when it needs an approval, a hook or a tool of its caller's.
	NoCaller bool
}

// Start stores a run and executes it, or queues it if this replica has no room. If the request has
// been made before, it returns that run. It fails as Compile and store.Tenant.CreateRun do, or for
// a quota, lag or a full queue.
func (m *Manager) Start(ctx context.Context, request Request) (store.Run, error) {
	return m.start(ctx, store.NewID(), request)
}

// StartReading is Start and then Read, but loses no delta between the two.
func (m *Manager) StartReading(ctx context.Context, request Request, reading Reading) (*Reader, error) {
	reader, err := m.Read(request.Origin.Caller, store.NewID(), reading)
	if err != nil {
		return nil, err
	}
	run, err := m.start(ctx, reader.run, request)
	if err == nil && run.ID == reader.run {
		reader.desk.sawStart()
		return reader, nil
	}
	reader.Close()
	if err != nil {
		return nil, err
	}
	return m.Read(request.Origin.Caller, run.ID, reading)
}

func (m *Manager) start(ctx context.Context, id string, request Request) (store.Run, error) {
	if err := m.needStore(); err != nil {
		return store.Run{}, err
	}
	if closed(m.stopping) {
		return store.Run{}, errStopping()
	}
	caller := request.Origin.Caller
	run, err := m.create(ctx, id, request)
	// A repeat asks for nothing new, and to refuse it would be to say that nothing had been done.
	if f, ok := errors.AsType[*fault.Error](err); ok && (f.Busy || f.RetryAfter > 0) && request.RequestID != "" {
		if run, err := m.tenant(caller).RunByRequest(ctx, request.RequestID, request.RequestDigest); !errors.Is(err, store.ErrNotFound) {
			return run, err
		}
	}
	return run, m.refusal(caller.Tenant, err)
}

func (m *Manager) create(ctx context.Context, id string, request Request) (store.Run, error) {
	origin, quotas := request.Origin, m.config.Quotas
	if err := m.keepUp(origin.Caller.Tenant, m.config.Brake, m.config.StoreBrake); err != nil {
		return store.Run{}, err
	}
	if err := quotas.Admit(origin.Caller.Tenant); err != nil {
		return store.Run{}, err
	}
	defer quotas.Release(origin.Caller.Tenant)
	request.Trace = m.config.Telemetry.Tracer.Begin(request.Trace)
	program, err := m.compile(ctx, origin.Caller.Tenant, request.Source)
	if err != nil {
		return store.Run{}, err
	}
	if err := m.replayable(program, request.Input); err != nil {
		return store.Run{}, err
	}
	spec, err := recordSpec(request.Spec)
	if err != nil {
		return store.Run{}, err
	}
	config := m.config.Engine.Config()
	spec.Start, spec.Seed, spec.NoCaller = time.Now().UTC(), rand.Uint64(), request.NoCaller
	spec.Limits, spec.Parallel, spec.DefaultModel = config.Limits, config.Parallel, m.config.DefaultModel

	first := &store.Commit{Events: []store.Event{storedEvent(spec.Start, Started{program.Warnings})}}
	h := m.newHolder(origin.Caller.Tenant, id, true)
	if h == nil {
		if err := m.mayQueue(ctx, origin.Caller); err != nil {
			return store.Run{}, err
		}
		first.State = store.Queued
	}
	run, lease, err := m.tenant(origin.Caller).CreateRun(ctx, store.NewRun{
		ID: id, Caller: origin.Caller, RequestID: request.RequestID, RequestDigest: request.RequestDigest,
		Source: request.Source.Stored(), Program: origin.Program, Revision: origin.Revision, Query: request.Input.Query,
		Subject: origin.Subject, Labels: origin.Labels, Conversation: request.Conversation,
		Spec: encode(spec), First: first,
	})
	if err == nil && run.ID == id {
		quotas.Stored(origin.Caller.Tenant)
	}
	switch {
	case h == nil:
	case err != nil || lease == (store.Lease{}):
		h.close()
	default:
		h.lease, h.commits, h.spec = lease, 1, &spec
		go h.hold(&store.Replay{Run: run})
	}
	return run, err
}

// tenant returns all of the store that a caller may reach.
func (m *Manager) tenant(of identity.Identity) store.Tenant { return m.config.Store.Tenant(of.Tenant) }

func (m *Manager) needStore() error {
	if m.config.Store == nil {
		return fault.New(NoStore, "this daemon has no store, and so no durable runs")
	}
	return nil
}

// replayable refuses Python that could reach the world by other ways than effects.
func (m *Manager) replayable(program *engine.Program, input engine.Input) error {
	if m.config.UnsafePython && (program.Python != nil || input.Tests || m.config.Engine.Config().ForcePython) {
		return fault.New(fault.Unsupported, "this daemon's Python is not sandboxed, so a run that uses it must be ephemeral")
	}
	return nil
}
