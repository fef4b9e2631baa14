// Package openaichat is the adapter for OpenAI's Chat Completions API and the servers that imitate it.
package openaichat

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/shared"

	"github.com/kedid/kedid/internal/adapters/endpoint"
	"github.com/kedid/kedid/internal/adapters/exchange"
	"github.com/kedid/kedid/internal/adapters/openaisdk"
	"github.com/kedid/kedid/internal/engine/model"
)

var api = exchange.API{
	Name: "openai-chat", Traits: openaisdk.Traits, Send: send, Read: read,
	NotFound: "check the model's name and the base URL, which usually ends in /v1",
}

// New returns a provider whose base URL is what precedes /chat/completions.
func New(e endpoint.Endpoint) model.Provider { return api.At(e) }

func send(ctx context.Context, x *exchange.Exchange) (response *http.Response, err error) {
	chat := openai.NewChatCompletionService(openaisdk.Options(x, &response)...)
	_, err = chat.New(ctx, params(x))
	return response, err
}

func params(x *exchange.Exchange) openai.ChatCompletionNewParams {
	s := x.Settings
	p := openai.ChatCompletionNewParams{
		Model:            x.Model,
		Messages:         messages(x),
		Seed:             openaisdk.Optional(s.Seed),
		PresencePenalty:  openaisdk.Optional(s.PresencePenalty),
		FrequencyPenalty: openaisdk.Optional(s.FrequencyPenalty),
		LogitBias:        s.LogitBias,
		Stop:             openai.ChatCompletionNewParamsStopUnion{OfStringArray: s.Stop},
		ServiceTier:      openai.ChatCompletionNewParamsServiceTier(s.ServiceTier),
		ReasoningEffort:  shared.ReasoningEffort(openaisdk.Effort(x)),
	}
	p.Temperature, p.TopP = openaisdk.Sampling(x)
	// OpenAI's reasoning models refuse the older name, and many other servers ignore the newer.
	if x.Endpoint.Server == endpoint.Compatible {
		p.MaxTokens = openaisdk.Optional(s.MaxTokens)
	} else {
		p.MaxCompletionTokens = openaisdk.Optional(s.MaxTokens)
	}

	for _, tool := range x.Tools {
		function := shared.FunctionDefinitionParam{Name: tool.Name, Description: openaisdk.Text(tool.Description), Strict: openai.Bool(tool.Parameters.Strict)}
		// The SDK's own field is a map, which would lose the order of the properties.
		function.SetExtraFields(map[string]any{"parameters": tool.Parameters.JSON})
		p.Tools = append(p.Tools, openai.ChatCompletionFunctionTool(function))
	}
	if len(x.Tools) > 0 { // Without tools, the API refuses these.
		p.ParallelToolCalls, p.ToolChoice.OfAuto = openaisdk.Optional(s.ParallelToolCalls), openaisdk.Text(x.Choice)
	}
	if x.Format != nil {
		p.ResponseFormat.OfJSONSchema = &shared.ResponseFormatJSONSchemaParam{
			JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{Name: "result", Schema: x.Format.JSON, Strict: openai.Bool(x.Format.Strict)},
		}
	}
	if x.Streams() {
		p.StreamOptions.IncludeUsage = openai.Bool(true)
	}
	return p
}

func messages(x *exchange.Exchange) (all []openai.ChatCompletionMessageParamUnion) {
	if x.Instructions != "" {
		all = append(all, openai.SystemMessage(x.Instructions))
	}
	for _, m := range x.Messages {
		switch m.Role {
		case model.User:
			all = append(all, userMessage(m.Parts))
		case model.Assistant:
			all = append(all, assistantMessage(m))
		case model.Tools:
			for _, result := range m.Results {
				all = append(all, openai.ToolMessage(exchange.ResultText(result), result.CallID))
			}
		}
	}
	return all
}

func userMessage(parts []exchange.Part) openai.ChatCompletionMessageParamUnion {
	if len(parts) == 1 {
		return openai.UserMessage(parts[0].Text)
	}
	content := make([]openai.ChatCompletionContentPartUnionParam, len(parts))
	for i, part := range parts {
		switch a := part.Media; {
		case a == nil:
			content[i] = openai.TextContentPart(part.Text)
		case a.MediaType == exchange.PDF:
			content[i] = openai.FileContentPart(openai.ChatCompletionContentPartFileFileParam{
				FileData: openai.String(openaisdk.DataURL(a)), Filename: openai.String(a.ID + ".pdf"), // The API requires a name.
			})
		default:
			content[i] = openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: openaisdk.DataURL(a)})
		}
	}
	return openai.UserMessage(content)
}

func assistantMessage(m exchange.Message) openai.ChatCompletionMessageParamUnion {
	var assistant openai.ChatCompletionAssistantMessageParam
	if m.Text != "" || len(m.Calls) == 0 {
		assistant.Content.OfString = openai.String(m.Text)
	}
	for _, call := range m.Calls {
		assistant.ToolCalls = append(assistant.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID:       call.ID,
				Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Name, Arguments: call.Arguments},
			},
		})
	}
	// One field at most, since the SDK would send several in no fixed order.
	var r reasoning
	switch _ = json.Unmarshal(m.Notes, &r); { // Most turns have no notes.
	case r.Details != nil:
		assistant.SetExtraFields(map[string]any{"reasoning_details": r.Details})
	case r.Content != "":
		assistant.SetExtraFields(map[string]any{"reasoning_content": r.Content})
	}
	return openai.ChatCompletionMessageParamUnion{OfAssistant: &assistant}
}
