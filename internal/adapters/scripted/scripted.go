// Package scripted is a provider that plays replies from a file, for demos and for users' tests.
//
// A script is a list of turns in TOML:
//
//	[[turn]]
//	when = "refund"
//	calls = [{ name = "look_up", arguments = '{"order": "A-17"}' }]
//
//	[[turn]]
//	when = "delivered"
//	output = '{"refunded": true}'
//
// A request gets the first turn whose `when` is in its conversation, and that the conversation has
// not had already. That depends on the request alone, so any number of runs may share a Script.
package scripted

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// A Script is a model.Provider.
type Script struct{ turns []turn }

// Generate plays the turn for the request. It reports no usage.
func (s *Script) Generate(ctx context.Context, request *model.Request, onDelta func(string)) (*model.Reply, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	played := s.choose(request)
	if played < 0 {
		var last string
		if n := len(request.Messages); n > 0 {
			last = textOf(request.Messages[n-1])
		}
		return nil, &model.Error{
			Reason:  fault.ModelFailed,
			Message: fmt.Sprintf("the script has no turn left for a conversation that ends %.200q", last),
		}
	}

	t := s.turns[played]
	message := model.Message{Role: model.Assistant, Text: cmp.Or(t.Output, t.Text)}
	for i, c := range t.Calls {
		id := fmt.Sprintf("call_%d_%d", played+1, i+1)
		message.Calls = append(message.Calls, model.ToolCall{ID: id, Name: c.Name, Arguments: cmp.Or(c.Arguments, "{}")})
	}
	if onDelta != nil && message.Text != "" {
		for word := range strings.SplitAfterSeq(message.Text, " ") {
			onDelta(word)
		}
	}
	return &model.Reply{Message: message}, nil
}

// choose returns the index of the request's turn, or -1. It reads the conversation from the start,
// spending a turn on each reply in it, just as the earlier requests did.
func (s *Script) choose(request *model.Request) int {
	heard, spent := make([]bool, len(s.turns)), make([]bool, len(s.turns))
	hear := func(text string) {
		for i, t := range s.turns {
			heard[i] = heard[i] || strings.Contains(text, t.When)
		}
	}
	spend := func() int {
		for i := range s.turns {
			if heard[i] && !spent[i] {
				spent[i] = true
				return i
			}
		}
		return -1
	}

	hear(request.Instructions)
	for _, m := range request.Messages {
		if m.Role == model.Assistant {
			spend()
		}
		hear(textOf(m))
	}
	return spend()
}

// textOf returns all that `when` can match in m.
func textOf(m model.Message) string {
	var lines []string
	for _, a := range m.Attachments {
		lines = append(lines, string(a.Data))
	}
	if m.Text != "" {
		lines = append(lines, m.Text)
	}
	for _, c := range m.Calls {
		lines = append(lines, c.Name, c.Arguments)
	}
	for _, r := range m.Results {
		lines = append(lines, r.Text)
	}
	return strings.Join(lines, "\n")
}
