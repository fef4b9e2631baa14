package syntax_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/syntax/chunked"
)

const maxNesting = 100

func parse(src string) (*syntax.File, diag.List) {
	return syntax.Parse("main.kedi", []byte(src), maxNesting)
}

func mustParse(t *testing.T, src string) *syntax.File {
	t.Helper()
	file, errs := parse(src)
	if len(errs) > 0 {
		t.Fatalf("parsing %q:\n%v", src, errs)
	}
	return file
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
		_, errs := parse(chunk.Source)
		chunk.Verify(t, errs)
	}
}

// outline writes the nodes under n in the order of a walk.
func outline(n syntax.Node) string {
	var parts []string
	syntax.Walk(n, func(n syntax.Node) bool {
		part := strings.TrimPrefix(fmt.Sprintf("%T", n), "*syntax.")
		switch n := n.(type) {
		case *syntax.Text, *syntax.Insert:
			return true
		case *syntax.Chars:
			part = fmt.Sprintf("%q", n.Value)
		case *syntax.Python:
			parts = append(parts, "`"+n.Code+"`")
			return false
		case *syntax.Ident:
			part = n.Name
		case *syntax.Named:
			part = n.Name
		case *syntax.Target:
			part = "[" + n.Name + "]"
		case *syntax.Constant:
			part = fmt.Sprintf("%T(%v)", n.Value, n.Value)
		case *syntax.Attribute:
			part = "." + n.Name
		case *syntax.Entry:
			part = n.Key.Name + ":"
		case *syntax.Setting:
			if n.Plain != "" {
				part = fmt.Sprintf("%q", n.Plain)
			}
		}
		parts = append(parts, part)
		return true
	})
	return strings.Join(parts, " ")
}

func TestTrees(t *testing.T) {
	for src, want := range map[string]string{
		"=   fore   aft  # gone":                 `Return "fore   aft"`,
		`= \s\tkeel\n `:                          `Return " \tkeel\n"`,
		`= \<\>\[\]\(\)\,\=\@\#\~~~~\\`:          `Return "<>[](),=@#~~~\\"`,
		"= a,  \\ \n     b \\\n<c>":              `Return "a, b " c`,
		"= `'#' + '\\`\\n'` # gone":              "Return `'#' + '`\\n'`",
		"= <f( a b , `1`, <g()>, \\) )> z":       "Return Call f \"a b\" `1` Call g \")\" \" z\"",
		">> a\n\n# gone\n  \nb [c: int]\n\n= d":  `Template "a\n\n\nb " [c] int; Return "d"`,
		">> <a>\n<b>":                            `Template a "\n" b`,
		">> a\n`b.append(1)`\n`b = 1`":           "Template \"a\\n\" `b.append(1)`; Exec `b = 1`",
		">> a\n[b] <<c>>\n[b] << c":              `Template "a\n" [b] " " Reference c; Invoke [b] "c"`,
		"> instructions:\n  a <``>\n\n    <b>":   "Instructions \"a <``>\\n\\n\" b",
		"[a: Literal[1, 'x', False, None]] = x":  `Declare [a] Literal *big.Int(1) string(x) bool(false) None "x"`,
		"[a: list[int] | None] = x":              `Declare [a] Union list int None "x"`,
		"= ```\n  if a:\n\tb\n\n  # c\n```":      "Return `if a:\n  b\n\n# c`",
		"> model: a\\#b [c] # gone":              `Directive "a#b [c]"`,
		"> model: `a` b":                         "Directive \"`a` b\"",
		"> settings:\n stop: ['\\n']\n seed:`1`": "Directive stop: \"['\\\\n']\" seed: Setting `1`",
		"> codemode:\n preload_tools: one":       `Directive preload_tools: Setting "one"`,
	} {
		var got []string
		for _, s := range mustParse(t, src).Body {
			got = append(got, outline(s))
		}
		if got := strings.Join(got, "; "); got != want {
			t.Errorf("%q\n got %s\nwant %s", src, got, want)
		}
	}
}

func TestOnlyBarePythonIsNative(t *testing.T) {
	for src, want := range map[string]bool{"= `a`": true, "=  `a`  # b": true, "= <`a`>": false, "= `a`.": false, "= `a` `b`": false} {
		if _, got := mustParse(t, src).Body[0].(*syntax.Return).Value.(*syntax.Python); got != want {
			t.Errorf("%q: native is %t", src, got)
		}
	}
}

func TestEscapedBracketsStayMarked(t *testing.T) {
	chars := mustParse(t, `>> \[a\] \<b\>`).Body[0].(*syntax.Template).Text.Segments[0].(*syntax.Chars)
	if chars.Value != "[a] <b>" || chars.Marked != `\[a\] <b>` {
		t.Errorf("got %+v", chars)
	}
}

