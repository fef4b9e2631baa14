package runs

import (
	"bytes"
	"fmt"
	"time"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/store"
)

// An eventRecord has one of its fields.
type eventRecord struct {
	Started     *startedRecord     `json:"started,omitempty"`
	Outcome     *outcomeRecord     `json:"outcome,omitempty"`
	ToolCall    *toolCallRecord    `json:"tool_call,omitempty"`
	Approval    *approvalRecord    `json:"approval,omitempty"`
	HookCall    *hookCallRecord    `json:"hook_call,omitempty"`
	Withdrawn   *withdrawnRecord   `json:"withdrawn,omitempty"`
	ModelUsage  *modelUsageRecord  `json:"model_usage,omitempty"`
	Delta       *deltaRecord       `json:"delta,omitempty"`
	Shown       *string            `json:"shown,omitempty"`
	Printed     *string            `json:"printed,omitempty"`
	CallStatus  *callStatusRecord  `json:"call_status,omitempty"`
	Message     *proseRecord       `json:"message,omitempty"`
	ToolOutcome *toolOutcomeRecord `json:"tool_outcome,omitempty"`
}

type startedRecord struct {
	Warnings []warningRecord `json:"warnings,omitempty"`
}

type warningRecord struct {
	Pos     posRecord `json:"position"`
	Code    string    `json:"code"`
	Message string    `json:"message"`
	Source  string    `json:"source,omitempty"`
}

type toolCallRecord struct {
	ID        effect.ID         `json:"id"`
	Attempt   int               `json:"attempt"`
	Tool      string            `json:"tool"`
	Toolset   string            `json:"toolset,omitempty"`
	Schema    string            `json:"schema,omitempty"`
	Arguments string            `json:"arguments"`
	Risk      approval.Risk     `json:"risk"`
	Timeout   time.Duration     `json:"timeout"`
	Trace     map[string]string `json:"trace,omitempty"`
	Approver  *personRecord     `json:"approver,omitempty"`
	Declared  *approval.Risk    `json:"declared,omitempty"`
}

type approvalRecord struct {
	ID          effect.ID     `json:"id"`
	ToolCall    effect.ID     `json:"tool_call"`
	Tool        string        `json:"tool"`
	Description string        `json:"description,omitempty"`
	Arguments   string        `json:"arguments"`
	Risk        approval.Risk `json:"risk"`
	Reason      string        `json:"reason,omitempty"`
	Agent       string        `json:"agent,omitempty"`
	Parameters  string        `json:"parameters"`
	EditError   string        `json:"edit_error,omitempty"`
	Expires     time.Time     `json:"expires"`
	Source      sourceRecord  `json:"source,omitzero"`
	Rules       []ruleRecord  `json:"rules,omitempty"`
}

type hookCallRecord struct {
	ID      effect.ID        `json:"id"`
	Hook    string           `json:"hook"`
	Event   effect.HookEvent `json:"event"`
	Timeout time.Duration    `json:"timeout"`
	// These are those of Event.
	Arguments string `json:"arguments,omitempty"`
	Result    string `json:"result,omitempty"`
}

type withdrawnRecord struct {
	ID      effect.ID `json:"id"`
	Attempt int       `json:"attempt,omitempty"`
	Cause   Cause     `json:"cause"`
}

type attemptRecord struct {
	Call    effect.ID `json:"call"`
	Request effect.ID `json:"request"`
	Number  int       `json:"attempt"`
}

type modelUsageRecord struct {
	attemptRecord
	Model string      `json:"model,omitempty"`
	Usage usageRecord `json:"usage"`
}

type deltaRecord struct {
	attemptRecord
	Text string `json:"text"`
}

type callStatusRecord struct {
	Call   effect.ID        `json:"call"`
	Parent effect.ID        `json:"parent,omitempty"`
	Agent  string           `json:"agent,omitempty"`
	Pos    posRecord        `json:"position"`
	State  effect.CallState `json:"state"`
}

type proseRecord struct {
	Call  effect.ID `json:"call"`
	Text  string    `json:"text"`
	Final bool      `json:"final,omitempty"`
}

type toolOutcomeRecord struct {
	Call     effect.ID        `json:"call"`
	ToolCall effect.ID        `json:"tool_call"`
	Tool     string           `json:"tool"`
	State    effect.ToolState `json:"state"`
	Detail   string           `json:"detail,omitempty"`
}

func storedEvent(at time.Time, body any) store.Event {
	record := recordEvent(body)
	event := store.Event{Time: at, Payload: encode(record)}
	// Invalid UTF-8 is not read back as it was, and every reader must get the same.
	if !bytes.Contains(event.Payload, []byte(`\ufffd`)) {
		event.Decoded = record
	}
	return event
}

func readEvent(stored store.Event) (_ Event, err error) {
	record, ok := stored.Decoded.(*eventRecord)
	if !ok {
		record, err = decode[*eventRecord](stored.Payload)
	}
	return Event{Sequence: stored.Sequence, Time: stored.Time, Body: record.body()}, err
}

