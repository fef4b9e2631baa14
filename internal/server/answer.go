package server

import (
	"encoding/json"
	"errors"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/runs"
)

// This file reads what clients answer.

// A caller takes the messages that follow the first on a Run stream. An error ends the stream.
type caller interface {
	toolResult(*kediv1.ToolResult) error
	approvalDecision(*kediv1.ApprovalDecision) error
	hookDecision(*kediv1.HookDecision) error
	cancel(reason string) error
}

func route(c caller) func(*kediv1.RunRequest) error {
	return func(request *kediv1.RunRequest) error {
		switch kind := request.Kind.(type) {
		case *kediv1.RunRequest_ToolResult:
			return c.toolResult(kind.ToolResult)
		case *kediv1.RunRequest_ApprovalDecision:
			return c.approvalDecision(kind.ApprovalDecision)
		case *kediv1.RunRequest_HookDecision:
			return c.hookDecision(kind.HookDecision)
		case *kediv1.RunRequest_Cancel:
			return c.cancel(kind.Cancel.Reason)
		default:
			return fault.New(invalidRequest, "only the first message on Run may be a start or an attach")
		}
	}
}

func toolOutcome(result *kediv1.ToolResult) (json.RawMessage, *runs.ToolError) {
	if e := result.GetError(); e != nil {
		return nil, &runs.ToolError{
			Message: clip(e.Message, messageBytes), Class: clip(e.ClassName, lineBytes), Ancestors: e.Ancestors, ArgumentsRefused: e.ArgumentsRefused,
		}
	}
	return json.RawMessage(result.GetValue()), nil
}

// A decision is an ApprovalDecision or a DecideApprovalRequest.
type decision interface {
	GetAction() kediv1.ApprovalDecision_Action
	GetArguments() string
	GetReason() string
}

func decisionOf(d decision) approval.Decision {
	decision := approval.Decision{Reason: d.GetReason()}
	switch d.GetAction() {
	case kediv1.ApprovalDecision_ACTION_ALLOW:
		decision.Allow = true
	case kediv1.ApprovalDecision_ACTION_EDIT:
		// Never nil, or an edit that forgot its arguments would allow the original ones.
		decision.Allow, decision.Edit = true, append(json.RawMessage{}, d.GetArguments()...)
	}
	return decision
}

// hookOutcome returns a hook's decision, or how it failed.
func hookOutcome(d *kediv1.HookDecision) (decision effect.HookDecision, failure error) {
	decision.Reason = clip(d.Reason, messageBytes)
	switch d.Action {
	case kediv1.HookDecision_ACTION_CONTINUE:
		decision.Action = "continue"
	case kediv1.HookDecision_ACTION_DENY:
		decision.Action = "deny"
	case kediv1.HookDecision_ACTION_EDIT:
		decision.Action, decision.Content, decision.Arguments = "edit", d.Content, optionalJSON(d.Arguments)
	case kediv1.HookDecision_ACTION_FAIL:
		failure = errors.New(decision.Reason)
	default:
		failure = errors.New("its decision has no known action")
	}
	return decision, failure
}

func ignored(id string, attempt int32) runs.Ignored {
	return runs.Ignored{ID: clip(id, lineBytes), Attempt: int(attempt)}
}
