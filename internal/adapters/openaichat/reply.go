package openaichat

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/kedid/kedid/internal/adapters/httpcall"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// A turn gathers the assistant's reply from its chunks.
type turn struct {
	secrets httpcall.Secrets
	onDelta func(string)

	text, refusal strings.Builder
	calls         []*call
	byIndex       map[int]*call
	finish        string
	usage         *model.Usage
}

type call struct {
	id, name  string
	arguments strings.Builder
}

func (t *turn) readWhole(body io.Reader) error {
	data, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	return t.add(data)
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
			return t.failure(data)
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

func (t *turn) failure(data []byte) error {
	problem := parseProblem(data)
	return failf(problem.reasonInReply(), "the server failed while replying: %s", t.secrets.Quote(problem.Message))
}

func (t *turn) add(data []byte) error {
	var c chunk
	if err := json.Unmarshal(data, &c); err != nil {
		return failf(fault.ModelFailed, "the reply is not a chat completion: %s", t.secrets.Quote(string(data)))
	}
	if u := c.Usage; u != nil && u.Input != nil {
		t.usage = &model.Usage{Input: max(*u.Input, 0), Cached: max(u.Details.Cached, 0), Output: max(u.Output, 0)}
	}
	if c.Error != nil || c.Object == "error" {
		return t.failure(data)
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
	t.refusal.WriteString(f.Refusal)
	t.text.WriteString(string(f.Content))
	t.show(string(f.Content))
	for _, part := range f.ToolCalls {
		t.addCall(part, f == choice.Message)
	}
	return nil
}

func (t *turn) show(text string) {
	if t.onDelta != nil && text != "" {
		t.onDelta(text)
	}
}

// addCall joins a fragment to the call at its index. Some servers give every call the same index,
// and some the same ID or none, so a new ID starts a new call, as does a name after whole arguments.
func (t *turn) addCall(part callFragment, whole bool) {
	c := t.byIndex[part.Index]
	if c == nil || whole || part.ID != "" && c.id != "" && part.ID != c.id || c.endsBefore(part) {
		c = &call{}
		if t.byIndex == nil {
			t.byIndex = map[int]*call{}
		}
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
		return failf(fault.ModelRefused, "the model refused: %s", t.secrets.Quote(t.refusal.String()))
	}
	switch t.finish {
	case "stop", "eos", "eos_token", "end_turn", "stop_sequence":
		return nil
	case "tool_calls":
		if len(t.calls) == 0 {
			return failf(fault.ModelFailed, "the reply ended for tool calls, but has none")
		}
		return nil
	case "length", "model_length":
		return failf(fault.ModelTruncated, "the reply was cut off by the token limit; raise max_tokens, or the server's context size")
	case "content_filter":
		return failf(fault.ModelRefused, "the provider's content filter stopped the reply")
	case "", "error", "abort":
		return failf(fault.ModelUnavailable, "the reply broke off before its end")
	default:
		return failf(fault.ModelFailed, "the reply ended for the unknown reason %s", t.secrets.Quote(t.finish))
	}
}

// message puts a whole turn in the engine's terms.
func (x *exchange) message(t *turn) model.Message {
	m := model.Message{Role: model.Assistant, Text: t.text.String()}
	var answer string
	ids := map[string]bool{"": true}
	for i, c := range t.calls {
		arguments := cmp.Or(strings.TrimSpace(c.arguments.String()), "{}")
		if x.finalResult != "" && c.name == x.finalResult {
			answer = cmp.Or(answer, arguments)
			continue
		}
		id := c.id
		for n := i; ids[id]; n += len(t.calls) {
			id = fmt.Sprintf("call_%d_%d", len(x.params.Messages), n)
		}
		ids[id] = true
		tool := x.tools[c.name] // The engine corrects a call of one that is not on offer.
		m.Calls = append(m.Calls, model.ToolCall{ID: id, Name: cmp.Or(tool.name, c.name), Arguments: tool.parameters.Restore(arguments)})
	}

	// An answer that comes with calls was made up before their results, and is dropped.
	if len(m.Calls) == 0 && x.output != nil {
		m.Text = x.output.Restore(cmp.Or(answer, unfenced(m.Text)))
		if answer != "" {
			t.show(m.Text)
		}
	}
	return m
}

// unfenced returns the JSON in text that is one Markdown code block, as unconstrained models write it.
func unfenced(text string) string {
	inner, opened := strings.CutPrefix(strings.TrimSpace(text), "```")
	inner, closed := strings.CutSuffix(strings.TrimPrefix(inner, "json"), "```")
	if opened && closed && json.Valid([]byte(inner)) {
		return strings.TrimSpace(inner)
	}
	return text
}
