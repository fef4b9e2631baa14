package python

import (
	"path/filepath"

	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/value"
)

// Eval runs a fragment. The scope given with a prelude is the one that its functions see when no
// fragment calls them, as when they are tools.
func (b *Backend) Eval(code *syntax.Python, scope backend.Scope) (value.Value, error) {
	if code.Form == syntax.Expression {
		switch simple := code.Simple.(type) {
		case *syntax.Constant:
			return simple.Value, nil
		case *syntax.Ident:
			if v, ok, err := scope.Lookup(simple.Name); ok || err != nil {
				return v, err
			}
		}
	}

	f, err := b.compile(code)
	if err != nil {
		return nil, err
	}

	// What the fragment is sure to ask goes along with it, so that most take a single exchange.
	var variables, found value.List
	if len(f.binds) > 0 {
		if variables.Items, err = b.visible(scope, f.binds); err != nil {
			return nil, err
		}
	}
	if found.Items, err = b.lookup(scope, f.firstReads); err != nil {
		return nil, err
	}
	results, err := b.do("eval", f.source, loan{scope}, &variables, &found)
	if err != nil {
		return nil, err
	}
	if len(results) == 0 {
		return nil, b.misanswered("eval")
	}
	if writes := results[1:]; len(writes) > 0 {
		_, err = b.store(scope, writes)
	}
	return results[0], b.Tasks.Escalate(err)
}

// A fragment is one that the worker has compiled.
type fragment struct {
	source value.Value
	// binds are the names that it assigns, and firstReads those that its first statement always reads.
	binds, firstReads []value.Value
}

func (b *Backend) compile(code *syntax.Python) (*fragment, error) {
	if f := b.fragments[code]; f != nil {
		return f, nil
	}
	b.files[code.File] = true
	if code.Form == syntax.Prelude {
		b.preludes[code.File] = true
	}
	results, err := b.do("compile", b.path(code.File), code.File, code.Line, max(code.Col, 1), int(code.Form), code.Code)
	if err != nil {
		return nil, err
	}
	if len(results) == 0 {
		return nil, b.misanswered("compile")
	}
	binds, reads, ok := counted(results[1:])
	if !ok {
		return nil, b.misanswered("compile")
	}
	b.fragments[code] = &fragment{source: results[0], binds: binds, firstReads: reads}
	return b.fragments[code], nil
}

// path returns the __file__ of a program's file.
func (b *Backend) path(file string) string {
	if filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(b.worker.Root(), filepath.FromSlash(file))
}

// Prelude returns a name that the prelude of file has bound.
func (b *Backend) Prelude(file, name string) (v value.Value, ok bool, err error) {
	if !b.preludes[file] {
		return nil, false, nil
	}
	results, err := b.do("prelude", file, name)
	v, ok = at(results, 0)
	return v, ok, err
}