func TestPreludeDocstringAndTool(t *testing.T) {
	file := mustParse(t, "###\nabout\n###\n```\na = 1\n```\n```\nb\n```\n@f():\n  ###\n  One.\n    Two.\n  ###\n  > tool:\n    name: g\n  = x")
	if want := (&syntax.Python{Pos: diag.Pos{File: "main.kedi", Line: 5, Col: 1}, Form: syntax.Prelude, Code: "a = 1"}); !cmp.Equal(file.Prelude, want) {
		t.Errorf("prelude: got %+v", file.Prelude)
	}
	if form := file.Body[0].(*syntax.Exec).Code.Form; form != syntax.Fence {
		t.Errorf("the second fence has form %d", form)
	}
	if f := file.Body[1].(*syntax.Procedure); f.Doc != "One.\n  Two." || f.Tool == nil || len(f.Body) != 1 {
		t.Errorf("procedure: got %+v", f)
	}
}

func TestDiagnosticsShowTheirPlace(t *testing.T) {
	for src, want := range map[string]string{
		"[a] = ok\r\n= é\t\\q":   "main.kedi:2:5: unknown escape: a backslash before \"q\"; write \\\\ for a backslash itself\n  = é\t\\q\n     \t^",
		"= a\n= é caf\xe9":       "main.kedi:2:8: this file is not valid UTF-8; save it as UTF-8\n  = é caf\uFFFD\n         ^",
		"\ufeff= \xff":           "main.kedi:1:3: this file is not valid UTF-8; save it as UTF-8\n  = \uFFFD\n    ^",
		"= a\n ###\n never ends": "main.kedi:2:2: this block comment is never closed; end it with a line that holds only ###\n   ###\n   ^",
	} {
		if _, errs := parse(src); errs.Error() != want {
			t.Errorf("%q:\n%s\nwant\n%s", src, errs.Error(), want)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(src string) string {
			encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(src)
			if err != nil {
				t.Fatal(err)
			}
			return encoded
		}
	}
	for name, save := range map[string]func(string) string{
		"CRLF":      func(src string) string { return strings.ReplaceAll(src, "\n", "\r\n") },
		"CR":        func(src string) string { return strings.ReplaceAll(src, "\n", "\r") },
		"BOM":       func(src string) string { return "\ufeff" + src },
		"UTF-16LE":  utf16(unicode.LittleEndian),
		"UTF-16BE":  utf16(unicode.BigEndian),
		"no ending": func(src string) string { return strings.TrimSuffix(src, "\n") },
	} {
		for _, chunk := range chunks(t) {
			want, wantErrs := parse(chunk.Source)
			got, errs := parse(save(chunk.Source))
			if diff := cmp.Diff(want, got, sameInts) + cmp.Diff(wantErrs, errs); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
		}
	}
}

func TestTabsIndentLikeSpaces(t *testing.T) {
	for _, chunk := range chunks(t) {
		want, _ := parse(chunk.Source)
		got, errs := parse(strings.ReplaceAll(chunk.Source, "\n    ", "\n\t"))
		chunk.Verify(t, errs)
		if diff := cmp.Diff(want.Body, got.Body, sameInts, cmpopts.IgnoreFields(diag.Pos{}, "Col")); diff != "" {
			t.Error(diff)
		}
	}
}

func TestParseType(t *testing.T) {
	const place = "tools[refund].parameters[amount]"
	for text, want := range map[string]string{
		"dict[ str,\n list[int | None] ]": "dict str list Union int None",
		"":                                place + ": expected a type, found the end of the line",
		"list[int":                        place + `: expected "]" to close the arguments of list, found the end of the line`,
		"int\nstr":                        place + `: expected the end of the line, found "str"`,
		"int\n###":                        place + ": this block comment is never closed; end it with a line that holds only ###",
		strings.Repeat("list[", 101):      place + ": this is nested more than 100 deep (max-nesting)",
	} {
		parsed, errs := syntax.ParseType(place, text, maxNesting)
		got := errs.Error()
		if len(errs) == 0 {
			got = outline(parsed)
		}
		if got != want {
			t.Errorf("%q\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestImports(t *testing.T) {
	imports := syntax.Imports(mustParse(t, "> import: a/b\n[x] = y\n> import: c:\n  d"))
	if len(imports) != 2 || imports[0].Path != "a/b" || imports[0].Names != nil || imports[1].Names[0].Name != "d" {
		t.Errorf("got %+v", imports)
	}
}
