// Package google is the adapter for the Gemini API's generateContent.
package google

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"regexp"
	"strings"

	"google.golang.org/genai"

	"github.com/kedid/kedid/internal/adapters/endpoint"
	"github.com/kedid/kedid/internal/adapters/exchange"
	"github.com/kedid/kedid/internal/adapters/strict"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

var api = exchange.API{
	Name: "google", Traits: traits, Send: send, Read: read,
	NotFound:   "check the model's name and the base URL, which does not end in a version",
	TooComplex: regexp.MustCompile(`too many states|too much branching`),
	Stale:      regexp.MustCompile(`(?i)(corrupted|invalid) thought.signature|thought.signature is not valid`),
}

// New returns a provider whose base URL is what precedes /v1beta.
func New(e endpoint.Endpoint) model.Provider { return api.At(e) }

var (
	// The name becomes a part of the URL.
	modelName = regexp.MustCompile(`^(models/|tunedModels/)?\w+([.-]\w+)*$`)
	// From Gemini 3, models sign their calls, take a level of thinking, and call tools under a schema.
	beforeThree = regexp.MustCompile(`gemini-[12]\b|gemma`)
)

func traits(_ endpoint.Server, name string) exchange.Traits {
	return exchange.Traits{Dialect: strict.Gemini, Format: true, FormatWithTools: !beforeThree.MatchString(name), OptionalIDs: true, MaxTools: 512}
}

// An object is JSON that the SDK's types cannot hold as it is.
type object = map[string]any

func send(ctx context.Context, x *exchange.Exchange) (*http.Response, error) {
	if !modelName.MatchString(x.Model) {
		return nil, exchange.Failf(fault.UnknownModel, "the name of a Gemini model has only letters, digits, dots and dashes")
	}
	config, err := configure(x)
	if err != nil {
		return nil, err
	}
	// The SDK passes everything through maps of float64, which would round integers and reorder
	// properties. So what holds a value or a schema is added once it has done that.
	config.HTTPOptions = &genai.HTTPOptions{
		BaseURL: x.Endpoint.BaseURL.String(),
		Headers: x.Header(),
		ExtrasRequestProvider: func(body object) object {
			body["contents"] = contents(x)
			if offersTools(x) {
				body["tools"] = declarations(x.Tools)
			}
			if generation, ok := body["generationConfig"].(object); ok && x.Format != nil {
				generation["responseJsonSchema"] = x.Format.JSON
			}
			for _, field := range x.Settings.Fields {
				body[field.Name] = field.Value
			}
			return body
		},
	}
	return post(ctx, x, config)
}

// offersTools leaves out tools that may not be called, which older models refuse beside a schema.
func offersTools(x *exchange.Exchange) bool {
	return len(x.Tools) > 0 && (x.Format == nil || !beforeThree.MatchString(x.Model))
}

func configure(x *exchange.Exchange) (*genai.GenerateContentConfig, error) {
	s := x.Settings
	for _, n := range []*int64{s.MaxTokens, s.Seed} {
		if n != nil && (*n < math.MinInt32 || *n > math.MaxInt32) {
			return nil, exchange.Failf(fault.Unsupported, "for Gemini, max_tokens and seed must fit in 32 bits")
		}
	}
	config := &genai.GenerateContentConfig{
		Temperature:      narrow[float32](s.Temperature),
		TopP:             narrow[float32](s.TopP),
		PresencePenalty:  narrow[float32](s.PresencePenalty),
		FrequencyPenalty: narrow[float32](s.FrequencyPenalty),
		Seed:             narrow[int32](s.Seed),
		StopSequences:    s.Stop,
		ThinkingConfig:   thinking(x.Model, s.Effort),
	}
	if s.MaxTokens != nil {
		config.MaxOutputTokens = *narrow[int32](s.MaxTokens)
	}
	switch tier := genai.ServiceTier(s.ServiceTier); tier { // The others are OpenAI's and Anthropic's.
	case genai.ServiceTierFlex, genai.ServiceTierStandard, genai.ServiceTierPriority:
		config.ServiceTier = tier
	default:
	}
	if x.Instructions != "" {
		config.SystemInstruction = &genai.Content{Parts: []*genai.Part{{Text: x.Instructions}}}
	}
	if x.Format != nil {
		config.ResponseMIMEType = "application/json"
	}
	if offersTools(x) {
		config.ToolConfig = &genai.ToolConfig{FunctionCallingConfig: &genai.FunctionCallingConfig{Mode: callingMode(x)}}
	}
	return config, nil
}

