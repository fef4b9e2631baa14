package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/tidwall/sjson"

	"github.com/kedid/kedid/internal/adapters/endpoint"
	"github.com/kedid/kedid/internal/adapters/exchange"
	"github.com/kedid/kedid/internal/engine/model"
)

// A response is a whole reply, or what the last event of a stream holds.
type response struct {
	Status     string
	Output     []json.RawMessage
	Error      any
	Incomplete struct{ Reason string } `json:"incomplete_details"`
	Usage      struct {
		Input   *int64 `json:"input_tokens"`
		Output  int64  `json:"output_tokens"`
		Details struct {
			Cached int64 `json:"cached_tokens"`
		} `json:"input_tokens_details"`
	}
}

type item struct {
	Type, Status, Name string
	CallID             string `json:"call_id"`
	Arguments          string
	Content            []struct{ Type, Text, Refusal string }
	Encrypted          string `json:"encrypted_content"`
}

func read(x *exchange.Exchange, r *http.Response) error {
	if whole, err := exchange.ReadWhole(r, func(data []byte) error { return finish(x, data, nil, true) }); whole {
		return err
	}
	var done []json.RawMessage
	shown := false
	events := ssestream.NewDecoder(r)
	for events.Next() {
		data := bytes.TrimSpace(events.Event().Data)
		if events.Event().Type == "error" {
			return x.Failed(data)
		}
		if !bytes.HasPrefix(data, []byte("{")) {
			continue // A ping, or [DONE].
		}
		var event struct {
			Type           string
			Delta, Error   any
			Item, Response json.RawMessage
		}
		if err := x.Decode(data, &event); err != nil {
			return err
		}
		switch kind := cmp.Or(event.Type, events.Event().Type); {
		case kind == "error" || event.Error != nil:
			return x.Failed(data)
		case kind == "response.output_text.delta":
			text, _ := event.Delta.(string)
			x.Show(text)
			shown = true
		case kind == "response.output_item.done":
			done = append(done, event.Item)
		case kind == "response.completed", kind == "response.incomplete", kind == "response.failed":
			return finish(x, event.Response, done, !shown)
		}
	}
	return cmp.Or(events.Err(), exchange.BrokeOff())
}

// finish reads a response. A stream's own items count over those that its last event repeats, which
// may lack the encrypted reasoning.
func finish(x *exchange.Exchange, data []byte, streamed []json.RawMessage, show bool) error {
	var r response
	if err := x.Decode(data, &r); err != nil {
		return err
	}
	if u := r.Usage; u.Input != nil {
		x.Count(*u.Input, u.Details.Cached, u.Output)
	}
	switch {
	case r.Error != nil || r.Status == "failed":
		return x.Failed(data)
	case r.Incomplete.Reason == "max_output_tokens":
		return exchange.Truncated()
	case r.Incomplete.Reason == "content_filter":
		return x.Filtered(r.Incomplete.Reason)
	case r.Status == "":
		return exchange.BrokeOff()
	case r.Status != "completed":
		return x.Unknown(cmp.Or(r.Incomplete.Reason, r.Status))
	}
	// llama.cpp calls every response completed, even one that met the limit.
	if most := x.Settings.MaxTokens; x.Endpoint.Server == endpoint.Compatible && most != nil && r.Usage.Output >= *most {
		return exchange.Truncated()
	}
	if len(streamed) >= len(r.Output) {
		r.Output = streamed
	}
	if err := gather(x, r.Output); err != nil {
		return err
	}
	if show {
		x.Show(x.Reply.Text)
	}
	return nil
}

func gather(x *exchange.Exchange, output []json.RawMessage) error {
	var text strings.Builder
	whole := len(output) > 0
	for n, raw := range output {
		var i item
		if err := x.Decode(raw, &i); err != nil {
			return err
		}
		switch {
		case i.Status == "incomplete":
			return exchange.Truncated()
		case i.Type == "function_call":
			x.Reply.Calls = append(x.Reply.Calls, model.ToolCall{ID: i.CallID, Name: i.Name, Arguments: i.Arguments})
			if strings.TrimSpace(i.Arguments) == "" { // Servers parse the history's.
				output[n], _ = sjson.SetBytes(raw, "arguments", "{}") // It fails only for a bad path.
			}
		case i.Type == "reasoning" && i.Encrypted == "" && len(i.Content) == 0:
			whole = false // The server would look for it, and the items that depend on it, in its store.
		case i.Type == "message":
			for _, part := range i.Content {
				if part.Type == "refusal" {
					return x.Refused(part.Refusal)
				}
				text.WriteString(part.Text)
			}
		}
	}
	if x.Reply.Text = text.String(); whole {
		x.Reply.Items = output
	}
	return nil
}
