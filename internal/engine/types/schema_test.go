package types_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/types"
)

func TestSchema(t *testing.T) {
	point := types.NewRecord("Point", field("y", types.Int), types.Field{Name: "x", Type: types.Int, Default: parse("0"), HasDefault: true})
	const pointSchema = `{"type":"object","properties":{"y":{"type":"integer"},"x":{"type":"integer","default":0}},"required":["y"],"additionalProperties":false`
	node := types.NewRecord("A node")
	node.Fields = []types.Field{field("kids", types.NewList(node))}
	const nodeSchema = `{"type":"object","properties":{"kids":{"type":"array","items":{"$ref":"#/$defs/A_node"}}},"required":["kids"],"additionalProperties":false`
	for _, test := range []struct {
		t    *types.Type
		want string
	}{
		{types.Any, `{}`},
		{types.DateTime, `{"type":"string","format":"date-time"}`},
		{types.FileURL, `{"type":"string","format":"uri"}`},
		{types.NewLiteral("a"), `{"type":"string","enum":["a"]}`},
		{types.NewLiteral("a", nil), `{"enum":["a",null]}`},
		{types.Describe(narrow(types.Int, `{"ge":1,"lt":9007199254740993,"multiple_of":2,"strict":true}`), "Deck"), `{"type":"integer","minimum":1,"exclusiveMaximum":9007199254740993,"multipleOf":2,"description":"Deck"}`},
		{narrow(types.NewUnion(types.Float, types.None), `{"gt":0,"le":0.5}`), `{"anyOf":[{"type":"number","exclusiveMinimum":0,"maximum":0.5},{"type":"null"}]}`},
		{narrow(types.Decimal, `{"ge":"0.50","max_digits":3}`), `{"anyOf":[{"type":"number","minimum":0.5},{"type":"string"}]}`},
		{narrow(types.Date, `{"ge":"2031-03-04"}`), `{"type":"string","format":"date","description":"Must be at least 2031-03-04."}`},
		{narrow(types.Str, `{"min_length":1,"pattern":"^\\d"}`), `{"type":"string","minLength":1,"pattern":"^\\d"}`},
		{narrow(types.NewSet(types.Bool), `{"max_length":2}`), `{"type":"array","items":{"type":"boolean"},"uniqueItems":true,"maxItems":2}`},
		{narrow(types.NewDict(types.Str, types.Any), `{"min_length":1}`), `{"type":"object","additionalProperties":true,"minProperties":1}`},
		{types.NewDict(types.UUID, types.None), `{"type":"object","additionalProperties":{"type":"null"},"propertyNames":{"type":"string","format":"uuid"}}`},
		{types.NewUnion(types.Describe(point, "Here"), point), `{"anyOf":[` + pointSchema + `,"description":"Here"},` + pointSchema + `}]}`},
		{node, nodeSchema + `,"$defs":{"A_node":` + nodeSchema + `}}}`},
		{types.NewList(node), `{"type":"array","items":{"$ref":"#/$defs/A_node"},"$defs":{"A_node":` + nodeSchema + `}}}`},
		{
			types.NewRecord("R", types.Field{Name: "f", Type: types.Float, Default: math.Inf(1), HasDefault: true}, types.Field{Name: "o", Type: types.Any, Optional: true}),
			`{"type":"object","properties":{"f":{"type":"number"},"o":{}},"required":[],"additionalProperties":false}`,
		},
	} {
		if got := string(must(types.Schema(test.t))); got != test.want {
			t.Errorf("schema of %s\n got %s\nwant %s", test.t, got, test.want)
		}
	}
}

func TestSchemaKeepsNamesakesApart(t *testing.T) {
	a, b := types.NewRecord("N"), types.NewRecord("N")
	a.Fields = []types.Field{field("a", types.NewList(a)), field("b", b)}
	b.Fields = []types.Field{field("b", types.NewUnion(b, types.None))}
	back := must(types.FromSchema("N", must(types.Schema(a)), nesting))
	if got := decoded(t, `{"a":[{"a":[],"b":{"b":null}}],"b":{"b":{"b":null}}}`, back, types.Strict); agrees(got, "!") {
		t.Error(got)
	}
}

