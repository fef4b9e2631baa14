package types

import (
	"cmp"
	"encoding/json"
	"math"

	"github.com/kedid/kedid/internal/engine/value"
)

// readTypes reads a schema that combines no others. Without "type", its keywords say which is meant.
func (r *schemaReader) readTypes(s *value.Dict, at place) *Type {
	var names []value.Value
	switch declared, ok := s.Get("type"); {
	case is[*value.List](declared):
		names = r.alternatives(s, at, "type")
	case ok:
		names = append(names, declared)
	default:
		for _, group := range typeKeywords {
			if has(s, group.keywords...) {
				names = append(names, group.name)
			}
		}
		if names == nil {
			return Any
		}
	}
	members := make([]*Type, len(names))
	for i, name := range names {
		if r.spend(stepsPerKeyword) {
			members[i] = r.readType(name, s, at)
		} else {
			members[i] = Any
		}
	}
	return r.unite(members)
}

func (r *schemaReader) readType(name value.Value, s *value.Dict, at place) *Type {
	switch name {
	case "null":
		return None
	case "boolean":
		return Bool
	case "integer":
		return r.readNumber(Int, s, at)
	case "number":
		return r.readNumber(Float, s, at)
	case "string":
		return r.readString(s, at)
	case "array":
		return r.readArray(s, at)
	case "object":
		return r.readObject(s, at)
	default:
		return r.fail(at, `"type" cannot be %s`, describeJSON(name))
	}
}

func (r *schemaReader) constrain(t *Type, c Constraints, at place, keyword string) *Type {
	constrained, err := Constrain(t, c)
	if err != nil {
		return r.fail(at, "%q: %v", keyword, err)
	}
	return constrained
}

func (r *schemaReader) readNumber(t *Type, s *value.Dict, at place) *Type {
	for i := range relations {
		keyword, relation := relations[i].schemaKeyword, i
		if i%2 == 1 {
			if flag, _ := s.Get(keyword); is[bool](flag) {
				continue
			}
		} else if flag, _ := s.Get(relations[i+1].schemaKeyword); flag == true {
			relation++ // in draft 4, exclusiveMinimum is a flag on minimum
		}
		if n, ok := get[value.Number](r, s, at, keyword); ok {
			var c Constraints
			*c.limits()[relation] = json.RawMessage(n)
			t = r.constrain(t, c, at, keyword)
		}
	}
	if n, ok := get[value.Number](r, s, at, "multipleOf"); ok {
		t = r.constrain(t, Constraints{MultipleOf: json.RawMessage(n)}, at, "multipleOf")
	}
	if t.Kind == KindFloat {
		// JSON has no infinity, so the owner of a schema could not be sent one.
		t = r.constrain(t, Constraints{AllowInfNaN: new(false)}, at, "type")
	}
	return t
}

func (r *schemaReader) readLengths(t *Type, s *value.Dict, at place) *Type {
	unit := lengthUnit(t.Kind)
	for _, end := range []string{"min", "max"} {
		n, ok := get[value.Number](r, s, at, end+unit)
		if !ok {
			continue
		}
		whole, ok := wholeNumber(n)
		if !ok {
			return r.fail(at, "%q cannot be %s", end+unit, describeJSON(n))
		}
		length := int(min(whole.Int64(), math.MaxInt))
		c := Constraints{MinLength: &length}
		if end == "max" {
			c = Constraints{MaxLength: &length}
		}
		t = r.constrain(t, c, at, end+unit)
	}
	return t
}

func (r *schemaReader) readString(s *value.Dict, at place) *Type {
	t := Str
	if format, ok := get[string](r, s, at, "format"); ok {
		if typed, ok := formats[format]; ok && !has(s, "pattern", "minLength", "maxLength") {
			return typed
		}
		// It stays text, as these keywords are about its spelling.
		t = &Type{Kind: KindStr, Name: Str.Name, format: format}
	}
	t = r.readLengths(t, s, at)
	if source, ok := get[string](r, s, at, "pattern"); ok {
		t = r.withPattern(t, source, at, "pattern")
	}
	return t
}

func (r *schemaReader) withPattern(t *Type, source string, at place, keyword string) *Type {
	if !r.spend(stepsPerKeyword * len(source)) {
		return Any
	}
	patterns, err := newPatterns(source)
	if err != nil {
		return r.fail(at, "%q cannot be used: %v", keyword, err)
	}
	matched := *t
	matched.Constraints.Pattern, matched.rules = &source, &rules{patterns: patterns}
	return &matched
}

// readOr reads the schema under keyword, if there is one.
func (r *schemaReader) readOr(absent *Type, s *value.Dict, at place, keyword string) *Type {
	if schema, ok := s.Get(keyword); ok {
		return r.read(schema, at.child(keyword))
	}
	return absent
}

