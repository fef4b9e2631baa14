package mcp

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

func TestArgumentsAreCheckedAndNothingInThemIsLost(t *testing.T) {
	const (
		plain = `{"type":"object","properties":{"n":{"type":"number"},"i":{"type":"integer","default":3},
			"at":{"type":"string","format":"date-time"},"rows":{"type":"array","items":{"properties":{"id":{"type":"integer"}}}}}}`
		exotic = `{"type":"object","properties":{"pair":{"prefixItems":[{"type":"integer","maximum":9007199254740992}]},
			"word":{"type":"string","pattern":"^(?!x)"},"not":{"not":{"const":"rm"}}},"required":["pair"]}`
	)
	for _, c := range []struct{ schema, arguments, want, refusal string }{
		{plain, `{"n": 9007199254740993}`, `{"n":9007199254740993,"i":3}`, ""},
		{plain, `{"i": "4", "n": 2}`, `{"n":2,"i":4}`, ""},
		{plain, `{"i": 4.0, "at": "2031-03-04T07:05:00.10+00:00"}`, `{"i":4,"at":"2031-03-04T07:05:00.10+00:00"}`, ""},
		{plain, `{"rows": [{"id": "1", "more": 1e2}]}`, `{"i":3,"rows":[{"id":1,"more":1e2}]}`, ""},
		{plain, `{"stray": 1}`, "", "stray"},
		{plain, `{"i": 1, "i": 2}`, "", "duplicate"},
		{plain, `{"n": "inf"}`, "", "n:"},
		{`{"type":"object"}`, `{"any": [1.0]}`, `{"any":[1.0]}`, ""},
		{`{}`, `[]`, "", "expected"},
		{exotic, `{"pair": [9007199254740992, "a"], "word": "y"}`, `{"pair":[9007199254740992,"a"],"word":"y"}`, ""},
		{exotic, `{"pair": [9007199254740993]}`, "", "pair.0: maximum"},
		{exotic, `{"not": "rm"}`, "", "missing property 'pair'; not: "},
		{exotic, `{"pair": [1e-999999]}`, "", "exponent"},
		{exotic, `{"pair": ` + strings.Repeat("[", 20) + strings.Repeat("]", 20) + `}`, "", "nested"},
		{exotic, `{"pair": `, "", "JSON"},
	} {
		validate, ok := validator(model.Tool{Name: "t", Parameters: json.RawMessage(c.schema)}, limits.Default())
		if !ok {
			t.Fatalf("%s cannot be enforced", c.schema)
		}
		got, err := validate(json.RawMessage(c.arguments))
		violations, refused := errors.AsType[types.Violations](err)
		if string(got) != c.want || refused != (c.refusal != "") || !strings.Contains(violations.Error(), c.refusal) {
			t.Errorf("%s: got %s, %v; want %s%s", c.arguments, got, err, c.want, c.refusal)
		}
	}
}

func TestASchemaThatCannotBeEnforcedHasNoValidator(t *testing.T) {
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{"type":"object"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, schema := range []string{`7`, `{"type":"thing"}`, `{"$ref":"file://` + file + `"}`, `{"not":{"minimum":1e999999}}`} {
		if _, ok := validator(model.Tool{Name: "t", Parameters: json.RawMessage(schema)}, limits.Default()); ok {
			t.Errorf("%s was taken", schema)
		}
	}
}

func TestAnEnvFileIsFoundAnywhereInTheArguments(t *testing.T) {
	for arguments, want := range map[string]bool{
		`{"path": ".env"}`: true, `{"paths": ["a", {"b": "/srv/.env.local"}]}`: true, `{"path": "C:\\app\\.ENV"}`: true,
		`{"path": "app/.env/."}`: true, `{"files": {".env": "KEY=1"}}`: true,
		`{"path": ".envrc"}`: false, `{"path": ".env/lib"}`: false, `{"path": "prod.env", "n": 1}`: false,
	} {
		if v, err := value.Parse([]byte(arguments), 10); err != nil || anywhere(v, namesEnvFile) != want {
			t.Errorf("%s: want %v (%v)", arguments, want, err)
		}
	}
}
