package types_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/engine/python/pyenv"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

var (
	seed   = flag.Uint64("seed", 1, "seed of the generated types and values")
	trials = flag.Int("trials", 20_000, "number of type and value pairs to put to Pydantic")
)

// A trial decodes JSON as Type in mode "lax" or "strict". In mode "check" it decodes JSON as Source,
// and checks the value against Type.
type trial struct {
	Mode   string `json:"mode"`
	Type   *spec  `json:"type"`
	Source *spec  `json:"source,omitempty"`
	JSON   string `json:"json"`

	leaves []string
}

func (tr *trial) uses(names ...string) bool {
	return tr.Type.uses(names...) || tr.Source != nil && tr.Source.uses(names...)
}

// holds returns a test for whether a trial's JSON has a leaf that matches pattern.
func holds(pattern string) func(*trial) bool {
	re := regexp.MustCompile(pattern)
	return func(tr *trial) bool { return slices.ContainsFunc(tr.leaves, re.MatchString) }
}

// strict reports whether one of the named types is read without coercion.
func (tr *trial) strict(names ...string) bool {
	return tr.Mode == "strict" && tr.uses(names...) || tr.constrained("strict", names...)
}

func (tr *trial) constrained(keyword string, names ...string) bool {
	test := func(s *spec) bool { return slices.Contains(names, s.Name) && s.Constraints[keyword] != nil }
	return tr.Type.has(test) || tr.Source != nil && tr.Source.has(test)
}

// departures are where kedid means to differ from Pydantic. A trial that one may apply to is not made.
var departures = []struct {
	name    string
	types   func(*trial) bool
	carries func(*trial) bool
}{
	{
		"a JSON number becomes a Decimal as written, not by way of a float",
		func(tr *trial) bool { return tr.uses("Decimal") },
		holds(`^-?\d+(\.\d*0$|[.\d]*[eE])`),
	},
	{
		"digits are ASCII, in a Decimal too",
		func(tr *trial) bool { return tr.uses("Decimal") },
		holds(`^"[٠-٩]+"$`),
	},
	{
		"Unix time in a string is a coercion: a strict date takes ISO 8601 alone, and a union prefers other members",
		func(tr *trial) bool {
			return tr.strict("date", "datetime") || tr.uses("date", "datetime") && tr.uses("Union")
		},
		holds(`^"[-+]?[\d.]+([eE][-+]?\d+)?"$`),
	},
	{
		"true is not 1, nor 1.0: to a Literal that is a coercion",
		func(tr *trial) bool { return tr.uses("Literal") && (tr.Mode != "lax" || tr.uses("Union")) },
		holds(`^(true|false|-?[013](\.0)?)$`),
	},
	{
		"emails and URLs are kept as written, so one that needs repair is refused",
		func(tr *trial) bool { return tr.uses("Email", "HttpUrl", "FileUrl") },
		holds(`Ann|EXAMPLE|^"https://example.com"|^" http|^"file:a`),
	},
	{
		"URLs and regular expressions are strs, so they pass a check as strs and rank as strs in a union",
		func(tr *trial) bool {
			return tr.uses("Regex", "HttpUrl", "FileUrl") && (tr.Mode == "check" || tr.uses("Union"))
		},
		holds(`^"`),
	},
	{
		"a check does not take a bool for a Literal's int, nor the reverse",
		func(tr *trial) bool { return tr.Mode == "check" && tr.Type.uses("Literal") },
		holds(`(?i)^"(t|f|true|false|yes|n|on|off|[\s+-]*[\d._]+\s*)"$`),
	},
	{
		"a check does not take a dict for a record",
		func(tr *trial) bool {
			return tr.Mode == "check" && tr.Source.uses("dict", "Any") && tr.Type.has(func(s *spec) bool { return s.t.IsObject() })
		},
		func(tr *trial) bool { return strings.Contains(tr.JSON, "{") },
	},
	{
		"a check does not take a Decimal for a float",
		func(tr *trial) bool { return tr.Mode == "check" && tr.Source.uses("Decimal") && tr.Type.uses("float") },
		holds(`\d|(?i:inf|nan)`),
	},
	{
		"infinities and NaN are multiples of nothing",
		func(tr *trial) bool { return tr.constrained("multiple_of", "float", "Decimal") },
		holds(`(?i)inf|nan|e999`),
	},
	{
		"multiple_of is exact for a Decimal, beyond Python's precision of 28 digits",
		func(tr *trial) bool { return tr.constrained("multiple_of", "Decimal") },
		holds(`\d{25}|e300|e999`),
	},
}

func departure(tr *trial) string {
	for _, d := range departures {
		if d.types(tr) && d.carries(tr) {
			return d.name
		}
	}
	return ""
}

