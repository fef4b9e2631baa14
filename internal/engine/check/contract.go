package check

import (
	"slices"

	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// A slot is what a value is given to: a format for one name, and that name.
type slot struct{ format, name string }

// value checks a right side, and that it can meet contract, which is nil if unknown.
func (c *checker) value(s *scope, e syntax.Expr, contract *types.Type, to slot) {
	if operand := syntax.LoneInsert(e); operand != nil && contract != types.Str {
		c.operand(s, operand)
		return
	}
	c.expr(s, e)
	c.last = append(c.last, func() { c.meets(e, contract, to) })
}

// meets reports a text or a constant that cannot meet contract.
func (c *checker) meets(e syntax.Expr, contract *types.Type, to slot) {
	if contract == nil || !surveyable(contract) {
		return
	}
	switch e := e.(type) {
	case *syntax.Python:
		if v, ok := constant(e.Simple); ok {
			if _, err := types.Check(v, contract); err != nil {
				c.errs.mismatch(e.Pos, to, contract, err)
			}
		}
	case *syntax.Text:
		if len(e.Segments) == 0 || syntax.LoneInsert(e) != nil {
			return
		}
		if !contract.AcceptsText() {
			c.errs.textMismatch(e.Pos, to, contract)
		} else if chars, ok := e.Segments[0].(*syntax.Chars); ok && len(e.Segments) == 1 {
			if _, err := types.Check(chars.Value, contract); err != nil {
				c.errs.mismatch(e.Pos, to, contract, err)
			}
		}
	}
}

// surveyable reports whether Go can judge t, and t is small enough to do that for each of its uses.
func surveyable(t *types.Type) bool {
	budget := 100
	var survey func(*types.Type) bool
	survey = func(t *types.Type) bool {
		if t == nil {
			return true
		}
		budget -= 1 + len(t.Literals)
		return budget > 0 && t.Kind != types.KindForeign && survey(t.Key) && survey(t.Elem) &&
			!slices.ContainsFunc(t.Members, func(member *types.Type) bool { return !survey(member) })
	}
	return survey(t)
}

// mayHoldAnything reports whether b is a variable that could hold a type, a function or an agent.
func mayHoldAnything(b *binding) bool {
	isAny := func(t *types.Type) bool { return t.Kind == types.KindAny }
	return b.Kind == Value && (b.Type == nil || !surveyable(b.Type) || isAny(b.Type) || slices.ContainsFunc(b.Type.Members, isAny))
}

// constant returns the value of an expression that reads no name.
func constant(e syntax.Simple) (value.Value, bool) {
	switch e := e.(type) {
	case *syntax.Constant:
		return e.Value, true
	case *syntax.List:
		list := &value.List{}
		for _, item := range e.Items {
			v, ok := constant(item)
			if !ok {
				return nil, false
			}
			list.Items = append(list.Items, v)
		}
		return list, true
	case *syntax.Dict:
		dict := &value.Dict{}
		for i := range e.Keys {
			key, keyOK := constant(e.Keys[i])
			v, ok := constant(e.Values[i])
			if !keyOK || !ok {
				return nil, false
			}
			dict.Set(key, v)
		}
		return dict, true
	}
	return nil, false
}
