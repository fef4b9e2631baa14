package client

import (
	"context"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// A requestKey names an attempt at a tool call, or with no attempt a hook's or an approval's request.
type requestKey struct {
	id      string
	attempt int32
}

// A request is something that the daemon has asked of this process. A new stream asks again for
// what is still open, and so an answer is sent once to each stream that asks.
type request struct {
	withdraw context.CancelFunc
	link     *link
	answer   *kediv1.RunRequest
}

func (r *run) receive(ctx context.Context, l *link, event *kediv1.Event) {
	r.sequence = max(r.sequence, event.Sequence)
	// A request with no number repeats one that the observer has seen.
	isRequest := event.GetToolCall() != nil || event.GetApprovalRequest() != nil || event.GetHookRequest() != nil
	if r.input.Observer != nil && (event.Sequence > 0 || !isRequest) {
		r.input.Observer(event)
	}
	if event.ObserveOnly {
		return
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	switch kind := event.Kind.(type) {
	case *kediv1.Event_Started:
		r.name = kind.Started.Run
	case *kediv1.Event_ToolCall:
		serve(ctx, r, l, requestKey{kind.ToolCall.Id, kind.ToolCall.Attempt}, r.callTool, kind.ToolCall)
	case *kediv1.Event_HookRequest:
		serve(ctx, r, l, requestKey{id: kind.HookRequest.Id}, r.callHook, kind.HookRequest)
	case *kediv1.Event_ApprovalRequest:
		key := requestKey{id: kind.ApprovalRequest.Id}
		// An edit that comes back on its own stream was refused. On a later one it may have been lost.
		if q, ok := r.requests[key]; ok && q.link == l && q.answer != nil && kind.ApprovalRequest.EditError != "" {
			r.close(key)
		}
		serve(ctx, r, l, key, r.approve, kind.ApprovalRequest)
	case *kediv1.Event_Withdrawn:
		r.close(requestKey{kind.Withdrawn.Id, kind.Withdrawn.Attempt})
	case *kediv1.Event_ToolOutcome:
		for key := (requestKey{kind.ToolOutcome.ToolCallId, 1}); r.called[key]; key.attempt++ {
			r.close(key)
		}
	}
}

// serve answers a request in the background, unless it is withdrawn first. r.mu is held.
func serve[Request any](ctx context.Context, r *run, l *link, key requestKey, handle func(context.Context, Request) *kediv1.RunRequest, asked Request) {
	if q, ok := r.requests[key]; ok {
		if q.link != l {
			q.link = l
			r.deliver(key, q)
		}
		return
	}
	if ctx.Err() != nil || r.called[key] {
		return
	}
	r.called[key] = key.attempt > 0
	ctx, withdraw := context.WithCancel(ctx)
	q := &request{withdraw: withdraw, link: l}
	r.requests[key], r.owed[key] = q, true

	r.serving.Go(func() {
		defer withdraw()
		answer := handle(ctx, asked)
		r.mu.Lock()
		defer r.mu.Unlock()
		switch {
		case ctx.Err() != nil:
		case answer == nil:
			r.pay(key)
		default:
			q.answer = answer
			r.deliver(key, q)
		}
	})
}

// deliver sends q's answer, if it has one, on the stream that last asked. r.mu is held.
func (r *run) deliver(key requestKey, q *request) {
	l, answer := q.link, q.answer
	if answer == nil {
		return
	}
	r.owed[key] = true
	r.serving.Go(func() {
		select {
		case l.answers <- answer:
		case <-l.done:
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.requests[key] == q && q.link == l {
			r.pay(key)
		}
	})
}

// close forgets a request, and stops the work on it. r.mu is held.
func (r *run) close(key requestKey) {
	if q, ok := r.requests[key]; ok {
		q.withdraw()
		delete(r.requests, key)
		r.pay(key)
	}
}

// pay records that a request needs no more of this process. r.mu is held.
func (r *run) pay(key requestKey) {
	delete(r.owed, key)
	signal(r.paid)
}

// settled reports whether no callback is at work, and no answer is unsent.
func (r *run) settled() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.owed) == 0
}

// signal wakes the reader of a channel that has room for one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