func narrow[To float32 | int32, From float64 | int64](v *From) *To {
	if v == nil {
		return nil
	}
	return new(To(*v))
}

func callingMode(x *exchange.Exchange) genai.FunctionCallingConfigMode {
	enforced := !beforeThree.MatchString(x.Model)
	for _, tool := range x.Tools {
		enforced = enforced && tool.Parameters.Strict
	}
	switch {
	case x.Choice == exchange.None:
		return genai.FunctionCallingConfigModeNone
	case x.Choice == exchange.Required:
		return genai.FunctionCallingConfigModeAny
	case enforced:
		return genai.FunctionCallingConfigModeValidated
	default:
		return genai.FunctionCallingConfigModeAuto
	}
}

var budgets = map[string]int32{exchange.None: 0, "minimal": 512, "low": 1024, "medium": 8192, "high": 24_576, "xhigh": 24_576}

// thinking returns the nearest to an effort that the model has. The Pro models always think.
func thinking(name, effort string) *genai.ThinkingConfig {
	pro, least := strings.Contains(name, "-pro"), effort == exchange.None || effort == "minimal"
	switch {
	case effort == "":
		return nil
	case beforeThree.MatchString(name) && pro:
		return &genai.ThinkingConfig{ThinkingBudget: new(max(budgets[effort], 128))}
	case beforeThree.MatchString(name):
		return &genai.ThinkingConfig{ThinkingBudget: new(budgets[effort])}
	case least && pro:
		return &genai.ThinkingConfig{ThinkingLevel: genai.ThinkingLevelLow}
	case least:
		return &genai.ThinkingConfig{ThinkingLevel: genai.ThinkingLevelMinimal}
	case effort == "xhigh":
		return &genai.ThinkingConfig{ThinkingLevel: genai.ThinkingLevelHigh}
	default:
		return &genai.ThinkingConfig{ThinkingLevel: genai.ThinkingLevel(strings.ToUpper(effort))}
	}
}

func declarations(tools []exchange.Tool) []genai.Tool {
	functions := make([]*genai.FunctionDeclaration, len(tools))
	for i, tool := range tools {
		functions[i] = &genai.FunctionDeclaration{Name: tool.Name, Description: tool.Description, ParametersJsonSchema: tool.Parameters.JSON}
	}
	return []genai.Tool{{FunctionDeclarations: functions}}
}

type content struct {
	Role  string `json:"role"`
	Parts []any  `json:"parts"`
}

// foreignSignature is Google's stand-in for the signature of a call that another model made.
const foreignSignature = "skip_thought_signature_validator"

func contents(x *exchange.Exchange) []content {
	all := make([]content, len(x.Messages))
	for i, m := range x.Messages {
		if m.Role == model.Assistant {
			all[i] = content{genai.RoleModel, modelParts(m, !beforeThree.MatchString(x.Model))}
		} else {
			all[i] = content{genai.RoleUser, userParts(m)}
		}
	}
	return all
}

func userParts(m exchange.Message) (parts []any) {
	for _, part := range m.Parts {
		if part.Media != nil {
			parts = append(parts, genai.NewPartFromBytes(part.Media.Data, part.Media.MediaType))
		} else {
			parts = append(parts, genai.NewPartFromText(exchange.Visible(part.Text)))
		}
	}
	for _, result := range m.Results {
		key := "output"
		if result.Failed {
			key = "error"
		}
		parts = append(parts, &genai.Part{FunctionResponse: &genai.FunctionResponse{ID: result.CallID, Name: result.Name, Response: object{key: result.Text}}})
	}
	return parts
}

func modelParts(m exchange.Message, signed bool) (parts []any) {
	for _, item := range m.Items {
		parts = append(parts, item)
	}
	if parts != nil {
		return parts
	}
	if m.Text != "" || len(m.Calls) == 0 {
		parts = append(parts, genai.NewPartFromText(exchange.Visible(m.Text)))
	}
	for i, call := range m.Calls {
		part := object{"functionCall": object{"name": call.Name, "args": json.RawMessage(call.Arguments)}}
		if signed && i == 0 {
			part["thoughtSignature"] = foreignSignature
		}
		parts = append(parts, part)
	}
	return parts
}
