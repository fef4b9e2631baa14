package strict

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const (
	anything   = "a value of any type"
	openRecord = "a record with undeclared properties"
)

// A fitter rewrites one document. After a failure it carries on with placeholders, to be discarded.
type fitter struct {
	dialect   *Dialect
	root      *object
	shapes    map[*object]*shape
	layouts   map[*object]*layout
	steps     int // Spent on following unions and references.
	size      size
	described map[string]bool

	failed    string // What has no strict form.
	changed   bool   // Some value will need restoring.
	ambiguous bool   // Some union has alternatives that look alike.
}

func newFitter(d *Dialect, root *object) *fitter {
	return &fitter{dialect: d, root: root, shapes: map[*object]*shape{}, layouts: map[*object]*layout{}, described: map[string]bool{}}
}

func (f *fitter) fail(what string) *object {
	f.failed = cmp.Or(f.failed, what)
	return newObject()
}

func (f *fitter) document() *object {
	f.shapeOf(f.root)
	wire := f.schema(f.root, 0)
	if member[string](wire, "type") != "object" {
		return f.fail("a root that is not a record")
	}
	if defs := member[*object](f.root, "$defs"); defs != nil {
		fitted := newObject()
		for _, name := range defs.names {
			f.size.characters += len(name)
			fitted.set(name, f.schema(defs.values[name], 1))
		}
		wire.set("$defs", fitted)
	}
	return wire
}

// schema rewrites v, which lies within depth objects and arrays.
func (f *fitter) schema(v any, depth int) *object {
	s, ok := v.(*object)
	if !ok || f.failed != "" {
		return f.fail(anything)
	}
	f.size.depth = max(f.size.depth, depth)

	var wire *object
	var read []string // The keywords that gave wire its structure.
	switch union, options := unionOf(s); {
	case s.has("$ref"):
		f.target(s)
		wire, read = newObject("$ref", s.values["$ref"]), []string{"$ref"}
	case options != nil:
		fitted := make([]any, len(options))
		for i, option := range options {
			fitted[i] = f.schema(option, depth)
		}
		f.size.unions++
		wire, read = newObject("anyOf", fitted), []string{union, "discriminator"}
	case hasType(s, "object") && hasType(s, "array"):
		return f.fail("a value that is either an object or a list")
	case hasType(s, "object") && s.has("properties"):
		wire, read = f.record(s, depth+1), []string{"type", "properties", "required", "additionalProperties"}
	case hasType(s, "object"):
		wire, read = f.pairs(s, depth+2), []string{"type", "additionalProperties", "propertyNames"}
	case hasType(s, "array") && s.has("prefixItems"):
		wire, read = f.tuple(s, depth+1), []string{"type", "prefixItems", "items", "minItems", "maxItems"}
	case hasType(s, "array"):
		f.layoutOf(s).item = f.shapeOf(s.values["items"])
		wire, read = newObject("type", s.values["type"], "items", f.schema(s.values["items"], depth+1)), []string{"type", "items"}
	default:
		wire, read = f.scalar(s), []string{"type", "enum", "const"}
	}
	return f.annotate(wire, s, read)
}

// unionOf returns the keyword under which s lists alternatives, and those.
func unionOf(s *object) (keyword string, options []any) {
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		if options := member[[]any](s, keyword); len(options) == 1 || len(options) > 1 && keyword != "allOf" {
			return keyword, options
		}
	}
	return "", nil
}

// target returns the schema that s refers to.
func (f *fitter) target(s *object) *object {
	if target := resolve(f.root, s); target != nil {
		return target
	}
	return f.fail("a reference outside $defs")
}

func (f *fitter) scalar(s *object) *object {
	types := typesOf(s)
	if len(types) == 0 {
		return f.fail(anything)
	}
	wire := newObject("type", types)
	if len(types) == 1 {
		wire.set("type", types[0])
	} else {
		f.size.unions++
	}
	if values := enumOf(s); values != nil {
		f.size.addEnum(values)
		wire.set("enum", values)
	}
	return wire
}

func (f *fitter) record(s *object, depth int) *object {
	properties := member[*object](s, "properties")
	if extra, ok := s.values["additionalProperties"]; properties == nil || ok && extra != any(false) {
		return f.fail(openRecord)
	}
	required := map[string]bool{}
	for _, v := range member[[]any](s, "required") {
		name, _ := v.(string)
		required[name] = true
		if !properties.has(name) {
			return f.fail(openRecord)
		}
	}
	l, fitted := f.layoutOf(s), newObject()
	for _, name := range properties.names {
		shape, wire := f.shapeOf(properties.values[name]), f.schema(properties.values[name], depth)
		// Where null is a value of its own, it cannot also stand for absence.
		omissible := !required[name] && !shape.nullable && !f.dialect.optional
		if omissible {
			f.changed = true
			wire = nullable(wire)
		}
		l.fields[name] = field{shape, omissible}
		fitted.set(name, wire)
	}
	wire := f.closed(s.values["type"], fitted)
	if f.dialect.optional {
		f.size.optional += len(properties.names) - len(required)
		wire.set("required", append([]any{}, member[[]any](s, "required")...))
	}
	return wire
}

