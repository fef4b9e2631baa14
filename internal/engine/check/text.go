package check

import (
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
)

func (c *checker) expr(s *scope, e syntax.Expr) {
	switch e := e.(type) {
	case *syntax.Python:
		c.fragment(s, e)
	case *syntax.Text:
		c.template(s, e)
	}
}

// template checks a text and declares its captures.
func (c *checker) template(s *scope, text *syntax.Text) {
	for _, capture := range c.text(s, text) {
		if c.bindable(capture.Ident, "captured") {
			s.bind(capture.Name, &binding{Name: Name{Type: capture.contract}})
		}
	}
}

type capture struct {
	syntax.Ident
	contract *types.Type
}

// text checks a text and returns its captures, which nothing after them in it may read.
func (c *checker) text(s *scope, text *syntax.Text) (captures []capture) {
	for _, segment := range text.Segments {
		switch segment := segment.(type) {
		case *syntax.Insert:
			if b := c.operand(s, segment.Operand); b != nil && !hasTextForm(b) {
				c.errs.noTextForm(*segment.Operand.(*syntax.Ident), b)
			}
		case *syntax.Reference:
			c.operand(s, segment.Operand)
		case *syntax.Target:
			captures = append(captures, capture{segment.Ident, c.contract(s, segment.Type)})
			if c.captured == nil {
				c.captured = nameSet{}
			}
			c.captured[segment.Name] = true
		}
	}
	if captures != nil {
		c.captured = nil
	}
	return captures
}

func hasTextForm(b *binding) bool {
	return b.Kind == Value && (b.Type == nil || b.Type.Kind != types.KindRecord && b.Type.Kind != types.KindNone)
}

// operand checks what stands in angle brackets. If that is a bound name, it returns its binding.
func (c *checker) operand(s *scope, operand syntax.Operand) *binding {
	switch operand := operand.(type) {
	case *syntax.Python:
		c.fragment(s, operand)
	case *syntax.Call:
		c.call(s, operand)
	case *syntax.Ident:
		b := c.read(s, *operand)
		switch {
		case b != nil, operand.Name == argsName:
		case operand.Name == fileName:
			c.needPython(operand.Pos)
		default:
			// Built-in types and functions have no text form, so this is a variable that was never bound.
			c.errs.unknownName(*operand, s)
		}
		return b
	}
	return nil
}

// read looks up a name that a text or a fragment reads.
func (c *checker) read(s *scope, name syntax.Ident) *binding {
	if c.captured[name.Name] {
		c.errs.readAfterCapture(name)
		return unknown
	}
	return s.lookup(name.Name)
}

func (c *checker) call(s *scope, call *syntax.Call) {
	for _, arg := range call.Args {
		if operand := syntax.LoneInsert(arg); operand != nil {
			c.operand(s, operand)
		} else {
			c.expr(s, arg)
		}
	}
	name := call.Func
	switch b := c.read(s, name); {
	case b == nil && isBuiltin(name.Name):
		c.needPython(name.Pos)
	case b == nil:
		c.errs.unknownProcedure(name, s)
	case b.signature != nil:
		c.last = append(c.last, func() { c.arguments(call, b.signature) })
	case !mayBeCallable(b) && !isBuiltin(name.Name):
		c.errs.wrongKind(name, b, "a procedure")
	}
}

func mayBeCallable(b *binding) bool {
	return b.Kind == Procedure || b.Kind == Tool || b.Kind == Type || mayHoldAnything(b)
}

func (c *checker) arguments(call *syntax.Call, procedure *signature) {
	if len(call.Args) < procedure.required || len(call.Args) > len(procedure.params) {
		c.errs.argumentCount(call, procedure)
		return
	}
	for i, arg := range call.Args {
		c.meets(arg, procedure.params[i], slot{"parameter %q", procedure.Params[i].Name})
	}
}
