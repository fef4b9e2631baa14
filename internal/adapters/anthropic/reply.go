package anthropic

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/packages/ssestream"

	"github.com/kedid/kedid/internal/adapters/exchange"
	"github.com/kedid/kedid/internal/engine/model"
)

// An event is one of a stream's, or a whole reply.
type event struct {
	ending
	Type    string
	Error   any
	Content []json.RawMessage
	Usage   usage

	Message struct{ Usage usage }
	Index   int
	Block   json.RawMessage `json:"content_block"`
	Delta   struct {
		ending
		Text, Thinking, Signature string
		JSON                      string `json:"partial_json"`
	}
}

type ending struct {
	Reason  string                       `json:"stop_reason"`
	Details struct{ Explanation string } `json:"stop_details"`
}

type usage struct {
	Fresh   *int64 `json:"input_tokens"`
	Read    int64  `json:"cache_read_input_tokens"`
	Written int64  `json:"cache_creation_input_tokens"`
	Output  int64  `json:"output_tokens"`
}

// A block is a part of the turn: as it began, and what deltas have added.
type block struct {
	raw   json.RawMessage
	start struct {
		Type, ID, Name            string
		Text, Thinking, Signature string
		Input                     json.RawMessage
	}
	text, thinking, signature, input strings.Builder
}

type turn struct {
	x       *exchange.Exchange
	blocks  []*block
	byIndex map[int]*block
	ending  ending
	usage   usage
}

func read(x *exchange.Exchange, response *http.Response) error {
	t := &turn{x: x, byIndex: map[int]*block{}}
	whole, err := exchange.ReadWhole(response, func(data []byte) error {
		_, err := t.add("message", data)
		return err
	})
	if !whole {
		err = t.readStream(response)
	}
	if err != nil {
		return err
	}
	t.gather()
	return t.checkEnding()
}

func (t *turn) readStream(response *http.Response) error {
	events := ssestream.NewDecoder(response)
	for events.Next() {
		kind, data := events.Event().Type, bytes.TrimSpace(events.Event().Data)
		if kind == "error" {
			return t.x.Failed(data)
		}
		if !bytes.HasPrefix(data, []byte("{")) {
			continue
		}
		if ended, err := t.add(kind, data); ended || err != nil {
			return err
		}
	}
	return cmp.Or(events.Err(), exchange.BrokeOff())
}

func (t *turn) add(kind string, data []byte) (ended bool, err error) {
	var e event
	if err := t.x.Decode(data, &e); err != nil {
		return false, err
	}
	if e.Error != nil {
		return false, t.x.Failed(data)
	}
	switch cmp.Or(e.Type, kind) {
	case "message":
		t.count(e.Usage)
		t.ending = e.ending
		for i, raw := range e.Content {
			err = cmp.Or(err, t.open(i, raw))
		}
	case "message_start":
		t.count(e.Message.Usage)
	case "content_block_start":
		err = t.open(e.Index, e.Block)
	case "content_block_delta":
		b := t.byIndex[e.Index]
		if b == nil {
			return false, exchange.BrokeOff() // Its start was lost.
		}
		b.text.WriteString(e.Delta.Text)
		b.thinking.WriteString(e.Delta.Thinking)
		b.signature.WriteString(e.Delta.Signature)
		b.input.WriteString(e.Delta.JSON)
		t.x.Show(e.Delta.Text)
	case "message_delta":
		t.count(e.Usage)
		t.ending = cmp.Or(e.Delta.ending, t.ending)
	case "message_stop":
		return true, nil
	}
	return false, err
}

func (t *turn) open(index int, raw json.RawMessage) error {
	b := &block{raw: raw}
	t.blocks, t.byIndex[index] = append(t.blocks, b), b
	err := t.x.Decode(raw, &b.start)
	t.x.Show(b.start.Text)
	return err
}

// count takes each figure that is given, since a stream's are running totals.
func (t *turn) count(u usage) {
	sum := usage{cmp.Or(u.Fresh, t.usage.Fresh), max(u.Read, t.usage.Read), max(u.Written, t.usage.Written), max(u.Output, t.usage.Output)}
	if t.usage = sum; sum.Fresh != nil {
		t.x.Count(*sum.Fresh+sum.Read+sum.Written, sum.Read, sum.Output)
	}
}

func (t *turn) gather() {
	reply := &t.x.Reply
	var text strings.Builder
	for _, b := range t.blocks {
		var item any = b.raw
		switch s := b.start; s.Type {
		case "text":
			words := s.Text + b.text.String()
			if text.WriteString(words); strings.TrimSpace(words) == "" {
				continue // The API writes these, and refuses them.
			}
			item = object{"type": s.Type, "text": words}
		case "thinking":
			item = object{"type": s.Type, "thinking": s.Thinking + b.thinking.String(), "signature": s.Signature + b.signature.String()}
		case "tool_use":
			input := cmp.Or(strings.TrimSpace(b.input.String()), string(s.Input), "{}")
			reply.Calls = append(reply.Calls, model.ToolCall{ID: s.ID, Name: s.Name, Arguments: input})
			item = object{"type": s.Type, "id": s.ID, "name": s.Name, "input": json.RawMessage(input)}
		}
		// Only malformed input fails, and such a turn is not kept in this form.
		if raw, err := json.Marshal(item); err == nil {
			reply.Items = append(reply.Items, raw)
		}
	}
	if reply.Text = text.String(); strings.TrimSpace(reply.Text) == "" && reply.Calls == nil {
		reply.Items = nil // A turn may not end in thinking.
	}
}

// checkEnding fails unless the model ended its turn of its own accord. Only tools that run at
// Anthropic pause one, and none is offered.
func (t *turn) checkEnding() error {
	switch reason := t.ending.Reason; reason {
	case "end_turn", "stop_sequence":
		return nil
	case "tool_use":
		if len(t.x.Reply.Calls) == 0 {
			return exchange.CallsMissing()
		}
		return nil
	case "max_tokens", "model_context_window_exceeded":
		return exchange.Truncated()
	case "refusal":
		return t.x.Refused(cmp.Or(t.ending.Details.Explanation, t.x.Reply.Text, reason))
	case "":
		return exchange.BrokeOff()
	default:
		return t.x.Unknown(reason)
	}
}
