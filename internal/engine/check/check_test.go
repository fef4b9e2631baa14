package check_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/engine/check"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/syntax/chunked"
	"github.com/kedid/kedid/internal/engine/types"
)

var (
	address = types.NewRecord("Address", types.Field{Name: "city", Type: types.Str})
	order   = types.NewRecord("Order",
		types.Field{Name: "id", Type: types.Str},
		types.Field{Name: "placed", Type: types.Date},
		types.Field{Name: "stops", Type: types.NewList(address)})

	env = map[string]check.Name{
		"question": {Parameter: true, Type: types.Str},
		"order":    {Parameter: true, Type: order},
		"loose":    {},
		"Order":    {Kind: check.Type, Type: order},
		"lookup":   {Kind: check.Tool},
		"billing":  {Kind: check.Capability},
	}
	filesystem = map[string]check.Name{"read_text_file": {Kind: check.Procedure}, "readonlyfs": {Kind: check.Profile}}
)

// load parses src, in which a line "-- name --" starts a module. Lines are numbered throughout.
// A module can import only those after it, so there is no cycle.
func load(src string) (*check.Unit, diag.List) {
	unit := &check.Unit{
		Env: env, Unregistered: []string{"refund"},
		Imports: map[*syntax.Import]*syntax.File{}, Builtin: map[*syntax.Import]map[string]check.Name{},
	}
	var errs diag.List
	files, parts := map[string]*syntax.File{}, strings.Split(src, "\n-- ")
	for i, text := range slices.Backward(parts) {
		name := "main"
		if i > 0 {
			name, text, _ = strings.Cut(text, " --")
			text = strings.Repeat("\n", strings.Count(strings.Join(parts[:i], "\n"), "\n")+1) + text
		}
		file, found := syntax.Parse(name, []byte(text), 100)
		errs = append(errs, found...)
		for _, statement := range syntax.Imports(file) {
			if statement.Path == "filesystem" {
				unit.Builtin[statement] = filesystem
			} else if module := files[statement.Path]; module != nil {
				unit.Imports[statement] = module
			}
		}
		files[name], unit.Root = file, file
	}
	return unit, errs
}

func mustLoad(t *testing.T, src string) *check.Unit {
	t.Helper()
	unit, errs := load(src)
	if len(errs) > 0 {
		t.Fatalf("parsing %.200q:\n%.500v", src, errs)
	}
	return unit
}

func chunks(tb testing.TB) (all []chunked.Chunk) {
	tb.Helper()
	paths, _ := filepath.Glob("testdata/*.kedi")
	if len(paths) == 0 {
		tb.Fatal("no test data")
	}
	for _, path := range paths {
		all = append(all, chunked.Read(tb, path)...)
	}
	return all
}

func TestMistakes(t *testing.T) {
	for _, chunk := range chunks(t) {
		unit, errs := load(chunk.Source)
		chunk.Verify(t, append(errs, check.Check(unit).Diagnostics...))
	}
}

func TestWhereIsPythonNeeded(t *testing.T) {
	for src, want := range map[string]string{
		"= `[question, order.stops[-1].city, args.any, {'a': 1.5}, int, loose.city]`": "",
		"~R(a: R | None = `None`)\n[r: R] << x\n= `r.a.a`":                            "",
		"[n: `int`] = `1`\n>> [a: Annotated[int, `'words'`]]":                         "",
		"[max] = x\n= `max`":                        "",
		"> approval: ask\n> model: `question`":      "",
		"@test: t:\n  > case: c:\n    `assert f()`": "",
		"> profile: c:\n  > effort: low\n> profile: p:\n  > subagent: c\n" +
			"> task [t]: c:\n  >> [a]\n> await [r]: t\n= `r.output.a`": "",

		"```\n```":                          "main:2:1",
		"[a] = x\n= `1 + 1`":                "main:2:4",
		"@f():\n  = `f()`\n= `f()`":         "main:2:6",
		"= `[len]`":                         "main:1:5",
		"= <len(a)>":                        "main:1:4",
		"= <__file__>":                      "main:1:4",
		"= `int.id`":                        "main:1:4",
		"= `Order.id`":                      "main:1:4",
		"= `list[0]`":                       "main:1:4",
		"= `Optional`":                      "main:1:4",
		"= `loose.upper`":                   "main:1:4",
		"= `args.a.upper`":                  "main:1:4",
		"~R(year)\n= `order.placed.year`":   "main:2:4",
		">> [a: Annotated[int, `loose`]]":   "main:1:24",
		"@f(g: Callable):\n  = x":           "main:1:7",
		"> approval: `loose`":               "main:1:14",
		"> hooks:\n  pre_tool_use: `loose`": "main:2:18",

		"> import: a\n-- a --\n= `f()`":          "a:3:4",
		"> import: a\n= `f()`\n-- a --\n= `f()`": "main:2:4",
	} {
		result, got := check.Check(mustLoad(t, src)), ""
		if result.Python != nil {
			got = result.Python.Place()
		}
		if got != want || len(result.Diagnostics) > 0 {
			t.Errorf("%q: got %q, want %q\n%v", src, got, want, result.Diagnostics)
		}
	}
}

