package strict

import (
	"testing"

	"github.com/kedid/kedid/internal/identity"
)

func TestCacheKeepsTenantsAndDialectsApart(t *testing.T) {
	const schema = `{"type":"object","properties":{"a":{"type":"string"}}}`
	c := NewCache(1 << 20)
	fit := func(tenant string, d *Dialect) Schema {
		return c.Fit(identity.NewContext(t.Context(), identity.Identity{Tenant: tenant}), d, []byte(schema))
	}
	first := fit("acme", OpenAI)
	if &fit("acme", OpenAI).JSON[0] != &first.JSON[0] {
		t.Error("a tenant's schema was fitted again")
	}
	if &fit("globex", OpenAI).JSON[0] == &first.JSON[0] {
		t.Error("one tenant was given another's schema")
	}
	if got, want := fit("acme", Anthropic).JSON, Anthropic.Fit([]byte(schema)).JSON; string(got) != string(want) {
		t.Errorf("got %s, want %s", got, want)
	}
}
