package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// An ApprovalFilter selects the approvals whose run meets every condition that it has.
type ApprovalFilter struct {
	Run, Subject string
	Labels       map[string]string
	// Closed makes ListApprovals yield also those that are no longer pending.
	Closed bool
	// Since and Before, with Closed, make it yield only those that were closed in that time.
	Since, Before time.Time
}

// ListApprovals yields pending approvals, oldest first. An error is the last thing yielded.
func (c *Client) ListApprovals(ctx context.Context, filter ApprovalFilter) iter.Seq2[*kediv1.Approval, error] {
	return pages(func(token string) ([]*kediv1.Approval, string, error) {
		page, err := call(ctx, c.approvals.ListApprovals, &kediv1.ListApprovalsRequest{
			PageToken: token, Run: qualify("runs/", filter.Run), Subject: filter.Subject, Labels: filter.Labels, ShowClosed: filter.Closed,
			ClosedSince: timestamp(filter.Since), ClosedBefore: timestamp(filter.Before),
		})
		return page.GetApprovals(), page.GetNextPageToken(), err
	})
}

func timestamp(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

// GetApproval returns the record of an approval request.
func (c *Client) GetApproval(ctx context.Context, name string) (*kediv1.Approval, error) {
	return call(ctx, c.approvals.GetApproval, &kediv1.GetApprovalRequest{Name: qualify("runs/", name)})
}

// Decide decides an approval, and returns its record. If it is no longer pending the error is a
// [*DecidedError]. An edit that is refused fails with "INVALID_EDIT", and a decider whom the
// operator's rules refuse with "PERMISSION_DENIED". Both leave it pending.
func (c *Client) Decide(ctx context.Context, name string, decision Decision) (*kediv1.Approval, error) {
	if decision.abstain {
		return c.GetApproval(ctx, name)
	}
	message, err := decision.message()
	if err != nil {
		return nil, err
	}
	return c.decide(ctx, qualify("runs/", name), message)
}

func (c *Client) decide(ctx context.Context, name string, d *kediv1.ApprovalDecision) (*kediv1.Approval, error) {
	approval, err := c.approvals.DecideApproval(ctx, &kediv1.DecideApprovalRequest{
		Name: name, Action: d.Action, Arguments: d.Arguments, Reason: d.Reason, Decider: d.Decider,
	}, callOptions...)
	if err == nil {
		return approval, nil
	}
	e := statusError(err)
	for _, detail := range status.Convert(err).Details() {
		if approval, ok := detail.(*kediv1.Approval); ok {
			// The status has no room for the arguments, so the whole record is better if it can be had.
			if whole, err := c.GetApproval(ctx, name); err == nil {
				approval = whole
			}
			e.Message = alreadyDecided(name, approval)
			return nil, &DecidedError{Approval: approval, err: e}
		}
	}
	return nil, e
}

// A DecidedError is a decision that came too late. It wraps an [*Error] of reason "ALREADY_DECIDED".
type DecidedError struct {
	// Approval says what was decided, by whom, when and why.
	Approval *kediv1.Approval
	err      *Error
}

func (e *DecidedError) Error() string { return e.err.Error() }

func (e *DecidedError) Unwrap() error { return e.err }

func alreadyDecided(name string, approval *kediv1.Approval) string {
	message := name + " was already " + strings.ToLower(strings.TrimPrefix(approval.State.String(), "STATE_"))
	if approval.Decider != "" {
		message += " by " + approval.Decider
	}
	if approval.Reason != "" {
		message += ": " + approval.Reason
	}
	return message
}

// A Reviewer decides the approval requests of other callers' runs.
type Reviewer struct {
	Filter ApprovalFilter
	// Approver is called for all pending requests at once. Its ctx ends if someone else decides first.
	Approver Approver
	// Closed is told what became of each request, whoever decided it. It should be quick.
	Closed func(*kediv1.Approval)
	// Refused is told of a decision that the operator's rules leave to someone else. The review goes on.
	Refused func(*kediv1.Approval, error)
}

// Review puts each pending request to a reviewer, and each new one as it comes. It waits for a
// daemon that is away, and returns nil when ctx ends. An error of the approver's ends it, and
// leaves the request pending.
func (c *Client) Review(ctx context.Context, reviewer Reviewer) error {
	if reviewer.Approver == nil {
		return errors.New("the reviewer has no Approver")
	}
	reviewing, fail := context.WithCancelCause(ctx)
	r := &review{Reviewer: reviewer, client: c, fail: fail, open: map[string]*question{}}
	for outage := c.outage(); reviewing.Err() == nil; {
		if e := streamError(r.stream(reviewing, outage)); e.transient() {
			outage.pause(reviewing, e)
		} else {
			fail(e)
		}
	}
	awaitCallbacks(&r.serving)
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(reviewing)
}

type review struct {
	Reviewer
	client  *Client
	fail    context.CancelCauseFunc
	serving sync.WaitGroup

	mu      sync.Mutex
	open    map[string]*question // by approval
	decided recent
}

// A question is an approval that has been put to the approver.
type question struct {
	withdraw context.CancelFunc
	// editing is set once the approver has made an edit. An approval reads as edited until its run
	// has judged that, so from then on only the answer to a decision says whether it stands.
	editing bool
}

// stream follows one stream, and returns what ended it.
func (r *review) stream(ctx context.Context, outage *outage) error {
	streamCtx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	stream, err := r.client.approvals.Review(streamCtx, callOptions...)
	if err != nil {
		return err
	}
	// If this fails, Recv says why.
	_ = stream.Send(&kediv1.ReviewRequest{Kind: &kediv1.ReviewRequest_Start{Start: &kediv1.ReviewStart{
		Run: qualify("runs/", r.Filter.Run), Subject: r.Filter.Subject, Labels: r.Filter.Labels,
	}}})

	r.mu.Lock()
	missing := maps.Clone(r.open)
	r.mu.Unlock()
	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		outage.end()
		switch kind := message.Kind.(type) {
		case *kediv1.ReviewResponse_Pending:
			delete(missing, kind.Pending.Name)
			r.serve(ctx, kind.Pending)
		case *kediv1.ReviewResponse_Closed:
			r.close(kind.Closed, false)
		case *kediv1.ReviewResponse_CaughtUp:
			for name := range missing { // They were closed between streams.
				approval, err := r.client.GetApproval(ctx, name)
				if status.Code(err) == codes.NotFound {
					approval = gone(name)
				} else if err != nil {
					return err
				}
				r.close(approval, false)
			}
		}
	}
}

