package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kedid/kedid/internal/identity"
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
	// Forbidden was never pending, and had no wait.
	Forbidden Verdict = "forbidden"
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
	// Caller, Program, Subject and Labels are those of Run.
	Run     string
	Caller  identity.Identity
	Program string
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
func (tn Tenant) Approval(ctx context.Context, run, id string) (Approval, error) {
	return read(ctx, tn.store, func(q *session) (Approval, error) {
		return one(q, scanApproval, selectApprovals+`r.tenant = $1 AND a.run = $2 AND a.slot = $3`, tn.name, run, slot(id))
	})
}

const selectApprovals = `SELECT a.run, r.caller, r.program, r.subject, r.labels, a.id, a.tool, a.file, a.line, a.col, a.payload, a.arguments,
		a.create_time, a.expire_time, a.verdict, a.who, a.reason, a.edit, a.decide_time
	FROM approvals a JOIN runs r ON r.id = a.run WHERE `

func scanApproval(scan row) (a Approval) {
	d := &a.Decision
	scan(&a.Run, &a.Caller, &a.Program, &a.Subject, &a.Labels, &a.ID, &a.Tool, &a.File, &a.Line, &a.Column, &a.Payload, &a.Arguments,
		&a.CreateTime, &a.ExpireTime, &d.Verdict, &d.Who, &d.Reason, &d.Arguments, &d.Time)
	return a
}

// place returns the key by which approvals are listed.
func place(run, id string, created time.Time) string {
	return fmt.Sprintf("%016x%s", micros(created), digest(run, id))
}

// An ApprovalFilter selects the approvals that match all of its fields that are set.
type ApprovalFilter struct {
	Verdicts []Verdict
	Run      string
	Tool     string
	Subject  string
	Labels   map[string]string
	// Since and Before bound the time of the decision, which the pending do not have.
	Since, Before time.Time
}

// Approvals lists records, the oldest first. A page ends early once it holds about 4 MiB.
func (tn Tenant) Approvals(ctx context.Context, filter ApprovalFilter, page Page) ([]Approval, string, error) {
	key := func(a Approval) string { return place(a.Run, a.ID, a.CreateTime) }
	var cut bool
	approvals, next, err := list(ctx, tn.store, "approvals", page, key, func(q *session, after string, n int) (approvals []Approval, _ error) {
		var p params
		query := selectApprovals
		if filter.Run == "" {
			query += `a.tenant = ` + p.add(tn.name)
		} else { // On a.tenant, the database might walk all of the tenant's in order.
			query += `r.tenant = ` + p.add(tn.name) + ` AND a.run = ` + p.add(filter.Run)
		}
		query += p.ofRun(filter.Subject, filter.Labels)
		if len(filter.Verdicts) > 0 {
			query += ` AND a.verdict IN (` + p.add(anys(filter.Verdicts)...) + `)`
		}
		if filter.Tool != "" {
			query += ` AND a.tool = ` + p.add(filter.Tool)
		}
		if !filter.Since.IsZero() {
			query += ` AND a.decide_time <> 0 AND a.decide_time >= ` + p.add(filter.Since)
		}
		if !filter.Before.IsZero() {
			query += ` AND a.decide_time <> 0 AND a.decide_time < ` + p.add(filter.Before)
		}
		if after != "" {
			query += ` AND a.place > ` + p.add(after)
		}
		query += ` ORDER BY a.place LIMIT ` + p.add(n)
		size := 0
		for scan := range q.rows(query, p...) {
			a := scanApproval(scan)
			size += len(a.Payload) + len(a.Arguments) + len(a.Decision.Arguments)
			if cut = size > maxPageBytes && len(approvals) > 0; cut {
				break
			}
			approvals = append(approvals, a)
		}
		return approvals, nil
	})
	if cut && err == nil {
		next = pageToken("approvals", key(approvals[len(approvals)-1]))
	}
	return approvals, next, err
}

const maxPageBytes = 4 << 20

func (t *tx) openApproval(tenant, run string, w *Wait, created time.Time) {
	if t.exec(`INSERT INTO approvals (run, slot, id, place, tool, file, line, col, create_time, expire_time, arguments, payload, tenant, verdict)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, 'pending') ON CONFLICT DO NOTHING`,
		run, slot(w.Key), w.Key, place(run, w.Key, created), w.Target, w.File, w.Line, w.Column, created, w.DueTime, w.Arguments, w.Payload, tenant) {
		t.announce(noticeJob{tenant, run, w.Key})
	} else {
		t.exec(`UPDATE approvals SET expire_time = $3, arguments = $4, payload = $5, verdict = 'pending', who = '', reason = '', edit = NULL, decide_time = 0
			WHERE run = $1 AND slot = $2`, run, slot(w.Key), w.DueTime, w.Arguments, w.Payload)
	}
	t.tellReviewers(tenant, run)
}

func (t *tx) forbid(tenant, run string, a *Approval, at time.Time) {
	t.exec(`INSERT INTO approvals (tenant, run, slot, id, place, tool, file, line, col, create_time, expire_time, payload, verdict, reason, decide_time)
		VALUES ($1, $2, $3, $4, $5, $6, '', 0, 0, $7, 0, $8, 'forbidden', $9, $10)`,
		tenant, run, slot(a.ID), a.ID, place(run, a.ID, a.CreateTime), a.Tool, a.CreateTime, a.Payload, a.Decision.Reason, at)
}

// decide records the decision that comes with w's answer.
func (t *tx) decide(w *Wait, d Decision) error {
	switch {
	case w.Answer.Cause != Given:
		d = Decision{Verdict: Expired, Reason: d.Reason}
	case !slices.Contains([]Verdict{Allowed, Edited, Denied, Expired, Withdrawn}, d.Verdict):
		return fmt.Errorf("%w verdict %q", ErrInvalid, d.Verdict)
	}
	d.Time = w.Answer.Time
	t.record(w, d)
	return nil
}

func (t *tx) record(w *Wait, d Decision) {
	t.exec(`UPDATE approvals SET verdict = $3, who = $4, reason = $5, edit = $6, decide_time = $7 WHERE run = $1 AND slot = $2`,
		w.Run, slot(w.Key), d.Verdict, d.Who, d.Reason, d.Arguments, d.Time)
	t.tellReviewers(w.Tenant, w.Run)
}
