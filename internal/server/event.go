package server

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/runs"
)

var (
	wireRisks      = invert(risks)
	wireHookPoints = invert(hookPoints)
	wireCauses     = map[runs.Cause]kediv1.Withdrawn_Cause{
		runs.TimedOut:  kediv1.Withdrawn_CAUSE_TIMED_OUT,
		runs.Expired:   kediv1.Withdrawn_CAUSE_EXPIRED,
		runs.Abandoned: kediv1.Withdrawn_CAUSE_ABANDONED,
	}
	wireCallStates = map[effect.CallState]kediv1.CallStatus_State{
		effect.CallStarted:   kediv1.CallStatus_STATE_STARTED,
		effect.CallCompleted: kediv1.CallStatus_STATE_COMPLETED,
		effect.CallFailed:    kediv1.CallStatus_STATE_FAILED,
		effect.CallCancelled: kediv1.CallStatus_STATE_CANCELLED,
	}
	wireToolStates = map[effect.ToolState]kediv1.ToolOutcome_State{
		effect.ToolSucceeded: kediv1.ToolOutcome_STATE_SUCCEEDED,
		effect.ToolDenied:    kediv1.ToolOutcome_STATE_DENIED,
		effect.ToolCorrected: kediv1.ToolOutcome_STATE_CORRECTED,
	}
)

// send puts one of the run's events on the stream.
func (x *exchange) send(event runs.Event) error {
	e := &kediv1.Event{Sequence: event.Sequence, Time: timestamppb.New(event.Time)}
	switch b := event.Body.(type) {
	case runs.Started:
		e.Kind = &kediv1.Event_Started{Started: &kediv1.Started{Run: runName(x.run), Warnings: diagnostics(b.Warnings)}}
	case runs.Result:
		e.Kind = &kediv1.Event_Result{Result: &kediv1.Result{Value: text(b.Value), Usage: usage(b.Usage)}}
	case runs.Failure:
		e.Kind = &kediv1.Event_Failure{Failure: failureOf(b)}

	case runs.ToolCall:
		e.Kind = &kediv1.Event_ToolCall{ToolCall: x.toolCall(b)}
	case runs.Approval:
		e.Kind = &kediv1.Event_ApprovalRequest{ApprovalRequest: x.approvalRequest(b)}
	case runs.HookCall:
		e.Kind = &kediv1.Event_HookRequest{HookRequest: x.hookRequest(b)}
	case runs.Withdrawn:
		e.Kind = &kediv1.Event_Withdrawn{Withdrawn: &kediv1.Withdrawn{
			Id: x.outward(b.ID), Attempt: int32(b.Attempt), Cause: wireCauses[b.Cause],
		}}
	case runs.Ignored:
		e.Kind = &kediv1.Event_AnswerIgnored{AnswerIgnored: &kediv1.AnswerIgnored{Id: b.ID, Attempt: int32(b.Attempt)}}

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
			CallId: string(b.Call), ToolCallId: x.outward(b.ToolCall), Tool: text(b.Tool), State: wireToolStates[b.State], Detail: text(b.Detail),
		}}
	default:
		return fmt.Errorf("no message describes a %T", b)
	}
	return x.stream.Send(e)
}

func (x *exchange) toolCall(call runs.ToolCall) *kediv1.ToolCall {
	return &kediv1.ToolCall{
		Id:        x.outward(call.ID),
		Attempt:   int32(call.Attempt),
		Tool:      call.Tool,
		Arguments: text(call.Arguments),
		Risk:      wireRisks[call.Risk],
		Timeout:   durationpb.New(call.Timeout),
		Run:       runName(x.run),
		Subject:   x.subject,
		Labels:    x.labels,
	}
}

func (x *exchange) approvalRequest(a runs.Approval) *kediv1.ApprovalRequest {
	return &kediv1.ApprovalRequest{
		Id:               x.outward(a.ID),
		ToolCallId:       x.outward(a.ToolCall),
		Tool:             text(a.Request.Tool),
		Description:      text(a.Request.Description),
		Arguments:        text(a.Request.Arguments),
		Risk:             wireRisks[a.Request.Risk],
		Reason:           text(a.Request.Reason),
		Agent:            text(a.Request.Agent),
		ParametersSchema: text(a.Parameters),
		EditError:        clip(a.EditError, messageBytes),
		ExpireTime:       timestamppb.New(a.Expires),
		Run:              runName(x.run),
		Subject:          x.subject,
		Labels:           x.labels,
	}
}

func (x *exchange) hookRequest(call runs.HookCall) *kediv1.HookRequest {
	e := call.Event
	request := &kediv1.HookRequest{
		Id:      x.outward(call.ID),
		Hook:    call.Hook,
		Point:   wireHookPoints[e.Point],
		Timeout: durationpb.New(call.Timeout),
		Run:     runName(x.run),
		Subject: x.subject,
		Labels:  x.labels,

		CallId:       string(e.Call),
		ParentCallId: string(e.Parent),
		Sequence:     int32(e.Sequence),
		Agent:        e.Agent,
		Profile:      e.Profile,
		Adapter:      e.Adapter,

		Content:      e.Content,
		Tool:         e.Tool,
		ToolCallId:   x.outward(e.ToolCall),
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
