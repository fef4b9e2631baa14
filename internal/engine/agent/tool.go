package agent

import (
	"encoding/json"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/identity"
)

// A Callable is a tool's body, a hook or a handler, wherever it lives: in Kedi, in Python, in the
// client or on an MCP server. Implementations must be comparable, and equal if they run the same code.
//
// Call runs in the current task, and may block it.
type Callable interface {
	Call(Invocation) (json.RawMessage, error)
}

// An Invocation is one entry into a Callable.
type Invocation struct {
	// Runtime lets a Callable that many runs share make effects in this one.
	Runtime *Runtime
	// Input is a tool's valid arguments, an effect.HookEvent or a HandlerRequest.
	Input json.RawMessage

	// The rest is set for a tool's body. ID is the same for each Attempt, which counts from 1.
	ID      effect.ID
	Attempt int
	Risk    approval.Risk
	// Approver is the person who agreed to the call, if one did.
	Approver *identity.Identity
}

// A Tool is something that a model may call. It is not changed once made.
type Tool struct {
	Name, Description string
	// Parameters is the JSON Schema of the arguments.
	Parameters json.RawMessage
	// Validate returns the arguments in their one canonical form, with defaults filled in.
	// It refuses them with types.Violations; any other error fails the call.
	Validate func(arguments json.RawMessage) (json.RawMessage, error)
	// Body returns the result as JSON. An error of reason InvalidResult says that the body itself
	// succeeded. Any other is the body's, and its classes decide what becomes of it.
	Body Callable
	// Source says who serves Body.
	Source approval.Source

	Risk approval.Risk
	// Classify, if set, may find a higher risk in valid arguments.
	Classify func(arguments json.RawMessage) (approval.Risk, error)
	// Policy, if set, comes before any capability's or the agent's.
	Policy *approval.Policy
	// AlwaysAsk puts every call to a person, whatever the program's policies say.
	AlwaysAsk bool

	Retries int
	// RetryOn names the exception classes to retry. Nil is all of them, and empty is none.
	RetryOn []string
	// Idempotent says that an attempt whose outcome is unknown may be repeated.
	Idempotent bool
	// Sequential keeps a call from overlapping the others of its reply.
	Sequential bool
	// Forgiving sends every failure of the body back to the model, whatever its class.
	Forgiving bool
	// Uncharged keeps calls off the attempt budget.
	Uncharged bool
	// Inline results are for the model to read whole, and become artifacts only if they must.
	Inline bool
	// MCP marks a tool of an MCP server.
	MCP bool
}

// A HandlerRequest is the input of an approval handler. Its JSON names are those that programs use.
type HandlerRequest struct {
	Tool           string          `json:"tool_name"`
	Description    string          `json:"description"`
	Arguments      json.RawMessage `json:"arguments"`
	Risk           approval.Risk   `json:"risk"`
	Reason         string          `json:"reason,omitempty"`
	ReasonsEnabled bool            `json:"tool_reason_enabled"`
	Adapter        string          `json:"adapter_shortname"`
}

// A HandlerDecision is the output of an approval handler.
type HandlerDecision struct {
	// Action is "allow", "edit" or "deny". Anything else fails the call.
	Action    string          `json:"action"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Reason    string          `json:"reason,omitempty"`
}

// A Hook runs at one point of a call. It takes an effect.HookEvent and gives an effect.HookDecision.
type Hook struct {
	Point   effect.HookPoint
	Handler Callable
	// Enforced hooks also run in subagents. A client's hook cannot be switched off by the program.
	Enforced, Client bool
}
