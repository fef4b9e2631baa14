package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// An Input says what to run, for whom, and who decides its risky calls.
type Input struct {
	// Query names a query, or a top-level procedure of the entry. If it is empty the entry runs.
	Query string
	// Arguments is a struct or a map: the query's arguments, or the entry's `args`.
	Arguments any
	// Tests runs the entry's `@test` suites instead. The result is then a report of their cases.
	Tests bool
	// Model is "provider:name". A query's options and the source override it.
	Model string

	// Approver answers when a policy asks. Without one, to ask is to deny.
	Approver Approver
	// Approval is the default policy. If neither it nor the program's is set, it is PolicyAsk
	// when there is an Approver, and otherwise PolicyDeny.
	Approval Policy
	// Ceiling is the most that the run may do, whatever the program says.
	Ceiling *kediv1.Ceiling

	// Timeout bounds the run, and ApprovalTimeout each wait for the Approver, which ends in a denial.
	Timeout, ApprovalTimeout time.Duration

	// Subject and Labels say whom the run is for. They reach every tool, hook and approval.
	Subject string
	Labels  map[string]string

	// Observer sees each event, in order, before anything is done about it. The run waits for it.
	Observer func(*kediv1.Event)
	// TextDeltas adds events for the model's text as it is written.
	TextDeltas bool
}

// grace is how long a run that is over waits for the daemon's last word, or for its callbacks.
const grace = time.Second

// Run runs a program to its end, and stores its result in result as json.Unmarshal would, unless
// that is nil. A failure is an [*Error].
//
// If ctx ends, the run is cancelled. When the run ends, so do the contexts of its callbacks; Run
// waits a second for those to return.
func (c *Client) Run(ctx context.Context, program *Program, input Input, result any) error {
	defined, err := define(program)
	if err != nil {
		return err
	}
	start, err := input.start(defined.program)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	r := &run{
		definition: defined,
		input:      input,
		cancel:     cancel,
		answers:    make(chan *kediv1.RunRequest),
		called:     map[requestKey]bool{},
		open:       map[requestKey]context.CancelFunc{},
		edits:      map[string][]Refusal{},
	}
	value, err := r.play(ctx, c.runs, start)
	if err != nil || result == nil {
		return err
	}
	if err := decode([]byte(value), result); err != nil {
		return fmt.Errorf("the run succeeded, but its result does not fit %T: %w", result, err)
	}
	return nil
}

func (in *Input) start(program *kediv1.Program) (*kediv1.Start, error) {
	start := &kediv1.Start{
		Source:          &kediv1.Start_Program{Program: program},
		Query:           in.Query,
		Tests:           in.Tests,
		Model:           in.Model,
		Approval:        in.Approval,
		Ceiling:         in.Ceiling,
		Timeout:         duration(in.Timeout),
		ApprovalTimeout: duration(in.ApprovalTimeout),
		Subject:         in.Subject,
		Labels:          in.Labels,
		TextDeltas:      in.TextDeltas,
	}
	const unset = kediv1.Policy_POLICY_UNSPECIFIED
	if in.Approver != nil && in.Approval == unset && program.Defaults.Approval == unset {
		start.Approval = PolicyAsk
	}
	if in.Arguments != nil {
		var err error
		if start.Arguments, err = encode(in.Arguments); err != nil {
			return nil, fmt.Errorf("the arguments: %w", err)
		}
	}
	return start, nil
}

// A run is one stream. The caller's goroutine receives, one other sends, and each request that the
// daemon makes is served by a goroutine of its own.
type run struct {
	*definition
	input   Input
	cancel  context.CancelCauseFunc
	answers chan *kediv1.RunRequest
	serving sync.WaitGroup
	called  map[requestKey]bool

	mu    sync.Mutex
	open  map[requestKey]context.CancelFunc
	edits map[string][]Refusal // by approval request
	// reported holds the errors of tools and hooks, and unsent says why a result could not be sent.
	reported []error
	unsent   error
}

type requestKey struct {
	id      string
	attempt int32
}

