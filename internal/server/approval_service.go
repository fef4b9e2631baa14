package server

import (
	"context"
	"errors"
	"io"
	"sync"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/review"
	"github.com/kedid/kedid/internal/runs"
	"github.com/kedid/kedid/internal/store"
)

type approvalService struct {
	kediv1.UnimplementedApprovalServiceServer
	*service
}

func (s *approvalService) GetApproval(ctx context.Context, request *kediv1.GetApprovalRequest) (*kediv1.Approval, error) {
	run, id := splitApprovalName(request.Name)
	record, err := s.tenant(ctx).Approval(ctx, run, id)
	if err != nil {
		return nil, about(request.Name, err)
	}
	return approvalMessage(record)
}

func (s *approvalService) ListApprovals(ctx context.Context, request *kediv1.ListApprovalsRequest) (*kediv1.ListApprovalsResponse, error) {
	filter := store.ApprovalFilter{Run: runNames.id(request.Run), Subject: request.Subject, Labels: request.Labels}
	if !request.ShowClosed {
		filter.Verdicts = []store.Verdict{store.Pending}
	}
	if request.ClosedSince != nil {
		filter.Since = request.ClosedSince.AsTime()
	}
	if request.ClosedBefore != nil {
		filter.Before = request.ClosedBefore.AsTime()
	}
	return paged(request, func(page store.Page) (*kediv1.ListApprovalsResponse, error) {
		found, next, err := s.tenant(ctx).Approvals(ctx, filter, page)
		if err != nil {
			return nil, err
		}
		messages, err := eachOrError(found, approvalMessage)
		return &kediv1.ListApprovalsResponse{Approvals: messages, NextPageToken: next}, err
	})
}

func (s *approvalService) DecideApproval(ctx context.Context, request *kediv1.DecideApprovalRequest) (*kediv1.Approval, error) {
	run, _ := splitApprovalName(request.Name)
	logRun(ctx, run)
	record, err := s.decide(ctx, request)
	if err != nil {
		return nil, err
	}
	return approvalMessage(record)
}

// decide returns the approval's record, if there is one, even when the decision does not count.
func (s *approvalService) decide(ctx context.Context, request *kediv1.DecideApprovalRequest) (store.Approval, error) {
	run, id := splitApprovalName(request.Name)
	if !identity.FromContext(ctx).Has(identity.Approver) {
		if err := s.checkOwn(ctx, run, "decide for it without the role approver"); err != nil {
			return store.Approval{}, about(request.Name, err)
		}
	}
	record, err := s.Runs.Decide(ctx, decider(ctx, request.Decider), run, effect.ID(id), decisionOf(request))
	if refused, ok := errors.AsType[*approval.EditError](err); ok {
		return record, fault.New(invalidEdit, "%s", refused.Message)
	}
	if errors.Is(err, runs.ErrDecided) {
		brief := briefApproval(record)
		late := fault.New(alreadyDecided, "the approval is already %s", record.Decision.Verdict)
		if brief.Decider != "" {
			late.Message += " by " + brief.Decider
		}
		return record, detailed{late, brief}
	}
	return record, about(request.Name, err)
}

func (s *approvalService) Review(stream kediv1.ApprovalService_ReviewServer) error {
	request, err := first(stream.Context(), s.service, stream.Recv)
	if err != nil {
		return err
	}
	start := request.GetStart()
	if start == nil {
		return fault.New(invalidRequest, "the first message on Review must be a start")
	}
	ctx, cancel := s.untilStop(stream.Context())
	defer cancel(nil)
	r := &reviewer{stream: stream}
	listen(s.service, stream.Recv, func(request *kediv1.ReviewRequest) error {
		if request.GetDecide() == nil {
			return fault.New(invalidRequest, "only the first message on Review may be a start")
		}
		record, err := s.decide(ctx, request.GetDecide())
		return r.decided(request.GetDecide().Name, record, because(ctx, err))
	}, func(err error) {
		if !errors.Is(err, io.EOF) {
			cancel(err)
		}
	})
	filter := store.ApprovalFilter{Run: runNames.id(start.Run), Subject: start.Subject, Labels: start.Labels}
	return because(ctx, review.Follow(ctx, s.tenant(ctx), filter, r))
}

// A reviewer is the client of a Review stream, to which both the feed and its own decisions report.
type reviewer struct {
	mu     sync.Mutex
	stream kediv1.ApprovalService_ReviewServer
}

func (r *reviewer) send(response *kediv1.ReviewResponse) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stream.Send(response)
}

// Changed implements review.Reviewer.
func (r *reviewer) Changed(a store.Approval) error {
	m, err := approvalMessage(a)
	switch {
	case err != nil:
		return err
	case a.Decision.Verdict == store.Pending:
		return r.send(&kediv1.ReviewResponse{Kind: &kediv1.ReviewResponse_Pending{Pending: m}})
	default:
		return r.send(&kediv1.ReviewResponse{Kind: &kediv1.ReviewResponse_Closed{Closed: m}})
	}
}

// CaughtUp implements review.Reviewer.
func (r *reviewer) CaughtUp() error {
	return r.send(&kediv1.ReviewResponse{Kind: &kediv1.ReviewResponse_CaughtUp{CaughtUp: new(kediv1.CaughtUp)}})
}

func (r *reviewer) decided(name string, record store.Approval, refusal error) (err error) {
	outcome := &kediv1.DecisionOutcome{Name: name}
	if refusal != nil {
		outcome.Refusal = failureOf(refusal)
	}
	if record.ID != "" {
		if outcome.Approval, err = approvalMessage(record); err != nil {
			return err
		}
	}
	return r.send(&kediv1.ReviewResponse{Kind: &kediv1.ReviewResponse_Outcome{Outcome: outcome}})
}
