package server

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/runs"
)

var (
	wireRisks      = invert(risks)
	wireHookPoints = invert(hookPoints)
	// wireRuleVerdicts has none for a rule that allows, and so only says who may answer.
	wireRuleVerdicts = map[approval.Verdict]kediv1.Policy{approval.Ask: kediv1.Policy_POLICY_ASK, approval.Deny: kediv1.Policy_POLICY_DENY}
	wireCauses       = map[runs.Cause]kediv1.Withdrawn_Cause{
		runs.TimedOut:  kediv1.Withdrawn_CAUSE_TIMED_OUT,
		runs.Expired:   kediv1.Withdrawn_CAUSE_EXPIRED,
		runs.Abandoned: kediv1.Withdrawn_CAUSE_ABANDONED,
		runs.Decided:   kediv1.Withdrawn_CAUSE_DECIDED,
	}
	wireCallStates = map[effect.CallState]kediv1.CallStatus_State{
		effect.CallStarted:   kediv1.CallStatus_STATE_STARTED,
		effect.CallSucceeded: kediv1.CallStatus_STATE_SUCCEEDED,
		effect.CallFailed:    kediv1.CallStatus_STATE_FAILED,
		effect.CallCancelled: kediv1.CallStatus_STATE_CANCELLED,
	}
	wireToolStates = map[effect.ToolState]kediv1.ToolOutcome_State{
		effect.ToolSucceeded: kediv1.ToolOutcome_STATE_SUCCEEDED,
		effect.ToolDenied:    kediv1.ToolOutcome_STATE_DENIED,
		effect.ToolCorrected: kediv1.ToolOutcome_STATE_CORRECTED,
	}
)

// An origin is the run that events come from. Its caller, subject and labels are added here, out of
// the program's reach.
type origin struct {
	run       string
	caller    string
	subject   string
	labels    map[string]string
	ephemeral bool
}

// own undoes outward. An ID that is not this run's gives "", which matches no request.
func (o *origin) own(outer string) effect.ID {
	if run, id := inward(outer); run == o.run {
		return id
	}
	return ""
}

// sender returns what puts the run's events on a stream.
func (o *origin) sender(send func(*kediv1.Event) error) func(runs.Event) error {
	return func(event runs.Event) error {
		e, err := o.event(event)
		if err != nil {
			return err
		}
		return send(e)
	}
}

func (o *origin) event(event runs.Event) (*kediv1.Event, error) {
	e := &kediv1.Event{Sequence: event.Sequence, Time: timestamppb.New(event.Time), ObserveOnly: event.ObserveOnly}
	switch b := event.Body.(type) {
	case runs.Started:
		e.Kind = &kediv1.Event_Started{Started: &kediv1.Started{Run: runNames.name(o.run), Warnings: diagnostics(b.Warnings)}}
	case runs.Result:
		e.Kind = &kediv1.Event_Result{Result: &kediv1.Result{Value: text(b.Value), Usage: usage(b.Usage)}}
	case runs.Failure:
		e.Kind = &kediv1.Event_Failure{Failure: failureOf(b)}

	case runs.ToolCall:
		e.Kind = &kediv1.Event_ToolCall{ToolCall: o.toolCall(b)}
	case runs.Approval:
		e.Kind = &kediv1.Event_ApprovalRequest{ApprovalRequest: o.approvalRequest(b)}
	case runs.HookCall:
		e.Kind = &kediv1.Event_HookRequest{HookRequest: o.hookRequest(b)}
	case runs.Withdrawn:
		e.Kind = &kediv1.Event_Withdrawn{Withdrawn: &kediv1.Withdrawn{
			Id: outward(o.run, b.ID), Attempt: int32(b.Attempt), Cause: wireCauses[b.Cause],
		}}
	case runs.Ignored:
		e.Kind = &kediv1.Event_AnswerIgnored{AnswerIgnored: &kediv1.AnswerIgnored{Id: b.ID, Attempt: int32(b.Attempt)}}
	case *kediv1.AnswerIgnored:
		e.Kind = &kediv1.Event_AnswerIgnored{AnswerIgnored: b}

	case runs.ModelUsage:
		e.Kind = &kediv1.Event_ModelUsage{ModelUsage: &kediv1.ModelUsage{
			CallId: string(b.Call), ModelRequestId: string(b.Request), Attempt: int32(b.Number), Model: text(b.Model), Usage: usage(b.Usage),
		}}
	case runs.Delta:
		e.Kind = &kediv1.Event_TextDelta{TextDelta: &kediv1.TextDelta{
			CallId: string(b.Call), ModelRequestId: string(b.Request), Attempt: int32(b.Number), Text: text(b.Text),
		}}
	case effect.Shown:
		e.Kind = &kediv1.Event_Shown{Shown: &kediv1.Shown{Text: text(b.Text)}}
	case effect.Printed:
		e.Kind = &kediv1.Event_Printed{Printed: &kediv1.Printed{Text: text(b.Text)}}
	case effect.CallStatus:
		e.Kind = &kediv1.Event_CallStatus{CallStatus: &kediv1.CallStatus{
			CallId: string(b.Call), ParentCallId: string(b.Parent), Agent: text(b.Agent), Position: position(b.Pos), State: wireCallStates[b.State],
		}}
	case effect.Message:
		e.Kind = &kediv1.Event_ModelMessage{ModelMessage: &kediv1.ModelMessage{CallId: string(b.Call), Text: text(b.Text), IsFinal: b.Final}}
	case effect.ToolOutcome:
		e.Kind = &kediv1.Event_ToolOutcome{ToolOutcome: &kediv1.ToolOutcome{
			CallId: string(b.Call), ToolCallId: outward(o.run, b.ToolCall), Tool: text(b.Tool), State: wireToolStates[b.State], Detail: text(b.Detail),
		}}
	case nil: // A later release stored it. It still takes its place in the sequence.
	default:
		return nil, fmt.Errorf("no message describes a %T", b)
	}
	return e, nil
}

