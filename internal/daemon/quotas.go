package daemon

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/quota"
)

// openQuotas returns nil if there are none.
func openQuotas(config Config) (*quota.Keeper, error) {
	if config.Quotas == "" || config.local {
		return nil, nil
	}
	quotas, err := quota.Read(config.Quotas)
	if err != nil {
		return nil, fmt.Errorf("reading the quotas: %w", err)
	}
	return quota.NewKeeper(quotas), nil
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
	return []Finding{finding("quotas", err, fmt.Sprintf("tenants with their own: %d", len(quotas.Tenants)), "Correct the entry that the message names.")}
}
