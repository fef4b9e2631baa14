package exchange

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// A Turn is the assistant's reply, as the wire had it.
type Turn struct {
	Text  string
	Calls []model.ToolCall
	// Items are the turn in the API's own form, and Notes whatever else its adapter wants to keep.
	// Both come back in later requests to the same model at the same endpoint.
	Items []json.RawMessage
	Notes json.RawMessage
	Usage *model.Usage
}

// Show passes on text as it arrives.
func (x *Exchange) Show(text string) {
	if x.onDelta != nil && text != "" {
		x.onDelta(text)
	}
}

// Count records the usage. Input includes cached.
func (x *Exchange) Count(input, cached, output int64) {
	x.Reply.Usage = &model.Usage{Input: max(input, 0), Cached: max(cached, 0), Output: max(output, 0)}
}

// ReadWhole gives read the body of a response, unless that is a stream. A server may send either,
// whatever it was asked for.
func ReadWhole(response *http.Response, read func([]byte) error) (whole bool, err error) {
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		return false, nil
	}
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return true, err
	}
	return true, read(data)
}

// lenient reads as encoding/json does, but in one pass.
var lenient = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

// Decode reads a reply, or an event of one.
func (x *Exchange) Decode(data []byte, into any) error {
	if jsonv2.Unmarshal(data, into, lenient) != nil {
		return Failf(fault.ModelFailed, "the reply is not in the API's form: %s", x.Quote(string(data)))
	}
	return nil
}

// Truncated is the failure for a reply that met the token limit.
func Truncated() error {
	return Failf(fault.ModelTruncated, "the reply was cut off by the token limit; raise max_tokens, or the server's context size")
}

// BrokeOff is the failure for a reply with no ending.
func BrokeOff() error { return Failf(fault.ModelUnavailable, "the reply broke off before its end") }

// CallsMissing is the failure for a reply that announces calls and has none.
func CallsMissing() error {
	return Failf(fault.ModelFailed, "the reply ended for tool calls, but has none")
}

// Filtered is the failure for a reply that the provider stopped.
func (x *Exchange) Filtered(reason string) error {
	return Failf(fault.ModelRefused, "the provider's content filter stopped the reply: %s", x.Quote(reason))
}

// Refused is the failure for a reply in which the model declines.
func (x *Exchange) Refused(words string) error {
	return Failf(fault.ModelRefused, "the model refused: %s", x.Quote(words))
}

// Unknown is the failure for any other ending that is not a success.
func (x *Exchange) Unknown(reason string) error {
	return Failf(fault.ModelFailed, "the reply ended for the unknown reason %s", x.Quote(reason))
}

// message puts a whole turn in the engine's terms.
func (x *Exchange) message() model.Message {
	m := model.Message{Role: model.Assistant, Text: x.Reply.Text}
	kept := native{Items: x.Reply.Items, Notes: x.Reply.Notes, Loose: x.given.strictness}
	var answer string
	ids := map[string]bool{"": true}
	for i, c := range x.Reply.Calls {
		arguments, isAnswer := cmp.Or(strings.TrimSpace(c.Arguments), "{}"), x.finalResult != "" && c.Name == x.finalResult
		kept.Calls = append(kept.Calls, nativeCall{c.ID, c.Name, isAnswer})
		if ids[c.ID] && !x.traits.OptionalIDs || !isObject(arguments) {
			kept.Items = nil // The server would not take back what it wrote.
		}
		id := c.ID
		for n := i; ids[id]; n += len(x.Reply.Calls) {
			id = fmt.Sprintf("call_%d_%d", len(x.Messages), n)
		}
		ids[id] = true
		if isAnswer {
			answer = cmp.Or(answer, arguments)
			continue
		}
		var tool Tool // The engine corrects a call of one that is not on offer.
		if i := slices.IndexFunc(x.offered, func(t Tool) bool { return t.Name == c.Name }); i >= 0 {
			tool = x.offered[i]
		}
		m.Calls = append(m.Calls, model.ToolCall{ID: id, Name: cmp.Or(tool.own, c.Name), Arguments: tool.Parameters.Restore(arguments)})
	}

	// An answer that comes with calls was made up before their results, and is dropped.
	if len(m.Calls) == 0 && x.output != nil {
		m.Text = x.output.Restore(cmp.Or(answer, unfenced(m.Text)))
		if answer != "" {
			x.Show(m.Text)
		}
	}
	if kept.Items != nil || kept.Notes != nil || kept.Loose {
		data, _ := json.Marshal(kept) // Its raw parts were all decoded from JSON.
		m.Native = &model.Native{Provider: x.maker, Model: x.Model, Data: data}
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
