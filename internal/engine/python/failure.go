package python

import (
	"errors"
	"slices"

	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// Bounds on what Go keeps of a worker's account of a failure.
const (
	maxMessage    = 8 << 10
	maxClasses    = 64
	maxViolations = 20
)

// exception returns an error of Go's for Python to raise.
func (b *Backend) exception(err error) *wireError {
	f := fault.From(err)
	if violations, ok := errors.AsType[types.Violations](err); ok {
		f = fault.New(fault.InvalidValue, "%v", violations).Raising("TypeError")
	}
	return &wireError{Message: f.Message, Classes: f.Classes, Loan: b.loans.lend(f)}
}

// failure returns the error with which the worker ended an operation. Of the fatal errors it can
// claim only limits, as the others tell a client what became of its run or its tools.
func (b *Backend) failure(w *wireError) error {
	message := fault.Clip(w.Message, maxMessage)
	var f *fault.Error
	switch w.Kind {
	case "":
		f = b.uncaught(w)
	case "mismatch":
		return b.violations(w)
	case "program":
		f = fault.New(fault.Program, "%s", message).Raising("TypeError")
	case "unsupported":
		f = fault.New(fault.Unsupported, "%s", message)
	case "invalid":
		f = fault.New(fault.InvalidValue, "%s", message)
	case "result":
		f = fault.New(fault.InvalidResult, "%s", message)
	case "size":
		return tooLarge(b.Meter.ValueBytes)
	case "depth":
		return value.TooDeep()
	case "memory":
		f = fault.Limit("max-python-memory", b.engine.config.Memory, "Python ran out of memory")
	default:
		return b.breakOff(malformed("an error of an unknown kind"))
	}
	if f.Pos.File == "" && b.files[w.File] && w.Line > 0 {
		f.Pos = diag.Pos{File: w.File, Line: w.Line, Col: max(w.Col, 1)}
	}
	return f
}

func (b *Backend) uncaught(w *wireError) *fault.Error {
	if original, ok := b.loans.open[w.Loan].(*fault.Error); ok {
		own := *original // Python may raise one exception many times, and each gathers its own stack.
		own.Stack = slices.Clip(own.Stack)
		return &own
	}
	f := fault.New(fault.Program, "%s", fault.Clip(w.Message, maxMessage))
	for _, class := range w.Classes[:min(len(w.Classes), maxClasses)] {
		f.Classes = append(f.Classes, fault.Clip(class, maxName))
	}
	return f
}

func (b *Backend) violations(w *wireError) error {
	if len(w.Violations) == 0 {
		return b.breakOff(malformed("a mismatch with nothing wrong"))
	}
	var violations types.Violations
	for _, v := range w.Violations[:min(len(w.Violations), maxViolations)] {
		var path value.Path
		for _, step := range v.Path {
			switch step := step.(type) {
			case string:
				path = append(path, step)
			case float64:
				path = append(path, int(step))
			}
		}
		violations = append(violations, types.Violation{Path: path.String(), Message: fault.Clip(v.Message, maxMessage/8)})
	}
	return violations
}