func (r *review) serve(ctx context.Context, approval *kediv1.Approval) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open[approval.Name] != nil || r.decided.has(requestKey{id: approval.Name}) {
		return
	}
	ctx, withdraw := context.WithCancel(ctx)
	q := &question{withdraw: withdraw}
	r.open[approval.Name] = q
	r.serving.Go(func() {
		if err := r.settle(ctx, q, approval); err != nil && ctx.Err() == nil {
			r.fail(fmt.Errorf("approving %s: %w", approval.Name, err))
		}
	})
}

// close ends the question about an approval. A record that answered a decision is final.
func (r *review) close(approval *kediv1.Approval, final bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if final {
		r.decided.add(requestKey{id: approval.Name})
	}
	q, ok := r.open[approval.Name]
	if !ok || approval.State == kediv1.Approval_STATE_PENDING || approval.State == kediv1.Approval_STATE_EDITED && q.editing && !final {
		return
	}
	q.withdraw()
	delete(r.open, approval.Name)
	if r.Closed != nil {
		r.Closed(approval)
	}
}

// settle asks the approver until its decision counts, or no longer can.
func (r *review) settle(ctx context.Context, q *question, approval *kediv1.Approval) error {
	var refusals []Refusal
	for {
		decision, err := ask(ctx, r.Approver, approval.Request, refusals)
		r.mu.Lock()
		q.editing = decision.GetAction() == kediv1.ApprovalDecision_ACTION_EDIT
		r.mu.Unlock()
		if decision == nil || ctx.Err() != nil {
			return err
		}

		record, e := r.deliver(ctx, approval.Name, decision)
		switch {
		case record != nil:
			r.close(record, true)
			return nil
		case e.Reason == "NOT_FOUND":
			r.close(gone(approval.Name), true)
			return nil
		case e.Reason == "PERMISSION_DENIED":
			r.leave(q, approval, e)
			return nil
		case e.Reason != "INVALID_EDIT":
			return e
		}
		refusals = append(refusals, Refusal{Edit: []byte(decision.Arguments), Reason: e.Message})
	}
}

// leave lets someone else settle a question.
func (r *review) leave(q *question, approval *kediv1.Approval, refusal error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if q.editing = false; r.Refused != nil {
		r.Refused(approval, refusal)
	}
}

// deliver returns the record of the decision that won. It may repeat its own, as only the first counts.
func (r *review) deliver(ctx context.Context, name string, decision *kediv1.ApprovalDecision) (*kediv1.Approval, *Error) {
	for outage := new(outage); ; {
		record, err := r.client.decide(ctx, name, decision)
		if late, ok := errors.AsType[*DecidedError](err); ok {
			return late.Approval, nil
		}
		if e, _ := errors.AsType[*Error](err); e == nil || !e.transient() || !outage.pause(ctx, e) {
			return record, e
		}
	}
}

// gone stands for an approval whose run has been deleted.
func gone(name string) *kediv1.Approval {
	return &kediv1.Approval{Name: name, State: kediv1.Approval_STATE_WITHDRAWN}
}
