package store

import (
	"cmp"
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
	// Tenant, Subject and Labels are those of Run. Commit ignores all four.
	Tenant, Run string
	Subject     string
	Labels      map[string]string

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
	// If Host is set, it and Who must be those of the wait's Claimant.
	Who, Host string

	Answer Answer
	// Decision goes on the record of an approval. It is needed unless the Cause is TimedOut.
	Decision Decision
}

// Answer gives a wait its answer if it has none, and in the same transaction records an approval's
// decision and wakes a Parked run. It returns the wait, with the answer that won and the claim as it
// will stay, and whether this answer won. It fails with ErrNotFound if no such wait is open; an
// approval's record still tells what was decided.
func (tn Tenant) Answer(ctx context.Context, a Answering) (Wait, bool, error) {
	var won bool
	wait, err := written(ctx, tn.store, a.Run, func(t *tx) (w Wait, err error) {
		w, won, err = t.answer(tn.name, &a)
		return w, err
	})
	return wait, won && err == nil, err
}

func (t *tx) answer(tenant string, a *Answering) (Wait, bool, error) {
	state, last := t.lockOwn(tenant, a.Run)
	if state == "" {
		return Wait{}, false, ErrNotFound
	}
	var p params
	query := selectWaits + `run = ` + p.add(a.Run)
	if a.ID != "" {
		query += ` AND slot = ` + p.add(slot(a.ID))
	} else {
		query += ` AND kind = ` + p.add(string(a.Kind)) + ` AND request = ` + p.add(a.Key)
		if a.Attempt != 0 {
			query += ` AND attempt = ` + p.add(a.Attempt)
		}
	}
	if a.Host != "" {
		query += ` AND who = ` + p.add(a.Who) + ` AND host = ` + p.add(a.Host)
	}
	// The lock keeps a claim from coming between this and the answer.
	w, err := one(&t.session, scanWait, query+` ORDER BY attempt DESC LIMIT 1`+t.dialect.forUpdate, p...)
	if err != nil || w.Answer != nil {
		return w, false, err
	}

	w.Answer = &Answer{Cause: cmp.Or(a.Answer.Cause, Given), Payload: a.Answer.Payload, Time: now()}
	if w.Kind == ApprovalWait {
		if err := t.decide(&w, a.Decision); err != nil {
			return Wait{}, false, err
		}
	}
	t.exec(`UPDATE waits SET cause = $3, answer = $4, answer_time = $5 WHERE run = $1 AND slot = $2`,
		w.Run, slot(w.ID), string(w.Answer.Cause), w.Answer.Payload, w.Answer.Time)
	if host := w.Claimant.Host; host != "" && (w.Answer.Cause != Given || a.Host == "") {
		t.tell(hostTopic(tenant, host))
	}
	switch state {
	case Parked:
		t.wake(last)
	case Running:
		t.tellNews(InboxTopic(w.Run), answered{last, w}, len(w.Payload)+len(w.Answer.Payload))
	}
	return w, true, nil
}

// An Inbox is what has come for a run and is not yet in its journal.
type Inbox struct {
	// Answered are the open waits that have an answer, in the order of the answers.
	Answered []Wait
	Cancel   *Cancel
}

// Inbox reads a run's inbox for its holder, who empties it by closing the waits. It fails with ErrLeaseLost.
func (s *Store) Inbox(ctx context.Context, lease Lease) (Inbox, error) {
	return read(ctx, s, func(q *session) (inbox Inbox, err error) {
		inbox.Answered = all(q, scanWait, selectWaits+`run = $1 AND cause <> '' ORDER BY answer_time, slot`, lease.Run)
		if !q.get(`SELECT cancel FROM runs WHERE `+held, lease.Run, lease.Epoch)(&inbox.Cancel) {
			return inbox, ErrLeaseLost
		}
		return inbox, nil
	})
}

