package modeltest

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// finalResult is the tool through which a typed reply is given when other tools are on offer.
const finalResult = "final_result"

// A Request is one that the server received.
type Request struct {
	Header http.Header
	Body   json.RawMessage

	Model    string
	Stream   bool
	Messages []Message
	// Text is every string in the messages' contents and tool calls, one to a line.
	Text string
	// Tools names those on offer.
	Tools []string
	// Schemas is the JSON of the output schema and of the tools.
	Schemas string

	output       *schema // What a typed reply must be, if one is wanted.
	outputIsTool bool
}

// A Message is one of a Request's.
type Message struct {
	// Role is system, user, assistant or tool.
	Role string
	// Text is the content, or every string in its parts.
	Text string
}

type schema struct {
	Properties map[string]json.RawMessage
}

func parseRequest(header http.Header, body []byte) (Request, error) {
	var raw struct {
		Format json.RawMessage `json:"response_format"`
		Tools  json.RawMessage
	}
	if err := json.Unmarshal(body, &raw); err != nil {
		return Request{}, err
	}
	var wire struct {
		Model    string
		Stream   bool
		Messages []struct {
			Role    string
			Content any
			Calls   any `json:"tool_calls"`
		}
		Format struct {
			JSONSchema struct{ Schema *schema } `json:"json_schema"`
		} `json:"response_format"`
		Tools []struct {
			Function struct {
				Name       string
				Parameters *schema
			}
		}
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return Request{}, err
	}

	r := Request{
		Header: header, Body: body, Model: wire.Model, Stream: wire.Stream,
		Schemas: string(raw.Format) + string(raw.Tools),
		output:  wire.Format.JSONSchema.Schema,
	}
	var lines []string
	for _, m := range wire.Messages {
		content := appendStrings(nil, m.Content)
		r.Messages = append(r.Messages, Message{m.Role, strings.Join(content, "\n")})
		lines = appendStrings(append(lines, content...), m.Calls)
	}
	r.Text = strings.Join(lines, "\n")
	for _, tool := range wire.Tools {
		r.Tools = append(r.Tools, tool.Function.Name)
		if tool.Function.Name == finalResult && r.output == nil {
			r.output, r.outputIsTool = tool.Function.Parameters, true
		}
	}
	return r, nil
}

func appendStrings(found []string, v any) []string {
	switch v := v.(type) {
	case string:
		found = append(found, v)
	case []any:
		for _, item := range v {
			found = appendStrings(found, item)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			found = appendStrings(found, v[key])
		}
	}
	return found
}
