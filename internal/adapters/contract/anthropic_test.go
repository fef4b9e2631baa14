package contract

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// messages is Anthropic's API. The zero value has a model that is not Claude.
type messages struct {
	claude bool
	// binding is for the models that bind thinking to what precedes it, and refuse budgets, sampling and force.
	binding bool
}

func (p messages) check(s *server, h *http.Request, r *request) {
	require(h.URL.Path == "/v1/messages", "no such path as %s", h.URL.Path)
	require(h.Header.Get("X-Api-Key") == key && h.Header.Get("Anthropic-Version") != "", "wrong key or version")
	only(r.body, "model max_tokens messages system tools tool_choice stream temperature top_p stop_sequences thinking output_config service_tier metadata")
	require(strings.Count(r.body.Raw, `"cache_control"`) <= 4, "too many cache breakpoints")
	p.checkSettings(r)

	var strict, optional, unions int
	count := func(schema gjson.Result) {
		o, u := anthropicSubset.check(schema)
		optional, unions = optional+o, unions+u
	}
	define := func(tool gjson.Result) {
		require(toolName.MatchString(tool.Get("name").Str) && tool.Get("input_schema.type").Str == "object", "bad tool")
		if r.offer(tool.Get("name").Str, tool.Get("input_schema")); tool.Get("strict").Bool() {
			strict++
			count(tool.Get("input_schema"))
		}
	}
	for _, tool := range r.body.Get("tools").Array() {
		define(tool)
	}
	if r.format = r.body.Get("output_config.format.schema"); r.format.Exists() {
		count(r.format)
	}
	require(p.claude || strict == 0 && !r.format.Exists(), "this model enforces no schema")
	r.system = r.body.Get("system.0.text").Str
	p.checkMessages(s, r, define)
	require(strict <= 20 && optional <= 24 && unions <= 16, "%d strict tools, %d optional properties and %d unions", strict, optional, unions)
}

func (p messages) checkSettings(r *request) {
	most, thinking := r.body.Get("max_tokens").Int(), r.body.Get("thinking.type").Str
	require(most > 0, "max_tokens is required")
	require(r.stream || most <= 21_333, "so long a reply must be streamed")
	temperature, topP := r.body.Get("temperature").Exists(), r.body.Get("top_p").Exists()
	require(!p.claude || !temperature || !topP, "temperature and top_p exclude each other")
	if p.binding || thinking == "enabled" {
		require(!temperature && !topP, "a thinking model takes no sampling settings")
		require(!slices.Contains([]string{"any", "tool"}, r.body.Get("tool_choice.type").Str), "a thinking model cannot be forced")
	}
	require(thinking == "" || p.binding == (thinking == "adaptive"), "this model does not think in that way")
	effort := r.body.Get("output_config.effort")
	require(!effort.Exists() || p.binding && slices.Contains(strings.Fields("low medium high xhigh max"), effort.Str), "bad effort")
	budget := r.body.Get("thinking.budget_tokens").Int()
	require(thinking != "enabled" || budget >= 1024 && budget < most, "bad budget")
}

