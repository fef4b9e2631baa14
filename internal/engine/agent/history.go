package agent

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/engine/task"
)

// History says whether calls see the earlier ones.
type History struct {
	Enabled bool
	// Processor, if set, rewrites the history before each request for which Condition, if set, holds.
	// Both take a historyView. Condition gives a bool, and Processor a list of historyEdit.
	Processor, Condition Callable
}

// A Conversation is the turns that calls with history share. The zero value is empty.
type Conversation struct {
	lanes map[[sha256.Size]byte]*lane
	// turn lets one call in at a time, in the order they came.
	turn *task.Semaphore
	// only is the one lane of a stored conversation, which outlives models and tools.
	only *lane
}

// A lane is the part of a conversation that one configuration has seen. A nil lane holds nothing.
type lane struct {
	groups []group
	// epoch counts the rewrites, each of which costs the provider's cache of the prefix.
	epoch int
	// origin is set in one call's rewritten copy of a lane, which replaces it if that call succeeds.
	origin *lane
	// stored, if set, is told of each turn that is added.
	stored *Stored
}

// A group is one successful call, from its prompt to its answer.
type group struct {
	messages []model.Message
	loads    loads
}

// enter waits for the calls that came earlier.
func (c *Conversation) enter(s *task.Scheduler) (leave func(), err error) {
	if c.turn == nil {
		c.turn = task.NewSemaphore(1)
	}
	if err := c.turn.Acquire(s); err != nil {
		return nil, err
	}
	return c.turn.Release, nil
}

// lane picks the lane of a call: turns made with another model, or other tools, would mislead it.
func (c *Conversation) lane(call *Call) *lane {
	if c.only != nil {
		return c.only
	}
	contract := []any{call.State.Model, call.State.settings, call.State.servers}
	for _, offer := range call.Roster.Tools {
		contract = append(contract, offer.Name, offer.Description, string(offer.Parameters))
	}
	data, _ := json.Marshal(contract) // It holds strings, and settings that were checked when set.
	key := sha256.Sum256(data)
	if c.lanes[key] == nil {
		c.lanes = with(c.lanes, key, new(lane))
	}
	return c.lanes[key]
}

func (l *lane) messages() (all []model.Message) {
	if l != nil {
		for _, g := range l.groups {
			all = append(all, g.messages...)
		}
	}
	return all
}

func (l *lane) loads() (all loads) {
	if l != nil {
		for _, g := range l.groups {
			all.add(g.loads)
		}
	}
	return all
}

func (l *lane) commit(c *Call) {
	if l == nil {
		return
	}
	l.groups = append(l.groups, group{c.messages, c.loader.told})
	if l.origin != nil {
		l.origin.groups, l.origin.epoch = l.groups, l.epoch
	}
	cmp.Or(l.origin, l).stored.add(l.groups[len(l.groups)-1])
}

// A historyView is what a processor is shown. Its JSON names are those that programs use.
type historyView struct {
	Adapter string `json:"adapter_shortname"`
	Model   string `json:"model_id"`
	Request int    `json:"request_index"`
	Epoch   int    `json:"cache_epoch"`
	Tokens  int    `json:"estimated_tokens"`
	Version string `json:"history_version"`
	// Groups is left out for a condition. The last is the call under way.
	Groups [][]model.Message `json:"groups,omitempty"`
}

// A historyEdit is one message of a rewritten history: an old one by its position, or else a new one.
type historyEdit struct {
	Index *int
	Role  model.Role
	Text  string
}

// processHistory lets the processor rewrite what the next request will see of earlier calls.
func (c *Call) processHistory() error {
	h := c.State.History
	if h.Processor == nil || c.outer.handling { // A processor may itself ask a model for a summary.
		return nil
	}
	before := cmp.Or(c.lane, new(lane))
	groups := append(slices.Clip(before.groups), group{messages: c.messages})
	view := historyView{
		Adapter: c.State.Adapter(), Model: cmp.Or(c.State.Model, c.Model), Request: c.requests, Epoch: before.epoch,
		Tokens: estimateTokens(groups), Version: fmt.Sprintf("%d.%d.%d", before.epoch, len(before.groups), len(c.messages)),
	}
	if h.Condition != nil {
		var holds bool
		if err := c.handle(h.Condition, view, &holds); err != nil || !holds {
			return err
		}
	}
	for _, g := range groups {
		view.Groups = append(view.Groups, withoutAttachments(g.messages))
	}
	var edits []historyEdit
	if err := c.handle(h.Processor, view, &edits); err != nil {
		return err
	}
	kept, err := applyEdits(groups, edits)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(kept, before.groups, func(a, b group) bool { return &a.messages[0] == &b.messages[0] }) {
		c.lane = &lane{groups: kept, epoch: before.epoch + 1, origin: cmp.Or(before.origin, before)}
	}
	return nil
}

// applyEdits returns the closed groups that edits make of the given ones, whose last is still open.
// A group is kept whole or not at all, so that no tool call loses its result.
func applyEdits(groups []group, edits []historyEdit) (kept []group, err error) {
	invalid := func(problem string) error {
		return fault.New(fault.Program, "the history processor made an invalid edit: %s", problem).Raising("HistoryProcessingValidationError", "ValueError")
	}
	starts, position := make(map[int]int, len(groups)), 0
	for i, g := range groups {
		starts[position] = i
		position += len(g.messages)
	}
	for len(edits) > 0 {
		var written []model.Message
		for ; len(edits) > 0 && edits[0].Index == nil; edits = edits[1:] {
			if e := edits[0]; e.Text == "" || e.Role != model.User && e.Role != model.Assistant {
				return nil, invalid("a new message must be the user's or the assistant's, and hold text and nothing else")
			}
			written = append(written, model.Message{Role: edits[0].Role, Text: edits[0].Text})
		}
		if written != nil {
			kept = append(kept, group{messages: written})
			continue
		}

		first := *edits[0].Index
		i, ok := starts[first]
		for offset := 0; ok && offset < len(groups[i].messages); offset++ {
			ok = offset < len(edits) && edits[offset].Index != nil && *edits[offset].Index == first+offset
		}
		if !ok {
			return nil, invalid("a group may be kept only whole, in its own order, and once")
		}
		delete(starts, first)
		edits = edits[len(groups[i].messages):]
		if i < len(groups)-1 {
			kept = append(kept, groups[i])
		} else if len(edits) == 0 {
			return kept, nil
		}
	}
	return nil, invalid("the messages of the current call must come last, unchanged")
}

func withoutAttachments(messages []model.Message) []model.Message {
	messages = slices.Clone(messages)
	for i := range messages {
		messages[i].Attachments = nil
	}
	return messages
}

// estimateTokens errs on the high side for prose, as it is meant for staying under a limit.
func estimateTokens(groups []group) int {
	const bytesPerToken, perMessage = 3, 12
	size := 0
	for _, g := range groups {
		for _, m := range g.messages {
			size += perMessage + len(m.Text)
			for _, attachment := range m.Attachments {
				size += len(attachment.Data)
			}
			for _, call := range m.Calls {
				size += len(call.Name) + len(call.Arguments)
			}
			for _, result := range m.Results {
				size += len(result.Text)
			}
		}
	}
	return size / bytesPerToken
}
