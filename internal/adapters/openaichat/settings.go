package openaichat

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/shared"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// The time that a request may take, unless a program says otherwise, and the most that one may say.
const (
	defaultTimeout = 10 * time.Minute
	maxTimeout     = time.Hour
)

// settings are a program's. Nil is unset, and what is unset is not sent.
type settings struct {
	maxTokens, seed                                               *int64
	temperature, topP, presencePenalty, frequencyPenalty, timeout *float64
	parallelToolCalls                                             *bool
	logitBias                                                     map[string]int64
	stop                                                          []string
	toolChoice, thinking, serviceTier                             string
	extraHeaders                                                  map[string]string
	extraBody                                                     map[string]json.RawMessage
}

func parseSettings(given map[string]json.RawMessage) (*settings, error) {
	var s settings
	var stop, thinking any
	for _, field := range []struct {
		key, want string
		into      any
	}{
		{"max_tokens", "an integer", &s.maxTokens},
		{"seed", "an integer", &s.seed},
		{"temperature", "a number", &s.temperature},
		{"top_p", "a number", &s.topP},
		{"presence_penalty", "a number", &s.presencePenalty},
		{"frequency_penalty", "a number", &s.frequencyPenalty},
		{"timeout", "a number of seconds", &s.timeout},
		{"parallel_tool_calls", "true or false", &s.parallelToolCalls},
		{"logit_bias", "a dict of integers", &s.logitBias},
		{"stop_sequences", "a list of strings", &stop},
		{"tool_choice", "auto, none, required or the name of a tool", &s.toolChoice},
		{"thinking", "true, false or an effort", &thinking},
		{"service_tier", "a string", &s.serviceTier},
		{"extra_headers", "a dict of strings", &s.extraHeaders},
		{"extra_body", "a dict", &s.extraBody},
	} {
		if raw, ok := given[field.key]; ok && json.Unmarshal(raw, field.into) != nil {
			return nil, badSetting(field.key, field.want)
		}
	}

	if one, ok := stop.(string); ok {
		s.stop = []string{one}
	} else if stop != nil && json.Unmarshal(given["stop_sequences"], &s.stop) != nil {
		return nil, badSetting("stop_sequences", "a list of strings")
	}
	switch thinking {
	case nil:
	case true:
		s.thinking = "medium"
	case false:
		s.thinking = "none"
	case "minimal", "low", "medium", "high", "xhigh":
		s.thinking = thinking.(string)
	default:
		return nil, badSetting("thinking", "true, false, minimal, low, medium, high or xhigh")
	}
	if s.timeout != nil && (*s.timeout <= 0 || *s.timeout > maxTimeout.Seconds()) {
		return nil, badSetting("timeout", "above 0 seconds and at most "+maxTimeout.String())
	}
	return &s, nil
}

func badSetting(key, want string) error {
	return failf(fault.Unsupported, "the setting %s must be %s", key, want)
}

func optional[T comparable](v *T) param.Opt[T] {
	if v == nil {
		return param.Opt[T]{}
	}
	return param.NewOpt(*v)
}

// apply adds the settings to a request that has its tools.
func (x *exchange) apply(s *settings, request *model.Request, config Config) error {
	x.timeout = defaultTimeout
	if s.timeout != nil {
		x.timeout = time.Duration(*s.timeout * float64(time.Second))
	}

	p := &x.params
	// OpenAI's reasoning models refuse the older name, and many other servers ignore the newer.
	if config.Compatible {
		p.MaxTokens = optional(s.maxTokens)
	} else {
		p.MaxCompletionTokens = optional(s.maxTokens)
	}
	p.Seed = optional(s.seed)
	p.Temperature = optional(s.temperature)
	p.TopP = optional(s.topP)
	p.PresencePenalty = optional(s.presencePenalty)
	p.FrequencyPenalty = optional(s.frequencyPenalty)
	p.LogitBias = s.logitBias
	p.Stop.OfStringArray = s.stop
	p.ServiceTier = openai.ChatCompletionNewParamsServiceTier(s.serviceTier)
	p.ReasoningEffort = shared.ReasoningEffort(cmp.Or(request.Effort, s.thinking))

	if len(request.Tools) > 0 { // Without tools, the API refuses these.
		p.ParallelToolCalls = optional(s.parallelToolCalls)
		if err := x.chooseTool(s.toolChoice, request); err != nil {
			return err
		}
	}
	return x.addExtras(s, config.AnyExtras)
}

// chooseTool forces a call by offering nothing else, since llama.cpp ignores a choice by name, and
// final_result would meet "required".
func (x *exchange) chooseTool(choice string, request *model.Request) error {
	named := slices.IndexFunc(request.Tools, func(t model.Tool) bool { return t.Name == choice })
	switch n := len(request.Messages); {
	case choice == "":
		return nil
	case choice == "auto" || choice == "none":
	case n > 0 && request.Messages[n-1].Role == model.Tools:
		return nil // A call was forced already. Forcing every turn would leave no way to answer.
	case choice == "required":
		x.params.Tools = x.params.Tools[:len(request.Tools)]
	case named >= 0:
		x.params.Tools, choice = x.params.Tools[named:named+1], "required"
	default:
		return badSetting("tool_choice", "auto, none, required or the name of a tool in use")
	}
	x.params.ToolChoice.OfAuto = openai.String(choice)
	return nil
}
