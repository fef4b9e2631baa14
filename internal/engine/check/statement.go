package check

import (
	"slices"

	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
)

func (c *checker) statements(s *scope, body []syntax.Stmt) {
	for _, statement := range body {
		c.statement(s, statement)
	}
}

// statement checks one statement. Suites are left alone, as an ordinary run skips them.
func (c *checker) statement(s *scope, statement syntax.Stmt) {
	switch n := statement.(type) {
	case *syntax.Procedure, *syntax.Record, *syntax.Profile, *syntax.Capability:
		c.reachDefinition(s, n)
	case *syntax.Template:
		c.template(s, n.Text)
	case *syntax.Invoke:
		c.text(s, n.Text)
		c.declare(s, n.Target.Ident, c.contract(s, n.Target.Type))
	case *syntax.Declare:
		contract := c.contract(s, n.Target.Type)
		c.value(s, n.Value, contract, slot{"%q", n.Target.Name})
		c.declare(s, n.Target.Ident, contract)
	case *syntax.Update:
		c.value(s, n.Value, c.updated(s, n.Name), slot{"%q", n.Name.Name})
	case *syntax.Return:
		if procedure := s.call.procedure; procedure != nil {
			c.value(s, n.Value, procedure.returns, slot{"the result of %q", procedure.Name.Name})
		} else {
			c.expr(s, n.Value)
		}
	case *syntax.Exec:
		c.fragment(s, n.Code)
	case *syntax.Show:
		c.expr(s, n.Value)
	case *syntax.If:
		c.expr(s, n.Cond)
		c.statements(s.block(), n.Then)
		c.statements(s.block(), n.Else)
	case *syntax.While:
		iteration := s.iteration(n)
		c.expr(s, n.Cond)
		c.statements(iteration, n.Body)
	case *syntax.For:
		c.fragment(s, n.Items)
		iteration := s.iteration(n)
		c.declare(iteration, n.Binder, nil)
		c.statements(iteration, n.Body)
		c.statements(iteration, n.Map)
	case *syntax.Optimize:
		c.statements(s, n.Body)
	case *syntax.Import:
		c.importing(s, n)
	case *syntax.Bad:
		s.open = s.open || slices.Contains(n.Names, "import")
		for _, name := range n.Names {
			s.call.scope.bind(name, unknown)
		}
	default:
		c.agentStatement(s, n)
	}
}

// iteration returns the scope of a loop's body, where the definitions of earlier turns are visible.
func (s *scope) iteration(loop syntax.Stmt) *scope {
	inner := s.block()
	if !inner.looping {
		inner.looping = true
		definitions([]syntax.Stmt{loop}, func(name string) { inner.define(name, unknown) })
	}
	return inner
}

// bindable reports whether a program may bind name.
func (c *checker) bindable(name syntax.Ident, how string) bool {
	if name.Name == argsName {
		c.errs.reservedArgs(name.Pos, how)
	}
	return name.Name != argsName
}

func (c *checker) declare(s *scope, name syntax.Ident, contract *types.Type) {
	if c.bindable(name, "declared") {
		s.bind(name.Name, &binding{Name: Name{Type: contract}})
	}
}

// updated returns the contract that an update of name must meet, if it is known.
func (c *checker) updated(s *scope, name syntax.Ident) *types.Type {
	if !c.bindable(name, "updated") {
		return nil
	}
	switch b := s.lookup(name.Name); {
	case b == nil:
		c.errs.unknownUpdate(name, s)
	case b.Parameter:
		c.errs.updatedParameter(name)
	case b.Kind == Value:
		return b.Type
	}
	return nil
}
