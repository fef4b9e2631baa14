package store

import "context"

// A Claimant is who a call is sent to.
type Claimant struct {
	// Host is the ID of a client process, or for an MCP call, of the replica.
	Host string
	// Stream tells the host's streams apart, so that the end of an old one does not detach a new one.
	Stream string
}

// A Scope is the waits that a stream serves. With Toolset it is that toolset's calls in any run.
// With Run it is that run's hooks and its tool calls that have no toolset. With Run and ID it is that
// one wait, of any kind.
type Scope struct {
	Run, ID string
	Toolset string
	// Schemas are those that a toolset's host offers. Only Claim heeds them.
	Schemas []string
}

// Claim gives c up to limit waits, oldest first, that have no claim or answer, are not past their
// DueTime, and whose run has no Cancel. A wait is claimed once, for good. After ErrUnavailable, call
// Reclaim to learn what was claimed.
func (s *Store) Claim(ctx context.Context, c Claimant, scope Scope, limit int) ([]Wait, error) {
	return nil, errUnbuilt
}

// Reclaim moves the unanswered waits that c.Host has claimed in scope to c.Stream and this replica,
// ends their grace, and returns them, oldest first.
func (s *Store) Reclaim(ctx context.Context, c Claimant, scope Scope) ([]Wait, error) {
	return nil, errUnbuilt
}

// Claimed returns the unanswered waits that host has claimed in scope, without their payloads.
// A call that it was sent and is not among them has been withdrawn.
func (s *Store) Claimed(ctx context.Context, host string, scope Scope) ([]Wait, error) {
	return nil, errUnbuilt
}

// Detach starts the HostGrace of the unanswered waits that c's stream has. So does the end of the
// replica through which they were claimed. It is not needed for a stream that has none.
func (s *Store) Detach(ctx context.Context, c Claimant) error { return errUnbuilt }
