package runs

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/store"
)

// This file carries out a durable run's effects. Its methods need the run's lock.

// maxDetailBytes bounds what a wait says of its source line and its last error.
const maxDetailBytes = 4 << 10

// A wait is an effect of a durable run, from its start until its completion is in the journal.
type wait struct {
	*pending
	fingerprint string
	// row has no Kind if the effect has not begun. Once stored, it must be closed.
	row    store.Wait
	stored bool
	// recorded marks an effect that was started before the journal's last entry.
	recorded bool
}

// task names the task that waits.
func (w *wait) task() string {
	task, _, _ := strings.Cut(string(w.ID), "-")
	return task
}

// asksClient reports whether the wait's answer comes through the inbox.
func (w *wait) asksClient() bool {
	return w.row.Kind == store.ToolWait || w.row.Kind == store.HookWait || w.row.Kind == store.ApprovalWait
}

// begin opens a wait for an effect that is new.
func (x *execution) begin(w *wait) {
	row, request, err := x.plan(w)
	if err == nil {
		err = x.forbidden(w)
	}
	if err == nil && request != nil && row.Toolset == "" && x.caller.gone && !x.forReviewers(w) {
		err = noAnswer(w.pending)
	}
	if err != nil {
		x.fail(w.pending, err)
		return
	}
	record := waitRecord{Fingerprint: w.fingerprint, Source: clip(x.program.Line(w.Pos), maxDetailBytes)}
	if x.observed.Traced() {
		record.Call = w.Call
	}
	if row.Toolset != "" {
		record.Caller = x.spec.Origin.Caller.Name
	}
	if request != nil {
		x.add(request)
		record.Request, record.Sequence = recordEvent(request), x.sequence
	}
	row.Payload = encode(record)
	w.row = row
	x.batch.opened = append(x.batch.opened, w)
	if row.Kind == store.ModelWait {
		x.launch(w) // It does no harm to ask a model twice, so this need not wait for the commit.
	}
}

// plan returns the row for w, and the event that puts it to a client, if one answers it.
func (x *execution) plan(w *wait) (row store.Wait, request any, err error) {
	now := time.Now()
	row = store.Wait{
		ID: string(w.ID), File: w.Pos.File, Line: w.Pos.Line, Column: w.Pos.Col,
		CreateTime: now, LastError: x.lastErrors[w.task()],
	}
	switch r := w.Request.(type) {
	case *effect.Generate:
		row.Kind, row.Target, row.Attempt = store.ModelWait, cmp.Or(r.Request.Model, x.model), r.Attempt
	case *effect.Connect:
		row.Kind, row.Target = store.MCPWait, cmp.Or(r.Server.Name, "a server given by its "+r.Server.Transport+" address")
	case *effect.Timer:
		row.Kind, row.DueTime = store.TimerWait, now.Add(r.Duration)
	case *effect.ToolCall:
		call := x.toolCall(r)
		row.Key, row.Attempt, row.Target = string(call.ID), call.Attempt, call.Tool
		if call.Connection != "" {
			replica := x.holder.store.Replica()
			row.Kind, row.Claimant = store.MCPWait, store.Claimant{Host: replica, Stream: replica}
			break
		}
		row.Kind, row.Toolset, row.Schema, row.DueTime, request = store.ToolWait, call.Toolset, call.Schema, now.Add(call.Timeout), call
	case *effect.Approval:
		row.Kind, row.Key, row.Target, row.Arguments = store.ApprovalWait, string(r.ID), r.Request.Tool, r.Request.Arguments
		row.DueTime, row.LastError = x.expiry(r.ID, x.due(r)), r.EditError
		request = Approval{Approval: *r, Expires: row.DueTime}
	case *effect.HookCall:
		var call HookCall
		call, err = hookCall(w.ID, r)
		row.Kind, row.Key, row.Target, row.DueTime, request = store.HookWait, string(w.ID), call.Hook, now.Add(call.Timeout), call
	default:
		err = fault.New(fault.Unsupported, "the daemon cannot carry out a %T", r)
	}
	row.Target, row.LastError = clip(row.Target, store.MaxName), clip(row.LastError, maxDetailBytes)
	return row, request, err
}

// forbidden refuses a tool call that passed the gate under rules which have changed since.
func (x *execution) forbidden(w *wait) error {
	if call, ok := w.Request.(*effect.ToolCall); ok {
		if request := x.manager.recheck(x.spec.Origin, ToolCall{ToolCall: *call}); request != nil {
			return unsent(request)
		}
	}
	return nil
}

// launch sets to work on a wait. Only a model request may be launched before it is stored.
func (x *execution) launch(w *wait) {
	if x.open[w.ID] != w.pending || x.ctx.Err() != nil {
		return
	}
	if w.asksClient() {
		x.after(w.pending, time.Until(w.row.DueTime), func() { x.expire(w) })
		return
	}
	switch request := w.Request.(type) {
	case *effect.Generate:
		if !closed(x.manager.stopping) { // Otherwise it is left to the next holder.
			x.generate(w.pending, request)
		}
	case *effect.Connect:
		x.connect(w.pending, request.Server)
	case *effect.ToolCall:
		x.callServer(w.pending, x.toolCall(request))
	case *effect.Timer:
		x.after(w.pending, time.Until(w.row.DueTime), func() { x.complete(w.pending, effect.Completion{}) })
	}
}

// adopt takes up a wait that an earlier execution opened, and that has no answer.
func (x *execution) adopt(w *wait) {
	claimed := w.row.Claimant.Host != ""
	if claimed && w.row.Kind == store.MCPWait {
		x.fail(w.pending, effect.ErrTimeout) // It may have been sent, and its answer is lost.
		return
	}
	x.launch(w)
	if refusal := x.forbidden(w); refusal != nil && !claimed {
		x.revoke(w, refusal)
	}
}

// revoke fails a call if no host has it yet. Claiming it is the only way to be sure of that.
func (x *execution) revoke(w *wait, refusal error) {
	replica := x.holder.store.Replica()
	x.aside(func(ctx context.Context) error {
		claimed, err := x.tenant.Claim(ctx, store.Claimant{Host: replica, Stream: replica}, store.Scope{Run: x.id, ID: w.row.ID}, 1)
		if len(claimed) > 0 {
			x.mu.Lock()
			defer x.mu.Unlock()
			w.cause = Abandoned
			x.fail(w.pending, refusal)
		}
		return err
	})
}

// end forgets a wait, and has the next commit close it.
func (x *execution) end(w *wait) {
	x.settle(w.pending)
	delete(x.waits, w.ID)
	if w.stored {
		x.batch.closed = append(x.batch.closed, w.row.ID)
	} else {
		x.batch.opened = slices.DeleteFunc(x.batch.opened, func(other *wait) bool { return other == w })
	}
	// The last event of a run withdraws all that is open.
	if w.cause != 0 && w.asksClient() && x.ctx.Err() == nil {
		x.add(Withdrawn{ID: effect.ID(w.row.Key), Attempt: w.row.Attempt, Cause: w.cause})
	}
}

// clip cuts text to at most n bytes, between characters.
func clip(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[:n], "")
}
