// Package quota holds each tenant to the operator's limits on its rate, live runs and tokens.
//
// A decision reads only memory. A [Keeper] knows what its own replica has done, and learns the rest
// from the store in [Keeper.Reconcile], so that over a cluster a quota holds as of the last of those.
package quota

import (
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/kedid/kedid/internal/engine/fault"
)

// Exceeded is the reason of a refusal. Its Limit is the quota's key in the file.
const Exceeded fault.Reason = "QUOTA_EXCEEDED"

// liveRetry is a guess, since nothing tells when a run will end.
const liveRetry = time.Second

// A Keeper counts what tenants use. It is safe for concurrent use. A nil Keeper refuses nothing.
type Keeper struct {
	quotas Quotas

	mu       sync.Mutex
	accounts map[string]*account
}

type account struct {
	Limits
	limiter *rate.Limiter

	// local counts this replica's runs that the store does not have: the ephemeral, and those that
	// are starting. reported is what the store was last told of that.
	local, reported int
	// stored counts the live runs that the store has, and remote the local ones of other replicas.
	stored, remote int

	// tokens were spent in the period that ends at renewal. The store has yet to hear of the unreported.
	tokens, unreported int64
	renewal            time.Time
}

// NewKeeper returns a Keeper that knows of no use yet.
func NewKeeper(quotas Quotas) *Keeper {
	return &Keeper{quotas: quotas, accounts: map[string]*account{}}
}

// Pace counts a costly call against the tenant's rate, or refuses it.
func (k *Keeper) Pace(tenant string) (err error) {
	k.with(tenant, func(a *account) { err = a.pace() })
	return err
}

// Admit counts a new run against all of the tenant's quotas, or refuses it. Release must follow.
func (k *Keeper) Admit(tenant string) (err error) {
	k.with(tenant, func(a *account) {
		switch {
		case a.Tokens > 0 && a.tokens >= a.Tokens:
			err = refusal("tokens", time.Until(a.renewal), "the tenant has spent its tokens until %s (tokens is %d in %v)",
				a.renewal.UTC().Format(time.RFC3339), a.Tokens, a.Period)
		case a.LiveRuns > 0 && a.local+max(a.stored, 0)+a.remote >= a.LiveRuns:
			err = refusal("live_runs", liveRetry, "the tenant has too many runs that have not ended (live_runs is %d)", a.LiveRuns)
		default:
			if err = a.pace(); err == nil {
				a.local++
			}
		}
	})
	return err
}

// Release forgets an admitted run, once it has ended or been Stored.
func (k *Keeper) Release(tenant string) { k.with(tenant, func(a *account) { a.local-- }) }

// Stored notes that an admitted run is in the store, where it counts until it has Ended.
func (k *Keeper) Stored(tenant string) { k.with(tenant, func(a *account) { a.stored++ }) }

// Ended notes the end of a stored run, whichever replica admitted it.
func (k *Keeper) Ended(tenant string) { k.with(tenant, func(a *account) { a.stored-- }) }

// Charge counts tokens. It refuses none, so that a run which was admitted can finish.
func (k *Keeper) Charge(tenant string, tokens int64) {
	k.with(tenant, func(a *account) {
		if a.Tokens > 0 && tokens > 0 {
			a.tokens += tokens
			a.unreported += tokens
		}
	})
}

func (k *Keeper) with(tenant string, f func(*account)) {
	if k != nil {
		k.mu.Lock()
		defer k.mu.Unlock()
		f(k.account(tenant))
	}
}

// account returns a tenant's, in the current period. It needs the lock.
func (k *Keeper) account(tenant string) *account {
	a := k.accounts[tenant]
	if a == nil {
		a = &account{Limits: k.quotas.of(tenant)}
		a.limiter = rate.NewLimiter(rate.Limit(a.Rate), a.Burst)
		k.accounts[tenant] = a
	}
	if now := time.Now(); !now.Before(a.renewal) {
		a.tokens, a.unreported, a.renewal = 0, 0, now.Truncate(a.Period).Add(a.Period)
	}
	return a
}

func (a *account) pace() error {
	if a.Rate == 0 || a.limiter.Allow() {
		return nil
	}
	const longest = 365 * 24 * time.Hour // so that a tiny rate cannot overflow
	wait := time.Duration(min((1-a.limiter.Tokens())/a.Rate, longest.Seconds()) * float64(time.Second))
	return refusal("rate", wait, "the tenant starts or compiles too often (rate is %v a second, and burst is %d)", a.Rate, a.Burst)
}

func refusal(quota string, wait time.Duration, format string, args ...any) error {
	wait = max(wait, 0).Truncate(time.Millisecond) + time.Millisecond // Rounding must not make it too short.
	return &fault.Error{Reason: Exceeded, Message: fmt.Sprintf(format, args...), Limit: quota, RetryAfter: wait}
}
