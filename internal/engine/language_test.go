package engine_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/fault"
)

func TestPrograms(t *testing.T) {
	for name, c := range map[string]struct {
		source string
		files  []string
		turns  []enginetest.Turn
		want   string
	}{
		"a call may precede its definition": {
			source: "[hail] = <greet(Skua)>\n@greet(ship):\n  = Ahoy, <ship>\n= <hail>", want: `"Ahoy, Skua"`,
		},
		"records refer to themselves and to later ones": {
			source: "~Node(leaf: Leaf, next: Node | None = 'None')\n~Leaf(n: int)\n[node: Node] << Grow.\n= 'node.next.leaf.n'",
			turns:  []enginetest.Turn{say(`{"leaf":{"n":1},"next":{"leaf":{"n":"2"}}}`)}, want: `2`,
		},
		"a record's field may have an imported type": {
			source: "> import: ports\n~Leg(to: Port)\n[leg: Leg] << Plan.\n= 'leg'", files: []string{"ports.kedi", "~Port(name)\n> export: *"},
			turns: []enginetest.Turn{say(`{"to":{"name":"Bodo"}}`)}, want: `{"to":{"name":"Bodo"}}`,
		},
		"a capture may have its type's name": {
			source: "[time] = late\n>> It sails on [date: date] at [at: time].\n>> It is back on [back: date].\n= <date> <at> <back>",
			turns:  []enginetest.Turn{say(`{"date":"2031-03-04","at":"07:05"}`), say(`{"back":"2031-03-05"}`)}, want: `"2031-03-04 07:05:00 2031-03-05"`,
		},
		"a right side with captures is completed": {
			source: "[ship] = Skua\n[line] = The \\[old\\] <ship> has [masts: int] masts.\n= '[line, masts]'",
			turns:  []enginetest.Turn{say(`{"masts":3}`)}, want: `["The [old] Skua has 3 masts.",3]`,
		},
		"a dict is asked for unwrapped": {
			source: "[stock: dict[str, int]] << Count.\n= 'stock'", turns: []enginetest.Turn{say(`{"rope":4}`)}, want: `{"rope":4}`,
		},
		"a lone insert is native where text cannot fit": {
			source: "@pair(n: int, label) -> list:\n  = '[n, label]'\n[n: int] = '7'\n[both: list] = <pair(<n>, <n>)>\n= 'both'", want: `[7,"7"]`,
		},
		"large integers stay whole": {
			source: ">> It is [n: int].\n= '[n, 18446744073709551617]'", turns: []enginetest.Turn{say(`{"n":9007199254740993}`)},
			want: `[9007199254740993,18446744073709551617]`,
		},
		"constant indexes count from either end": {
			source: "[m: dict] = '{\"a\": [1, \"çay\"]}'\n= '[m[\"a\"][0], m[\"a\"][-1][0]]'", want: `[1,"ç"]`,
		},
		"the earliest iteration's return wins a map": {
			source: "> loop [bird]: '[\"gannet\", \"puffin\"]':\n  >> A <bird> is [size].\n> map:\n  = <size>",
			turns:  []enginetest.Turn{say(`{"size":"big"}`).On("gannet").After(9), say(`{"size":"small"}`).On("puffin")}, want: `"big"`,
		},
		"a variable does not hide a profile from use": {
			source: "> profile: terse:\n  > instructions: Be brief.\n[terse] = yes\n> use: terse\n[a] << Hello.\n= <a> <terse>",
			turns:  []enginetest.Turn{say("Hi").On("Be brief.")}, want: `"Hi yes"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			onBothBackEnds(t, func(t *testing.T, config engine.Config) {
				got, err := turns(c.turns...).RunWith(t, config, enginetest.Source(kedi(c.source), c.files...), engine.Input{})
				expectResult(t, got, err, c.want)
			})
		})
	}
}

func TestRunErrorHasItsPlaceAndStack(t *testing.T) {
	source := enginetest.Source(kedi("@first(items: list):\n  = 'items[0]'\n@outer():\n  = It is <first('[]')>\n> show: before\n= <outer()>"))
	onBothBackEnds(t, func(t *testing.T, config engine.Config) {
		_, err := turns().RunWith(t, config, source, engine.Input{})
		expectFault(t, err, fault.Program, "IndexError")
		f := fault.From(err)
		var stack []any
		for _, frame := range f.Stack {
			stack = append(stack, frame.Procedure, frame.Caller.Line)
		}
		want := []any{2, "  = `items[0]`", []any{"first", 4, "outer", 6}}
		if diff := cmp.Diff(want, []any{f.Pos.Line, f.Source, stack}); diff != "" {
			t.Errorf("line, source and stack (-want +got):\n%s", diff)
		}
	})
}

func TestProcedureAsQuery(t *testing.T) {
	source := enginetest.Source(kedi(`
[unit] = kegs
> show: not for a query
@order(count: int, item = '"tar"'):
  ###
  Place an order.
  ###
  = <count> <unit> of <item>
>> Never asked: [x].
`))
	onBothBackEnds(t, func(t *testing.T, config engine.Config) {
		host := turns()
		got, err := host.RunWith(t, config, source, engine.Input{Query: "order", Arguments: json.RawMessage(`{"count":"3"}`)})
		expectResult(t, got, err, `"3 kegs of tar"`)
		if len(host.Events) > 0 {
			t.Errorf("the file's other statements ran: %v", host.Events)
		}
		_, err = host.RunWith(t, config, source, engine.Input{Query: "order", Arguments: json.RawMessage(`{"count":"x","itme":""}`)})
		expectFault(t, err, fault.InvalidArguments, "count", "itme")
		_, err = host.RunWith(t, config, source, engine.Input{Query: "odrer"})
		expectFault(t, err, fault.UnknownQuery, `did you mean "order"`)
	})

	program, err := engine.New(enginetest.Config()).Compile(t.Context(), source)
	if err != nil || len(program.Queries) != 1 || program.Python != nil {
		t.Fatalf("got %+v, %v; want one query, and no Python", program, err)
	}
	expectWords(t, string(program.Queries[0].Parameters), `"count":{"type":"integer"}`, `"default":"tar"`, `"required":["count"]`)
}

func TestCompileReportsEveryFileAtOnce(t *testing.T) {
	source := enginetest.Source("> import: a\n> import: chart\n", "a.kedi", "> import: b\n= \\q", "b.kedi", "> import: a\n", "charts.kedi", "")
	_, err := engine.New(enginetest.Config()).Compile(t.Context(), source)
	list, _ := errors.AsType[diag.List](err)
	var got []string
	for _, d := range list {
		got = append(got, fmt.Sprint(d.File, ":", d.Line, " ", d.Source))
	}
	if diff := cmp.Diff([]string{`a.kedi:2 = \q`, "b.kedi:1 > import: a", "main.kedi:2 > import: chart"}, got); diff != "" {
		t.Fatalf("%v (-want +got):\n%s", err, diff)
	}
	expectWords(t, err.Error(), "a.kedi imports b.kedi imports a.kedi", `did you mean "charts"`)
}

func TestWithoutPythonTheFirstLineThatNeedsItIsNamed(t *testing.T) {
	config := enginetest.Config()
	config.Python = nil
	_, err := turns().RunWith(t, config, enginetest.Source(kedi("[n: int] = '1'\n= 'n + 1'")), engine.Input{})
	expectFault(t, err, fault.PythonUnavailable)
	if f := fault.From(err); f.Pos.Line != 2 {
		t.Errorf("placed at %v, want line 2", f.Pos)
	}
}

func TestSuitesGoOnAfterAFailure(t *testing.T) {
	source := enginetest.Source(kedi(`
@mirror(word):
  = 'word[::-1]'
@test: mirror:
  > case: wrong:
    'assert mirror("keel") == "keel", "not a palindrome"'
  > case: right:
    'assert mirror("keel") == "leek"'
>> Never asked: [x].
`))
	got, err := turns().Run(t, source, engine.Input{Tests: true})
	expectResult(t, got, err, `{"cases":[`+
		`{"suite":"mirror","name":"wrong","error":"AssertionError: not a palindrome","file":"main.kedi","line":6},`+
		`{"suite":"mirror","name":"right","file":"main.kedi","line":7}]}`)
}
