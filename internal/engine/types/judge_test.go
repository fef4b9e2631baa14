package types_test

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

func TestDecode(t *testing.T) {
	leg := types.NewRecord("Leg", field("port", types.Str), field("next", types.NewUnion(types.Int, types.None)),
		types.Field{Name: "days", Type: types.Int, Default: "unchecked", HasDefault: true})
	for _, test := range []struct {
		t                 *types.Type
		data, lax, strict string
	}{
		{types.Int, `123456789012345678901234567890`, "123456789012345678901234567890", "123456789012345678901234567890"},
		{types.Int, `" +4 "`, "4", "!"},
		{types.Int, `9007199254740993.0`, "9007199254740993", "!"},
		{types.Int, `4.0000000000000000001`, "!", "!"},
		{types.Int, `1e99999`, "!", "!"},
		{types.Float, `2`, "2.0", "2.0"},
		{types.Bool, `"YES"`, "True", "!"},
		{types.Str, `4`, "!", "!"},
		{types.Decimal, `7.50`, "Decimal('7.50')", "Decimal('7.50')"},
		{types.Decimal, `0.12345678901234567890123`, "Decimal('0.12345678901234567890123')", "Decimal('0.12345678901234567890123')"},
		{types.Decimal, `1e999999999999`, "!", "!"},
		{types.Decimal, `"٤"`, "!", "!"},
		{types.Date, `"86400"`, "datetime.date(1970, 1, 2)", "!"},
		{types.Duration, `"PT99999999999999999999H"`, "!", "!"},
		{types.HTTPURL, `"https://example.com"`, "'https://example.com'", "'https://example.com'"},
		{types.HTTPURL, `"http://good.example\\@bad.example"`, "!", "!"},
		{types.Email, `"Ann <ann@example.com>"`, "!", "!"},
		{types.Any, `[1,1.0,1e2]`, "[1, 1.0, 100.0]", "[1, 1.0, 100.0]"},
		{types.Any, `1e999`, "!", "!"},
		{types.NewLiteral(big.NewInt(1)), `true`, "1", "!"},
		{types.NewUnion(types.NewLiteral(big.NewInt(1)), types.Bool), `true`, "True", "True"},
		{types.NewUnion(types.DateTime, types.Str), `"12"`, "'12'", "'12'"},
		{types.NewSet(types.Int), `[2,"2",1]`, "{2, 1}", "!"},
		{types.NewSet(types.Any), `[[]]`, "!", "!"},
		{types.NewDict(types.Int, types.Bool), `{"1":true}`, "{1: True}", "{1: True}"},
		{leg, `{"x":1,"next":null,"port":"a"}`, "Leg(port='a', next=None, days='unchecked')", "Leg(port='a', next=None, days='unchecked')"},
		{leg, `{"port":"a"}`, "!", "!"},
		{narrow(types.NewList(types.Int), `{"strict":true}`), `["1"]`, "[1]", "!"},
	} {
		lax, strict := decoded(t, test.data, test.t, types.Lax), decoded(t, test.data, test.t, types.Strict)
		if !agrees(lax, test.lax) || !agrees(strict, test.strict) {
			t.Errorf("%s as %s: got %s and %s, want %s and %s", test.data, test.t, lax, strict, test.lax, test.strict)
		}
	}
}

