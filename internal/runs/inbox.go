package runs

import (
	"context"
	"errors"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/store"
)

// listen reads the run's inbox whenever there may be news, so that even a busy program learns of a
// cancel or of the loss of its lease.
func (x *execution) listen() {
	defer x.recover()
	h := x.holder
	for {
		select {
		case <-h.inbox.Ready():
		case <-x.ctx.Done():
			return
		}
		inbox, err := fetch(x.ctx, func() (store.Inbox, error) { return h.inbox.Inbox(x.ctx, h.lease) })
		switch {
		case err != nil:
			x.cancel(err)
		case inbox.Cancel != nil:
			x.Cancel(Cancelled(inbox.Cancel.Reason))
		default:
			x.acceptAll(inbox.Answered)
		}
	}
}

func (x *execution) acceptAll(rows []store.Wait) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, row := range rows {
		id := effect.ID(row.ID)
		switch w := x.waits[id]; {
		case x.replay == nil:
			x.accept(row)
		case w != nil:
			w.row = row
		case x.replay.rows[id].ID != "":
			x.replay.rows[id] = row
		}
	}
}

// accept completes a wait with the answer in its row, unless it is complete. It needs the lock.
func (x *execution) accept(row store.Wait) {
	w := x.waits[effect.ID(row.ID)]
	if w == nil || x.open[w.ID] == nil {
		return
	}
	completion, cause, err := interpret(row)
	if err != nil {
		x.cancel(err)
		return
	}
	w.cause = cause
	x.complete(w.pending, completion)
}

// interpret returns what a wait's answer means to the program, and what the run's readers are told of it.
func interpret(row store.Wait) (effect.Completion, Cause, error) {
	given := row.Answer.Cause == store.Given
	switch {
	case given:
	case row.Kind == store.ApprovalWait:
		return expired, Expired, nil
	case row.Kind == store.ToolWait && row.Claimant.Host == "":
		// It was never sent, so its outcome is known.
		err := fault.New(fault.ToolFailed, "TimeoutError: no host took the call of the tool %q in time", row.Target)
		return effect.Completion{Err: err.Raising("TimeoutError", "OSError")}, TimedOut, nil
	default:
		return effect.Completion{Err: effect.ErrTimeout}, TimedOut, nil
	}

	answer, err := decode[answerRecord](row.Answer.Payload)
	switch {
	case row.Kind == store.ApprovalWait:
		return answer.completion(), Decided, err
	case answer.Problem == nil:
		return answer.completion(), 0, err
	case row.Kind == store.HookWait:
		return effect.Completion{Err: hookFailed(row.Target, *answer.Problem)}, 0, err
	default:
		return effect.Completion{Err: invalidResult(row.Target, *answer.Problem)}, 0, err
	}
}

// expire offers a time-out as the answer to a wait. A client's may still get there first.
func (x *execution) expire(w *wait) {
	x.aside(func(ctx context.Context) error {
		_, _, err := x.tenant.Answer(ctx, store.Answering{Run: x.id, ID: string(w.ID), Answer: store.Answer{Cause: store.TimedOut}})
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		x.holder.inbox.Hint()
		return err
	})
}

// aside makes a call of the store's on a goroutine of its own, until that gets through. It needs the lock.
func (x *execution) aside(call func(context.Context) error) {
	x.workers.Go(func() {
		defer x.recover()
		if err := persist(x.ctx, func() error { return call(x.ctx) }); err != nil {
			x.cancel(err)
		}
	})
}
