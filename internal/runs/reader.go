package runs

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/store"
)

// These are how many unnumbered events wait for a slow reader before more are lost.
const (
	maxAsides           = 64
	maxAsidesWithDeltas = 1024
)

// A Reading says how to read a durable run.
type Reading struct {
	// After is the sequence of the last event that the reader has seen.
	After  int64
	Deltas bool
	// Quiet leaves out the events that only report.
	Quiet bool
	// Process makes the reader the run's caller, to whom requests are given. Without it the reader only watches.
	Process string
}

// A Reader follows the events of a durable run, wherever that is. It has a cursor of its own, and
// so never holds up the run.
type Reader struct {
	manager *Manager
	store   store.Tenant
	by      identity.Identity
	run     string
	after   int64
	quiet   bool
	// desk is nil for a watcher.
	desk   *desk
	hungUp atomic.Bool

	tail *store.Tail
	// asides holds the unnumbered events. Deltas stay encoded, since they arrive on the store's time.
	asides chan any
	// answered holds the model requests whose replies have been sent, and whose deltas are stale.
	answered map[Attempt]bool
	stops    []func()
}

// Read returns a Reader, which must be closed. Only Follow finds out whether the run exists
// in by's tenant.
func (m *Manager) Read(by identity.Identity, run string, reading Reading) (*Reader, error) {
	if err := m.needStore(); err != nil {
		return nil, err
	}
	s := m.config.Store
	r := &Reader{manager: m, store: m.tenant(by), by: by, run: run, after: reading.After, quiet: reading.Quiet, asides: make(chan any, maxAsides)}
	r.tail = r.store.Tail(run)
	r.stops = append(r.stops, r.tail.Close)
	if reading.Deltas {
		r.asides = make(chan any, maxAsidesWithDeltas)
		r.answered = map[Attempt]bool{}
		r.stops = append(r.stops, s.Subscribe(store.DeltasTopic(run), func(message []byte) {
			if message != nil {
				r.Tell(message)
			}
		}))
	}
	if reading.Process != "" {
		d := newDesk(r.store, run, by.Name, reading.Process, m.Screen)
		r.desk, r.stops = d, append(r.stops, s.Subscribe(store.CallerTopic(run), func([]byte) {
			d.unsure.Store(true)
			r.tail.Hint()
		}))
	}
	return r, nil
}

// Run returns the ID of the run.
func (r *Reader) Run() string { return r.run }

// Tell has Follow send an unnumbered event, such as an Ignored, unless the reader is far behind.
// It is safe for concurrent use.
func (r *Reader) Tell(body any) {
	select {
	case r.asides <- body:
	default:
	}
}

// HangUp says that the caller will answer no more, and leaves the run's requests to another stream.
// It is safe for concurrent use.
func (r *Reader) HangUp() {
	r.hungUp.Store(true)
	r.tail.Hint()
}

// Close ends the reader, after Follow has returned. What its process was given and has not answered
// is kept for that process, for the store's HostGrace.
func (r *Reader) Close() {
	for _, stop := range r.stops {
		stop()
	}
	r.closeDesk()
}

func (r *Reader) closeDesk() {
	if r.desk != nil && r.desk.claimed {
		go r.desk.detach(r.manager.life)
	}
	r.desk = nil
}

// Follow sends the run's events in order, up to its last, and returns how it ended: with a Result,
// or a Failure as the error. Any other error says nothing of the run, but for one of reason Stalled.
// While the database is away, Follow waits.
func (r *Reader) Follow(ctx context.Context, send func(Event) error) (Result, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.manager.life, func() { cancel(errMoved()) })()

	var last any
	keep := func(e Event) error {
		if e.Sequence > 0 {
			last = e.Body
		}
		if r.quiet && onlyReports(e.Body) {
			return nil
		}
		return send(e)
	}
	for {
		feed, err := fetch(ctx, func() (store.Feed, error) { return r.tail.Events(ctx, r.after) })
		if err == nil && r.after > feed.LastEvent {
			err = fault.New(OutOfRange, "the run has no event %d: its last is %d", r.after, feed.LastEvent)
		}
		if err == nil {
			err = r.forward(ctx, feed, keep)
		}
		switch {
		case err != nil:
			return Result{}, err
		case r.after < feed.LastEvent:
			continue
		case feed.State.Finished() || feed.State == store.Stalled:
			if err := r.flushAsides(send); err != nil {
				return Result{}, err
			}
			if result, err := r.outcome(ctx, last); !errors.Is(err, errGoesOn) {
				return result, err
			}
			continue
		}
		if err := r.idle(ctx, send); err != nil {
			return Result{}, err
		}
	}
}

func errMoved() error {
	return fault.New(Stopping, "the daemon is stopping; the run goes on, and can be followed on another replica or after the restart")
}

// forward sends a feed's events.
func (r *Reader) forward(ctx context.Context, feed store.Feed, send func(Event) error) error {
	events := make([]Event, len(feed.Events))
	for i, stored := range feed.Events {
		var err error
		if events[i], err = readEvent(stored); err != nil {
			return err
		}
	}
	if r.hungUp.Load() {
		r.closeDesk()
	}
	earlier, err := r.desk.sort(ctx, r.after, feed, events)
	if err != nil {
		return err
	}
	events = append(earlier, events...)
	if err := r.leaveToOthers(ctx, events); err != nil {
		return err
	}
	for _, event := range events {
		if used, ok := event.Body.(ModelUsage); ok && r.answered != nil {
			if err := r.flushAsides(send); err != nil {
				return err
			}
			r.answered[used.Attempt] = true
		}
		if err := send(event); err != nil {
			return err
		}
		r.after = max(r.after, event.Sequence)
	}
	return nil
}

// idle sends unnumbered events until there may be numbered ones.
func (r *Reader) idle(ctx context.Context, send func(Event) error) error {
	for {
		select {
		case <-r.tail.Ready():
			return nil
		case body := <-r.asides:
			if err := r.sendAside(body, send); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (r *Reader) flushAsides(send func(Event) error) error {
	for range len(r.asides) {
		if err := r.sendAside(<-r.asides, send); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) sendAside(body any, send func(Event) error) error {
	if message, ok := body.([]byte); ok {
		record, _ := decode[*eventRecord](message) // A delta may be lost.
		delta, ok := record.body().(Delta)
		if !ok || r.answered[delta.Attempt] {
			return nil
		}
		body = delta
	}
	return send(Event{Time: time.Now(), Body: body})
}

// errGoesOn is a run that was retried just after it was seen to be stalled.
var errGoesOn = errors.New("the run goes on")

// outcome returns how the run has ended or why it has stalled, given the last event that was sent.
func (r *Reader) outcome(ctx context.Context, last any) (Result, error) {
	switch last := last.(type) {
	case Result:
		return last, nil
	case Failure:
		return Result{}, last
	}
	run, err := fetch(ctx, func() (store.Run, error) { return r.store.Run(ctx, r.run) })
	if err != nil {
		return Result{}, err
	}
	details, err := ReadRun(run)
	switch {
	case err != nil:
		return Result{}, err
	case run.LastEvent > r.after || !run.State.Finished() && run.State != store.Stalled:
		return Result{}, errGoesOn
	case run.State == store.Stalled:
		return Result{}, fault.New(Stalled, "the run has stalled, and can be retried or cancelled: %v", details.Failure)
	case details.Failure != nil:
		return Result{}, Failure{Err: details.Failure, Usage: details.Usage}
	default:
		return Result{Value: details.Value, Usage: details.Usage}, nil
	}
}
