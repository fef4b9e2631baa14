package explain_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/explain"
	"github.com/kedid/kedid/internal/engine/model"
)

// A sighting is what a run showed of one agent.
type sighting struct {
	model string
	// system and loaded are the pieces of guidance in the system message, and in results of loads.
	system, loaded []string
	// first and last are the tools on offer before and after every load.
	first, last []string
	fates       map[string]approval.Verdict
	children    []string
}

// An explorer is a host whose model loads every capability, calls every tool and starts every subagent.
// It knows an agent by its prompt: the line of the call, and then the names of the subagents.
type explorer struct {
	enginetest.Host
	seen map[string]*sighting
}

var (
	guidance = regexp.MustCompile(`Say\d+`)
	listed   = regexp.MustCompile(`- (kedi_\w+):`)
)

func (e *explorer) Start(started effect.Effect) {
	fate := func(tool string, arguments []byte, verdict approval.Verdict) {
		if fates := e.seen[gjson.GetBytes(arguments, "by").Str].fates; fates[tool] == approval.Deny {
			fates[tool] = verdict
		}
	}
	switch r := started.Request.(type) {
	case *effect.Generate:
		e.Turns = []enginetest.Turn{e.turn(r.Request)}
	case *effect.Approval:
		fate(r.Request.Tool, r.Request.Arguments, approval.Ask)
	case *effect.ToolCall:
		fate(r.Tool, r.Arguments, approval.Allow)
	}
	e.Host.Start(started)
}

func (e *explorer) turn(r *model.Request) enginetest.Turn {
	who, text, offered := r.Messages[0].Text, enginetest.Text(r), slices.Sorted(slices.Values(enginetest.Offered(r)))
	if len(r.Messages) == 1 {
		e.seen[who] = &sighting{model: r.Model, system: guidance.FindAllString(r.Instructions, -1), first: offered}
	}
	for _, match := range listed.FindAllStringSubmatch(text, -1) {
		if !strings.Contains(text, "Loaded "+match[1]) {
			return enginetest.Call("load_capability", `{"id":"`+match[1]+`"}`)
		}
	}
	s := e.seen[who]
	if s.fates != nil {
		return enginetest.Say("done")
	}
	s.fates, s.last, s.loaded = map[string]approval.Verdict{}, offered, guidance.FindAllString(text, -1)[len(s.system):]
	var calls []string
	for _, tool := range r.Tools {
		if e.Tools[tool.Name] != nil {
			s.fates[tool.Name], calls = approval.Deny, append(calls, tool.Name, `{"by":"`+who+`"}`)
		}
		names := gjson.GetBytes(tool.Parameters, "properties.subagent")
		for _, child := range append(names.Get("enum").Array(), names.Get("const").Array()...) {
			s.children = append(s.children, child.Str)
			calls = append(calls, tool.Name, fmt.Sprintf(`{"subagent":%q,"task":%q}`, child.Str, who+"/"+child.Str))
		}
	}
	if calls == nil {
		return enginetest.Say("done")
	}
	return enginetest.Call(calls...)
}

// fits reports whether any of the agents is what the run showed under the name who.
func (e *explorer) fits(who, name string, agents []explain.Agent) bool {
	s := e.seen[who]
	return slices.ContainsFunc(agents, func(a explain.Agent) bool {
		var system, loaded, first, last, children []string
		for _, text := range a.Instructions {
			if text.Deferred {
				loaded = append(loaded, text.Text)
			} else {
				system = append(system, text.Text)
			}
		}
		for _, tool := range a.Tools {
			if last = append(last, tool.Name); tool.LoadFirst == nil {
				first = append(first, tool.Name)
			}
			if fate, called := s.fates[tool.Name]; called && (fate > tool.AtMost || tool.Certain && fate != tool.AtMost) {
				return false
			}
		}
		for _, child := range a.Subagents {
			children = append(children, child.Name)
		}
		return a.Name == name && (a.Model.Uncertain || a.Model.Text == s.model) && slices.Equal(system, s.system) &&
			sameSet(loaded, s.loaded) && sameSet(first, s.first) && sameSet(last, s.last) && sameSet(children, s.children) &&
			!slices.ContainsFunc(s.children, func(child string) bool { return !e.fits(who+"/"+child, child, a.Subagents) })
	})
}

func sameSet(a, b []string) bool {
	return slices.Equal(slices.Compact(slices.Sorted(slices.Values(a))), slices.Sorted(slices.Values(b)))
}

// A generator writes a program whose definitions use only earlier ones.
type generator struct {
	*rand.Rand
	lines                  []string
	capabilities, profiles []string
}

var clientTools = []define.Tool{
	{Name: "read", Risk: approval.ReadOnly}, {Name: "write"}, {Name: "erase", Risk: approval.Sensitive}, {Name: "send"},
	{Name: "pay", AlwaysAsk: true}, {Name: "log", Approval: &approval.Policy{Verdict: approval.Allow}}, {Name: "sent"},
}

