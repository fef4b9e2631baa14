package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
)

// fragment checks the names that a piece of Python reads, and notes whether Go could run it.
func (c *checker) fragment(s *scope, code *syntax.Python) {
	if code.Simple != nil {
		c.simple(s, code.Simple)
		return
	}
	c.needPython(code.Pos)
	facts := c.unit.Facts[code]
	// A read may lie on a path that is never taken, so an unknown name is at most a warning.
	guarded := facts.Open || slices.ContainsFunc([]string{"except", "NameError", "globals", "exec"},
		func(word string) bool { return strings.Contains(code.Code, word) })
	passed := nameSet{argsName: true}
	for _, name := range facts.Binds {
		passed[name] = true
	}
	for _, name := range facts.Reads {
		name.Pos = cmp.Or(name.Pos, code.Pos)
		if c.read(s, name) == nil && !guarded && !passed[name.Name] && !isBuiltin(name.Name) {
			passed[name.Name] = true
			c.errs.likelyUnknownName(name, s)
		}
	}
}

func (c *checker) simple(s *scope, e syntax.Simple) {
	syntax.Walk(e, func(n syntax.Node) bool {
		switch n := n.(type) {
		case *syntax.Ident:
			c.simpleName(s, *n)
		case *syntax.Attribute, *syntax.Index:
			c.path(s, n.(syntax.Simple))
			return false
		}
		return true
	})
}

func (c *checker) simpleName(s *scope, name syntax.Ident) *binding {
	b := c.read(s, name)
	switch _, nativeType := types.Builtin(name.Name); {
	case b != nil, name.Name == argsName, nativeType:
	case isBuiltin(name.Name):
		c.needPython(name.Pos)
	default:
		c.errs.unknownName(name, s)
		return unknown
	}
	return b
}

// path checks a name with attributes and indexes. Go knows only the fields of records and of args.
func (c *checker) path(s *scope, e syntax.Simple) {
	root, steps := splitPath(e)
	b := c.simpleName(s, *root)
	switch {
	case b == nil && root.Name == argsName:
		c.last = append(c.last, func() { c.follow(root.Pos, types.Any, steps[1:]) })
	case b == nil || b.Kind != Value:
		c.needPython(root.Pos)
	default:
		c.last = append(c.last, func() { c.follow(root.Pos, cmp.Or(b.Type, types.Any), steps) })
	}
}

func splitPath(e syntax.Simple) (root *syntax.Ident, steps []syntax.Simple) {
	for {
		switch step := e.(type) {
		case *syntax.Attribute:
			e, steps = step.Of, append(steps, step)
		case *syntax.Index:
			e, steps = step.Of, append(steps, step)
		default:
			slices.Reverse(steps)
			return e.(*syntax.Ident), steps
		}
	}
}

// follow takes steps from a value of type t, and notes an attribute that cannot be a field.
func (c *checker) follow(pos diag.Pos, t *types.Type, steps []syntax.Simple) {
	for _, step := range steps {
		attribute, ok := step.(*syntax.Attribute)
		if !ok {
			t = cmp.Or(t.Elem, types.Any)
		} else if t = c.field(t, attribute.Name); t == nil {
			c.needPython(pos)
			return
		}
	}
}

// field returns the type of the named field in a value of type t, or nil if there can be none.
func (c *checker) field(t *types.Type, name string) *types.Type {
	switch t.Kind {
	case types.KindRecord:
		if i, ok := t.FieldIndex(name); ok {
			return cmp.Or(t.Fields[i].Type, types.Any)
		}
	case types.KindAny, types.KindUnion, types.KindForeign:
	default:
		return nil
	}
	if c.fields[name] {
		return types.Any
	}
	return nil
}
