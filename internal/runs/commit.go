package runs

import (
	"errors"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/store"
)

const (
	defaultParkGrace = 5 * time.Second
	// Past maxBatchBytes of events, a program waits for them to be committed.
	maxBatchBytes = 256 << 10
	// maxDeltaBytes of text fit in a store.MaxMessage, however they are escaped.
	maxDeltaBytes = 512
)

// A batch is all that a run has done since its last commit.
type batch struct {
	entries    [][]byte
	events     []store.Event
	eventBytes int
	opened     []*wait
	closed     []string
	forbidden  []store.Approval
}

func (b *batch) full() bool { return b.eventBytes > maxBatchBytes }

func (b *batch) empty() bool {
	return len(b.entries)+len(b.events)+len(b.opened)+len(b.closed)+len(b.forbidden) == 0
}

// add implements sink.
func (x *execution) add(body any) {
	event := storedEvent(time.Now(), body)
	x.sequence++
	x.batch.events = append(x.batch.events, event)
	x.batch.eventBytes += len(event.Payload)
}

// offer implements sink, for deltas.
func (x *execution) offer(body any) {
	delta := body.(Delta)
	for rest := delta.Text; rest != ""; {
		n := len(rest)
		for i := range rest {
			if i >= maxDeltaBytes {
				n = i
				break
			}
		}
		delta.Text, rest = rest[:n], rest[n:]
		x.holder.store.Publish(store.DeltasTopic(x.id), encode(recordEvent(delta)))
	}
}

// record adds an entry to the journal. It needs the lock.
func (x *execution) record(entry []byte) {
	x.batch.entries, x.emitted = append(x.batch.entries, entry), 0
	if x.replay != nil {
		x.replay.emitted = 0
	}
}

// seal empties the batch into a commit, and returns the waits that this opens. It needs the lock.
func (x *execution) seal() (store.Commit, []*wait) {
	b := x.batch
	x.batch = batch{}
	c := store.Commit{
		Entries: b.entries, Events: b.events, Close: b.closed, Forbidden: b.forbidden,
		Usage: encode(progressRecord{Usage: recordUsage(x.usage), Emitted: x.emitted}),
	}
	for _, w := range b.opened {
		c.Open = append(c.Open, w.row)
		w.stored, w.row.Payload = true, nil
	}
	return c, b.opened
}

// flush commits what the run has done, and only then carries out the effects that it has started.
func (x *execution) flush() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.ctx.Err() == nil {
		x.catchUp()
	}
	if x.ctx.Err() != nil || x.batch.empty() {
		return
	}
	c, opened := x.seal()
	x.commit(c)
	for _, w := range opened {
		if w.row.Kind != store.ModelWait {
			x.launch(w)
		}
	}
}

// commit needs the lock, and lets go of it meanwhile. It ends the execution if the lease has ended.
func (x *execution) commit(c store.Commit) {
	reports := x.reports
	x.reports = nil
	x.mu.Unlock()
	defer x.mu.Lock()
	state, err := x.holder.commit(c)
	if err == nil {
		send(reports)
	}
	switch {
	case err != nil:
		x.cancel(err)
	case state != store.Running:
		x.cancel(errLeft)
	case c.State != "":
		x.holder.inbox.Hint()
	}
}

// leave parks a run that only waits. If the replica is stopping, a run with work to do is queued.
func (x *execution) leave() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(x.completions) > 0 {
		return
	}
	state, wake := store.Parked, x.deadline()
	for _, w := range x.waits {
		switch due := w.row.DueTime; {
		case w.row.Kind == store.ModelWait && w.cancel == nil:
			state = store.Queued
		case due.IsZero():
			return
		case wake.IsZero() || due.Before(wake):
			wake = due
		}
	}
	if time.Until(wake) < x.manager.config.ParkGrace && !closed(x.manager.stopping) {
		return
	}
	c, _ := x.seal()
	c.State, c.WakeTime = state, wake
	x.commit(c)
}

// conclude commits the end of the run, once nothing else of the execution is left.
func (x *execution) conclude(result Result, err error) error {
	state, last := store.Succeeded, any(result)
	failure, failed := errors.AsType[Failure](err)
	if failed {
		state, last = store.Failed, failure
		if fault.Has(err, fault.Cancelled) {
			state = store.Cancelled
		}
	}
	if x.doomed && x.observed != nil {
		x.reportStoredWaits()
		x.reportStoredCalls()
	}
	x.add(last)
	c, _ := x.seal()
	c.State, c.Open, c.Outcome = state, nil, encode(recordEvent(last).Outcome)
	if failed {
		c.Status = status(fault.From(err))
	} else if conversation := x.spec.Input.Conversation; conversation != nil {
		c.Turn = encode(each(conversation.Added, recordTurn))
	}
	// This precedes the commit, so that a caller who has the result may start the next run.
	x.manager.config.Quotas.Ended(x.tenantName())
	if _, err := x.holder.commit(c); err != nil {
		return err
	}
	x.concluded(result, err)
	return nil
}
