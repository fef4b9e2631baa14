package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"
)

const (
	// missedBeats is how many heartbeats a replica may miss.
	missedBeats = 5
	// sweepsPerSearch is how often runs of unknown replicas are looked for when none has just died.
	// There are some if a replica died while it took over, or before it noticed that it was taken for dead.
	// Those should wait no longer than the runs of any other dead replica.
	sweepsPerSearch = missedBeats
	// batch bounds the runs or waits that one change of the store's own touches.
	batch = 100
)

// A pulse knows for how long a replica has been in touch with the database. Only one that has been for
// a whole time-out may judge others: after an outage, or its own freeze, they all look dead.
type pulse struct {
	mu          sync.Mutex
	since, last time.Time
}

// record notes a heartbeat. One that failed breaks the pulse, as does one that is late.
func (p *pulse) record(ok bool, interval time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.last) > 3*interval {
		p.since = time.Now()
	}
	if p.last = (time.Time{}); ok {
		p.last = time.Now()
	}
}

func (p *pulse) steady(interval time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.last) <= 3*interval && time.Since(p.since) >= missedBeats*interval
}

// join lists this replica as alive: at its start, and after it was wrongly taken for dead.
func (s *Store) join(ctx context.Context) error {
	return s.write(ctx, "", func(t *tx) error {
		t.exec(`INSERT INTO replicas (id, beat_time) VALUES ($1, `+t.dialect.clock+`) ON CONFLICT DO NOTHING`, t.replica)
		t.exec(`UPDATE waits SET detach_time = 0 WHERE detach_time > 0 AND cause = '' AND replica = $1`, t.replica)
		t.after = append(t.after, func() { t.hub.deliver(hint{topic: everyTopic}) })
		return nil
	})
}

// beat has a connection to itself and needs no transaction, so that load does not delay it.
func (s *Store) beat(ctx context.Context) {
	bounded, cancel := context.WithTimeout(ctx, max(3*s.config.Heartbeat, time.Second))
	defer cancel()
	q := session{ctx: bounded, db: s.beats}
	known := q.exec(`UPDATE replicas SET beat_time = `+s.dialect.clock+` WHERE id = $1`, s.replica)
	s.pulse.record(known, s.config.Heartbeat)
	if q.err == nil && !known {
		s.config.Log.Warn("this replica was taken for dead, and has lost its runs")
		q.err = s.join(ctx)
	}
	if q.err != nil && ctx.Err() == nil {
		s.config.Log.Warn("missed a heartbeat", zap.Error(q.err))
	}
}

// sweep does what is due about replicas, hosts and writes that have gone missing.
func (s *Store) sweep(ctx context.Context) {
	err := s.doChores(ctx)
	if !s.dialect.shared || s.pulse.steady(s.config.Heartbeat) {
		err = errors.Join(err, s.takeOver(ctx), s.answerForHosts(ctx))
	}
	if err != nil && ctx.Err() == nil {
		s.config.Log.Warn("could not look for abandoned runs", zap.Error(err))
	}
}

func (s *Store) takeOver(ctx context.Context) error {
	if !s.dialect.shared {
		return nil
	}
	bounded, cancel := s.dialect.bound(ctx)
	defer cancel()
	q := session{ctx: bounded, db: s.beats}
	dead := all(&q, scanString, `DELETE FROM replicas WHERE id IN (
		SELECT id FROM replicas WHERE beat_time < `+s.dialect.clock+` - $1`+s.dialect.skipLocked+`) RETURNING id`,
		(missedBeats * s.config.Heartbeat).Microseconds())
	for _, replica := range dead {
		s.config.Log.Warn("taking over from a dead replica", zap.String("replica", replica))
		s.untilSearch = 0
		// No time-out of the server's ends a transaction that froze in the middle of a message.
		q.exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE application_name = $1 AND usename = current_user AND xact_start IS NOT NULL`, applicationPrefix+replica)
	}
	if len(dead) > 0 {
		s.hub.publish(hint{topic: everyTopic})
	}
	if s.untilSearch--; s.untilSearch < 0 {
		if err := s.adoptOrphans(ctx); err != nil {
			return err
		}
		s.untilSearch = sweepsPerSearch
	}
	return s.classify(q.err)
}

// adoptOrphans queues the runs of replicas that are not listed, and detaches their hosts.
func (s *Store) adoptOrphans(ctx context.Context) error {
	const orphaned = `replica <> '' AND replica NOT IN (SELECT id FROM replicas)`
	if err := s.vacate(ctx, 1, orphaned); err != nil {
		return err
	}
	return s.write(ctx, "", func(t *tx) error {
		t.redoJobs()
		return nil
	})
}

// vacate queues the runs, and detaches the waits, whose replica meets a condition.
func (s *Store) vacate(ctx context.Context, takeovers int, condition string, args ...any) error {
	for more := true; more; {
		err := s.write(ctx, "", func(t *tx) error {
			leases := all(&t.session, func(scan row) (l Lease) { scan(&l.Run, &l.Epoch); return l },
				`SELECT id, epoch FROM runs WHERE state = 'running' AND `+condition+` ORDER BY id`+limit(batch)+t.dialect.forUpdate, args...)
			for _, lease := range leases {
				t.exec(`UPDATE runs SET takeovers = takeovers + $2 WHERE id = $1`, lease.Run, takeovers)
				t.enqueue(lease)
				t.tell(InboxTopic(lease.Run))
			}
			more = len(leases) > 0
			return nil
		})
		if err != nil {
			return err
		}
	}
	return s.write(ctx, "", func(t *tx) error {
		t.exec(`UPDATE waits SET detach_time = `+t.dialect.clock+` WHERE host <> '' AND cause = '' AND detach_time = 0 AND `+condition, args...)
		return nil
	})
}

// leave undoes join, and hands over what this replica has.
func (s *Store) leave(ctx context.Context) error {
	if err := s.vacate(ctx, 0, `replica = $1`, s.replica); err != nil {
		return err
	}
	return s.write(ctx, "", func(t *tx) error {
		t.exec(`DELETE FROM hosts WHERE replica = $1`, t.replica)
		t.exec(`DELETE FROM replicas WHERE id = $1`, t.replica)
		t.redoJobs()
		return nil
	})
}