func (r *schemaReader) readArray(s *value.Dict, at place) *Type {
	if items, _ := s.Get("items"); is[*value.List](items) {
		return r.fail(at, `"items" is not supported as a list of schemas`)
	}
	t := NewList(r.readOr(Any, s, at, "items"))
	if unique, _ := get[bool](r, s, at, "uniqueItems"); unique {
		if t.Elem.some(func(t *Type) bool { return !r.spend(stepsPerKey) || t.Elem != nil || t.Shape != nil }) {
			return r.fail(at, `"uniqueItems" is not supported for arrays of arrays or objects`)
		}
		t = NewSet(t.Elem)
	}
	return r.readLengths(t, s, at)
}

// A pendingRecord is a record whose fields are yet to be read.
type pendingRecord struct {
	*Shape
	schema *value.Dict
	at     place
}

func (r *schemaReader) readObject(s *value.Dict, at place) *Type {
	properties, _ := get[*value.Dict](r, s, at, "properties")
	required, _ := get[*value.List](r, s, at, "required")
	others, explicit := s.Get("additionalProperties")
	declares := properties.Len() > 0 || required != nil && len(required.Items) > 0
	for _, keyword := range []string{"patternProperties", "propertyNames", "minProperties", "maxProperties"} {
		switch {
		case !has(s, keyword):
		case declares:
			return r.fail(at, "%q is not supported on an object that declares properties", keyword)
		default:
			return r.readDict(s, at)
		}
	}
	if !declares && others != false && (!at.top || explicit && properties == nil) {
		return r.readDict(s, at)
	}
	name := at.name
	if title, _ := get[string](r, s, at, "title"); !at.top {
		name = cmp.Or(title, name)
	}
	record := NewRecord(name)
	record.Closed = others == false
	if !explicit && !declares && properties == nil {
		record.Extra = Any
	}
	r.records = append(r.records, pendingRecord{record.Shape, s, at})
	return record
}

func (r *schemaReader) readDict(s *value.Dict, at place) *Type {
	key, elem := Str, r.readOr(Any, s, at, "additionalProperties")
	if names, ok := s.Get("propertyNames"); ok {
		if key = r.read(names, at.child("propertyNames")); key.Kind == KindAny {
			key = Str
		}
	}
	// Pydantic writes a dict whose keys have a pattern this way, and means no other key to be allowed.
	patterns, _ := get[*value.Dict](r, s, at, "patternProperties")
	for source, schema := range patterns.All() {
		if patterns.Len() > 1 || key.Kind != KindStr || key.Constraints.Pattern != nil || elem != Any && elem != never {
			return r.fail(at, `"patternProperties" is supported only with one pattern, which all keys must match`)
		}
		key = r.withPattern(key, source.(string), at, "patternProperties")
		elem = r.read(schema, at.child("patternProperties").child(source.(string)))
	}
	return r.readLengths(NewDict(key, elem), s, at)
}

func (r *schemaReader) readFields(record pendingRecord) {
	s, at := record.schema, record.at
	if !record.Closed {
		record.Extra = r.readOr(record.Extra, s, at, "additionalProperties")
	}
	required := &value.Set{}
	if names, ok := get[*value.List](r, s, at, "required"); ok && r.spend(stepsPerKeyword*len(names.Items)) {
		for _, name := range names.Items {
			if !is[string](name) {
				r.fail(at, `"required" cannot list %s`, describeJSON(name))
				return
			}
			required.Add(name)
		}
	}
	properties, _ := get[*value.Dict](r, s, at, "properties")
	r.spend(stepsPerKeyword * properties.Len())
	for name, schema := range properties.All() {
		there := at.child("properties").child(name.(string))
		there.name = there.key
		record.Fields = append(record.Fields, Field{Name: there.key, Type: r.read(schema, there), Optional: !required.Has(name)})
	}
	for name := range required.All() {
		if _, declared := properties.Get(name); !declared {
			if record.Closed {
				r.fail(at, `"required" lists %s, which "additionalProperties" forbids`, sample(name, true))
			}
			record.Fields = append(record.Fields, Field{Name: name.(string), Type: cmp.Or(record.Extra, Any)})
		}
	}
}

// readDefaults passes over a default that breaks its type, such as null for a string. The field is then
// left out when not given, and the owner of the schema applies the default itself.
func (r *schemaReader) readDefaults(record pendingRecord) {
	properties, _ := get[*value.Dict](r, record.schema, record.at, "properties")
	for i, f := range record.Fields {
		schema, _ := properties.Get(f.Name)
		s, _ := schema.(*value.Dict)
		if written, ok := s.Get("default"); ok && f.Optional {
			if result := r.value(written, f.Type); !result.failed() {
				record.Fields[i] = Field{Name: f.Name, Type: f.Type, Default: result.value, HasDefault: true}
			}
		}
	}
}
