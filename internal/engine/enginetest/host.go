// Package enginetest runs programs against a scripted world, on a clock that only effects advance.
package enginetest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// A Host is an effect.Host for one run. Effects complete in order of their delays, then of their starts.
type Host struct {
	// Turns answer the model's requests. Each request takes the first unused turn that fits it.
	Turns []Turn
	// Tools are the client's, by name. Each returns JSON.
	Tools map[string]func(*effect.ToolCall) (string, error)
	// Approve answers approvals, which are otherwise denied.
	Approve func(*effect.Approval) approval.Decision
	// Hook answers the client's hooks, which otherwise continue.
	Hook func(name string, event effect.HookEvent) effect.HookDecision
	// Delay says how long an effect takes, if that is more than its turn or timer says.
	Delay func(effect.Effect) time.Duration

	// What the run did.
	Effects   []effect.Effect
	Abandoned []effect.ID
	Events    []effect.Event
	Requests  []*model.Request
	// Busiest is the most requests that were under way at once.
	Busiest int

	now time.Time
	due []effect.Completion
}

// A Turn is one reply of the model's.
type Turn struct {
	// When is text that the request's instructions or messages must hold.
	When  string
	Text  string
	Calls []model.ToolCall
	Err   *model.Error
	Delay time.Duration
}

// Say is a turn that answers. A structured answer is its JSON.
func Say(text string) Turn { return Turn{Text: text} }

// Call is a turn that calls tools, given as pairs of a name and its arguments.
func Call(pairs ...string) (turn Turn) {
	for pair := range slices.Chunk(pairs, 2) {
		turn.Calls = append(turn.Calls, model.ToolCall{ID: fmt.Sprint("call_", len(turn.Calls)), Name: pair[0], Arguments: pair[1]})
	}
	return turn
}

// On restricts t to requests that hold text.
func (t Turn) On(text string) Turn {
	t.When = text
	return t
}

// After delays t.
func (t Turn) After(delay time.Duration) Turn {
	t.Delay = delay
	return t
}

// Start implements effect.Host.
func (h *Host) Start(e effect.Effect) {
	h.Effects = append(h.Effects, e)
	done, delay := h.answer(e.Request)
	if h.Delay != nil {
		delay += h.Delay(e)
	}
	done.ID, done.Time = e.ID, h.now.Add(delay)
	h.due = append(h.due, done)
	slices.SortStableFunc(h.due, func(a, b effect.Completion) int { return a.Time.Compare(b.Time) })

	replies := 0
	for _, c := range h.due {
		if c.Reply != nil {
			replies++
		}
	}
	h.Busiest = max(h.Busiest, replies)
}

func (h *Host) answer(request effect.Request) (done effect.Completion, delay time.Duration) {
	switch r := request.(type) {
	case *effect.Generate:
		return h.generate(r.Request)
	case *effect.ToolCall:
		result, err := h.Tools[r.Tool](r)
		done.Result, done.Err = json.RawMessage(result), err
	case *effect.Approval:
		if h.Approve != nil {
			done.Decision = h.Approve(r)
		}
	case *effect.HookCall:
		decision := effect.HookDecision{Action: "continue"}
		var event effect.HookEvent
		if done.Err = json.Unmarshal(r.Event, &event); done.Err == nil && h.Hook != nil {
			decision = h.Hook(r.Hook, event)
		}
		done.Result, _ = json.Marshal(decision)
	case *effect.Timer:
		delay = r.Duration
	default:
		done.Err = fault.New(fault.Unsupported, "this host has no %T", request)
	}
	return done, delay
}

func (h *Host) generate(request *model.Request) (effect.Completion, time.Duration) {
	h.Requests = append(h.Requests, request)
	text := Text(request)
	i := slices.IndexFunc(h.Turns, func(t Turn) bool { return strings.Contains(text, t.When) })
	if i < 0 {
		return effect.Completion{Err: &model.Error{Reason: fault.ModelFailed, Message: "no turn is left for the request: " + text}}, 0
	}
	turn := h.Turns[i]
	h.Turns = slices.Concat(h.Turns[:i], h.Turns[i+1:])
	if turn.Err != nil {
		return effect.Completion{Err: turn.Err}, turn.Delay
	}
	return effect.Completion{Reply: &model.Reply{Message: model.Message{Role: model.Assistant, Text: turn.Text, Calls: turn.Calls}}}, turn.Delay
}

// Abandon implements effect.Host.
func (h *Host) Abandon(id effect.ID) {
	h.Abandoned = append(h.Abandoned, id)
	h.due = slices.DeleteFunc(h.due, func(c effect.Completion) bool { return c.ID == id })
}

// Next implements effect.Host.
func (h *Host) Next(ctx context.Context) (effect.Completion, error) {
	if len(h.due) == 0 || ctx.Err() != nil {
		return effect.Completion{}, cmp.Or(ctx.Err(), errors.New("the run waits for an effect that it has not started"))
	}
	next := h.due[0]
	h.due, h.now = h.due[1:], next.Time
	return next, nil
}

// Emit implements effect.Host.
func (h *Host) Emit(event effect.Event) { h.Events = append(h.Events, event) }

// Uphold implements effect.Host.
func (*Host) Uphold(today effect.Verdict) effect.Verdict { return today }

// Shown returns the text of each `> show:`.
func (h *Host) Shown() (texts []string) {
	for _, event := range h.Events {
		if shown, ok := event.(effect.Shown); ok {
			texts = append(texts, shown.Text)
		}
	}
	return texts
}

// Started returns the effects of one kind, such as *effect.Approval, in the order they began.
func Started[R effect.Request](h *Host) (requests []R) {
	for _, e := range h.Effects {
		if r, ok := e.Request.(R); ok {
			requests = append(requests, r)
		}
	}
	return requests
}

// Text returns all that a request says to the model, but for its schemas.
func Text(request *model.Request) string {
	parts := []string{request.Instructions}
	for _, message := range request.Messages {
		for _, attachment := range message.Attachments {
			parts = append(parts, attachment.ID, attachment.MediaType, string(attachment.Data))
		}
		parts = append(parts, message.Text)
		for _, call := range message.Calls {
			parts = append(parts, call.Name, call.Arguments)
		}
		for _, result := range message.Results {
			parts = append(parts, result.Text)
		}
	}
	return strings.Join(parts, "\n")
}

// Offered returns the names of a request's tools.
func Offered(request *model.Request) (names []string) {
	for _, tool := range request.Tools {
		names = append(names, tool.Name)
	}
	return names
}
