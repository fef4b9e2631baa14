package quota

import (
	"context"

	"github.com/kedid/kedid/internal/store"
)

// Reconcile tells the store what this replica has used, and learns what the cluster has.
// One goroutine at a time may call it.
func (k *Keeper) Reconcile(ctx context.Context, s *store.Store) error {
	if k == nil {
		return nil
	}
	if err := k.report(ctx, s); err != nil {
		return err
	}
	if k.quotas.any(func(l Limits) bool { return l.LiveRuns > 0 }) {
		if err := k.learnRuns(ctx, s); err != nil {
			return err
		}
	}
	if k.quotas.any(func(l Limits) bool { return l.Tokens > 0 }) {
		return k.learnTokens(ctx, s)
	}
	return nil
}

func (q *Quotas) any(has func(Limits) bool) bool {
	for _, limits := range q.Tenants {
		if has(limits) {
			return true
		}
	}
	return has(q.Default)
}

// each calls f for every account, with the lock held.
func (k *Keeper) each(f func(tenant string, a *account)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for tenant := range k.accounts {
		f(tenant, k.account(tenant))
	}
}

func (k *Keeper) report(ctx context.Context, s *store.Store) error {
	var (
		runs  = map[string]int{}
		spent []store.Spending
	)
	k.each(func(tenant string, a *account) {
		if a.LiveRuns > 0 && a.local != a.reported {
			runs[tenant] = a.local
		}
		if a.unreported > 0 {
			spent = append(spent, store.Spending{Tenant: tenant, Until: a.renewal, Tokens: a.unreported})
		}
	})
	if len(runs)+len(spent) == 0 {
		return nil
	}
	if err := s.ReportUse(ctx, runs, spent); err != nil {
		return err
	}
	for tenant, n := range runs {
		k.with(tenant, func(a *account) { a.reported = n })
	}
	for _, row := range spent {
		k.with(row.Tenant, func(a *account) {
			if a.renewal.Equal(row.Until) {
				a.unreported -= row.Tokens
			}
		})
	}
	return nil
}

func (k *Keeper) learnRuns(ctx context.Context, s *store.Store) error {
	// What this replica starts and ends during the count is added to it, and may so be counted twice until the next.
	before := map[string]int{}
	k.each(func(tenant string, a *account) { before[tenant] = a.stored })
	counts, err := s.CountRuns(ctx, store.Live...)
	if err != nil {
		return err
	}
	remote, err := s.RemoteRuns(ctx)
	if err != nil {
		return err
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	for tenant, a := range k.accounts {
		a.stored, a.remote = a.stored-before[tenant], 0
	}
	for _, count := range counts {
		k.account(count.Tenant).stored += count.Runs
	}
	for tenant, n := range remote {
		k.account(tenant).remote = n
	}
	return nil
}

func (k *Keeper) learnTokens(ctx context.Context, s *store.Store) error {
	spent, err := s.Spendings(ctx)
	for _, row := range spent {
		k.with(row.Tenant, func(a *account) {
			if a.renewal.Equal(row.Until) {
				a.tokens = row.Tokens + a.unreported
			}
		})
	}
	return err
}
