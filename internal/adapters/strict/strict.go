// Package strict fits a JSON Schema to the subset that a provider can enforce, and turns what the
// model then writes back into what the original describes.
//
// In a strict schema every object is closed, and for OpenAI every property required. So an optional
// property becomes a nullable one, a map a list of keys and values, and a tuple an object. A schema is
// rewritten only if that can be undone without guessing; otherwise it is sent as it is. Either way
// the result only guides the model, whose reply is still validated against the original.
package strict

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// A Schema is ready to be sent.
type Schema struct {
	JSON json.RawMessage
	// Strict reports whether JSON is in the dialect's strict subset. If not, Why may say what in
	// the original kept it out.
	Strict bool
	Why    string
	// Described lists the constraints that were put in words, by keyword.
	Described []string
	// Optional and Unions count what Anthropic limits over a whole request.
	Optional, Unions int

	undo *shape // Nil if values need no restoring.
}

// Fit returns the form in which to send the schema of an object.
func (d *Dialect) Fit(schema json.RawMessage) Schema {
	parsed, _ := parse(schema)
	root, ok := parsed.(*object)
	if !ok {
		return Schema{JSON: schema}
	}
	if d.open {
		return d.prune(root)
	}
	var described []string
	if d.simplePatterns {
		if simplifyPatterns(root) {
			described = []string{"pattern"}
		}
		schema = appendJSON(nil, root)
	}
	f := newFitter(d, root)
	wire := f.document()
	switch {
	case f.failed != "":
	case f.changed && f.ambiguous:
		f.fail("a union whose alternatives look alike")
	case d.acyclic && len(loops(root)) > 0:
		f.fail("a recursive type")
	case d.limit != nil:
		f.failed = f.size.over(d.limit)
	}
	if f.failed != "" {
		if !d.reshape {
			f.failed = "" // Such a server may well enforce it as it is.
		}
		return Schema{JSON: schema, Why: f.failed, Described: described}
	}
	s := Schema{
		JSON: appendJSON(nil, wire), Strict: true, Described: append(described, slices.Sorted(maps.Keys(f.described))...),
		Optional: f.size.optional, Unions: f.size.unions,
	}
	if f.changed {
		s.undo = f.shapes[root]
	}
	return s
}

// Restore turns text that follows s.JSON into text that follows the original. Whatever does not
// follow s.JSON stays as it is, for validation to judge.
func (s Schema) Restore(text string) string {
	if s.undo == nil {
		return text
	}
	v, err := parse([]byte(text))
	if err != nil {
		return text
	}
	return string(appendJSON(nil, s.undo.restore(v)))
}

// size counts what providers limit in a strict schema.
type size struct {
	properties, depth, enumValues, characters int
	optional, unions                          int
	longEnum                                  bool
}

func (s *size) addEnum(values []any) {
	characters := 0
	for _, v := range values {
		text, _ := v.(string)
		characters += len(text)
	}
	s.enumValues += len(values)
	s.characters += characters
	s.longEnum = s.longEnum || len(values) > 250 && characters > 15_000
}

// over names a limit that s passes, if any.
func (s *size) over(limit *size) string {
	switch {
	case s.properties > limit.properties:
		return fmt.Sprintf("over %d properties", limit.properties)
	case s.depth > limit.depth:
		return fmt.Sprintf("over %d levels", limit.depth)
	case s.enumValues > limit.enumValues:
		return fmt.Sprintf("over %d listed values", limit.enumValues)
	case s.characters > limit.characters, s.longEnum:
		return "too much text in names and listed values"
	default:
		return ""
	}
}

// typesOf returns the names under a schema's "type", or else those of the values that it lists.
func typesOf(schema *object) []any {
	switch t := schema.values["type"].(type) {
	case string:
		return []any{t}
	case []any:
		return t
	}
	var types []any
	for _, v := range enumOf(schema) {
		if name := typeName(v); !slices.Contains(types, any(name)) {
			types = append(types, name)
		}
	}
	return types
}

func hasType(schema *object, name string) bool {
	return slices.ContainsFunc(typesOf(schema), func(t any) bool { s, _ := t.(string); return s == name })
}

func enumOf(schema *object) []any {
	if schema.has("const") {
		return []any{schema.values["const"]}
	}
	return member[[]any](schema, "enum")
}

func typeName(v any) string {
	switch v.(type) {
	case *object:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case number:
		return "number"
	case bool:
		return "boolean"
	default:
		return "null"
	}
}
