package openaichat

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/kedid/kedid/internal/adapters/exchange"
	"github.com/kedid/kedid/internal/engine/model"
)

// A turn gathers the assistant's reply from its chunks.
type turn struct {
	x *exchange.Exchange

	text, refusal, thoughts strings.Builder
	details                 []json.RawMessage
	calls                   []*call
	byIndex                 map[int]*call
	finish                  string
}

type call struct {
	id, name  string
	arguments strings.Builder
}

func read(x *exchange.Exchange, response *http.Response) error {
	t := &turn{x: x, byIndex: map[int]*call{}}
	whole, err := exchange.ReadWhole(response, t.add)
	if !whole {
		err = t.readStream(response)
	}
	if err != nil {
		return err
	}
	x.Reply.Text = t.text.String()
	for _, c := range t.calls {
		x.Reply.Calls = append(x.Reply.Calls, model.ToolCall{ID: c.id, Name: c.name, Arguments: c.arguments.String()})
	}
	if t.thoughts.Len() > 0 || t.details != nil {
		x.Reply.Notes, err = json.Marshal(reasoning{t.thoughts.String(), t.details})
	}
	return cmp.Or(t.checkEnding(), err)
}

func (t *turn) readStream(response *http.Response) error {
	events := ssestream.NewDecoder(response)
	for events.Next() {
		event := events.Event()
		data := bytes.TrimSpace(event.Data)
		switch {
		case string(data) == "[DONE]":
			return nil
		case event.Type == "error":
			return t.x.Failed(data)
		case len(data) > 0 && (event.Type == "" || event.Type == "message"):
			if err := t.add(data); err != nil {
				return err
			}
		}
	}
	if t.finish != "" {
		return nil // The turn is whole, even if its usage was lost.
	}
	return events.Err()
}

func (t *turn) add(data []byte) error {
	var c chunk
	if err := t.x.Decode(data, &c); err != nil {
		return err
	}
	if u := c.Usage; u != nil && u.Input != nil {
		t.x.Count(*u.Input, u.Details.Cached, u.Output)
	}
	if c.Error != nil || c.Object == "error" {
		return t.x.Failed(data)
	}
	if len(c.Choices) == 0 {
		return nil
	}
	choice := c.Choices[0]
	t.finish = cmp.Or(t.finish, choice.FinishReason)
	f := cmp.Or(choice.Delta, choice.Message)
	if f == nil {
		return nil
	}
	t.thoughts.WriteString(f.reasoning.Content)
	t.details = append(t.details, f.Details...)
	t.refusal.WriteString(f.Refusal)
	t.text.WriteString(string(f.Content))
	t.x.Show(string(f.Content))
	for _, part := range f.ToolCalls {
		t.addCall(part, f == choice.Message)
	}
	return nil
}

// addCall joins a fragment to the call at its index. Some servers give every call the same index,
// and some the same ID or none, so a new ID starts a new call, as does a name after whole arguments.
func (t *turn) addCall(part callFragment, whole bool) {
	c := t.byIndex[part.Index]
	if c == nil || whole || part.ID != "" && c.id != "" && part.ID != c.id || c.endsBefore(part) {
		c = &call{}
		t.calls, t.byIndex[part.Index] = append(t.calls, c), c
	}
	c.id, c.name = cmp.Or(c.id, part.ID), cmp.Or(c.name, part.Function.Name)
	c.arguments.WriteString(string(part.Function.Arguments))
}

// endsBefore tells the start of another call from a fragment that only repeats c's name.
func (c *call) endsBefore(part callFragment) bool {
	if part.Function.Name == "" || c.name == "" {
		return false
	}
	// In JSON, nothing but another document puts { straight after }.
	return part.Function.Name != c.name ||
		strings.HasSuffix(c.arguments.String(), "}") && strings.HasPrefix(string(part.Function.Arguments), "{")
}

// checkEnding fails unless the model ended its turn of its own accord.
func (t *turn) checkEnding() error {
	if t.refusal.Len() > 0 {
		return t.x.Refused(t.refusal.String())
	}
	switch t.finish {
	case "stop", "eos", "eos_token", "end_turn", "stop_sequence":
		return nil
	case "tool_calls":
		if len(t.calls) == 0 {
			return exchange.CallsMissing()
		}
		return nil
	case "length", "model_length":
		return exchange.Truncated()
	case "content_filter":
		return t.x.Filtered(t.finish)
	case "", "error", "abort":
		return exchange.BrokeOff()
	default:
		return t.x.Unknown(t.finish)
	}
}
