package limits

import (
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
)

// A Meter counts what one run has used. Only the run's current task may touch it.
type Meter struct {
	Limits
	// Clock reads the run's time. Nil is the wall clock.
	Clock func() time.Time

	steps, bytes, requests int
}

// Now returns the time by which the run's values are judged.
func (m *Meter) Now() time.Time {
	if m.Clock == nil {
		return time.Now()
	}
	return m.Clock()
}

// Step counts one unit of work.
func (m *Meter) Step() error {
	if m.steps++; m.steps > m.Steps {
		return fault.Limit("max-steps", m.Steps, "the run took too many steps")
	}
	return nil
}

// Value counts a text or value of n bytes.
func (m *Meter) Value(n int) error {
	if n > m.ValueBytes {
		return fault.Limit("max-value-bytes", m.ValueBytes, "a value is too large")
	}
	return m.Work(n)
}

// Work counts n bytes that were made or gone through, and need not be one value.
func (m *Meter) Work(n int) error {
	if m.bytes += n; m.bytes > m.RunBytes {
		return fault.Limit("max-run-bytes", m.RunBytes, "the run made too much data")
	}
	return nil
}

// Bytes returns how many Value and Work have counted.
func (m *Meter) Bytes() int { return m.bytes }

// Request counts one model request.
func (m *Meter) Request() error {
	if m.requests++; m.requests > m.RunRequests {
		return fault.Limit("max-run-requests", m.RunRequests, "the run made too many model requests")
	}
	return nil
}
