// Package effect is the only way from a run to the world.
//
// A run starts effects and learns of their completions one at a time. Given the same completions
// in the same order it does the same things, so a Host that records them can replay the run.
package effect

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/identity"
)

// A Host carries out the effects of one run. The run calls it from one goroutine at a time.
type Host interface {
	// Start begins an effect and returns at once. Even a refusal arrives through Next.
	Start(Effect)
	// Abandon says that nothing waits for an effect any more. Its completion is ignored.
	Abandon(ID)
	// Next waits for a started effect to complete. An error ends the run.
	Next(ctx context.Context) (Completion, error)
	// Emit reports an event and returns at once.
	Emit(Event)
	// Uphold is given a verdict as it is today, and returns at once with the one that stands:
	// the same, unless the run is being replayed.
	Uphold(Verdict) Verdict
}

// A Verdict is a judgement of kedid's own that another release or configuration might make otherwise.
type Verdict struct {
	// Subject and Input are what was judged, such as a tool's name and its arguments.
	Subject string
	Input   []byte

	// Refusal says what is wrong with Input, and is empty if nothing is.
	Refusal string
	// Value is the canonical form of valid arguments.
	Value json.RawMessage
	// Ceiling is the most that the ceilings permit a call.
	Ceiling approval.Ruling
}

// An ID is made from a place in the run's tree of tasks, such as "1.2-3". It is unique within
// the run, and the same whenever the run is replayed.
type ID string

// An Effect is a Request, and where in the program it was made.
type Effect struct {
	ID ID
	// Call is the innermost call that it is part of, if any.
	Call    ID
	Pos     diag.Pos
	Request Request
}

// A Request is one of the pointer types below. Each says which field of a Completion answers it.
type Request interface{ request() }

type (
	// Generate is one try of one model request. It gives Reply, or fails with a *model.Error.
	Generate struct {
		Call ID
		// Attempt counts the tries of this request from 1.
		Attempt int
		Request *model.Request
		// Prompt is the program's own part in Request, the same for every request of a call.
		Prompt *Prompt
	}

	// ToolCall is one attempt at an approved call of a tool that is not the program's own.
	// It gives Result. It fails with ErrTimeout, or with a *fault.Error: of reason ToolFailed,
	// with the error's classes if it has any, when the tool's body failed, or of reason
	// InvalidArguments when its client refused them.
	ToolCall struct {
		// ID is the same for every attempt, and so serves as an idempotency key.
		ID      ID
		Attempt int
		Tool    string
		// Connection names the Connect effect of the tool's MCP server, or is empty for a client's tool.
		Connection ID
		// Server is the operator's name for that server.
		Server string
		// Toolset names the shared hosts that serve a client's tool, or is empty for the run's caller.
		// Schema names the definition against which Arguments were validated.
		Toolset, Schema string
		Arguments       json.RawMessage
		Risk            approval.Risk
		// Declared is as in approval.Source.
		Declared *approval.Risk
		// Approver is the person who agreed to the call, if one did.
		Approver *identity.Identity
		// Timeout is zero for the host's default.
		Timeout time.Duration
	}

	// Approval asks a person about a tool call. It gives Decision; expiry is a denial.
	Approval struct {
		// ID stays the same when the request is put again because of an EditError.
		ID       ID
		ToolCall ID
		Request  approval.Request
		// Parameters is the JSON Schema that an edit must meet.
		Parameters json.RawMessage
		// EditError says why the last answer to this request was refused, if one was.
		EditError string
	}

	// HookCall runs a hook that the client hosts. It gives Result: a HookDecision as JSON.
	HookCall struct {
		Hook string
		// Event is a HookEvent as JSON.
		Event   json.RawMessage
		Timeout time.Duration
	}

	// Connect opens an MCP server, and gives its Tools and Server. The connection lasts until the
	// effect is abandoned, which may be after it has completed, or until the run ends.
	Connect struct{ Server Server }

	// Timer completes after a time.
	Timer struct{ Duration time.Duration }
)

func (*Generate) request() {}
func (*ToolCall) request() {}
func (*Approval) request() {}
func (*HookCall) request() {}
func (*Connect) request()  {}
func (*Timer) request()    {}

// A Prompt is what a program asks of a model, without the wording and schemas that kedid adds.
type Prompt struct {
	Text        string
	Blanks      []string
	Attachments []model.Attachment
}

// A Server is an MCP server. One with only a Name is the operator's server of that name.
type Server struct {
	Name string `json:"name,omitempty"`
	// Transport is stdio, http or sse.
	Transport string            `json:"transport,omitempty"`
	Command   string            `json:"command,omitempty"`
	Args      []string          `json:"args,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	Dir       string            `json:"cwd,omitempty"`
	URL       string            `json:"url,omitempty"`
	Headers   map[string]string `json:"headers,omitempty"`
}

// Normalized checks s, settles its transport, and drops the fields of other transports.
func (s Server) Normalized() (Server, error) {
	switch {
	case s.Transport == "streamable-http", s.Transport == "" && s.Command == "" && s.URL != "":
		s.Transport = "http"
	case s.Transport == "" && s.Command != "":
		s.Transport = "stdio"
	}
	switch {
	case s.Transport == "" && s.Name != "":
		return Server{Name: s.Name}, nil
	case s.Transport == "stdio" && s.Command != "":
		s.URL, s.Headers = "", nil
	case (s.Transport == "http" || s.Transport == "sse") && s.URL != "":
		s.Command, s.Args, s.Env, s.Dir = "", nil, nil, ""
	default:
		return s, errors.New("an MCP server needs a command for the transport stdio, a url for http or sse, or else only a name")
	}
	return s, nil
}

// Equal reports whether s and other are the same server.
func (s Server) Equal(other Server) bool {
	return s.Name == other.Name && s.Transport == other.Transport && s.Command == other.Command &&
		s.Dir == other.Dir && s.URL == other.URL &&
		slices.Equal(s.Args, other.Args) && maps.Equal(s.Env, other.Env) && maps.Equal(s.Headers, other.Headers)
}

// ErrTimeout is a ToolCall or HookCall that was sent and not answered: it may or may not have run.
var ErrTimeout = errors.New("no answer in time")

// A Completion is how an effect ended: with Err, or with the field that its Request names.
type Completion struct {
	ID ID
	// Time becomes the run's clock.
	Time time.Time

	Reply    *model.Reply
	Result   json.RawMessage
	Decision approval.Decision
	Tools    []model.Tool
	// Server is the operator's name for an MCP server, and is empty for one that they do not list.
	Server string
	Err    error
}
