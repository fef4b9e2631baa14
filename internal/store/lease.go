package store

import (
	"math/rand/v2"
	"time"
)

// enqueue leaves a locked run to any replica.
func (t *tx) enqueue(last Lease) {
	t.exec(`UPDATE runs SET state = 'queued', replica = '', update_time = $2 WHERE id = $1`, last.Run, now())
	t.schedule(last, time.Time{})
}

// wake gives a locked run that has no holder to the Runner, or if that has no room, queues it.
func (t *tx) wake(last Lease) {
	tenant := tenantOf(&t.session, last.Run)
	if runner := t.runnerWithRoom(tenant); runner != nil {
		t.resume(tenant, last, runner)
	} else {
		t.enqueue(last)
	}
}

// tenantOf returns "" for a run that is gone.
func tenantOf(q *session, run string) (tenant string) {
	q.get(`SELECT tenant FROM runs WHERE id = $1`, run)(&tenant)
	return tenant
}

func (s *Store) runnerWithRoom(tenant string) Runner {
	if runner := s.runner.Load(); runner != nil && (*runner).HasRoom(tenant) {
		return *runner
	}
	return nil
}

// A grant is a lease that a transaction makes.
type grant struct {
	Lease
	ticket int64
}

func newGrant(run string, epoch int64) grant { return grant{Lease{run, epoch}, rand.Int64()} }

func (t *tx) resume(tenant string, last Lease, runner Runner) {
	g := newGrant(last.Run, last.Epoch+1)
	t.exec(`UPDATE runs SET state = 'running', replica = $2, epoch = $3, ticket = $4, last_commit = 0, update_time = $5
		WHERE id = $1`, g.Run, t.replica, g.Epoch, g.ticket, now())
	t.granted = append(t.granted, g)
	t.after = append(t.after, func() { runner.Resume(tenant, g.Lease) })
}

// giveUp queues the runs that a transaction of unknown outcome may have given to this replica. It
// looks twice, since the database may still be at work on that transaction.
func (s *Store) giveUp(grants []grant) {
	for _, g := range grants {
		release := func(t *tx) error {
			if t.exec(`UPDATE runs SET replica = '' WHERE id = $1 AND ticket = $2 AND state = 'running'`, g.Run, g.ticket) {
				t.enqueue(g.Lease)
			}
			return nil
		}
		s.chores.add(chore{key: g.Run, apply: release}, chore{key: g.Run, apply: release, due: time.Now().Add(postgresTimeout)})
	}
}
