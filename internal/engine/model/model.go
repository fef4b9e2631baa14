// Package model is what the engine asks of a provider, in no provider's terms.
package model

import (
	"context"
	"encoding/json"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
)

// A Provider answers requests. It never retries: the agent loop does, so that budgets count each try.
type Provider interface {
	// Generate is safe for concurrent use, and leaves the request unchanged. If onDelta is not nil,
	// it gets the reply's text as that arrives. A failure is an *Error, or the context's error.
	Generate(ctx context.Context, request *Request, onDelta func(text string)) (*Reply, error)
}

// A Reviewer is a Provider that can tell, with no request, how it would fare with a schema.
type Reviewer interface {
	// Review looks at the request's Model, Tools and Output. A model that it does not know is a caveat too.
	Review(request *Request) []Caveat
}

// A Caveat is something in a schema that a provider cannot enforce, or will refuse.
type Caveat struct {
	// Tool names the tool whose parameters are meant, or is empty for the output.
	Tool string
	Text string
}

// A Request asks for the next turn of a conversation.
type Request struct {
	// Model is "provider:name", or empty for the daemon's default. A Provider gets the name alone.
	Model        string
	Instructions string
	Messages     []Message
	Tools        []Tool
	// Output is the JSON Schema of an object that the answer must be, or nil for plain text.
	// However the provider is asked for it, the answer arrives as the reply's Text.
	Output json.RawMessage
	// Effort is minimal, low, medium, high or xhigh; or empty.
	Effort string
	// Settings holds what the program set for the provider, such as temperature and max_tokens.
	Settings map[string]json.RawMessage
}

// A Role says whose turn a message is.
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	// Tools is the turn that answers each call of the assistant's, in order.
	Tools Role = "tools"
)

// A Message is one turn.
type Message struct {
	Role Role
	// Attachments precede the Text of a User turn.
	Attachments []Attachment
	Text        string
	Calls       []ToolCall
	Results     []ToolResult
	// Native is set in some Assistant turns. It must be stored with the turn, and dropped if that is rewritten.
	Native *Native `json:",omitempty"`
}

// Native is an assistant's turn in its provider's own form, with the reasoning and the signatures
// that the provider wants back.
type Native struct {
	// Provider and Model made it, and no other is sent it.
	Provider, Model string
	// Data is opaque to all but the adapter.
	Data []byte
}

// An Attachment is a value that a prompt refers to by ID.
type Attachment struct {
	ID string
	// MediaType is text/*, application/json, application/pdf or image/*.
	MediaType string
	Data      []byte
}

// A Tool is offered to the model.
type Tool struct {
	Name, Description string
	// Parameters is the JSON Schema of an object.
	Parameters json.RawMessage
}

// A ToolCall is the model's wish to call a tool.
type ToolCall struct {
	// ID is unique within its message, and means something only to the provider.
	ID   string
	Name string
	// Arguments is the text as the model wrote it, which may not be JSON. None at all is "{}".
	Arguments string
}

// A ToolResult answers a ToolCall.
type ToolResult struct {
	CallID, Name string
	Text         string
	Failed       bool
}

// A Reply is a whole turn of the assistant's: one that was neither cut short nor refused.
type Reply struct {
	Message Message
	// Usage is nil if the provider did not report it.
	Usage *Usage
}

// Usage counts tokens. Input includes Cached.
type Usage struct{ Input, Cached, Output int64 }

// An Error is a request that got no usable reply. Its message never holds a credential.
type Error struct {
	// Reason is UnknownModel, Unsupported, or one that begins with Model.
	// Only ModelUnavailable is worth another try.
	Reason  fault.Reason
	Message string
	// RetryAfter is the wait that the provider asked for, if it did.
	RetryAfter time.Duration
	// Usage is set if the failed request was paid for.
	Usage *Usage
}

func (e *Error) Error() string { return e.Message }
