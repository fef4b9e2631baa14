package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/model"
)

// withCapabilities returns source as a program that is given capabilities, and defines the tools they name.
func withCapabilities(host *enginetest.Host, source string, capabilities ...define.Capability) *define.Program {
	var tools []define.Tool
	env := map[string]define.Binding{}
	for _, c := range capabilities {
		env[c.Name] = define.Binding{Capability: c.Name}
		for _, name := range c.Tools {
			if !slices.ContainsFunc(tools, func(t define.Tool) bool { return t.Name == name }) {
				tools = append(tools, define.Tool{Name: name})
			}
		}
	}
	p := withTools(host, source, tools...)
	p.Capabilities, p.Env = capabilities, env
	return p
}

func load(name string) enginetest.Turn {
	id := (&agent.Capability{Name: name, Identity: "python:" + name}).ID()
	return call("load_capability", fmt.Sprintf(`{"id":%q}`, id))
}

func TestWhosePolicyDecides(t *testing.T) {
	water := []string{"water"}
	for name, c := range map[string]struct {
		use          string
		capabilities []define.Capability
		runs         bool
		conflict     []string
	}{
		"the innermost that has one": {use: "outer", runs: true, capabilities: []define.Capability{
			{Name: "outer", Approval: deny, Tools: water, Capabilities: []string{"inner"}}, {Name: "inner", Approval: allow, Tools: water},
		}},
		"the outer one, if the inner has none, even when that is used directly too": {use: "inner outer", runs: true, capabilities: []define.Capability{
			{Name: "outer", Approval: allow, Capabilities: []string{"inner"}}, {Name: "inner", Tools: water},
		}},
		"the owner's, though the tool is used directly too": {use: "water kit", runs: true, capabilities: []define.Capability{
			{Name: "kit", Approval: allow, Tools: water},
		}},
		"equal policies may share": {use: "a b", runs: true, capabilities: []define.Capability{
			{Name: "a", Approval: allow, Tools: water}, {Name: "b", Approval: allow, Tools: water},
		}},
		"none differs from allow": {use: "a b", conflict: []string{`"a"`, `"b"`, `"water"`}, capabilities: []define.Capability{
			{Name: "a", Approval: allow, Tools: water}, {Name: "b", Tools: water},
		}},
		"a diamond's sides must agree": {use: "left right", conflict: []string{`"left"`, `"right"`}, capabilities: []define.Capability{
			{Name: "left", Approval: allow, Capabilities: []string{"base"}}, {Name: "right", Approval: deny, Capabilities: []string{"base"}}, {Name: "base", Tools: water},
		}},
		"a deferred rival conflicts before any request": {use: "a b", conflict: []string{`"a"`, `"b"`}, capabilities: []define.Capability{
			{Name: "a", Approval: allow, Tools: water}, {Name: "b", Approval: deny, Tools: water, Defer: true},
		}},
		"one identity cannot be both eager and deferred": {use: "a b", conflict: []string{"eagerly"}, capabilities: []define.Capability{
			{Name: "a", Identity: "farm"}, {Name: "b", Identity: "farm", Defer: true},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			host := turns(call("water", "{}"), say("ok"))
			source := "> use:\n  " + strings.ReplaceAll(c.use, " ", "\n  ") + "\n[answer] << Go."
			_, err := host.Run(t, withCapabilities(host, source, c.capabilities...), engine.Input{})
			if c.conflict != nil {
				if expectWords(t, fmt.Sprint(err), c.conflict...); len(host.Requests) > 0 {
					t.Error("a request was made")
				}
			} else if ran := len(toolsCalled(host)) > 0; err != nil || ran != c.runs {
				t.Errorf("ran=%v, %v", ran, err)
			}
		})
	}
}

