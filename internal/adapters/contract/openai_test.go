package contract

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/kedid/kedid/internal/adapters/endpoint"
)

// checkOpenAI applies the rules that both of OpenAI's APIs have.
func checkOpenAI(s *server, h *http.Request, r *request, path string, tools []gjson.Result, format gjson.Result) {
	require(h.URL.Path == s.base+path, "no such path as %s", h.URL.Path)
	subset := openAISubset
	if s.server == endpoint.Azure {
		subset = azureSubset
		require(h.Header.Get("Api-Key") == key && h.Header.Get("Authorization") == "", "a key goes in Api-Key alone")
	} else {
		require(h.Header.Get("Authorization") == "Bearer "+key, "wrong key")
	}
	require(len(tools) > 0 || !r.body.Get("tool_choice").Exists() && !r.body.Get("parallel_tool_calls").Exists(), "there are no tools to choose from")
	require(!s.reasons || !r.body.Get("temperature").Exists(), "a reasoning model takes no temperature")
	for _, tool := range tools {
		require(toolName.MatchString(tool.Get("name").Str), "bad tool name")
		require(tool.Get("strict").IsBool(), "strict has a default that differs by API")
		if r.offer(tool.Get("name").Str, tool.Get("parameters")); tool.Get("strict").Bool() {
			subset.check(tool.Get("parameters"))
		}
	}
	if r.format = format.Get("schema"); format.Get("strict").Bool() {
		subset.check(r.format)
	}
}

// pending holds the IDs of the calls that await their results, in order.
type pending []string

func (p *pending) answer(id string) {
	require(len(*p) > 0 && (*p)[0] == id, "the result %q answers none of %q", id, *p)
	*p = (*p)[1:]
}

func (p *pending) settled() { require(len(*p) == 0, "the calls %q have no results", *p) }

type chat struct{}

func (chat) check(s *server, h *http.Request, r *request) {
	only(r.body, `model messages tools tool_choice parallel_tool_calls response_format stream stream_options max_tokens max_completion_tokens
		temperature top_p seed presence_penalty frequency_penalty logit_bias stop service_tier reasoning_effort metadata prompt_cache_key`)
	checkOpenAI(s, h, r, "/chat/completions", r.body.Get("tools.#.function").Array(), r.body.Get("response_format.json_schema"))
	var open pending
	for _, m := range r.body.Get("messages").Array() {
		if m.Get("role").Str == "tool" {
			open.answer(m.Get("tool_call_id").Str)
			r.results = append(r.results, m.Get("content").Str)
			continue
		}
		open.settled()
		if m.Get("role").Str == "system" {
			r.system = m.Get("content").Str
		}
		if thought := m.Get("reasoning_content"); thought.Exists() {
			require(thought.Str == s.sign(""), "another model's reasoning")
			r.thoughts++
		}
		for _, c := range m.Get("tool_calls").Array() {
			require(isObject(c.Get("function.arguments").Str), "arguments must be a JSON object")
			require(s.server == endpoint.Compatible || len(c.Get("id").Str) <= 40, "a call's ID is too long")
			open = append(open, c.Get("id").Str)
		}
	}
	open.settled()
}

func (chat) reply(s *server, r *request, t turn) (any, []any) {
	finish := map[ending]string{truncated: "length", filtered: "content_filter", unheardOf: "bored"}[t.ending]
	if finish == "" {
		finish = map[bool]string{true: "tool_calls", false: "stop"}[t.calls != nil && !t.tangled]
	}
	message, field := object{"role": "assistant"}, "content"
	if t.ending == refused {
		field = "refusal"
	}
	var events []any
	delta := func(d object) { events = append(events, object{"choices": []object{{"delta": d}}}) }
	if s.reasons {
		message["reasoning_content"] = s.sign("")
		delta(object{"reasoning_content": s.sign("")})
	}
	message[field] = t.text
	for _, half := range halves(t.text) {
		delta(object{field: half})
	}
	var calls []object
	for i, c := range t.calls {
		// As long as some servers' are, with marks that others refuse.
		id := fmt.Sprintf("functions.%s:%d:%d", c.name, len(s.requests), i)
		if s.server == endpoint.Compatible {
			id += strings.Repeat("0", 40)
		}
		calls = append(calls, object{"id": id, "type": "function", "function": object{"name": c.name, "arguments": c.arguments}})
		if t.tangled {
			i = 0
		}
		delta(object{"tool_calls": []object{{"index": i, "id": id, "function": object{"name": c.name}}}})
		for _, half := range halves(c.arguments) {
			delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": half}}}})
		}
	}
	message["tool_calls"] = calls
	usage := object{"prompt_tokens": inputTokens, "completion_tokens": outputTokens, "prompt_tokens_details": object{"cached_tokens": cachedTokens}}
	last := object{"choices": []object{{"delta": object{}, "finish_reason": finish}}}
	if r.body.Get("stream_options.include_usage").Bool() {
		last["usage"] = usage
	}
	return object{"choices": []object{{"message": message, "finish_reason": finish}}, "usage": usage}, append(events, last)
}