func (p messages) checkMessages(s *server, r *request, define func(gjson.Result)) {
	prefix := canonical(r.body.Get("system")) + canonical(r.body.Get("tools"))
	sign := func() string { return s.sign(map[bool]string{true: prefix}[p.binding]) }
	var open pending
	ids, last := map[string]bool{}, ""
	for _, m := range r.body.Get("messages").Array() {
		role := m.Get("role").Str
		require(role != "system" || p.binding && last == "user", "a system message cannot go here")
		require(last != "system" || role == "assistant", "a system message must precede the assistant's")
		require(len(m.Get("content").Array()) > 0, "a message is empty")
		for _, b := range m.Get("content").Array() {
			kind := b.Get("type").Str
			if kind != "tool_result" && role != "assistant" {
				open.settled()
			}
			require(!strings.HasPrefix(kind, "tool_") || role != "system" || r.header.Get("Anthropic-Beta") == "inline-tools-2026-09-15", "no beta")
			switch kind {
			case "text":
				require(strings.TrimSpace(b.Get("text").Str) != "", "a text is blank")
			case "thinking", "redacted_thinking":
				only(b, "type thinking signature data")
				require(b.Get("thinking").Str+b.Get("signature").Str+b.Get("data").Str == sign(), "invalid signature: bound to a different conversation")
				if kind == "thinking" {
					require(b.Get("thinking").Exists(), "even empty thinking is required")
					r.thoughts++
				}
			case "tool_use":
				id := b.Get("id").Str
				require(toolName.MatchString(id) && !ids[id] && b.Get("input").IsObject(), "bad call %s", b.Raw)
				open, ids[id] = append(open, id), true
			case "tool_result":
				open.answer(b.Get("tool_use_id").Str)
				r.results = append(r.results, map[bool]string{true: "Error: "}[b.Get("is_error").Bool()]+b.Get("content.0.text").Str)
			case "tool_addition":
				define(b.Get("tool.definition"))
			case "tool_removal":
				require(slices.Contains(r.tools, b.Get("tool.name").Str), "no such tool to remove")
				r.tools = slices.DeleteFunc(r.tools, func(name string) bool { return name == b.Get("tool.name").Str })
			default:
				require(b.Get("source.type").Str == "base64", "unknown block %s", b.Raw)
			}
		}
		prefix, last = prefix+canonical(m), role
	}
	open.settled()
	r.signature = sign()
}

func (messages) reply(s *server, r *request, t turn) (any, []any) {
	var content []object
	var opening, first, second []any
	add := func(whole, start object, kind, field, text string) {
		index := len(content)
		content = append(content, whole)
		events := []any{object{"type": "content_block_start", "index": index, "content_block": start}}
		for _, half := range halves(text) {
			events = append(events, object{"type": "content_block_delta", "index": index, "delta": object{"type": kind, field: half}})
		}
		events = append(events, object{"type": "content_block_stop", "index": index})
		if t.tangled {
			first, second = append(first, events[:2]...), append(second, events[2:]...)
		} else {
			first = append(first, events...)
		}
	}
	if s.reasons {
		add(object{"type": "thinking", "thinking": "", "signature": r.signature}, object{"type": "thinking", "thinking": ""}, "signature_delta", "signature", r.signature)
		redacted := object{"type": "redacted_thinking", "data": r.signature}
		add(redacted, redacted, "unheard_of_delta", "news", "")
	}
	add(object{"type": "text", "text": t.text}, object{"type": "text", "text": ""}, "text_delta", "text", t.text)
	for i, c := range t.calls {
		block := func(input string) object {
			return object{"type": "tool_use", "id": fmt.Sprintf("toolu_%d_%d", len(s.requests), i), "name": c.name, "input": json.RawMessage(input)}
		}
		add(block(map[bool]string{true: c.arguments, false: "{}"}[isObject(c.arguments)]), block("{}"), "input_json_delta", "partial_json", c.arguments)
	}

	stop := map[ending]string{truncated: "max_tokens", refused: "refusal", filtered: "refusal", unheardOf: "bored"}[t.ending]
	if stop == "" {
		stop = map[bool]string{true: "tool_use", false: "end_turn"}[t.calls != nil]
	}
	usage := func(output int) object {
		return object{"input_tokens": 10, "cache_read_input_tokens": cachedTokens, "cache_creation_input_tokens": inputTokens - cachedTokens - 10, "output_tokens": output}
	}
	opening = []any{object{"type": "message_start", "message": object{"content": []any{}, "usage": usage(1)}}, object{"type": "ping"}}
	closing := []any{
		object{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": outputTokens}},
		object{"type": "message_stop"},
	}
	return object{"type": "message", "content": content, "stop_reason": stop, "usage": usage(outputTokens)}, slices.Concat(opening, first, second, closing)
}

func (messages) failure() string {
	return "event: error\n" + `data: {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}` + "\n\n"
}
