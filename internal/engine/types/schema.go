package types

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/value"
)

// maxSchemaBytes bounds a schema: records that use one another twice over double it at each level.
const maxSchemaBytes = 4 << 20

// Schema returns the JSON Schema of t, with properties in their declared order. Records are written in
// place, except that each cycle goes through $defs. A record at the top is always written in place.
func Schema(t *Type) (json.RawMessage, error) {
	w := schemaWriter{records: map[*Shape]*recordSchema{}, done: map[*Type]*value.Dict{}, names: map[string]int{}, room: maxSchemaBytes}
	root := w.schema(t)
	if t.Kind == KindRecord && w.err == nil {
		root = describe(merge(w.records[t.Shape].body), t.Description)
	}
	if w.defs.Len() > 0 {
		root = merge(root, object("$defs", &w.defs))
	}
	var data json.RawMessage
	if w.err == nil {
		data, w.err = value.JSON(root, maxSchemaBytes)
	}
	if fault.Has(w.err, fault.LimitExceeded) {
		return nil, fault.Limit("max-schema-bytes", maxSchemaBytes, "the schema of "+t.String()+" is too large or too deep")
	}
	return data, w.err
}

// A schemaWriter builds each part once, and shares it. Only writing the whole out can be costly.
type schemaWriter struct {
	done    map[*Type]*value.Dict
	records map[*Shape]*recordSchema
	defs    value.Dict
	names   map[string]int // how often each name was wanted in defs
	room    int            // bytes left for defaults
	depth   int
	err     error
}

type recordSchema struct {
	body *value.Dict // nil while its fields are being written
	def  string      // its name in $defs, if it was met again meanwhile
}

// object makes a dict of alternating keys and values.
func object(pairs ...value.Value) *value.Dict {
	d := value.NewDict(len(pairs)/2 + 1) // Many get a constraint or a description.
	for pair := range slices.Chunk(pairs, 2) {
		d.Set(pair[0], pair[1])
	}
	return d
}

func merge(dicts ...*value.Dict) *value.Dict {
	merged := value.NewDict(dicts[0].Len() + 1)
	for _, d := range dicts {
		for key, v := range d.All() {
			merged.Set(key, v)
		}
	}
	return merged
}

func describe(schema *value.Dict, description string) *value.Dict {
	if description != "" {
		schema.Set("description", description)
	}
	return schema
}

func (w *schemaWriter) schema(t *Type) *value.Dict {
	if w.depth > value.MaxDepth && w.err == nil {
		w.err = value.TooDeep()
	}
	if s, ok := w.done[t]; ok || w.err != nil {
		return s
	}
	w.depth++
	s := w.bare(t)
	w.depth--
	description := t.Description
	if t.rules != nil {
		addConstraints(s, t)
		if t.Kind.temporal() {
			// JSON Schema can bound only numbers.
			for _, b := range t.rules.bounds {
				description = strings.TrimSpace(description + "\nMust be " + b.String() + ".")
			}
		}
	}
	if t.Kind == KindDecimal {
		s = object("anyOf", &value.List{Items: []value.Value{s, object("type", "string")}})
	}
	w.done[t] = describe(s, description)
	return s
}

var (
	jsonTypes   = map[Kind]string{KindNone: "null", KindBool: "boolean", KindInt: "integer", KindFloat: "number", KindDecimal: "number"}
	kindFormats = map[Kind]string{
		KindBytes: "binary", KindDate: "date", KindTime: "time", KindDateTime: "date-time", KindDuration: "duration",
		KindUUID: "uuid", KindRegex: "regex", KindEmail: "email", KindHTTPURL: "uri", KindFileURL: "uri",
	}
)

// bare returns a new schema for t, without its description and constraints.
func (w *schemaWriter) bare(t *Type) *value.Dict {
	switch t.Kind {
	case KindForeign:
		w.err = fault.New(fault.Unsupported, "the type %s has no JSON Schema", t)
		return object()
	case KindAny:
		return object()
	case KindList:
		return object("type", "array", "items", w.schema(t.Elem))
	case KindSet, KindFrozenSet:
		return object("type", "array", "items", w.schema(t.Elem), "uniqueItems", true)
	case KindDict:
		return w.dict(t)
	case KindRecord:
		return w.record(t)
	case KindLiteral:
		return enum(t.Literals)
	case KindUnion:
		members := &value.List{}
		for _, member := range t.Members {
			members.Items = append(members.Items, w.schema(member))
		}
		return object("anyOf", members)
	}
	if name, ok := jsonTypes[t.Kind]; ok {
		return object("type", name)
	}
	if format := kindFormats[t.Kind] + t.format; format != "" {
		return object("type", "string", "format", format)
	}
	return object("type", "string")
}

