package syntax

import "strings"

// Keys returns the keys that the body of a directive may have. The caller must not change them.
func Keys(directive string) []string { return shapes[directive].keys }

// The words among which directives choose. The checker judges those in source, and a run the rest.
var (
	Efforts = strings.Fields("minimal low medium high xhigh max")
	// Adapters are the names under which programs ask for the one agent loop, the default first.
	Adapters = strings.Fields("pydantic langchain dspy")

	Requirements = strings.Fields(`
		structured_output tool_registration capabilities deferred_tools mcp profile_override model_override
		model_fallback effort settings codemode native_approvals native_approval_handler hooks subagents
		background_subagents live_subagent_input subagent_interrupt artifacts native_artifacts stateful_history
		history_replay history_processing native_compaction stream_events request_budget tool_attempt_budget
		media_input image_output audio_output`)

	// ProviderSettings are the keys of "> settings:" that are sent with a request.
	ProviderSettings = strings.Fields(`
		max_tokens temperature top_p timeout parallel_tool_calls tool_choice seed presence_penalty
		frequency_penalty logit_bias stop_sequences extra_headers thinking service_tier extra_body`)

	WorkflowModes = strings.Fields("delegate blocking dynamic")
	WorkflowTools = strings.Fields("continue_subagent wait_subagent subagent_status cancel_subagent")
)
