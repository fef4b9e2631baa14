package interp

import (
	"maps"
	"slices"

	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// definition makes what stmt defines, as yet unevaluated. It returns no name if stmt defines nothing.
func (b *block) definition(stmt syntax.Stmt) (name string, v value.Value) {
	switch s := stmt.(type) {
	case *syntax.Procedure:
		return s.Name.Name, &procedure{node: s, home: b}
	case *syntax.Record:
		return s.Name.Name, types.NewRecord(s.Name.Name)
	case *syntax.Profile:
		return declared(s.Name.Name), b.profile(s)
	case *syntax.Capability:
		return declared(s.Name.Name), &capability{node: s, home: b}
	default:
		return "", nil
	}
}

// hoist binds the top-level definitions of a file before its first statement, so that their order
// does not matter. Of several with one name the first is bound, and the others when they are reached.
func (b *block) hoist(file *syntax.File) error {
	hoisted := map[syntax.Stmt]hoisting{}
	for _, stmt := range slices.Backward(file.Body) {
		if name, v := b.definition(stmt); name != "" {
			hoisted[stmt] = hoisting{name, v}
			b.scope.bind(name, binding{value: v, fixed: true})
		}
	}
	b.frame.hoisted = hoisted

	// Fields may use imported names, which the module itself gets only at each import's position.
	early := b.nested()
	early.scope.outer = &scope{outer: b.scope.outer}
	imports := &block{Interpreter: b.Interpreter, frame: b.frame, scope: early.scope.outer}
	for _, s := range syntax.Imports(file) {
		if err := imports.bindImport(s); err != nil {
			return b.place(err, s.Pos)
		}
	}
	early.scope.bindings = maps.Clone(b.scope.bindings)
	for _, stmt := range file.Body {
		if s, ok := stmt.(*syntax.Record); ok {
			b.Tasks.Current().Pos = s.Pos
			t := hoisted[s].value.(*types.Type)
			early.scope.bind(s.Name.Name, binding{value: t, fixed: true})
			if err := early.fillRecord(t, s); err != nil {
				return err
			}
		}
	}
	return nil
}

// A hoisting is a definition that was made before its statement.
type hoisting struct {
	name  string
	value value.Value
}

// define runs a definition's statement. What it defines belongs to the frame, and so outlives a
// branch or a loop, whose variables it still sees.
func (b *block) define(stmt syntax.Stmt) error {
	made, hoisted := b.frame.hoisted[stmt]
	if !hoisted {
		made.name, made.value = b.definition(stmt)
	}
	for s := b.scope; s != b.frame.scope; s = s.outer {
		delete(s.bindings, made.name) // The last to bind a name wins.
	}
	b.frame.scope.bind(made.name, binding{value: made.value, fixed: true})

	switch v := made.value.(type) {
	case *procedure:
		return v.reach(b)
	case *types.Type:
		if !hoisted {
			return b.fillRecord(v, stmt.(*syntax.Record))
		}
	}
	return nil
}
