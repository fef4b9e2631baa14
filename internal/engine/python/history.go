package python

import (
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/value"
)

// Processor takes a callable as a history processor, or as the condition of one.
func (b *Backend) Processor(v value.Value, condition bool) (agent.Callable, error) {
	fn, err := one[value.Value](b, "processor", v)
	if condition {
		return function{b, "run condition", fn}, err
	}
	return function{b, "run processor", fn}, err
}