// Waits returns a run's open waits, oldest first.
func (tn Tenant) Waits(ctx context.Context, run string) ([]Wait, error) {
	return read(ctx, tn.store, func(q *session) ([]Wait, error) {
		return all(q, scanWait, selectWaits+`tenant = $1 AND run = $2`+oldestWaitFirst, tn.name, run), nil
	})
}

const (
	// waitHead is the columns of a Wait but the last, its payload.
	waitHead = `tenant, run, (SELECT subject FROM runs r WHERE r.id = run), (SELECT labels FROM runs r WHERE r.id = run),
		id, kind, request, attempt, target, toolset, tool_schema, file, line, col, create_time, due_time, last_error,
		who, host, stream, cause, answer_time, answer`
	waitColumns = waitHead + `, payload`
	selectWaits = `SELECT ` + waitColumns + ` FROM waits WHERE `

	oldestWaitFirst = ` ORDER BY create_time, slot`
)

func scanWait(scan row) (w Wait) {
	var a Answer
	scan(&w.Tenant, &w.Run, &w.Subject, &w.Labels,
		&w.ID, (*string)(&w.Kind), &w.Key, &w.Attempt, &w.Target, &w.Toolset, &w.Schema, &w.File, &w.Line, &w.Column, &w.CreateTime, &w.DueTime, &w.LastError,
		&w.Claimant.Who, &w.Claimant.Host, &w.Claimant.Stream, (*string)(&a.Cause), &a.Time, &a.Payload, &w.Payload)
	if a.Cause != "" {
		w.Answer = &a
	}
	return w
}

// openWait adds a wait, made at the given time unless it has its own.
func (t *tx) openWait(tenant, run string, w *Wait, created time.Time) {
	if !w.CreateTime.IsZero() {
		created = w.CreateTime
	}
	var replica string
	if w.Claimant.Host != "" {
		replica = t.replica
	}
	t.exec(`INSERT INTO waits (run, slot, id, kind, request, attempt, target, toolset, tool_schema, file, line, col,
			create_time, due_time, last_error, host, stream, replica, payload, tenant, who)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21)`,
		run, slot(w.ID), w.ID, string(w.Kind), w.Key, w.Attempt, w.Target, w.Toolset, w.Schema, w.File, w.Line, w.Column,
		created, w.DueTime, w.LastError, w.Claimant.Host, w.Claimant.Stream, replica, w.Payload, tenant, w.Claimant.Who)
	switch {
	case w.Kind == ApprovalWait:
		t.openApproval(tenant, run, w, created)
	case w.Toolset != "" && w.Claimant.Host == "":
		t.tell(toolsetTopic(tenant, w.Toolset))
	}
}

func (t *tx) closeWait(run, id string) {
	// Most have been answered, or have been put to no one.
	if !t.exec(`DELETE FROM waits WHERE run = $1 AND slot = $2 AND (cause <> '' OR host = '' AND kind <> 'approval')`, run, slot(id)) {
		t.closeWaits(`run = $1 AND slot = $2`, run, slot(id))
	}
}

// closeWaits removes the waits that meet a condition, and withdraws those that had no answer.
func (t *tx) closeWaits(condition string, args ...any) {
	closed := all(&t.session, func(scan row) (w Wait) {
		var cause Cause
		if scan(&w.Tenant, &w.Run, &w.Kind, &w.Key, &w.Claimant.Host, &cause); cause != "" {
			w.Answer = &Answer{Cause: cause}
		}
		return w
	}, `SELECT tenant, run, kind, request, host, cause FROM waits WHERE `+condition+t.dialect.forUpdate, args...)
	if len(closed) > 0 {
		t.exec(`DELETE FROM waits WHERE `+condition, args...)
	}
	for _, w := range closed {
		switch {
		case w.Answer != nil:
		case w.Kind == ApprovalWait:
			t.record(&w, Decision{Verdict: Withdrawn, Time: now()})
		case w.Claimant.Host != "":
			t.tell(hostTopic(w.Tenant, w.Claimant.Host))
		}
	}
}
