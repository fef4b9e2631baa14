package anthropic

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"slices"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/packages/param"

	"github.com/kedid/kedid/internal/adapters/exchange"
)

// notes are stored with each turn of a binding model's.
type notes struct {
	// Prefix is a digest of the request that the turn answered.
	Prefix []byte `json:"prefix"`
	// Tools are those that were on offer, if they differ from the turn before.
	Tools *[]tool `json:"tools,omitempty"`
}

// bind sets the messages for a model that refuses a thinking block once anything before it has
// changed, and returns the tools to declare.
//
// Those stay the ones that the conversation began with, and each later change is a system message
// at the place where it happened. What cannot be appended, such as other instructions or an edited
// history, costs the turns after it their thinking, and not the request.
func bind(p *anthropic.MessageNewParams, x *exchange.Exchange, current []tool) (declared []tool, changesTools bool, err error) {
	earlier := make([]notes, len(x.Messages))
	for i, m := range x.Messages {
		_ = json.Unmarshal(m.Notes, &earlier[i]) // Only this model's turns have any.
	}
	declared = current
	first := slices.IndexFunc(earlier, func(n notes) bool { return n.Tools != nil && len(*n.Tools) > 0 })
	if first >= 0 {
		declared = *earlier[first].Tools
	}

	digest := sha256.New()
	encoder := json.NewEncoder(digest)
	err = encoder.Encode([]any{p.System, declared})
	add := func(m anthropic.MessageParam) {
		p.Messages, err = append(p.Messages, m), cmp.Or(err, encoder.Encode(m))
	}
	offered := declared
	offer := func(tools []tool) (changed bool) {
		blocks := toolChanges(offered, tools)
		if offered = tools; blocks != nil {
			add(anthropic.MessageParam{Role: anthropic.MessageParamRoleSystem, Content: blocks})
			changesTools = true
		}
		return blocks != nil
	}
	for i, m := range x.Messages {
		if first >= 0 && i > first && earlier[i].Tools != nil {
			offer(*earlier[i].Tools)
		}
		if m.Items != nil && !bytes.Equal(earlier[i].Prefix, digest.Sum(nil)) {
			m.Items = slices.DeleteFunc(slices.Clone(m.Items), isThinking)
		}
		add(message(m))
	}

	var next notes
	if offer(current) || first < 0 {
		next.Tools = new(append([]tool{}, current...))
	}
	if next.Prefix = digest.Sum(nil); err == nil {
		x.Reply.Notes, err = json.Marshal(next)
	}
	return declared, changesTools, err
}

func isThinking(item json.RawMessage) bool {
	var b struct{ Type string }
	return json.Unmarshal(item, &b) == nil && (b.Type == "thinking" || b.Type == "redacted_thinking")
}

// toolChanges returns the blocks that turn one list of tools into another.
func toolChanges(from, to []tool) (blocks []anthropic.ContentBlockParamUnion) {
	change := func(kind string, what object) {
		blocks = append(blocks, param.Override[anthropic.ContentBlockParamUnion](object{"type": kind, "tool": what}))
	}
	// Compared as JSON, since a stored schema has been through the encoder once already.
	encode := func(tools []tool) map[string]string {
		byName := map[string]string{}
		for _, t := range tools {
			text, _ := json.Marshal(t) // The request's own encoding reports a failure.
			byName[t.Name] = string(text)
		}
		return byName
	}
	before, after := encode(from), encode(to)
	for _, t := range from {
		if after[t.Name] == "" {
			change("tool_removal", object{"type": "tool_reference", "name": t.Name})
		}
	}
	for _, t := range to {
		if before[t.Name] != after[t.Name] {
			change("tool_addition", object{"type": "tool_definition", "definition": t})
		}
	}
	return blocks
}
