package runs

import (
	"container/list"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"sync"

	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/store"
)

// A Source is a program that may have been compiled before.
type Source struct {
	Digest Digest
	// Size is that of the digested bytes.
	Size int
	// Bytes are those bytes, which a durable run stores and Config.Define reads.
	Bytes []byte
	// Define returns the program. It is called only if that has to be compiled.
	Define func() *define.Program
}

// A Digest is the same for two programs only if they are.
type Digest [sha256.Size]byte

// Stored returns s as the store keeps it.
func (s Source) Stored() store.Source {
	return store.Source{Digest: hex.EncodeToString(s.Digest[:]), Bytes: s.Bytes}
}

// entryOverhead is added to each size, as even the smallest program takes room.
const entryOverhead = 1 << 10

// A cacheKey has the tenant, since the speed of a hit would tell one tenant what another has run.
type cacheKey struct {
	tenant string
	digest Digest
}

// A cache keeps the values that were last used, up to a total size. Failures are not kept.
type cache[V any] struct {
	mu             sync.Mutex
	capacity, used int
	entries        map[cacheKey]*entry[V]
	recent         list.List // of the entries that are built, newest first
}

type entry[V any] struct {
	key   cacheKey
	size  int
	place *list.Element

	done chan struct{}
	// settled is false if the builder gave up or panicked, which says nothing about the value.
	settled bool
	value   V
	err     error
}

func newCache[V any](capacity int) *cache[V] {
	return &cache[V]{capacity: capacity, entries: map[cacheKey]*entry[V]{}}
}

// get returns the value for key. Of several callers that miss at once, one builds it for all.
func (c *cache[V]) get(ctx context.Context, key cacheKey, size int, build func() (V, error)) (V, error) {
	for {
		e, found := c.claim(key, size)
		if !found {
			defer c.finish(e)
			e.value, e.err = build()
			e.settled = e.err == nil || ctx.Err() == nil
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
func (c *cache[V]) claim(key cacheKey, size int) (e *entry[V], found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, found = c.entries[key]
	switch {
	case !found:
		e = &entry[V]{key: key, size: size + entryOverhead, done: make(chan struct{})}
		c.entries[key] = e
	case e.place != nil:
		c.recent.MoveToFront(e.place)
	}
	return e, found
}

func (c *cache[V]) finish(e *entry[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(e.done)
	if !e.settled || e.err != nil || e.size > c.capacity {
		delete(c.entries, e.key)
		return
	}
	e.place = c.recent.PushFront(e)
	for c.used += e.size; c.used > c.capacity; {
		oldest := c.recent.Remove(c.recent.Back()).(*entry[V])
		delete(c.entries, oldest.key)
		c.used -= oldest.size
	}
}
