package types_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

const nesting, room = 100, 1 << 22

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parse(text string) value.Value { return must(value.Parse([]byte(text), nesting)) }

// constraints reads a JSON object whose keys are Pydantic's keywords.
func constraints(text string) (c types.Constraints) {
	var keywords map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &keywords); err != nil {
		panic(err)
	}
	for keyword, v := range keywords {
		if err := json.Unmarshal([]byte(`{"`+strings.ReplaceAll(keyword, "_", "")+`":`+string(v)+"}"), &c); err != nil {
			panic(err)
		}
	}
	return c
}

func narrow(t *types.Type, c string) *types.Type { return must(types.Constrain(t, constraints(c))) }

func field(name string, t *types.Type) types.Field { return types.Field{Name: name, Type: t} }

// outcome returns the repr of a value, or the text of Violations after "! ".
func outcome(t *testing.T, v value.Value, err error) string {
	t.Helper()
	if _, ok := errors.AsType[types.Violations](err); ok {
		return "! " + err.Error()
	}
	if err != nil {
		t.Fatal(err)
	}
	text := must(value.Str(&value.List{Items: []value.Value{v}}, room))
	return text[1 : len(text)-1]
}

func decoded(t *testing.T, data string, typ *types.Type, mode types.Mode) string {
	t.Helper()
	v, err := types.Decode([]byte(data), typ, mode, nesting)
	return outcome(t, v, err)
}

// agrees is equality, but a want of "!" stands for any Violations.
func agrees(got, want string) bool { return got == want || want == "!" && strings.HasPrefix(got, "! ") }

func wantLimit(t *testing.T, err error, name string) {
	t.Helper()
	if !fault.Has(err, fault.LimitExceeded) || fault.From(err).Limit != name {
		t.Errorf("got %.200v, want the limit %s", err, name)
	}
}

func wantFault(t *testing.T, err error, reason fault.Reason, text string) {
	t.Helper()
	if !fault.Has(err, reason) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %s with %q", err, reason, text)
	}
}

// rewritten returns data decoded and written as JSON again, or an error after "! ".
func rewritten(data string, typ *types.Type, mode types.Mode) string {
	v, err := types.Decode([]byte(data), typ, mode, nesting)
	if err != nil {
		return "! " + err.Error()
	}
	written, err := value.JSON(v, room)
	if err != nil {
		return "! " + err.Error()
	}
	return string(written)
}
