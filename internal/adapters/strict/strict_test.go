package strict

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// holding returns the schema of an object whose one property, x, is required.
func holding(x string) string {
	return `{"type":"object","properties":{"x":` + x + `},"required":["x"],"additionalProperties":false}`
}

const (
	integer   = `{"type":"integer"}`
	intMap    = `{"type":"object","additionalProperties":{"type":"integer"}}`
	intPair   = `{"type":"array","prefixItems":[{"type":"integer"},{"type":"string"}],"minItems":2,"maxItems":2}`
	optionalA = `{"type":"object","properties":{"a":{"type":"integer"}}}`
)

func TestFit(t *testing.T) {
	tests := []struct{ name, schema, want string }{
		{
			"order and large bounds are kept",
			`{"type":"object","properties":{"z":{"type":"integer","maximum":9007199254740993},"a":{"type":"string"}},"required":["a","z"]}`,
			`{"type":"object","properties":{"z":{"type":"integer","maximum":9007199254740993},"a":{"type":"string"}},"required":["z","a"],"additionalProperties":false}`,
		},
		{"no parameters", `{"type":"object","properties":{}}`, `{"type":"object","properties":{},"required":[],"additionalProperties":false}`},
		{
			"optional becomes nullable",
			`{"type":"object","properties":{"x":{"type":"integer","default":3,"description":"Size."}}}`,
			holding(`{"anyOf":[{"type":"integer"},{"type":"null"}],"description":"Size. (default: 3)"}`),
		},
		{
			"oneOf and const",
			holding(`{"oneOf":[{"const":"a"},{"const":2}]}`),
			holding(`{"anyOf":[{"type":"string","enum":["a"]},{"type":"number","enum":[2]}]}`),
		},
		{
			"what is not enforced is described",
			holding(`{"type":"string","minLength":2,"format":"uri","pattern":"a(?=b)"}`),
			holding(`{"type":"string","description":"(minLength: 2) (format: \"uri\") (pattern: a(?=b))"}`),
		},
		{
			"a reference has no siblings",
			holding(`{"$ref":"#","description":"Next."}`),
			holding(`{"anyOf":[{"$ref":"#"}],"description":"Next."}`),
		},
		{
			"map", holding(intMap),
			holding(`{"type":"array","items":{"type":"object","properties":{"key":{"type":"string"},"value":{"type":"integer"}},"required":["key","value"],"additionalProperties":false}}`),
		},
		{
			"tuple", holding(intPair),
			holding(`{"type":"object","properties":{"0":{"type":"integer"},"1":{"type":"string"}},"required":["0","1"],"additionalProperties":false}`),
		},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			got := OpenAI.Fit([]byte(tt.schema))
			if !got.Strict || string(got.JSON) != tt.want {
				t.Errorf("strict: %v\n got %s\nwant %s", got.Strict, got.JSON, tt.want)
			}
		})
	}
}

