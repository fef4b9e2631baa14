// Package modeltest is a scripted OpenAI-compatible server on loopback, for tests.
//
//	server := modeltest.New(t,
//		modeltest.Turn{Calls: []modeltest.Call{{Name: "add", Arguments: `{"a": 1, "b": 2}`}}},
//		modeltest.Turn{Sees: []string{"3"}, Output: `{"sum": 3}`},
//	)
//	models, err := adapters.New(adapters.Config{Getenv: server.Getenv, DefaultModel: modeltest.Model})
package modeltest

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

const (
	// Model reaches a Server whose environment is in use.
	Model = "openai-chat:scripted"
	// Key is the API key in a Server's environment.
	Key = "sk-modeltest-0123456789"
)

// A Server answers each request with the first unused turn whose When the request contains.
// The test fails if a request finds no turn or breaks its turn's checks, or if a turn is left over.
type Server struct {
	// URL ends in /v1.
	URL string

	t       testing.TB
	closing chan struct{}

	mu       sync.Mutex
	left     []Turn
	requests []Request
}

// New starts a Server, which stops when the test ends.
func New(t testing.TB, turns ...Turn) *Server {
	t.Helper()
	s := &Server{t: t, closing: make(chan struct{}), left: slices.Clone(turns)}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", s.serve)
	listener := httptest.NewServer(mux)
	s.URL = listener.URL + "/v1"
	t.Cleanup(func() {
		close(s.closing)
		listener.Close()
		for _, turn := range s.left {
			if !turn.Repeat {
				t.Errorf("no model request took the turn %s", turn.summary())
			}
		}
	})
	return s
}

// Add appends turns to the script.
func (s *Server) Add(turns ...Turn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.left = append(s.left, turns...)
}

// Requests returns those that have arrived, in order.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Getenv stands in for os.Getenv, with only the variables that lead to s.
func (s *Server) Getenv(name string) string {
	return map[string]string{"OPENAI_BASE_URL": s.URL, "OPENAI_API_KEY": Key}[name]
}

// Env returns the same variables for a child process.
func (s *Server) Env() []string {
	return []string{"OPENAI_BASE_URL=" + s.URL, "OPENAI_API_KEY=" + Key}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // The client left.
	}
	request, err := parseRequest(r.Header, body)
	if err != nil {
		s.t.Errorf("malformed model request: %v", err)
		writeError(w, http.StatusBadRequest, err.Error())
		return
	}
	turn, number, ok := s.take(request)
	if !ok {
		s.t.Errorf("model request %d matches no unused turn:\n%s", number, request.Text)
		writeError(w, http.StatusBadRequest, "no scripted turn")
		return
	}
	if faults := turn.faults(request); faults != nil {
		s.t.Errorf("model request %d: %s\n%s", number, strings.Join(faults, "; "), body)
	}
	if turn.Hold != nil && !turn.Hold.wait(r.Context(), s.closing) {
		panic(http.ErrAbortHandler)
	}

	maps.Copy(w.Header(), turn.Header)
	switch {
	case turn.Status != 0:
		writeError(w, turn.Status, turn.Text)
	case request.Stream:
		writeStream(w, turn.reply(request, number))
	default:
		writeCompletion(w, turn.reply(request, number))
	}
}

// take records a request, numbers it from 1 and finds its turn.
func (s *Server) take(request Request) (turn Turn, number int, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	i := slices.IndexFunc(s.left, func(t Turn) bool { return strings.Contains(request.Text, t.When) })
	if i < 0 {
		return Turn{}, len(s.requests), false
	}
	turn = s.left[i]
	if !turn.Repeat {
		s.left = slices.Delete(s.left, i, i+1)
	}
	return turn, len(s.requests), true
}
