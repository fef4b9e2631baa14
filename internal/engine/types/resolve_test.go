package types_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// A scope resolves names. In backticks it takes a name for a type, and JSON for constraints.
type scope map[string]*types.Type

var errUndefined = errors.New("undefined")

func (s scope) Named(id syntax.Ident) (*types.Type, error) { return s[id.Name], nil }
func (s scope) Names() []string                            { return slices.Collect(maps.Keys(s)) }

func (s scope) Computed(code *syntax.Python) (*types.Type, error) {
	if t, ok := s[code.Code]; ok {
		return t, nil
	}
	return nil, errUndefined
}

func (scope) Annotate(t *types.Type, metadata *syntax.Python) (*types.Type, error) {
	return types.Constrain(t, constraints(metadata.Code))
}

func (scope) Foreign(name string, args []*types.Type) (*types.Type, error) {
	return types.NewForeign(fmt.Sprint(name, args), nil), nil
}

var names = scope{"Permit": types.NewRecord("Permit"), "time": types.NewRecord("OwnTime")}

func resolve(t *testing.T, text string) (*types.Type, error) {
	t.Helper()
	expr, diagnostics := syntax.ParseType("here", text, nesting)
	if diagnostics.Failed() {
		t.Fatal(diagnostics)
	}
	return types.Resolve(expr, names)
}

func TestResolve(t *testing.T) {
	for text, want := range map[string]string{
		"List":                            "list",
		"FrozenSet[date]":                 "frozenset[date]",
		"Dict[str, list[Permit]]":         "dict[str, list[Permit]]",
		"Optional[int | str] | None":      "int | str | None",
		"Union[HttpUrl]":                  "HttpUrl",
		`Literal["a", -1, True, None]`:    `Literal["a", -1, True, None]`,
		"Annotated[timedelta]":            "timedelta",
		"time":                            "OwnTime",
		"set[`Permit`]":                   "set[Permit]",
		"Type[Permit] | ApprovalDecision": "Type[Permit] | ApprovalDecision[]",
	} {
		if got, err := resolve(t, text); err != nil || got.String() != want {
			t.Errorf("%s: got %v, %v, want %s", text, got, err, want)
		}
	}
	if got := must(types.Resolve(nil, names)); got != types.Str {
		t.Errorf("no annotation is %s", got)
	}
	annotated := must(resolve(t, "Annotated[int, \"Deck\", `{\"ge\": 1}`]"))
	if got := string(must(types.Schema(annotated))); got != `{"type":"integer","minimum":1,"description":"Deck"}` {
		t.Error(got)
	}
}

func TestResolveRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"list[Permt]":          `unknown type "Permt"; did you mean "Permit"?`,
		"Decimal":              `unknown type "Decimal"`,
		"list[tuple[int]]":     `the type "tuple" is not supported; use list`,
		"Optional":             "Optional needs arguments",
		"int[str]":             `the type "int" takes no arguments`,
		"list[int, str]":       "list takes one argument, not 2",
		"dict[str]":            "dict takes two arguments",
		"Literal[amber]":       "Literal takes quoted strings",
		`list["a"]`:            "a value is not a type",
		"Annotated[int, str]":  "after its type, Annotated takes",
		"ApprovalRequest[int]": "takes no arguments",
	} {
		_, err := resolve(t, text)
		if !fault.Has(err, fault.Program) || fault.From(err).Pos.File != "here" || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
	if _, err := resolve(t, "int | `Missing`"); !errors.Is(err, errUndefined) {
		t.Errorf("the resolver's error became %v", err)
	}
}

func TestBuiltinNames(t *testing.T) {
	var others []string
	for _, name := range types.BuiltinNames() {
		if _, ok := types.Builtin(name); !ok {
			others = append(others, name)
		}
	}
	if got := strings.Join(others, " "); got != "Annotated ApprovalDecision ApprovalRequest Callable Literal Optional Type Union" {
		t.Errorf("the names that are no type on their own are %s", got)
	}
}

func TestAcceptsText(t *testing.T) {
	for text, want := range map[string]bool{
		"str": true, "Any": true, "Email | None": true, `Literal[1, "a"]`: true,
		"int": false, "date": false, "bytes": false, "list[str]": false, "Literal[1]": false, "Permit": false,
	} {
		if got := must(resolve(t, text)).AcceptsText(); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
}

func TestNative(t *testing.T) {
	holding := func(t *types.Type, v value.Value) *types.Type {
		record := types.NewRecord("R")
		described := types.Describe(record, "made before its fields")
		record.Fields = []types.Field{field("self", types.NewList(record)), {Name: "f", Type: t, Default: &value.List{Items: []value.Value{v}}, HasDefault: true}}
		return types.NewDict(types.Str, described)
	}
	if !holding(types.Any, must(value.ParseDecimal("1.5"))).Native() {
		t.Error("a recursive record with a plain default is not native")
	}
	for _, typ := range []*types.Type{
		holding(types.NewUnion(types.Int, types.NewForeign("F", nil)), nil),
		holding(types.Any, func() {}),
		holding(types.Any, types.Int),
	} {
		if typ.Native() {
			t.Errorf("%+v is native", typ.Elem.Fields[1])
		}
	}
}
