package runs

import (
	"context"
	"time"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/stack"
)

// defaultTimeout is for a tool call or hook that has none of its own, and for opening an MCP server.
const defaultTimeout = 5 * time.Minute

// A host is an ephemeral Run as its program sees it.
type host struct{ *Run }

// A pending effect has been started and has not completed. Whoever first settles it, under the
// run's lock, decides how it ends; an answer, a timer and an abandonment may all try.
type pending struct {
	effect.Effect
	timer *time.Timer
	// cancel stops the goroutine that works on it, if one does.
	cancel context.CancelFunc
	// asked is the ID under which it is put to the caller, if it is.
	asked effect.ID
	// cause, if set, is why a client's answer is no longer wanted.
	cause Cause
	// start is set if its end is to be reported at once: in an ephemeral run that is observed.
	start time.Time
}

// Start implements effect.Host.
func (h host) Start(e effect.Effect) {
	h.pace()
	h.mu.Lock()
	defer h.mu.Unlock()
	p := &pending{Effect: e}
	if h.observed != nil {
		p.start = time.Now()
	}
	h.open[e.ID], h.acted = p, true
	switch request := e.Request.(type) {
	case *effect.Generate:
		h.generate(p, request)
	case *effect.ToolCall:
		switch call := h.toolCall(request); {
		case call.Connection != "":
			h.callServer(p, call)
		case call.Toolset != "":
			h.fail(p, fault.New(fault.Unsupported, "the tool %q belongs to a shared toolset, which an ephemeral run cannot use", call.Tool))
		default:
			h.askTool(p, call)
		}
	case *effect.Approval:
		h.askApproval(p, *request)
	case *effect.HookCall:
		h.askHook(p, request)
	case *effect.Connect:
		h.connect(p, request.Server)
	case *effect.Timer:
		h.after(p, request.Duration, func() { h.complete(p, effect.Completion{}) })
	default:
		h.fail(p, fault.New(fault.Unsupported, "the daemon cannot carry out a %T", request))
	}
}

// Abandon implements effect.Host.
func (h host) Abandon(id effect.ID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if p, ok := h.open[id]; ok {
		h.withdraw(p, Abandoned)
		h.drop(p)
	}
	h.disconnect(id)
}

// Next implements effect.Host.
func (h host) Next(ctx context.Context) (effect.Completion, error) {
	// Cancelling fails the requests under way, so look at the context before their completions.
	for ctx.Err() == nil {
		if completion, ok := h.take(); ok {
			return completion, nil
		}
		select {
		case <-h.completed:
		case <-ctx.Done():
		}
	}
	return effect.Completion{}, ctx.Err()
}

// Emit implements effect.Host.
func (h host) Emit(event effect.Event) {
	if h.observed != nil {
		h.emittedAt(time.Now(), event).Send()
	}
	if forbidden, ok := event.(effect.Forbidden); ok {
		h.logForbidden(forbidden.Request)
		return
	}
	h.pace()
	h.outbox.add(event)
}

// Uphold implements effect.Host.
func (host) Uphold(today effect.Verdict) effect.Verdict { return today }

func (r *Run) take() (completion effect.Completion, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.completions) == 0 {
		return completion, false
	}
	completion, r.completions[0] = r.completions[0], completion
	r.completions = r.completions[1:]
	return completion, true
}

// closeAll settles what is open when the run ends. The last event withdraws it all.
func (r *Run) closeAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.open {
		r.drop(p)
	}
}

// The methods below need the run's lock.

// settle closes p, and reports whether it was still open.
func (r *Run) settle(p *pending) bool {
	if r.open[p.ID] != p {
		return false
	}
	delete(r.open, p.ID)
	delete(r.caller.asked, p.asked)
	if p.timer != nil {
		p.timer.Stop()
	}
	if p.cancel != nil {
		p.cancel()
	}
	return true
}

// drop settles an open effect that is to have no completion.
func (r *Run) drop(p *pending) {
	if r.settle(p); !p.start.IsZero() {
		r.ended(p, p.start, unwanted).Send()
	}
}

// complete settles p and queues its completion, unless it is settled already.
func (r *Run) complete(p *pending, completion effect.Completion) {
	if r.settle(p) {
		completion.ID, completion.Time = p.ID, time.Now()
		r.completions = append(r.completions, completion)
		r.completed.raise()
		if !p.start.IsZero() {
			r.ended(p, p.start, completion).Send()
		}
	}
}

func (r *Run) fail(p *pending, err error) { r.complete(p, effect.Completion{Err: err}) }

// after calls expire, with the lock held, if p is still open after the wait.
func (r *Run) after(p *pending, wait time.Duration, expire func()) {
	p.timer = time.AfterFunc(wait, func() {
		defer r.recover()
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.open[p.ID] == p {
			expire()
		}
	})
}

// work completes p with what do returns on a goroutine of its own. Settling p ends do's context.
func (r *Run) work(p *pending, do func(context.Context) effect.Completion) {
	ctx, cancel := context.WithCancel(r.ctx)
	p.cancel = cancel
	r.workers.Go(func() {
		stack.Small()
		defer r.recover()
		completion := do(ctx)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.complete(p, completion)
	})
}