func (g *generator) trial(s, other *spec) *trial {
	g.leaves = nil
	tr := &trial{Mode: pick(g, []string{"lax", "lax", "lax", "strict", "strict", "check"}), Type: s}
	if tr.Mode == "check" {
		tr.Source, tr.Type = s, pick(g, []*spec{s, other})
	}
	tr.JSON = g.json(s)
	tr.leaves = g.leaves
	return tr
}

// run reports false if there is no value to check.
func (tr *trial) run() (v value.Value, made bool, err error) {
	if tr.Mode == "check" {
		if v, err = types.Decode([]byte(tr.JSON), tr.Source.t, types.Lax, nesting); err != nil {
			return nil, false, err
		}
		v, err = types.Check(v, tr.Type.t)
		return v, true, err
	}
	mode := map[string]types.Mode{"lax": types.Lax, "strict": types.Strict}[tr.Mode]
	v, err = types.Decode([]byte(tr.JSON), tr.Type.t, mode, nesting)
	return v, true, err
}

// outline is the oracle's function of that name.
func outline(v value.Value) string {
	var parts []string
	switch v := v.(type) {
	case nil:
		return "None"
	case *value.Record:
		for _, item := range v.Fields {
			parts = append(parts, outline(item))
		}
	case *value.Dict:
		for key, item := range v.All() {
			parts = append(parts, outline(key)+"="+outline(item))
		}
	case *value.List:
		for _, item := range v.Items {
			parts = append(parts, outline(item))
		}
	case *value.Set:
		for item := range v.All() {
			parts = append(parts, outline(item))
		}
		slices.Sort(parts)
	default:
		return value.TypeName(v) + ":" + must(value.Str(v, room))
	}
	return value.TypeName(v) + "(" + strings.Join(parts, ",") + ")"
}

func TestAgreesWithPydantic(t *testing.T) {
	t.Parallel()
	const valuesPerType = 10
	g := newGenerator(*seed)
	var all []*trial
	var input bytes.Buffer
	excluded := map[string]int{}
	for len(all) < *trials {
		s := g.spec(g.IntN(4))
		other := union(g.spec(1), g.spec(1))
		if g.oneIn(2) {
			other = union(g.spec(1), s)
		}
		for range valuesPerType {
			tr := g.trial(s, other)
			if name := departure(tr); name != "" {
				excluded[name]++
			} else if _, made, _ := tr.run(); made {
				all = append(all, tr)
				input.Write(append(must(json.Marshal(tr)), '\n'))
			}
		}
	}

	oracle := exec.CommandContext(t.Context(), pyenv.ForTest(t), "-I", "testdata/oracle.py")
	oracle.Stdin, oracle.Stderr = &input, os.Stderr
	output, err := oracle.Output()
	if err != nil {
		t.Fatal(err)
	}
	verdicts := json.NewDecoder(bytes.NewReader(output))
	accepted, disagreements := 0, 0
	for _, tr := range all {
		var want verdict
		if err := verdicts.Decode(&want); err != nil {
			t.Fatal(err)
		}
		v, _, err := tr.run()
		if _, ok := errors.AsType[types.Violations](err); err != nil && !ok {
			t.Fatalf("%s: %v", must(json.Marshal(tr)), err)
		}
		var got verdict
		if err == nil {
			accepted++
			got, want = tr.comparable(v, want)
		}
		if got != want {
			t.Errorf("%s\n  kedid    %+v %v\n  Pydantic %+v", must(json.Marshal(tr)), got, err, want)
			if disagreements++; disagreements == 40 {
				t.FailNow()
			}
		}
	}
	t.Logf("%d pairs, %d of them accepted", len(all), accepted)
	if accepted < len(all)/4 || accepted > len(all)*3/4 {
		t.Error("the generator is lopsided")
	}
	for _, d := range departures {
		t.Logf("%5d left out: %s", excluded[d.name], d.name)
	}
}

// A verdict is the zero value for a refusal.
type verdict struct{ Outline, JSON, Str string }

// comparable returns kedid's verdict and Pydantic's, without the written forms that cannot agree.
func (tr *trial) comparable(v value.Value, want verdict) (_, _ verdict) {
	data, err := value.JSON(v, room)
	got := verdict{outline(v), string(data), must(value.Str(v, room))}
	// Python orders sets by hash, and Pydantic writes infinities and repeated keys, which are not JSON.
	if unordered := tr.uses("set", "frozenset"); unordered || err != nil {
		got.JSON, want.JSON = "", ""
	}
	if tr.uses("set", "frozenset", "Regex", "HttpUrl", "FileUrl") {
		got.Str, want.Str = "", ""
	}
	return got, want
}
