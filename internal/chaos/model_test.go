//go:build linux

package chaos

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// A model looks an order up, calls all the other tools at once, and then repeats what they said.
// Like a real one it picks other arguments each time it is asked, so that two executions of a run differ.
type model struct {
	server *httptest.Server
	traps  [replicas]trap

	mu    sync.Mutex
	asked map[string][]question // by order
}

type question struct {
	replica int
	time    time.Time
}

func newModel(t *testing.T) *model {
	m, mux := &model{asked: map[string][]question{}}, http.NewServeMux()
	for i := range replicas {
		mux.HandleFunc(fmt.Sprintf("POST /%d/chat/completions", i), func(w http.ResponseWriter, r *http.Request) { m.serve(i, w, r) })
	}
	m.server = httptest.NewServer(mux)
	t.Cleanup(m.server.Close)
	return m
}

func (m *model) url(replica int) string { return fmt.Sprintf("%s/%d", m.server.URL, replica) }

// askedElsewhere returns how soon after a time a replica other than the given one asked about an order.
func (m *model) askedElsewhere(order string, replica int, since time.Time) (time.Duration, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, q := range m.asked[order] {
		if q.replica != replica && q.time.After(since) {
			return q.time.Sub(since), true
		}
	}
	return 0, false
}

type object = map[string]any

var orderID = regexp.MustCompile(`order-\d+`)

func (m *model) serve(replica int, w http.ResponseWriter, r *http.Request) {
	var request struct {
		Messages []struct{ Role, Content string }
		Tools    []struct{ Function struct{ Name string } }
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var order string
	var results []string
	for _, message := range request.Messages {
		switch message.Role {
		case "user":
			order = orderID.FindString(message.Content)
		case "tool":
			results = append(results, message.Content)
		}
	}
	m.mu.Lock()
	m.asked[order] = append(m.asked[order], question{replica, time.Now()})
	m.mu.Unlock()
	m.traps[replica].pass(r.Context().Done(), order)

	var calls []object
	for _, tool := range request.Tools {
		if name := tool.Function.Name; len(results) == 0 && name == "look_up" || len(results) == 1 && (name == "refund" || name == "credit") {
			calls = append(calls, object{"id": name, "type": "function", "function": object{
				"name": name, "arguments": fmt.Sprintf(`{"order": %q, "cents": %d}`, order, 1+rand.N(1_000_000)),
			}})
		}
	}
	choice := object{"message": object{"role": "assistant", "tool_calls": calls}, "finish_reason": "tool_calls"}
	if calls == nil {
		choice = object{"message": object{"role": "assistant", "content": strings.Join(results, " ")}, "finish_reason": "stop"}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object{"object": "chat.completion", "choices": []object{choice}}) // The replica may be dead.
}

// A trap holds work in progress, so that a fault is sure to find some.
type trap struct {
	mu     sync.Mutex
	open   chan struct{} // nil unless it is set
	orders []string
}

func (t *trap) set() (release func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open, t.orders = make(chan struct{}), nil
	return sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		close(t.open)
		t.open = nil
	})
}

func (t *trap) pass(done <-chan struct{}, order string) {
	t.mu.Lock()
	open := t.open
	if open == nil {
		t.mu.Unlock()
		return
	}
	t.orders = append(t.orders, order)
	t.mu.Unlock()
	select {
	case <-open:
	case <-done:
	}
}

func (t *trap) caught() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.orders)
}
