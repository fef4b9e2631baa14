package check

import (
	"errors"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
)

// uncertain stands in for a type that is not known until the program runs.
var uncertain = types.NewForeign("?", nil)

// contract returns the type that an annotation means, or nil if that is faulty or not known at all.
func (c *checker) contract(s *scope, annotation syntax.Type) *types.Type {
	if c.errs.closed() {
		return nil
	}
	t, err := types.Resolve(annotation, resolver{c, s, annotation})
	if mistake, ok := errors.AsType[*fault.Error](err); ok {
		c.errs.badAnnotation(mistake)
	}
	if err != nil || t == uncertain {
		return nil
	}
	return t
}

// A resolver gives types.Resolve what is certain in a scope.
type resolver struct {
	*checker
	scope      *scope
	annotation syntax.Type
}

func (r resolver) Named(name syntax.Ident) (*types.Type, error) {
	switch b := r.scope.lookup(name.Name); {
	case b == nil:
	case b.Kind == Type && b.Type != nil && surveyable(b.Type):
		return b.Type, nil
	case b.Kind == Type, mayHoldAnything(b):
		return uncertain, nil
	}
	return nil, nil //nolint:nilnil // this is how a Resolver asks for the built-in type
}

func (r resolver) Names() []string { return r.scope.visible(ofKind(Type)) }

func (r resolver) Computed(code *syntax.Python) (*types.Type, error) {
	r.fragment(r.scope, code)
	return uncertain, nil
}

func (r resolver) Annotate(_ *types.Type, metadata *syntax.Python) (*types.Type, error) {
	r.needPython(metadata.Pos)
	return r.Computed(metadata)
}

func (r resolver) Foreign(name string, _ []*types.Type) (*types.Type, error) {
	r.needPython(r.annotation.Position())
	return types.NewForeign(name, nil), nil
}