func TestSchemaIsBounded(t *testing.T) {
	for _, depth := range []int{60, 5000} {
		typ := types.Int
		for range depth {
			typ = types.NewRecord("R", field("left", typ), field("right", typ))
		}
		_, err := types.Schema(typ)
		wantLimit(t, err, "max-schema-bytes")
	}
}

func TestFromSchema(t *testing.T) {
	for name, test := range map[string]struct {
		schema string
		values map[string]string // JSON in, and JSON out or "!"
	}{
		"Pydantic": {
			`{"$defs":{"Node":{"title":"Node","type":"object","required":["id"],"properties":{
				"id":{"type":"integer","exclusiveMinimum":0},
				"tone":{"$ref":"#/$defs/Tone","default":"low","description":"d"},
				"tags":{"type":"array","items":{"type":"string"},"uniqueItems":true,"default":[]},
				"next":{"anyOf":[{"$ref":"#/$defs/Node"},{"type":"null"}],"default":null}}},
				"Tone":{"enum":["low","high"],"type":"string"}},"$ref":"#/$defs/Node"}`,
			map[string]string{
				`{"id":"1","x":0,"next":{"id":2,"tags":["a","a"]}}`: `{"id":1,"tone":"low","tags":[],"next":{"id":2,"tone":"low","tags":["a"],"next":null}}`,
				`{"id":1,"next":{"id":0}}`:                          "!", `{"id":1,"tone":"mid"}`: "!",
			},
		},
		"Pydantic's decimal": {
			`{"anyOf":[{"type":"number"},{"type":"string","pattern":"^(?!^[-+.]*$)[+-]?0*\\d*\\.?\\d*$"}]}`,
			map[string]string{`"7.50"`: `"7.50"`, `7.5`: `7.5`, `"-."`: "!", `"inf"`: "!"},
		},
		"Zod": {
			`{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object","additionalProperties":false,"required":["to"],"properties":{
				"to":{"type":"string","format":"email","pattern":"^(?!\\.)(?!.*\\.\\.)([a-z.]*)@(x|y)\\.com$"},
				"at":{"type":"string","format":"date-time","pattern":"Z$"},
				"link":{"type":"string","format":"uri"},
				"note":{"anyOf":[{"not":{}},{"type":"string"}]},
				"map":{"type":"object","propertyNames":{"type":"string","maxLength":1},"additionalProperties":{"type":"boolean"}},
				"self":{"$ref":"#"}}}`,
			map[string]string{
				`{"to":"a@x.com"}`: `{"to":"a@x.com"}`,
				`{"to":"a@x.com","at":"2031-03-04T07:05:00.120Z","link":"s3://b/k","note":"n","map":{"a":1}}`: `{"to":"a@x.com","at":"2031-03-04T07:05:00.120Z","link":"s3://b/k","note":"n","map":{"a":true}}`,
				`{"to":"a@z.com"}`: "!", `{"to":"a@x.com","x":1}`: "!", `{"to":"a@x.com","at":"Z"}`: "!", `{"to":"a@x.com","link":"b/k"}`: "!",
				`{"to":"a@x.com","note":null}`: "!", `{"to":"a@x.com","map":{"ab":true}}`: "!", `{"to":"a@x.com","self":{}}`: "!",
			},
		},
		"Go": {
			`{"type":"object","properties":{"ids":{"type":["null","array"],"maxItems":1,"items":{"type":"integer","minimum":0,"maximum":255}},"any":true,"no":false}}`,
			map[string]string{`{"ids":null,"any":[1]}`: `{"ids":null,"any":[1]}`, `{"ids":[256]}`: "!", `{"ids":[1,1]}`: "!", `{"no":1}`: "!"},
		},
		"any object":       {`{"type":"object"}`, map[string]string{`{"a":[1]}`: `{"a":[1]}`, `[]`: "!"}},
		"typed extras":     {`{"properties":{"a":{}},"required":["b"],"additionalProperties":{"type":"integer"}}`, map[string]string{`{"c":"3","b":2}`: `{"b":2,"c":3}`, `{}`: "!", `{"b":1,"c":"x"}`: "!"}},
		"a wrong default":  {`{"properties":{"a":{"type":"string","default":null}}}`, map[string]string{`{}`: `{}`}},
		"keys by pattern":  {`{"type":"object","patternProperties":{"^a":{"type":"integer"}}}`, map[string]string{`{"ab":1}`: `{"ab":1}`, `{"b":1}`: "!", `{"a":"x"}`: "!"}},
		"oneOf":            {`{"oneOf":[{"type":"integer","multipleOf":2},{"type":"integer","multipleOf":3}]}`, map[string]string{`2`: `2`, `3`: `3`, `5`: "!", `6`: "!"}},
		"either property":  {`{"properties":{"a":{},"b":{}},"anyOf":[{"required":["a"]},{"required":["b"]}]}`, map[string]string{`{"b":1}`: `{"b":1}`, `{}`: "!"}},
		"beside a $ref":    {`{"definitions":{"a/b c":{"type":"integer","minimum":1}},"allOf":[{"$ref":"#/definitions/a~1b%20c"}],"maximum":2}`, map[string]string{`2`: `2`, `0`: "!", `3`: "!"}},
		"a narrowed enum":  {`{"type":"number","enum":[1.0,2.5,9,"a"],"maximum":3}`, map[string]string{`1`: `1`, `2.5`: `2.5`, `9`: "!", `"a"`: "!"}},
		"const":            {`{"const":null}`, map[string]string{`null`: `null`, `0`: "!"}},
		"draft 4, OpenAPI": {`{"type":"number","minimum":0,"exclusiveMinimum":true,"nullable":true,"x-unit":"m"}`, map[string]string{`null`: `null`, `0.5`: `0.5`, `0`: "!"}},
		"a union that recurs": {
			`{"anyOf":[{"type":"integer"},{"type":"object","properties":{"of":{"$ref":"#"}},"required":["of"]}]}`,
			map[string]string{`{"of":{"of":1}}`: `{"of":{"of":1}}`, `{"of":{"of":[]}}`: "!"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			typ, err := types.FromSchema("T", []byte(test.schema), nesting)
			if err != nil {
				t.Fatal(err)
			}
			must(types.Schema(typ))
			for data, want := range test.values {
				if got := rewritten(data, typ, types.Lax); !agrees(got, want) {
					t.Errorf("%s: got %s, want %s", data, got, want)
				}
			}
		})
	}
}

