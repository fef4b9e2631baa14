package runs

import (
	"context"

	"github.com/kedid/kedid/internal/identity"
)

// CheckHost returns a *rules.Refusal unless who may serve a toolset, and then any mistakes in its
// definitions. No quota refuses it, since runs that have been accepted wait for a host to come back.
func (m *Manager) CheckHost(ctx context.Context, who identity.Identity, toolset string, definitions Source) error {
	if err := m.config.Rules.CheckHost(who, toolset); err != nil {
		return err
	}
	_, err := m.compile(ctx, who.Tenant, definitions)
	return m.refusal(who.Tenant, err)
}
