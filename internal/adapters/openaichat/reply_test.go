package openaichat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kedid/kedid/internal/adapters/endpoint"
	"github.com/kedid/kedid/internal/adapters/httpcall"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/modeltest"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + "/v1"
}

// respond sends a body, as a stream if it looks like one.
func respond(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if strings.Contains(body, "data: ") {
			w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
		}
		_, _ = io.WriteString(w, body)
		w.(http.Flusher).Flush()
	}
}

func whole(message, finish string) string {
	return fmt.Sprintf(`{"choices":[{"message":%s,"finish_reason":%q}]}`, message, finish)
}

func event(data string) string    { return "data: " + data + "\n\n" }
func delta(message string) string { return event(`{"choices":[{"delta":` + message + `}]}`) }
func calls(list string) string    { return delta(`{"tool_calls":[` + list + `]}`) }
func finish(reason string) string {
	return event(`{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`)
}

func ignore(string) {}

func TestReplies(t *testing.T) {
	long := strings.Repeat("x", 200_000)
	two := []model.ToolCall{{ID: "a", Name: "f", Arguments: `{"n":1}`}, {ID: "b", Name: "f", Arguments: `{"n":2}`}}
	renumbered := []model.ToolCall{two[0], {ID: "call_1_1", Name: "f", Arguments: `{"n":2}`}}
	tests := []struct {
		name, body string
		text       string
		calls      []model.ToolCall
		usage      *model.Usage
	}{
		{name: "reasoning is not text", body: whole(`{"content":"Yes.","reasoning_content":"Hm."}`, "stop"), text: "Yes."},
		{name: "content in parts", body: whole(`{"content":[{"type":"thinking","text":"Hm."},{"type":"text","text":"Yes."}]}`, "stop"), text: "Yes."},
		{
			name: "a noisy stream", text: "a" + long, usage: &model.Usage{Input: 9, Cached: 4, Output: 2},
			body: ": hello\n\nevent: ping\ndata: ping\n\n" + event(`{"choices":[],"error":null,"usage":null}`) +
				strings.ReplaceAll(delta(`{"content":"a"}`), "\n", "\r\n") + delta(`{"content":"`+long+`"}`) + finish("stop") + finish("stop") +
				event(`{"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":4}}}`),
		},
		{
			name: "interleaved calls", calls: two,
			body: calls(`{"index":0,"id":"a","function":{"name":"f","arguments":"{\"n\""}},{"index":1,"id":"b","function":{"name":"f"}}`) +
				calls(`{"index":1,"function":{"arguments":"{\"n\":2}"}}`) + calls(`{"index":0,"function":{"arguments":":1}"}}`) + finish("tool_calls"),
		},
		{
			name: "calls that share an index, ending with stop", calls: two,
			body: calls(`{"index":0,"id":"a","function":{"name":"f","arguments":"{\"n\":1}"}}`) + calls(`{"index":0,"id":"b","function":{"name":"f"}}`) +
				calls(`{"function":{"arguments":"{\"n\":2}"}}`) + finish("stop"),
		},
		{
			name: "calls that share an index and an ID", calls: renumbered,
			body: calls(`{"id":"a","function":{"name":"f","arguments":"{\"n\":1}"}}`) +
				calls(`{"id":"a","function":{"name":"f","arguments":"{\"n\":2}"}}`) + finish("stop"),
		},
		{
			name: "fragments that repeat the ID and name", calls: two[:1],
			body: calls(`{"id":"a","function":{"name":"f","arguments":"{\"n\""}}`) +
				calls(`{"id":"a","function":{"name":"f","arguments":":1}"}}`) + finish("tool_calls"),
		},
		{
			name: "a repeated ID, and arguments as an object", calls: renumbered,
			body: whole(`{"tool_calls":[{"id":"a","function":{"name":"f","arguments":{"n":1}}},{"id":"a","function":{"name":"f","arguments":{"n":2}}}]}`, "tool_calls"),
		},
		{
			name:  "no ID and no arguments",
			body:  whole(`{"content":null,"tool_calls":[{"id":"call_1_1","function":{"name":"f","arguments":null}},{"function":{"name":"f","arguments":" "}}]}`, "tool_calls"),
			calls: []model.ToolCall{{ID: "call_1_1", Name: "f", Arguments: "{}"}, {ID: "call_1_3", Name: "f", Arguments: "{}"}},
		},
		{
			name:  "a large integer",
			body:  whole(`{"tool_calls":[{"id":"a","function":{"name":"f","arguments":{"z":123456789012345678901234567890}}}]}`, "tool_calls"),
			calls: []model.ToolCall{{ID: "a", Name: "f", Arguments: `{"z":123456789012345678901234567890}`}},
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			var deltas strings.Builder
			got, err := provider(t, serve(t, respond(tt.body))).Generate(t.Context(), prompt("f"), func(s string) { deltas.WriteString(s) })
			if err != nil {
				t.Fatal(err)
			}
			want := &model.Reply{Message: model.Message{Role: model.Assistant, Text: tt.text, Calls: tt.calls}, Usage: tt.usage}
			if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(model.Message{}, "Native")); diff != "" || deltas.String() != tt.text {
				t.Errorf("deltas %.50q, reply (-want +got):\n%s", &deltas, diff)
			}
		})
	}
}

