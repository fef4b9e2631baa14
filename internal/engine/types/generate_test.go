package types_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// A spec is a generated type, in a form from which the oracle can build its own.
type spec struct {
	Name        string                     `json:"name"`
	Args        []*spec                    `json:"args,omitempty"`
	Literals    []json.RawMessage          `json:"literals,omitempty"`
	Constraints map[string]json.RawMessage `json:"constraints,omitempty"`
	Closed      bool                       `json:"closed,omitempty"`
	Default     []json.RawMessage          `json:"default,omitempty"` // of a field; one item

	t *types.Type
}

// has reports whether s, or any type in it, meets test.
func (s *spec) has(test func(*spec) bool) bool {
	return test(s) || slices.ContainsFunc(s.Args, func(arg *spec) bool { return arg.has(test) })
}

func (s *spec) uses(names ...string) bool {
	return s.has(func(s *spec) bool { return slices.Contains(names, s.Name) })
}

func texts(items ...string) []string {
	for i, item := range items {
		items[i] = string(must(json.Marshal(item)))
	}
	return items
}

const someUUID = "123e4567-e89b-12d3-a456-426614174000"

// samples holds, for each scalar, JSON that it takes or nearly takes.
var samples = map[*types.Type][]string{
	types.None: {"null", `"None"`, `"null"`},
	types.Any:  {"[]", "{}", `[1,"a",null]`, `{"b":1.5,"a":[true]}`},
	types.Bool: append(texts("true", "FALSE", "Yes", "n", "oN", "off", "t", "F", "1", "0", " true", "2", "1.0", ""),
		"true", "false", "true", "false", "0", "1", "1.0", "0.0", "2", "0.5", "-1"),
	types.Int: append(texts("4", " +4 ", "4.0", "4.00", "4.", "4.5", "1_000", "1__0", "_1", "1_", "1e2", "-007", "- 4", "0x10", "\u00a05", "٤", "123456789012345678901234567890"),
		"0", "-0", "1", "2", "3", "5", "6", "10", "-3", "4.0", "4.5", "1e2", "1E+1", "25e-1", "-0.0", "1e18", "1e19", "123456789012345678901234567890"),
	types.Float: append(texts("1.5", " 2.5 ", ".5", "5.", "1e3", "1e", "1_0.5", " 1_0", "1__0", "inf", "-Infinity", "+INF", "nan", "-NaN", "0x10", "1e999", "1,5"),
		"0.1", "0.3", "0.30000001", "0.5", "1.5", "2.25", "-2.5", "3", "1e16", "1e15", "1e-5", "1e-7", "1.5e300", "5e-324", "0.0001", "-0.0"),
	types.Str:   texts("", "a", "ab", "abc", "abcdef", "é", "日本語", "😀😀", "a\n", "a b", "a\u2003b", "٣٤", "12", "x_1", "it's", `"q"'`, "\\", "\x01\u007f\u0085", "<&>\u2028", "e\u0301", "-"),
	types.Bytes: texts("", "a", "abc", "é", "日本", "a'\n"),
	types.Decimal: append(texts("7.50", "999.50", "1000", "0", "0.0", "0.00", "-0", "0E-10", "0.001", "0.25", "1e2", "1.5E-9", "12345.678", "0012.3400", " 1_0 ", ".5", "5.", ".", "-+1", "1e", "NaN", "inf", "-Infinity", "0.1234567890123456789012345"),
		"7.5", "3", "-12", "0.25", "0.3", "100", "7.50", "1e2"),
	types.Date: append(texts("2031-03-04", "2020-02-29", "2021-02-29", "2020-01-01", "0001-01-01", "0000-01-01", "9999-12-31", "2020-1-1", "20200101", " 2020-01-01", "2020-01-01T00:00:00", "2020-01-01 00:00+03:00", "2020-01-01T00:00:01", "86400", "86400.0", "+202-01-01"),
		"0", "86400", "86401", "-86400", "86400.0", "1728000000000"),
	types.Time: append(texts("07:05", "07:05:00", "12:00:00", "7:05", "23:59:59.9999999", "12:00:00,5", "12:00:00.", "24:00", "12:00:60", "12:00Z", "12:00:00z", "12:00+03:00", "12:00-0130", "12:00+03", "12:00+24:00", "12:00−03:00", "120000"),
		"0", "1.5", "43200", "86399", "86400", "-1", "86399.9999999"),
	types.DateTime: append(texts("2031-03-04T07:05:00", "2020-01-01T12:00:00Z", "2020-01-01t12:00z", "2020-01-01 12:00:00.25+03:00", "2020-01-01_09:00-0300", "2020-01-01T12:00", "2020-01-01T12", "2020-01-01X12:00", "2020-01-01", "2020-02-30T00:00", "1577880000", "1.5", "1e3"),
		"1577880000", "1577880000123", "1.5", "-1.25", "20000000000", "20000000001", "20000000001.5", "-20000000001", "253402300799000", "253402300800000"),
	types.Duration: append(texts("P1D", "PT1H", "PT90M", "P1Y2M3W4DT5H6M7.5S", "-P1DT1S", "+PT0S", "P1.5D", "P1.5DT1H", "PT0.0000015S", "PT1,5S", "P", "PT", "P1", "P1DT", "p1d", "PT1H1D", "P999999999D", "P1000000000D", "1:02:03", "01:02", "1:02", "100:00:00", "-01:02:03.5", "2 days, 1:02:03", "1d", "1 day, 25:00:00", "60"),
		"0", "60", "3600", "1.5", "-1.25", "86399999999999", "86400000000000"),
	types.UUID: texts(someUUID, someUUID, strings.ToUpper(someUUID), strings.ReplaceAll(someUUID, "-", ""), "{"+someUUID+"}", "("+someUUID+")",
		"urn:uuid:"+someUUID, "URN:UUID:"+someUUID, someUUID[1:], "g"+someUUID[1:], "00000000-0000-0000-0000-000000000000"),
	types.Regex: texts(`^a+$`, `(a|b)*\d{2}`, `(?=a)b`, `(a)\1`, `(?P<n>x)\Z`, `[a-`, `(`, `a)`, `*a`, `[z-a]`),
	types.Email: texts("ann@example.com", "a.b+c@mail.example.org", "é@exämple.com", "a@b", "a..b@example.com", "@example.com", "a@example..com", "a@-example.com", "a@1.2.3.4", `"a b"@example.com`,
		"Ann <ann@example.com>", "ann@EXAMPLE.com"),
	types.HTTPURL: texts("https://example.com/", "http://example.com:8080/a?b=c#d", "http://[::1]/", "ftp://example.com/", "http://", "example.com", "http://example.com:99999/", "http://a b/",
		"https://example.com", " https://example.com/"),
	types.FileURL: texts("file:///tmp/a", "file://host/a", "/tmp/a", "file:a"),
}

