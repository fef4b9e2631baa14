package client

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// Risk says what a tool can do.
type Risk kediv1.Risk

// The risks. A call that is not ReadOnly runs only if a [Policy] lets it.
const (
	ReadOnly  = Risk(kediv1.Risk_RISK_READ_ONLY)
	Mutating  = Risk(kediv1.Risk_RISK_MUTATING)
	Sensitive = Risk(kediv1.Risk_RISK_SENSITIVE)
)

// String returns the name by which programs know r, such as "read_only".
func (r Risk) String() string {
	return strings.ToLower(strings.TrimPrefix(kediv1.Risk(r).String(), "RISK_"))
}

// A Policy says what becomes of a risky call. The one that applies is the first that is set of
// the tool's, its capability's, the source's, the query's, the [Input]'s and the program's.
type Policy = kediv1.Policy

// The policies.
const (
	PolicyDeny  = kediv1.Policy_POLICY_DENY
	PolicyAsk   = kediv1.Policy_POLICY_ASK
	PolicyAllow = kediv1.Policy_POLICY_ALLOW
)

// An Approver decides a risky call. It may be called concurrently, and ctx ends if the request is
// withdrawn. An error cancels the run.
type Approver func(ctx context.Context, request *ApprovalRequest) (Decision, error)

// An ApprovalRequest is a call that waits for a [Decision].
type ApprovalRequest struct {
	ID, ToolCallID    string
	Tool, Description string
	Risk              Risk
	// Arguments are exactly what the tool gets if the call is allowed.
	Arguments json.RawMessage
	// Parameters is the JSON Schema that an edit must meet.
	Parameters json.RawMessage
	// Reason is why the model says it wants the call. It authorises nothing.
	Reason string
	// Agent names the subagent that makes the call, if one does.
	Agent string

	Run, Subject string
	Labels       map[string]string

	// Refusals lists the approver's earlier edits of this call. To repeat one cancels the run.
	Refusals []Refusal
}

// A Refusal is an edit that the daemon did not accept.
type Refusal struct {
	Edit   json.RawMessage
	Reason string
}

// Decode stores the arguments in v, usually the struct that the tool takes.
func (r *ApprovalRequest) Decode(v any) error { return decode(r.Arguments, v) }

// A Decision answers an [ApprovalRequest] or a hook. The zero Decision denies.
type Decision struct {
	allow, edited bool
	edit          any
	reason        string
}

// Allow lets a call go on as it is.
func Allow() Decision { return Decision{allow: true} }

// Deny stops a call, and tells the model why.
func Deny(reason string) Decision { return Decision{reason: reason} }

// Edit lets a call go on with v in place of all its arguments. For a prompt, v is a string.
func Edit(v any) Decision { return Decision{edited: true, edit: v} }

// approve puts a request to the approver.
func (r *run) approve(ctx context.Context, request *kediv1.ApprovalRequest) *kediv1.RunRequest {
	decision, err := guard(func() (*kediv1.ApprovalDecision, error) { return r.decide(ctx, request) })
	if err != nil {
		if ctx.Err() == nil {
			r.cancel(fmt.Errorf("approving %s: %w", request.Tool, err))
		}
		return nil
	}
	decision.Id = request.Id
	return &kediv1.RunRequest{Kind: &kediv1.RunRequest_ApprovalDecision{ApprovalDecision: decision}}
}

func (r *run) decide(ctx context.Context, request *kediv1.ApprovalRequest) (*kediv1.ApprovalDecision, error) {
	if r.input.Approver == nil {
		return &kediv1.ApprovalDecision{Action: kediv1.ApprovalDecision_ACTION_DENY, Reason: "there is nobody to ask"}, nil
	}
	refusals := r.refusals(request)
	decision, err := r.input.Approver(ctx, &ApprovalRequest{
		ID:          request.Id,
		ToolCallID:  request.ToolCallId,
		Tool:        request.Tool,
		Description: request.Description,
		Risk:        Risk(request.Risk),
		Arguments:   json.RawMessage(request.Arguments),
		Parameters:  json.RawMessage(request.ParametersSchema),
		Reason:      request.Reason,
		Agent:       request.Agent,
		Run:         request.Run,
		Subject:     request.Subject,
		Labels:      request.Labels,
		Refusals:    slices.Clone(refusals),
	})
	switch {
	case err != nil:
		return nil, err
	case decision.allow:
		return &kediv1.ApprovalDecision{Action: kediv1.ApprovalDecision_ACTION_ALLOW}, nil
	case !decision.edited:
		return &kediv1.ApprovalDecision{Action: kediv1.ApprovalDecision_ACTION_DENY, Reason: prose(decision.reason)}, nil
	}

	edit, err := encode(decision.edit)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(refusals, func(r Refusal) bool { return string(r.Edit) == edit }); i >= 0 {
		return nil, fmt.Errorf("the approver repeated an edit that was refused: %s", refusals[i].Reason)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.edits[request.Id] = append(refusals, Refusal{Edit: json.RawMessage(edit)})
	return &kediv1.ApprovalDecision{Action: kediv1.ApprovalDecision_ACTION_EDIT, Arguments: edit}, nil
}

// refusals returns the edits of a request that came back, the last with the reason that it brought.
func (r *run) refusals(request *kediv1.ApprovalRequest) []Refusal {
	r.mu.Lock()
	defer r.mu.Unlock()
	edits := r.edits[request.Id]
	if request.EditError == "" || len(edits) == 0 {
		return nil
	}
	edits[len(edits)-1].Reason = request.EditError
	return edits
}