func TestStreaming(t *testing.T) {
	server := modeltest.New(t, modeltest.Turn{Text: "One two."}, modeltest.Turn{Output: `{"z":1}`})
	p := provider(t, server.URL)
	var deltas []string
	for _, r := range []*model.Request{prompt(), typed(order, "look")} {
		reply, err := p.Generate(t.Context(), r, func(s string) { deltas = append(deltas, s) })
		if err != nil || *reply.Usage != (model.Usage{Input: modeltest.InputTokens, Output: modeltest.OutputTokens}) {
			t.Fatalf("got %+v, %v", reply, err)
		}
	}
	if want := []string{"One ", "two.", `{"z":1}`}; !cmp.Equal(deltas, want) {
		t.Errorf("got the deltas %q", deltas)
	}
	if sent := fields(t, server.Requests()[0]); sent["stream"] != "true" || sent["stream_options"] != `{"include_usage":true}` {
		t.Errorf("sent %v", sent)
	}
}

func TestBadReplies(t *testing.T) {
	half, cutCall := delta(`{"content":"Half"}`), calls(`{"id":"a","function":{"name":"f","arguments":"{\"n\":"}}`)
	tests := []struct {
		name, body string
		reason     fault.Reason
		words      string
	}{
		{"truncated", whole(`{"content":"Half"}`, "length"), fault.ModelTruncated, "max_tokens"},
		{"truncated in a call", cutCall + finish("length"), fault.ModelTruncated, "token limit"},
		{"filtered", half + finish("content_filter"), fault.ModelRefused, "filter"},
		{"refused", whole(`{"refusal":"I cannot."}`, "stop"), fault.ModelRefused, `"I cannot."`},
		{"refused in a stream", delta(`{"refusal":"I "}`) + delta(`{"refusal":"cannot."}`) + finish("stop"), fault.ModelRefused, `"I cannot."`},
		{"unknown ending", whole(`{"content":"Half"}`, "bored"), fault.ModelFailed, `"bored"`},
		{"calls announced and missing", whole(`{}`, "tool_calls"), fault.ModelFailed, "has none"},
		{"a stream that stops", half, fault.ModelUnavailable, "broke off"},
		{"done with no ending", cutCall + event("[DONE]"), fault.ModelUnavailable, "broke off"},
		{"no choices", `{"choices":[]}`, fault.ModelUnavailable, "broke off"},
		{"an error in a stream", half + event(`{"error":{"message":"Overloaded"}}`), fault.ModelUnavailable, `"Overloaded"`},
		{"an error after the ending", half + finish("stop") + event(`{"error":"Lost"}`), fault.ModelUnavailable, `"Lost"`},
		{"an error event", half + "event: error\ndata: Lost\n\n", fault.ModelUnavailable, `"Lost"`},
		{"a rejection in a 200", `{"error":{"code":400,"message":"Too long for ` + modeltest.Key + `"}}`, fault.ModelFailed, "Too long for [redacted]"},
		{"a bare error", `{"object":"error","type":"invalid_request_error","message":"No."}`, fault.ModelFailed, `"No."`},
		{"a web page", "<html>\x1b[2J", fault.ModelFailed, `not in the API's form: "<html>\x1b[2J"`},
		{"a garbled event", half + event("{") + finish("stop"), fault.ModelFailed, "not in the API's form"},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			_, err := provider(t, serve(t, respond(tt.body))).Generate(t.Context(), prompt("f"), ignore)
			wantFailure(t, err, tt.reason, tt.words)
		})
	}

	_, err := provider(t, modeltest.New(t, modeltest.Turn{Finish: "length"}).URL).Generate(t.Context(), prompt(), nil)
	if e := wantFailure(t, err, fault.ModelTruncated, ""); e.Usage == nil || e.Usage.Output != modeltest.OutputTokens {
		t.Errorf("a truncated reply cost %+v", e.Usage)
	}
}

