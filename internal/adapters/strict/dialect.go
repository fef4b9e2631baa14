package strict

import (
	"regexp"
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
	// optional lets properties stay so, and acyclic rules out recursive types.
	optional, acyclic bool
	// shortLists enforces minItems only up to 1.
	shortLists bool
	// open is for a server that takes every shape as it is, but not every keyword.
	open  bool
	limit *size
}

var (
	openAIConstraints = []string{
		"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems", "pattern",
	}
	openAIFormats = []string{"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
	openAILimit   = &size{properties: 5000, depth: 10, enumValues: 1000, characters: 120_000}

	// OpenAI enforces nothing unless the schema is strict, so any rewriting is worth it.
	OpenAI = &Dialect{constraints: openAIConstraints, formats: openAIFormats, reshape: true, limit: openAILimit}
	// Azure documents a smaller subset of the same.
	Azure = &Dialect{reshape: true, limit: &size{properties: 100, depth: 5, enumValues: 500, characters: 15_000}}
	// Compatible servers often enforce more than OpenAI, strict or not, but may also pass the
	// request on to it. They get a strict schema only when that costs no shape or constraint.
	Compatible = &Dialect{constraints: openAIConstraints, formats: openAIFormats, simplePatterns: true, limit: openAILimit}
	// Anthropic counts a nullable property against a tighter limit than an optional one.
	Anthropic = &Dialect{
		constraints: []string{"minItems", "pattern"}, formats: append([]string{"uri"}, openAIFormats...),
		reshape: true, optional: true, acyclic: true, shortLists: true,
	}
	// Gemini has maps, tuples and optional properties, and few constraints.
	Gemini = &Dialect{constraints: []string{"minimum", "maximum", "minItems", "maxItems"}, formats: []string{"date-time", "date", "time"}, open: true}
)

// irregular finds a look-around, a word boundary or a back-reference, which make no grammar.
var irregular = regexp.MustCompile(`\(\?<?[=!]|\\[1-9bB]`)

func (d *Dialect) enforces(keyword string, v any) bool {
	text, _ := v.(string)
	switch {
	case keyword == "format":
		return slices.Contains(d.formats, text)
	case keyword == "pattern" && irregular.MatchString(text):
		return false
	case keyword == "minItems" && d.shortLists:
		return v == any(number("0")) || v == any(number("1"))
	default:
		return slices.Contains(d.constraints, keyword)
	}
}
