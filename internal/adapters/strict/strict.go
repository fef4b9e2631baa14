// Package strict fits a JSON Schema to the subset that a provider can enforce, and turns what the
// model then writes back into what the original describes.
//
// In a strict schema every object is closed and every property required. So an optional property
// becomes a nullable one, a map a list of keys and values, and a tuple an object. A schema is
// rewritten only if that can be undone without guessing; otherwise it is sent as it is. Either way
// the result only guides the model, whose reply is still validated against the original.
package strict

import (
	"encoding/json"
	"slices"
)

// A Dialect is what one kind of server accepts.
type Dialect struct {
	// constraints and formats are those that it enforces.
	constraints, formats []string
	// reshape permits maps and tuples to change shape, and other constraints to become prose.
	reshape bool
	// simplePatterns keeps only the simplest patterns, even in a schema that is not strict.
	simplePatterns bool
}

var (
	openAIConstraints = []string{
		"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems",
	}
	openAIFormats = []string{"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}

	// OpenAI enforces nothing unless the schema is strict, so any rewriting is worth it.
	OpenAI = Dialect{constraints: openAIConstraints, formats: openAIFormats, reshape: true}
	// Compatible servers often enforce more than OpenAI, strict or not, but may also pass the
	// request on to it. They get a strict schema only when that costs no shape or constraint.
	Compatible = Dialect{constraints: openAIConstraints, formats: openAIFormats, simplePatterns: true}
)

// A Schema is ready to be sent.
type Schema struct {
	JSON json.RawMessage
	// Strict reports whether JSON is in the dialect's strict subset.
	Strict bool

	undo *shape // Nil if values need no restoring.
}

// Fit returns the form in which to send the schema of an object.
func (d Dialect) Fit(schema json.RawMessage) Schema {
	parsed, _ := parse(schema)
	root, ok := parsed.(*object)
	if !ok {
		return Schema{JSON: schema}
	}
	if d.simplePatterns {
		simplifyPatterns(root)
		schema = appendJSON(nil, root)
	}
	f := newFitter(d, root)
	wire := f.document()
	if f.failed || f.changed && f.ambiguous || !f.size.fits() {
		return Schema{JSON: schema}
	}
	s := Schema{JSON: appendJSON(nil, wire), Strict: true}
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

// size counts what OpenAI limits in a strict schema.
type size struct {
	properties, depth, enumValues, characters int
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

func (s *size) fits() bool {
	return s.properties <= 5000 && s.depth <= 10 && s.enumValues <= 1000 && s.characters <= 120_000 && !s.longEnum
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
