package message

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"buf.build/go/protovalidate"
	"github.com/bufbuild/protocompile"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// descriptors compiles declarations in the package shop, and leaves their imports out.
func descriptors(t *testing.T, declarations string) []byte {
	t.Helper()
	const source = `syntax = "proto3"; package shop; import "buf/validate/validate.proto";
		import "google/protobuf/any.proto"; import "google/protobuf/descriptor.proto"; import "google/protobuf/duration.proto";
		import "google/protobuf/struct.proto"; import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";`
	compiler := protocompile.Compiler{
		SourceInfoMode: protocompile.SourceInfoStandard,
		Resolver: protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
			if path == "shop.proto" {
				return protocompile.SearchResult{Source: strings.NewReader(source + "\n" + declarations)}, nil
			}
			file, err := protoregistry.GlobalFiles.FindFileByPath(path)
			return protocompile.SearchResult{Desc: file}, err
		}),
	}
	files, err := compiler.Compile(t.Context(), "shop.proto")
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(files[0])}})
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func typeOf(t *testing.T, declarations string) *types.Type {
	t.Helper()
	record, err := new(Catalog).Type(descriptors(t, declarations), "shop.M")
	if err != nil {
		t.Fatal(err)
	}
	return record
}

// judge returns the JSON of a valid value, or else what is wrong with it.
func judge(t *types.Type, now time.Time, text string) string {
	v, err := types.DecodeFor(&limits.Meter{Limits: limits.Default(), Clock: func() time.Time { return now }}, []byte(text), t, types.Strict)
	if err != nil {
		return err.Error()
	}
	data, err := value.JSON(v, 1<<20)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

const order = `
// What a customer bought.
message M {
  option (buf.validate.message).cel = {id: "paid", message: "must not refund more than was paid", expression: "this.refund_cents <= this.paid_cents"};
  enum State { STATE_UNSPECIFIED = 0; STATE_OPEN = 1; }
  message Line { string sku = 1 [(buf.validate.field).string.pattern = "^[A-Z]+$"]; }
  // In cents.
  int64 paid_cents = 1 [(buf.validate.field).int64.gt = 0];
  int64 refund_cents = 2;
  State state = 3 [(buf.validate.field).required = true];
  repeated Line lines = 4;
  google.protobuf.Timestamp due = 5 [(buf.validate.field).timestamp.gt_now = true];
  oneof contact { string email = 6 [(buf.validate.field).string.email = true]; string phone = 7; }
  M parent = 8;
}`

func TestValues(t *testing.T) {
	record, now := typeOf(t, order), time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	const least, rest = `"paid_cents":5,"state":"STATE_OPEN"`, `"refund_cents":0,"state":"STATE_OPEN","lines":[]`
	for given, want := range map[string]string{
		least: `{"paid_cents":5,` + rest + `}`,
		`"paidCents":"9007199254740993","state":"STATE_OPEN"`: `{"paid_cents":9007199254740993,` + rest + `}`,
		least + `,"due":"2020-01-02T00:00:00Z"`:               `{"paid_cents":5,` + rest + `,"due":"2020-01-02T00:00:00Z"}`,

		`"state":"STATE_OPEN"`:                                  "paid_cents: is required, but missing",
		`"paid_cents":5,"state":"STATE_UNSPECIFIED"`:            `state: expected "STATE_OPEN"`,
		`"paid_cents":9223372036854775808,"state":"STATE_OPEN"`: "invalid value for int64 field",
		least + `,"paidCents":6`:                                "paidCents: is not a known key",
		least + `,"refund":1`:                                   "refund: is not a known key",
		least + `,"refund_cents":6`:                             "must not refund more than was paid",
		least + `,"lines":[{"sku":"A"},{"sku":"b"}]`:            "lines[1].sku: does not match",
		least + `,"due":"2019-12-31T00:00:00Z"`:                 "due: must be greater than now",
		least + `,"due":"2021-01-01T00:00:00"`:                  "invalid google.protobuf.Timestamp",
		least + `,"email":"a@example.com","phone":"1"`:          `error parsing "phone", oneof shop.M.contact is already set`,
		least + `,"parent":{` + least + `,"refund_cents":6}`:    "parent: must not refund more than was paid",
	} {
		if got := judge(record, now, "{"+given+"}"); !strings.HasPrefix(got, want) {
			t.Errorf("{%s}\n got %s\nwant %s", given, got, want)
		}
	}
}

func TestRulesHoldWhereverTheMessageStands(t *testing.T) {
	record := typeOf(t, `message M { int32 n = 1 [(buf.validate.field).cel_expression = "this < 10"]; }`)
	inPython := types.NewRecord("Outer", types.Field{Name: "m", Type: record}, types.Field{Name: "x", Type: types.NewForeign("X", nil), Optional: true})
	for want, c := range map[string]struct {
		t    *types.Type
		text string
	}{
		"[1].n: must meet this < 10": {types.NewList(types.NewUnion(record, types.None)), `[null,{"n":10}]`},
		"m.n: must meet this < 10":   {types.NativePart(inPython), `{"m":{"n":10}}`},
	} {
		if got := judge(c.t, time.Now(), c.text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAZeroThatBreaksAnExpressionIsNoDefault(t *testing.T) {
	record := typeOf(t, `message M {
  string iban = 1 [(buf.validate.field).cel_expression = "this.startsWith('DE')"];
  repeated int32 lines = 2 [(buf.validate.field).cel_expression = "this.size() > 0"];
  int32 small = 3 [(buf.validate.field).cel_expression = "this < 10"];
  int32 one = 4 [(buf.validate.field).cel_expression = "this == 1", (buf.validate.field).ignore = IGNORE_IF_ZERO_VALUE];
}`)
	if schema, err := types.Schema(record); err != nil || !strings.Contains(string(schema), `"required":["iban","lines"]`) {
		t.Errorf("got %s, %v", schema, err)
	}
}

func TestNoIntegerIsRounded(t *testing.T) {
	record := typeOf(t, `message M {
  google.protobuf.Struct s = 1; repeated google.protobuf.Value list = 2; map<string, M> by_key = 3;
  int64 n = 4; google.protobuf.Int64Value wrapped = 5;
}`)
	for given, refused := range map[string]bool{
		`"s":{"n":[{"fields":#}]}`:        true,
		`"list":[1,-#]`:                   true,
		`"by_key":{"n":{"s":{"n":#}}}`:    true,
		`"by_key":{"s":{"n":#}}`:          false,
		`"n":#,"wrapped":#,"s":{"n":"#"}`: false,
		`"list":[9007199254740992,1152921504606846976,1152921504606847000,1e300]`: false,
	} {
		got := judge(record, time.Now(), "{"+strings.ReplaceAll(given, "#", "9007199254740993")+"}")
		if strings.Contains(got, "would round") != refused || strings.HasPrefix(got, "{") == refused {
			t.Errorf("{%s}: %s", given, got)
		}
	}
}

func TestSchemaTellsTheModelTheRules(t *testing.T) {
	schema, err := types.Schema(typeOf(t, order))
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`What a customer bought.`, `this.refund_cents <= this.paid_cents`, `Give at most one of [email phone].`,
		`"required":["paid_cents","state"]`, `In cents.\nMust meet these buf.validate rules: {\"int64\":{\"gt\":\"0\"}}`,
	} {
		if !strings.Contains(strings.ReplaceAll(string(schema), `\u003c`, "<"), want) {
			t.Errorf("no %s in %s", want, schema)
		}
	}
}

// The expressions are evaluated here and not by protovalidate, so it is the oracle for which apply.
func TestAgreesWithProtovalidate(t *testing.T) {
	encoded := descriptors(t, strings.NewReplacer("F", "(buf.validate.field)", "ZERO", "IGNORE_IF_ZERO_VALUE").Replace(`
message Part { option (buf.validate.message).cel_expression = "this.n == 1"; int32 n = 1; }
enum E { E_0 = 0; E_1 = 1; }
message M {
  option (buf.validate.message).oneof = {fields: ["x", "y"]};
  option (buf.validate.message).cel = {id: "m", expression: "this.plain == 2 && has(this.part) ? 'both, %d'.format([this.plain]) : ''"};
  int32 plain = 1 [F.cel_expression = "this != 0"];
  optional int32 present = 2 [F.cel_expression = "this == 1"];
  int32 nonzero = 3 [F.ignore = ZERO, F.cel_expression = "this == 1"];
  int32 never = 4 [F.ignore = IGNORE_ALWAYS, F.cel_expression = "this == 1"];
  int32 x = 5 [F.cel_expression = "this == 1"];
  uint64 y = 6 [F.cel_expression = "this == 1u", F.uint64.lt = 2];
  google.protobuf.Int32Value wrapped = 7 [F.cel_expression = "this == 1"];
  Part part = 8 [F.cel_expression = "this.n < 2"];
  Part unjudged = 9 [F.ignore = IGNORE_ALWAYS];
  repeated int32 list = 10 [F.cel_expression = "this.size() != 1 && this.unique()", F.repeated.items = {ignore: ZERO, cel_expression: "this == 1"}];
  repeated Part parts = 11 [F.cel_expression = "this.all(p, p.n < 2)", F.repeated.items.ignore = ZERO];
  map<int32, Part> by_key = 12 [F.cel_expression = "this.all(k, this[k].n != k)", F.map.keys.cel_expression = "this < 2"];
  map<string, int32> counts = 13 [F.cel_expression = "!('k2' in this)", F.map.values.cel_expression = "this > 0"];
  E e = 14 [F.cel_expression = "this == 1"];
  google.protobuf.Duration wait = 15 [F.cel_expression = "this < duration('2s')"];
  repeated E es = 16 [F.cel_expression = "this.all(e, e == 1)"];
  map<string, E> e_by_key = 17 [F.cel_expression = "this.all(k, this[k] == 1)"];
}`))
	record, err := new(Catalog).Type(encoded, "shop.M")
	if err != nil {
		t.Fatal(err)
	}
	files, err := readFiles(encoded)
	if err != nil {
		t.Fatal(err)
	}
	untouched, _ := files.FindDescriptorByName("shop.M")
	forms := map[string]string{
		"plain": "#", "present": "#", "nonzero": "#", "never": "#", "x": "#", "y": "#", "wrapped": "#", "part": `{"n":#}`,
		"unjudged": `{"n":#}`, "list": "[#,#]", "parts": `[{"n":#}]`, "by_key": `{"#":{"n":#}}`, "counts": `{"k#":#}`,
		"e": `"E_1"`, "wait": `"#s"`, "es": `["E_1","E_0"]`, "e_by_key": `{"k":"E_1"}`,
	}
	random, valid := rand.New(rand.NewPCG(1, 2)), 0
	field := func(path string) string { return path[:strings.IndexAny(path+".", ".[")] }
	for range 2000 {
		var members []string
		for _, f := range record.Fields {
			if random.IntN(8) == 0 || (f.Name == "plain" || f.Name == "e") && random.IntN(4) > 0 {
				member := fmt.Sprintf("%q:%s", f.Name, forms[f.Name])
				for strings.Contains(member, "#") {
					member = strings.Replace(member, "#", fmt.Sprint(random.IntN(3)), 1)
				}
				members = append(members, member)
			} else if !f.HasDefault && !f.Optional {
				members = append(members, fmt.Sprintf("%q:%s", f.Name, map[string]string{"plain": "0", "e": `"E_0"`}[f.Name]))
			}
		}
		text := []byte("{" + strings.Join(members, ",") + "}")
		m := dynamicpb.NewMessage(untouched.(protoreflect.MessageDescriptor))
		if err := protojson.Unmarshal(text, m); err != nil {
			t.Fatal(err)
		}
		var got, want []string
		err := protovalidate.Validate(m)
		if invalid, ok := errors.AsType[*protovalidate.ValidationError](err); ok {
			for _, v := range invalid.Violations {
				want = append(want, field(protovalidate.FieldPathString(v.Proto.GetField())))
			}
		} else if err != nil {
			t.Fatal(err)
		} else {
			valid++
		}
		_, err = types.Decode(text, record, types.Strict, 100)
		violations, _ := errors.AsType[types.Violations](err)
		for _, v := range violations {
			got = append(got, field(v.Path))
		}
		slices.Sort(got)
		slices.Sort(want)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("%s: %v\n%s", text, err, diff)
		}
	}
	if valid < 100 {
		t.Errorf("only %d values were valid", valid)
	}
}

func withRule(expression string) string {
	return fmt.Sprintf(`message M { option (buf.validate.message).cel = {id: "r", expression: %q}; string s = 1; repeated int32 n = 2; }`, expression)
}

func TestRefusedTypes(t *testing.T) {
	for declarations, want := range map[string]string{
		`message N {}`: `define no message "shop.M"`,
		`message M { google.protobuf.Any a = 1; }`:                                                               "shop.M.a: google.protobuf.Any is not supported",
		`message M { int32 n = 1 [(buf.validate.field).string.min_len = 1]; }`:                                   "expected rule",
		`message M { string s = 1 [(buf.validate.field).string.pattern = "(a{100}){10}b"]; }`:                    "more than 1000 instructions",
		`message M { string s = 1 [(buf.validate.field).repeated.items.cel_expression = "true"]; }`:              "has no values for it",
		`message M { N n = 1; } message N { M m = 1; int32 n = 2 [(buf.validate.field).cel_expression = "x"]; }`: "undeclared reference to 'x'",

		withRule("this.t == 1"):                                 "undefined field 't'",
		withRule("1"):                                           "it gives int",
		withRule("this.s.matches(this.s)"):                      "argument 1 of matches must be a string literal",
		withRule("this.s.replace('', this.s) == ''"):            "argument 2 of replace must be a string literal",
		withRule("[1].map(x, {x: x}).size() == 1"):              "keys of a map must be literals",
		withRule("[" + strings.Repeat("this,", 17) + "] == []"): "more than 16 computed values",
		withRule("true" + strings.Repeat(" && true", 300)):      "size exceeds limit",
	} {
		if _, err := new(Catalog).Type(descriptors(t, declarations), "shop.M"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200s\n got %v\nwant %s", declarations, err, want)
		}
	}
	if _, err := new(Catalog).Type([]byte("shop"), "shop.M"); err == nil || !strings.Contains(err.Error(), "not valid") {
		t.Errorf("bytes that are no descriptors: %v", err)
	}
}

func TestWorkIsBounded(t *testing.T) {
	text := `{"s":"ab","n":[` + strings.Repeat("1,", 999) + `1]}`
	for _, expression := range []string{
		"this.n.all(a, this.n.all(b, this.n.all(c, this.n.all(d, true))))",
		"[this.s]" + strings.Repeat(".map(s, s + s)", 10) + ".map(s, s" + strings.Repeat(".replace('', 'xxxxxxxx')", 20) + ") == []",
		"[this.n]" + strings.Repeat(".map(n, n + n + n + n + n + n + n + n)", 12) + ".all(n, n == n)",
	} {
		if got := judge(typeOf(t, withRule(expression)), time.Now(), text); !strings.Contains(got, "cost limit exceeded") {
			t.Errorf("%.80s: %.200s", expression, got)
		}
	}
	if got := judge(typeOf(t, withRule("this.n.map(a, a + this.n.size()).all(a, a > 0)")), time.Now(), text); !strings.HasPrefix(got, "{") {
		t.Errorf("a linear rule: %.200s", got)
	}

	// Each of these is within the limit of one evaluation.
	list := types.NewList(typeOf(t, withRule("this.n.all(a, this.n != [] || a == 1)")))
	_, err := types.Decode([]byte("["+strings.Repeat(`{"n":[`+strings.Repeat("1,", 899)+`1]},`, 20)+"{}]"), list, types.Strict, 100)
	if !fault.Has(err, fault.LimitExceeded) {
		t.Errorf("many costly values: %v", err)
	}
}

func TestEqualDescriptorsGiveOneType(t *testing.T) {
	var catalog Catalog
	set := descriptors(t, order)
	outer, err := catalog.Type(set, "shop.M")
	if err != nil {
		t.Fatal(err)
	}
	line, err := catalog.Type(slices.Clone(set), "shop.M.Line")
	if err != nil || outer.Fields[3].Type.Elem.Shape != line.Shape {
		t.Errorf("the lines of an order are not of the type Line: %v", err)
	}
}
