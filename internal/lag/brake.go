package lag

import (
	"sync"
	"time"
)

const (
	// patience is how long lag must last to be more than a burst or a pause.
	patience = time.Second
	// memory is how long after an overload any lag is taken for its return. To be patient each time
	// would be to let the queue grow for most of the time.
	memory = 10 * time.Second
)

// A Brake says when to refuse new work. It is safe for concurrent use. A nil Brake never does.
type Brake struct {
	// Lag is how long work waits now, and Most how long it may.
	Lag  func() time.Duration
	Most time.Duration

	mu sync.Mutex
	// since and late are the first and the latest of an unbroken series of readings above Most.
	since, late time.Time
	applied     time.Time
}

// Applies reports whether work that comes now should be refused.
func (b *Brake) Applies() bool {
	if b == nil {
		return false
	}
	lag := b.Lag()
	b.mu.Lock()
	defer b.mu.Unlock()
	if lag <= b.Most {
		b.late = time.Time{}
		return false
	}
	now := time.Now()
	if now.Sub(b.late) > patience {
		b.since = now
	}
	b.late = now
	if max(lag, now.Sub(b.since)) < patience && now.Sub(b.applied) > memory {
		return false
	}
	b.applied = now
	return true
}
