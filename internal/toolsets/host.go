package toolsets

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/store"
)

const (
	defaultCapacity = 16
	// maxRecording bounds the results of one host that are on their way to the store.
	maxRecording = 64
	// retryDelay is the wait for a store that is away.
	retryDelay = 250 * time.Millisecond
	// recheck is how often a host that takes no more calls looks at those it has. No hint comes
	// when its process answers one on another stream.
	recheck = 2 * time.Second
	// leaveTimeout bounds the wait to unregister. The store goes on trying afterwards.
	leaveTimeout = time.Second
)

// A Peer is the process at the other end of a Host. It is called from the goroutine of Host.Serve,
// which its first error ends.
type Peer interface {
	// Screen gets the calls that have just been claimed. It returns those to send, and has ended the rest.
	Screen([]store.Wait) ([]store.Wait, error)
	Call(store.Wait) error
	// Repeat is Call for one that the process had claimed already, and so may have, or may never have
	// been screened. It need not send it.
	Repeat(store.Wait) error
	// Withdraw gets a wait without its payload.
	Withdraw(store.Wait) error
}

// A Result is a peer's answer to a call.
type Result struct {
	Run, Key string
	// Attempt is zero for the one that is open.
	Attempt int
	// Record stores the result, and reports whether the call was open and the peer's. An error ends Serve.
	Record func(context.Context) (bool, error)
	// Acknowledge passes that report on to the peer. It is called as a Peer's methods are.
	Acknowledge func(recorded bool) error
}

// A Host is one stream that serves a toolset.
type Host struct {
	registry *Registry
	claimant store.Claimant
	scope    store.Scope
	capacity int

	results  chan Result
	recorded chan recording
	drain    chan struct{}
	hungUp   atomic.Bool

	// The rest belongs to the goroutine of Serve.
	peer      Peer
	open      map[callID]*call
	recording int
	draining  bool
}

// A callID names a call, of which one attempt is open at a time.
type callID struct{ run, key string }

type call struct {
	store.Wait
	answered bool
}

// A recording is what came of storing a result.
type recording struct {
	Result
	ok  bool
	err error
}

// Register stores a toolset's definitions, which must be free of mistakes, and returns its new
// host, which has logged in as who. That must then be closed.
func (r *Registry) Register(ctx context.Context, who string, m *kediv1.Register) (*Host, error) {
	toolset := &kediv1.Toolset{Tools: m.Tools, Types: m.Types}
	payload, digest, err := encode(toolset)
	if err != nil {
		return nil, err
	}
	schemas, err := define(toolset).offers()
	if err != nil {
		return nil, err
	}
	h := &Host{
		registry: r,
		claimant: store.Claimant{Who: who, Host: cmp.Or(m.ProcessId, rand.Text()), Stream: rand.Text()},
		scope:    store.Scope{Toolset: strings.TrimPrefix(m.Toolset, Prefix), Schemas: schemas},
		capacity: cmp.Or(int(m.Capacity), defaultCapacity),
		results:  make(chan Result),
		recorded: make(chan recording, maxRecording),
		drain:    make(chan struct{}, 1),
		open:     map[callID]*call{},
	}
	if err := r.store.Register(ctx, h.scope.Toolset, digest, payload, store.Host{Claimant: h.claimant, Capacity: h.capacity}); err != nil {
		h.Close() // It may have been stored all the same.
		return nil, err
	}
	return h, nil
}

// Process returns the ID under which the host claims calls.
func (h *Host) Process() string { return h.claimant.Host }