func (chat) failure() string {
	return `data: {"error":{"message":"Overloaded","type":"server_error"}}` + "\n\n"
}

type responses struct{}

func (responses) check(s *server, h *http.Request, r *request) {
	only(r.body, `model input instructions tools tool_choice parallel_tool_calls text stream store include max_output_tokens
		temperature top_p service_tier reasoning metadata prompt_cache_key`)
	format := r.body.Get("text.format")
	if s.server == endpoint.Compatible {
		format = gjson.Result{}
	}
	checkOpenAI(s, h, r, "/responses", r.body.Get("tools").Array(), format)
	require(r.body.Get("store").Raw == "false", "the conversation would be stored")
	require(s.reasons || !r.body.Get("include").Exists(), "encrypted content is not supported with this model")
	r.system = r.body.Get("instructions").Str

	var open pending
	var reasoned []string
	for _, item := range r.body.Get("input").Array() {
		_, made, own := strings.Cut(item.Get("id").Str, "_")
		require(!own || !s.reasons || item.Get("type").Str == "reasoning" || slices.Contains(reasoned, made), "%s came without its reasoning", item.Get("id"))
		switch item.Get("type").Str {
		case "reasoning":
			require(item.Get("encrypted_content").Str == s.sign(made), "%s is not found, as nothing is stored", item.Get("id"))
			reasoned = append(reasoned, made)
			r.thoughts++
		case "function_call":
			require(isObject(item.Get("arguments").Str), "arguments must be a JSON object")
			require(s.server == endpoint.Compatible || len(item.Get("call_id").Str) <= 64, "a call's ID is too long")
			open = append(open, item.Get("call_id").Str)
		case "function_call_output":
			open.answer(item.Get("call_id").Str)
			r.results = append(r.results, item.Get("output").Str)
		case "message":
			open.settled()
			require(!own || item.Get("phase").Exists(), "a message lost its phase")
		default:
			require(false, "unknown item %s", item.Raw)
		}
	}
	open.settled()
}

func (responses) reply(s *server, r *request, t turn) (any, []any) {
	made := fmt.Sprint(len(s.requests))
	var output []object
	events := []any{object{"type": "response.created", "response": object{"status": "in_progress"}}}
	if s.reasons {
		output = append(output, object{"type": "reasoning", "id": "rs_" + made, "summary": []any{}})
		if strings.Contains(r.body.Get("include").Raw, "reasoning.encrypted_content") {
			output[0]["encrypted_content"] = s.sign(made)
		}
	}
	if t.text != "" {
		part := object{"type": "refusal", "refusal": t.text}
		if t.ending != refused {
			part = object{"type": "output_text", "text": t.text}
			for _, half := range halves(t.text) {
				events = append(events, object{"type": "response.output_text.delta", "delta": half})
			}
		}
		output = append(output, object{"type": "message", "id": "msg_" + made, "role": "assistant", "phase": "final_answer", "content": []object{part}})
	}
	for i, c := range t.calls {
		output = append(output, object{
			"type": "function_call", "id": fmt.Sprintf("fc%d_%s", i, made), "call_id": fmt.Sprintf("call_%s_%d", made, i), "name": c.name, "arguments": c.arguments,
		})
		events = append(events, object{"type": "response.function_call_arguments.delta", "output_index": 0, "delta": c.arguments})
	}
	for _, item := range output {
		events = append(events, object{"type": "response.output_item.done", "output_index": 0, "item": item})
	}

	response := func(output any) object {
		whole := object{"status": "completed", "error": nil, "output": output, "usage": object{
			"input_tokens": inputTokens, "output_tokens": outputTokens, "input_tokens_details": object{"cached_tokens": cachedTokens},
		}}
		if reason := map[ending]string{truncated: "max_output_tokens", filtered: "content_filter", unheardOf: "bored"}[t.ending]; reason != "" {
			whole["status"], whole["incomplete_details"] = "incomplete", object{"reason": reason}
		}
		return whole
	}
	last := response([]any{}) // Only the items' own events are to be trusted.
	return response(output), append(events, object{"type": fmt.Sprint("response.", last["status"]), "response": last})
}

func (responses) failure() string {
	return "event: response.failed\n" +
		`data: {"type":"response.failed","response":{"status":"failed","error":{"code":"server_error","message":"Overloaded"}}}` + "\n\n"
}
