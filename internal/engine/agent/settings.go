package agent

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/syntax"
)

// unmet are the requirements that the language can name and this engine lacks.
var unmet = strings.Fields("live_subagent_input subagent_interrupt native_compaction image_output audio_output")

func oneOf(what, name string, known []string) error {
	if slices.Contains(known, name) {
		return nil
	}
	hint := cmp.Or(diag.Suggest(name, known), "; it is one of "+strings.Join(known, ", "))
	return fault.New(fault.Program, "unknown %s %.80q%s", what, name, hint).Raising("ValueError")
}

// SetEffort sets how hard the model thinks.
func (s *State) SetEffort(effort string) error {
	if s.effort = effort; effort == "max" {
		s.effort = "xhigh"
	}
	return oneOf("effort", effort, syntax.Efforts)
}

// SetAdapter names the agent loop. Only the default name has deferred loading.
func (s *State) SetAdapter(adapter string) error {
	s.adapter = adapter
	return oneOf("adapter", adapter, syntax.Adapters)
}

// Adapter returns the name of the agent loop.
func (s *State) Adapter() string { return cmp.Or(s.adapter, syntax.Adapters[0]) }

// Require adds features that every call under s must have.
func (s *State) Require(names ...string) error {
	for _, name := range names {
		if err := oneOf("requirement", name, syntax.Requirements); err != nil {
			return err
		}
		if !slices.Contains(s.requires, name) {
			s.requires = append(slices.Clip(s.requires), name)
		}
	}
	return nil
}

func (s *State) meetRequirements() error {
	for _, name := range s.requires {
		if slices.Contains(unmet, name) {
			return fault.New(fault.Unsupported, "the program requires %s, which is not supported", name)
		}
		if name == "deferred_tools" && s.Adapter() != syntax.Adapters[0] {
			return fault.New(fault.Unsupported, "the adapter %s lacks deferred_tools, which deferred capabilities require", s.adapter)
		}
	}
	return nil
}

// Set merges in one key of `> settings:`. Keys for other implementations of Kedi are kept, unread.
func (s *State) Set(key string, value json.RawMessage) error {
	if key == "media_limit" {
		value = inBytes(value)
	}
	s.settings = with(s.settings, key, value)
	switch key {
	case "tool_reason":
		if _, ok := s.settings.Switch(key); !ok {
			return fault.New(fault.Program, "tool_reason is enabled or disabled, not %.80s", value)
		}
	case "media_limit":
		if json.Unmarshal(value, new(uint32)) != nil {
			return fault.New(fault.Program, "media_limit is a number of bytes, or a size such as 512KB or 5MB, not %.80s", value)
		}
	case "request_retries", "context_limit":
		if json.Unmarshal(value, new(uint32)) != nil {
			return fault.New(fault.Program, "%s is a whole number of at least 0, not %.80s", key, value)
		}
	}
	return nil
}

var sizeWithUnit = regexp.MustCompile(`(?i)^"(\d{1,9}(?:\.\d{1,9})?) ?([KM]?)B"$`)

// inBytes turns a size such as "512KB" or "1.5MB" into a number, and leaves any other value alone.
func inBytes(value json.RawMessage) json.RawMessage {
	match := sizeWithUnit.FindStringSubmatch(string(value))
	if match == nil {
		return value
	}
	n, _ := strconv.ParseFloat(match[1], 64) // The pattern has checked it.
	unit := map[string]float64{"": 1, "K": 1 << 10, "M": 1 << 20}[strings.ToUpper(match[2])]
	return strconv.AppendInt(nil, int64(n*unit), 10)
}

// Switch reads a key that is true, false, "enabled" or "disabled".
func (o Options) Switch(key string) (on, ok bool) {
	switch string(o[key]) {
	case `true`, `"enabled"`:
		return true, true
	case `false`, `"disabled"`:
		return false, true
	default:
		return false, false
	}
}

func (s *State) toolReasons() bool {
	on, _ := s.settings.Switch("tool_reason")
	return on
}

// Count returns a setting that is a whole number, or fallback if it is not set.
func (s *State) Count(key string, fallback int) int {
	if value, ok := s.settings[key]; ok {
		_ = json.Unmarshal(value, &fallback) // Set has checked it.
	}
	return fallback
}

func (s *State) providerSettings() (settings Options) {
	for key, value := range s.settings {
		if slices.Contains(syntax.ProviderSettings, key) && string(value) != "null" {
			settings = with(settings, key, value)
		}
	}
	return settings
}
