package review

import (
	"maps"
	"slices"
	"sync"
)

const (
	// everyRun stands in for a run's ID, in a filter as in a hint.
	everyRun = ""
	// maxChanges is how many runs a feed may fall behind by before one look at all of them is the cheaper.
	maxChanges = 1024
)

// changes collects the runs that a feed has yet to look at. Adding never blocks.
type changes struct {
	ready chan struct{}

	mu   sync.Mutex
	runs map[string]bool
}

func newChanges() *changes { return &changes{ready: make(chan struct{}, 1), runs: map[string]bool{}} }

func (c *changes) add(run string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.runs[everyRun]:
	case run == everyRun || len(c.runs) == maxChanges:
		c.runs = map[string]bool{everyRun: true}
	default:
		c.runs[run] = true
	}
	select {
	case c.ready <- struct{}{}:
	default:
	}
}

// take returns the runs, oldest first, and forgets them.
func (c *changes) take() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer clear(c.runs)
	return slices.Sorted(maps.Keys(c.runs))
}
