package store

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// A Lease is the right to write a run. Each new lease of a run has a higher Epoch, from 1.
type Lease struct {
	Run   string
	Epoch int64
}

// A Commit is all that a run has done since its last.
type Commit struct {
	Lease Lease
	// Number counts the commits under this lease from 1.
	Number int64

	// Entries and Events are appended, and numbered on from the run's LastEntry and LastEvent.
	Entries [][]byte
	Events  []Event
	// Close removes waits by ID, answered or not, and ignores those that do not exist. An approval
	// that is still Pending becomes Withdrawn, so a decision must go through Answer first.
	Close []string
	// Open adds waits, after Close. A wait that is opened and closed between two commits belongs in neither.
	Open []Wait
	// Forbidden adds the records of calls that no one was asked about. Each has an ID, a Tool, a
	// Payload, a CreateTime and the Reason of its Decision.
	Forbidden []Approval
	// Usage, Status and Outcome replace the run's, unless they are empty.
	Usage, Status, Outcome []byte

	// State is empty to keep Running. Any other ends the lease:
	//   - Parked is refused if a wait has an answer or the run has a Cancel; all else is still committed.
	//   - Queued hands the run over to any replica.
	//   - Stalled keeps the waits, whose answers then wake nothing. It is refused if the run has a Cancel.
	//   - A final state closes all waits, and ends the conversation's turn.
	State State
	// WakeTime is when a Parked run is woken if nothing else does it. Zero is never.
	WakeTime time.Time
	// Turn is appended to the run's conversation if State is Succeeded.
	Turn []byte
}

// Commit records c as a whole or not at all, and returns the run's state: Running if c.State was
// refused. It fails with ErrLeaseLost. After ErrUnavailable, send the same Commit again: its Number
// keeps it from being applied twice.
//
// Concurrent writes share transactions, but not their failures. Once a write has begun, the end of
// ctx no longer stops it.
func (s *Store) Commit(ctx context.Context, c Commit) (State, error) {
	if c.Number < 1 {
		return "", fmt.Errorf("%w commit number %d", ErrInvalid, c.Number)
	}
	if err := c.check(); err != nil {
		return "", err
	}
	return written(ctx, s, c.Lease.Run, func(t *tx) (State, error) { return t.commit(&c, now()) })
}

func (c *Commit) check() error {
	if err := cmp.Or(c.State, Running).check(); err != nil {
		return err
	}
	for i := range c.Open {
		if err := checkNames(c.Open[i].Toolset, c.Open[i].Claimant.Host); err != nil {
			return err
		}
	}
	return nil
}

// A head is what a commit needs to know of its run, as that was before.
type head struct {
	tenant, conversation string
	lastEntry, lastEvent int64
	cancel               *Cancel
}

func (t *tx) commit(c *Commit, at time.Time) (State, error) {
	// This is the fence, and locks the run.
	var h head
	if !t.get(`SELECT tenant, conversation, last_entry, last_event, cancel FROM runs
		WHERE id = $1 AND epoch = $2 AND replica <> '' AND last_commit < $3`+t.dialect.forUpdate, c.Lease.Run, c.Lease.Epoch, c.Number,
	)(&h.tenant, &h.conversation, &h.lastEntry, &h.lastEvent, &h.cancel) {
		return t.committed(c)
	}
	// To set a column is to rewrite its indexes, so only the last commit names these.
	var ending string
	if c.State.Finished() {
		ending = `, state = '` + string(c.State) + `', replica = '', end_time = $8`
	}
	t.exec(`UPDATE runs SET last_commit = $2, last_entry = last_entry + $3, last_event = last_event + $4,
		takeovers = CASE WHEN $3 > 0 THEN 0 ELSE takeovers END, usage = coalesce($5, usage),
		status = coalesce($6, status), outcome = coalesce($7, outcome), update_time = $8`+ending+` WHERE id = $1`,
		c.Lease.Run, c.Number, len(c.Entries), len(c.Events), c.Usage, c.Status, c.Outcome, at)
	return t.extend(h, c, at), nil
}

// extend makes the rest of a commit that the run's row already shows, and returns the run's state.
func (t *tx) extend(h head, c *Commit, at time.Time) State {
	run, events := c.Lease.Run, packEvents(c.Events)
	feed := Feed{State: c.State, LastEvent: h.lastEvent + int64(len(c.Events))}
	if len(c.Entries)+len(c.Events) > 0 {
		t.exec(`INSERT INTO commits (run, last_event, last_entry, events, entries) VALUES ($1, $2, $3, $4, $5)`,
			run, feed.LastEvent, h.lastEntry+int64(len(c.Entries)), events, pack(c.Entries...))
	}
	t.changeWaits(h.tenant, c, at)
	if c.State.Finished() {
		t.endTurn(h.tenant, h.conversation, c)
	} else {
		feed.State = t.letGo(c, h.cancel != nil)
	}

	if len(c.Events) > 0 {
		feed.Events = numbered(c.Events, h.lastEvent)
		t.tellNews(EventsTopic(run), appended{h.tenant, feed}, len(events))
	} else if c.State != "" {
		t.tell(EventsTopic(run))
	}
	return feed.State
}

func (t *tx) changeWaits(tenant string, c *Commit, at time.Time) {
	run := c.Lease.Run
	if !c.State.Finished() {
		for _, id := range c.Close {
			t.closeWait(run, id)
		}
	}
	for i := range c.Forbidden {
		t.forbid(tenant, run, &c.Forbidden[i], at)
	}
	for i := range c.Open {
		// In the order given, even where the clock stands still.
		t.openWait(tenant, run, &c.Open[i], at.Add(time.Duration(i)*time.Microsecond))
	}
	if c.State.Finished() {
		t.closeWaits(`run = $1`, run)
	}
}

// committed returns what became of a commit that did not pass the fence: it may have been made before.
func (t *tx) committed(c *Commit) (state State, err error) {
	made := t.get(`SELECT state FROM runs WHERE id = $1 AND epoch = $2 AND last_commit = $3`, c.Lease.Run, c.Lease.Epoch, c.Number)(&state)
	if !made || state != Running && state != c.State {
		return "", ErrLeaseLost
	}
	return state, nil
}

// letGo ends the lease of a run that has not finished, if c asks for that and may.
func (t *tx) letGo(c *Commit, cancelled bool) State {
	run := c.Lease.Run
	switch {
	case c.State == Queued:
		t.enqueue(c.Lease)
		return Queued
	case cancelled, c.State != Parked && c.State != Stalled:
		return Running
	case c.State == Parked && t.get(`SELECT 1 FROM waits WHERE run = $1 AND cause <> '' LIMIT 1`, run)(new(int)):
		// An answer locks the run too, so it is either seen here or finds the run parked.
		return Running
	}
	t.exec(`UPDATE runs SET state = $2, replica = '' WHERE id = $1`, run, c.State)
	if c.State == Parked && !c.WakeTime.IsZero() {
		t.schedule(c.Lease, c.WakeTime)
	}
	return c.State
}

// Release hands a run over to any replica, as of its last commit. A lease that is lost is no error.
// If it fails, the store goes on trying.
func (s *Store) Release(ctx context.Context, lease Lease) error {
	return s.insist(ctx, lease.Run, func(t *tx) error {
		if state, current := t.lockRun(lease.Run); state == Running && current == lease {
			t.enqueue(lease)
			t.tell(EventsTopic(lease.Run))
		}
		return nil
	})
}
