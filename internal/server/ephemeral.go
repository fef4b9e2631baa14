package server

import (
	"context"
	"errors"
	"io"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/runs"
)

// An ephemeral run executes on the goroutine of its call, and whatever ends the call ends it.

func (s *runService) invokeEphemeral(ctx context.Context, start *kediv1.Start) (string, runs.Result, error) {
	spec, err := s.ephemeralSpec(ctx, start)
	if err != nil {
		return "", runs.Result{}, err
	}
	run := s.Runs.New(ctx, spec)
	logRun(ctx, run.ID())
	logTrace(ctx, run.Trace())
	result, err := run.Execute()
	return run.ID(), result, err
}

func (s *runService) startEphemeral(stream kediv1.RunService_RunServer, start *kediv1.Start) (serve func() error, _ error) {
	ctx := stream.Context()
	spec, err := s.ephemeralSpec(ctx, start)
	if err != nil {
		return nil, err
	}
	c := &ephemeralCaller{origin: origin{caller: spec.Origin.Caller.Name, subject: start.Subject, labels: start.Labels, ephemeral: true}}
	spec.Send, spec.Quiet = c.sender(stream.Send), start.Quiet
	c.live = s.Runs.New(ctx, spec)
	c.run = c.live.ID()
	logRun(ctx, c.run)
	logTrace(ctx, c.live.Trace())
	return func() error {
		listen(s.service, stream.Recv, route(c), c.end)
		_, err := c.live.Execute()
		return err
	}, nil
}

type ephemeralCaller struct {
	origin
	live *runs.Run
}

func (c *ephemeralCaller) toolResult(result *kediv1.ToolResult) error {
	value, failure := toolOutcome(result)
	if !c.live.AnswerTool(c.own(result.Id), int(result.Attempt), value, failure) {
		c.live.Ignore(ignored(result.Id, result.Attempt))
	}
	return nil
}

func (c *ephemeralCaller) approvalDecision(d *kediv1.ApprovalDecision) error {
	if !c.live.AnswerApproval(c.own(d.Id), decisionOf(d)) {
		c.live.Ignore(ignored(d.Id, 0))
	}
	return nil
}

func (c *ephemeralCaller) hookDecision(d *kediv1.HookDecision) error {
	if decision, failure := hookOutcome(d); !c.live.AnswerHook(c.own(d.Id), decision, failure) {
		c.live.Ignore(ignored(d.Id, 0))
	}
	return nil
}

func (*ephemeralCaller) cancel(reason string) error { return runs.Cancelled(reason) }

func (c *ephemeralCaller) end(err error) {
	if errors.Is(err, io.EOF) {
		c.live.HangUp()
	} else {
		c.live.Cancel(faultOf(err))
	}
}
