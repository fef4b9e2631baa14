// Package anthropic is the adapter for Anthropic's Messages API and the servers that imitate it.
package anthropic

import (
	"context"
	"net/http"
	"regexp"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/anthropics/anthropic-sdk-go/packages/param"

	"github.com/kedid/kedid/internal/adapters/endpoint"
	"github.com/kedid/kedid/internal/adapters/exchange"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

var api = exchange.API{
	Name: "anthropic", Traits: traits, Send: send, Read: read,
	NotFound:   "check the model's name and the base URL, which does not end in /v1",
	TooComplex: regexp.MustCompile(`(?i)grammar|schema.*(too complex|too many)|too many (strict|optional)|output_config\.format|\.strict\b`),
	// A gateway may not pass on the beta by which tools change.
	Stale: regexp.MustCompile(`(?i)signature.*thinking|anthropic-beta|tool_(addition|removal)|role.{0,3}system`),
}

// New returns a provider whose base URL is what precedes /v1/messages.
func New(e endpoint.Endpoint) model.Provider { return api.At(e) }

// longestWhole is the max_tokens above which a reply may outlast a connection that stays silent.
const longestWhole = 21_333

func send(ctx context.Context, x *exchange.Exchange) (response *http.Response, err error) {
	p := anthropic.MessageNewParams{Model: x.Model, StopSequences: x.Settings.Stop}
	if err := applySettings(&p, x); err != nil {
		return nil, err
	}
	changesTools, err := converse(&p, x)
	if err != nil {
		return nil, err
	}
	if x.Format != nil {
		// The SDK's own field is a map, which would lose the order of the properties.
		p.OutputConfig.Format = param.Override[anthropic.JSONOutputFormatParam](object{"type": "json_schema", "schema": x.Format.JSON})
	}

	options := []option.RequestOption{
		option.WithoutEnvironmentDefaults(),
		option.WithBaseURL(x.Endpoint.BaseURL.String()),
		option.WithHTTPClient(x.Endpoint.Client),
		option.WithMaxRetries(0),
		option.WithResponseBodyInto(&response),
	}
	if x.Key != "" {
		options = append(options, option.WithAPIKey(x.Key))
	}
	header := x.Header()
	for name := range header {
		options = append(options, option.WithHeader(name, header.Get(name)))
	}
	if changesTools {
		options = append(options, option.WithHeaderAdd("Anthropic-Beta", anthropic.AnthropicBetaInlineTools2026_09_15))
	}
	for _, field := range x.Settings.Fields {
		options = append(options, option.WithJSONSet(field.Name, field.Value))
	}
	if x.Streams() || p.MaxTokens > longestWhole {
		options = append(options, option.WithJSONSet("stream", true))
	}
	// Not Messages.New, which has a time limit of its own and prints advice to standard error.
	client := anthropic.NewClient(options...)
	err = client.Post(ctx, "v1/messages", p, nil)
	return response, err
}

// An object is JSON that the SDK's types cannot hold as it is.
type object = map[string]any

func applySettings(p *anthropic.MessageNewParams, x *exchange.Exchange) error {
	s, g := x.Settings, generationOf(x.Model)
	if err := think(p, x, g); err != nil {
		return err
	}
	// What these models refuse is left out, so that one program can run on any of them.
	if p.Thinking.OfEnabled == nil && p.Thinking.OfAdaptive == nil && g < unsampled {
		if s.Temperature != nil {
			p.Temperature = anthropic.Float(*s.Temperature)
		}
		if s.TopP != nil && (s.Temperature == nil || g == notClaude) {
			p.TopP = anthropic.Float(*s.TopP)
		}
	}
	switch s.ServiceTier { // The others are OpenAI's and Google's.
	case "auto", "standard_only":
		p.ServiceTier = anthropic.MessageNewParamsServiceTier(s.ServiceTier)
	case "default", "standard":
		p.ServiceTier = anthropic.MessageNewParamsServiceTierStandardOnly
	}

	var single param.Opt[bool]
	if s.ParallelToolCalls != nil {
		single = anthropic.Bool(!*s.ParallelToolCalls)
	}
	switch canForce := g < binding && p.Thinking.OfEnabled == nil; {
	case len(x.Tools) == 0:
	case x.Choice == exchange.None:
		p.ToolChoice.OfNone = new(anthropic.NewToolChoiceNoneParam())
	case canForce && (x.Choice == exchange.Required || x.AnswerOnly && p.Thinking.OfAdaptive == nil && !alwaysThinks(x.Model)):
		p.ToolChoice.OfAny = &anthropic.ToolChoiceAnyParam{DisableParallelToolUse: single}
	case x.Choice == exchange.Required:
		return exchange.Failf(fault.Unsupported, "this model cannot be forced to call a tool while it thinks: remove the setting tool_choice, and ask for the call in the prompt")
	case x.Choice == exchange.Auto || single.Valid():
		p.ToolChoice.OfAuto = &anthropic.ToolChoiceAutoParam{DisableParallelToolUse: single}
	}
	return nil
}

const leastBudget = 1024

var budgets = map[string]int64{"minimal": leastBudget, "low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576}

// think sets the effort in the model's own terms, and max_tokens, which is required and includes thinking.
func think(p *anthropic.MessageNewParams, x *exchange.Exchange, g generation) error {
	effort := x.Settings.Effort
	switch {
	case x.Settings.MaxTokens != nil:
		p.MaxTokens = *x.Settings.MaxTokens
	case g >= thinks:
		p.MaxTokens = 32_000
	default:
		p.MaxTokens = 4096 + budgets[effort]
	}

	switch {
	case effort == "":
	case effort == exchange.None && alwaysThinks(x.Model):
		p.OutputConfig.Effort = anthropic.OutputConfigEffortLow
	case effort == exchange.None:
		p.Thinking.OfDisabled = new(anthropic.NewThinkingConfigDisabledParam())
	case g >= adaptive:
		p.Thinking.OfAdaptive, p.OutputConfig.Effort = &anthropic.ThinkingConfigAdaptiveParam{}, anthropic.OutputConfigEffort(effort)
		if effort == "minimal" {
			p.OutputConfig.Effort = anthropic.OutputConfigEffortLow
		} else if effort == "xhigh" && g < unsampled {
			p.OutputConfig.Effort = anthropic.OutputConfigEffortMax
		}
	case p.MaxTokens <= leastBudget:
		return exchange.Failf(fault.Unsupported, "with an effort, this model needs max_tokens above %d", leastBudget)
	default:
		// A fifth is kept for the answer.
		p.Thinking = anthropic.ThinkingConfigParamOfEnabled(max(min(budgets[effort], p.MaxTokens-p.MaxTokens/5), leastBudget))
	}
	return nil
}
