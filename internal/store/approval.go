package store

import (
	"context"
	"time"
)

// A Verdict is how an approval stands.
type Verdict string

// The verdicts.
const (
	Pending   Verdict = "pending"
	Allowed   Verdict = "allowed"
	Edited    Verdict = "edited"
	Denied    Verdict = "denied"
	Expired   Verdict = "expired"
	Withdrawn Verdict = "withdrawn"
)

// A Decision is what became of an approval.
type Decision struct {
	Verdict     Verdict
	Who, Reason string
	// Arguments are those after an edit.
	Arguments []byte
	// Time is set by the store.
	Time time.Time
}

// An Approval is the record of an ApprovalWait, made when that opens and kept as long as its run.
// If a wait with the same Key opens again, as after a refused edit, the record is Pending again.
type Approval struct {
	Run     string
	Subject string
	Labels  map[string]string

	// ID is the wait's Key, and Tool its Target. The next fields are the wait's too.
	ID, Tool               string
	File                   string
	Line, Column           int
	Payload, Arguments     []byte
	CreateTime, ExpireTime time.Time

	Decision Decision
}

// Approval returns a record, or ErrNotFound.
func (s *Store) Approval(ctx context.Context, run, id string) (Approval, error) {
	return Approval{}, errUnbuilt
}

// An ApprovalFilter selects the approvals that match all of its fields that are set.
type ApprovalFilter struct {
	Verdicts []Verdict
	Run      string
	Tool     string
	Subject  string
	Labels   map[string]string
}

// Approvals lists records, the oldest first. A page ends early once it holds about 4 MiB.
func (s *Store) Approvals(ctx context.Context, filter ApprovalFilter, page Page) ([]Approval, string, error) {
	return nil, "", errUnbuilt
}
