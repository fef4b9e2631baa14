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
	// Name is what [Client.Decide] takes. It is empty in an ephemeral run.
	Name              string
	ID, ToolCallID    string
	Tool, Description string
	Risk              Risk
	// Arguments are exactly what the tool gets if the call is allowed.
	Arguments json.RawMessage
	// Parameters is the JSON Schema that an edit must meet.
	Parameters json.RawMessage
	// ModelReason is why the model says it wants the call. It authorises nothing.
	ModelReason string
	// Agent names the subagent that makes the call, if one does.
	Agent string
	// Rules are the operator's that bear on the call. Whoever answers must satisfy them all.
	Rules []*kediv1.Rule

	// Toolset or MCPServer names what serves the tool. With neither, the caller or its program does.
	Toolset, MCPServer string
	// Caller names whoever started the Run. Subject and Labels are only their word.
	Run, Caller, Subject string
	Labels               map[string]string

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
	allow, edited, abstain bool
	edit                   any
	reason, decider        string
}

// Allow lets a call go on as it is.
func Allow() Decision { return Decision{allow: true} }

// Deny stops a call, and tells the model why.
func Deny(reason string) Decision { return Decision{reason: reason} }

// Edit lets a call go on with v in place of all its arguments. For a prompt, v is a string.
func Edit(v any) Decision { return Decision{edited: true, edit: v} }

// Abstain leaves an approval request open for someone else. Where nobody else can answer, as in a
// hook or an ephemeral run, it denies.
func Abstain() Decision { return Decision{abstain: true, reason: nobody} }

const nobody = "there is nobody to ask"

// AwaitReviewer is an [Approver] that leaves every request to [Client.Review] or [Client.Decide].
func AwaitReviewer(context.Context, *ApprovalRequest) (Decision, error) { return Abstain(), nil }

// By returns d with the name of who decided, for an approval's record.
func (d Decision) By(decider string) Decision {
	d.decider = decider
	return d
}

// Because returns d with a reason, for an approval's record.
func (d Decision) Because(reason string) Decision {
	d.reason = reason
	return d
}

func (d Decision) message() (m *kediv1.ApprovalDecision, err error) {
	m = &kediv1.ApprovalDecision{Action: kediv1.ApprovalDecision_ACTION_DENY, Reason: prose(d.reason), Decider: prose(d.decider)}
	switch {
	case d.allow:
		m.Action = kediv1.ApprovalDecision_ACTION_ALLOW
	case d.edited:
		m.Action = kediv1.ApprovalDecision_ACTION_EDIT
		m.Arguments, err = encode(d.edit)
	}
	return m, err
}

// approve puts a request to the run's approver. It returns nil if that gives no answer.
func (r *run) approve(ctx context.Context, request *kediv1.ApprovalRequest) *kediv1.RunRequest {
	ctx, withdraw := context.WithCancel(ctx)
	defer withdraw()
	defer context.AfterFunc(r.caller, withdraw)() // A caller that detaches does not wait for a person.

	var decision *kediv1.ApprovalDecision
	var err error
	refusals := r.refusals(request)
	if r.input.Approver != nil {
		decision, err = ask(ctx, r.input.Approver, request, refusals)
	}
	switch {
	case ctx.Err() != nil:
		return nil
	case err != nil:
		r.cancel(fmt.Errorf("approving %s: %w", request.Tool, err))
		return nil
	case decision == nil && r.input.Approver != nil && request.Name != "":
		return nil
	case decision == nil:
		decision = &kediv1.ApprovalDecision{Action: kediv1.ApprovalDecision_ACTION_DENY, Reason: nobody}
	case decision.Action == kediv1.ApprovalDecision_ACTION_EDIT:
		r.mu.Lock()
		defer r.mu.Unlock()
		r.edits[request.Id] = append(refusals, Refusal{Edit: json.RawMessage(decision.Arguments)})
	}
	decision.Id = request.Id
	return &kediv1.RunRequest{Kind: &kediv1.RunRequest_ApprovalDecision{ApprovalDecision: decision}}
}

// ask returns an approver's decision, or nil if it abstains or fails.
func ask(ctx context.Context, approver Approver, request *kediv1.ApprovalRequest, refusals []Refusal) (*kediv1.ApprovalDecision, error) {
	return guard(func() (*kediv1.ApprovalDecision, error) {
		decision, err := approver(ctx, &ApprovalRequest{
			Name:        request.Name,
			ID:          request.Id,
			ToolCallID:  request.ToolCallId,
			Tool:        request.Tool,
			Description: request.Description,
			Risk:        Risk(request.Risk),
			Arguments:   json.RawMessage(request.Arguments),
			Parameters:  json.RawMessage(request.ParametersSchema),
			ModelReason: request.ModelReason,
			Agent:       request.Agent,
			Rules:       request.Rules,
			Toolset:     request.Toolset,
			MCPServer:   request.McpServer,
			Run:         request.Run,
			Caller:      request.Caller,
			Subject:     request.Subject,
			Labels:      request.Labels,
			Refusals:    slices.Clone(refusals),
		})
		if err != nil || decision.abstain {
			return nil, err
		}
		message, err := decision.message()
		if err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(refusals, func(r Refusal) bool { return string(r.Edit) == message.Arguments }); i >= 0 {
			return nil, fmt.Errorf("the approver repeated an edit that was refused: %s", refusals[i].Reason)
		}
		return message, nil
	})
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
