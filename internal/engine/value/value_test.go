package value_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/value"
)

const room = 1 << 20

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func num(n int64) *big.Int                  { return big.NewInt(n) }
func dec(text string) value.Decimal         { return must(value.ParseDecimal(text)) }
func list(items ...value.Value) *value.List { return &value.List{Items: items} }

func set(frozen bool, items ...value.Value) *value.Set {
	s := &value.Set{Frozen: frozen}
	for _, item := range items {
		s.Add(item)
	}
	return s
}

func dict(pairs ...value.Value) *value.Dict {
	d := &value.Dict{}
	for pair := range slices.Chunk(pairs, 2) {
		d.Set(pair[0], pair[1])
	}
	return d
}

// nest wraps a str in depth lists, each holding the one below width times.
func nest(depth, width int) value.Value {
	var v value.Value = "a"
	for range depth {
		v = list(slices.Repeat([]value.Value{v}, width)...)
	}
	return v
}

type class []string

func (class) RecordName() string       { return "Leg" }
func (c class) FieldName(i int) string { return c[i] }
func (c class) FieldIndex(name string) (int, bool) {
	i := slices.Index(c, name)
	return i, i >= 0
}

type procedure []int

func (procedure) TypeName() string { return "procedure" }

func TestWrittenForms(t *testing.T) {
	day := value.Date{Year: 2031, Month: 3, Day: 4}
	leg := &value.Record{Class: class{"port", "days"}, Fields: []value.Value{"Oban", num(2)}}
	partial := &value.Record{Class: leg.Class, Fields: []value.Value{"Oban", nil}, Absent: []bool{false, true}, Extra: dict("x", true)}
	const none = "no form"
	for _, test := range []struct {
		v               value.Value
		text, json, str string
	}{
		{nil, none, "null", "None"},
		{true, "true", "true", "True"},
		{new(big.Int).Lsh(num(-1), 70), "-1180591620717411303424", "-1180591620717411303424", "-1180591620717411303424"},
		{4.0, "4.0", "4.0", "4.0"},
		{1e15, "1000000000000000.0", "1000000000000000.0", "1000000000000000.0"},
		{1e16, "1e+16", "1e+16", "1e+16"},
		{1e-5, "0.00001", "0.00001", "1e-05"},
		{1e-7, "1e-7", "1e-7", "1e-07"},
		{math.NaN(), none, none, "nan"},
		{math.Inf(1), none, none, "inf"},
		{"é\"<\n", "é\"<\n", `"é\"<\n"`, "é\"<\n"},
		{value.Bytes("é"), none, `"é"`, `b'\xc3\xa9'`},
		{value.Bytes("\xff"), none, none, `b'\xff'`},
		{dec("7.50"), "7.50", `"7.50"`, "7.50"},
		{dec("NaN"), none, none, "NaN"},
		{day, "2031-03-04", `"2031-03-04"`, "2031-03-04"},
		{value.Time{Hour: 7, Minute: 5, Aware: true}, "07:05:00Z", `"07:05:00Z"`, "07:05:00+00:00"},
		{
			value.DateTime{Date: day, Time: value.Time{Microsecond: 50, Aware: true, Offset: -5400}},
			"2031-03-04T00:00:00.000050-01:30", `"2031-03-04T00:00:00.000050-01:30"`, "2031-03-04 00:00:00.000050-01:30",
		},
		{value.Duration{Seconds: -2, Microseconds: 750_000}, none, `"-PT1.25S"`, "-1 day, 23:59:58.750000"},
		{value.UUID{0xAB}, "ab000000-0000-0000-0000-000000000000", `"ab000000-0000-0000-0000-000000000000"`, "ab000000-0000-0000-0000-000000000000"},
		{dict("ids", list(num(4), nil, "é")), `{"ids":[4,null,"é"]}`, `{"ids":[4,null,"é"]}`, "{'ids': [4, None, 'é']}"},
		{list(day, dec("1.0"), "it's"), `["2031-03-04","1.0","it's"]`, `["2031-03-04","1.0","it's"]`, `[datetime.date(2031, 3, 4), Decimal('1.0'), "it's"]`},
		{dict(num(1), "a", nil, "b"), none, `{"1":"a","None":"b"}`, "{1: 'a', None: 'b'}"},
		{dict(num(1), "a", "1", "b"), none, none, "{1: 'a', '1': 'b'}"},
		{set(false, "b", "a"), none, `["b","a"]`, "{'b', 'a'}"},
		{list(set(false), set(true, true)), none, "[[],[true]]", "[set(), frozenset({True})]"},
		{leg, none, `{"port":"Oban","days":2}`, "port='Oban' days=2"},
		{list(partial), none, `[{"port":"Oban","x":true}]`, "[Leg(port='Oban', days=None, x=True)]"},
		{list(procedure{}), none, none, "[<procedure>]"},
	} {
		result := func(text string, err error) string {
			if fault.Has(err, fault.InvalidValue) {
				return none
			}
			return must(text, err)
		}
		data, err := value.JSON(test.v, room)
		got := []string{result(value.Text(test.v, room)), result(string(data), err), result(value.Str(test.v, room))}
		if want := []string{test.text, test.json, test.str}; !slices.Equal(got, want) {
			t.Errorf("Text, JSON and Str are %q, want %q", got, want)
		}
	}
}

