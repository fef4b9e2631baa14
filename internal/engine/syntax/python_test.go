package syntax_test

import (
	"math/big"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kedid/kedid/internal/engine/syntax"
)

var sameInts = cmp.Comparer(func(a, b *big.Int) bool { return a.Cmp(b) == 0 })

func TestSimple(t *testing.T) {
	for code, want := range map[string]string{
		"a . b[-1]['k']":            "Index Index .b a *big.Int(-1) string(k)",
		"[None, True, [], x,]":      "List <nil>(<nil>) bool(true) List x",
		"{'a': 1_000, k: {}}":       "Dict string(a) *big.Int(1000) k Dict",
		"[1., .5, -2e3, +0, 007.5]": "List float64(1) float64(0.5) float64(-2000) *big.Int(0) float64(7.5)",
		"123456789012345678901":     "*big.Int(123456789012345678901)",
		`'\x41\xe9\101\u00e9\'\"'`:  `string(AéAé'")`,
		`"\d\\\t"`:                  "string(\\d\\\t)",
		`r'\n\''`:                   `string(\n\')`,
	} {
		if got := outline(syntax.ParseSimple(code)); got != want {
			t.Errorf("%s\n got %s\nwant %s", code, got, want)
		}
	}
}

func TestAllElseIsLeftToPython(t *testing.T) {
	for _, code := range []string{
		"", "f()", "a + b", "a b", "-a", "not a", "a.if", "a[i]", "a[1:]", "a[0", "(1)", "1, 2", "{1}", "{[]: 1}", "[,]", "[1 2]",
		"007", "0x1f", "1j", "1_", "1e999", "1.real", "--1", "é", "aé", "a # b", "lambda", "None.a",
		`f"a"`, `b"a"`, `"a" "b"`, `"""a"""`, `"a`, `"\N{DASH}"`, `"\ud800"`, `"\x4"`, `"\U00110000"`, "'\x00'",
		strings.Repeat("9", 5000), strings.Repeat("[", 500) + strings.Repeat("]", 500), "a" + strings.Repeat(".b", 500),
	} {
		if got := syntax.ParseSimple(code); got != nil {
			t.Errorf("%.40s: got %s", code, outline(got))
		}
	}
}

func TestPythonAloneUnderATemplate(t *testing.T) {
	expressions := []string{
		"log.append(1)", "a == b", "a <= b != c", "f(a=1)", "x[1:2]", "{'a': 1}", "'a = b; c'", `"""a " = b"""`, "(n := 1)",
		"lambda a=1: a", "lambda: lambda b=2: b", "a if b else c", "important", "not a", "await f()", "a >> b", "f() # a = b",
	}
	statements := []string{
		"a = 1", "a += 1", "a >>= 1", "a <<= 1", "a: int", "a[f(b=1)] = 2", "f(); g()", "import os", " del a", "pass",
		"f = lambda: 1", `a['\''] = 1`, "for a in b: f(a)", "assert a == b",
	}
	for statementCount, codes := range map[int][]string{1: expressions, 2: statements} {
		for _, code := range codes {
			if got := len(mustParse(t, ">> a\n`"+code+"`").Body); got != statementCount {
				t.Errorf("%s: got %d statements", code, got)
			}
		}
	}
}
