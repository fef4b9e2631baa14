package runs

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/store"
)

// This file is what may be done to a durable run, on any replica. Each call is made by someone, and
// reaches only their tenant. It returns once what it did is stored, and may fail with the store's errors.

// ErrDecided is a decision on an approval that is no longer pending.
var ErrDecided = errors.New("the approval has been decided already")

// cancelPatience is how long Cancel waits for a replica to end the run.
const cancelPatience = 5 * time.Second

// A Call names an attempt at a tool call or a hook, and the process that answers it.
type Call struct {
	Run string
	ID  effect.ID
	// Attempt is zero for the one that is open.
	Attempt int
	Process string
}

// AnswerTool gives a ToolCall its result, or if failure is set, that. It reports whether the
// process, which must be by's own, had that call open.
func (m *Manager) AnswerTool(ctx context.Context, by identity.Identity, call Call, result json.RawMessage, failure *ToolError) (bool, error) {
	var answer answerRecord
	if failure != nil {
		answer.Fault = recordFault(failure.fault())
	} else if err := m.checkJSON(result); err != nil {
		answer.Problem = new(err.Error())
	} else {
		answer.Result = string(result)
	}
	return m.answer(ctx, by, store.ToolWait, call, answer)
}

// AnswerHook is AnswerTool for a HookCall.
func (m *Manager) AnswerHook(ctx context.Context, by identity.Identity, call Call, decision effect.HookDecision, failure error) (bool, error) {
	var answer answerRecord
	if result, err := m.hookResult(decision, failure); err != nil {
		answer.Problem = new(err.Error())
	} else {
		answer.Result = string(result)
	}
	return m.answer(ctx, by, store.HookWait, call, answer)
}

func (m *Manager) answer(ctx context.Context, by identity.Identity, kind store.Kind, call Call, answer answerRecord) (bool, error) {
	if err := m.needStore(); err != nil || call.Process == "" || call.ID == "" {
		return false, err
	}
	_, won, err := m.tenant(by).Answer(ctx, store.Answering{
		Run: call.Run, Kind: kind, Key: string(call.ID), Attempt: call.Attempt, Who: by.Name, Host: call.Process,
		Answer: store.Answer{Payload: encode(answer)},
	})
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return won, err
}

// Decide decides an approval, and returns its record. That comes also with ErrDecided, and with an
// *approval.EditError, after which the approval is pending again. It fails with a *rules.Refusal
// if the request is for someone else.
//
// Only the run can judge an edit, so Decide waits for that, unless the run has stalled. It waits
// for another's edit too, since one that is refused has decided nothing.
func (m *Manager) Decide(ctx context.Context, by identity.Identity, run string, id effect.ID, decision approval.Decision) (store.Approval, error) {
	if err := m.needStore(); err != nil {
		return store.Approval{}, err
	}
	s := m.tenant(by)
	asked, err := s.Approval(ctx, run, string(id))
	if err != nil {
		return asked, err
	}
	// An edit may yet be refused, and so open the request again.
	if verdict := asked.Decision.Verdict; verdict != store.Pending && verdict != store.Edited {
		return asked, ErrDecided
	}
	if err := m.checkDecider(asked, by); err != nil {
		return asked, err
	}
	decision.Decider = by
	record := store.Decision{Verdict: store.Denied, Who: by.Name, Reason: decision.Reason}
	switch {
	case decision.Allow && decision.Edit != nil:
		record.Verdict, record.Arguments = store.Edited, decision.Edit
	case decision.Allow:
		record.Verdict = store.Allowed
	}
	row, won, err := m.contend(ctx, s, store.Answering{
		Run: run, Kind: store.ApprovalWait, Key: string(id), Decision: record,
		Answer: store.Answer{Payload: encode(answerRecord{completionRecord: recordCompletion(effect.Completion{Decision: decision})})},
	})
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return store.Approval{}, err
	}
	if won && record.Verdict != store.Edited && slices.Equal(asked.Payload, row.Payload) {
		record.Time = row.Answer.Time
		asked.Decision = record
		return asked, nil
	}
	now, err := s.Approval(ctx, run, string(id))
	switch {
	case err != nil:
		return now, err
	case !won:
		return now, ErrDecided
	case record.Verdict == store.Edited && !slices.Equal(now.Payload, row.Payload):
		request, err := ReadApproval(now)
		if err == nil {
			err = &approval.EditError{Message: request.EditError}
		}
		return now, err
	default:
		return now, nil
	}
}

// contend offers a decision until it has won, or has lost to one that stands. An edit that has won
// has been judged by then.
func (m *Manager) contend(ctx context.Context, s store.Tenant, decision store.Answering) (store.Wait, bool, error) {
	for awaited := ""; ; {
		row, won, err := s.Answer(ctx, decision)
		if err != nil || row.ID == awaited { // The same wait is still open only if the run has stalled.
			return row, won, err
		}
		first, _, err := interpret(row)
		if err != nil || first.Decision.Edit == nil {
			return row, won, err
		}
		if err := m.awaitClosed(ctx, s, row); err != nil || won {
			return row, won, err
		}
		awaited = row.ID
	}
}

// awaitClosed waits until a run has acted on the answer to a wait, or has stalled.
func (m *Manager) awaitClosed(ctx context.Context, s store.Tenant, row store.Wait) error {
	_, err := m.await(ctx, s, row.Run, nil, func(run store.Run) (bool, error) {
		open, err := s.Waits(ctx, run.ID)
		return run.State == store.Stalled || !slices.ContainsFunc(open, func(w store.Wait) bool { return w.ID == row.ID }), err
	})
	return err
}

// Cancel ends a run, unless that has ended, and returns it. If no replica has room to end it within
// a few seconds, the run is returned as it is, with its Cancel set; it will do nothing more.
func (m *Manager) Cancel(ctx context.Context, by identity.Identity, id, reason string) (store.Run, error) {
	if err := m.needStore(); err != nil {
		return store.Run{}, err
	}
	s := m.tenant(by)
	if run, err := s.CancelRun(ctx, id, store.Cancel{Who: by.Name, Reason: reason}); err != nil || run.State.Finished() {
		return run, err
	}
	return m.await(ctx, s, id, time.After(cancelPatience), func(run store.Run) (bool, error) { return run.State.Finished(), nil })
}

// Retry replays a stalled run.
func (m *Manager) Retry(ctx context.Context, by identity.Identity, id string) (store.Run, error) {
	if err := m.needStore(); err != nil {
		return store.Run{}, err
	}
	return m.tenant(by).RetryRun(ctx, id)
}

// await returns a run once it is done, or patience has run out.
func (m *Manager) await(ctx context.Context, s store.Tenant, id string, patience <-chan time.Time, done func(store.Run) (bool, error)) (store.Run, error) {
	hints, stop := s.Watch(store.EventsTopic(id))
	defer stop()
	for {
		run, err := s.Run(ctx, id)
		if err != nil {
			return run, err
		}
		if ok, err := done(run); ok || err != nil {
			return run, err
		}
		select {
		case <-hints:
		case <-patience:
			return run, nil
		case <-m.life.Done():
			return run, errMoved()
		case <-ctx.Done():
			return run, ctx.Err()
		}
	}
}