func (g *generator) write(depth int, text string) {
	g.lines = append(g.lines, strings.Repeat("  ", depth)+strings.ReplaceAll(text, "#", fmt.Sprint(len(g.lines)+1)))
}

func (g *generator) one(words ...string) string { return words[g.IntN(len(words))] }

func (g *generator) body(depth int, in string) {
	for range 1 + g.IntN(4) {
		switch n := g.IntN(13); {
		case n < 2:
			g.write(depth, "> instructions: Say#")
		case n < 4:
			g.write(depth, "> approval: "+g.one("allow", "ask", "deny"))
		case n < 7:
			g.write(depth, "> use: "+g.one(g.capabilities...))
		case n == 7 && in == "capability":
			g.write(depth, "> defer: "+g.one("true", "`on`"))
		case n == 7:
			g.write(depth, "> model: test:m#")
		case n == 8 && in != "capability":
			g.write(depth, "> use: "+g.one(g.profiles...))
		case n == 9 && in != "code":
			g.write(depth, "> subagent: "+g.one(g.profiles...))
		case n == 10 && depth < 2:
			g.write(depth, "> if: `"+g.one("on", "off")+"`:")
			g.body(depth+1, in)
		default:
			g.write(depth, "> use: "+clientTools[g.IntN(len(clientTools)-1)].Name)
		}
	}
	if in == "code" {
		g.write(depth, "[reply] << #")
	}
}

func (g *generator) program() *define.Program {
	g.capabilities, g.profiles = []string{"given"}, []string{"helper"}
	for i := range 5 {
		kind, names := "capability", &g.capabilities
		if i%2 == 1 {
			kind, names = "profile", &g.profiles
		}
		name := fmt.Sprint(kind, i)
		g.write(0, "> "+kind+": "+name+":")
		g.body(1, kind)
		*names = append(*names, name)
	}
	g.body(0, "code")
	call := g.IntN(2)
	for i := range 2 {
		if i == call {
			g.write(0, "> show: <work()>")
		}
		if g.body(0, "code"); i == 0 {
			g.write(0, "@work():")
			g.body(1, "code")
		}
	}

	p := enginetest.Source(strings.Join(g.lines, "\n"))
	for _, tool := range clientTools {
		tool.Parameters = []define.Field{{Name: "by", Type: "str"}}
		p.Tools, p.Defaults.Tools = append(p.Tools, tool), append(p.Defaults.Tools, tool.Name)
	}
	p.Capabilities = []define.Capability{{Name: "given", Instructions: "Say0", Tools: []string{"sent"}, Approval: g.policy(), Defer: g.IntN(2) == 0}}
	p.Profiles = []define.Profile{{Name: "helper", Options: define.Options{Instructions: new("Say00"), Tools: []string{"write"}, Approval: g.policy()}}}
	p.Env = map[string]define.Binding{
		"given": {Capability: "given"}, "helper": {Profile: "helper"}, "on": {Value: []byte("true")}, "off": {Value: []byte("false")},
	}
	return p
}

func (g *generator) policy() *approval.Policy {
	return []*approval.Policy{nil, {Verdict: approval.Deny}, {Verdict: approval.Ask}, {Verdict: approval.Allow}}[g.IntN(4)]
}

func TestExplanationsMatchTheRequestsOfRealRuns(t *testing.T) {
	config := enginetest.Config()
	config.Python, config.Limits.Subagents.Active = nil, 100
	compared, subagents := 0, 0
	for seed := range uint64(400) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
		program, err := engine.New(config).Compile(t.Context(), g.program())
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		explanation, err := program.Explain(t.Context(), "")
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}

		host := &explorer{seen: map[string]*sighting{}}
		host.Tools = map[string]func(*effect.ToolCall) (string, error){}
		for _, tool := range clientTools {
			host.Tools[tool.Name] = func(*effect.ToolCall) (string, error) { return "null", nil }
		}
		if _, err := program.Run(t.Context(), host, engine.Input{Model: "test:default", Approval: g.policy()}); err != nil {
			continue // Random capabilities often quarrel over a tool.
		}
		for _, who := range slices.Sorted(maps.Keys(host.seen)) {
			if strings.Contains(who, "/") {
				subagents++
				continue
			}
			i := slices.IndexFunc(explanation.Calls, func(c explain.Call) bool { return fmt.Sprint(c.Pos.Line) == who })
			if i >= 0 && strings.Contains(fmt.Sprint(explanation.Calls[i]), "more than 64") {
				continue
			}
			if compared++; i < 0 || !host.fits(who, "", explanation.Calls[i].Agents) {
				t.Fatalf("seed %d: line %s ran as %+v\nexplained as %+v\n%s", seed, who, host.seen[who], explanation.Calls[max(i, 0)], strings.Join(g.lines, "\n"))
			}
		}
	}
	if t.Logf("compared %d calls and %d subagents", compared, subagents); compared < 1000 || subagents < 100 {
		t.Error("too few runs succeeded")
	}
}
