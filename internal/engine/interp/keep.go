package interp

import (
	"encoding/json"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/value"
)

// A Keeper stores large captures, so that later prompts can refer to them and need not repeat them.
// Its options are the keys of `> artifacts:`.
type Keeper interface {
	// Threshold is the size below which nothing is stored.
	Threshold(agent.Options) int
	// Keep returns the text that stands for a capture in a prompt, or "" if it is not stored.
	Keep(options agent.Options, capture json.RawMessage) (string, error)
}

// keep offers the Keeper a capture of about size bytes.
func (in *Interpreter) keep(options agent.Options, capture value.Value, size int) (reference string, err error) {
	if in.Keeper == nil || size < in.Keeper.Threshold(options) {
		return "", nil
	}
	data, err := in.Backend.JSON(capture)
	switch {
	case err == nil:
		return in.Keeper.Keep(options, data)
	case fault.From(err).Fatal():
		return "", err
	default: // A validator may have made something that has no JSON form.
		return "", nil
	}
}

// isCapture reports whether operand names a value that a model gave.
func (b *block) isCapture(operand syntax.Operand) bool {
	id, ok := operand.(*syntax.Ident)
	if !ok {
		return false
	}
	found := b.scope.find(id.Name)
	return found != nil && found.promise != nil
}