func TestInstructionsInACapabilityReplaceOnlyItsBundle(t *testing.T) {
	host := turns(say("ok"))
	host.Expect(t, `
> capability: early:
  > instructions: Early.
> capability: late:
  > instructions: Late.
> capability: bundle:
  > instructions: Draft.
  > use: early
  > instructions: Own.
  > use: late
> instructions: Base.
> use: bundle
[a] << Go.`, "null")
	if got := host.Requests[0].Instructions; got != "Base.\n\nOwn.\n\nLate." {
		t.Errorf("the instructions are %q", got)
	}
}

func TestSharedChildsGuidanceReturnsOnlyAlongAReusedParent(t *testing.T) {
	host := turns(load("garden"), load("hose"), load("orchard"), say("ok"))
	source := withCapabilities(host, "> use:\n  garden\n  orchard\n> instructions: Reset.\n> use: orchard\n[a] << Go.",
		define.Capability{Name: "garden", Defer: true, Instructions: "Shut the gate.", Capabilities: []string{"hose"}},
		define.Capability{Name: "orchard", Defer: true, Capabilities: []string{"hose"}},
		define.Capability{Name: "hose", Defer: true, Instructions: "Water at dawn."})
	if _, err := host.Run(t, source, engine.Input{}); err != nil {
		t.Fatal(err)
	}
	before, after := enginetest.Text(host.Requests[2]), enginetest.Text(host.Requests[3])
	if strings.Contains(before, "Water at dawn.") || strings.Count(after, "Water at dawn.") != 1 || strings.Contains(after, "Shut the gate.") {
		t.Errorf("the model was told:\n%s", after)
	}
}

func TestHistoryCarriesALoad(t *testing.T) {
	host := turns(load("kit"), say("one"), say("two"))
	source := withCapabilities(host, "> history: enabled\n> use: kit\n[a] << First.\n[b] << Second.",
		define.Capability{Name: "kit", Defer: true, Instructions: "Water at dawn.", Tools: []string{"water"}})
	if _, err := host.Run(t, source, engine.Input{}); err != nil {
		t.Fatal(err)
	}
	last := host.Requests[2]
	if !slices.Contains(enginetest.Offered(last), "water") || strings.Count(enginetest.Text(last), "Water at dawn.") != 1 {
		t.Errorf("the second call offers %v and says:\n%s", enginetest.Offered(last), enginetest.Text(last))
	}
}

func TestConcurrentRunsShareNoLoad(t *testing.T) {
	source := withCapabilities(turns(), "> use: kit\n[a] << Go.", define.Capability{Name: "kit", Defer: true, Tools: []string{"water"}})
	program, err := engine.New(enginetest.Config()).Compile(t.Context(), source)
	if err != nil {
		t.Fatal(err)
	}
	var runs sync.WaitGroup
	for range 32 {
		runs.Go(func() {
			host := turns(load("kit"), say("ok"))
			_, err := program.Run(t.Context(), host, engine.Input{})
			if err != nil || slices.Contains(enginetest.Offered(host.Requests[0]), "water") || !slices.Contains(enginetest.Offered(host.Requests[1]), "water") {
				t.Errorf("the tool was not offered exactly after its load: %v", err)
			}
		})
	}
	runs.Wait()
}

// A graph is random capabilities, in which capability i owns the tool i and nests only later ones.
type graph struct {
	capabilities []define.Capability
	nested       [][]int
}

func newGraph(random *rand.Rand) graph {
	g := graph{nested: make([][]int, 2+random.IntN(6))}
	for i := range g.nested {
		c := define.Capability{
			Name: fmt.Sprint("c", i), Instructions: fmt.Sprintf("Guidance %d.", i), Tools: []string{fmt.Sprint("t", i)},
			Defer: random.IntN(2) == 0, Approval: []*approval.Policy{nil, nil, nil, allow, allow, deny}[random.IntN(6)],
		}
		for j := i + 1; j < len(g.nested); j++ {
			if random.IntN(4) == 0 {
				g.nested[i], c.Capabilities = append(g.nested[i], j), append(c.Capabilities, fmt.Sprint("c", j))
			}
		}
		g.capabilities = append(g.capabilities, c)
	}
	return g
}