func TestTextLocatesWithoutPrinting(t *testing.T) {
	_, err := value.Text(dict("legs", list(num(1), dict("a\nb", value.Bytes("secret")))), room)
	if want := `a value of type bytes at legs[1]["a\nb"] has no text form`; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestLimits(t *testing.T) {
	limit := func(err error) string {
		if err == nil {
			return ""
		}
		return fault.From(err).Limit
	}
	for name, write := range map[string]func(value.Value, int) error{
		"Text": func(v value.Value, n int) error { _, err := value.Text(v, n); return err },
		"JSON": func(v value.Value, n int) error { _, err := value.JSON(v, n); return err },
		"Str":  func(v value.Value, n int) error { _, err := value.Str(v, n); return err },
	} {
		if got := limit(write(nest(60, 4), 4096)); got != "max-value-bytes" {
			t.Errorf("%s of shared structure passed the limit %q", name, got)
		}
		if err := write(list("a"), 5); err != nil || limit(write(list("a"), 4)) != "max-value-bytes" {
			t.Errorf("%s does not stop exactly at its limit: %v", name, err)
		}
		cycle := list(nil)
		cycle.Items[0] = cycle
		if write(cycle, room) == nil {
			t.Errorf("%s wrote a cycle", name)
		}
	}
	if _, err := value.Text(nest(64, 1), room); err != nil {
		t.Error(err)
	}
	if _, err := value.Text(nest(65, 1), room); !fault.Has(err, fault.InvalidValue) {
		t.Errorf("65 lists deep: %v", err)
	}
}

func TestKeysAreEqualAsInPython(t *testing.T) {
	beyondFloats := new(big.Int).Add(new(big.Int).Lsh(num(1), 53), num(1))
	noon := value.Time{Hour: 12, Aware: true}
	groups := [][]value.Value{
		{num(1), 1.0, true, dec("1.00"), dec("0.1e1")},
		{num(0), math.Copysign(0, -1), false, dec("-0E+9")},
		{-0.125, dec("-0.125")},
		{0.1, dec("0.1000000000000000055511151231257827021181583404541015625")},
		{dec("0.1"), dec("0.10")},
		{beyondFloats, dec("9007199254740993.0")},
		{float64(1 << 53), num(1 << 53)},
		{1e22, dec("1e22")},
		{dec("1e23"), new(big.Int).Exp(num(10), num(23), nil)},
		{1e23},
		{math.Inf(-1), dec("-Infinity")},
		{"1"},
		{value.Bytes("1")},
		{nil},
		{noon, value.Time{Hour: 15, Aware: true, Offset: 3 * 3600}},
		{value.Time{Hour: 12}},
		{value.Date{Year: 1970, Month: 1, Day: 1}},
		{value.DateTime{Date: value.Date{Year: 1970, Month: 1, Day: 1}}},
		{set(true, "a", num(1)), set(true, 1.0, "a")},
		{set(true)},
	}
	d := &value.Dict{}
	for i, group := range groups {
		d.Set(group[0], i)
	}
	for i, group := range groups {
		for _, key := range group {
			if got, _ := d.Get(key); got != i {
				t.Errorf("%v found group %v, want %d", key, got, i)
			}
		}
	}
	if got := must(value.Str(dict(num(1), "a", "k", "b", true, "c"), room)); got != "{1: 'c', 'k': 'b'}" {
		t.Errorf("a repeated key gave %s", got)
	}
	if set(false, math.NaN()).Has(math.NaN()) || value.Hashable(list()) || value.Hashable(set(false)) || value.Hashable(procedure{}) {
		t.Error("NaN equals itself, or a mutable value is hashable")
	}
}

func TestDictKeepsEveryKeyAsItGrows(t *testing.T) {
	d := &value.Dict{}
	for n := range 20 {
		d.Set(strings.Repeat("k", n), n)
		d.Set("", 0)
		for i := range n + 1 {
			if got, _ := d.Get(strings.Repeat("k", i)); got != i || d.Len() != n+1 {
				t.Fatalf("with %d of %d keys, key %d holds %v", d.Len(), n+1, i, got)
			}
		}
		if _, ok := d.Get(procedure{}); ok {
			t.Fatal("found a key that is not there")
		}
	}
}

func TestCopy(t *testing.T) {
	inner, items := list("a"), set(false, "s")
	record := &value.Record{Class: class{"f"}, Fields: []value.Value{inner}, Extra: dict("x", inner)}
	original := dict("k", list(record, items, procedure{}))
	want := must(value.Str(original, room))
	clone := value.Copy(original)
	inner.Items[0] = "changed"
	items.Add("added")
	original.Set("new", nil)
	if got := must(value.Str(clone, room)); got != want {
		t.Errorf("the copy became %s, want %s", got, want)
	}
	shared := value.Copy(nest(100_000, 2)).(*value.List)
	if shared.Items[0] != shared.Items[1] {
		t.Error("the copy does not share what the original does")
	}
}

func TestParseRefuses(t *testing.T) {
	for data, want := range map[string]string{
		"":                                     "ends before",
		`{"a":[1`:                              "ends before",
		`{"a":1,"a":2}`:                        "duplicate",
		"\"\xff\"":                             "UTF-8",
		`"\ud800"`:                             "surrogate",
		`[1,]`:                                 "at byte 2",
		`[}`:                                   "at byte 1",
		`{1:2}`:                                "at byte 1",
		`1 2`:                                  "more text follows",
		`NaN`:                                  "invalid character",
		`1e999`:                                "too large",
		strings.Repeat("9", value.MaxDigits+1): "longer than 4300",
		`[[[[]]]]`:                             "max-nesting is 3",
	} {
		if _, err := value.Parse([]byte(data), 3); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.20q): got %v, want %q", data, err, want)
		}
	}
	if _, err := value.Parse([]byte(" [[[]]]\r\n"), 3); err != nil {
		t.Error(err)
	}
}

func random(r *rand.Rand, depth int) value.Value {
	text := func() string {
		return string([]rune{r.Int32N(0x80), r.Int32N(0xd800), 0x1f600}[:r.IntN(4)])
	}
	switch r.IntN(5 + 2*min(depth, 1)) {
	case 0:
		return []value.Value{nil, true, false}[r.IntN(3)]
	case 1:
		return new(big.Int).Lsh(num(r.Int64()-1<<62), r.UintN(200))
	case 2:
		return math.Ldexp(r.NormFloat64(), r.IntN(2000)-1000)
	case 3:
		return float64(r.IntN(100)) / 4
	case 4:
		return text()
	case 5:
		return list(random(r, depth-1), random(r, depth-1))
	default:
		return dict(text(), random(r, depth-1), text(), random(r, depth-1))
	}
}

func TestJSONRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for range 3000 {
		v := random(r, 4)
		back := must(value.Parse(must(value.JSON(v, room)), 10))
		if got, want := must(value.Str(list(back), room)), must(value.Str(list(v), room)); got != want {
			t.Fatalf("%s came back as %s", want, got)
		}
	}
}
