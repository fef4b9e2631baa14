package openaichat

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/kedid/kedid/internal/adapters/httpcall"
	"github.com/kedid/kedid/internal/engine/fault"
)

// A chunk is an event of a stream, or a whole reply: a stream of one.
type chunk struct {
	Choices []struct {
		Message, Delta *fragment
		FinishReason   string `json:"finish_reason"`
	}
	Usage *struct {
		Input   *int64 `json:"prompt_tokens"`
		Output  int64  `json:"completion_tokens"`
		Details struct {
			Cached int64 `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	}
	Error  any
	Object string
}

// A fragment is a part of the assistant's turn. Reasoning has fields of its own, which we skip.
type fragment struct {
	Content   content
	Refusal   string
	ToolCalls []callFragment `json:"tool_calls"`
}

type callFragment struct {
	Index    int
	ID       string
	Function struct {
		Name      string
		Arguments arguments
	}
}

// content is a string, or from some servers a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Type, Text string }
	err := json.Unmarshal(data, &parts)
	var text strings.Builder
	for _, part := range parts {
		if part.Type == "text" {
			text.WriteString(part.Text)
		}
	}
	*c = content(text.String())
	return err
}

// arguments are JSON in a string, or from some servers the JSON itself.
type arguments string

func (a *arguments) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(a))
	}
	*a = arguments(data)
	return nil
}

// A problem is a server's account of a failure.
type problem struct {
	Message, Type string
	Code          any // A name, or an HTTP status.
}

// parseProblem reads {"error": {...}}, {"error": "..."}, the inner object alone, or plain text.
func parseProblem(body []byte) problem {
	var outer struct {
		problem
		Error json.RawMessage
	}
	// Whatever has another form is left empty.
	_ = json.Unmarshal(body, &outer)
	_ = json.Unmarshal(outer.Error, &outer.problem)
	_ = json.Unmarshal(outer.Error, &outer.Message)
	outer.Message = cmp.Or(outer.Message, string(body))
	return outer.problem
}

// reason returns what p says of itself, or else the given reason.
func (p problem) reason(otherwise fault.Reason) fault.Reason {
	switch {
	case p.Type == "insufficient_quota", p.Code == "insufficient_quota":
		return fault.ModelFailed // A 429, but waiting brings no money.
	case p.Code == "content_filter", p.Code == "content_policy_violation":
		return fault.ModelRefused
	default:
		return otherwise
	}
}

// reasonInReply is for a problem that came with the status 200, and so after the request was accepted.
func (p problem) reasonInReply() fault.Reason {
	if status, ok := p.Code.(float64); ok && status >= 400 && status < 600 {
		return p.reason(httpcall.Reason(int(status), nil))
	}
	if p.Type == "invalid_request_error" {
		return p.reason(fault.ModelFailed)
	}
	return p.reason(fault.ModelUnavailable)
}
