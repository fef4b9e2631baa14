package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// A Claimant is who a call is sent to.
type Claimant struct {
	// Who names the identity that the host has logged in as. A host chooses its own ID, and so that
	// counts only together with this.
	Who string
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

// Claim gives c up to limit waits that have no claim or answer, are not past their DueTime, and whose
// run has no Cancel. Of a toolset's it picks the oldest, and it returns any oldest first. A wait is
// claimed once, for good. After ErrUnavailable, call Reclaim to learn what was claimed.
func (tn Tenant) Claim(ctx context.Context, c Claimant, scope Scope, limit int) ([]Wait, error) {
	if err := c.check(); err != nil || limit <= 0 || scope.Toolset != "" && len(scope.Schemas) == 0 {
		return nil, err
	}
	return written(ctx, tn.store, scope.Run, func(t *tx) ([]Wait, error) {
		var p params
		query := selectWaits + `host = '' AND cause = '' AND tenant = ` + p.add(tn.name) + ` AND ` + scope.condition(&p) + `
			AND (due_time = 0 OR due_time > ` + p.add(now()) + `)
			AND (SELECT cancel IS NULL FROM runs r WHERE r.id = run)`
		lock := t.dialect.forUpdate
		if scope.Toolset != "" {
			query += ` AND tool_schema IN (` + p.add(anys(scope.Schemas)...) + `) ORDER BY create_time`
			lock = t.dialect.skipLocked
		}
		query += ` LIMIT ` + p.add(limit) + lock
		waits := all(&t.session, scanWait, query, p...)
		for i, w := range waits {
			t.exec(`UPDATE waits SET who = $3, host = $4, stream = $5, replica = $6 WHERE run = $1 AND slot = $2`,
				w.Run, slot(w.ID), c.Who, c.Host, c.Stream, t.replica)
			waits[i].Claimant = c
		}
		return oldestFirst(waits), nil
	})
}

func (c Claimant) check() error {
	if c.Host == "" {
		return fmt.Errorf("%w host: it has no ID", ErrInvalid)
	}
	return checkNames(c.Who, c.Host, c.Stream)
}

func (s Scope) condition(p *params) string {
	switch {
	case s.Toolset != "":
		return `toolset <> '' AND toolset = ` + p.add(s.Toolset)
	case s.ID != "":
		return `run = ` + p.add(s.Run) + ` AND slot = ` + p.add(slot(s.ID))
	default:
		return `run = ` + p.add(s.Run) + ` AND toolset = '' AND kind IN ('tool', 'hook')`
	}
}

func oldestFirst(waits []Wait) []Wait {
	slices.SortFunc(waits, func(a, b Wait) int { return cmp.Or(a.CreateTime.Compare(b.CreateTime), cmp.Compare(a.ID, b.ID)) })
	return waits
}

// Lacks reports whether any of the host's waits is on another of its streams. A host may give a
// stream up long before that one's replica notices, so it is then time to Reclaim.
func (c Claimant) Lacks(waits []Wait) bool {
	return slices.ContainsFunc(waits, func(w Wait) bool { return w.Claimant != c })
}

// claimedBy is the condition that a wait has no answer, and is claimed by the host $3 of $2 in the tenant $1.
const claimedBy = `host <> '' AND cause = '' AND tenant = $1 AND who = $2 AND host = $3`

// Reclaim moves the unanswered waits that c.Host has claimed in scope to c.Stream and this replica,
// ends their grace, and returns them, oldest first.
func (tn Tenant) Reclaim(ctx context.Context, c Claimant, scope Scope) ([]Wait, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	return written(ctx, tn.store, scope.Run, func(t *tx) ([]Wait, error) {
		p := params{tn.name, c.Who, c.Host, c.Stream, t.replica}
		query := `UPDATE waits SET stream = $4, replica = $5, detach_time = 0
			WHERE ` + claimedBy + ` AND ` + scope.condition(&p) + ` RETURNING ` + waitColumns
		return oldestFirst(all(&t.session, scanWait, query, p...)), nil
	})
}

// Claimed returns the unanswered waits that c.Host has claimed in scope, without their payloads.
// A call that it was sent and is not among them has been withdrawn.
func (tn Tenant) Claimed(ctx context.Context, c Claimant, scope Scope) ([]Wait, error) {
	return read(ctx, tn.store, func(q *session) ([]Wait, error) {
		p := params{tn.name, c.Who, c.Host}
		query := `SELECT ` + waitHead + `, NULL FROM waits WHERE ` + claimedBy + ` AND ` + scope.condition(&p)
		return oldestFirst(all(q, scanWait, query, p...)), nil
	})
}

// Detach starts the HostGrace of the unanswered waits that c's stream has. So does the end of the
// replica through which they were claimed. It is not needed for a stream that has none.
// If it fails, the store goes on trying.
func (tn Tenant) Detach(ctx context.Context, c Claimant) error {
	return tn.store.insist(ctx, "", func(t *tx) error {
		t.detach(tn.name, c)
		return nil
	})
}

// detach tells the host, which is back already if it saw the stream break before this replica did.
func (t *tx) detach(tenant string, c Claimant) {
	for scan := range t.rows(`UPDATE waits SET replica = '', detach_time = `+t.dialect.clock+`
		WHERE `+claimedBy+` AND stream = $4 AND replica = $5 RETURNING run, toolset`, tenant, c.Who, c.Host, c.Stream, t.replica) {
		var run, toolset string
		if scan(&run, &toolset); toolset == "" {
			t.tell(CallerTopic(run))
		} else {
			t.tell(hostTopic(tenant, c.Host))
		}
	}
}

// answerForHosts ends the waits whose hosts have been away for too long.
func (s *Store) answerForHosts(ctx context.Context) error {
	deserted := `detach_time > 0 AND cause = '' AND detach_time < ` + s.dialect.clock + ` - $1`
	grace := s.config.HostGrace.Microseconds()
	for {
		found, err := read(ctx, s, func(q *session) ([]Wait, error) {
			return all(q, func(scan row) (w Wait) { scan(&w.Tenant, &w.Run, &w.ID); return w },
				`SELECT tenant, run, id FROM waits WHERE `+deserted+limit(batch), grace), nil
		})
		for _, w := range found {
			a := Answering{Run: w.Run, ID: w.ID, Answer: Answer{Cause: HostGone}}
			err = s.write(ctx, a.Run, func(t *tx) (err error) {
				// The host may have come back since.
				t.lockRun(a.Run)
				if t.get(`SELECT 1 FROM waits WHERE `+deserted+` AND run = $2 AND slot = $3`+t.dialect.forUpdate, grace, a.Run, slot(a.ID))(new(int)) {
					_, _, err = t.answer(w.Tenant, &a)
				}
				return err
			})
			if err != nil {
				break
			}
		}
		if err != nil || len(found) < batch {
			return err
		}
	}
}