func TestStatuses(t *testing.T) {
	tests := []struct {
		status int
		header http.Header
		body   string
		reason fault.Reason
		words  string
		wait   time.Duration
	}{
		{400, nil, `{"error":{"message":"No such field"}}`, fault.ModelFailed, `400 Bad Request: "No such field"`, 0},
		{400, nil, `{"error":{"code":"content_filter"}}`, fault.ModelRefused, "400", 0},
		{400, http.Header{"X-Should-Retry": {"true"}}, "", fault.ModelUnavailable, "400", 0},
		{401, nil, `{"error":{"message":"Bad key ` + modeltest.Key[:9] + `***"}}`, fault.ModelFailed, "check THE_KEY", 0},
		{403, nil, strings.Repeat("x", 490) + modeltest.Key, fault.ModelFailed, "403", 0},
		{404, nil, `{"error":"model not found"}`, fault.ModelFailed, `"model not found"`, 0},
		{307, http.Header{"Location": {"/elsewhere"}}, "", fault.ModelFailed, "307", 0},
		{408, nil, "", fault.ModelUnavailable, "408", 0},
		{409, http.Header{"Retry-After": {"NaN"}}, "", fault.ModelUnavailable, "409", 0},
		{429, http.Header{"Retry-After": {"40"}}, "", fault.ModelUnavailable, "429", 40 * time.Second},
		{429, http.Header{"Retry-After": {"40"}, "Retry-After-Ms": {"2.5"}}, "", fault.ModelUnavailable, "429", 2500 * time.Microsecond},
		{429, http.Header{"Retry-After": {"1e300"}}, "", fault.ModelUnavailable, "429", 24 * time.Hour},
		{429, http.Header{"Retry-After": {"Fri, 31 Dec 9999 23:59:59 GMT"}}, "", fault.ModelUnavailable, "429", 24 * time.Hour},
		{429, nil, `{"error":{"type":"insufficient_quota","message":"Pay."}}`, fault.ModelFailed, `"Pay."`, 0},
		{500, http.Header{"X-Should-Retry": {"false"}}, "", fault.ModelFailed, "500", 0},
		{502, nil, "<h1>Bad\ngateway</h1>", fault.ModelUnavailable, `"<h1>Bad\ngateway</h1>"`, 0},
		{529, nil, "", fault.ModelUnavailable, "529", 0},
	}
	for _, tt := range tests {
		t.Run(fmt.Sprint(tt.status), func(t *testing.T) {
			var requests atomic.Int32
			base := serve(t, func(w http.ResponseWriter, _ *http.Request) {
				requests.Add(1)
				maps.Copy(w.Header(), tt.header)
				w.WriteHeader(tt.status)
				_, _ = io.WriteString(w, tt.body)
			})
			_, err := provider(t, base).Generate(t.Context(), prompt(), nil)
			if e := wantFailure(t, err, tt.reason, tt.words); e.RetryAfter != tt.wait || requests.Load() != 1 {
				t.Errorf("made %d requests, and asks for a wait of %v", requests.Load(), e.RetryAfter)
			}
		})
	}
}

