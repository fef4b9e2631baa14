package telemetry

import (
	"encoding/json"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"

	"github.com/kedid/kedid/internal/engine/model"
)

// Spans wait in memory to be exported, so all that a caller chooses is cut to size.
const (
	maxNameBytes    = 128
	maxContentBytes = 64 << 10
)

// The attributes that the conventions do not have.
const (
	runKey       = attribute.Key("kedi.run")
	tenantKey    = attribute.Key("kedi.tenant")
	attemptKey   = attribute.Key("kedi.attempt")
	toolsetKey   = attribute.Key("kedi.toolset")
	riskKey      = attribute.Key("kedi.risk")
	outcomeKey   = attribute.Key("kedi.outcome")
	argumentsKey = attribute.Key("kedi.arguments")
	resultKey    = attribute.Key("kedi.result")
	// These are not gen_ai.usage, or what adds that up over a trace would count each token twice.
	runInputKey  = attribute.Key("kedi.usage.input_tokens")
	runOutputKey = attribute.Key("kedi.usage.output_tokens")
)

func (s *span) add(attributes ...attribute.KeyValue) {
	s.attributes = append(s.attributes, attributes...)
}

// addName adds a name, unless it is empty.
func (s *span) addName(key attribute.Key, name string) {
	if name != "" {
		s.add(key.String(clip(name, maxNameBytes)))
	}
}

// clip returns at most n bytes of valid UTF-8, which both Prometheus and OTLP insist on.
func clip(text string, n int) string {
	if len(text) > n {
		text = strings.Clone(text[:n])
	}
	return strings.ToValidUTF8(text, "")
}

// providerName gives the conventions' name, where that is not the prefix of kedid's models.
func providerName(prefix string) string {
	switch prefix {
	case "openai-chat", "openai-responses":
		return semconv.GenAIProviderNameOpenAI.Value.AsString()
	case "azure", "azure-responses":
		return semconv.GenAIProviderNameAzureAIOpenAI.Value.AsString()
	case "google", "google-gla":
		return semconv.GenAIProviderNameGCPGemini.Value.AsString()
	default:
		return prefix
	}
}

func tokens(used model.Usage) []attribute.KeyValue {
	if used == (model.Usage{}) {
		return nil
	}
	return []attribute.KeyValue{
		semconv.GenAIUsageInputTokensKey.Int64(used.Input),
		semconv.GenAIUsageCacheReadInputTokensKey.Int64(used.Cached),
		semconv.GenAIUsageOutputTokensKey.Int64(used.Output),
	}
}

// The rest of this file is content.

func content(key attribute.Key, text []byte) attribute.KeyValue {
	return key.String(clip(string(text), maxContentBytes))
}

// A message, and a part, are as the conventions' JSON Schemas have them.
type message struct {
	Role   string `json:"role"`
	Parts  []part `json:"parts"`
	Finish string `json:"finish_reason,omitempty"`
}

type part struct {
	Type      string `json:"type"`
	Content   string `json:"content,omitempty"`
	ID        string `json:"id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Response  string `json:"response,omitempty"`
}

// exchange describes a request and its reply, which may be nil. It leaves out attachments.
func exchange(request *model.Request, reply *model.Reply) (attributes []attribute.KeyValue) {
	add := func(key attribute.Key, value any) {
		text, _ := json.Marshal(value) // It holds only strings.
		attributes = append(attributes, content(key, text))
	}
	if request.Instructions != "" {
		add(semconv.GenAISystemInstructionsKey, []part{{Type: "text", Content: request.Instructions}})
	}
	input := make([]message, len(request.Messages))
	for i, m := range request.Messages {
		input[i] = messageOf(m)
	}
	add(semconv.GenAIInputMessagesKey, input)
	if reply != nil {
		output := messageOf(reply.Message)
		if output.Finish = "stop"; len(reply.Message.Calls) > 0 {
			output.Finish = "tool_call"
		}
		add(semconv.GenAIOutputMessagesKey, []message{output})
	}
	return attributes
}

func messageOf(m model.Message) message {
	out := message{Role: string(m.Role), Parts: []part{}}
	if m.Role == model.Tools {
		out.Role = "tool"
	}
	if m.Text != "" {
		out.Parts = append(out.Parts, part{Type: "text", Content: m.Text})
	}
	for _, call := range m.Calls {
		out.Parts = append(out.Parts, part{Type: "tool_call", ID: call.ID, Name: call.Name, Arguments: call.Arguments})
	}
	for _, result := range m.Results {
		out.Parts = append(out.Parts, part{Type: "tool_call_response", ID: result.CallID, Response: result.Text})
	}
	return out
}
