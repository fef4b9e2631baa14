package runs

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/rules"
	"github.com/kedid/kedid/internal/store"
)

// This file applies the operator's rules where the gate cannot: to whoever answers a request, and
// to a call that has passed the gate and has not been sent.

func originOf(run store.Run) Origin {
	return Origin{Caller: run.Caller, Program: run.Program, Revision: run.Revision, Subject: run.Subject, Labels: run.Labels}
}

func (o Origin) facts() rules.Run {
	return rules.Run{Caller: o.Caller, Program: o.Program, Subject: o.Subject, Labels: o.Labels}
}

// refusesCaller returns a *rules.Refusal if the run's own caller may not answer a request.
func (r *Run) refusesCaller(a effect.Approval) error {
	return r.manager.config.Rules.CheckDecider(r.spec.Origin.facts(), a.Request, r.spec.Origin.Caller)
}

// forReviewers reports whether the operator wants w answered, whether or not the run's caller can.
func (x *execution) forReviewers(w *wait) bool {
	a, ok := w.Request.(*effect.Approval)
	return ok && (x.refusesCaller(*a) != nil || slices.ContainsFunc(a.Request.Rules, func(r approval.Rule) bool { return r.Verdict == approval.Ask }))
}

// checkDecider returns a *rules.Refusal if who may not answer a stored request.
func (m *Manager) checkDecider(a store.Approval, who identity.Identity) error {
	asked, err := ReadApproval(a)
	if err != nil {
		return err
	}
	return m.config.Rules.CheckDecider(rules.Run{Caller: a.Caller, Program: a.Program, Subject: a.Subject, Labels: a.Labels}, asked.Request, who)
}

// leaveToOthers marks the approval requests among events that the reader may not answer.
func (r *Reader) leaveToOthers(ctx context.Context, events []Event) error {
	for i, event := range events {
		if a, ok := event.Body.(Approval); ok && !event.ObserveOnly && len(a.Request.Rules) > 0 {
			run, err := fetch(ctx, func() (store.Run, error) { return r.store.Run(ctx, r.run) })
			if err != nil {
				return err
			}
			events[i].ObserveOnly = r.manager.config.Rules.CheckDecider(originOf(run).facts(), a.Request, r.by) != nil
		}
	}
	return nil
}

// recheck puts a call that has passed the gate to today's rules. If it may no longer be sent, that
// gives it as a request, with the rules that stop it.
func (m *Manager) recheck(origin Origin, call ToolCall) *approval.Request {
	if m.config.Rules == nil {
		return nil
	}
	request := approval.Request{
		Tool: call.Tool, Source: approval.Source{Remote: true, Toolset: call.Toolset, Server: call.Server, Declared: call.Declared},
		Arguments: call.Arguments, Risk: call.Risk, Approver: call.Approver,
	}
	ruling := m.config.Rules.Over(origin.facts()).Limit(request)
	switch {
	case ruling.Verdict == approval.Allow, ruling.Verdict == approval.Ask && call.Approver != nil && !ruling.Unfit:
		return nil
	case ruling.Verdict == approval.Ask:
		for i := range ruling.Rules {
			ruling.Rules[i].Problem = "it now needs an approval that it was not given"
		}
	}
	request.Rules = ruling.Rules
	return &request
}

func unsent(request *approval.Request) *fault.Error {
	reason := approval.Ruling{Rules: request.Rules}.Reason()
	return fault.New(fault.Denied, "the call of %s was not sent: %s", request.Tool, reason).Raising("PermissionError", "OSError")
}

// Screen takes waits that have just been claimed, and returns those that may be sent. It fails the
// others. A parked run is not replayed when a host comes for its call, so only this shows that call
// to rules that are newer than it is.
func (m *Manager) Screen(claimed []store.Wait) (permitted []store.Wait, _ error) {
	if m.config.Rules == nil {
		return claimed, nil
	}
	for _, w := range claimed {
		// Not under the stream's context: its process would get what is left when it came back.
		switch passed, err := fetch(m.life, func() (bool, error) { return m.screen(m.life, w) }); {
		case passed:
			permitted = append(permitted, w)
		case err != nil && !errors.Is(err, store.ErrNotFound):
			return nil, err
		}
	}
	return permitted, nil
}

func (m *Manager) screen(ctx context.Context, w store.Wait) (passed bool, _ error) {
	request, err := m.recheckWait(ctx, w)
	if request == nil {
		return err == nil, err
	}
	refusal := answerRecord{completionRecord: completionRecord{Fault: recordFault(unsent(request))}}
	_, _, err = m.config.Store.Tenant(w.Tenant).Answer(ctx, store.Answering{Run: w.Run, ID: w.ID, Answer: store.Answer{Payload: encode(refusal)}})
	return false, err
}

// MayRepeat reports whether a call may be sent to the host that claimed it earlier, since a failure
// may have come between that claim and Screen. One that may not stays open: the host may have it,
// and can then still give its result.
func (m *Manager) MayRepeat(w store.Wait) (bool, error) {
	if m.config.Rules == nil {
		return true, nil
	}
	request, err := fetch(m.life, func() (*approval.Request, error) { return m.recheckWait(m.life, w) })
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return request == nil && err == nil, err
}

// recheckWait is recheck for a stored wait. Nothing stops one that is no tool call.
func (m *Manager) recheckWait(ctx context.Context, w store.Wait) (*approval.Request, error) {
	details, err := ReadWait(w)
	call, isCall := details.Request.(ToolCall)
	if !isCall {
		return nil, err
	}
	run, err := m.config.Store.Tenant(w.Tenant).Run(ctx, w.Run)
	if err != nil {
		return nil, err
	}
	return m.recheck(originOf(run), call), nil
}

// addForbidden has the next commit record a call that the rules have denied. It needs the lock.
func (x *execution) addForbidden(f effect.Forbidden) {
	x.logForbidden(f.Request)
	payload := encode(waitRecord{Request: recordEvent(Approval{Approval: effect.Approval{ID: f.ID, ToolCall: f.ToolCall, Request: f.Request}})})
	x.batch.eventBytes += len(payload)
	x.batch.forbidden = append(x.batch.forbidden, store.Approval{
		ID: string(f.ID), Tool: clip(f.Request.Tool, store.MaxName), Payload: payload, CreateTime: time.Now(),
		Decision: store.Decision{Reason: approval.Ruling{Rules: f.Request.Rules}.Reason()},
	})
}

// addUnsent is addForbidden for a wait that has ended with err, if that was for newer rules.
func (x *execution) addUnsent(w *wait, err error) {
	if call, ok := w.Request.(*effect.ToolCall); ok && fault.Has(err, fault.Denied) {
		if request := x.manager.recheck(x.spec.Origin, ToolCall{ToolCall: *call}); request != nil {
			x.addForbidden(effect.Forbidden{ID: w.ID, ToolCall: call.ID, Request: *request})
		}
	}
}

func (r *Run) logForbidden(request approval.Request) {
	for _, rule := range request.Rules {
		level := zap.InfoLevel
		if rule.Problem != "" { // The operator may have a rule to mend.
			level = zap.WarnLevel
		}
		r.manager.config.Log.Log(level, "a rule denied a call", zap.String("run", "runs/"+r.id), zap.String("tenant", r.spec.Origin.Caller.Tenant),
			zap.String("tool", clip(request.Tool, store.MaxName)), zap.String("rule", rule.Name), zap.String("problem", rule.Problem))
	}
}
