package store

import (
	"context"
	"errors"
	"sync"
	"time"
)

// A crew is goroutines that are stopped together.
type crew struct {
	cancels []context.CancelFunc
	running sync.WaitGroup
}

func (c *crew) start(f func(context.Context)) {
	ctx, cancel := context.WithCancel(context.Background())
	c.cancels = append(c.cancels, cancel)
	c.running.Go(func() { f(ctx) })
}

// every calls f after each pause.
func (c *crew) every(pause time.Duration, f func(context.Context)) {
	c.start(func(ctx context.Context) {
		for sleep(ctx, pause) {
			f(ctx)
		}
	})
}

func (c *crew) stop() {
	for _, cancel := range c.cancels {
		cancel()
	}
	c.running.Wait()
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// signal fills a channel with room for one, unless it is full.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// A chore is a change that the store has promised to make, whenever the database lets it.
type chore struct {
	key   string
	apply func(*tx) error
	due   time.Time
}

type chores struct {
	mu   sync.Mutex
	list []chore
}

func (c *chores) add(more ...chore) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.list = append(c.list, more...)
}

func (s *Store) doChores(ctx context.Context) (err error) {
	s.chores.mu.Lock()
	list := s.chores.list
	s.chores.list = nil
	s.chores.mu.Unlock()
	for _, c := range list {
		if err != nil || time.Now().Before(c.due) {
			s.chores.add(c)
		} else if err = s.write(ctx, c.key, c.apply); err != nil {
			s.chores.add(c)
		}
	}
	return err
}

// insist is write, but if that fails for now, the change becomes a chore.
func (s *Store) insist(ctx context.Context, key string, apply func(*tx) error) error {
	err := s.write(ctx, key, apply)
	if errors.Is(err, ErrUnavailable) || err != nil && ctx.Err() != nil {
		s.chores.add(chore{key: key, apply: apply})
	}
	return err
}
