package store

import (
	"context"
	"time"
)

// A Kind is what a wait is for.
type Kind string

// The kinds. Only tool calls and hooks are offered to hosts.
const (
	ToolWait     Kind = "tool"
	HookWait     Kind = "hook"
	ApprovalWait Kind = "approval"
	TimerWait    Kind = "timer"
	ModelWait    Kind = "model"
	MCPWait      Kind = "mcp"
)

// A Wait is an open effect of a run.
type Wait struct {
	// Run, Subject and Labels are the run's. Commit ignores them.
	Run     string
	Subject string
	Labels  map[string]string

	// ID is the effect's, and is never used again in the run.
	ID   string
	Kind Kind
	// Key and Attempt are how clients know the request: a tool call's ID, an approval's or a hook's.
	Key     string
	Attempt int
	// Target names the tool, hook, model or server.
	Target string
	// Toolset is empty for a call that the run's caller serves. Otherwise only a host that offers
	// Schema, a digest of the tool's name and definition, can claim it.
	Toolset, Schema string
	File            string
	Line, Column    int
	Payload         []byte
	// Arguments are for an approval's record. They are not read back here.
	Arguments []byte
	// DueTime may be zero. The store does not act on it, but for refusing claims after it.
	CreateTime, DueTime time.Time
	LastError           string

	// Claimant is zero until the wait is claimed, which a Commit may do as it opens it.
	Claimant Claimant
	// Answer is nil until the wait has one.
	Answer *Answer
}

// A Cause is how a wait came by its answer.
type Cause string

// The causes.
const (
	Given    Cause = "given"
	TimedOut Cause = "timed_out"
	// HostGone is the store's own answer to a claimed wait whose host has been away for the HostGrace.
	HostGone Cause = "host_gone"
)

// An Answer ends a wait.
type Answer struct {
	// Cause is Given if empty.
	Cause   Cause
	Payload []byte
	// Time is set by the store.
	Time time.Time
}

// An Answering is an answer, and the wait that it is for.
type Answering struct {
	Run string
	// ID names the wait. If it is empty, Kind, Key and Attempt do; an Attempt of zero is the one that is open.
	ID      string
	Kind    Kind
	Key     string
	Attempt int
	// Host, if set, must be the one that has claimed the wait.
	Host string

	Answer Answer
	// Decision goes on the record of an approval. It is needed unless the Cause is TimedOut.
	Decision Decision
}

// Answer gives a wait its answer if it has none, and in the same transaction records an approval's
// decision and wakes a Parked run. It returns the wait, with the answer that won and the claim as it
// will stay, and whether this answer won. It fails with ErrNotFound if no such wait is open; an
// approval's record still tells what was decided.
func (s *Store) Answer(ctx context.Context, a Answering) (Wait, bool, error) {
	return Wait{}, false, errUnbuilt
}

// An Inbox is what has come for a run and is not yet in its journal.
type Inbox struct {
	// Answered are the open waits that have an answer, in the order of the answers.
	Answered []Wait
	Cancel   *Cancel
}

// Inbox reads a run's inbox for its holder, who empties it by closing the waits. It fails with ErrLeaseLost.
func (s *Store) Inbox(ctx context.Context, lease Lease) (Inbox, error) { return Inbox{}, errUnbuilt }

// Waits returns a run's open waits, oldest first.
func (s *Store) Waits(ctx context.Context, run string) ([]Wait, error) { return nil, errUnbuilt }