func (o *origin) toolCall(call runs.ToolCall) *kediv1.ToolCall {
	return &kediv1.ToolCall{
		Id:           outward(o.run, call.ID),
		Attempt:      int32(call.Attempt),
		Tool:         call.Tool,
		Toolset:      toolsetNames.name(call.Toolset),
		Arguments:    text(call.Arguments),
		Risk:         wireRisks[call.Risk],
		Timeout:      durationpb.New(call.Timeout),
		Run:          runNames.name(o.run),
		Caller:       o.caller,
		Subject:      o.subject,
		Labels:       o.labels,
		TraceContext: call.Trace,
	}
}

func (o *origin) approvalRequest(a runs.Approval) *kediv1.ApprovalRequest {
	request := &kediv1.ApprovalRequest{
		Id:               outward(o.run, a.ID),
		ToolCallId:       outward(o.run, a.ToolCall),
		Tool:             text(a.Request.Tool),
		Description:      text(a.Request.Description),
		Arguments:        text(a.Request.Arguments),
		Risk:             wireRisks[a.Request.Risk],
		ModelReason:      text(a.Request.Reason),
		Agent:            text(a.Request.Agent),
		ParametersSchema: text(a.Parameters),
		EditError:        clip(a.EditError, messageBytes),
		ExpireTime:       timestamp(a.Expires),
		Rules:            each(a.Request.Rules, ruleMessage),
		Toolset:          toolsetNames.name(a.Request.Toolset),
		McpServer:        text(a.Request.Server),
		Run:              runNames.name(o.run),
		Caller:           o.caller,
		Subject:          o.subject,
		Labels:           o.labels,
	}
	if !o.ephemeral {
		request.Name = approvalName(o.run, string(a.ID))
	}
	return request
}

func ruleMessage(r approval.Rule) *kediv1.Rule {
	return &kediv1.Rule{Name: r.Name, Description: r.Description, Verdict: wireRuleVerdicts[r.Verdict], Problem: r.Problem}
}

func (o *origin) hookRequest(call runs.HookCall) *kediv1.HookRequest {
	e := call.Event
	request := &kediv1.HookRequest{
		Id:      outward(o.run, call.ID),
		Hook:    call.Hook,
		Point:   wireHookPoints[e.Point],
		Timeout: durationpb.New(call.Timeout),
		Run:     runNames.name(o.run),
		Subject: o.subject,
		Labels:  o.labels,

		CallId:       string(e.Call),
		ParentCallId: string(e.Parent),
		Sequence:     int32(e.Sequence),
		Agent:        e.Agent,
		Profile:      e.Profile,
		Adapter:      e.Adapter,

		Content:      e.Content,
		Tool:         e.Tool,
		ToolCallId:   outward(o.run, e.ToolCall),
		Origin:       e.Origin,
		Description:  e.Description,
		Arguments:    text(e.Arguments),
		Result:       text(e.Result),
		ErrorClass:   e.ErrorType,
		ErrorMessage: e.ErrorMessage,
		Attempt:      int32(e.Attempt),
		FailureStage: e.Stage,
	}
	if e.Seconds > 0 {
		request.Duration = durationpb.New(time.Duration(e.Seconds * float64(time.Second)))
	}
	return request
}

func usage(u runs.Usage) *kediv1.Usage {
	return &kediv1.Usage{Requests: u.Requests, InputTokens: u.Input, CachedTokens: u.Cached, OutputTokens: u.Output}
}

func invert[K, V comparable](m map[K]V) map[V]K {
	inverse := make(map[V]K, len(m))
	for key, value := range m {
		inverse[value] = key
	}
	return inverse
}
