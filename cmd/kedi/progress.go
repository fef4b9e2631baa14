package main

import (
	"fmt"
	"strings"

	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// progress shows a person what a run is doing: a line for each call and tool call that ends, and a
// status with the calls under way, the tokens so far, and the text being written.
type progress struct {
	*output
	calls    map[string]*kediv1.Event // the start of each call under way
	requests int
	tokens   int64
	writer   writer
	text     string
}

// A writer is an attempt at a model request.
type writer struct {
	request string
	attempt int32
}

// tail is how many characters of the model's latest text the status shows.
const tail = 48

func newProgress(o *output) *progress { return &progress{output: o, calls: map[string]*kediv1.Event{}} }

func (p *progress) observe(event *kediv1.Event) {
	switch kind := event.Kind.(type) {
	case *kediv1.Event_CallStatus:
		p.call(event)
	case *kediv1.Event_ToolOutcome:
		p.tool(kind.ToolOutcome)
	case *kediv1.Event_ModelMessage:
		if !kind.ModelMessage.IsFinal {
			p.screen.Progress("  " + oneLine(kind.ModelMessage.Text))
		}
	case *kediv1.Event_ModelUsage:
		p.requests++
		p.tokens += kind.ModelUsage.Usage.GetInputTokens() + kind.ModelUsage.Usage.GetOutputTokens()
		p.text = ""
	case *kediv1.Event_TextDelta:
		if w := (writer{kind.TextDelta.ModelRequestId, kind.TextDelta.Attempt}); w != p.writer {
			p.writer, p.text = w, ""
		}
		text := []rune(p.text + kind.TextDelta.Text)
		p.text = string(text[max(len(text)-tail, 0):])
	default:
		return
	}
	p.screen.Status(p.status())
}

func (p *progress) call(event *kediv1.Event) {
	call := event.GetCallStatus()
	if call.State == kediv1.CallStatus_STATE_STARTED {
		p.calls[call.CallId] = event
		return
	}
	took := event.Time.AsTime().Sub(p.calls[call.CallId].GetTime().AsTime())
	delete(p.calls, call.CallId)

	mark, name := "✓", "call"
	if call.State != kediv1.CallStatus_STATE_SUCCEEDED {
		mark = "✗"
	}
	if call.Agent != "" {
		name = "subagent " + call.Agent
	}
	if at := p.place(call.Position); at.File != "" {
		name += " at " + at.String()
	}
	p.screen.Progress(fmt.Sprintf("%s %s (%.1fs)", mark, name, took.Seconds()))
}

func (p *progress) tool(outcome *kediv1.ToolOutcome) {
	switch {
	case outcome.State == kediv1.ToolOutcome_STATE_SUCCEEDED:
		p.screen.Progress("  ✓ " + outcome.Tool)
	case p.screen.Live():
		p.screen.Progress("  ✗ " + outcome.Tool + ": " + oneLine(outcome.Detail))
	case outcome.State == kediv1.ToolOutcome_STATE_DENIED:
		// The run may yet succeed, so a log would not otherwise show that something was left undone.
		p.screen.Warn("kedi: " + terminal.Line(outcome.Detail))
	}
}

func (p *progress) status() string {
	if len(p.calls) == 0 {
		return ""
	}
	status := "… " + count(len(p.calls), "call") + ", " + count(p.tokens, "token")
	if p.text != "" {
		status += ": " + oneLine(p.text)
	}
	return status
}

func (p *progress) end() {
	p.screen.Status("")
	if p.requests > 0 {
		p.screen.Progress(count(p.requests, "request") + ", " + count(p.tokens, "token"))
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