var (
	// scalars repeats those with the most rules.
	scalars = []*types.Type{
		types.Any, types.None, types.Bool, types.Int, types.Int, types.Int, types.Float, types.Float, types.Str, types.Str, types.Str,
		types.Bytes, types.Decimal, types.Decimal, types.Date, types.Time, types.DateTime, types.Duration, types.UUID,
		types.Regex, types.Email, types.HTTPURL, types.FileURL,
	}
	keys   = []*types.Type{types.Str, types.Str, types.Str, types.Int, types.Bool, types.Float, types.Date, types.UUID, types.Decimal}
	bounds = map[*types.Type][]string{
		types.Int:      {"1", "2", "3", "5", "-3", "100"},
		types.Float:    {"0.1", "0.5", "1.5", "3", "-2.5"},
		types.Decimal:  {`"0.25"`, `"7.5"`, `"0.001"`, "3", "100"},
		types.Date:     {`"2020-01-01"`, `"1970-01-02"`},
		types.Time:     {`"12:00:00"`, `"09:00:00Z"`, `"12:00:00+03:00"`},
		types.DateTime: {`"2020-01-01T12:00:00"`, `"2020-01-01T12:00:00Z"`},
		types.Duration: {`"PT1H"`, `"P1D"`, `"-PT1S"`},
	}
	patterns = texts(`^a`, `a$`, `b`, `^\d+$`, `^\w+$`, `\s`, `^\S+$`, `\W`, `\D`, `^[\w-]+$`, `^[^\W\d]+$`, `^[\S\n]*$`, `^.{2}$`, `(?i)^É`, `\u00e9|日`, `^[a-c]{2,3}$`, `^\p{L}+$`)
	literals = append(texts("a", "ab", "4", "true", "2020-01-01"), "1", "0", "3", "true", "false", "null")
)

type generator struct {
	*rand.Rand
	records int
	leaves  []string // the samples in the value generated last
}

