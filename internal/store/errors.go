package store

import (
	"errors"
	"fmt"
)

// The errors that callers tell apart, with errors.Is.
var (
	// ErrUnavailable is a database that is away, full or too busy. A write may or may not have been
	// made. If it would have granted a lease, the store gives that up itself, and the run is queued.
	ErrUnavailable = errors.New("the database is unavailable")
	// ErrClosed is a call after Close. It comes together with ErrUnavailable, but no retry can help.
	ErrClosed   = errors.New("the store is closed")
	ErrNotFound = errors.New("not found")
	// ErrInvalid is a bad argument, such as a page token or a name longer than MaxName.
	ErrInvalid = errors.New("invalid")
	// ErrLeaseLost means that the run is no longer this execution's, which must stop and show nothing more.
	ErrLeaseLost = errors.New("the run's lease is lost")
	// ErrRequestReused is a request ID that came before with another request.
	ErrRequestReused = errors.New("the request ID was used for a different request")
	// ErrLocked is a data folder that another process uses.
	ErrLocked = errors.New("another kedid is using the data folder")
	// ErrSchemaTooNew is a database that a later release has changed in a way that this one cannot use.
	ErrSchemaTooNew = errors.New("the database's schema needs a newer kedid")
)

var errClosed = fmt.Errorf("%w: %w", ErrUnavailable, ErrClosed)

// MaxName is the most bytes in a run's ID, a request ID, a subject, a digest, or the name of a
// tenant, program, toolset, host or conversation.
const MaxName = 1024

// A StateError is a run that is in the wrong state for what was asked.
type StateError struct {
	Run   string
	State State
}

func (e *StateError) Error() string { return fmt.Sprintf("the run %s is %s", e.Run, e.State) }

// An OpenTurnError is a conversation whose current turn has not ended.
type OpenTurnError struct{ Conversation, Run string }

func (e *OpenTurnError) Error() string {
	return fmt.Sprintf("the conversation %q has an open turn, the run %s", e.Conversation, e.Run)
}
