package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// A step is a row of a run's timeline: something that took time, or happened at one.
type step struct {
	// ID stays the same as the run goes on.
	ID string
	// Kind is call, model, tool, approval, hook, timer, mcp or text.
	Kind, Title string
	// Note says more of the title, and Outcome how the step ended.
	Note, Outcome string
	Text          string
	// Arguments is JSON text.
	Arguments string
	Usage     *kediv1.Usage
	// Approval is the name of one.
	Approval string
	// Open is set while the run waits for the step.
	Open bool
	// Left and Width place the step's bar, in percent.
	Left, Width float64

	Start time.Time
	// end is zero where no event tells of it, as for a tool that program code calls.
	end time.Time
}

// Took is zero if that is not known.
func (s *step) Took() time.Duration {
	if s.end.IsZero() {
		return 0
	}
	return s.end.Sub(s.Start)
}

type timeline struct {
	steps []*step
	// byID holds the latest step of each model call, tool call, approval and hook.
	byID map[string]*step
	// active is when each model call last did something, which is when its next request began.
	active map[string]time.Time
}

// timelineOf turns some of a run's events into steps, in the order in which they began.
func timelineOf(run *kediv1.Run, events []*kediv1.Event, approvals []*kediv1.Approval, now time.Time) []*step {
	t := timeline{byID: map[string]*step{}, active: map[string]time.Time{}}
	for _, event := range events {
		t.add(event)
	}
	for _, approval := range approvals {
		if s := t.byID[approval.GetRequest().GetId()]; s != nil {
			s.Approval, s.Outcome, s.Text = approval.Name, word(approval.State), approval.Reason
			if approval.Decider != "" {
				s.Note = "by " + approval.Decider
			}
			if approval.DecideTime != nil {
				s.end = approval.DecideTime.AsTime()
			}
		}
	}
	if len(events) == 0 || events[len(events)-1].Sequence == run.LastSequence {
		for i, wait := range run.Waits {
			t.wait(i, wait, now)
		}
		for _, s := range t.steps {
			if s.Kind == "call" && s.end.IsZero() && run.EndTime == nil {
				s.Open, s.end = true, now
			}
		}
	}
	slices.SortStableFunc(t.steps, func(a, b *step) int { return a.Start.Compare(b.Start) })
	t.scale()
	return t.steps
}

func (t *timeline) add(event *kediv1.Event) {
	at := event.Time.AsTime()
	begin := func(id string, s step) {
		s.ID, s.Start = fmt.Sprint("event-", event.Sequence), cmp.Or(s.Start, at)
		t.steps, t.byID[id] = append(t.steps, &s), &s
	}
	finish := func(id, outcome string) *step {
		s := t.byID[id]
		if s != nil && id != "" {
			s.end, s.Outcome = at, outcome
			return s
		}
		return nil
	}

	switch kind := event.Kind.(type) {
	case *kediv1.Event_CallStatus:
		call := kind.CallStatus
		if call.State == kediv1.CallStatus_STATE_STARTED {
			t.active[call.CallId] = at
			begin(call.CallId, step{Kind: "call", Title: cmp.Or(call.Agent, "Model call"), Note: place(call.Position)})
		} else {
			finish(call.CallId, word(call.State))
		}
	case *kediv1.Event_ModelUsage:
		used := kind.ModelUsage
		begin("", step{
			Kind: "model", Title: cmp.Or(used.Model, "Default model"), Note: attempt(used.Attempt), Usage: used.Usage,
			Start: t.active[used.CallId], end: at,
		})
		t.active[used.CallId] = at
	case *kediv1.Event_ToolCall:
		call := kind.ToolCall
		if s := t.byID[call.Id]; s != nil && s.Outcome == "" {
			s.Outcome = "retried"
		}
		begin(call.Id, step{Kind: "tool", Title: call.Tool, Note: cmp.Or(attempt(call.Attempt), call.Toolset), Arguments: call.Arguments})
	case *kediv1.Event_ToolOutcome:
		outcome := kind.ToolOutcome
		t.active[outcome.CallId] = at
		if s := finish(outcome.ToolCallId, word(outcome.State)); s != nil {
			s.Text = outcome.Detail
		} else { // It was refused, or is not a client's.
			begin("", step{Kind: "tool", Title: outcome.Tool, Outcome: word(outcome.State), Text: outcome.Detail})
		}
	case *kediv1.Event_ApprovalRequest:
		// One that comes again after a refused edit is the same wait.
		if request := kind.ApprovalRequest; t.byID[request.Id] == nil {
			begin(request.Id, step{Kind: "approval", Title: request.Tool, Arguments: request.Arguments})
		}
	case *kediv1.Event_HookRequest:
		begin(kind.HookRequest.Id, step{Kind: "hook", Title: kind.HookRequest.Hook})
	case *kediv1.Event_Withdrawn:
		finish(kind.Withdrawn.Id, word(kind.Withdrawn.Cause))
	case *kediv1.Event_ModelMessage:
		begin("", step{Kind: "text", Title: "The model wrote", Text: kind.ModelMessage.Text})
	case *kediv1.Event_Shown:
		begin("", step{Kind: "text", Title: "The program showed", Text: kind.Shown.Text})
	case *kediv1.Event_Printed:
		begin("", step{Kind: "text", Title: "The program printed", Text: kind.Printed.Text})
	}
}

// wait marks what the run waits for. A model, a timer and an MCP server have no event until they answer.
func (t *timeline) wait(i int, wait *kediv1.Wait, now time.Time) {
	s := t.byID[wait.Id]
	if s == nil || wait.Id == "" {
		s = &step{ID: fmt.Sprint("wait-", i), Kind: word(wait.Kind), Title: cmp.Or(wait.Target, "Waiting"), Start: wait.CreateTime.AsTime()}
		t.steps = append(t.steps, s)
	}
	s.Open, s.Outcome, s.Text, s.end = true, "waiting", wait.LastError, now
	if wait.Kind == kediv1.Wait_KIND_TOOL && wait.ProcessId == "" {
		s.Note = "no process has taken it"
	}
}

// scale spreads the steps, which are in order, over the width of the page.
func (t *timeline) scale() {
	var whole time.Duration
	for _, s := range t.steps {
		whole = max(whole, s.Start.Sub(t.steps[0].Start)+s.Took(), 1)
	}
	const thinnest = 1.5
	for _, s := range t.steps {
		s.Width = max(thinnest, 100*float64(s.Took())/float64(whole))
		s.Left = min(100-s.Width, 100*float64(s.Start.Sub(t.steps[0].Start))/float64(whole))
	}
}

func attempt(n int32) string {
	if n <= 1 {
		return ""
	}
	return fmt.Sprint("attempt ", n)
}

func place(p *kediv1.Position) string {
	if p.GetLine() == 0 {
		return p.GetFile()
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}
