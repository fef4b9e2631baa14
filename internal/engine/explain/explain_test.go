package explain_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/explain"
	"github.com/kedid/kedid/internal/engine/fault"
)

// explained takes source in which ' stands for a backtick, and which has the client's tools.
func explained(t *testing.T, query, source string, files ...string) (*explain.Explanation, error) {
	t.Helper()
	p := enginetest.Source(strings.ReplaceAll(source, "'", "`"), files...)
	for _, tool := range clientTools {
		p.Tools, p.Defaults.Tools = append(p.Tools, tool), append(p.Defaults.Tools, tool.Name)
	}
	program, err := engine.New(enginetest.Config()).Compile(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	return program.Explain(t.Context(), query)
}

// brief gives each tool's fate, with a ~ where that is only the most it can be, and a ? for each unknown.
func brief(agents []explain.Agent) string {
	var all []string
	for _, a := range agents {
		words := strings.Fields(a.Name)
		for _, tool := range a.Tools {
			if tool.Kind != "runtime" {
				words = append(words, fmt.Sprint(tool.Name, map[bool]string{true: "=", false: "~"}[tool.Certain], tool.AtMost))
			}
		}
		for range a.Unknowns {
			words = append(words, "?")
		}
		if a.Subagents != nil {
			words = append(words, "("+brief(a.Subagents)+")")
		}
		all = append(all, strings.Join(words, " "))
	}
	return strings.Join(all, " | ")
}

func TestWhatOnlyARunCanTellIsTakenAtItsMostPermissive(t *testing.T) {
	for name, c := range map[string]struct {
		source, query string
		files, want   []string
	}{
		"the caller's policy": {
			source: "> use:\n  read\n  write\n  pay\n>> Go [on].",
			want:   []string{"5 template: read=allow write~allow pay~ask"},
		},
		"a value from Python may be a capability that takes over a tool": {
			source: "'''\nmine = 1\nraise SystemExit\n'''\n> approval: deny\n> use: write\n>> Go [on].\n> use: mine\n> use: log\n>> Go [on].",
			want:   []string{"7 template: write=deny", "10 template: write~allow mine~allow log=allow ?"},
		},
		"the prelude comes before a declaration": {
			source: "'''\nsafe = 1\n'''\n> capability: safe:\n  > use: write\n  > approval: deny\n> use: safe\n>> Go [on].",
			want:   []string{"8 template: write=deny | safe~allow ?"},
		},
		"a variable may be a profile": {
			source: "> profile: child:\n  > use: write\n> profile: lead:\n  > subagent: child\n> approval: deny\n> use: lead\n" +
				"@f(given: Any):\n  > use: given\n  >> Go [on].\n>> Go [on].",
			want: []string{"9 template: given~allow ? (child write~allow)", "10 template: (child write=deny)"},
		},
		"so may a value from Python, if code mentions one": {
			source: "'''\nmine = None\ndef keep(p):\n    global mine\n    mine = p\n'''\n> profile: lax:\n  > approval: allow\n> profile: child:\n  > use: write\n" +
				"> profile: lead:\n  > subagent: child\n'keep(lax)'\n> approval: deny\n> use: lead\n> use: mine\n>> Go [on].",
			want: []string{"17 template: mine~allow ? (child write~allow)"},
		},
		"a handler, and a risk from code": {
			source: "[level] = read_only\n@tidy():\n  > tool:\n    risk: 'level'\n  = ok\n> approval: deny\n> use: tidy\n>> Go [on].\n" +
				"> use: write\n> approval: 'tidy'\n> hooks:\n  pre_tool_use: 'tidy'\n>> Go [on].",
			want: []string{"8 template: tidy~allow", "13 template: tidy~allow write~allow ?"},
		},
		"a call before the definition misses the directives between": {
			source: "> approval: allow\n> show: <early()>\n> approval: deny\n@early():\n  > use: write\n  >> Go [on].\n@late():\n  > use: write\n  >> Go [on].",
			want:   []string{"6 template: write=deny | write=allow", "9 template: write=deny"},
		},
		"so does one by reflection": {
			source: "> approval: allow\n'eval(\"la\" + \"te()\")'\n> approval: deny\n@late():\n  > use: write\n  >> Go [on].",
			want:   []string{"6 template: write=deny | write=allow"},
		},
		"a module that returns early": {
			source: "> import: lib\n> show: <f()>",
			files:  []string{"lib.kedi", "> import: filesystem\n> export: *\n> approval: allow\n> if: `True`:\n  = done\n> approval: deny\n@f():\n  > use: remove_file\n  >> Go [on]."},
			want:   []string{"9 template: remove_file=deny | remove_file=allow"},
		},
		"a name that is defined again": {
			source: "@t():\n  = a\n> profile: p:\n  > use: t\n> if: 'args.x':\n  @t():\n    > tool:\n      risk: read_only\n    = b\n> approval: deny\n> use: p\n>> Go [on].",
			want:   []string{"12 template: t=deny | t=allow"},
		},
		"a module's private names": {
			source: "> import: lib\n@hidden():\n  > tool:\n    risk: read_only\n  = mine\n> approval: ask\n> use: shared\n>> Go [on].",
			files:  []string{"lib.kedi", "@hidden():\n  = its\n> capability: shared:\n  > use: hidden\n> export:\n  shared"},
			want:   []string{"8 template: hidden=ask"},
		},
		"servers that may be one": {
			source: "> capability: c:\n  > approval: allow\n  > mcp:\n    name: shop\n> approval: deny\n> use: c\n> mcp:\n  name: bank\n>> Go [on].\n> mcp:\n  name: shop\n>> Go [on].",
			want:   []string{"9 template: bank=deny shop=allow", "12 template: bank=deny shop~allow shop~allow"},
		},
		"a conflict that other values might not have": {
			source: "> capability: a:\n  > use: write\n  > approval: deny\n> capability: b:\n  > use: write\n  > approval: 'args.p'\n> use: a\n> use: b\n>> Go [on].",
			want:   []string{"9 template: ?"},
		},
		"every kind of call": {
			source: "> profile: child:\n  > use: write\n  > approval: allow\n> profile: lead:\n  > subagent: child\n[a] << Go.\n> if: It rains\n  [b] = It is [c].\n" +
				"> approval: ask\n> use: lead\n> task [job]: child:\n  >> Go.\n> await: job",
			want: []string{"6 invoke: ", "7 claim: ", "8 template: ", "11 task: child write=ask"},
		},
		"a query reaches only what it mentions": {
			source: "> approval: ask\n>> Go [on].\n@q():\n  > use: helper\n  >> Go [on].\n@helper():\n  >> Go [on].\n@other():\n  >> Go [on].",
			query:  "q",
			want:   []string{"5 template: helper=ask", "7 template: "},
		},
	} {
		t.Run(name, func(t *testing.T) {
			e, err := explained(t, c.query, c.source, c.files...)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for _, call := range e.Calls {
				got = append(got, fmt.Sprintf("%d %s: %s", call.Pos.Line, call.Kind, brief(call.Agents)))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

func TestToolsThatCodeMayCallItselfAreListed(t *testing.T) {
	e, err := explained(t, "", "> import: filesystem\n> approval: deny\n> use: erase\n> show: <write()> <remove_file(x)>\n'pay() and 1'")
	if err != nil {
		t.Fatal(err)
	}
	if got, want := brief([]explain.Agent{{Tools: e.Direct}}), "pay=ask remove_file=allow write=allow"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheWorkIsBounded(t *testing.T) {
	chain := func(member string) string {
		var source strings.Builder
		source.WriteString("> profile: p0:\n  > instructions: " + strings.Repeat("x", 1000) + "\n")
		for i := 1; i <= 60; i++ {
			fmt.Fprintf(&source, "> profile: p%d:\n", i)
			for j := range i {
				fmt.Fprintf(&source, "  > %s: p%d\n", member, j)
			}
		}
		return source.String() + "> use: p60\n>> Go [on]."
	}
	for _, member := range []string{"use", "subagent"} {
		if _, err := explained(t, "", chain(member)); !fault.Has(err, fault.LimitExceeded) {
			t.Errorf("%s: got %v", member, err)
		}
	}

	guards := "> approval: deny\n> profile: p:\n" + strings.Repeat("  > if: 'args.x':\n    > use: read\n", 100)
	e, err := explained(t, "", guards+"> use: p\n> use: write\n>> Go [on].")
	if err != nil || brief(e.Calls[0].Agents) != "write~allow ?" {
		t.Errorf("got %+v, %v", e, err)
	}
}
