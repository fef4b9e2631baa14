package conformance

import (
	"bytes"
	"encoding/json"
	"math/big"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/pelletier/go-toml/v2"

	"github.com/kedid/kedid/internal/modeltest"
)

type testCase struct {
	Name    string `toml:"name"`
	Program string `toml:"program"`
	// Files lie beside the program, and each of Args is given with --arg.
	Files map[string]string `toml:"files"`
	Args  map[string]string `toml:"args"`
	// Turns answer the model requests, which must use them all.
	Turns []modeltest.Turn `toml:"turn"`

	// Result is JSON text. Left out, it is null.
	Result string `toml:"result"`
	// Shown, if given, is all that `> show:` must show.
	Shown *[]string `toml:"shown"`
	// Error is the phase in which the case must fail: compile, run or any.
	Error string `toml:"error"`
	// ErrorHas lists words of the error's message, in any case.
	ErrorHas  []string `toml:"error_has"`
	ErrorLine int      `toml:"error_line"`
}

func readCases(t *testing.T, path string) []testCase {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Cases []testCase `toml:"case"`
	}
	if err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&file); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	if len(file.Cases) == 0 {
		t.Fatalf("%s has no cases", path)
	}
	return file.Cases
}

// An outcome is what `kedi run --json` prints.
type outcome struct {
	Result json.RawMessage
	Shown  []string
	Error  *struct {
		Phase, Message string
		Line           int
	}
}

func (c testCase) check(t *testing.T, got outcome, status int) {
	t.Helper()
	if c.Shown != nil {
		if diff := cmp.Diff(*c.Shown, got.Shown, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("shown (-want +got):\n%s", diff)
		}
	}
	if got.Error == nil {
		if status != 0 {
			t.Errorf("exit status %d, with no error", status)
		}
		if c.Error != "" {
			t.Errorf("got the result %s, want an error in phase %s", got.Result, c.Error)
		} else if !cmp.Equal(decode(t, []byte(c.Result)), decode(t, got.Result), cmp.Comparer(sameNumber)) {
			t.Errorf("got the result %s, want %s", got.Result, c.Result)
		}
		return
	}

	e := *got.Error
	if status != 1 {
		t.Errorf("exit status %d, with the error %+v", status, e)
	}
	switch {
	case c.Error == "":
		t.Errorf("got the error %+v, want the result %s", e, c.Result)
	case c.Error != "any" && c.Error != e.Phase:
		t.Errorf("got the error %+v, want one in phase %s", e, c.Error)
	case c.ErrorLine != 0 && c.ErrorLine != e.Line:
		t.Errorf("got the error %+v, want one on line %d", e, c.ErrorLine)
	}
	for _, word := range c.ErrorHas {
		if !strings.Contains(strings.ToLower(e.Message), strings.ToLower(word)) {
			t.Errorf("the error %q lacks %q", e.Message, word)
		}
	}
}

func decode(t *testing.T, text []byte) (v any) {
	t.Helper()
	if len(text) == 0 {
		return nil
	}
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	if err := d.Decode(&v); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return v
}

// sameNumber compares exactly, but takes 2.0 for 2.
func sameNumber(a, b json.Number) bool {
	x, _ := new(big.Rat).SetString(string(a))
	y, _ := new(big.Rat).SetString(string(b))
	return x.Cmp(y) == 0
}
