// Package fair divides what is scarce among tenants, so that one's flood leaves room for the others.
//
// Nothing is set aside for a tenant that does not ask: one on its own may have all.
package fair

// reserveShare is the fraction of a limit by which a full Pool may still grow.
const reserveShare = 8

// A Pool counts the places that tenants hold. The zero Pool is empty. It is not safe for concurrent use.
type Pool struct {
	held  map[string]int
	total int
}

// Add gives a tenant n more places, or if n is negative, takes them back.
func (p *Pool) Add(tenant string, n int) {
	if p.held == nil {
		p.held = map[string]int{}
	}
	p.total += n
	if p.held[tenant] += n; p.held[tenant] == 0 {
		delete(p.held, tenant)
	}
}

// Total counts the places of all tenants.
func (p *Pool) Total() int { return p.total }

// Modest reports whether a tenant holds less than an equal part of all that is held, were it one of the holders.
func (p *Pool) Modest(tenant string) bool {
	return p.held[tenant] == 0 || p.held[tenant]*len(p.held) < p.total
}

// Within reports whether a tenant holds less than an equal part of n, shared among the holders.
func (p *Pool) Within(tenant string, n int) bool { return p.held[tenant]*len(p.held) < n }

// Admits reports whether a tenant may have one more place.
//
// Places cannot be taken away, so a full pool lends an eighth more to modest tenants. The others get
// none until it is below the limit again, and so as places are given back, the shares even out.
func (p *Pool) Admits(tenant string, limit int) bool {
	return p.total < limit || p.total < limit+max(limit/reserveShare, 1) && p.Modest(tenant)
}
