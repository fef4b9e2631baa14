package effect

import "encoding/json"

// A HookPoint is a moment in a call at which hooks run.
type HookPoint string

// The points.
const (
	UserPromptSubmit      HookPoint = "user_prompt_submit"
	PreToolUse            HookPoint = "pre_tool_use"
	PostToolUse           HookPoint = "post_tool_use"
	PostToolUseFailure    HookPoint = "post_tool_use_failure"
	PostToolResultFailure HookPoint = "post_tool_result_failure"
)

// A HookEvent is what a hook is told, wherever it lives. Its JSON names are those that programs use.
type HookEvent struct {
	Point HookPoint `json:"event"`
	// Call and Parent are IDs of calls, which programs know as runs of an agent.
	Call     ID     `json:"run_id"`
	Parent   ID     `json:"parent_run_id,omitempty"`
	Sequence int    `json:"sequence"`
	Agent    string `json:"agent_name,omitempty"`
	Profile  string `json:"profile_name,omitempty"`
	Adapter  string `json:"adapter_shortname"`

	// Content is the prompt, at UserPromptSubmit. All that follows is for the other points.
	Content string `json:"content,omitempty"`

	Tool     string `json:"tool_name,omitempty"`
	ToolCall ID     `json:"tool_call_id,omitempty"`
	// Origin is "mcp" for a tool of an MCP server, and otherwise "kedi".
	Origin      string          `json:"origin,omitempty"`
	Description string          `json:"description,omitempty"`
	Arguments   json.RawMessage `json:"arguments,omitempty"`

	// Result is set at PostToolUse, and at PostToolResultFailure if the result had a JSON form.
	Result json.RawMessage `json:"result,omitempty"`

	ErrorType    string  `json:"error_type,omitempty"`
	ErrorMessage string  `json:"error_message,omitempty"`
	Seconds      float64 `json:"duration_seconds,omitempty"`
	Attempt      int     `json:"attempt,omitempty"`
	// Stage is what failed at PostToolResultFailure: "validation", "admission" or "post_hook".
	Stage string `json:"failure_stage,omitempty"`
}

// A HookDecision is a hook's answer. Only UserPromptSubmit and PreToolUse may do more than continue.
type HookDecision struct {
	// Action is "continue", "edit" or "deny". Anything else fails the call.
	Action string `json:"action"`
	// An edit has Content for a prompt, or Arguments for a tool call.
	Content   string          `json:"content,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Reason    string          `json:"reason,omitempty"`
}
