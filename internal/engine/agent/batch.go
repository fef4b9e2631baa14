package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/engine/task"
)

// maxCorrections is how often in a row the model may get one tool wrong.
const maxCorrections = 3

// A batch is the tool calls of one reply.
type batch struct {
	*Call
	offers  []*Offer
	entries []batchEntry
	group   task.Group
	failure error
}

type batchEntry struct {
	toolCall
	task       *task.Task
	result     json.RawMessage
	correction *Correction
}

// callTools runs the calls of one reply side by side, and returns one result for each, in order.
func (c *Call) callTools(offers []*Offer, calls []model.ToolCall) ([]model.ToolResult, error) {
	b := &batch{Call: c, offers: offers, entries: make([]batchEntry, len(calls))}
	for i, call := range calls {
		entry := &b.entries[i]
		entry.toolCall = toolCall{Call: c, id: c.Tasks.NewID()}
		alone := len(calls) == 1 || entry.lookUp(offers, call.Name) == nil && entry.offer.Sequential
		if alone {
			b.fail(b.group.Wait())
		}
		b.fail(c.Meter.Step())
		switch {
		case b.failure != nil:
		case alone:
			b.fail(b.run(entry, call))
		default:
			var err error
			entry.task, err = b.group.Go(c.Tasks, func() error { return b.run(entry, call) })
			b.fail(err)
		}
	}
	if b.fail(b.group.Wait()); b.failure != nil {
		return nil, b.failure
	}
	return b.results(calls)
}

func (b *batch) run(entry *batchEntry, call model.ToolCall) (err error) {
	entry.result, err = entry.run(b.offers, call.Name, call.Arguments, true)
	entry.report(call.Name, err)
	if err == nil || errors.As(err, &entry.correction) {
		return nil
	}
	entry.task = nil // It is ending, and its error is not to be taken for a cancellation.
	b.fail(err)
	return err
}

// fail dooms the call. Tool calls that have not begun are withdrawn, so that nobody approves what
// can no longer matter; those that have begun finish, so that their outcome is known.
func (b *batch) fail(err error) {
	if err == nil || b.failure != nil {
		return
	}
	b.failure = err
	for i := range b.entries {
		if entry := &b.entries[i]; entry.task != nil && !entry.entered {
			entry.task.Cancel(fault.New(fault.Cancelled, "another tool call of the same reply failed"))
		}
	}
}

func (b *batch) results(calls []model.ToolCall) ([]model.ToolResult, error) {
	if b.corrections == nil {
		b.corrections = map[string]int{}
	}
	results := make([]model.ToolResult, len(calls))
	for i, call := range calls {
		entry := &b.entries[i]
		result := model.ToolResult{CallID: call.ID, Name: call.Name, Failed: entry.correction != nil}
		if entry.correction == nil {
			delete(b.corrections, call.Name)
			result.Text = resultText(entry.result)
		} else {
			result.Text = entry.correction.Text
			if !entry.correction.Denial {
				b.corrections[call.Name]++
			}
			if b.corrections[call.Name] > maxCorrections {
				return nil, fault.New(fault.InvalidReply, "calls of the tool %.100q went wrong %d times in a row; the last time: %s",
					call.Name, maxCorrections+1, result.Text)
			}
		}
		// The call itself is never rewritten, and a model that is not told of an edit asks again.
		if entry.edited {
			result.Text = fmt.Sprintf("An approver edited this call, and it ran with these arguments in place of yours: %s\n"+
				"The edit is final: do not call again to undo it.\n\n%s", entry.arguments, result.Text)
		}
		results[i] = result
	}
	return results, nil
}

// resultText gives a string as itself, and any other result as JSON.
func resultText(result json.RawMessage) string {
	var text *string
	if json.Unmarshal(result, &text) == nil && text != nil {
		return cmp.Or(*text, `""`)
	}
	return string(result)
}
