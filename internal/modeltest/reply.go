package modeltest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// The usage that every reply reports.
const (
	InputTokens  = 10
	OutputTokens = 5
)

type object = map[string]any

var usage = object{"prompt_tokens": InputTokens, "completion_tokens": OutputTokens, "total_tokens": InputTokens + OutputTokens}

type reply struct {
	text   string
	calls  []object
	finish string
}

// reply answers r, which is the given number in its server's count.
func (t Turn) reply(r Request, number int) reply {
	text, calls := t.Text, t.Calls
	if t.Output != "" {
		text = r.fitted(t.Output)
		if r.outputIsTool {
			text, calls = "", []Call{{finalResult, text}}
		}
	}
	out := reply{text: text, finish: cmp.Or(t.Finish, "stop")}
	for i, call := range calls {
		out.finish = cmp.Or(t.Finish, "tool_calls")
		out.calls = append(out.calls, object{
			"index": i, "id": fmt.Sprintf("call_%d_%d", number, i), "type": "function",
			"function": object{"name": call.Name, "arguments": cmp.Or(call.Arguments, "{}")},
		})
	}
	return out
}

// fitted puts the answer to a claim under the name that the schema gives it.
func (r Request) fitted(output string) string {
	if (output == "true" || output == "false") && r.output != nil && len(r.output.Properties) == 1 {
		for name := range r.output.Properties {
			return fmt.Sprintf("{%q: %s}", name, output)
		}
	}
	return output
}

func writeCompletion(w http.ResponseWriter, r reply) {
	message := object{"role": "assistant", "content": r.text, "tool_calls": r.calls}
	writeJSON(w, http.StatusOK, object{
		"object": "chat.completion", "usage": usage,
		"choices": []object{{"index": 0, "message": message, "finish_reason": r.finish}},
	})
}

// writeStream sends the text a word at a time.
func writeStream(w http.ResponseWriter, r reply) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(chunk object) {
		chunk["object"] = "chat.completion.chunk"
		fmt.Fprintf(w, "data: %s\n\n", encode(chunk))
	}
	for word := range strings.SplitAfterSeq(r.text, " ") {
		send(object{"choices": []object{{"index": 0, "delta": object{"role": "assistant", "content": word}}}})
	}
	send(object{"choices": []object{{"index": 0, "delta": object{"tool_calls": r.calls}, "finish_reason": r.finish}}})
	send(object{"choices": []object{}, "usage": usage})
	_, _ = io.WriteString(w, "data: [DONE]\n\n")
}

func writeError(w http.ResponseWriter, status int, message string) {
	writeJSON(w, status, object{"error": object{"message": cmp.Or(message, http.StatusText(status))}})
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(encode(body))
}

func encode(body object) []byte {
	data, _ := json.Marshal(body) // It holds only text and numbers.
	return data
}
