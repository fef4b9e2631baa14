package server

import (
	"encoding/json"
	"errors"
	"strings"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/runs"
)

// An exchange joins a Run stream to its run. The subject and labels stay here, out of the
// program's reach.
type exchange struct {
	stream  kediv1.RunService_RunServer
	run     *runs.Run
	subject string
	labels  map[string]string
}

// outward makes an ID unique across runs, as an idempotency key must be.
func (x *exchange) outward(id effect.ID) string {
	if id == "" {
		return ""
	}
	return x.run.ID() + ":" + string(id)
}

// inward undoes outward. An ID that is not this run's gives one that matches no request.
func (x *exchange) inward(id string) effect.ID {
	if run, place, _ := strings.Cut(id, ":"); run == x.run.ID() {
		return effect.ID(place)
	}
	return ""
}

// listen hands the client's messages to the run, and returns the error that ends them.
func (x *exchange) listen() error {
	for {
		request, err := x.stream.Recv()
		if err != nil {
			return err
		}
		switch kind := request.Kind.(type) {
		case *kediv1.RunRequest_ToolResult:
			x.toolResult(kind.ToolResult)
		case *kediv1.RunRequest_ApprovalDecision:
			x.approvalDecision(kind.ApprovalDecision)
		case *kediv1.RunRequest_HookDecision:
			x.hookDecision(kind.HookDecision)
		case *kediv1.RunRequest_Cancel:
			cause := fault.New(fault.Cancelled, "the caller cancelled the run")
			if reason := kind.Cancel.Reason; reason != "" {
				cause.Message += ": " + reason
			}
			return cause
		default:
			return fault.New(invalidRequest, "only the first message on Run may be a start")
		}
	}
}

func (x *exchange) toolResult(result *kediv1.ToolResult) {
	var failure *runs.ToolError
	if e := result.GetError(); e != nil {
		failure = &runs.ToolError{Message: clip(e.Message, messageBytes), Class: clip(e.ClassName, lineBytes), Ancestors: e.Ancestors}
	}
	if !x.run.AnswerTool(x.inward(result.Id), int(result.Attempt), json.RawMessage(result.GetValue()), failure) {
		x.ignore(result.Id, result.Attempt)
	}
}

func (x *exchange) approvalDecision(d *kediv1.ApprovalDecision) {
	decision := approval.Decision{Reason: d.Reason}
	switch d.Action {
	case kediv1.ApprovalDecision_ACTION_ALLOW:
		decision.Allow = true
	case kediv1.ApprovalDecision_ACTION_EDIT:
		// Never nil, or an edit that forgot its arguments would allow the original ones.
		decision.Allow, decision.Edit = true, append(json.RawMessage{}, d.Arguments...)
	}
	if !x.run.AnswerApproval(x.inward(d.Id), decision) {
		x.ignore(d.Id, 0)
	}
}

func (x *exchange) hookDecision(d *kediv1.HookDecision) {
	decision := effect.HookDecision{Reason: clip(d.Reason, messageBytes)}
	var failure error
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
	if !x.run.AnswerHook(x.inward(d.Id), decision, failure) {
		x.ignore(d.Id, 0)
	}
}

func (x *exchange) ignore(id string, attempt int32) {
	x.run.Ignore(runs.Ignored{ID: clip(id, lineBytes), Attempt: int(attempt)})
}
