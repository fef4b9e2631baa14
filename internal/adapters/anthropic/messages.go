package anthropic

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/packages/param"

	"github.com/kedid/kedid/internal/adapters/exchange"
	"github.com/kedid/kedid/internal/engine/model"
)

// converse sets the system prompt, the tools and the messages, and reports whether a message
// changes the tools.
func converse(p *anthropic.MessageNewParams, x *exchange.Exchange) (changesTools bool, err error) {
	g := generationOf(x.Model)
	var tools []tool
	for _, t := range x.Tools {
		tools = append(tools, tool{Name: t.Name, Description: t.Description, Schema: t.Parameters.JSON, Strict: t.Parameters.Strict && g >= structured})
	}
	if strings.TrimSpace(x.Instructions) != "" {
		p.System = []anthropic.TextBlockParam{{Text: x.Instructions}}
	}
	if g >= binding {
		if tools, changesTools, err = bind(p, x, tools); err != nil {
			return false, err
		}
	} else {
		for _, m := range x.Messages {
			p.Messages = append(p.Messages, message(m))
		}
	}

	if g != notClaude {
		markCache(p, tools)
	}
	for _, t := range tools {
		p.Tools = append(p.Tools, param.Override[anthropic.ToolUnionParam](t))
	}
	return changesTools, nil
}

// A tool keeps its schema's properties in order, which the SDK's type does not.
type tool struct {
	Name        string                                `json:"name"`
	Description string                                `json:"description,omitempty"`
	Schema      json.RawMessage                       `json:"input_schema"`
	Strict      bool                                  `json:"strict,omitempty"`
	Cache       *anthropic.CacheControlEphemeralParam `json:"cache_control,omitempty"`
}

// markCache sets the four breakpoints: after the tools and the system prompt, which runs share, and
// after the last two turns of the user's, where this request will write and the last one wrote.
func markCache(p *anthropic.MessageNewParams, tools []tool) {
	mark := anthropic.NewCacheControlEphemeralParam()
	if len(tools) > 0 {
		tools[len(tools)-1].Cache = &mark
	}
	if len(p.System) > 0 {
		p.System[0].CacheControl = mark
	}
	if len(tools) == 0 && len(p.Messages) == 1 {
		return // Writing costs extra, and a lone prompt seldom gets a second turn.
	}
	left := 2
	for _, m := range slices.Backward(p.Messages) {
		if m.Role == anthropic.MessageParamRoleUser && left > 0 {
			*m.Content[len(m.Content)-1].GetCacheControl() = mark
			left--
		}
	}
}

func message(m exchange.Message) anthropic.MessageParam {
	var blocks []anthropic.ContentBlockParamUnion
	for _, part := range m.Parts {
		blocks = append(blocks, userBlock(part))
	}
	for _, result := range m.Results {
		blocks = append(blocks, anthropic.NewToolResultBlock(result.CallID, exchange.Visible(result.Text), result.Failed))
	}
	if m.Role != model.Assistant {
		return anthropic.NewUserMessage(blocks...)
	}

	for _, item := range m.Items {
		blocks = append(blocks, param.Override[anthropic.ContentBlockParamUnion](item))
	}
	if blocks == nil {
		if strings.TrimSpace(m.Text) != "" || len(m.Calls) == 0 {
			blocks = append(blocks, anthropic.NewTextBlock(exchange.Visible(m.Text)))
		}
		for _, call := range m.Calls {
			blocks = append(blocks, anthropic.NewToolUseBlock(call.ID, json.RawMessage(call.Arguments), call.Name))
		}
	}
	return anthropic.NewAssistantMessage(blocks...)
}

func userBlock(part exchange.Part) anthropic.ContentBlockParamUnion {
	if part.Media == nil {
		return anthropic.NewTextBlock(exchange.Visible(part.Text))
	}
	data := base64.StdEncoding.EncodeToString(part.Media.Data)
	if part.Media.MediaType == exchange.PDF {
		return anthropic.NewDocumentBlock(anthropic.Base64PDFSourceParam{Data: data})
	}
	return anthropic.NewImageBlockBase64(part.Media.MediaType, data)
}
