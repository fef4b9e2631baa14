package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"time"

	"github.com/tidwall/gjson"
)

var orderID = regexp.MustCompile(`A-\d+`)

func serveModel(delay time.Duration) *httptest.Server { return httptest.NewServer(modelHandler(delay)) }

// modelHandler is an OpenAI-compatible server that takes delay over each reply. It asks for the
// order that the prompt names, and then answers with what the tool said of it, so that a right
// answer shows that the whole round trip was made.
func modelHandler(delay time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		time.Sleep(delay)
		finish, message := reply(gjson.ParseBytes(body))
		respond(w, finish, message)
	}
}

func respond(w http.ResponseWriter, finish, message string) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id":"chatcmpl-1","object":"chat.completion","created":1,"model":"instant",`+
		`"choices":[{"index":0,"finish_reason":%q,"message":{"role":"assistant",%s}}],`+
		`"usage":{"prompt_tokens":50,"completion_tokens":10,"total_tokens":60}}`, finish, message)
}

func reply(request gjson.Result) (finish, message string) {
	messages := request.Get("messages")
	order := orderID.FindString(messages.Get(`#(role=="user").content`).Raw)
	result := messages.Get(`#(role=="tool").content`)
	if !result.Exists() {
		return call("call_1", "order_total", fmt.Sprintf(`{"order":%q}`, order))
	}

	// Each contender asks for the typed answer in its own way.
	answer := fmt.Sprintf(`{"order":%q,"cents":%s}`, order, result.String())
	if tool := request.Get(`tools.#(function.name!%"order_total*").function`); tool.Exists() {
		if tool.Get("parameters.properties.receipt").Exists() {
			answer = `{"receipt":` + answer + `}`
		}
		return call("call_2", tool.Get("name").String(), answer)
	}
	return "stop", fmt.Sprintf(`"content":%q`, answer)
}

func call(id, tool, arguments string) (finish, message string) {
	return "tool_calls", fmt.Sprintf(`"content":null,"tool_calls":[{"id":%q,"type":"function","function":{"name":%q,"arguments":%q}}]`, id, tool, arguments)
}
