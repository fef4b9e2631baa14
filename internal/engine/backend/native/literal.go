package native

import (
	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/value"
)

// Literal returns the value of text, if that is a Python literal.
func Literal(text string, meter *limits.Meter) (v value.Value, ok bool) {
	expr := syntax.ParseSimple(text)
	if expr == nil {
		return nil, false
	}
	v, err := native{meter}.eval(expr, nameless{})
	return v, err == nil
}

// nameless is a scope in which every name is an error, those of types too.
type nameless struct{ backend.Scope }

func (nameless) Lookup(name string) (value.Value, bool, error) {
	return nil, false, typeError("%s is not a literal", name)
}
