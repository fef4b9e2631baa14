package store

import (
	"context"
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
	// Errors sets the LastError of waits, by ID.
	Errors map[string]string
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
func (s *Store) Commit(ctx context.Context, c Commit) (State, error) { return "", errUnbuilt }

// Release hands a run over to any replica, as of its last commit. A lease that is lost is no error.
func (s *Store) Release(ctx context.Context, lease Lease) error { return errUnbuilt }
