package scripted

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kedid/kedid/internal/adapters/tomlfile"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

const refunds = `
[[turn]]
when = "Refund"
calls = [{ name = "refund", arguments = '{"cents": 9007199254740993}' }, { name = "log" }]

[[turn]]
when = "denied"
output = '{"paid": false}'

[[turn]]
when = "receipt"
output = '{"paid": true}'

[[turn]]
when = "Greet"
text = """
Good day,
and welcome."""
`

func load(t *testing.T, text string) (*Script, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "replies.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestPlay(t *testing.T) {
	user := func(text string) model.Message { return model.Message{Role: model.User, Text: text} }
	answer := func(text string) model.Message { return model.Message{Role: model.Assistant, Text: text} }
	result := func(text string) model.Message {
		return model.Message{Role: model.Tools, Results: []model.ToolResult{{Text: text}}}
	}
	calls := model.Message{Role: model.Assistant, Calls: []model.ToolCall{
		{ID: "call_1_1", Name: "refund", Arguments: `{"cents": 9007199254740993}`},
		{ID: "call_1_2", Name: "log", Arguments: "{}"},
	}}
	// Each ends with its reply. One script serves them all, in any order.
	conversations := [][]model.Message{
		{user("Refund it."), calls, result("receipt 7"), answer(`{"paid": true}`)},
		{user("Refund it."), calls},
		{user("Greet us."), answer("Good day,\nand welcome.")},
		{user("Refund it."), calls, result("denied"), answer(`{"paid": false}`)},
		{user("Refund it."), calls},
	}
	for name, text := range map[string]string{"clean": refunds, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(refunds, "\n", "\r\n")} {
		script, err := load(t, text)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, c := range conversations {
			var deltas strings.Builder
			reply, err := script.Generate(t.Context(), &model.Request{Messages: c[:len(c)-1]}, func(s string) { deltas.WriteString(s) })
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if diff := cmp.Diff(c[len(c)-1], reply.Message); diff != "" || deltas.String() != reply.Message.Text {
				t.Errorf("%s: deltas %q, reply (-want +got):\n%s", name, &deltas, diff)
			}
		}

		_, err = script.Generate(t.Context(), &model.Request{Messages: []model.Message{user("Refund it."), calls, result("lost")}}, nil)
		if e, ok := errors.AsType[*model.Error](err); !ok || e.Reason != fault.ModelFailed || !strings.Contains(e.Message, `ends "lost"`) {
			t.Errorf("%s: past the script's end, got %v", name, err)
		}
	}
}

func TestBadScripts(t *testing.T) {
	for text, want := range map[string]string{
		"":                                                   "at least one [[turn]]",
		"[[turn]]\ntext = 'a":                                "replies.toml:2:",
		"[[turn]]\ntext = 'a'\nouput = '{}'":                 `replies.toml:3:1: unknown key "ouput"; did you mean "output"?`,
		"[[turn]]\noutput = {a = 1}":                         "replies.toml:2:",
		"[[turn]]\ntext = 'a'\n[[turn]]":                     "turn 2: it needs text, output or calls",
		"[[turn]]\ntext = 'a'\noutput = '{}'":                "cannot be combined",
		"[[turn]]\noutput = '{a: 1}'":                        "output must be JSON: invalid character 'a'",
		"[[turn]]\noutput = 'true'":                          "output must be a JSON object",
		"[[turn]]\ncalls = [{arguments = '{}'}]":             "a call needs a name",
		"[[turn]]\ncalls = [{name = 'f', arguments = '[]'}]": "f's arguments must be a JSON object",
		strings.Repeat("#", tomlfile.MaxBytes+1):             "at most 16 MiB",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}
