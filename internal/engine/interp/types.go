package interp

import (
	"cmp"
	"encoding/json"

	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// resolve returns the type that an annotation means here and now. None at all is str.
func (b *block) resolve(annotation syntax.Type) (*types.Type, error) {
	if annotation == nil {
		return types.Str, nil
	}
	return types.Resolve(annotation, resolver{b})
}

// schemaOf counts the schema that it makes, which can be far larger than the annotation.
func (in *Interpreter) schemaOf(t *types.Type) (json.RawMessage, error) {
	schema, err := in.Backend.Schema(t)
	return schema, cmp.Or(err, in.Meter.Work(len(schema)))
}

// A resolver gives annotations the names of a block.
type resolver struct{ *block }

func (r resolver) Named(id syntax.Ident) (*types.Type, error) {
	// Annotations come from the program, and a loop may go through a long one again and again.
	if err := r.Meter.Work(len(id.Name) + 64); err != nil {
		return nil, err
	}
	var v value.Value
	if found := r.scope.find(id.Name); found != nil {
		v = found.value // A pending value is no type, so there is no need to wait.
	} else if _, builtin := types.Builtin(id.Name); !builtin {
		// A prelude's `import datetime` or `from typing import List` leaves Kedi's own names alone.
		var err error
		if v, _, err = r.Backend.Prelude(id.File, id.Name); err != nil {
			return nil, err
		}
	}
	if v == nil {
		return nil, nil
	}
	return r.Backend.Type(v)
}

func (r resolver) Computed(code *syntax.Python) (*types.Type, error) {
	v, err := r.eval(code)
	if err != nil {
		return nil, err
	}
	t, err := r.Backend.Type(v)
	if t == nil && err == nil {
		err = mistake("TypeError", "the annotation `%.200s` gives %s, not a type", code.Code, value.TypeName(v))
	}
	return t, err
}

func (r resolver) Annotate(t *types.Type, code *syntax.Python) (*types.Type, error) {
	metadata, err := r.eval(code)
	if err != nil {
		return nil, err
	}
	return r.Backend.Annotate(t, metadata)
}

func (r resolver) Foreign(name string, args []*types.Type) (*types.Type, error) {
	return r.Backend.Foreign(name, args)
}

// fillRecord gives t the fields of its definition. It comes after t is bound, so that they may refer to it.
func (b *block) fillRecord(t *types.Type, s *syntax.Record) error {
	fields := make([]types.Field, len(s.Fields))
	for i, f := range s.Fields {
		field := &fields[i]
		var err error
		field.Name, field.HasDefault = f.Name, f.Default != nil
		if field.Type, err = b.resolve(f.Type); err != nil {
			return b.place(err, f.Pos)
		}
		if f.Default == nil {
			continue
		}
		if field.Default, err = b.eval(f.Default); err == nil {
			field.Default, err = b.Backend.Copy(field.Default)
		}
		if err != nil {
			return b.place(err, f.Default.Pos)
		}
	}
	t.Fields = fields
	return nil
}