func TestNoStrictForm(t *testing.T) {
	var fanOut, wide, values []string
	for i := range 60 {
		fanOut = append(fanOut, fmt.Sprintf(`"d%d":{"anyOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1))
	}
	for i := range 5001 {
		wide = append(wide, fmt.Sprintf(`"p%d":%s`, i, integer))
		values = append(values, fmt.Sprint(i))
	}
	deep := integer
	for range 11 {
		deep = holding(deep)
	}
	withDefs := func(defs string) string {
		return `{"type":"object","properties":{"x":{"$ref":"#/$defs/d0"}},"$defs":{` + defs + `}}`
	}
	everywhere := map[string]string{
		"not JSON":               `{`,
		"any value":              holding(`{}`),
		"true":                   holding(`true`),
		"map of anything":        holding(`{"type":"object"}`),
		"list of anything":       holding(`{"type":"array"}`),
		"open record":            `{"type":"object","properties":{},"additionalProperties":true}`,
		"map at the root":        intMap,
		"union at the root":      `{"anyOf":[` + optionalA + `,` + holding(integer) + `]}`,
		"negation":               holding(`{"type":"integer","not":{"const":3}}`),
		"intersection":           holding(`{"allOf":[` + integer + `,` + integer + `]}`),
		"open tuple":             holding(`{"type":"array","prefixItems":[` + integer + `]}`),
		"map or list":            holding(`{"anyOf":[` + intMap + `,{"type":"array","items":` + integer + `}]}`),
		"records that are alike": holding(`{"anyOf":[` + optionalA + `,{"type":"object","properties":{"a":{"type":"null"}},"required":["a"]}]}`),
		"remote reference":       holding(`{"$ref":"other.json"}`),
		"reference to itself":    withDefs(`"d0":{"$ref":"#/$defs/d0"}`),
		"exponential unions":     withDefs(strings.Join(fanOut, ",") + `,"d60":` + integer),
		"too deep":               deep,
		"too many properties":    `{"type":"object","properties":{` + strings.Join(wide, ",") + `}}`,
		"too many values":        holding(`{"enum":[` + strings.Join(values, ",") + `]}`),
		"odd keywords":           holding(`{"type":[[],"object"],"properties":3,"required":[{}]}`),
	}
	check := func(d *Dialect, name, schema string) {
		if got := d.Fit([]byte(schema)); got.Strict || string(got.JSON) != schema {
			t.Errorf("%s: got strict %v, %.300s", name, got.Strict, got.JSON)
		}
	}
	for name, schema := range everywhere {
		check(OpenAI, name, schema)
		check(Compatible, name, schema)
		for _, d := range []*Dialect{Azure, Anthropic, Gemini} {
			if got := d.Fit([]byte(schema)); json.Valid([]byte(schema)) && !json.Valid(got.JSON) {
				t.Errorf("%s: got %.300s", name, got.JSON)
			}
		}
	}
	check(Compatible, "map", holding(intMap))
	check(Compatible, "tuple", holding(intPair))
	check(Compatible, "length", holding(`{"type":"string","minLength":2}`))
}

func TestCompatiblePatterns(t *testing.T) {
	for pattern, want := range map[string]string{
		`^[A-Z]{3}$`:         `"pattern":"^[A-Z]{3}$"`,
		`^(?:A|B)-\\d+\\.x$`: `"pattern":"^(A|B)-[0-9]+\\.x$"`,
		`[A-Z]{3}`:           `"description":"(pattern: [A-Z]{3})"`,
		`^a\\$`:              `"description":"(pattern: ^a\\$)"`,
		`^.+$`:               `"description":"(pattern: ^.+$)"`,
		`^[^a]\\w$`:          `"description":"(pattern: ^[^a]\\w$)"`,
		`^(?i)abc$`:          `"description":"(pattern: ^(?i)abc$)"`,
	} {
		// Within a map, so that the schema is not strict.
		within := func(keyword string) string {
			return holding(`{"type":"object","additionalProperties":{"type":"string",` + keyword + `}}`)
		}
		if got := Compatible.Fit([]byte(within(`"pattern":"` + pattern + `"`))); string(got.JSON) != within(want) {
			t.Errorf("%s: got %s, want %s", pattern, got.JSON, want)
		}
	}
}

func TestRestore(t *testing.T) {
	tree := `{"type":"object","properties":{"n":{"type":"integer"},"kids":{"type":"array","items":{"$ref":"#"}}},"required":["kids"]}`
	tests := []struct{ name, schema, wire, want string }{
		{"null is absence", optionalA, `{"a":null}`, `{}`},
		{"null is a value", `{"type":"object","properties":{"a":{"type":["integer","null"]},"b":` + integer + `}}`, `{"a":null,"b":null}`, `{"a":null}`},
		{"a required null stays wrong", tree, `{"n":null,"kids":null}`, `{"kids":null}`},
		{"recursion", tree, `{"n":1,"kids":[{"n":null,"kids":[]}]}`, `{"n":1,"kids":[{"kids":[]}]}`},
		{"numbers as written", tree, `{"n":9007199254740993,"kids":[1.50e400]}`, `{"n":9007199254740993,"kids":[1.50e400]}`},
		{"undeclared keys stay", optionalA, `{"b":null,"a":null}`, `{"b":null}`},
		{"a bad item stays in its list", tree, `{"n":1,"kids":[7,{"n":null,"kids":[]}]}`, `{"n":1,"kids":[7,{"kids":[]}]}`},
		{"repeated key of a map", holding(intMap), `{"x":[{"key":"a","value":1},{"key":"a","value":2}]}`, ""},
		{"broken pair", holding(intMap), `{"x":[{"key":"a","value":1},{"key":"b"}]}`, ""},
		{"short tuple", holding(intPair), `{"x":{"0":1}}`, ""},
		{"repeated name", optionalA, `{"a":1,"a":null}`, ""},
		{"not JSON", optionalA, `{"a":null`, ""},
		{"text after", optionalA, `{"a":null} and so on`, ""},
		{"too deep to read", optionalA, strings.Repeat("[", 1<<20), ""},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			if tt.want == "" {
				tt.want = tt.wire
			}
			fitted := OpenAI.Fit([]byte(tt.schema))
			if got := fitted.Restore(tt.wire); !fitted.Strict || got != tt.want {
				t.Errorf("strict: %v\n got %.200s\nwant %.200s", fitted.Strict, got, tt.want)
			}
		})
	}
}

// A sample is a schema with one of its values, as the program has it and as the model writes it.
type sample struct{ schema, value, wire string }

func randomSample(r *rand.Rand, depth int) sample {
	if depth == 0 {
		return []sample{
			{integer, "9007199254740993", "9007199254740993"},
			{`{"type":"string"}`, `"é\n"`, `"é\n"`},
		}[r.IntN(2)]
	}
	a, b := randomSample(r, r.IntN(depth)), randomSample(r, r.IntN(depth))
	f, key := fmt.Sprintf, fmt.Sprint("k", r.IntN(3))
	return []sample{
		{f(`{"type":"array","items":%s}`, a.schema), f("[%s,%[1]s]", a.value), f("[%s,%[1]s]", a.wire)},
		{f(`{"type":"object","additionalProperties":%s}`, a.schema), f(`{"k":%s}`, a.value), f(`[{"key":"k","value":%s}]`, a.wire)},
		{f(`{"type":"object","additionalProperties":%s}`, a.schema), `{}`, `[]`},
		{
			f(`{"type":"array","prefixItems":[%s,%s],"minItems":2,"maxItems":2}`, a.schema, b.schema),
			f("[%s,%s]", a.value, b.value), f(`{"0":%s,"1":%s}`, a.wire, b.wire),
		},
		{
			f(`{"type":"object","properties":{%q:%s,"gone":%s}}`, key, a.schema, b.schema),
			f(`{%q:%s}`, key, a.value), f(`{%q:%s,"gone":null}`, key, a.wire),
		},
		{f(`{"anyOf":[%s,%s]}`, a.schema, b.schema), a.value, a.wire},
		{f(`{"oneOf":[%s,%s]}`, a.schema, b.schema), b.value, b.wire},
	}[r.IntN(7)]
}

// For Anthropic an optional property stays so, and Gemini's values need no restoring at all.
func TestRoundTripInOtherDialects(t *testing.T) {
	r, fitted := rand.New(rand.NewPCG(3, 4)), 0
	for range 1000 {
		s := randomSample(r, 4)
		want := `{"x":` + s.value + `}`
		if got := Gemini.Fit([]byte(holding(s.schema))); !got.Strict || got.Restore(want) != want || strings.Contains(string(got.JSON), "oneOf") {
			t.Fatalf("for Gemini, %s became %+v", s.schema, got)
		}
		if got := Anthropic.Fit([]byte(holding(s.schema))); got.Strict {
			fitted++
			if diff := cmp.Diff(want, got.Restore(`{"x":`+strings.ReplaceAll(s.wire, `,"gone":null`, "")+`}`)); diff != "" {
				t.Fatalf("%s (-want +got):\n%s", s.schema, diff)
			}
		}
	}
	if fitted < 600 {
		t.Errorf("only %d of 1000 schemas had a strict form", fitted)
	}
}

func TestRoundTrip(t *testing.T) {
	r, fitted := rand.New(rand.NewPCG(1, 2)), 0
	for range 2000 {
		s := randomSample(r, 4)
		got := OpenAI.Fit([]byte(holding(s.schema)))
		if !got.Strict {
			continue
		}
		fitted++
		if diff := cmp.Diff(`{"x":`+s.value+`}`, got.Restore(`{"x":`+s.wire+`}`)); diff != "" {
			t.Fatalf("%s (-want +got):\n%s", s.schema, diff)
		}
		if again := OpenAI.Fit(got.JSON); again.undo != nil || string(again.JSON) != string(got.JSON) {
			t.Fatalf("%s is not strict, as it fits to %s", got.JSON, again.JSON)
		}
	}
	if fitted < 1500 {
		t.Errorf("only %d of 2000 schemas had a strict form", fitted)
	}
}