// Answer hands a result to Serve, and waits only while many others are being stored.
func (h *Host) Answer(ctx context.Context, result Result) error {
	select {
	case h.results <- result:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Drain makes Serve take no more calls, and return once none is open.
func (h *Host) Drain() { raise(h.drain) }

// HangUp is Drain for a peer that will answer no more: Serve does not wait for its open calls.
func (h *Host) HangUp() {
	h.hungUp.Store(true)
	h.Drain()
}

// Close takes the host off the list. Its process has the store's grace to come back for its calls.
func (h *Host) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
	defer cancel()
	if err := h.registry.store.Unregister(ctx, h.claimant); err != nil {
		h.registry.log.Warn("could not yet unregister a host", zap.String("toolset", h.scope.Toolset), zap.Error(err))
	}
}

// Serve gives calls to peer until the host has drained or ctx ends. It outlasts an outage of the store.
func (h *Host) Serve(ctx context.Context, peer Peer) error {
	h.peer = peer
	var recorders sync.WaitGroup
	defer recorders.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	offered, stop := h.registry.store.Watch(h.registry.store.ToolsetTopic(h.scope.Toolset))
	defer stop()
	changed, stop := h.registry.store.Watch(h.registry.store.HostTopic(h.claimant.Host))
	defer stop()

	ticks := time.NewTicker(recheck)
	defer ticks.Stop()

	// backlog is whether calls may be waiting, and retry is set while the store is away.
	err, backlog := h.reclaim(ctx), true
	var retry <-chan time.Time
	for {
		if err == nil && retry == nil && backlog && h.room() > 0 {
			backlog, err = h.claim(ctx)
		}
		switch {
		case errors.Is(err, store.ErrUnavailable) && !errors.Is(err, store.ErrClosed):
			retry, backlog = time.After(retryDelay), true
		case err != nil:
			return err
		case h.draining && h.recording == 0 && (len(h.open) == 0 && retry == nil || h.hungUp.Load()):
			return nil
		}

		results, full := h.results, (<-chan time.Time)(nil)
		if h.recording == maxRecording {
			results = nil
		}
		if h.room() <= 0 {
			full = ticks.C
		}
		err = nil
		select {
		case <-offered:
			backlog = true
		case result := <-results:
			h.answering(result)
			recorders.Go(func() {
				ok, err := result.Record(ctx)
				h.recorded <- recording{result, ok, err}
			})
		case r := <-h.recorded:
			if err := h.answered(r); err != nil {
				return err
			}
		case <-changed:
			err = h.check(ctx)
		case <-full:
			err = h.check(ctx)
		case <-retry:
			retry, err = nil, h.reclaim(ctx)
		case <-h.drain:
			h.draining = true
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (h *Host) room() int {
	if h.draining {
		return 0
	}
	return h.capacity - len(h.open)
}

// claim fills the host's room, and reports whether more calls may be waiting.
func (h *Host) claim(ctx context.Context) (more bool, err error) {
	room := h.room()
	waits, err := h.registry.store.Claim(ctx, h.claimant, h.scope, room)
	if err != nil {
		return true, err
	}
	permitted, err := h.peer.Screen(waits)
	if err != nil {
		return true, err
	}
	return len(waits) == room, h.send(permitted, h.peer.Call)
}

// reclaim takes on all that the process has claimed: on other streams, or with an unknown outcome.
func (h *Host) reclaim(ctx context.Context) error {
	waits, err := h.registry.store.Reclaim(ctx, h.claimant, h.scope)
	if err != nil {
		return err
	}
	if err := h.keep(waits); err != nil {
		return err
	}
	return h.send(waits, h.peer.Repeat)
}

// check withdraws the calls that have ended without the host's answer, and takes on any that
// another stream of its process has.
func (h *Host) check(ctx context.Context) error {
	waits, err := h.registry.store.Claimed(ctx, h.claimant, h.scope)
	if err != nil {
		return err
	}
	if h.claimant.Lacks(waits) {
		return h.reclaim(ctx)
	}
	return h.keep(waits)
}

// send gives the peer those of waits that it does not have.
func (h *Host) send(waits []store.Wait, give func(store.Wait) error) error {
	for _, wait := range waits {
		id := callID{wait.Run, wait.Key}
		if earlier, ok := h.open[id]; ok {
			if earlier.ID == wait.ID {
				continue
			}
			if err := h.withdraw(id); err != nil {
				return err
			}
		}
		c := &call{Wait: wait}
		c.Payload, h.open[id] = nil, c
		if err := give(wait); err != nil {
			return err
		}
	}
	return nil
}

// keep withdraws the open calls that are not among waits.
func (h *Host) keep(waits []store.Wait) error {
	kept := make(map[callID]string, len(waits))
	for _, wait := range waits {
		kept[callID{wait.Run, wait.Key}] = wait.ID
	}
	for id, c := range h.open {
		if kept[id] != c.ID {
			if err := h.withdraw(id); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *Host) withdraw(id callID) error {
	c := h.open[id]
	delete(h.open, id)
	if c.answered {
		return nil
	}
	return h.peer.Withdraw(c.Wait)
}

// answering keeps a call from being withdrawn on account of its own result.
func (h *Host) answering(r Result) {
	h.recording++
	if c, ok := h.open[callID{r.Run, r.Key}]; ok && (r.Attempt == 0 || r.Attempt == c.Attempt) {
		c.answered = true
	}
}

func (h *Host) answered(r recording) error {
	h.recording--
	if r.err != nil {
		return r.err
	}
	id := callID{r.Run, r.Key}
	if c, ok := h.open[id]; ok && c.answered && (r.Attempt == 0 || r.Attempt == c.Attempt) {
		delete(h.open, id)
	}
	return r.Acknowledge(r.ok)
}

func raise(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