func TestFacts(t *testing.T) {
	const prelude = "```\nimport math\n```\n"
	for _, test := range []struct {
		src, reads string
		open       bool
		want       string
	}{
		{src: "= `math.pi * len(question)`", reads: "math len question args date"},
		{src: "= `maths.pi + maths.e`", reads: "maths maths", want: `main:4:4: warning: unknown name "maths"; did you mean "math"?`},
		{src: "= `maths.pi + 1`", reads: "maths", open: true},
		{src: "```\ntry: maths\nexcept Exception: pass\n```", reads: "maths"},
		{src: "= <maths>", want: `main:4:4: unknown name "maths"; did you mean "math"?`},
		{src: "[n: int] = x", want: `main:4:12: "n" has type int, but this is text; write other values in backticks`},
		{src: "> export:\n  math", want: `main:5:3: "math" belongs to the prelude, whose names cannot be exported`},
		{
			src: ">> [n] `n + 1`", reads: "n",
			want: `main:4:9: "n" is captured earlier in this prompt, so it has no value yet; read it in a later statement`,
		},
	} {
		unit := mustLoad(t, prelude+test.src)
		unit.Facts = map[*syntax.Python]check.Facts{}
		unit.Root.Walk(func(n syntax.Node) bool {
			if code, ok := n.(*syntax.Python); ok {
				var facts check.Facts
				for name := range strings.FieldsSeq(test.reads) {
					facts.Reads = append(facts.Reads, syntax.Ident{Pos: code.Pos, Name: name})
				}
				unit.Facts[code] = facts
			}
			return true
		})
		unit.Facts[unit.Root.Prelude] = check.Facts{Binds: []string{"math"}, Open: test.open}
		if got := check.Check(unit).Diagnostics.Error(); got != test.want {
			t.Errorf("%q\n got %s\nwant %s", test.src, got, test.want)
		}
	}
}

// checkInvariants checks that any tree, however faulty, gets the same well-placed verdict twice.
func checkInvariants(t *testing.T, src string) {
	t.Helper()
	unit, _ := load(src)
	first, second := check.Check(unit).Diagnostics, check.Check(unit).Diagnostics
	if first.Error() != second.Error() {
		t.Fatalf("%q:\n%v\nand then\n%v", src, first, second)
	}
	for _, d := range first {
		if d.Line < 1 || d.Col < 1 || strings.Contains(d.Message, "%!") && !strings.Contains(src, "%!") {
			t.Fatalf("%q: faulty diagnostic %+v", src, d)
		}
	}
}

func TestDamagedPrograms(t *testing.T) {
	random, all := rand.New(rand.NewPCG(5, 6)), chunks(t)
	for range 3000 {
		checkInvariants(t, all[random.IntN(len(all))].Damage(random))
	}
}

func FuzzCheck(f *testing.F) {
	for _, chunk := range chunks(f) {
		f.Add(strings.TrimLeft(chunk.Source, "\n"))
	}
	f.Fuzz(checkInvariants)
}

// Quadratic work on programs of this size would outlast any test's timeout.
func TestLargePrograms(t *testing.T) {
	n := chunked.Scale(50_000)
	each := func(format string) string {
		var b strings.Builder
		for i := range n {
			fmt.Fprintf(&b, format, i, i+1)
		}
		return b.String()
	}
	for name, test := range map[string]struct {
		src   string
		valid bool
	}{
		"unknown names":    {each("[a%d] = <b%d>\n"), false},
		"repeated imports": {strings.Repeat("> import: m\n", n) + "= <a1>\n-- m --\n" + each("[a%d] = %d\n") + "> export: *", true},
		"a wide contract":  {"[a: Literal[" + each("%d,%d,") + "]] = `1`\n" + strings.Repeat(fmt.Sprintf("[a] := `%d`\n", n), n), true},
		"a long cycle":     {each("> profile: p%d:\n > subagent: p%d\n") + fmt.Sprintf("> profile: p%d:\n > subagent: p0", n), false},
		"many captures":    {">> " + each("[a%d] %d <question> "), true},
	} {
		if got := check.Check(mustLoad(t, test.src)).Diagnostics; got.Failed() == test.valid {
			t.Errorf("%s: got %.200v", name, got)
		}
	}
}
