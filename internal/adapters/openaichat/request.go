package openaichat

import "encoding/json"

// A request is the body that is sent. OpenAI's SDK has types for it, but they encode each level
// apart and copy it into the next, which costs more than all that the engine does for a run.
type request struct {
	Model             string    `json:"model"`
	Messages          []message `json:"messages"`
	Tools             []tool    `json:"tools,omitzero"`
	ToolChoice        string    `json:"tool_choice,omitzero"`
	ParallelToolCalls *bool     `json:"parallel_tool_calls,omitzero"`
	ResponseFormat    *format   `json:"response_format,omitzero"`
	StreamOptions     struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options,omitzero"`

	MaxTokens           *int64           `json:"max_tokens,omitzero"`
	MaxCompletionTokens *int64           `json:"max_completion_tokens,omitzero"`
	Seed                *int64           `json:"seed,omitzero"`
	Temperature         *float64         `json:"temperature,omitzero"`
	TopP                *float64         `json:"top_p,omitzero"`
	PresencePenalty     *float64         `json:"presence_penalty,omitzero"`
	FrequencyPenalty    *float64         `json:"frequency_penalty,omitzero"`
	LogitBias           map[string]int64 `json:"logit_bias,omitzero"`
	Stop                []string         `json:"stop,omitzero"`
	ServiceTier         string           `json:"service_tier,omitzero"`
	ReasoningEffort     string           `json:"reasoning_effort,omitzero"`
	PromptCacheKey      string           `json:"prompt_cache_key,omitzero"`
}

type message struct {
	// Content is a string or a []part. A turn that only calls tools has none.
	Content          any               `json:"content,omitzero"`
	ToolCalls        []toolCall        `json:"tool_calls,omitzero"`
	ToolCallID       *string           `json:"tool_call_id,omitzero"`
	Role             string            `json:"role"`
	ReasoningContent string            `json:"reasoning_content,omitzero"`
	ReasoningDetails []json.RawMessage `json:"reasoning_details,omitzero"`
}

type part struct {
	Text  *string `json:"text,omitzero"`
	Image image   `json:"image_url,omitzero"`
	File  file    `json:"file,omitzero"`
	Type  string  `json:"type"`
}

type image struct {
	URL string `json:"url"`
}

type file struct {
	Data string `json:"file_data"`
	Name string `json:"filename"`
}

type toolCall struct {
	ID       string       `json:"id"`
	Function functionCall `json:"function"`
	Type     string       `json:"type"`
}

type functionCall struct {
	Arguments string `json:"arguments"`
	Name      string `json:"name"`
}

type tool struct {
	Function function `json:"function"`
	Type     string   `json:"type"`
}

type function struct {
	Name        string          `json:"name"`
	Strict      bool            `json:"strict"`
	Description string          `json:"description,omitzero"`
	Parameters  json.RawMessage `json:"parameters"`
}

type format struct {
	Schema namedSchema `json:"json_schema"`
	Type   string      `json:"type"`
}

type namedSchema struct {
	Name   string          `json:"name"`
	Strict bool            `json:"strict"`
	Schema json.RawMessage `json:"schema"`
}
