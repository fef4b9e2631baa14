package contract

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// gemini is Google's API. From version 3 a model demands its signatures back, and gives calls IDs.
type gemini struct{ three bool }

func (p gemini) check(s *server, h *http.Request, r *request) {
	method, ok := strings.CutPrefix(h.URL.RequestURI(), "/v1beta/models/"+s.model+":")
	r.stream = method == "streamGenerateContent?alt=sse"
	require(ok && (r.stream || method == "generateContent"), "no such path as %s", h.URL)
	require(h.Header.Get("X-Goog-Api-Key") == key, "wrong key")
	only(r.body, "contents systemInstruction tools toolConfig generationConfig serviceTier metadata")
	config := r.body.Get("generationConfig")
	only(config, "temperature topP seed presencePenalty frequencyPenalty stopSequences maxOutputTokens thinkingConfig responseMimeType responseJsonSchema")
	only(config.Get("thinkingConfig"), map[bool]string{true: "thinkingLevel", false: "thinkingBudget"}[p.three])

	for _, f := range r.body.Get("tools.0.functionDeclarations").Array() {
		only(f, "name description parametersJsonSchema")
		require(toolName.MatchString(f.Get("name").Str) && !strings.ContainsAny(f.Get("name").Str[:1], "-0123456789"), "bad tool name")
		geminiSubset.check(f.Get("parametersJsonSchema"))
		r.offer(f.Get("name").Str, f.Get("parametersJsonSchema"))
	}
	require(r.tools != nil || !r.body.Get("toolConfig").Exists(), "there are no tools to configure")
	if r.format = config.Get("responseJsonSchema"); r.format.Exists() {
		require(config.Get("responseMimeType").Str == "application/json", "a schema needs its MIME type")
		require(p.three || r.tools == nil, "function calling with a response MIME type is unsupported")
		geminiSubset.check(r.format)
	}
	r.system = r.body.Get("systemInstruction.parts.0.text").Str

	var open pending
	for _, content := range r.body.Get("contents").Array() {
		require(slices.Contains([]string{"user", "model"}, content.Get("role").Str) && len(content.Get("parts").Array()) > 0, "bad content")
		var made pending
		for _, part := range content.Get("parts").Array() {
			call, response, signature := part.Get("functionCall"), part.Get("functionResponse"), part.Get("thoughtSignature").Str
			require(call.Exists() || response.Exists() || part.Get("inlineData.data").Exists() || part.Get("text").Str != "" || signature != "", "an empty part")
			if signature != "" && signature != "skip_thought_signature_validator" {
				require(signature == s.sign(call.Get("name").Str+canonical(call.Get("args"))), "corrupted thought signature")
				r.thoughts++
			}
			if call.Exists() {
				require(!p.three || made != nil || signature != "", "a function call is missing its thought signature")
				require(call.Get("args").IsObject() || !call.Get("args").Exists(), "args must be an object")
				made = append(made, call.Get("name").Str+call.Get("id").Str)
			}
			if response.Exists() {
				open.answer(response.Get("name").Str + response.Get("id").Str)
				only(response.Get("response"), "output error")
				r.results = append(r.results, cmp.Or(response.Get("response.output").Str, "Error: "+response.Get("response.error").Str))
			}
		}
		open.settled() // All the responses go in one content.
		open = made
	}
	open.settled()
}

func (p gemini) reply(s *server, _ *request, t turn) (any, []any) {
	finish := cmp.Or(map[ending]string{truncated: "MAX_TOKENS", refused: "PROHIBITED_CONTENT", filtered: "SAFETY", unheardOf: "bored"}[t.ending], "STOP")
	parts := []object{{"text": "Let me think.", "thought": true}}
	for _, half := range halves(t.text) {
		parts = append(parts, object{"text": half})
	}
	for i, c := range t.calls {
		call := object{"name": c.name}
		if isObject(c.arguments) {
			call["args"] = json.RawMessage(c.arguments)
		} else if c.arguments != "" { // The server keeps a call that it cannot parse.
			finish = strings.Replace(finish, "STOP", "MALFORMED_FUNCTION_CALL", 1)
			continue
		}
		if p.three && !t.tangled {
			call["id"] = fmt.Sprintf("id%d", i)
		}
		parts = append(parts, object{"functionCall": call})
		if i == 0 {
			parts[len(parts)-1]["thoughtSignature"] = s.sign(c.name + canonical(parse(c.arguments)))
		}
	}
	if t.calls == nil {
		parts = append(parts, object{"text": "", "thoughtSignature": s.sign("")})
	}

	usage := object{"promptTokenCount": inputTokens, "cachedContentTokenCount": cachedTokens, "candidatesTokenCount": outputTokens - 4, "thoughtsTokenCount": 4}
	chunk := func(parts []object, finish string) object {
		return object{"candidates": []object{{"content": object{"role": "model", "parts": parts}, "finishReason": finish}}, "usageMetadata": usage}
	}
	var events []any
	for _, part := range parts {
		events = append(events, chunk([]object{part}, ""))
	}
	return chunk(parts, finish), append(events, chunk(nil, finish))
}

func (gemini) failure() string {
	return "{\n  \"error\": {\n    \"code\": 503,\n    \"message\": \"Overloaded\",\n    \"status\": \"UNAVAILABLE\"\n  }\n}\n"
}