func TestViolationsSayHowToRepair(t *testing.T) {
	cat := types.NewRecord("Cat", field("kind", types.NewLiteral("cat")), field("lives", narrow(types.Int, `{"le":9}`)), field("name", types.Str))
	dog := types.NewRecord("Dog", field("kind", types.NewLiteral("dog")))
	args := types.NewRecord("args", field("amount", types.Int))
	args.Closed = true
	for _, test := range []struct {
		t          *types.Type
		data, want string
	}{
		{types.Int, "four", "invalid JSON: invalid character 'o' in literal false (expecting 'a'), at byte 1"},
		{types.NewUnion(types.Date, types.None), `"May"`, `expected a date such as "2031-03-04" or null, got the string "May"`},
		{types.NewLiteral("ebb", "flood", nil), `"Ebb\u001b"`, `expected "ebb", "flood" or null, got the string "Ebb\x1b"`},
		{types.NewList(types.NewUnion(dog, cat)), `[{"kind":"cat","lives":10}]`, "[0].lives: must be at most 9, got 10; [0].name: is required, but missing"},
		{args, `{"amout":1}`, `amount: is required, but missing; amout: is not a known key; did you mean "amount"?`},
		{types.NewDict(types.Int, types.Int), `{"a b":1}`, `["a b"]: invalid key: expected an integer, got the string "a b"`},
		{narrow(types.Str, `{"max_length":1}`), `"日本"`, "must have at most 1 character, not 2"},
		{types.Int, `"` + strings.Repeat("x", 1000) + `"`, `expected an integer, got the string "` + strings.Repeat("x", 80) + `..."`},
	} {
		if got := decoded(t, test.data, test.t, types.Lax); got != "! "+test.want {
			t.Errorf("got  %s\nwant ! %s", got, test.want)
		}
	}
	_, err := types.Decode([]byte("["+strings.Repeat("[0,0,0],", 500)+"0]"), types.NewList(types.NewList(types.Str)), types.Lax, nesting)
	if violations, _ := errors.AsType[types.Violations](err); len(violations) != 20 {
		t.Errorf("got %d violations, want them capped at 20", len(violations))
	}
}

func TestCheck(t *testing.T) {
	leg, twin := types.NewRecord("Leg"), types.NewRecord("Leg")
	instance := &value.Record{Class: leg}
	for _, test := range []struct {
		v    value.Value
		t    *types.Type
		want string
	}{
		{"12", types.Int, `! expected int, got str "12"`},
		{2.0, types.Int, "! expected int, got float 2.0"},
		{true, types.Int, "! expected int, got bool True"},
		{nil, types.Str, "! expected str, got None"},
		{big.NewInt(2), types.Float, "2.0"},
		{new(big.Int).Lsh(big.NewInt(1), 2000), types.Float, "!"},
		{big.NewInt(2), types.NewUnion(types.Float, types.Int), "2"},
		{big.NewInt(1), types.Bool, "!"},
		{true, types.NewLiteral(big.NewInt(1)), "!"},
		{must(value.ParseDecimal("1")), types.Float, "!"},
		{value.DateTime{}, types.Date, "!"},
		{"a@example.com", types.Email, "'a@example.com'"},
		{"(", types.Regex, "!"},
		{parse(`[1]`), types.NewSet(types.Int), "!"},
		{&value.Set{}, types.NewFrozenSet(types.Int), "!"},
		{parse(`{"a":[1,"2"]}`), types.NewDict(types.Str, types.NewList(types.Int)), `! a[1]: expected int, got str "2"`},
		{big.NewInt(7), narrow(types.Int, `{"lt":7}`), "! must be less than 7, got 7"},
		{parse(`{}`), leg, "! expected Leg, got dict"},
		{instance, types.Describe(narrow(leg, `{"strict":true}`), "a leg"), "Leg()"},
		{instance, twin, "! expected Leg, got another type of that name"},
		{[]int{}, types.NewUnion(types.NewLiteral("a"), types.Any), "<object>"},
		{types.Int, types.Int, "! expected int, got type"},
	} {
		v, err := types.Check(test.v, test.t)
		if got := outcome(t, v, err); !agrees(got, test.want) {
			t.Errorf("%v as %s: got %s, want %s", test.v, test.t, got, test.want)
		}
	}
}

func TestIdentity(t *testing.T) {
	inner := parse("[1]")
	outer := &value.List{Items: []value.Value{inner}}
	if got := must(types.Check(outer, types.NewList(types.Any))).(*value.List); got == outer || got.Items[0] != inner {
		t.Error("a checked list must be fresh, and its Any items themselves")
	}
	record := types.NewRecord("R", types.Field{Name: "tags", Type: types.Any, Default: inner, HasDefault: true})
	instance := must(types.Decode([]byte("{}"), record, types.Lax, nesting)).(*value.Record)
	if instance.Fields[0] == inner || must(types.Check(instance, record)) != instance {
		t.Error("an instance must copy its defaults, and pass a check as itself")
	}
}

func TestForeignIsRefused(t *testing.T) {
	handle := types.NewList(types.NewForeign("Callable", nil))
	_, err := types.Check(parse("[1]"), handle)
	wantFault(t, err, fault.Unsupported, "Callable")
	_, err = types.Decode([]byte("[1]"), handle, types.Lax, nesting)
	wantFault(t, err, fault.Unsupported, "Callable")
	_, err = types.Schema(handle)
	wantFault(t, err, fault.Unsupported, "Callable")
}

