package contract

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

const key = "sk-contract-0123456789"

// Every reply uses these. Input includes cached, and output includes reasoning.
const inputTokens, cachedTokens, outputTokens = 100, 60, 7

// A turn is what the simulated model does next.
type turn struct {
	text string
	// output is a typed answer, given in whichever way the request asks. The value invent makes one up.
	output string
	calls  []call
	ending ending
	// tangled streams the calls in the most confusing way that the API's servers are known to.
	tangled bool

	// status makes the answer an HTTP error, with text as its body.
	status int
	header http.Header
}

const invent = "invent"

type call struct{ name, arguments string }

func calling(namesAndArguments ...string) (t turn) {
	for pair := range slices.Chunk(namesAndArguments, 2) {
		t.calls = append(t.calls, call{pair[0], pair[1]})
	}
	return t
}

type ending int

const (
	whole ending = iota
	truncated
	refused
	filtered
	unheardOf
	// These two are for streams: an error after some content, and a clean end with no ending.
	failsMidway
	stopsMidway
)

// A request is one that a server accepted, as its model would see it.
type request struct {
	header http.Header
	body   gjson.Result
	stream bool

	system string
	// tools are those on offer at the end, and schemas has their parameters by name.
	tools   []string
	schemas map[string]gjson.Result
	format  gjson.Result
	results []string
	// thoughts counts the model's own pieces of reasoning that came back intact.
	thoughts int
	// signature is the one that this request's reply gets, where that depends on the request.
	signature string
}

func (r *request) offer(name string, schema gjson.Result) {
	r.tools = append(slices.DeleteFunc(r.tools, func(n string) bool { return n == name }), name)
	r.schemas[name] = schema
}

// A protocol is one API, as a server speaks it.
type protocol interface {
	// check fills in the request, or panics with a refusal.
	check(s *server, http *http.Request, r *request)
	// reply returns a whole reply, and the events of the same as a stream. Its last event ends it.
	reply(s *server, r *request, t turn) (whole any, events []any)
	// failure returns what a stream holds in place of its end.
	failure() string
}

type refusal string

// require refuses the request unless it meets a rule.
func require(ok bool, format string, args ...any) {
	if !ok {
		panic(refusal(fmt.Sprintf(format, args...)))
	}
}

func only(v gjson.Result, fields string) {
	for name := range v.Map() {
		require(slices.Contains(strings.Fields(fields), name), "unknown field %q", name)
	}
}

type object = map[string]any

// A server plays turns in order. The test fails if it refuses a request, or if a turn is left over.
type server struct {
	target
	t   *testing.T
	url string

	mu       sync.Mutex
	turns    []turn
	requests []*request
	// objection, if set, may refuse a request for a reason that no client could foresee.
	objection  func(*request) string
	objections int
}

func (g target) serve(t *testing.T, turns ...turn) *server {
	s := &server{target: g, t: t, turns: turns}
	listener := httptest.NewServer(s)
	s.url = listener.URL
	t.Cleanup(func() {
		listener.Close()
		if len(s.turns) > 0 && !t.Failed() {
			t.Errorf("%d turns were not asked for", len(s.turns))
		}
	})
	return s
}

// request returns one that was answered, counting from 0.
func (s *server) request(n int) *request {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if n >= len(s.requests) {
		s.t.Fatalf("only %d requests were answered", len(s.requests))
	}
	return s.requests[n]
}

