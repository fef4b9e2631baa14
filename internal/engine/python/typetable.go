package python

import (
	"cmp"
	"encoding/json"

	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// sharedTypes are the types that both sides have from the start.
var sharedTypes = func() map[string]*types.Type {
	shared := map[string]*types.Type{
		"list": types.NewList(types.Any), "set": types.NewSet(types.Any),
		"frozenset": types.NewFrozenSet(types.Any), "dict": types.NewDict(types.Any, types.Any),
	}
	for _, t := range scalarTypes {
		shared[t.Name] = t
	}
	return shared
}()

var scalarTypes = map[types.Kind]*types.Type{
	types.KindAny: types.Any, types.KindNone: types.None, types.KindBool: types.Bool,
	types.KindInt: types.Int, types.KindFloat: types.Float, types.KindDecimal: types.Decimal,
	types.KindStr: types.Str, types.KindBytes: types.Bytes, types.KindUUID: types.UUID,
	types.KindDate: types.Date, types.KindTime: types.Time, types.KindDateTime: types.DateTime,
	types.KindDuration: types.Duration, types.KindRegex: types.Regex, types.KindEmail: types.Email,
	types.KindHTTPURL: types.HTTPURL, types.KindFileURL: types.FileURL,
}

// An annotation is a type to judge by. As a mere value, a record type is its class, with no metadata.
type annotation struct{ *types.Type }

// A typeTable holds the types that have been defined to the worker.
type typeTable struct {
	// known is indexed by ID less one.
	known []*types.Type
	// ids is keyed by a record's *Shape, and by the definition of any other type: a statement
	// makes its annotation anew each time that it runs.
	ids     map[any]int
	records []sentRecord
	unsent  []wireValue
}

type sentRecord struct {
	id    int
	shape *types.Shape
	// fields is how many the worker has been told of, or -1.
	fields int
}

// bare returns t without its description and constraints.
func bare(t *types.Type) *types.Type {
	if !annotated(t) {
		return t
	}
	plain := *t
	plain.Description, plain.Constraints = "", types.Constraints{}
	return &plain
}

func annotated(t *types.Type) bool { return t.Description != "" || len(keywords(t.Constraints)) > 0 }

// keywords returns c as the arguments of kedi.Constraints.
func keywords(c types.Constraints) map[string]any {
	given := map[string]any{}
	for name, bound := range map[string]json.RawMessage{"ge": c.GE, "gt": c.GT, "le": c.LE, "lt": c.LT, "multiple_of": c.MultipleOf} {
		if len(bound) > 0 {
			given[name] = bound
		}
	}
	addKeyword(given, "min_length", c.MinLength)
	addKeyword(given, "max_length", c.MaxLength)
	addKeyword(given, "pattern", c.Pattern)
	addKeyword(given, "strict", c.Strict)
	addKeyword(given, "allow_inf_nan", c.AllowInfNaN)
	addKeyword(given, "max_digits", c.MaxDigits)
	addKeyword(given, "decimal_places", c.DecimalPlaces)
	return given
}

func addKeyword[T any](given map[string]any, name string, v *T) {
	if v != nil {
		given[name] = *v
	}
}

// typeValue writes a type that a program reads, and that must come back as the same pointer.
func (e *encoder) typeValue(t *types.Type) wireValue {
	if name := t.String(); sharedTypes[name] == t {
		return wireValue{Kind: "builtin", Text: name}
	}
	var w wireValue
	if t.Kind == types.KindRecord || t.Kind == types.KindForeign && t.Description == "" {
		w = e.annotation(bare(t))
	} else {
		w = e.annotation(t)
	}
	if w.Kind == "type" {
		e.types.known[w.ID-1] = t
	}
	return w
}

func (e *encoder) annotation(t *types.Type) wireValue {
	w, ok := e.written[t]
	if !ok {
		if e.written == nil {
			e.written = map[*types.Type]wireValue{}
		}
		w = e.structure(t)
		e.written[t] = w
	}
	return w
}

func (e *encoder) structure(t *types.Type) wireValue {
	if annotated(t) {
		constraints := keywords(t.Constraints)
		if t.Kind == types.KindUnion {
			clear(constraints) // Its members have them.
		}
		text, err := json.Marshal(constraints)
		e.err = cmp.Or(e.err, err)
		return e.define(t, "annotated", "", annotation{bare(t)}, t.Description, string(text))
	}
	switch t.Kind {
	case types.KindForeign:
		return e.one(t.Handle)
	case types.KindRecord:
		return e.class(t)
	case types.KindList:
		return e.define(t, "generic", "list", annotation{t.Elem})
	case types.KindSet:
		return e.define(t, "generic", "set", annotation{t.Elem})
	case types.KindFrozenSet:
		return e.define(t, "generic", "frozenset", annotation{t.Elem})
	case types.KindDict:
		return e.define(t, "generic", "dict", annotation{t.Key}, annotation{t.Elem})
	case types.KindUnion:
		return e.define(t, "generic", "Union", annotations(t.Members)...)
	case types.KindLiteral:
		return e.define(t, "generic", "Literal", t.Literals...)
	default:
		return wireValue{Kind: "builtin", Text: scalarTypes[t.Kind].Name}
	}
}

func annotations(ts []*types.Type) []value.Value {
	values := make([]value.Value, len(ts))
	for i, t := range ts {
		values[i] = annotation{t}
	}
	return values
}

func (e *encoder) define(t *types.Type, kind, name string, parts ...value.Value) wireValue {
	definition := wireValue{Kind: kind, Text: name, Items: e.all(parts...)}
	key, err := json.Marshal(definition)
	if e.err = cmp.Or(e.err, err); e.err != nil || e.parts < 0 {
		return wireValue{}
	}
	if e.types.ids[string(key)] == 0 {
		e.types.add(string(key), t, definition)
	}
	return wireValue{Kind: "type", ID: e.types.ids[string(key)]}
}

// class defines a record with no fields, which layOutRecords adds: so records may be recursive.
func (e *encoder) class(t *types.Type) wireValue {
	if e.types.ids[t.Shape] == 0 {
		id := e.types.add(t.Shape, t, wireValue{Kind: "class", Text: t.Name})
		e.types.records = append(e.types.records, sentRecord{id: id, shape: t.Shape, fields: -1})
	}
	return wireValue{Kind: "type", ID: e.types.ids[t.Shape]}
}

func (tt *typeTable) add(key any, t *types.Type, definition wireValue) int {
	tt.known = append(tt.known, t)
	definition.ID = len(tt.known)
	tt.ids[key] = definition.ID
	tt.unsent = append(tt.unsent, definition)
	return definition.ID
}

// layOutRecords defines the fields of new records, and of those that the annotations of their own
// or another's fields showed to Python before they were complete.
func (e *encoder) layOutRecords() {
	for i := 0; i < len(e.types.records) && e.err == nil && e.parts >= 0; i++ { // The list grows meanwhile.
		record := e.types.records[i]
		if record.fields == len(record.shape.Fields) {
			continue
		}
		e.types.records[i].fields = len(record.shape.Fields)
		definition := wireValue{Kind: "fields", ID: record.id, Text: "ignore"}
		if record.shape.Extra != nil {
			definition.Text = "allow"
		} else if record.shape.Closed {
			definition.Text = "forbid"
		}
		for _, f := range record.shape.Fields {
			parts := []value.Value{f.Name, annotation{f.Type}, f.Optional}
			if f.HasDefault {
				parts = append(parts, f.Default)
			}
			definition.Items = append(definition.Items, wireValue{Kind: "list", Items: e.all(parts...)})
			if value.IsContainer(f.Default) {
				e.layOutRecords() // The worker makes the default at once, so its classes must be complete.
			}
		}
		e.types.unsent = append(e.types.unsent, definition)
	}
}
