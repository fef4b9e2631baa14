package store

import (
	"context"
	"time"

	"github.com/riverqueue/river"
)

const pruneInterval = 10 * time.Minute

// A pruneJob deletes what has outlived the retention. River's leader adds one at each interval.
type pruneJob struct{}

func (pruneJob) Kind() string { return "prune" }

func (s *Store) workPrune(ctx context.Context, _ *river.Job[pruneJob]) error {
	if s.config.Retention < 0 {
		return nil
	}
	cutoff := now().Add(-s.config.Retention)
	for stop := time.Now().Add(jobTimeout / 2); ; {
		n, err := written(ctx, s, "", func(t *tx) (int, error) {
			expired := all(&t.session, scanString,
				`SELECT id FROM runs WHERE end_time > 0 AND end_time < $1 ORDER BY end_time`+limit(batch)+t.dialect.skipLocked, cutoff)
			for _, id := range expired {
				t.deleteRun(id)
			}
			return len(expired), nil
		})
		if err != nil {
			return err
		}
		if n < batch {
			break
		}
		if time.Now().After(stop) || s.runner.Load() == nil {
			return river.JobSnooze(0)
		}
	}
	return s.write(ctx, "", func(t *tx) error {
		t.exec(`DELETE FROM sources WHERE use_time < $1
			AND NOT EXISTS (SELECT 1 FROM runs WHERE tenant = sources.tenant AND source = digest)
			AND NOT EXISTS (SELECT 1 FROM revisions WHERE tenant = sources.tenant AND source = digest)`, cutoff)
		t.exec(`DELETE FROM spendings WHERE end_time < $1`, cutoff)
		t.exec(`DELETE FROM unstored_runs WHERE replica NOT IN (SELECT id FROM replicas)`)
		t.exec(`DELETE FROM hosts WHERE connect_time < $1 AND replica NOT IN (SELECT id FROM replicas)`, cutoff)
		t.exec(`DELETE FROM definitions AS d WHERE register_time < $1
			AND NOT EXISTS (SELECT 1 FROM hosts h WHERE h.tenant = d.tenant AND h.toolset = d.toolset AND h.digest = d.digest)
			AND EXISTS (SELECT 1 FROM definitions e WHERE e.tenant = d.tenant AND e.toolset = d.toolset AND e.register_time > d.register_time)`, cutoff)
		return nil
	})
}
