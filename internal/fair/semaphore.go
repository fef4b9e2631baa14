package fair

import (
	"container/list"
	"context"
	"sync"
)

// A Semaphore has a number of places. One that comes free goes to the waiting tenant that holds the
// fewest, or among equals to the one whose turn was longest ago. It is safe for concurrent use.
type Semaphore struct {
	size int

	mu      sync.Mutex
	places  Pool
	waiting map[string]*queue // none is empty
	turns   uint64
}

// A queue is one tenant's waiters, oldest first. Each is a channel that is closed when it is served.
type queue struct {
	list.List
	// turn is when the queue began, or was last served.
	turn uint64
}

// NewSemaphore returns a Semaphore with size places.
func NewSemaphore(size int) *Semaphore {
	return &Semaphore{size: size, waiting: map[string]*queue{}}
}

// Acquire waits for a place, unless ctx ends first.
func (s *Semaphore) Acquire(ctx context.Context, tenant string) error {
	s.mu.Lock()
	if s.places.total < s.size {
		s.places.Add(tenant, 1)
		s.mu.Unlock()
		return nil
	}
	if s.waiting[tenant] == nil {
		s.turns++
		s.waiting[tenant] = &queue{turn: s.turns}
	}
	served := make(chan struct{})
	place := s.waiting[tenant].PushBack(served)
	s.mu.Unlock()

	select {
	case <-served:
		return nil
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-served:
		s.pass(tenant)
	default:
		s.dequeue(tenant, place)
	}
	return ctx.Err()
}

// Release gives back a place that Acquire gave to the tenant.
func (s *Semaphore) Release(tenant string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pass(tenant)
}

// pass takes a place from one tenant, and gives it to whoever is next. It needs the lock.
func (s *Semaphore) pass(from string) {
	s.places.Add(from, -1)
	var (
		to   string
		next *queue
	)
	for tenant, q := range s.waiting {
		if more := s.places.held[tenant] - s.places.held[to]; next == nil || more < 0 || more == 0 && q.turn < next.turn {
			to, next = tenant, q
		}
	}
	if next == nil {
		return
	}
	s.turns++
	next.turn = s.turns
	s.places.Add(to, 1)
	close(next.Front().Value.(chan struct{}))
	s.dequeue(to, next.Front())
}

func (s *Semaphore) dequeue(tenant string, place *list.Element) {
	if s.waiting[tenant].Remove(place); s.waiting[tenant].Len() == 0 {
		delete(s.waiting, tenant)
	}
}
