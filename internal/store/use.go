package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
)

// This file counts what tenants use, for quotas and for metrics.

// Live lists the states of a run that has not ended.
var Live = []State{Queued, Running, Parked, Stalled}

// A RunCount is how many runs of a tenant are in a state.
type RunCount struct {
	Tenant string
	State  State
	Runs   int
}

// CountRuns counts the runs in the given states, of which there must be some. It leaves out zeros.
func (s *Store) CountRuns(ctx context.Context, states ...State) ([]RunCount, error) {
	return read(ctx, s, func(q *session) ([]RunCount, error) {
		var p params
		query := `SELECT tenant, state, COUNT(*) FROM runs WHERE state IN (` + p.add(anys(states)...) + `) GROUP BY state, tenant`
		return all(q, func(scan row) (c RunCount) { scan(&c.Tenant, &c.State, &c.Runs); return c }, query, p...), nil
	})
}

// CountQueued counts the tenant's queued runs, but stops at most.
func (tn Tenant) CountQueued(ctx context.Context, most int) (int, error) {
	return read(ctx, tn.store, func(q *session) (n int, _ error) {
		q.get(`SELECT COUNT(*) FROM (SELECT 1 FROM runs WHERE state = 'queued' AND tenant = $1`+limit(most)+`) AS queued`, tn.name)(&n)
		return n, nil
	})
}

// CountPending counts the approvals that wait for a decision.
func (s *Store) CountPending(ctx context.Context) (int, error) {
	return read(ctx, s, func(q *session) (n int, _ error) {
		q.get(`SELECT COUNT(*) FROM approvals WHERE verdict = $1`, Pending)(&n)
		return n, nil
	})
}

// A Spending is tokens that a tenant has used, in the period that lasts until a time.
type Spending struct {
	Tenant string
	Until  time.Time
	Tokens int64
}

// ReportUse sets how many runs that are not stored this replica has of each tenant named, and adds to the spendings.
func (s *Store) ReportUse(ctx context.Context, runs map[string]int, spent []Spending) error {
	// Replicas must lock the rows that they share in one order.
	spent = slices.SortedFunc(slices.Values(spent), func(a, b Spending) int { return cmp.Compare(a.Tenant, b.Tenant) })
	return s.write(ctx, "", func(t *tx) error {
		for _, tenant := range slices.Sorted(maps.Keys(runs)) {
			t.exec(`INSERT INTO unstored_runs (replica, tenant, runs) VALUES ($1, $2, $3)
				ON CONFLICT (replica, tenant) DO UPDATE SET runs = excluded.runs`, t.replica, tenant, runs[tenant])
		}
		for _, row := range spent {
			t.exec(`INSERT INTO spendings (tenant, end_time, tokens) VALUES ($1, $2, $3)
				ON CONFLICT (tenant, end_time) DO UPDATE SET tokens = spendings.tokens + excluded.tokens`, row.Tenant, row.Until, row.Tokens)
		}
		return nil
	})
}

// RemoteRuns adds up, for each tenant, the runs that the other living replicas have reported.
func (s *Store) RemoteRuns(ctx context.Context) (map[string]int, error) {
	return read(ctx, s, func(q *session) (map[string]int, error) {
		runs := map[string]int{}
		for scan := range q.rows(`SELECT tenant, runs FROM unstored_runs WHERE replica <> $1 AND replica IN (SELECT id FROM replicas)`, s.replica) {
			var c RunCount
			scan(&c.Tenant, &c.Runs)
			runs[c.Tenant] += c.Runs
		}
		return runs, nil
	})
}

// Spendings returns those of the periods that have not ended.
func (s *Store) Spendings(ctx context.Context) ([]Spending, error) {
	return read(ctx, s, func(q *session) ([]Spending, error) {
		return all(q, func(scan row) (s Spending) { scan(&s.Tenant, &s.Until, &s.Tokens); return s },
			`SELECT tenant, end_time, tokens FROM spendings WHERE end_time > $1`, now()), nil
	})
}
