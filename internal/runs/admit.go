package runs

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/lag"
)

// This file decides which runs a replica takes. A run that it has taken is never shed.

// Overloaded is the reason of a refusal for want of room. Its Limit names the flag.
const Overloaded fault.Reason = "OVERLOADED"

// LagLimit is the Limit of a refusal for lag.
const LagLimit = "max-lag"

// fewRuns may be in memory whatever the lag. So few are not its cause, and they keep the processors busy.
const fewRuns = 128

// HasRoom implements store.Runner.
func (m *Manager) HasRoom(tenant string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.hasRoom(tenant)
}

// hasRoom needs the lock.
func (m *Manager) hasRoom(tenant string) bool {
	return !closed(m.stopping) && m.places.Admits(tenant, m.config.MaxRuns)
}

// keepUp refuses a new run while the replica is behind with those that it has, unless few are this tenant's.
func (m *Manager) keepUp(tenant string, brakes ...*lag.Brake) error {
	m.mu.Lock()
	few := m.places.Within(tenant, fewRuns)
	m.mu.Unlock()
	for _, brake := range brakes {
		if !few && brake.Applies() {
			return errLagging(brake)
		}
	}
	return nil
}

// RefuseAgain is for a caller who has just been refused for lag. It returns nil unless the process still lags.
func (m *Manager) RefuseAgain(tenant string) error {
	if !m.config.Brake.Applies() {
		return nil
	}
	return m.refusal(tenant, errLagging(m.config.Brake))
}

// admit gives an ephemeral run its place, and counts it against its tenant's quotas.
func (m *Manager) admit(r *Run) error {
	if err := m.keepUp(r.tenantName(), m.config.Brake); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case closed(m.stopping):
		return errStopping()
	case !m.hasRoom(r.tenantName()):
		return fault.Crowded("max-runs", m.config.MaxRuns, "the daemon has too many live runs")
	}
	if err := m.config.Quotas.Admit(r.tenantName()); err != nil {
		return err
	}
	m.live[r] = struct{}{}
	m.places.Add(r.tenantName(), 1)
	return nil
}

// release frees the place of an ephemeral run, if it has one.
func (m *Manager) release(r *Run) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, admitted := m.live[r]; admitted {
		delete(m.live, r)
		m.places.Add(r.tenantName(), -1)
		m.checkDrained()
	}
}

// mayQueue refuses a durable run that has found no room, if too many of its tenant's wait already.
func (m *Manager) mayQueue(ctx context.Context, caller identity.Identity) error {
	most := m.config.MaxQueuedRuns
	queued, err := m.tenant(caller).CountQueued(ctx, most)
	if err == nil && queued >= most {
		return fault.Crowded("max-queued-runs", most, "the daemon has too many live runs, and too many wait for a place")
	}
	return err
}

// refusal is for the error of a call that has done nothing yet. If waiting may cure that, it is
// counted, and says how long to wait.
func (m *Manager) refusal(tenant string, err error) error {
	f, ok := errors.AsType[*fault.Error](err)
	if !ok || !f.Busy && f.RetryAfter == 0 {
		return err
	}
	m.config.Telemetry.Metrics.Refused(tenant, f.Limit)
	if !f.Busy {
		return err
	}
	// Nothing tells when there will be room. The spread keeps a crowd from coming back as one.
	return &fault.Error{Reason: Overloaded, Message: f.Message, Limit: f.Limit, RetryAfter: time.Second/2 + rand.N(time.Second)}
}

// refused reports whether err came from refusal.
func refused(err error) bool {
	f, ok := errors.AsType[*fault.Error](err)
	return ok && f.RetryAfter > 0
}

func errLagging(brake *lag.Brake) error {
	return fault.Crowded(LagLimit, brake.Most, "the daemon has more work than it can keep up with")
}

func errStopping() error {
	return fault.New(Stopping, "the daemon is stopping, and starts no more runs")
}
