package client

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// Start starts a durable run, and returns its name once it is stored. The program's own tools and
// hooks wait for [Client.Attach]; its approval requests, for that or a reviewer.
func (c *Client) Start(ctx context.Context, program *Program, input Input) (string, error) {
	defined, err := define(program)
	if err != nil {
		return "", err
	}
	start, err := input.start(defined)
	if err != nil {
		return "", err
	}
	for outage, reached := c.outage(), false; ; {
		var daemon peer.Peer
		run, err := c.runs.StartRun(ctx, &kediv1.StartRunRequest{Start: start}, append(slices.Clip(callOptions), grpc.Peer(&daemon))...)
		if err == nil {
			return run.Name, nil
		}
		reached = reached || daemon.Addr != nil
		e := statusError(err)
		// A refusal that has a delay has been waited out by the connection, for as long as is sensible.
		if !reached || !e.transient() || e.RetryDelay != nil || outage.long() || !outage.pause(ctx, e) {
			return "", e
		}
	}
}

// GetRun returns a run, with what it waits for.
func (c *Client) GetRun(ctx context.Context, name string) (*kediv1.Run, error) {
	return call(ctx, c.runs.GetRun, &kediv1.GetRunRequest{Name: qualify("runs/", name)})
}

// A RunFilter selects the runs that meet every condition that it has.
type RunFilter struct {
	States  []kediv1.Run_State
	Subject string
	Labels  map[string]string
}

// ListRuns yields runs, newest first and without their values. An error is the last thing yielded.
func (c *Client) ListRuns(ctx context.Context, filter RunFilter) iter.Seq2[*kediv1.Run, error] {
	return pages(func(token string) ([]*kediv1.Run, string, error) {
		page, err := call(ctx, c.runs.ListRuns, &kediv1.ListRunsRequest{
			PageToken: token, States: filter.States, Subject: filter.Subject, Labels: filter.Labels,
		})
		return page.GetRuns(), page.GetNextPageToken(), err
	})
}

// Watch yields a run's events after the given sequence, up to its result or failure. Once it has
// reached the daemon it resumes by itself, with no gap or repeat. An error is the last thing yielded.
func (c *Client) Watch(ctx context.Context, name string, after int64) iter.Seq2[*kediv1.Event, error] {
	return func(yield func(*kediv1.Event, error) bool) {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		for outage, reached, after := c.outage(), false, after; ; {
			stream, err := c.runs.WatchRun(ctx, &kediv1.WatchRunRequest{
				Name: qualify("runs/", name), AfterSequence: after, TextDeltas: true,
			}, callOptions...)
			reached = reached || err == nil
			for err == nil {
				var event *kediv1.Event
				if event, err = stream.Recv(); err == nil {
					outage.end()
					after = max(after, event.Sequence)
					if !yield(event, nil) || isLast(event) {
						return
					}
				}
			}
			if errors.Is(err, io.EOF) {
				return // The run had succeeded by then.
			}
			e := statusError(err)
			if !reached || !e.transient() {
				yield(nil, e)
				return
			}
			outage.pause(ctx, e)
		}
	}
}

// Wait waits for a run to end, and gives its result or failure as [Client.Run] does.
// It answers no request, and if ctx ends the run goes on.
func (c *Client) Wait(ctx context.Context, name string, result any) error {
	run, err := c.GetRun(ctx, name)
	if err != nil {
		return err
	}
	// If the run has ended, its latest event says how.
	for event, err := range c.Watch(ctx, name, max(run.LastSequence-1, 0)) {
		switch {
		case err != nil:
			return err
		case event.GetFailure() != nil:
			return &Error{Failure: event.GetFailure(), Run: run.Name}
		case event.GetResult() != nil:
			return store(event.GetResult().Value, result)
		}
	}
	return streamError(io.EOF)
}

// CancelRun ends a run, and returns it. One that has ended stays as it is.
func (c *Client) CancelRun(ctx context.Context, name, reason string) (*kediv1.Run, error) {
	return call(ctx, c.runs.CancelRun, &kediv1.CancelRunRequest{Name: qualify("runs/", name), Reason: reason})
}

// RetryRun resumes a run that has stalled, repeating nothing.
func (c *Client) RetryRun(ctx context.Context, name string) (*kediv1.Run, error) {
	return call(ctx, c.runs.RetryRun, &kediv1.RetryRunRequest{Name: qualify("runs/", name)})
}

// DeleteRun deletes a run that has ended, with its events and approvals.
func (c *Client) DeleteRun(ctx context.Context, name string) error {
	_, err := call(ctx, c.runs.DeleteRun, &kediv1.DeleteRunRequest{Name: qualify("runs/", name)})
	return err
}

// GetConversation returns a conversation with its turns.
func (c *Client) GetConversation(ctx context.Context, name string) (*kediv1.Conversation, error) {
	return call(ctx, c.runs.GetConversation, &kediv1.GetConversationRequest{Name: qualify("conversations/", name)})
}

// DeleteConversation deletes a conversation that has no open turn.
func (c *Client) DeleteConversation(ctx context.Context, name string) error {
	_, err := call(ctx, c.runs.DeleteConversation, &kediv1.DeleteConversationRequest{Name: qualify("conversations/", name)})
	return err
}
