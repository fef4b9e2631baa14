package interp

import (
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// argsName is visible everywhere, and can never be bound.
const argsName = "args"

// declared returns the key under which a `> profile:` or `> capability:` is bound. These have a
// namespace of their own, behind the one that values, procedures and types share.
func declared(name string) string { return declaredMark + name }

const declaredMark = ">"

type scope struct {
	outer    *scope
	bindings map[string]*binding
}

type binding struct {
	value value.Value
	// promise, if set, will give the value as its index'th.
	promise *promise
	index   int

	contract *types.Type // nil if anything goes
	// fixed marks what is not a variable: a parameter or a definition.
	fixed bool
}

func (s *scope) find(name string) *binding {
	for ; s != nil; s = s.outer {
		if b, ok := s.bindings[name]; ok {
			return b
		}
	}
	return nil
}

func (s *scope) bind(name string, b binding) {
	if s.bindings == nil {
		s.bindings = map[string]*binding{}
	}
	s.bindings[name] = &b
}

func (b *binding) set(v value.Value) { b.value, b.promise = v, nil }

// Lookup implements backend.Scope.
func (b *block) Lookup(name string) (value.Value, bool, error) {
	if name == argsName {
		return b.Args, true, nil
	}
	found := b.scope.find(name)
	if found == nil {
		found = b.scope.find(declared(name))
	}
	if found == nil {
		return nil, false, nil
	}
	if found.promise == nil {
		return found.value, true, nil
	}
	// Another task may store into the binding meanwhile. This read came first, and must not see that.
	promise, index := found.promise, found.index
	if err := promise.wait(b.Tasks); err != nil {
		return nil, true, err
	}
	return promise.values[index], true, nil
}

// Names implements backend.Scope.
func (b *block) Names() []string {
	names := []string{argsName}
	for s := b.scope; s != nil; s = s.outer {
		for key := range s.bindings {
			names = append(names, strings.TrimPrefix(key, declaredMark))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Store implements backend.Scope.
func (b *block) Store(names []string, values []value.Value) (stored []string, err error) {
	var targets []*binding
	var checked []value.Value
	for i, name := range names {
		if name == argsName {
			return nil, mistake("TypeError", "args is reserved, and cannot be changed")
		}
		target := b.scope.find(name)
		if target == nil || target.fixed {
			continue
		}
		v, err := b.check(values[i], target.contract, "the new value of %s", name)
		if err != nil {
			return nil, err
		}
		stored, targets, checked = append(stored, name), append(targets, target), append(checked, v)
	}
	for i, target := range targets {
		target.set(checked[i])
	}
	return stored, nil
}

// lookUp reads a name that stands outside Python, which may still be one of the prelude's.
func (b *block) lookUp(id syntax.Ident) (value.Value, error) {
	v, ok, err := b.Lookup(id.Name)
	if !ok {
		v, ok, err = b.Backend.Prelude(id.File, id.Name)
	}
	if !ok && err == nil {
		err = b.place(b.unknown(id.Name), id.Pos)
	}
	return v, err
}

func (b *block) unknown(name string) error {
	names := b.Names()
	// Python may catch the mistake, and make it again and again.
	if err := b.Meter.Work(64 * len(names)); err != nil {
		return err
	}
	return mistake("NameError", "unknown name %q%s", name, diag.Suggest(name, names))
}

func (b *block) declare(s *syntax.Declare) error {
	contract, err := b.resolve(s.Target.Type)
	if err != nil {
		return err
	}
	v, err := b.checked(s.Value, contract, "the value of %s", s.Target.Name)
	if err == nil {
		b.scope.bind(s.Target.Name, binding{value: v, contract: contract})
	}
	return err
}

func (b *block) update(s *syntax.Update) error {
	name := s.Name.Name
	target := b.scope.find(name)
	switch {
	case target == nil:
		return b.unknown(name)
	case target.fixed:
		return mistake("TypeError", "%s is not a variable, and cannot be updated", name)
	}
	v, err := b.checked(s.Value, target.contract, "the new value of %s", name)
	if err == nil {
		target.set(v)
	}
	return err
}
