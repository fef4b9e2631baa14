// Package openaichat is the adapter for OpenAI's Chat Completions API and the servers that imitate it.
package openaichat

import (
	"context"
	"encoding/json"
	"net/http"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/openai/openai-go/v3"

	"github.com/kedid/kedid/internal/adapters/endpoint"
	"github.com/kedid/kedid/internal/adapters/exchange"
	"github.com/kedid/kedid/internal/adapters/gpt"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

var api = exchange.API{
	Name: "openai-chat", Traits: gpt.Traits, Send: send, Read: read,
	NotFound: "check the model's name and the base URL, which usually ends in /v1",
}

// New returns a provider whose base URL is what precedes /chat/completions.
func New(e endpoint.Endpoint) model.Provider { return api.At(e) }

// sdk has no options of its own: each request brings all that it needs.
var sdk openai.Client

func send(ctx context.Context, x *exchange.Exchange) (response *http.Response, err error) {
	body, err := jsonv2.Marshal(requestOf(ctx, x), jsonv2.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return nil, exchange.Failf(fault.Unsupported, "the request cannot be written as JSON: %v", err)
	}
	err = sdk.Post(ctx, "chat/completions", body, nil, gpt.Options(x, &response)...)
	return response, err
}

func requestOf(ctx context.Context, x *exchange.Exchange) *request {
	s := x.Settings
	r := &request{
		Model:            x.Model,
		Messages:         messages(x),
		Seed:             s.Seed,
		PresencePenalty:  s.PresencePenalty,
		FrequencyPenalty: s.FrequencyPenalty,
		LogitBias:        s.LogitBias,
		Stop:             s.Stop,
		ServiceTier:      s.ServiceTier,
		ReasoningEffort:  gpt.Effort(x),
		PromptCacheKey:   gpt.CacheKey(ctx, x),
	}
	r.Temperature, r.TopP = gpt.Sampling(x)
	// OpenAI's reasoning models refuse the older name, and many other servers ignore the newer.
	if x.Endpoint.Server == endpoint.Compatible {
		r.MaxTokens = s.MaxTokens
	} else {
		r.MaxCompletionTokens = s.MaxTokens
	}

	for _, t := range x.Tools {
		r.Tools = append(r.Tools, tool{function{t.Name, t.Parameters.Strict, t.Description, t.Parameters.JSON}, "function"})
	}
	if len(x.Tools) > 0 { // Without tools, the API refuses these.
		r.ParallelToolCalls, r.ToolChoice = s.ParallelToolCalls, x.Choice
	}
	if x.Format != nil {
		r.ResponseFormat = &format{namedSchema{"result", x.Format.Strict, x.Format.JSON}, "json_schema"}
	}
	r.StreamOptions.IncludeUsage = x.Streams()
	return r
}

func messages(x *exchange.Exchange) []message {
	all := make([]message, 0, 1+len(x.Messages))
	if x.Instructions != "" {
		all = append(all, message{Role: "system", Content: x.Instructions})
	}
	for _, m := range x.Messages {
		switch m.Role {
		case model.User:
			all = append(all, userMessage(m.Parts))
		case model.Assistant:
			all = append(all, assistantMessage(m))
		case model.Tools:
			for _, result := range m.Results {
				all = append(all, message{Role: "tool", Content: exchange.ResultText(result), ToolCallID: &result.CallID})
			}
		}
	}
	return all
}

func userMessage(parts []exchange.Part) message {
	if len(parts) == 1 {
		return message{Role: "user", Content: parts[0].Text}
	}
	content := make([]part, len(parts))
	for i, p := range parts {
		switch a := p.Media; {
		case a == nil:
			content[i] = part{Type: "text", Text: &p.Text}
		case a.MediaType == exchange.PDF:
			content[i] = part{Type: "file", File: file{gpt.DataURL(a), a.ID + ".pdf"}} // The API requires a name.
		default:
			content[i] = part{Type: "image_url", Image: image{gpt.DataURL(a)}}
		}
	}
	return message{Role: "user", Content: content}
}

func assistantMessage(m exchange.Message) message {
	assistant := message{Role: "assistant"}
	if m.Text != "" || len(m.Calls) == 0 {
		assistant.Content = m.Text
	}
	for _, call := range m.Calls {
		assistant.ToolCalls = append(assistant.ToolCalls, toolCall{call.ID, functionCall{call.Arguments, call.Name}, "function"})
	}
	if m.Notes != nil {
		var r reasoning
		_ = json.Unmarshal(m.Notes, &r) // This package wrote them.
		if assistant.ReasoningDetails = r.Details; r.Details == nil {
			assistant.ReasoningContent = r.Content
		}
	}
	return assistant
}
