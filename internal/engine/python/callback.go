package python

import (
	"cmp"
	"errors"
	"slices"

	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// callback does what the worker asks in the middle of an operation.
func (b *Backend) callback(op string, args []value.Value) ([]value.Value, error) {
	if op == "stranded" {
		return nil, b.breakOff(fault.New(fault.WorkerCrashed, "a Python thread read a capture that was still pending"))
	}
	if len(args) == 0 {
		return nil, b.miscalled()
	}
	lent, _ := args[0].(loan)
	scope, inScope := lent.lent.(backend.Scope)
	fn, isFunction := args[0].(backend.Function)
	switch {
	case op == "lookup" && inScope:
		return b.lookup(scope, args[1:])
	case op == "visible" && inScope:
		return b.visible(scope, args[1:])
	case op == "names" && inScope:
		names := scope.Names()
		return appendStrings(nil, names), b.Meter.Work(len(names))
	case op == "store" && inScope:
		return b.store(scope, args[1:])
	case op == "call" && isFunction:
		return b.callFunction(fn, args[1:])
	case op == "media" && b.Media != nil:
		return b.mediaCallback(args)
	case op == "format":
		return b.checkFormat(args)
	default:
		return nil, b.miscalled()
	}
}

func (b *Backend) miscalled() error { return b.breakOff(malformed("a callback that makes no sense")) }

// lookup returns the name and the value of each of the named variables that exists.
func (b *Backend) lookup(scope backend.Scope, args []value.Value) (found []value.Value, err error) {
	names, ok := allOf[string](args)
	if !ok {
		return nil, b.miscalled()
	}
	// While one is pending other tasks may change the rest, so all are waited for before any is read.
	for range min(len(names), 2) {
		found = found[:0]
		for _, name := range names {
			v, ok, err := scope.Lookup(name)
			if err = cmp.Or(err, b.Meter.Work(len(name))); err != nil {
				return nil, err
			}
			if ok {
				found = append(found, name, v)
			}
		}
	}
	return found, nil
}

// visible returns those of the names that are variables, and waits for none.
func (b *Backend) visible(scope backend.Scope, args []value.Value) ([]value.Value, error) {
	names, ok := allOf[string](args)
	if !ok {
		return nil, b.miscalled()
	}
	slices.Sort(names)
	var found []value.Value
	all := scope.Names()
	for _, name := range all {
		if _, ok := slices.BinarySearch(names, name); ok {
			found = append(found, name)
		}
	}
	return found, b.Meter.Work(len(all))
}

// store takes names and values in turn, and returns the names that it stored.
func (b *Backend) store(scope backend.Scope, args []value.Value) ([]value.Value, error) {
	var names []string
	var values []value.Value
	for pair := range slices.Chunk(args, 2) {
		name, ok := pair[0].(string)
		if !ok || len(pair) != 2 {
			return nil, b.miscalled()
		}
		names, values = append(names, name), append(values, pair[1])
	}
	stored, err := scope.Store(names, values)
	return appendStrings(nil, stored), err
}

// callFunction takes a number of keywords, those keywords, and then the arguments.
func (b *Backend) callFunction(fn backend.Function, args []value.Value) ([]value.Value, error) {
	names, args, ok := counted(args)
	keywords, areNames := allOf[string](names)
	if !ok || !areNames || len(keywords) > len(args) {
		return nil, b.miscalled()
	}
	if err := b.Tasks.Err(); err != nil {
		return nil, err
	}
	result, err := fn.Call(args, keywords)
	if err != nil {
		return nil, err
	}
	return []value.Value{result}, nil
}

// checkFormat takes a type such as Email and a text. It returns true and the text, or false and why not.
func (b *Backend) checkFormat(args []value.Value) ([]value.Value, error) {
	texts, ok := allOf[string](args)
	if !ok || len(texts) != 2 || sharedTypes[texts[0]] == nil {
		return nil, b.miscalled()
	}
	checked, err := types.Check(texts[1], sharedTypes[texts[0]])
	if violations, ok := errors.AsType[types.Violations](err); ok {
		return []value.Value{false, violations.Error()}, nil
	}
	return []value.Value{true, checked}, err
}