func TestFromSchemaNamesRecords(t *testing.T) {
	typ := must(types.FromSchema("Order", []byte(`{"$ref":"#/$defs/Root","$defs":{"Item":{"properties":{"n":{}}},
		"Root":{"description":"An order.","properties":{"item":{"$ref":"#/$defs/Item"},"to":{"properties":{"n":{}}}}}}}`), nesting))
	if got := fmt.Sprint(typ, typ.Fields[0].Type, typ.Fields[1].Type, " ", typ.Description); got != "Order Item to An order." {
		t.Error(got)
	}
}

func TestFromSchemaRefuses(t *testing.T) {
	for schema, want := range map[string]string{
		`{"properties":{"a":{"not":{"type":"null"}}}}`:             `at "#/properties/a": "not" is not supported`,
		`{"if":{},"then":{}}`:                                      `"if"`,
		`{"type":"array","prefixItems":[{}]}`:                      `"prefixItems"`,
		`{"type":"array","items":[{}]}`:                            `"items"`,
		`{"type":"array","contains":{}}`:                           `"contains"`,
		`{"items":{"type":"object"},"uniqueItems":true}`:           `"uniqueItems"`,
		`{"dependentRequired":{}}`:                                 `"dependentRequired"`,
		`{"properties":{"a":{}},"minProperties":1}`:                `"minProperties"`,
		`{"patternProperties":{"a":{},"b":{}}}`:                    `"patternProperties"`,
		`{"allOf":[{"properties":{"a":{}}},{"properties":{}}]}`:    `"allOf"`,
		`{"allOf":[{"minimum":1},{"minimum":2}]}`:                  `both sides set "minimum"`,
		`{"enum":[[1]]}`:                                           `"enum"`,
		`{"anyOf":[]}`:                                             `"anyOf" must list something`,
		`{"pattern":"a(?=b)"}`:                                     `"pattern" cannot be used`,
		`{"pattern":"^(?=a)b|c"}`:                                  `"pattern" cannot be used`,
		`{"type":"integer","minimum":0.5}`:                         `"minimum"`,
		`{"minLength":"1"}`:                                        `"minLength" cannot be the string "1"`,
		`{"type":"text"}`:                                          `"type" cannot be`,
		`{"required":[1]}`:                                         `"required" cannot list 1`,
		`{"$ref":"other.json"}`:                                    `must point into this schema`,
		`{"$ref":"#/$defs/A"}`:                                     `is not there`,
		`{"$ref":"#"}`:                                             `lead back to itself`,
		`{"items":{"$ref":"#","type":"array"}}`:                    `lead back to itself`,
		`{"anyOf":[{"type":"null"},{"items":{"$ref":"#"}}]}`:       `lead back to itself`,
		`{"required":["a"],"additionalProperties":false}`:          `forbids`,
		`{"properties":{"a":{"type":"string"},"b":{"items":"x"}}}`: `a schema cannot be`,
	} {
		_, err := types.FromSchema("T", []byte(schema), nesting)
		wantFault(t, err, fault.Program, want)
	}
}

