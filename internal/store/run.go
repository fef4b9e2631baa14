package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/kedid/kedid/internal/identity"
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

func (s State) check() error {
	if s.Finished() || s == Queued || s == Running || s == Parked || s == Stalled {
		return nil
	}
	return fmt.Errorf("%w state %q", ErrInvalid, s)
}

// A Run is a stored run.
type Run struct {
	ID string
	// Caller is who started the run, as they were then. The run belongs to their Tenant.
	Caller identity.Identity
	State  State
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
	// Caller is kept without Expires, and with the Tenant that makes the run.
	Caller identity.Identity
	// RequestID may be empty. RequestDigest tells a retry from another request with the same RequestID.
	RequestID, RequestDigest string
	// Source is stored beforehand, unless it is there already.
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
func NewID() string {
	return uuid.Must(uuid.NewV7()).String()
}

// CreateRun stores a run, Running under the returned lease unless First says otherwise, and opens
// its conversation's turn, making the conversation if need be. If that has an open turn, it fails
// with an *OpenTurnError.
//
// If a run with this ID or RequestID exists, that is returned with the zero Lease and nothing
// changes; but if its RequestDigest differs, the error is ErrRequestReused.
func (tn Tenant) CreateRun(ctx context.Context, n NewRun) (Run, Lease, error) {
	if n.ID == "" || escape(n.ID) != n.ID {
		return Run{}, Lease{}, fmt.Errorf("%w run ID %q", ErrInvalid, n.ID)
	}
	if err := tn.checkNames(n.RequestID, n.Source.Digest, n.Subject, n.Conversation); err != nil {
		return Run{}, Lease{}, err
	}
	if n.First != nil {
		if err := n.First.check(); err != nil {
			return Run{}, Lease{}, err
		}
	}
	if err := tn.keepSource(ctx, n.Source); err != nil {
		return Run{}, Lease{}, err
	}
	n.Caller.Tenant, n.Caller.Expires = tn.name, time.Time{}
	var lease Lease
	run, err := written(ctx, tn.store, n.ID, func(t *tx) (run Run, err error) {
		run, lease, err = t.createRun(&n)
		return run, err
	})
	if err != nil {
		return Run{}, Lease{}, err
	}
	return run, lease, nil
}

func (t *tx) createRun(n *NewRun) (Run, Lease, error) {
	tenant, g, created := n.Caller.Tenant, newGrant(n.ID, 1), now()
	var first Commit
	if n.First != nil {
		first = *n.First
		first.Number = 1
	}
	first.Lease = g.Lease
	run := Run{
		ID: n.ID, Caller: n.Caller, State: Running, Replica: t.replica, RequestID: n.RequestID, Source: n.Source.Digest,
		Program: n.Program, Revision: n.Revision, Query: n.Query, Subject: n.Subject, Labels: n.Labels,
		Conversation: n.Conversation, Spec: n.Spec, CreateTime: created, UpdateTime: created,
		Usage: first.Usage, Status: first.Status, Outcome: first.Outcome, LastEntry: int64(len(first.Entries)), LastEvent: int64(len(first.Events)),
	}
	if first.State.Finished() {
		run.State, run.Replica, run.EndTime = first.State, "", created
	}
	if !t.exec(`INSERT INTO runs (id, tenant, state, replica, epoch, ticket, last_commit, last_entry, last_event, request_id, request_digest,
			source, program, revision, query, subject, conversation, create_time, update_time, end_time, caller, labels, usage, status, outcome)
		VALUES ($1, $2, $3, $4, 1, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $17, $18, $19, $20, $21, $22, $23)
		ON CONFLICT DO NOTHING`,
		n.ID, tenant, string(run.State), run.Replica, g.ticket, first.Number, run.LastEntry, run.LastEvent, n.RequestID, n.RequestDigest,
		run.Source, n.Program, n.Revision, n.Query, n.Subject, n.Conversation, created, run.EndTime, n.Caller, n.Labels, run.Usage, run.Status, run.Outcome) {
		run, err := t.runByRequest(tenant, n.RequestID, n.RequestDigest)
		if errors.Is(err, ErrNotFound) {
			run, err = t.run(tenant, n.ID)
		}
		if errors.Is(err, ErrNotFound) {
			err = fmt.Errorf("%w: the request's earlier run was being deleted", ErrUnavailable)
		}
		return run, Lease{}, err
	}
	if err := t.openTurn(tenant, n.Conversation, n.ID); err != nil {
		t.exec(`DELETE FROM runs WHERE id = $1`, n.ID)
		return Run{}, Lease{}, err
	}
	t.granted = append(t.granted, g)
	t.exec(`INSERT INTO specs (run, spec) VALUES ($1, $2)`, n.ID, n.Spec)
	for key, value := range n.Labels {
		t.exec(`INSERT INTO labels (tenant, label, run) VALUES ($1, $2, $3)`, tenant, digest(key, value), n.ID)
	}
	if run.State = t.extend(head{tenant: tenant, conversation: n.Conversation}, &first, created); run.State != Running {
		run.Replica = ""
	}
	return run, g.Lease, nil
}

const (
	runColumns = `r.id, r.caller, r.state, r.replica, r.takeovers, r.request_id, r.source, r.program, r.revision, r.query, r.subject,
		r.labels, r.conversation, r.status, r.usage, r.cancel, r.last_entry, r.last_event, r.create_time, r.update_time, r.end_time`
	selectRun = `SELECT ` + runColumns + `, r.outcome, (SELECT spec FROM specs WHERE run = r.id), r.request_digest FROM runs r WHERE `
	// owned is the condition that the run $1 is the tenant $2's.
	owned = `id = $1 AND tenant = $2`
)

// columns returns the destinations for runColumns, and then more.
func (r *Run) columns(more ...any) []any {
	return append([]any{
		&r.ID, &r.Caller, &r.State, &r.Replica, &r.Takeovers, &r.RequestID, &r.Source, &r.Program, &r.Revision, &r.Query, &r.Subject,
		&r.Labels, &r.Conversation, &r.Status, &r.Usage, &r.Cancel, &r.LastEntry, &r.LastEvent, &r.CreateTime, &r.UpdateTime, &r.EndTime,
	}, more...)
}

func (q *session) run(tenant, id string) (r Run, err error) {
	if !q.get(selectRun+owned, id, tenant)(r.columns(&r.Outcome, &r.Spec, new(string))...) {
		return Run{}, ErrNotFound
	}
	return r, nil
}

func (q *session) runByRequest(tenant, requestID, requestDigest string) (r Run, err error) {
	var stored string
	if !q.get(selectRun+`request_id <> '' AND tenant = $1 AND request_id = $2`, tenant, requestID)(r.columns(&r.Outcome, &r.Spec, &stored)...) {
		return Run{}, ErrNotFound
	}
	if stored != requestDigest {
		return Run{}, ErrRequestReused
	}
	return r, nil
}

// lockRun returns a run's state, which is empty if there is no such run, and its latest lease.
func (t *tx) lockRun(id string) (state State, last Lease) {
	t.get(`SELECT state, epoch FROM runs WHERE id = $1`+t.dialect.forUpdate, id)(&state, &last.Epoch)
	last.Run = id
	return state, last
}

// lockOwn is lockRun for an ID that a tenant has given.
func (t *tx) lockOwn(tenant, id string) (state State, last Lease) {
	t.get(`SELECT state, epoch FROM runs WHERE `+owned+t.dialect.forUpdate, id, tenant)(&state, &last.Epoch)
	last.Run = id
	return state, last
}

// Run returns a run, or ErrNotFound.
func (tn Tenant) Run(ctx context.Context, id string) (Run, error) {
	return read(ctx, tn.store, func(q *session) (Run, error) { return q.run(tn.name, id) })
}

// RunByRequest returns the run that a request made. It fails with ErrNotFound or ErrRequestReused.
func (tn Tenant) RunByRequest(ctx context.Context, requestID, requestDigest string) (Run, error) {
	return read(ctx, tn.store, func(q *session) (Run, error) { return q.runByRequest(tn.name, requestID, requestDigest) })
}

// CancelRun flags a run, and wakes it if it has no holder, even if it is Stalled. The holder ends it.
// From now on its waits cannot be claimed. The first Cancel is kept, and a finished run is left as
// it is. It returns the run, or ErrNotFound.
func (tn Tenant) CancelRun(ctx context.Context, id string, cancel Cancel) (Run, error) {
	return written(ctx, tn.store, id, func(t *tx) (Run, error) {
		state, last := t.lockOwn(tn.name, id)
		if state != "" && !state.Finished() && t.exec(`UPDATE runs SET cancel = $2, update_time = $3 WHERE id = $1 AND cancel IS NULL`, id, cancel, now()) {
			if state == Running {
				t.tell(InboxTopic(id))
			} else {
				t.wake(last)
			}
		}
		return t.run(tn.name, id)
	})
}

// RetryRun wakes a Stalled run, and clears its Status and Takeovers. It fails with ErrNotFound, or
// with a *StateError for a run in another state.
func (tn Tenant) RetryRun(ctx context.Context, id string) (Run, error) {
	return written(ctx, tn.store, id, func(t *tx) (Run, error) {
		state, last := t.lockOwn(tn.name, id)
		if state != Stalled {
			return Run{}, wrongState(id, state)
		}
		t.exec(`UPDATE runs SET status = NULL, takeovers = 0 WHERE id = $1`, id)
		t.wake(last)
		return t.run(tn.name, id)
	})
}

func wrongState(run string, state State) error {
	if state == "" {
		return ErrNotFound
	}
	return &StateError{Run: run, State: state}
}

// DeleteRun removes a finished run with its journal, events and approvals, and frees its request ID.
// It fails with ErrNotFound or a *StateError.
func (tn Tenant) DeleteRun(ctx context.Context, id string) error {
	return tn.store.write(ctx, id, func(t *tx) error {
		if state, _ := t.lockOwn(tn.name, id); !state.Finished() {
			return wrongState(id, state)
		}
		t.deleteRun(id)
		return nil
	})
}

// deleteRun removes a finished run, which has no waits.
func (t *tx) deleteRun(id string) {
	var tenant string
	var labels map[string]string
	t.get(`DELETE FROM runs WHERE id = $1 RETURNING tenant, labels`, id)(&tenant, &labels)
	for key, value := range labels {
		t.exec(`DELETE FROM labels WHERE tenant = $1 AND label = $2 AND run = $3`, tenant, digest(key, value), id)
	}
	t.exec(`DELETE FROM specs WHERE run = $1`, id)
	t.exec(`DELETE FROM commits WHERE run = $1`, id)
	t.exec(`DELETE FROM approvals WHERE run = $1`, id)
	t.tell(EventsTopic(id))
}
