package store

import (
	"context"
	"time"
)

// A State is where a run is in its life.
type State string

// The states. A run has a lease holder only while it is Running.
const (
	Queued    State = "queued"
	Running   State = "running"
	Parked    State = "parked"
	Stalled   State = "stalled"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Finished reports whether s is final.
func (s State) Finished() bool { return s == Succeeded || s == Failed || s == Cancelled }

// A Run is a stored run.
type Run struct {
	ID    string
	State State
	// Replica holds the lease, and is empty unless the run is Running.
	Replica string
	// Takeovers counts the replicas that have died holding the run since its journal last grew.
	Takeovers int

	RequestID string
	// Source is the digest of its source. Program and Revision are set if that is a named program's.
	Source       string
	Program      string
	Revision     int64
	Query        string
	Subject      string
	Labels       map[string]string
	Conversation string

	// Spec and Outcome are left out of lists.
	Spec, Outcome []byte
	// Status is a short payload that lists keep, such as why the run failed or stalled.
	Status []byte
	Usage  []byte
	// Cancel is set once someone has asked for the run to be cancelled.
	Cancel *Cancel

	// LastEntry and LastEvent count the journal's entries and the events.
	LastEntry, LastEvent int64
	// EndTime is zero until the run has finished.
	CreateTime, UpdateTime, EndTime time.Time
}

// A Cancel is a request to end a run.
type Cancel struct{ Who, Reason string }

// A NewRun is what CreateRun needs.
type NewRun struct {
	// ID comes from NewID.
	ID string
	// RequestID may be empty. RequestDigest tells a retry from another request with the same RequestID.
	RequestID, RequestDigest string
	// Source is stored unless it is there already.
	Source       Source
	Program      string
	Revision     int64
	Query        string
	Subject      string
	Labels       map[string]string
	Conversation string
	Spec         []byte
	// First, if set, is committed in the same transaction. Its Lease is ignored and its Number taken
	// as 1. With the State Queued it leaves the run to any replica with room.
	First *Commit
}

// NewID returns a new run ID. IDs sort by the time they were made.
func NewID() string { return "" }

// CreateRun stores a run, Running under the returned lease unless First says otherwise, and opens
// its conversation's turn, making the conversation if need be. If that has an open turn, it fails
// with an *OpenTurnError.
//
// If a run with this ID or RequestID exists, that is returned with the zero Lease and nothing
// changes; but if its RequestDigest differs, the error is ErrRequestReused.
func (s *Store) CreateRun(ctx context.Context, n NewRun) (Run, Lease, error) {
	return Run{}, Lease{}, errUnbuilt
}

// Run returns a run, or ErrNotFound.
func (s *Store) Run(ctx context.Context, id string) (Run, error) { return Run{}, errUnbuilt }

// RunByRequest returns the run that a request made. It fails with ErrNotFound or ErrRequestReused.
func (s *Store) RunByRequest(ctx context.Context, requestID, requestDigest string) (Run, error) {
	return Run{}, errUnbuilt
}

// A RunFilter selects the runs that match all of its fields that are set.
type RunFilter struct {
	States  []State
	Subject string
	Labels  map[string]string
}

// Runs lists runs, the newest first.
func (s *Store) Runs(ctx context.Context, filter RunFilter, page Page) ([]Run, string, error) {
	return nil, "", errUnbuilt
}

// CancelRun flags a run, and wakes it if it has no holder, even if it is Stalled. The holder ends it.
// From now on its waits cannot be claimed. The first Cancel is kept, and a finished run is left as
// it is. It returns the run, or ErrNotFound.
func (s *Store) CancelRun(ctx context.Context, id string, cancel Cancel) (Run, error) {
	return Run{}, errUnbuilt
}

// RetryRun wakes a Stalled run, and clears its Status and Takeovers. It fails with ErrNotFound, or
// with a *StateError for a run in another state.
func (s *Store) RetryRun(ctx context.Context, id string) (Run, error) { return Run{}, errUnbuilt }

// DeleteRun removes a finished run with its journal, events and approvals, and frees its request ID.
// It fails with ErrNotFound or a *StateError.
func (s *Store) DeleteRun(ctx context.Context, id string) error { return errUnbuilt }
