package syntax_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/syntax/chunked"
)

// checkInvariants checks what holds of any input: there is a whole tree, and every place is real.
func checkInvariants(t *testing.T, src string) {
	t.Helper()
	file, errs := parse(src)
	file.Walk(func(n syntax.Node) bool {
		if pos := n.Position(); pos.Line < 1 || pos.Line > len(file.Lines) || pos.Col < 1 {
			t.Fatalf("%q: %T is at %s", src, n, pos.Place())
		}
		if _, bad := n.(*syntax.Bad); bad && !errs.Failed() {
			t.Fatalf("%q: a statement was given up in silence", src)
		}
		return true
	})
	for _, d := range errs {
		if d.Source != file.Lines[d.Line-1] || d.Col < 1 || d.Col > utf8.RuneCountInString(d.Source)+1 || !utf8.ValidString(d.String()) {
			t.Fatalf("%q: faulty diagnostic %+v", src, d)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, chunk := range chunks(f) {
		f.Add(strings.TrimLeft(chunk.Source, "\n"))
	}
	f.Fuzz(func(t *testing.T, src string) {
		checkInvariants(t, src)
		syntax.ParseSimple(src)
		if parsed, errs := syntax.ParseType("type", src, maxNesting); parsed == nil && !errs.Failed() {
			t.Fatalf("%q: no type and no error", src)
		}
	})
}

func TestDamagedPrograms(t *testing.T) {
	random, all := rand.New(rand.NewPCG(1, 2)), chunks(t)
	for range 5000 {
		checkInvariants(t, all[random.IntN(len(all))].Damage(random))
	}
}

func TestAnyTextCanBeEscaped(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	alphabet := []rune("<>[](),=@#~`\\ \t\n\"{:aé")
	for range 2000 {
		var want, escaped strings.Builder
		for range 1 + random.IntN(12) {
			r := alphabet[random.IntN(len(alphabet))]
			want.WriteRune(r)
			if letter, ok := map[rune]rune{' ': 's', '\t': 't', '\n': 'n'}[r]; ok {
				escaped.WriteString(`\` + string(letter))
			} else if strings.ContainsRune("\"{:aé", r) {
				escaped.WriteRune(r)
			} else {
				escaped.WriteString(`\` + string(r))
			}
		}
		call := mustParse(t, "= <f( "+escaped.String()+" )>").Body[0].(*syntax.Return).Value.(*syntax.Text).Segments[0]
		if got := call.(*syntax.Insert).Operand.(*syntax.Call).Args[0].(*syntax.Text).Segments[0].(*syntax.Chars).Value; got != want.String() {
			t.Fatalf("%s: got %q, want %q", escaped.String(), got, want.String())
		}
	}
}

func nestedBlocks(depth int) string {
	var b strings.Builder
	for i := range depth {
		b.WriteString(strings.Repeat(" ", i) + "> if: `a`:\n")
	}
	return b.String() + strings.Repeat(" ", depth) + "= x"
}

func TestNestingLimit(t *testing.T) {
	for name, nest := range map[string]func(int) string{
		"blocks": nestedBlocks,
		"calls":  func(n int) string { return "= " + strings.Repeat("<f(", n) + "x" + strings.Repeat(")>", n) },
		"types": func(n int) string {
			return "~T(a: " + strings.Repeat("list[", n) + "int" + strings.Repeat("]", n) + ")"
		},
	} {
		mustParse(t, nest(maxNesting))
		for _, depth := range []int{maxNesting + 1, 2000} {
			if _, errs := parse(nest(depth)); len(errs) != 1 || !strings.Contains(errs[0].Message, "max-nesting") {
				t.Errorf("%d %s: got %.300v", depth, name, errs)
			}
		}
	}
}

// floods are inputs of any size: a head, and a unit that is repeated after it.
var floods = []struct {
	name, head, unit string
	valid            bool
}{
	{"statements", "", "[a] = `1`\n", true},
	{"rows", ">> a\n", "[b] <<c>> ", false},
	{"blank lines", ">> a", "\n", true},
	{"inserts", "= ", "é <a>", true},
	{"fragments", "= ", "`a`.", true},
	{"joined lines", "= a", " \\\nb", true},
	{"escapes", "= ", `\s `, true},
	{"open calls", "= ", "<f(", false},
	{"open brackets", "", "[", false},
	{"open strings", "= ", "[a:b['", false},
	{"open headers", "", "@f(a,\n", false},
	{"union", "~T(a: b", "|b", false},
	{"lists", "", "[a] = `[" + strings.Repeat("1, ", 100_000) + "]`\n", true},
	{"prose", "", "not Kedi\n", false},
}

func flood(head, unit string, size int) []byte {
	return []byte(head + strings.Repeat(unit, max(size/len(unit), 1)))
}

// Quadratic work on inputs of this size would outlast any test's timeout.
func TestLargestInputs(t *testing.T) {
	for _, f := range floods {
		if _, errs := syntax.Parse("main.kedi", flood(f.head, f.unit, chunked.Scale(4<<20)), maxNesting); errs.Failed() == f.valid {
			t.Errorf("%s: got %d mistakes", f.name, len(errs))
		}
	}
}

// The two sizes of each flood should show about the same MB/s.
func BenchmarkFloods(b *testing.B) {
	for _, f := range floods {
		for name, size := range map[string]int{"256KiB": 256 << 10, "4MiB": 4 << 20} {
			b.Run(f.name+"/"+name, func(b *testing.B) {
				src := flood(f.head, f.unit, size)
				b.SetBytes(int64(len(src)))
				for b.Loop() {
					_, _ = syntax.Parse("main.kedi", src, maxNesting)
				}
			})
		}
	}
}
