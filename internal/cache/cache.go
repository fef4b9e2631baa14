// Package cache keeps what is costly to work out again, each tenant's apart, in a bounded space.
package cache

import (
	"container/list"
	"context"
	"sync"
)

// entryOverhead is added to each size, as even the smallest value takes room.
const entryOverhead = 1 << 10

// An owned key has the tenant, since the speed of a hit would tell one tenant what another has run.
type owned[K comparable] struct {
	tenant string
	key    K
}

// A Cache keeps the values that were last used, up to a total size. Failures are not kept.
// It is safe for concurrent use.
type Cache[K comparable, V any] struct {
	mu             sync.Mutex
	capacity, used int
	entries        map[owned[K]]*entry[K, V]
	recent         list.List // of the entries that are built, newest first
}

type entry[K comparable, V any] struct {
	key   owned[K]
	size  int
	place *list.Element

	done chan struct{}
	// settled is false if the builder gave up or panicked, which says nothing about the value.
	settled bool
	value   V
	err     error
}

// A Grower is a value that may turn out far larger than the size that was given for it.
type Grower interface {
	// Growth is added to that size.
	Growth() int
}

// New returns an empty Cache.
func New[K comparable, V any](capacity int) *Cache[K, V] {
	return &Cache[K, V]{capacity: capacity, entries: map[owned[K]]*entry[K, V]{}}
}

// Get returns a tenant's value for key. Of several callers that miss at once, one builds it for all.
func (c *Cache[K, V]) Get(ctx context.Context, tenant string, key K, size int, build func() (V, error)) (V, error) {
	for {
		e, found := c.claim(owned[K]{tenant, key}, size)
		if !found {
			defer c.finish(e)
			e.value, e.err = build()
			e.settled = e.err == nil || ctx.Err() == nil
			if grown, ok := any(e.value).(Grower); ok && e.err == nil {
				e.size += grown.Growth()
			}
			return e.value, e.err
		}
		select {
		case <-e.done:
			if e.settled {
				return e.value, e.err
			}
		case <-ctx.Done():
			var none V
			return none, context.Cause(ctx)
		}
	}
}

// claim returns the entry for key. If none is found, the caller must build and finish the new one.
func (c *Cache[K, V]) claim(key owned[K], size int) (e *entry[K, V], found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, found = c.entries[key]
	switch {
	case !found:
		e = &entry[K, V]{key: key, size: size + entryOverhead, done: make(chan struct{})}
		c.entries[key] = e
	case e.place != nil:
		c.recent.MoveToFront(e.place)
	}
	return e, found
}

func (c *Cache[K, V]) finish(e *entry[K, V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(e.done)
	if !e.settled || e.err != nil || e.size > c.capacity {
		delete(c.entries, e.key)
		return
	}
	e.place = c.recent.PushFront(e)
	for c.used += e.size; c.used > c.capacity; {
		oldest := c.recent.Remove(c.recent.Back()).(*entry[K, V])
		delete(c.entries, oldest.key)
		c.used -= oldest.size
	}
}
