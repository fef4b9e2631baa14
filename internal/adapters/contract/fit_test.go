package contract

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kedid/kedid/internal/adapters/endpoint"
	"github.com/kedid/kedid/internal/engine/model"
)

func holding(schema string) string {
	return `{"type":"object","properties":{"v":` + schema + `},"required":["v"]}`
}

func withDefs(schema, defs string) string {
	return strings.TrimSuffix(schema, "}") + `,"$defs":{` + defs + `}}`
}

var (
	tree = withDefs(holding(`{"$ref":"#/$defs/Tree","description":"The root."}`),
		`"Tree":{"type":"object","properties":{"kids":{"type":"array","items":{"$ref":"#/$defs/Tree"}}},"required":["kids"]}`)
	lengthy = holding(`{"type":"string","minLength":2,"pattern":"^(?=t)\\w+$"}`)
)

// The simulated model follows whatever schema it is sent, so these show that each comes back as it was.
func TestSchemasAreFittedAndFittedBack(t *testing.T) {
	for name, tt := range map[string]struct{ schema, want string }{
		"order":    {`{"type":"object","properties":{"z":{"type":"integer"},"a":{"type":"string"}},"required":["z","a"]}`, `{"z":1,"a":"text"}`},
		"optional": {`{"type":"object","properties":{"z":{"type":"integer"},"a":{"type":"string","default":"x"}},"required":["z"]}`, `{"z":1}`},
		"nullable": {holding(`{"anyOf":[{"type":"string"},{"type":"null"}]}`), `{"v":null}`},
		"map":      {holding(`{"type":"object","additionalProperties":{"type":"integer"}}`), `{"v":{"text":1}}`},
		"tuple":    {holding(`{"type":"array","prefixItems":[{"type":"integer"},{"type":"string"}],"minItems":2,"maxItems":2}`), `{"v":[1,"text"]}`},
		"tagged union": {
			holding(`{"oneOf":[` + holding(`{"const":"cat"}`) + `,` + holding(`{"const":"dog"}`) + `],"discriminator":{"propertyName":"v"}}`), `{"v":{"v":"dog"}}`,
		},
		"bounds":    {holding(`{"type":"array","items":{"type":"integer","exclusiveMinimum":0,"maximum":9},"minItems":2,"uniqueItems":true}`), `{"v":[1]}`},
		"strings":   {lengthy, `{"v":"text"}`},
		"format":    {holding(`{"type":"string","format":"uri"}`), `{"v":"text"}`},
		"recursion": {tree, `{"v":{"kids":[{"kids":[]}]}}`},
		"anything":  {holding(`{}`), `{"v":null}`},
	} {
		for _, g := range targets {
			t.Run(name+"/"+g.name, func(t *testing.T) {
				c := g.serve(t, turn{output: invent}, calling("pay", invent), turn{output: invent}).talk(false)
				c.Output = []byte(tt.schema)
				alone := c.next().Text
				c.say("Again.")
				c.Tools = []model.Tool{{Name: "pay", Parameters: c.Output}}
				if got := []string{alone, c.next().Calls[0].Arguments, c.next().Text}; !cmp.Equal(got, []string{tt.want, tt.want, tt.want}) {
					t.Errorf("got %s, want %s", got, tt.want)
				}
			})
		}
	}
}

func manyTools(n int, schema string) (tools []model.Tool) {
	for i := range n {
		tools = append(tools, model.Tool{Name: fmt.Sprint("t", i), Parameters: []byte(schema)})
	}
	return tools
}

func TestClaudesLimitsAreSharedByARequest(t *testing.T) {
	for schema, strict := range map[string]int64{
		amount: 20,
		`{"type":"object","properties":{"a":{"type":"string"},"b":{"type":"string"}}}`: 11,
		holding(`{"type":["string","null"]}`):                                          15,
	} {
		c := opus.serve(t, turn{output: invent}).talk(false)
		c.Output, c.Tools = []byte(schema), manyTools(30, schema)
		c.next()
		if sent := c.request(0); sent.body.Get("tools.#(strict==true)#|#").Int() != strict || len(sent.tools) != 30 || !sent.format.Exists() {
			t.Errorf("want %d strict tools in %s", strict, sent.body.Raw)
		}
	}
}

func TestAGrammarTooLargeIsGivenUp(t *testing.T) {
	c := opus.serve(t, calling("pay", `{"z":1}`), turn{output: `{"z":2}`}).talk(false, "pay")
	c.Output = []byte(amount)
	c.objection = func(r *request) string {
		return map[bool]string{true: "The compiled grammar is too large."}[r.format.Exists() || r.body.Get("tools.0.strict").Bool()]
	}
	c.next()
	if got := c.next(); got.Text != `{"z":2}` || c.objections != 1 || c.request(1).thoughts != 1 {
		t.Errorf("got %+v after %d refusals", got, c.objections)
	}
}

func TestReview(t *testing.T) {
	tool := func(schema string) []model.Tool { return []model.Tool{{Name: "a.b", Parameters: []byte(schema)}} }
	for _, tt := range []struct {
		target
		output string
		tools  []model.Tool
		want   string
	}{
		{gpt, tree, tool(amount), ""},
		{gpt, lengthy, nil, ": cannot enforce minLength, pattern;"},
		{gpt, "", tool(holding(`{}`)), "a.b: cannot enforce this schema, which has a value of any type;"},
		{gpt, "", manyTools(129, amount), "t128: will refuse more than 128 tools"},
		{chatOfficial, "", tool(`{"anyOf":[` + amount + `,` + lengthy + `]}`), "a.b: will refuse a union at the root"},
		{chatAzure, holding(`{"type":"integer","minimum":0}`), nil, ": cannot enforce minimum;"},
		{chatAzure, holding(holding(holding(holding(holding(amount))))), nil, "which has over 5 levels;"},
		{chatLocal, holding(`{}`), nil, ""},
		{chatLocal, lengthy, nil, ": cannot enforce pattern;"},
		{opus, tree, nil, "which has a recursive type;"},
		{opus, "", manyTools(21, amount), "t20: cannot enforce this schema, which has more than fits"},
		{opus, "", tool(`{"type":"object","properties":{"größe":{"type":"integer"}}}`), `a.b: will refuse the parameter "größe"`},
		{gemini3, holding(`{"type":"object","additionalProperties":{"type":"integer","minimum":0}}`), nil, ""},
		{gemini3, tree, nil, ": cannot enforce required;"},
		{gemini3, withDefs(holding(`{"$ref":"#/$defs/L"}`), `"L":{"type":"array","items":{"$ref":"#/$defs/L"}}`), nil, "recurs other than through a field"},
	} {
		r := &model.Request{Model: tt.model, Tools: tt.tools}
		if tt.output != "" {
			r.Output = []byte(tt.output)
		}
		var caveats strings.Builder
		// With no client, it could make no request.
		for _, caveat := range tt.open(endpoint.Endpoint{BaseURL: new(url.URL), Server: tt.server}).(model.Reviewer).Review(r) {
			caveats.WriteString(caveat.Tool + ": " + caveat.Text + "\n")
		}
		if got := caveats.String(); !strings.Contains(got, tt.want) || tt.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", tt.name, got, tt.want)
		}
	}
}