func TestFromSchemaIsBounded(t *testing.T) {
	chain := func(n int, link string) []byte {
		var defs []string
		for i := range n {
			defs = append(defs, fmt.Sprintf(`"%d":%s`, i, strings.ReplaceAll(link, "NEXT", fmt.Sprintf(`"$ref":"#/$defs/%d"`, i+1))))
		}
		return fmt.Appendf(nil, `{"$ref":"#/$defs/0","$defs":{%s,"%d":{"type":"null"}}}`, strings.Join(defs, ","), n)
	}
	_, err := types.FromSchema("T", chain(500, `{"items":{NEXT}}`), nesting)
	wantLimit(t, err, "max-nesting")
	_, err = types.FromSchema("T", chain(25, `{"anyOf":[{NEXT,"minimum":0},{NEXT,"minimum":0}]}`), nesting)
	wantLimit(t, err, "max-validation-steps")

	_, err = types.FromSchema("T", chain(12, `{"properties":{"a":{NEXT,"default":{}},"b":{NEXT,"default":{}}}}`), nesting)
	if err == nil || !strings.Contains(err.Error(), "grow too large") {
		t.Errorf("defaults that double gave %v", err)
	}

	shared := must(types.FromSchema("T", chain(30, `{"oneOf":[{NEXT},{NEXT}]}`), nesting))
	if !shared.Native() || shared.AcceptsText() || len(shared.String()) > 2000 {
		t.Errorf("misjudged %s", shared)
	}
	_, err = types.Decode([]byte("null"), shared, types.Lax, nesting)
	wantLimit(t, err, "max-validation-steps")
}

// TestSchemaSaysWhatTheTypeTakes reads each schema back, and puts the type's own values to the result.
func TestSchemaSaysWhatTheTypeTakes(t *testing.T) {
	t.Parallel()
	g := newGenerator(*seed)
	tried := 0
	for range 4000 {
		s := g.spec(g.IntN(4))
		schema := must(types.Schema(s.t))
		back, err := types.FromSchema("T", schema, nesting)
		if err != nil {
			t.Fatalf("%s: %v", schema, err)
		}
		data := rewritten(g.json(s), s.t, types.Lax)
		// A default may break its type, and a schema's lengths count characters, not bytes.
		if agrees(data, "!") || s.has(func(s *spec) bool { return s.Default != nil || s.Name == "bytes" && len(s.Constraints) > 0 }) {
			continue
		}
		tried++
		if got := rewritten(data, back, types.Strict); agrees(got, "!") {
			t.Errorf("%s refuses %s: %s", schema, data, got)
		}
	}
	if tried < 1000 {
		t.Errorf("only %d values", tried)
	}
}
