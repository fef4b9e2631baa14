package quota

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/kedid/kedid/internal/adapters/tomlfile"
)

const defaultPeriod = 24 * time.Hour

// Limits are one tenant's quotas. One that is zero does not apply.
type Limits struct {
	// Rate is the starts and compiles that a replica takes each second, and Burst how many at once.
	Rate  float64
	Burst int
	// LiveRuns bounds the runs that have not ended, over the cluster.
	LiveRuns int
	// Tokens bounds what models read and write in each Period, over the cluster.
	Tokens int64
	Period time.Duration
}

// Quotas are the Limits of every tenant.
type Quotas struct {
	Default Limits
	Tenants map[string]Limits
}

func (q *Quotas) of(tenant string) Limits {
	if limits, ok := q.Tenants[tenant]; ok {
		return limits
	}
	return q.Default
}

// An entry is a table of the file. A key that it omits is nil.
type entry struct {
	Rate     *float64 `toml:"rate"`
	Burst    *int     `toml:"burst"`
	LiveRuns *int     `toml:"live_runs"`
	Tokens   *int64   `toml:"tokens"`
	Period   *string  `toml:"period"`
}

// Read reads an operator's file.
func Read(path string) (Quotas, error) {
	var file struct {
		Default entry            `toml:"default"`
		Tenants map[string]entry `toml:"tenants"`
	}
	err := tomlfile.Read(path, &file, "default", "tenants", "rate", "burst", "live_runs", "tokens", "period")
	if err != nil {
		return Quotas{}, err
	}
	if file.Default == (entry{}) && len(file.Tenants) == 0 { // It may have been cut short, and would lift every quota.
		return Quotas{}, fmt.Errorf("%s: it sets no quota under [default], and has no [tenants.NAME]", path)
	}
	q := Quotas{Tenants: map[string]Limits{}}
	if q.Default, err = file.Default.over(entry{}); err != nil {
		return Quotas{}, fmt.Errorf("%s: in [default], %w", path, err)
	}
	for tenant, e := range file.Tenants {
		if q.Tenants[tenant], err = e.over(file.Default); err != nil {
			return Quotas{}, fmt.Errorf("%s: for the tenant %q, %w", path, tenant, err)
		}
	}
	return q, nil
}

// over takes from base what e omits. A burst belongs to its rate, and is not taken without it.
func (e entry) over(base entry) (l Limits, err error) {
	if e.Rate != nil {
		base.Burst = nil
	}
	l = Limits{
		Rate:     *cmp.Or(e.Rate, base.Rate, new(0.0)),
		Burst:    *cmp.Or(e.Burst, base.Burst, new(0)),
		LiveRuns: *cmp.Or(e.LiveRuns, base.LiveRuns, new(0)),
		Tokens:   *cmp.Or(e.Tokens, base.Tokens, new(int64(0))),
	}
	period := *cmp.Or(e.Period, base.Period, new(defaultPeriod.String()))
	switch l.Period, err = time.ParseDuration(period); {
	case err != nil || l.Period < time.Minute:
		return l, fmt.Errorf(`period must be a minute or more, such as "1h" or "720h", not %q`, period)
	case l.Burst < 0 || l.LiveRuns < 0 || l.Tokens < 0:
		return l, errors.New("burst, live_runs and tokens cannot be negative")
	case l.Rate < 0 || l.Rate > math.MaxInt32 || math.IsNaN(l.Rate):
		return l, fmt.Errorf("rate must be a number from 0 to %d", math.MaxInt32)
	case l.Burst > 0 && l.Rate == 0:
		return l, errors.New("burst needs a rate")
	}
	l.Burst = cmp.Or(l.Burst, int(math.Ceil(l.Rate)))
	return l, nil
}