func TestBaseURLWithoutVersion(t *testing.T) {
	_, err := provider(t, strings.TrimSuffix(modeltest.New(t).URL, "/v1")).Generate(t.Context(), prompt(), nil)
	wantFailure(t, err, fault.ModelFailed, "usually ends in /v1")
}

func limited(limits httpcall.Limits) func(*endpoint.Endpoint) {
	return func(c *endpoint.Endpoint) { c.Client = httpcall.NewClient(limits) }
}

func TestBrokenConnections(t *testing.T) {
	half := delta(`{"content":"Half"}`)
	for name, body := range map[string]string{"stream": half, "whole": `{"choices":`} {
		t.Run("dropped/"+name, func(t *testing.T) {
			base := serve(t, func(w http.ResponseWriter, r *http.Request) {
				respond(body)(w, r)
				panic(http.ErrAbortHandler)
			})
			_, err := provider(t, base).Generate(t.Context(), prompt(), ignore)
			wantFailure(t, err, fault.ModelUnavailable, "the connection failed")
		})
		t.Run("stalled/"+name, func(t *testing.T) {
			base := serve(t, func(w http.ResponseWriter, r *http.Request) {
				respond(body)(w, r)
				<-r.Context().Done()
			})
			_, err := provider(t, base, limited(httpcall.Limits{Idle: 20 * time.Millisecond, MaxBytes: 1000})).Generate(t.Context(), prompt(), ignore)
			wantFailure(t, err, fault.ModelUnavailable, "stalled for 20ms")
		})
		t.Run("too large/"+name, func(t *testing.T) {
			base := serve(t, respond(strings.Repeat(body, 1000)))
			_, err := provider(t, base, limited(httpcall.Limits{Idle: time.Minute, MaxBytes: 5000})).Generate(t.Context(), prompt(), ignore)
			wantFailure(t, err, fault.ModelFailed, "over 5000 bytes")
		})
	}
	t.Run("unanswered", func(t *testing.T) {
		base := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		_, err := provider(t, strings.Replace(base, "/v1", "/private/v1", 1)).Generate(t.Context(), prompt(), nil)
		if e := wantFailure(t, err, fault.ModelUnavailable, "the connection failed"); strings.Contains(e.Message, "private") {
			t.Errorf("the URL is in %q", e.Message)
		}
	})
}

func TestTimeoutAndCancel(t *testing.T) {
	hold := modeltest.NewHold()
	server := modeltest.New(t, modeltest.Turn{Hold: hold, Repeat: true})
	p := provider(t, server.URL)

	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-hold.Reached()
		cancel()
	}()
	if _, err := p.Generate(ctx, prompt(), nil); !errors.Is(err, context.Canceled) {
		t.Errorf("after a cancel, got %v", err)
	}
	<-hold.Abandoned()

	_, err := p.Generate(t.Context(), withSettings(t, prompt(), `{"timeout":0.02}`), nil)
	wantFailure(t, err, fault.ModelUnavailable, "within 20ms")
}

func TestConnectionsAreReused(t *testing.T) {
	const atOnce, rounds = 96, 4
	var connections atomic.Int32
	var arrived [rounds]sync.WaitGroup
	var round atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n := round.Load()
		arrived[n].Done()
		arrived[n].Wait()
		if n%2 == 0 {
			respond(whole(`{"content":"Yes."}`, "stop"))(w, r)
		} else {
			respond(finish("stop")+event("[DONE]"))(w, r)
		}
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	for n := range rounds {
		arrived[n].Add(atOnce)
	}
	server.Start()
	defer server.Close()

	p := provider(t, server.URL)
	for range rounds {
		var wg sync.WaitGroup
		for range atOnce {
			wg.Go(func() {
				if _, err := p.Generate(t.Context(), prompt(), ignore); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		round.Add(1)
	}
	// A starved server may end a stream too late for its connection to be kept, but not all of them.
	if n := connections.Load(); n >= 2*atOnce-2 {
		t.Errorf("%d rounds of %d requests took %d connections", rounds, atOnce, n)
	} else {
		t.Logf("%d connections", n)
	}
}
