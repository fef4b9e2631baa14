package store

import (
	"context"
	"encoding/binary"
	"slices"
	"time"
)

// An Event is something that a run has told its watchers.
type Event struct {
	// Sequence counts from 1. Commit ignores it.
	Sequence int64
	Time     time.Time
	Payload  []byte
	// Decoded is not stored. It may reach a Tail on the same replica, and spare that the decoding.
	Decoded any
}

// A Replay is what a holder needs to go on with a run, but for its Source and Conversation.
type Replay struct {
	Run     Run
	Entries [][]byte
	// Waits are the open ones, oldest first, with their answers.
	Waits []Wait
}

// Load reads a run for its holder. It fails with ErrLeaseLost. Subscribe to the InboxTopic first.
func (s *Store) Load(ctx context.Context, lease Lease) (Replay, error) {
	return read(ctx, s, func(q *session) (r Replay, err error) {
		for scan := range q.rows(`SELECT entries FROM commits WHERE run = $1 ORDER BY last_event, last_entry`, lease.Run) {
			var packed []byte
			scan(&packed)
			entries, err := unpack(packed, 1)
			q.check(err)
			r.Entries = append(r.Entries, entries...)
		}
		r.Waits = all(q, scanWait, selectWaits+`run = $1`+oldestWaitFirst, lease.Run)
		// A lease that holds now has held throughout, so no one else has committed meanwhile.
		if !q.get(selectRun+held, lease.Run, lease.Epoch)(r.Run.columns(&r.Run.Outcome, &r.Run.Spec, new(string))...) {
			return r, ErrLeaseLost
		}
		return r, nil
	})
}

// held is the condition that the run $1 is leased at the epoch $2.
const held = `id = $1 AND epoch = $2 AND replica <> ''`

// A Feed is a stretch of a run's events.
type Feed struct {
	Events []Event
	// State and LastEvent are the run's, as of just before Events were read. A watcher has seen all
	// once State is finished and it has read up to LastEvent.
	State     State
	LastEvent int64
}

// Events returns the events that follow the sequence after, with no gap: up to about 1 MiB of them,
// and at least one if there is one. It fails with ErrNotFound.
func (tn Tenant) Events(ctx context.Context, run string, after int64) (Feed, error) {
	after = max(after, 0)
	return read(ctx, tn.store, func(q *session) (f Feed, err error) {
		if !q.get(`SELECT state, last_event FROM runs WHERE `+owned, run, tn.name)(&f.State, &f.LastEvent) {
			return f, ErrNotFound
		}
		if f.LastEvent <= after {
			return f, nil
		}
		size := 0
		for scan := range q.rows(`SELECT last_event, events FROM commits
			WHERE run = $1 AND last_event > $2 AND last_event <= $3 AND events IS NOT NULL ORDER BY last_event LIMIT 64`, run, after, f.LastEvent) {
			var last int64
			var packed []byte
			scan(&last, &packed)
			events, err := unpackEvents(packed, last)
			q.check(err)
			f.Events = append(f.Events, slices.DeleteFunc(events, func(e Event) bool { return e.Sequence <= after })...)
			if size += len(packed); size >= maxFeedBytes {
				break
			}
		}
		if len(f.Events) == 0 {
			return f, ErrNotFound // deleted just now
		}
		return f, nil
	})
}

const maxFeedBytes = 1 << 20

// numbered returns events as they would be read back, given the sequence before the first.
func numbered(events []Event, after int64) []Event {
	events = slices.Clone(events)
	for i := range events {
		events[i].Sequence, events[i].Time = after+int64(i+1), fromMicros(micros(events[i].Time))
	}
	return events
}

func packEvents(events []Event) []byte {
	items := make([][]byte, 0, 2*len(events))
	for _, e := range events {
		items = append(items, binary.AppendVarint(nil, micros(e.Time)), e.Payload)
	}
	return pack(items...)
}

// unpackEvents undoes packEvents, given the last one's sequence.
func unpackEvents(packed []byte, last int64) ([]Event, error) {
	items, err := unpack(packed, 2)
	events := make([]Event, len(items)/2)
	for i := range events {
		at, _ := binary.Varint(items[2*i])
		events[i] = Event{Sequence: last - int64(len(events)-1-i), Time: fromMicros(at), Payload: items[2*i+1]}
	}
	return events, err
}