func enum(literals []value.Value) *value.Dict {
	s := object()
	names := map[string]string{"None": "null", "bool": "boolean", "int": "integer", "float": "number", "str": "string"}
	if len(literals) > 0 {
		first := value.TypeName(literals[0])
		if !slices.ContainsFunc(literals, func(v value.Value) bool { return value.TypeName(v) != first }) {
			s.Set("type", names[first])
		}
	}
	s.Set("enum", &value.List{Items: literals})
	return s
}

// others returns what additionalProperties says of values of type t.
func (w *schemaWriter) others(t *Type) value.Value {
	if s := w.schema(t); s.Len() > 0 {
		return s
	}
	return true
}

func (w *schemaWriter) dict(t *Type) *value.Dict {
	s := object("type", "object", "additionalProperties", w.others(t.Elem))
	key := w.schema(t.Key)
	if name, _ := key.Get("type"); name == "string" && key.Len() > 1 {
		s.Set("propertyNames", key)
	} else if name == "integer" {
		s.Set("propertyNames", object("type", "string", "pattern", "^-?[0-9]+$"))
	}
	return s
}

var unsafeInRef = regexp.MustCompile(`[^A-Za-z0-9_]`)

func (w *schemaWriter) record(t *Type) *value.Dict {
	r, met := w.records[t.Shape]
	switch {
	case !met:
		r = &recordSchema{}
		w.records[t.Shape] = r
		if r.body = w.fields(t); r.def != "" {
			w.defs.Set(r.def, r.body)
		}
	case r.body == nil && r.def == "":
		name := cmp.Or(unsafeInRef.ReplaceAllString(t.Name, "_"), "Record")
		w.names[name]++
		if r.def = name; w.names[name] > 1 {
			r.def = fmt.Sprint(name, "-", w.names[name])
		}
	}
	if r.def != "" {
		return object("$ref", "#/$defs/"+r.def)
	}
	return merge(r.body)
}

func (w *schemaWriter) fields(t *Type) *value.Dict {
	properties, required := object(), &value.List{}
	for _, f := range t.Fields {
		s := w.schema(f.Type)
		if f.HasDefault && w.err == nil {
			// A default with no JSON form, such as NaN, goes unsaid.
			if data, err := value.JSON(f.Default, w.room); err == nil {
				s, w.room = merge(s, object("default", f.Default)), w.room-len(data)
			} else if fault.Has(err, fault.LimitExceeded) {
				w.err = err
			}
		}
		properties.Set(f.Name, s)
		if f.Required() {
			required.Items = append(required.Items, f.Name)
		}
	}
	var others value.Value = false
	if t.Extra != nil {
		others = w.others(t.Extra)
	}
	return object("type", "object", "properties", properties, "required", required, "additionalProperties", others)
}

func addConstraints(s *value.Dict, t *Type) {
	if t.Kind.numeric() {
		for _, b := range t.rules.bounds {
			s.Set(b.schemaKeyword, schemaNumber(fmt.Sprint(b.limit)))
		}
		if step := t.rules.multipleOf; step != nil {
			s.Set("multipleOf", schemaNumber(fmt.Sprint(step)))
		}
	}
	c, unit := t.Constraints, lengthUnit(t.Kind)
	if c.MinLength != nil {
		s.Set("min"+unit, big.NewInt(int64(*c.MinLength)))
	}
	if c.MaxLength != nil {
		s.Set("max"+unit, big.NewInt(int64(*c.MaxLength)))
	}
	if c.Pattern != nil {
		s.Set("pattern", *c.Pattern)
	}
}

// schemaNumber returns an int or a float for a bound, which for a Decimal may be only the nearest one.
func schemaNumber(text string) value.Value {
	if n, err := value.Number(text).Value(); err == nil {
		return n
	}
	if text[0] == '-' {
		return -math.MaxFloat64
	}
	return math.MaxFloat64
}

// lengthUnit returns what follows "min" and "max" in the keywords that bound the length of a k.
func lengthUnit(k Kind) string {
	switch k {
	case KindList, KindSet, KindFrozenSet:
		return "Items"
	case KindDict:
		return "Properties"
	default:
		return "Length"
	}
}
