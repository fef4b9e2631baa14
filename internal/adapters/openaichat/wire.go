package openaichat

import (
	"encoding/json"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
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

// A fragment is a part of the assistant's turn.
type fragment struct {
	reasoning
	Content   content
	Refusal   string
	ToolCalls []callFragment `json:"tool_calls"`
}

// reasoning is not OpenAI's, but some servers want theirs back: DeepSeek the one, OpenRouter the other.
type reasoning struct {
	Content string            `json:"reasoning_content,omitempty"`
	Details []json.RawMessage `json:"reasoning_details,omitempty"`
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
		return unquote(data, (*string)(c))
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
		return unquote(data, (*string)(a))
	}
	*a = arguments(data)
	return nil
}

func unquote(data []byte, text *string) error {
	return jsonv2.Unmarshal(data, text, jsontext.AllowInvalidUTF8(true))
}