func recordEvent(body any) *eventRecord {
	r := new(eventRecord)
	switch b := body.(type) {
	case Started:
		r.Started = &startedRecord{each(b.Warnings, func(d diag.Diagnostic) warningRecord {
			return warningRecord{posRecord(d.Pos), d.Code, d.Message, d.Source}
		})}
	case Result:
		r.Outcome = &outcomeRecord{Value: string(b.Value), Usage: recordUsage(b.Usage)}
	case Failure:
		r.Outcome = &outcomeRecord{Fault: recordFault(fault.From(b.Err)), Usage: recordUsage(b.Usage)}
	case ToolCall:
		r.ToolCall = &toolCallRecord{
			b.ID, b.Attempt, b.Tool, b.Toolset, b.Schema, string(b.Arguments), b.Risk, b.Timeout, b.Trace, recordPerson(b.Approver), b.Declared,
		}
	case Approval:
		q := b.Request
		r.Approval = &approvalRecord{
			b.ID, b.ToolCall, q.Tool, q.Description, string(q.Arguments), q.Risk, q.Reason, q.Agent, string(b.Parameters), b.EditError, b.Expires,
			sourceRecord(q.Source), each(q.Rules, recordRule),
		}
	case HookCall:
		r.HookCall = &hookCallRecord{b.ID, b.Hook, b.Event, b.Timeout, string(b.Event.Arguments), string(b.Event.Result)}
		r.HookCall.Event.Arguments, r.HookCall.Event.Result = nil, nil
	case Withdrawn:
		r.Withdrawn = new(withdrawnRecord(b))
	case ModelUsage:
		r.ModelUsage = &modelUsageRecord{attemptRecord(b.Attempt), b.Model, recordUsage(b.Usage)}
	case Delta:
		r.Delta = &deltaRecord{attemptRecord(b.Attempt), b.Text}
	case effect.Shown:
		r.Shown = &b.Text
	case effect.Printed:
		r.Printed = &b.Text
	case effect.CallStatus:
		r.CallStatus = &callStatusRecord{b.Call, b.Parent, b.Agent, posRecord(b.Pos), b.State}
	case effect.Message:
		r.Message = new(proseRecord(b))
	case effect.ToolOutcome:
		r.ToolOutcome = new(toolOutcomeRecord(b))
	default:
		panic(fmt.Errorf("no record describes a %T", b))
	}
	return r
}

// body returns nil for no record, and for a kind of event that only a later release knows.
func (r *eventRecord) body() any {
	switch {
	case r == nil:
		return nil
	case r.Started != nil:
		return Started{each(r.Started.Warnings, func(w warningRecord) diag.Diagnostic {
			return diag.Diagnostic{Pos: diag.Pos(w.Pos), Code: w.Code, Message: w.Message, Source: w.Source, Warning: true}
		})}
	case r.Outcome != nil:
		return r.Outcome.body()
	case r.ToolCall != nil:
		c := r.ToolCall
		return ToolCall{effect.ToolCall{
			ID: c.ID, Attempt: c.Attempt, Tool: c.Tool, Toolset: c.Toolset, Schema: c.Schema, Arguments: raw(c.Arguments), Risk: c.Risk, Timeout: c.Timeout,
			Approver: c.Approver.person(), Declared: c.Declared,
		}, c.Trace}
	case r.Approval != nil:
		a := r.Approval
		request := approval.Request{
			Tool: a.Tool, Description: a.Description, Arguments: raw(a.Arguments), Risk: a.Risk, Reason: a.Reason, Agent: a.Agent,
			Source: approval.Source(a.Source), Rules: each(a.Rules, ruleRecord.rule),
		}
		return Approval{effect.Approval{ID: a.ID, ToolCall: a.ToolCall, Request: request, Parameters: raw(a.Parameters), EditError: a.EditError}, a.Expires}
	case r.HookCall != nil:
		h := *r.HookCall
		h.Event.Arguments, h.Event.Result = raw(h.Arguments), raw(h.Result)
		return HookCall{h.ID, h.Hook, h.Event, h.Timeout}
	case r.Withdrawn != nil:
		return Withdrawn(*r.Withdrawn)
	case r.ModelUsage != nil:
		return ModelUsage{Attempt(r.ModelUsage.attemptRecord), r.ModelUsage.Model, r.ModelUsage.Usage.usage()}
	case r.Delta != nil:
		return Delta{Attempt(r.Delta.attemptRecord), r.Delta.Text}
	case r.Shown != nil:
		return effect.Shown{Text: *r.Shown}
	case r.Printed != nil:
		return effect.Printed{Text: *r.Printed}
	case r.CallStatus != nil:
		s := r.CallStatus
		return effect.CallStatus{Call: s.Call, Parent: s.Parent, Agent: s.Agent, Pos: diag.Pos(s.Pos), State: s.State}
	case r.Message != nil:
		return effect.Message(*r.Message)
	case r.ToolOutcome != nil:
		return effect.ToolOutcome(*r.ToolOutcome)
	default:
		return nil
	}
}
