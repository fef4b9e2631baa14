package modeltest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
)

// A Turn is the answer to one request, and what that request must be like.
type Turn struct {
	// When limits the turn to requests whose messages contain it.
	When string `toml:"when"`

	// Text is a plain reply.
	Text string `toml:"text"`
	// Output is a typed reply as JSON text, given in whichever way the request asks for it.
	// A bare true or false answers a claim, under the name of the schema's one property.
	Output string `toml:"output"`
	Calls  []Call `toml:"calls"`

	// Each of these must be in the request's messages: at all, exactly once, or not.
	Sees     []string `toml:"sees"`
	SeesOnce []string `toml:"sees_once"`
	SeesNot  []string `toml:"sees_not"`
	// SchemaHas must each be in the JSON of the output schema or of the tools.
	SchemaHas []string `toml:"schema_has"`
	// Tools must each be on offer, and ToolsNot must not.
	Tools    []string `toml:"tools"`
	ToolsNot []string `toml:"tools_not"`

	// Status makes the answer an HTTP error, whose message is Text.
	Status int `toml:"-"`
	// Header is added to the response, as for Retry-After.
	Header http.Header `toml:"-"`
	// Finish replaces the finish reason, as with "length" or "content_filter".
	Finish string `toml:"-"`
	// Hold keeps the answer back until it is released.
	Hold *Hold `toml:"-"`
	// Repeat lets the turn answer any number of requests, or none.
	Repeat bool `toml:"-"`
}

// A Call is a tool call of the model's.
type Call struct {
	Name string `toml:"name"`
	// Arguments is JSON text, or whatever else a model might write. Empty means {}.
	Arguments string `toml:"arguments"`
}

func (t Turn) summary() string {
	return fmt.Sprintf("{when: %q, text: %q, output: %q, calls: %v, status: %d}", t.When, t.Text, t.Output, t.Calls, t.Status)
}

// faults lists the checks that r breaks.
func (t Turn) faults(r Request) (faults []string) {
	check := func(name string, items []string, holds func(string) bool) {
		for _, item := range items {
			if !holds(item) {
				faults = append(faults, fmt.Sprintf("%s %q does not hold", name, item))
			}
		}
	}
	check("sees", t.Sees, func(s string) bool { return strings.Contains(r.Text, s) })
	check("sees_once", t.SeesOnce, func(s string) bool { return strings.Count(r.Text, s) == 1 })
	check("sees_not", t.SeesNot, func(s string) bool { return !strings.Contains(r.Text, s) })
	check("schema_has", t.SchemaHas, func(s string) bool { return strings.Contains(r.Schemas, s) })
	check("tools", t.Tools, func(s string) bool { return slices.Contains(r.Tools, s) })
	check("tools_not", t.ToolsNot, func(s string) bool { return !slices.Contains(r.Tools, s) })
	return faults
}

// A Hold lets a test act while a request waits for its answer. Several turns may share one.
type Hold struct {
	reached, released, abandoned signal
}

// NewHold returns a Hold that is not yet released.
func NewHold() *Hold { return &Hold{newSignal(), newSignal(), newSignal()} }

// Reached is closed once a request is waiting.
func (h *Hold) Reached() <-chan struct{} { return h.reached.done }

// Abandoned is closed once a client has given up waiting.
func (h *Hold) Abandoned() <-chan struct{} { return h.abandoned.done }

// Release lets the answer go, and all later ones. It may be called again.
func (h *Hold) Release() { h.released.fire() }

// wait reports whether the request is to be answered.
func (h *Hold) wait(ctx context.Context, closing <-chan struct{}) bool {
	h.reached.fire()
	select {
	case <-h.released.done:
		return true
	case <-ctx.Done():
		h.abandoned.fire()
	case <-closing:
	}
	return false
}

type signal struct {
	done chan struct{}
	fire func()
}

func newSignal() signal {
	done := make(chan struct{})
	return signal{done, sync.OnceFunc(func() { close(done) })}
}
