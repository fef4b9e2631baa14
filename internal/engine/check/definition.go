package check

import (
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
)

// A signature is a procedure with its contracts, which the second pass fills in. Any may be nil.
type signature struct {
	*syntax.Procedure
	required int
	params   []*types.Type
	returns  *types.Type
}

// A definition is a procedure, a type, a profile or a capability.
type definition struct {
	name syntax.Ident
	*binding
}

// definition returns what s defines. It has no binding if s is no definition.
func (c *checker) definition(s syntax.Stmt) definition {
	switch s := s.(type) {
	case *syntax.Procedure:
		return definition{s.Name, &binding{Name: Name{Kind: Procedure}, signature: &signature{Procedure: s}}}
	case *syntax.Record:
		return definition{s.Name, &binding{Name: Name{Kind: Type, Type: types.NewRecord(s.Name.Name)}}}
	case *syntax.Profile:
		return definition{s.Name, c.newAgent(Profile, s)}
	case *syntax.Capability:
		return definition{s.Name, c.newAgent(Capability, (*syntax.Profile)(s))}
	}
	return definition{}
}

// reachDefinition binds a definition, and leaves what is inside it to the second pass.
func (c *checker) reachDefinition(s *scope, statement syntax.Stmt) {
	d, hoisted := s.module.hoisted[statement]
	if !hoisted {
		d = c.definition(statement)
	}
	switch {
	case !c.bindable(d.name, "defined"):
	case d.agent != nil:
		s.define(d.name.Name, either(s.now[d.name.Name], d.binding))
	default:
		s.define(d.name.Name, d.binding)
	}
	s.module.definitions = append(s.module.definitions, func() {
		switch statement := statement.(type) {
		case *syntax.Procedure:
			c.procedure(s, d.signature)
		case *syntax.Record:
			c.record(s.later(), statement, d.Type)
		default:
			c.members(s.later(), d.agent, d.agent.Body, false)
		}
	})
}

func (c *checker) procedure(outer *scope, procedure *signature) {
	header, body := outer.later(), outer.later()
	body.call.procedure = procedure
	for _, param := range procedure.Params {
		var contract *types.Type
		// A default is not held to the str that a missing annotation means.
		if param.Type != nil || param.Default == nil {
			contract = c.contract(header, param.Type)
		}
		if param.Default == nil {
			procedure.required++
		} else {
			c.fragment(header, param.Default)
		}
		procedure.params = append(procedure.params, contract)
		if c.bindable(param.Ident, "a parameter") {
			body.bindFirst(param.Name, &binding{Name: Name{Parameter: true, Type: contract}})
		}
	}
	procedure.returns = c.contract(header, procedure.Returns)
	if procedure.Tool != nil {
		c.directive(header, procedure.Tool)
	}
	c.statements(body, procedure.Body)
}

func (c *checker) record(s *scope, record *syntax.Record, t *types.Type) {
	for _, field := range record.Fields {
		contract := c.contract(s, field.Type)
		if contract == nil {
			contract = types.Any
		}
		if field.Default != nil {
			c.fragment(s, field.Default)
		}
		t.Fields = append(t.Fields, types.Field{Name: field.Name, Type: contract})
		c.fields[field.Name] = true
	}
}

// noteFields notes the fields of every record type that names lead to.
func (c *checker) noteFields(names map[string]Name) {
	var pending []*types.Type
	for _, name := range names {
		pending = append(pending, name.Type)
	}
	for len(pending) > 0 {
		t := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; t == nil || c.noted[t] {
			continue
		}
		c.noted[t] = true
		pending = append(append(pending, t.Key, t.Elem), t.Members...)
		if t.Shape == nil || c.noted[t.Shape] {
			continue
		}
		c.noted[t.Shape] = true
		pending = append(pending, t.Extra)
		for _, field := range t.Fields {
			c.fields[field.Name] = true
			pending = append(pending, field.Type)
		}
	}
}
