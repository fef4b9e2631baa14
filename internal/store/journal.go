package store

import (
	"context"
	"time"
)

// An Event is something that a run has told its watchers.
type Event struct {
	// Sequence counts from 1. Commit ignores it.
	Sequence int64
	Time     time.Time
	Payload  []byte
}

// A Replay is what a holder needs to go on with a run, but for its Source and Conversation.
type Replay struct {
	Run     Run
	Entries [][]byte
	// Waits are the open ones, oldest first, with their answers.
	Waits []Wait
}

// Load reads a run for its holder. It fails with ErrLeaseLost. Subscribe to the InboxTopic first.
func (s *Store) Load(ctx context.Context, lease Lease) (Replay, error) { return Replay{}, errUnbuilt }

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
func (s *Store) Events(ctx context.Context, run string, after int64) (Feed, error) {
	return Feed{}, errUnbuilt
}
