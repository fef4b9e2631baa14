// Package lag tells when a process has more work than it can do.
package lag

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

// A Gauge measures how long input waits before this process comes to it. It sends a byte through a
// pipe, which stands in line with the sockets. The scheduler's own figures would miss most of that
// wait: a busy runtime leaves ready sockets to the kernel, and takes only a few at a time.
//
// It is safe for concurrent use, and does nothing unless it is read.
type Gauge struct {
	in, out *os.File
	done    chan struct{}

	mu   sync.Mutex
	sent time.Time // zero unless a byte is on its way
	last time.Duration
}

// NewGauge returns a Gauge, which must be closed.
func NewGauge() (*Gauge, error) {
	out, in, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("preparing to measure lag: %w", err)
	}
	g := &Gauge{in: in, out: out, done: make(chan struct{})}
	go g.receive()
	return g, nil
}

// Lag returns the latest measurement, and begins another unless one is under way.
func (g *Gauge) Lag() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.sent.IsZero() {
		g.sent = time.Now()
		_, _ = g.in.Write([]byte{0}) // The pipe is empty, so this fails only once it is closed.
	}
	return max(g.last, time.Since(g.sent))
}

func (g *Gauge) receive() {
	defer close(g.done)
	for buffer := make([]byte, 1); ; {
		if _, err := g.out.Read(buffer); err != nil {
			return
		}
		g.mu.Lock()
		g.last, g.sent = time.Since(g.sent), time.Time{}
		g.mu.Unlock()
	}
}

// Close releases the pipe.
func (g *Gauge) Close() error {
	err := errors.Join(g.in.Close(), g.out.Close())
	<-g.done
	return err
}
