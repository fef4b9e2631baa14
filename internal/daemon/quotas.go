package daemon

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/auth"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/quota"
)

// openQuotas returns nil if there are none.
func openQuotas(config Config, callers *auth.Authenticator, log *zap.Logger) (*quota.Keeper, error) {
	if config.Quotas == "" || config.local {
		return nil, nil
	}
	quotas, err := quota.Read(config.Quotas)
	if err != nil {
		return nil, fmt.Errorf("reading the quotas: %w", err)
	}
	if err := unowned(quotas, callers); err != nil {
		log.Warn(err.Error()) // The credentials may gain the tenant while the daemon runs.
	}
	return quota.NewKeeper(quotas), nil
}

// unowned names the quotas that bind no one, as one whose tenant is misspelt. callers may be nil.
func unowned(quotas quota.Quotas, callers *auth.Authenticator) error {
	tenants := map[string]bool{identity.DefaultTenant: true}
	if callers != nil {
		tenants = callers.Summary().Tenants
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(quotas.Tenants)), func(name string) bool { return tenants[name] })
	if len(names) > 0 {
		return fmt.Errorf("there are quotas for tenants that no caller belongs to: %s", strings.Join(names, ", "))
	}
	return nil
}

// watchQuotas keeps this replica's count in step with the cluster's until ctx ends.
func (d *Daemon) watchQuotas(ctx context.Context) {
	for d.quotas != nil {
		select {
		case <-time.After(d.heartbeat):
			d.reconcile()
		case <-ctx.Done():
			return
		}
	}
}

// reconcile is not cut short when the daemon stops, as it would then not know what it had reported.
func (d *Daemon) reconcile() {
	ctx, cancel := context.WithTimeout(context.Background(), pingTimeout)
	defer cancel()
	if err := d.quotas.Reconcile(ctx, d.store); err != nil {
		d.log.Warn("could not count the cluster's use of quotas", zap.Error(err))
	}
}

// examineQuotas finds nothing if there are none.
func examineQuotas(config Config) []Finding {
	if config.Quotas == "" {
		return nil
	}
	quotas, err := quota.Read(config.Quotas)
	if callers, faulty := config.openCredentials(zap.NewNop()); err == nil && faulty == nil {
		err = unowned(quotas, callers)
	}
	return []Finding{finding("quotas", err, fmt.Sprintf("tenants with their own: %d", len(quotas.Tenants)), "Correct the entry that the message names.")}
}