// nullable keeps the description outermost, where a model looks for it.
func nullable(wire *object) *object {
	inner, outer := newObject(), newObject()
	outer.set("anyOf", []any{inner, newObject("type", "null")})
	for _, name := range wire.names {
		if name == "description" {
			outer.set(name, wire.values[name])
		} else {
			inner.set(name, wire.values[name])
		}
	}
	return outer
}

func (f *fitter) pairs(s *object, depth int) *object {
	if !f.dialect.reshape || len(typesOf(s)) > 1 {
		return f.fail("a map that may be something else")
	}
	f.changed = true
	key := newObject("type", "string")
	if names := member[*object](s, "propertyNames"); names != nil {
		if names.has("$ref") || names.has("anyOf") {
			key = names
		}
		for _, name := range names.names {
			key.set(name, names.values[name])
		}
	}
	values := s.values["additionalProperties"]
	f.layoutOf(s).item = f.shapeOf(values)
	pair := newObject("key", f.schema(key, depth), "value", f.schema(values, depth))
	return newObject("type", "array", "items", f.closed("object", pair))
}

func (f *fitter) tuple(s *object, depth int) *object {
	items := member[[]any](s, "prefixItems")
	length := number(strconv.Itoa(len(items)))
	bounded := member[number](s, "maxItems") == length || s.values["items"] == any(false)
	if !f.dialect.reshape || len(typesOf(s)) > 1 || !bounded || member[number](s, "minItems") != length {
		return f.fail("a tuple of no fixed length")
	}
	f.changed = true
	l, fitted := f.layoutOf(s), newObject()
	for i, item := range items {
		l.fields[strconv.Itoa(i)] = field{shape: f.shapeOf(item)}
		fitted.set(strconv.Itoa(i), f.schema(item, depth))
	}
	return f.closed("object", fitted)
}

// closed returns the schema of an object with exactly these properties.
func (f *fitter) closed(types any, properties *object) *object {
	required := []any{}
	for _, name := range properties.names {
		required = append(required, name)
		f.size.properties++
		f.size.characters += len(name)
	}
	return newObject("type", types, "properties", properties, "required", required, "additionalProperties", false)
}

// annotate gives wire the keywords of s that have not been read: as they are if the dialect
// enforces them, and otherwise in the description.
func (f *fitter) annotate(wire, s *object, read []string) *object {
	var notes []string
	if description := member[string](s, "description"); description != "" {
		notes = append(notes, description)
	}
	for _, name := range s.names {
		v := s.values[name]
		switch {
		case slices.Contains(read, name), slices.Contains(ignored, name), name == "$defs" && s == f.root:
		case slices.Contains(structural, name):
			return f.fail("the keyword " + name)
		case wire.has("type") && f.dialect.enforces(name, v):
			wire.set(name, v)
		case slices.Contains(annotations, name):
			notes = append(notes, note(name, v))
		case f.dialect.reshape:
			notes, f.described[name] = append(notes, note(name, v)), true
		default:
			return f.fail("the keyword " + name)
		}
	}
	if notes != nil {
		if wire.has("$ref") {
			f.size.unions++
			wire = newObject("anyOf", []any{wire}) // A reference may have no siblings.
		}
		wire.set("description", strings.Join(notes, " "))
	}
	return wire
}

// note puts a keyword in words.
func note(keyword string, v any) string {
	if pattern, ok := v.(string); ok && keyword == "pattern" {
		return "(pattern: " + pattern + ")"
	}
	return "(" + keyword + ": " + string(appendJSON(nil, v)) + ")"
}

var (
	ignored     = []string{"description", "title", "$schema", "$comment"}
	annotations = []string{"default", "examples", "deprecated"}
	structural  = []string{
		"$ref", "$defs", "$id", "definitions", "anyOf", "oneOf", "allOf", "not", "if", "then", "else", "enum", "const",
		"properties", "patternProperties", "additionalProperties", "unevaluatedProperties", "required",
		"dependentSchemas", "items", "prefixItems", "contains", "unevaluatedItems",
	}
)
