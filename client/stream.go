package client

import (
	"context"
	"errors"
	"sync"
	"time"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// A link is one of a run's streams. The caller's goroutine receives, and one other sends.
type link struct {
	kediv1.RunService_RunClient
	answers chan *kediv1.RunRequest
	done    <-chan struct{}
	hangUp  context.CancelCauseFunc
}

// errHungUp ends a link on which this side has no more to say.
var errHungUp = errors.New("hung up")

// follow opens one stream after another until the run ends, or the caller is done with it.
func (r *run) follow(ctx context.Context, c *Client) (string, *Error) {
	if r.caller.Err() != nil {
		return "", contextError(r.caller, nil)
	}
	// The streams outlive ctx, so that the daemon can be told to cancel, and can say how the run ended.
	streamCtx, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() {
		sleep(streamCtx.Done(), confirmation)
		giveUp()
	})()

	outage := c.outage()
	for {
		last, e := r.stream(ctx, streamCtx, c.runs, outage)
		switch {
		case last != nil && last.GetResult() != nil:
			return last.GetResult().Value, nil
		case last != nil:
			return "", r.explain(ctx, &Error{Failure: last.GetFailure()})
		case r.input.Ephemeral && r.sequence == 0 && e != nil && outage.retry(ctx, e):
		case !r.reached || r.input.Ephemeral:
			return "", r.explain(ctx, e)
		case streamCtx.Err() != nil:
			e = contextError(ctx, nil)
			e.Message += " (the daemon has not confirmed it)"
			return "", e
		case e != nil && !e.transient(), r.name == "" && (outage.long() || e != nil && outage.hopeless(r.caller, e)):
			return "", r.explain(ctx, e)
		case ctx.Err() == nil && r.leaving() && (r.settled() || outage.long()):
			return "", detached(r.caller)
		case e != nil:
			outage.pause(streamCtx, e)
		}
	}
}

// stream returns the run's last event, or else what broke the stream, or neither if this side hung up.
func (r *run) stream(ctx, streamCtx context.Context, service kediv1.RunServiceClient, outage *outage) (*kediv1.Event, *Error) {
	streamCtx, hangUp := context.WithCancelCause(streamCtx)
	var sender sync.WaitGroup
	defer sender.Wait()
	defer hangUp(nil)
	stream, err := service.Run(streamCtx, callOptions...)
	if err != nil {
		return nil, statusError(err)
	}
	r.reached = true
	l := &link{stream, make(chan *kediv1.RunRequest), streamCtx.Done(), hangUp}
	if l.Send(r.opening()) == nil { // A stream's first message never waits for the other side.
		sender.Go(func() { r.send(ctx, l) })
	}

	for {
		event, err := stream.Recv()
		switch {
		case err != nil && errors.Is(context.Cause(streamCtx), errHungUp):
			return nil, nil
		case err != nil:
			return nil, streamError(err)
		case event.Sequence != 0 && event.Sequence <= r.sequence:
			continue
		}
		refusal := &Error{Failure: event.GetFailure()}
		if refusal.Failure != nil && r.name == "" && refusal.transient() && (!r.input.Ephemeral || refusal.RetryDelay != nil) {
			return nil, refusal // Another replica may take the run, or this one later.
		}
		outage.end()
		r.receive(ctx, l, event)
		if isLast(event) {
			_, _ = stream.Recv() // Reading the status lets both sides see the call end well.
			return event, nil
		}
	}
}

func isLast(event *kediv1.Event) bool { return event.GetResult() != nil || event.GetFailure() != nil }

// opening repeats the start, which its request ID makes safe, until the run's name is known.
func (r *run) opening() *kediv1.RunRequest {
	if r.name == "" {
		return &kediv1.RunRequest{Kind: &kediv1.RunRequest_Start{Start: r.start}}
	}
	return &kediv1.RunRequest{Kind: &kediv1.RunRequest_Attach{Attach: &kediv1.Attach{
		Run: r.name, AfterSequence: r.sequence, ProcessId: r.process, TextDeltas: r.input.TextDeltas, Quiet: r.input.Observer == nil,
	}}}
}

// send stops at an error, which ends the stream and so is reported by Recv.
func (r *run) send(ctx context.Context, l *link) {
	callerDone := r.caller.Done()
	for ctx.Err() == nil {
		if r.leaving() && r.settled() {
			// After a half-close the daemon gives this process no more calls. One may be on its way.
			_ = l.CloseSend() // It never fails.
			sleep(l.done, grace)
			l.hangUp(errHungUp)
			return
		}
		select {
		case answer := <-l.answers:
			if l.Send(answer) != nil {
				return
			}
		case <-callerDone:
			callerDone = nil
		case <-r.paid:
		case <-ctx.Done():
		case <-l.done:
			return
		}
	}
	_ = l.Send(&kediv1.RunRequest{Kind: &kediv1.RunRequest_Cancel{Cancel: &kediv1.Cancel{}}})
}

// leaving reports whether the caller wants to go, and to let the run go on.
func (r *run) leaving() bool { return r.input.Detach && r.caller.Err() != nil }

func sleep(done <-chan struct{}, d time.Duration) {
	select {
	case <-time.After(d):
	case <-done:
	}
}
