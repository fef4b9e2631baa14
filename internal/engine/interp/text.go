package interp

import (
	"strings"

	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

func (b *block) eval(code *syntax.Python) (value.Value, error) { return b.Backend.Eval(code, b) }

// checked evaluates e and holds it to a contract. The format names it for an error.
func (b *block) checked(e syntax.Expr, contract *types.Type, format string, args ...any) (value.Value, error) {
	v, err := b.value(e, contract)
	if err != nil {
		return nil, err
	}
	return b.check(v, contract, format, args...)
}

// value evaluates e for a place that wants the given type, or nil.
func (b *block) value(e syntax.Expr, want *types.Type) (value.Value, error) {
	text, ok := e.(*syntax.Text)
	if !ok {
		return b.eval(e.(*syntax.Python))
	}
	if operand := syntax.LoneInsert(text); operand != nil && want != nil && (!want.Native() || !want.AcceptsText()) {
		return b.nativeUnlessText(operand, want)
	}
	if len(text.Captures()) > 0 {
		return b.complete(text)
	}
	return b.render(text)
}

// nativeUnlessText gives a lone insert's own value where text could not do. Whether one of
// Python's types takes text can only be found by trying.
func (b *block) nativeUnlessText(operand syntax.Operand, want *types.Type) (value.Value, error) {
	v, err := b.operand(operand)
	if err != nil || want.Native() {
		return v, err
	}
	if text, err := b.Backend.Text(v); err == nil {
		if _, err := b.Backend.Check(text, want); err == nil {
			return text, nil
		}
	}
	return v, nil
}

// render returns text with its inserts made.
func (b *block) render(text *syntax.Text) (string, error) {
	var out strings.Builder
	for _, segment := range text.Segments {
		var part string
		var err error
		switch s := segment.(type) {
		case *syntax.Chars:
			part = s.Value
		case *syntax.Insert:
			part, err = b.insert(s.Operand)
		default:
			err = mistake("TypeError", "only a prompt can hold captures and references")
		}
		if err == nil {
			err = b.grow(out.Len(), len(part))
		}
		if err != nil {
			return "", err
		}
		out.WriteString(part)
	}
	return out.String(), nil
}

// grow counts one more part of a text that has reached size.
func (b *block) grow(size, part int) error {
	if size+part > b.Meter.ValueBytes {
		return b.Meter.Value(size + part)
	}
	return b.Meter.Work(part + 1)
}

func (b *block) insert(operand syntax.Operand) (string, error) {
	v, err := b.operand(operand)
	if err != nil {
		return "", err
	}
	return b.textOf(v, operand)
}

func (b *block) textOf(v value.Value, operand syntax.Operand) (string, error) {
	if text, ok := v.(string); ok {
		return text, nil
	}
	text, err := b.Backend.Text(v)
	return text, b.blame(err, "insert", operand)
}

// blame names the operand whose value could not be written.
func (b *block) blame(err error, verb string, operand syntax.Operand) error {
	if err == nil || fault.From(err).Fatal() {
		return err
	}
	var name string
	switch o := operand.(type) {
	case *syntax.Ident:
		name = o.Name
	case *syntax.Call:
		name = "the result of " + o.Func.Name
	case *syntax.Python:
		name = "`" + o.Code + "`"
	}
	return b.place(mistake("TypeError", "cannot %s %.200s: %s", verb, name, fault.From(err).Detail()), operand.Position())
}

func (b *block) operand(operand syntax.Operand) (value.Value, error) {
	switch o := operand.(type) {
	case *syntax.Ident:
		return b.lookUp(*o)
	case *syntax.Call:
		v, err := b.call(o)
		return v, b.place(err, o.Pos)
	default:
		v, err := b.eval(o.(*syntax.Python))
		return v, b.place(err, o.Position())
	}
}

func (b *block) call(call *syntax.Call) (value.Value, error) {
	// Any callable will do, so the name means what it would in Python, built-ins included.
	callee, ok, err := b.Lookup(call.Func.Name)
	if !ok {
		callee, err = b.eval(&syntax.Python{Pos: call.Func.Pos, Code: call.Func.Name, Simple: &call.Func})
	}
	if err != nil {
		return nil, err
	}
	args := make([]value.Value, len(call.Args))
	for i, arg := range call.Args {
		var want *types.Type
		if f, ok := callee.(typedFunction); ok && syntax.LoneInsert(arg) != nil {
			if want, err = f.ParameterType(i); err != nil {
				return nil, err
			}
		}
		if args[i], err = b.value(arg, want); err != nil {
			return nil, err
		}
	}
	if f, ok := callee.(backend.Function); ok {
		return f.Call(args, nil)
	}
	return b.Backend.Call(callee, args)
}

// A typedFunction knows the types of its parameters. It gives nil for one that it does not have.
type typedFunction interface {
	ParameterType(i int) (*types.Type, error)
}

func (b *block) show(s *syntax.Show) error {
	v, err := b.value(s.Value, nil)
	if err != nil {
		return err
	}
	text, ok := v.(string)
	if !ok {
		if text, err = b.Backend.Str(v); err != nil {
			return err
		}
	}
	if err := b.Meter.Value(len(text)); err != nil {
		return err
	}
	b.Tasks.Emit(effect.Shown{Text: text})
	return nil
}
