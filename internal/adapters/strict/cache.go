package strict

import (
	"context"
	"encoding/json"

	"github.com/kedid/kedid/internal/cache"
	"github.com/kedid/kedid/internal/identity"
)

// weight is a generous guess at the memory that a fitted schema takes for each byte of the original.
const weight = 16

// A Cache spares fitting the same schemas for every request of every run. A nil Cache keeps nothing.
type Cache struct{ schemas *cache.Cache[fitting, Schema] }

type fitting struct {
	dialect *Dialect
	schema  string
}

// NewCache returns a Cache that takes about capacity bytes at most.
func NewCache(capacity int) *Cache { return &Cache{cache.New[fitting, Schema](capacity)} }

// Fit is d.Fit for the tenant in ctx. The result is shared, and must not be changed.
func (c *Cache) Fit(ctx context.Context, d *Dialect, schema json.RawMessage) Schema {
	if c == nil {
		return d.Fit(schema)
	}
	// Fitting is brief and cannot fail, so the wait for another request's needs no way out.
	s, _ := c.schemas.Get(context.WithoutCancel(ctx), identity.FromContext(ctx).Tenant, fitting{d, string(schema)}, weight*len(schema),
		func() (Schema, error) { return d.Fit(schema), nil })
	return s
}
