package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/rules"
	"github.com/kedid/kedid/internal/runs"
	"github.com/kedid/kedid/internal/store"
)

// A call only reads a durable run and stores answers for it. The run may be on any replica, and
// goes on whatever becomes of the call.

// theCaller is who has decided on a Run stream, if neither credentials nor the client give a name.
const theCaller = "caller"

func (s *runService) invokeDurable(ctx context.Context, start *kediv1.Start) (string, runs.Result, error) {
	reader, err := s.startReading(ctx, start, runs.Reading{})
	if err != nil {
		return "", runs.Result{}, err
	}
	defer reader.Close()
	result, err := reader.Follow(ctx, func(runs.Event) error { return nil })
	return reader.Run(), result, err
}

func (s *runService) startDurable(stream kediv1.RunService_RunServer, start *kediv1.Start) (serve func() error, _ error) {
	process := cmp.Or(start.ProcessId, rand.Text())
	reader, err := s.startReading(stream.Context(), start, runs.Reading{Deltas: start.TextDeltas, Quiet: start.Quiet, Process: process})
	if err != nil {
		return nil, err
	}
	return func() error {
		return s.exchange(stream, reader, origin{run: reader.Run(), caller: identity.FromContext(stream.Context()).Name, subject: start.Subject, labels: start.Labels}, process)
	}, nil
}

func (s *runService) attach(stream kediv1.RunService_RunServer, attach *kediv1.Attach) error {
	if s.Store == nil {
		return errNoStore
	}
	process := cmp.Or(attach.ProcessId, rand.Text())
	reading := runs.Reading{After: attach.AfterSequence, Deltas: attach.TextDeltas, Quiet: attach.Quiet, Process: process}
	reader, o, err := s.read(stream.Context(), attach.Run, reading)
	if err != nil {
		return err
	}
	return s.exchange(stream, reader, o, process)
}

// startReading starts a run, or finds the one that the same start has made.
func (s *runService) startReading(ctx context.Context, start *kediv1.Start, reading runs.Reading) (reader *runs.Reader, _ error) {
	request, earlier, err := s.durableRequest(ctx, start)
	switch {
	case err != nil:
	case earlier != "":
		reader, err = s.Runs.Read(identity.FromContext(ctx), earlier, reading)
	default:
		request.NoCaller = reading.Process == ""
		reader, err = s.Runs.StartReading(ctx, request, reading)
	}
	if err == nil {
		logRun(ctx, reader.Run())
	}
	return reader, err
}

func (s *runService) read(ctx context.Context, name string, reading runs.Reading) (*runs.Reader, origin, error) {
	run, err := s.tenant(ctx).Run(ctx, runNames.id(name))
	if err != nil {
		return nil, origin{}, about(name, err)
	}
	logRun(ctx, run.ID)
	if reading.Process != "" {
		if err := checkCaller(ctx, run, "attach to it"); err != nil {
			return nil, origin{}, err
		}
	}
	reader, err := s.Runs.Read(identity.FromContext(ctx), run.ID, reading)
	return reader, origin{run: run.ID, caller: run.Caller.Name, subject: run.Subject, labels: run.Labels}, err
}

// exchange sends a reader's events and stores the answers, and then closes the reader.
func (s *runService) exchange(stream kediv1.RunService_RunServer, reader *runs.Reader, o origin, process string) error {
	defer reader.Close()
	ctx, cancel := s.untilAged(stream.Context())
	defer cancel(nil)
	c := &durableCaller{origin: o, service: s.service, ctx: ctx, by: identity.FromContext(ctx), reader: reader, process: process}
	listen(s.service, stream.Recv, route(c), func(err error) {
		if errors.Is(err, io.EOF) {
			reader.HangUp()
		} else {
			cancel(err)
		}
	})
	_, err := reader.Follow(ctx, c.sender(stream.Send))
	return about(runNames.name(o.run), because(ctx, err))
}

type durableCaller struct {
	origin
	*service
	ctx     context.Context //nolint:containedctx // It is the stream's, for which this stands.
	by      identity.Identity
	reader  *runs.Reader
	process string
}

func (c *durableCaller) toolResult(result *kediv1.ToolResult) error {
	call := runs.Call{Run: c.run, ID: c.own(result.Id), Attempt: int(result.Attempt), Process: c.process}
	value, failure := toolOutcome(result)
	open, err := insist(c.ctx, func() (bool, error) { return c.Runs.AnswerTool(c.ctx, c.by, call, value, failure) })
	if err == nil && !open {
		c.reader.Tell(ignored(result.Id, result.Attempt))
	}
	return err
}

func (c *durableCaller) hookDecision(d *kediv1.HookDecision) error {
	call := runs.Call{Run: c.run, ID: c.own(d.Id), Process: c.process}
	decision, failure := hookOutcome(d)
	open, err := insist(c.ctx, func() (bool, error) { return c.Runs.AnswerHook(c.ctx, c.by, call, decision, failure) })
	if err == nil && !open {
		c.reader.Tell(ignored(d.Id, 0))
	}
	return err
}

func (c *durableCaller) approvalDecision(d *kediv1.ApprovalDecision) error {
	id := c.own(d.Id)
	if id == "" {
		c.reader.Tell(ignored(d.Id, 0))
		return nil
	}
	record, err := insist(c.ctx, func() (store.Approval, error) {
		return c.Runs.Decide(c.ctx, decider(c.ctx, cmp.Or(d.Decider, theCaller)), c.run, id, decisionOf(d))
	})
	_, unfit := errors.AsType[*rules.Refusal](err)
	switch _, refused := errors.AsType[*approval.EditError](err); {
	case unfit:
		c.reader.Tell(&kediv1.AnswerIgnored{Id: d.Id, Refusal: failureOf(err)})
	case refused: // The request comes again among the events, with the cause.
	case errors.Is(err, runs.ErrDecided):
		c.reader.Tell(&kediv1.AnswerIgnored{Id: d.Id, Approval: briefApproval(record)})
	case errors.Is(err, store.ErrNotFound):
		c.reader.Tell(ignored(d.Id, 0))
	default:
		return err
	}
	return nil
}

func (c *durableCaller) cancel(reason string) error {
	_, err := insist(c.ctx, func() (store.Run, error) {
		return c.tenant(c.ctx).CancelRun(c.ctx, c.run, store.Cancel{Who: c.by.Name, Reason: reason})
	})
	return err
}