func (s *server) ServeHTTP(w http.ResponseWriter, httpRequest *http.Request) {
	body, _ := io.ReadAll(httpRequest.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	refuse := func(words string) {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = w.Write(encode(object{"error": object{"type": "invalid_request_error", "message": words}}))
	}
	defer func() {
		if words := recover(); words != nil {
			s.t.Errorf("the server refused a request: %v\n%s", words, body)
			refuse(fmt.Sprint(words))
		}
	}()

	require(json.Valid(body), "the body is not JSON")
	r := &request{header: httpRequest.Header, body: gjson.ParseBytes(body), schemas: map[string]gjson.Result{}}
	r.stream = r.body.Get("stream").Bool()
	s.protocol.check(s, httpRequest, r)
	if s.objection != nil && s.objection(r) != "" {
		s.objections++
		refuse(s.objection(r))
		return
	}
	require(len(s.turns) > 0, "no turn is left")
	t := s.turns[0]
	s.turns, s.requests = s.turns[1:], append(s.requests, r)
	if t.status != 0 {
		maps.Copy(w.Header(), t.header)
		w.WriteHeader(t.status)
		_, _ = io.WriteString(w, t.text)
		return
	}
	s.answer(w, r, s.decide(r, t))
}

// decide turns what the script wants into what a model could do about this request.
func (s *server) decide(r *request, t turn) turn {
	if s.formatSilencesTools && r.format.Exists() && t.calls != nil {
		t = turn{output: invent}
	}
	schema := r.format
	if !schema.Exists() {
		schema = r.schemas["final_result"]
	}
	if t.output == invent {
		t.output = instance(schema, schema, 0)
	}
	t.calls = slices.Clone(t.calls)
	for i, c := range t.calls {
		// A tool whose name had to change is known by the start of it.
		at := slices.IndexFunc(r.tools, func(name string) bool { return strings.HasPrefix(name, c.name) })
		require(at >= 0, "the model wants %s, but has only %q", c.name, r.tools)
		if t.calls[i].name = r.tools[at]; c.arguments == invent {
			t.calls[i].arguments = instance(r.schemas[r.tools[at]], r.schemas[r.tools[at]], 0)
		}
	}
	if t.output != "" && slices.Contains(r.tools, "final_result") {
		t.calls = append(t.calls, call{"final_result", t.output})
	} else {
		t.text = cmp.Or(t.output, t.text)
	}
	return t
}

func (s *server) answer(w http.ResponseWriter, r *request, t turn) {
	whole, events := s.protocol.reply(s, r, t)
	if !r.stream {
		w.Header().Set("Content-Type", "application/json")
		data := encode(whole)
		if t.ending >= failsMidway {
			w.Header().Set("Content-Length", fmt.Sprint(len(data)))
			data = data[:len(data)/2]
		}
		_, _ = w.Write(data)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if t.ending >= failsMidway {
		events = events[:len(events)-1]
	}
	_, _ = io.WriteString(w, ": keep-alive\r\n\r\n")
	for _, event := range events {
		data := encode(event)
		if kind := gjson.GetBytes(data, "type"); kind.Exists() {
			_, _ = fmt.Fprintf(w, "event: %s\n", kind)
		}
		_, _ = fmt.Fprintf(w, "data: %s\n\n", data)
	}
	if t.ending == failsMidway {
		_, _ = io.WriteString(w, s.protocol.failure())
	}
}

func encode(v any) []byte {
	data, err := json.Marshal(v)
	require(err == nil, "the script is not JSON: %v", err)
	return data
}

// halves splits text as a stream might.
func halves(text string) []string { return []string{text[:len(text)/2], text[len(text)/2:]} }

// canonical writes JSON so that only its meaning counts, leaving out cache breakpoints.
func canonical(v gjson.Result) string {
	var parts []string
	switch {
	case v.IsArray():
		for _, item := range v.Array() {
			parts = append(parts, canonical(item))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case v.IsObject():
		members := v.Map()
		delete(members, "cache_control")
		for _, name := range slices.Sorted(maps.Keys(members)) {
			parts = append(parts, name+":"+canonical(members[name]))
		}
		return "{" + strings.Join(parts, ",") + "}"
	case v.Type == gjson.String:
		return fmt.Sprintf("%q", v.Str)
	default:
		return v.Raw
	}
}

// sign returns a signature that only this server's model can have made of the text.
func (s *server) sign(text string) string {
	sum := sha256.Sum256([]byte(s.url + s.model + text))
	return fmt.Sprintf("sig0%x", sum[:12])
}

func isObject(text string) bool {
	return json.Valid([]byte(text)) && bytes.HasPrefix(bytes.TrimSpace([]byte(text)), []byte("{"))
}