func (r *run) play(ctx context.Context, service kediv1.RunServiceClient, start *kediv1.Start) (string, error) {
	if ctx.Err() != nil {
		return "", contextError(ctx, nil)
	}
	// The stream outlives ctx, so that the daemon can be told to cancel, and can say how the run ended.
	streamCtx, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	var plumbing sync.WaitGroup
	defer func() {
		r.cancel(nil)
		hangUp()
		plumbing.Wait()
		r.awaitCallbacks()
	}()
	plumbing.Go(func() {
		<-ctx.Done()
		select {
		case <-time.After(grace):
			hangUp()
		case <-streamCtx.Done():
		}
	})

	stream, err := service.Run(streamCtx, callOptions...)
	if err != nil {
		return "", r.explain(ctx, statusError(err))
	}
	plumbing.Go(func() { r.send(ctx, stream, start) })
	value, failure := r.receive(ctx, stream)
	if failure != nil {
		return "", r.explain(ctx, failure)
	}
	return value, nil
}

// send stops at an error, which ends the stream and so is reported by Recv.
func (r *run) send(ctx context.Context, stream kediv1.RunService_RunClient, start *kediv1.Start) {
	next := &kediv1.RunRequest{Kind: &kediv1.RunRequest_Start{Start: start}}
	for stream.Send(next) == nil && next.GetCancel() == nil {
		select {
		case next = <-r.answers:
		case <-ctx.Done():
			next = &kediv1.RunRequest{Kind: &kediv1.RunRequest_Cancel{Cancel: &kediv1.Cancel{}}}
		}
	}
}

func (r *run) receive(ctx context.Context, stream kediv1.RunService_RunClient) (string, *Error) {
	for {
		event, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			err = status.Error(codes.Internal, "the daemon ended the stream before the run")
		}
		if err != nil {
			return "", statusError(err)
		}
		if r.input.Observer != nil {
			r.input.Observer(event)
		}

		switch kind := event.Kind.(type) {
		case *kediv1.Event_Result:
			drain(stream)
			return kind.Result.Value, nil
		case *kediv1.Event_Failure:
			drain(stream)
			return "", &Error{Failure: kind.Failure}
		case *kediv1.Event_ToolCall:
			if key := (requestKey{kind.ToolCall.Id, kind.ToolCall.Attempt}); !r.called[key] {
				r.called[key] = true
				serve(ctx, r, key, r.callTool, kind.ToolCall)
			}
		case *kediv1.Event_ApprovalRequest:
			serve(ctx, r, requestKey{id: kind.ApprovalRequest.Id}, r.approve, kind.ApprovalRequest)
		case *kediv1.Event_HookRequest:
			serve(ctx, r, requestKey{id: kind.HookRequest.Id}, r.callHook, kind.HookRequest)
		case *kediv1.Event_Withdrawn:
			r.mu.Lock()
			if withdraw, ok := r.open[requestKey{kind.Withdrawn.Id, kind.Withdrawn.Attempt}]; ok {
				withdraw()
			}
			r.mu.Unlock()
		}
	}
}

// drain reads the status that follows the last event, so that both sides see the call end well.
func drain(stream kediv1.RunService_RunClient) { _, _ = stream.Recv() }

// serve answers a request in the background, unless it is withdrawn first.
func serve[Request any](ctx context.Context, r *run, key requestKey, handle func(context.Context, Request) *kediv1.RunRequest, request Request) {
	if ctx.Err() != nil {
		return
	}
	ctx, withdraw := context.WithCancel(ctx)
	r.mu.Lock()
	r.open[key] = withdraw
	r.mu.Unlock()

	r.serving.Go(func() {
		defer withdraw()
		answer := handle(ctx, request)
		// Close the request before answering it, as a refused edit opens it again.
		r.mu.Lock()
		delete(r.open, key)
		r.mu.Unlock()
		if answer != nil && ctx.Err() == nil {
			select {
			case r.answers <- answer:
			case <-ctx.Done():
			}
		}
	})
}

// awaitCallbacks gives up on one that ignores its context, so that timeouts still hold.
func (r *run) awaitCallbacks() {
	done := make(chan struct{})
	go func() {
		r.serving.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(grace):
	}
}

// report returns the message of a callback's error, and keeps the error in case it fails the run.
func (r *run) report(err error) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reported = append(r.reported, err)
	return prose(err.Error())
}

// explain adds to a failure what only this side knows of its cause.
func (r *run) explain(ctx context.Context, e *Error) *Error {
	if ctx.Err() != nil && e.Code == int32(codes.Canceled) {
		return contextError(ctx, e.Usage)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unsent != nil && e.Reason == "INVALID_TOOL_RESULT" {
		e.cause, e.Message = r.unsent, r.unsent.Error()
		return e
	}
	for _, err := range slices.Backward(r.reported) {
		if message := prose(err.Error()); message != "" && strings.HasSuffix(e.Message, message) {
			e.cause = err
			break
		}
	}
	return e
}