func newGenerator(seed uint64) *generator { return &generator{Rand: rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](g *generator, from []T) T { return from[g.IntN(len(from))] }
func (g *generator) oneIn(n int) bool      { return g.IntN(n) == 0 }

func (g *generator) spec(depth int) *spec {
	switch n := g.IntN(12); {
	case depth == 0 || n < 3:
		return g.scalar(pick(g, scalars))
	case n == 3:
		s := &spec{Name: "Literal"}
		var values []value.Value
		for _, i := range g.Perm(len(literals))[:1+g.IntN(3)] {
			s.Literals = append(s.Literals, json.RawMessage(literals[i]))
			values = append(values, parse(literals[i]))
		}
		s.t = types.NewLiteral(values...)
		return s
	case n == 4:
		elem := g.spec(depth - 1)
		return g.constrain(&spec{Name: "list", Args: []*spec{elem}, t: types.NewList(elem.t)})
	case n == 5:
		elem := g.scalar(pick(g, scalars))
		if g.oneIn(2) {
			return g.constrain(&spec{Name: "frozenset", Args: []*spec{elem}, t: types.NewFrozenSet(elem.t)})
		}
		return g.constrain(&spec{Name: "set", Args: []*spec{elem}, t: types.NewSet(elem.t)})
	case n == 6:
		key, elem := g.scalar(pick(g, keys)), g.spec(depth-1)
		return g.constrain(&spec{Name: "dict", Args: []*spec{key, elem}, t: types.NewDict(key.t, elem.t)})
	case n == 7:
		return g.record(depth)
	case n == 8:
		return union(g.record(1), g.record(1), g.record(1))
	default:
		return union(g.spec(depth-1), g.spec(depth-1))
	}
}

func union(members ...*spec) *spec {
	s := &spec{Name: "Union"}
	var all []*types.Type
	for _, member := range members {
		if all = append(all, member.t); member.Name == "Union" {
			s.Args = append(s.Args, member.Args...)
		} else {
			s.Args = append(s.Args, member)
		}
	}
	s.t = types.NewUnion(all...)
	return s
}

func (g *generator) record(depth int) *spec {
	g.records++
	s := &spec{Name: fmt.Sprint("R", g.records), Closed: g.oneIn(4)}
	s.t = types.NewRecord(s.Name)
	s.t.Closed = s.Closed
	for i := range 1 + g.IntN(3) {
		arg := g.spec(depth - 1)
		field := types.Field{Name: fmt.Sprint("f", i), Type: arg.t, HasDefault: g.oneIn(2)}
		if field.HasDefault {
			written := pick(g, []string{"null", "7", `"d"`, "[1]"})
			arg.Default, field.Default = []json.RawMessage{json.RawMessage(written)}, parse(written)
		}
		s.Args, s.t.Fields = append(s.Args, arg), append(s.t.Fields, field)
	}
	return s
}

func (g *generator) scalar(t *types.Type) *spec { return g.constrain(&spec{Name: t.Name, t: t}) }

// constrain gives s, half of the time, some of the constraints that fit it.
func (g *generator) constrain(s *spec) *spec {
	if g.oneIn(2) {
		return s
	}
	t := s.t
	s.Constraints = map[string]json.RawMessage{}
	offer := func(fits bool, keyword string, choices ...string) {
		if fits && g.oneIn(3) {
			s.Constraints[keyword] = json.RawMessage(pick(g, choices))
		}
	}
	offer(bounds[t] != nil, pick(g, []string{"ge", "gt"}), bounds[t]...)
	offer(bounds[t] != nil, pick(g, []string{"le", "lt"}), bounds[t]...)
	offer(t == types.Int || t == types.Float || t == types.Decimal, "multiple_of",
		slices.DeleteFunc(slices.Clone(bounds[t]), func(bound string) bool { return bound[0] == '-' })...)
	sized := t == types.Str || t == types.Bytes || t.Elem != nil
	offer(sized, "min_length", "0", "1", "2", "3")
	offer(sized, "max_length", "0", "1", "2", "3", "5")
	offer(t == types.Str, "pattern", patterns...)
	offer(sized || bounds[t] != nil || t == types.Bool || t == types.UUID, "strict", "true", "false")
	offer(t == types.Float || t == types.Decimal, "allow_inf_nan", "true", "false")
	digits := t == types.Decimal && string(s.Constraints["allow_inf_nan"]) != "true"
	offer(digits, "max_digits", "1", "2", "3", "5")
	offer(digits, "decimal_places", "0", "1", "2", "3")
	s.t = must(types.Constrain(t, constraints(string(must(json.Marshal(s.Constraints))))))
	return s
}

func (g *generator) json(s *spec) string {
	if g.oneIn(12) {
		return g.leaf(samples[pick(g, scalars)])
	}
	var parts []string
	switch s.t.Kind {
	case types.KindLiteral:
		if g.oneIn(3) {
			return g.leaf(literals)
		}
		return g.leaf([]string{string(pick(g, s.Literals))})
	case types.KindList, types.KindSet, types.KindFrozenSet:
		for range g.IntN(4) {
			if parts = append(parts, g.json(s.Args[0])); g.oneIn(4) {
				parts = append(parts, parts[0])
			}
		}
		return "[" + strings.Join(parts, ",") + "]"
	case types.KindDict:
		seen := map[string]bool{}
		for range g.IntN(3) {
			key := g.json(s.Args[0])
			if key[0] != '"' {
				key = g.leaf([]string{strconv.Quote(key)})
			}
			if !seen[key] {
				parts, seen[key] = append(parts, key+":"+g.json(s.Args[1])), true
			}
		}
		return "{" + strings.Join(parts, ",") + "}"
	case types.KindRecord:
		for _, i := range g.Perm(len(s.Args)) {
			if !g.oneIn(12) && (s.Args[i].Default == nil || g.oneIn(2)) {
				parts = append(parts, fmt.Sprintf(`"f%d":%s`, i, g.json(s.Args[i])))
			}
		}
		if g.oneIn(5) {
			parts = append(parts, `"other":1`)
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
	if s.Name == "Union" {
		return g.json(pick(g, s.Args))
	}
	return g.leaf(samples[scalars[slices.IndexFunc(scalars, func(t *types.Type) bool { return t.Name == s.Name })]])
}

func (g *generator) leaf(from []string) string {
	leaf := pick(g, from)
	g.leaves = append(g.leaves, leaf)
	return leaf
}
