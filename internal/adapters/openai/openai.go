// Package openai is the adapter for OpenAI's Responses API and the servers that imitate it.
package openai

import (
	"context"
	"net/http"
	"regexp"

	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"github.com/kedid/kedid/internal/adapters/endpoint"
	"github.com/kedid/kedid/internal/adapters/exchange"
	"github.com/kedid/kedid/internal/adapters/gpt"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

var api = exchange.API{
	Name: "openai-responses", Traits: traits, Send: send, Read: read,
	NotFound: "check the model's name and the base URL, which usually ends in /v1, or try openai-chat: if the server has no Responses API",
	Stale:    regexp.MustCompile(`(?i)encrypted.content.*(verified|decrypted)`),
}

// New returns a provider whose base URL is what precedes /responses.
func New(e endpoint.Endpoint) model.Provider { return api.At(e) }

func traits(server endpoint.Server, name string) exchange.Traits {
	t := gpt.Traits(server, name)
	t.Format = server != endpoint.Compatible // llama.cpp, for one, ignores text.format.
	return t
}

func send(ctx context.Context, x *exchange.Exchange) (response *http.Response, err error) {
	if len(x.Settings.Stop) > 0 {
		return nil, exchange.Failf(fault.Unsupported, "the Responses API has no stop_sequences; openai-chat: does")
	}
	service := responses.NewResponseService(gpt.Options(x, &response)...)
	_, err = service.New(ctx, params(ctx, x))
	return response, err
}

func params(ctx context.Context, x *exchange.Exchange) responses.ResponseNewParams {
	p := responses.ResponseNewParams{
		Model:           x.Model,
		Instructions:    optionalText(x.Instructions),
		Input:           responses.ResponseNewParamsInputUnion{OfInputItemList: input(x.Messages)},
		Store:           param.NewOpt(false),
		MaxOutputTokens: optional(x.Settings.MaxTokens),
		ServiceTier:     responses.ResponseNewParamsServiceTier(x.Settings.ServiceTier),
		PromptCacheKey:  optionalText(gpt.CacheKey(ctx, x)),
		Reasoning:       shared.ReasoningParam{Effort: shared.ReasoningEffort(gpt.Effort(x))},
	}
	temperature, topP := gpt.Sampling(x)
	p.Temperature, p.TopP = optional(temperature), optional(topP)
	// With nothing stored, this is the only form in which reasoning can come back. Other models refuse it.
	if gpt.Reasons(x) || x.Settings.Effort != "" && x.Settings.Effort != exchange.None {
		p.Include = []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent}
	}

	// The SDK's own fields for schemas are maps, which would lose the order of the properties.
	for _, tool := range x.Tools {
		function := &responses.FunctionToolParam{Name: tool.Name, Description: optionalText(tool.Description), Strict: param.NewOpt(tool.Parameters.Strict)}
		function.SetExtraFields(map[string]any{"parameters": tool.Parameters.JSON})
		p.Tools = append(p.Tools, responses.ToolUnionParam{OfFunction: function})
	}
	if len(x.Tools) > 0 {
		p.ParallelToolCalls = optional(x.Settings.ParallelToolCalls)
	}
	if x.AnswerOnly {
		p.ToolChoice.OfToolChoiceMode = param.NewOpt(responses.ToolChoiceOptionsRequired)
	} else if x.Choice != "" {
		p.ToolChoice.OfToolChoiceMode = param.NewOpt(responses.ToolChoiceOptions(x.Choice))
	}
	if x.Format != nil {
		format := &responses.ResponseFormatTextJSONSchemaConfigParam{Name: "result", Strict: param.NewOpt(x.Format.Strict)}
		format.SetExtraFields(map[string]any{"schema": x.Format.JSON})
		p.Text.Format.OfJSONSchema = format
	}
	return p
}

func input(messages []exchange.Message) (items responses.ResponseInputParam) {
	for _, m := range messages {
		switch {
		case m.Role == model.User:
			items = append(items, userItem(m.Parts))
		case m.Role == model.Tools:
			for _, result := range m.Results {
				output := &responses.ResponseInputItemFunctionCallOutputParam{CallID: param.NewOpt(result.CallID)}
				output.Output.OfString = param.NewOpt(exchange.ResultText(result))
				items = append(items, responses.ResponseInputItemUnionParam{OfFunctionCallOutput: output})
			}
		case m.Items != nil:
			for _, item := range m.Items {
				items = append(items, param.Override[responses.ResponseInputItemUnionParam](item))
			}
		default:
			if m.Text != "" || len(m.Calls) == 0 {
				items = append(items, typed(responses.ResponseInputItemParamOfMessage(m.Text, responses.EasyInputMessageRoleAssistant)))
			}
			for _, call := range m.Calls {
				items = append(items, responses.ResponseInputItemParamOfFunctionCall(call.Arguments, call.ID, call.Name))
			}
		}
	}
	return items
}

// typed names a message's type, which only OpenAI can do without.
func typed(message responses.ResponseInputItemUnionParam) responses.ResponseInputItemUnionParam {
	message.OfMessage.Type = responses.EasyInputMessageTypeMessage
	return message
}

func userItem(parts []exchange.Part) responses.ResponseInputItemUnionParam {
	if len(parts) == 1 {
		return typed(responses.ResponseInputItemParamOfMessage(parts[0].Text, responses.EasyInputMessageRoleUser))
	}
	content := make(responses.ResponseInputMessageContentListParam, len(parts))
	for i, part := range parts {
		switch a := part.Media; {
		case a == nil:
			content[i].OfInputText = &responses.ResponseInputTextParam{Text: part.Text}
		case a.MediaType == exchange.PDF:
			content[i].OfInputFile = &responses.ResponseInputFileParam{FileData: param.NewOpt(gpt.DataURL(a)), Filename: param.NewOpt(a.ID + ".pdf")}
		default:
			content[i].OfInputImage = &responses.ResponseInputImageParam{ImageURL: param.NewOpt(gpt.DataURL(a)), Detail: responses.ResponseInputImageDetailAuto}
		}
	}
	return typed(responses.ResponseInputItemParamOfMessage(content, responses.EasyInputMessageRoleUser))
}