// reach returns the capabilities under roots, going only through those that are open.
func (g graph) reach(roots []int, open func(int) bool) map[int]bool {
	reached := map[int]bool{}
	for pending := slices.Clone(roots); len(pending) > 0; pending = pending[1:] {
		if i := pending[0]; open(i) && !reached[i] {
			reached[i], pending = true, append(pending, g.nested[i]...)
		}
	}
	return reached
}

// mayAllow reports whether an allowing capability that is in use owns tool i.
func (g graph) mayAllow(used []int, i int) bool {
	anything := func(int) bool { return true }
	for owner := range g.reach(used, anything) {
		if g.capabilities[owner].Approval == allow && g.reach([]int{owner}, anything)[i] {
			return true
		}
	}
	return false
}

func TestRandomCapabilityGraphs(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 2))
	var ran, loads, toolRuns int
	for range 600 {
		g := newGraph(random)
		source := "> use: stranger\n"
		var used, unmuted, attempts []int
		for range 1 + random.IntN(6) {
			if i := random.IntN(len(g.nested) + 1); i == len(g.nested) {
				source, unmuted = source+"> instructions: Reset.\n", nil
			} else {
				source, used, unmuted = fmt.Sprintf("%s> use: c%d\n", source, i), append(used, i), append(unmuted, i)
			}
		}
		// Each turn tries a load, and calls a tool that no capability owns. Fewer than four can go wrong.
		host := turns()
		for range random.IntN(4) {
			i := random.IntN(len(g.nested))
			turn := load(fmt.Sprint("c", i))
			turn.Calls = append(turn.Calls, model.ToolCall{ID: "stranger", Name: "stranger", Arguments: "{}"})
			host.Turns, attempts = append(host.Turns, turn), append(attempts, i)
		}
		var everyTool []string
		for i := range g.nested {
			everyTool = append(everyTool, fmt.Sprint("t", i), "{}")
		}
		host.Turns = append(host.Turns, call(everyTool...), say("ok"))
		program := withCapabilities(host, source+"[a] << Go.", append(slices.Clone(g.capabilities), define.Capability{Name: "unused", Tools: []string{"stranger"}})...)
		if _, err := host.Run(t, program, engine.Input{}); err != nil {
			if expectWords(t, err.Error(), "different approval policies"); len(host.Requests) > 0 {
				t.Fatalf("a conflict was found only after a request: %v", err)
			}
			continue
		}
		ran++

		loaded := map[int]bool{}
		open := func(i int) bool { return !g.capabilities[i].Defer || loaded[i] }
		for n, request := range host.Requests {
			active, guided := g.reach(used, open), g.reach(unmuted, open)
			for i := range g.nested {
				told := strings.Count(enginetest.Text(request), fmt.Sprintf("Guidance %d.", i))
				offered := slices.Contains(enginetest.Offered(request), fmt.Sprint("t", i))
				if told > 1 || (told == 1) != guided[i] || offered != active[i] {
					t.Fatalf("request %d: c%d told %d times, offered=%v; loaded %v\n%s%+v", n, i, told, offered, loaded, source, g)
				}
			}
			if n < len(attempts) {
				i := attempts[n]
				if discoverable := g.reach(used, func(j int) bool { return j == i || open(j) })[i]; discoverable && !open(i) {
					loaded[i] = true
					loads++
				}
			}
		}
		for _, name := range toolsCalled(host) {
			toolRuns++
			i := slices.IndexFunc(g.capabilities, func(c define.Capability) bool { return c.Tools[0] == name })
			if i < 0 || !g.reach(used, open)[i] || !g.mayAllow(used, i) || g.capabilities[i].Approval == deny {
				t.Fatalf("%s ran; loaded %v\n%s%+v", name, loaded, source, g)
			}
		}
	}
	if ran < 300 || loads < 100 || toolRuns < 100 {
		t.Errorf("%d graphs ran, with %d loads and %d tool calls, which tests too little", ran, loads, toolRuns)
	}
}