func TestWorkIsBounded(t *testing.T) {
	t.Parallel()
	t.Run("shared structure", func(t *testing.T) {
		var v value.Value = "a"
		typ := types.Str
		for range 90 {
			v, typ = &value.List{Items: []value.Value{v, v, v}}, types.NewList(typ)
		}
		if _, err := types.Check(v, typ); err != nil {
			t.Error(err)
		}
	})
	t.Run("a union of recursive records", func(t *testing.T) {
		add, mul := types.NewRecord("Add"), types.NewRecord("Mul")
		expr := types.NewUnion(add, mul, types.Int)
		add.Fields = []types.Field{field("of", expr), field("op", types.NewLiteral("+"))}
		mul.Fields = []types.Field{field("of", expr), field("op", types.NewLiteral("*"))}
		for leaf, want := range map[string]string{"1": "Mul(of=Mul(", "[]": "! of.of."} {
			data := strings.Repeat(`{"of":`, 90) + leaf + strings.Repeat(`,"op":"*"}`, 90)
			if got := decoded(t, data, expr, types.Lax); !strings.HasPrefix(got, want) {
				t.Errorf("got %.100s, want %s...", got, want)
			}
		}
	})
	many := func(item string, n int) []byte { return []byte("[" + strings.Repeat(item+",", n) + item + "]") }
	large := &value.List{Items: make([]value.Value, 100_000)}
	var words []value.Value
	for i := range 10_000 {
		words = append(words, fmt.Sprint(i))
	}
	for name, test := range map[string]struct {
		data []byte
		t    *types.Type
	}{
		"a large default":   {many("{}", 1000), types.NewRecord("R", types.Field{Name: "f", Type: types.Any, Default: large, HasDefault: true})},
		"a long Literal":    {many(`"9999"`, 10_000), types.NewLiteral(words...)},
		"a long bound":      {many("1", 100_000), narrow(types.Decimal, `{"le":`+strings.Repeat("9", 4000)+`}`)},
		"much case to fold": {many(`"a"`, 0), narrow(types.Str, `{"pattern":"(?i)`+strings.Repeat(`[b-𞥂]`, 400)+`"}`)},
		"a costly pattern":  {many(`"`+strings.Repeat("a", 1<<20)+`"`, 0), narrow(types.Str, `{"pattern":"[ab]{1000}c"}`)},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := types.Decode(test.data, types.NewList(test.t), types.Lax, nesting)
			wantLimit(t, err, "max-validation-steps")
		})
	}
	t.Run("depth", func(t *testing.T) {
		_, err := types.Decode(slices.Repeat([]byte("["), 101), types.Any, types.Lax, nesting)
		wantLimit(t, err, "max-nesting")
		var v value.Value
		typ := types.None
		for range 5000 {
			v, typ = &value.List{Items: []value.Value{v}}, types.NewList(typ)
		}
		_, err = types.Check(v, typ)
		wantLimit(t, err, "max-value-depth")
	})
}

// TestDecodedValuesHold checks that whatever Decode returns passes Check, and survives being written and read.
func TestDecodedValuesHold(t *testing.T) {
	t.Parallel()
	g := newGenerator(*seed)
	roundTrips := 0
	for range 10_000 {
		s := g.spec(g.IntN(4))
		data := g.json(s)
		v, err := types.Decode([]byte(data), s.t, types.Lax, nesting)
		if err != nil {
			continue
		}
		checked, err := types.Check(v, s.t)
		if err != nil || outline(checked) != outline(v) {
			t.Fatalf("%s as %s is %s, which checks as %s, %v", data, s.t, outline(v), outline(checked), err)
		}
		// A union may read a value back as another member, and a default may break its type.
		written, err := value.JSON(v, room)
		if err != nil || s.has(func(s *spec) bool { return s.Name == "Union" || s.Default != nil }) {
			continue
		}
		roundTrips++
		if back, err := types.Decode(written, s.t, types.Strict, nesting); err != nil || outline(back) != outline(v) {
			t.Fatalf("%s as %s came back as %s, %v", written, s.t, outline(back), err)
		}
	}
	if roundTrips < 1000 {
		t.Errorf("only %d round trips", roundTrips)
	}
}
