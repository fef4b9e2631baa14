package exchange

import (
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// The time that a request may take, unless a program says otherwise, and the most that one may say.
const (
	defaultTimeout = 10 * time.Minute
	maxTimeout     = time.Hour
)

// Settings are a program's. Nil is unset, and what is unset is not sent.
type Settings struct {
	MaxTokens, Seed                                      *int64
	Temperature, TopP, PresencePenalty, FrequencyPenalty *float64
	ParallelToolCalls                                    *bool
	LogitBias                                            map[string]int64
	Stop                                                 []string
	ServiceTier                                          string
	// Effort is the request's, or else the one that the setting thinking stands for, which may be None.
	Effort string
	// Header and Fields are further headers, and further fields of the body in a fixed order.
	Header http.Header
	Fields []Field

	toolChoice string
	timeout    time.Duration
}

func parseSettings(request *model.Request, anyExtras bool) (*Settings, error) {
	if len(request.Settings) == 0 {
		return &Settings{Effort: request.Effort, timeout: defaultTimeout}, nil
	}
	var (
		s              Settings
		stop, thinking any
		timeout        *float64
		headers        map[string]string
		fields         map[string]json.RawMessage
	)
	given := request.Settings
	for _, field := range []struct {
		key, want string
		into      any
	}{
		{"max_tokens", "an integer", &s.MaxTokens},
		{"seed", "an integer", &s.Seed},
		{"temperature", "a number", &s.Temperature},
		{"top_p", "a number", &s.TopP},
		{"presence_penalty", "a number", &s.PresencePenalty},
		{"frequency_penalty", "a number", &s.FrequencyPenalty},
		{"timeout", "a number of seconds", &timeout},
		{"parallel_tool_calls", "true or false", &s.ParallelToolCalls},
		{"logit_bias", "a dict of integers", &s.LogitBias},
		{"stop_sequences", "a list of strings", &stop},
		{"tool_choice", "auto, none, required or the name of a tool", &s.toolChoice},
		{"thinking", "true, false or an effort", &thinking},
		{"service_tier", "a string", &s.ServiceTier},
		{"extra_headers", "a dict of strings", &headers},
		{"extra_body", "a dict", &fields},
	} {
		if raw, ok := given[field.key]; ok && json.Unmarshal(raw, field.into) != nil {
			return nil, badSetting(field.key, field.want)
		}
	}

	if one, ok := stop.(string); ok {
		s.Stop = []string{one}
	} else if stop != nil && json.Unmarshal(given["stop_sequences"], &s.Stop) != nil {
		return nil, badSetting("stop_sequences", "a list of strings")
	}
	switch thinking {
	case nil:
	case true:
		s.Effort = "medium"
	case false:
		s.Effort = None
	case "minimal", "low", "medium", "high", "xhigh":
		s.Effort = thinking.(string)
	default:
		return nil, badSetting("thinking", "true, false, minimal, low, medium, high or xhigh")
	}
	s.Effort, s.timeout = cmp.Or(request.Effort, s.Effort), defaultTimeout
	if timeout != nil {
		if *timeout <= 0 || *timeout > maxTimeout.Seconds() {
			return nil, badSetting("timeout", "above 0 seconds and at most "+maxTimeout.String())
		}
		s.timeout = time.Duration(*timeout * float64(time.Second))
	}
	return &s, s.addExtras(headers, fields, anyExtras)
}

func badSetting(key, want string) error {
	return Failf(fault.Unsupported, "the setting %s must be %s", key, want)
}
