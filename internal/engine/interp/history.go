package interp

import (
	"slices"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/syntax"
)

// history applies `> history:`. A processor that it leaves out is inherited, and one that it
// names has no condition but its own.
func (b *block) history(d *syntax.Directive) (err error) {
	history := b.state.History
	if d.Value != nil {
		history.Enabled, err = b.toggle(d.Value)
	}
	if slices.ContainsFunc(d.Entries, func(e *syntax.Entry) bool { return e.Key.Name == "processor" }) {
		history.Condition = nil
	}
	for _, entry := range d.Entries {
		switch entry.Key.Name {
		case "enabled":
			history.Enabled, err = b.toggle(entry.Value)
		case "processor":
			history.Processor, err = b.processor(entry.Value, false)
		case "processor_condition":
			history.Condition, err = b.processor(entry.Value, true)
		}
		if err != nil {
			return b.place(err, entry.Value.Pos)
		}
	}
	if history.Condition != nil && history.Processor == nil {
		return mistake("ValueError", "processor_condition needs a processor")
	}
	b.state.History = history
	return err
}

func (b *block) processor(s *syntax.Setting, condition bool) (agent.Callable, error) {
	v, err := b.eval(s.Python)
	if err != nil {
		return nil, err
	}
	return b.Backend.Processor(v, condition)
}
