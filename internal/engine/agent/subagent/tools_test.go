package subagent_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

var source = enginetest.Source

// delegating returns the tools of a request that have to do with subagents.
func delegating(request *model.Request) []string {
	return slices.DeleteFunc(enginetest.Offered(request), func(name string) bool { return strings.Contains(name, "artifact") })
}

func TestChildSeesOnlyItsProfileAndTask(t *testing.T) {
	h := &host{Turns: []turn{boss(delegate("Name the fern.")), hand(say("maidenhair")), boss(say("done"))}}
	succeeds(t, h, garden(h, "> history: enabled\n> settings:\n    temperature: 0.5\n"+crew("> use: look", "")+ask))

	child := h.Requests[1]
	equal(t, enginetest.Text(child), "You help.\nName the fern.")
	equal(t, len(child.Tools)+len(child.Settings), 0)
	equal(t, told(h), []string{`{"run_id":"hand-1","subagent":"hand","task_summary":"maidenhair","final_result":null}`})
}

func TestChildsModel(t *testing.T) {
	for _, c := range []struct{ run, own, want string }{
		{"p:run", "> model: p:own", "p:own"},
		{"p:run", "", "p:run"},
		{"", "", "p:boss"},
	} {
		h := &host{Turns: []turn{boss(delegate("x")), hand(say("y")), boss(say("done"))}}
		if _, err := h.Run(t, source(crew("> model: p:boss", c.own)+ask), engine.Input{Model: c.run}); err != nil {
			t.Fatal(err)
		}
		equal(t, h.Requests[1].Model, c.want)
	}
}

func TestToolsOnOffer(t *testing.T) {
	all := "delegate_task continue_subagent wait_subagent subagent_status cancel_subagent"
	for _, c := range []struct {
		workflow, tools string
		background      bool
	}{
		{"", all, true},
		{"> workflow: delegate", all, true},
		{"> workflow:\n    > tools: all", all, true},
		{"> workflow: blocking", "delegate_task", false},
		{"> workflow:\n    > tools: continue_subagent", "delegate_task continue_subagent", false},
		{"> workflow:\n    > tools:\n        cancel_subagent\n        wait_subagent", "delegate_task wait_subagent cancel_subagent", true},
	} {
		h := &host{Turns: []turn{say("done")}}
		program := strings.Replace(crew(c.workflow, ""), "hand:\n", "hand:\n    ###\n    Knows ferns.\n    ###\n", 1)
		succeeds(t, h, source(program+ask))
		equal(t, delegating(last(h)), strings.Fields(c.tools))
		tool := last(h).Tools[0]
		equal(t, strings.Contains(string(tool.Parameters), `"background"`), c.background)
		holds(t, tool.Description, "- hand: Knows ferns.")
	}
	fails(t, new(host), source(crew("> workflow:\n    > tools: send_subagent_input", "")+ask), "send_subagent_input")
}

func TestOnlyDirectChildrenCanBeNamed(t *testing.T) {
	h := &host{Turns: []turn{call("delegate_task", `{"subagent":"novice","task":"x"}`), say("done")}}
	succeeds(t, h, source(profile("novice", "> effort: low")+crew("", "> subagent: novice")+ask))
	holds(t, told(h)[0], "not valid")
}

func TestDeferredChildrenAppearOnLoading(t *testing.T) {
	load := call("load_capability", fmt.Sprintf(`{"id":%q}`, (&agent.Capability{Name: "experts", Identity: "kedi:main.kedi:experts"}).ID()))
	experts := profile("hand", "> instructions: You help.") + "> capability: experts:\n    > defer: true\n    > subagent: hand\n> use: experts\n"

	h := &host{Turns: []turn{delegate("early"), load, delegate("x"), say("y"), say("done")}}
	succeeds(t, h, source(experts+ask))
	equal(t, delegating(h.Requests[1]), []string{"load_capability"})
	holds(t, told(h)[0], "No tool named")
	holds(t, told(h)[2], `"task_summary":"y"`)

	// Another child puts the tools on offer, and a later call has not loaded the first.
	h = &host{Turns: []turn{
		load, delegate("x"), say("y"), say("first"),
		delegate("x"), about("wait_subagent", "hand-1"), about("continue_subagent", "hand-1", `"task":"more"`), say("done"),
	}}
	succeeds(t, h, source(profile("clerk", "> effort: low")+profile("lead", "> subagent: clerk")+experts+"> use: lead\n[a] << One.\n[b] << Two, after <a>.\n"))
	lacks(t, fmt.Sprintf("%s", last(h).Tools), "hand")
	for _, text := range told(h) {
		holds(t, text, "not valid")
	}

	fails(t, new(host), source(experts+"> task [job]: hand:\n    >> Go.\n> await: job\n"), "deferred")
}

func TestTypedResults(t *testing.T) {
	program := source("~Count(fronds: int, dry: bool = `False`)\n" + crew("", "> output: Count") + ask)
	onBothBackEnds(t, func(t *testing.T, config engine.Config) {
		const valid = `{"task_summary":"s","final_result":{"fronds":12}}`
		for _, invalid := range []string{
			`{"task_summary":"s","final_result":{"fronds":"12"}}`,
			`{"task_summary":"s","final_result":{"fronds":12},"more":1}`,
			`{"task_summary":"` + strings.Repeat("é", 1001) + `","final_result":{"fronds":12}}`,
			`{"final_result":{"fronds":12}}`,
		} {
			h := &host{Turns: []turn{boss(delegate("x")), hand(say(invalid)), hand(say(valid)), boss(say("done"))}}
			if _, err := h.RunWith(t, config, program, engine.Input{}); err != nil {
				t.Fatal(err)
			}
			holds(t, told(h)[0], `"task_summary":"s","final_result":{"fronds":12,"dry":false}`)
		}
	})

	h := &host{Turns: []turn{boss(delegate("x")), hand(say("12")), hand(say("twelve")), boss(say("done"))}}
	fails(t, h, program, "still invalid after a repair")

	h = &host{Turns: []turn{
		boss(delegate("x", `"final_schema":{"$defs":{"N":{"type":"integer","minimum":0}},"type":"array","items":{"$ref":"#/$defs/N"}}`)),
		hand(say(`{"task_summary":"s","final_result":[-1]}`)), hand(say(`{"task_summary":"s","final_result":[1]}`)), boss(say("done")),
	}}
	succeeds(t, h, program)
	lacks(t, string(h.Requests[1].Output), "fronds")
	holds(t, told(h)[0], `"final_result":[1]`)
}

func TestUnusableSchemasStartNothing(t *testing.T) {
	var doubling strings.Builder
	doubling.WriteString(`{"$ref":"#/$defs/d0","$defs":{"d12":{"type":"string"}`)
	for i := range 12 {
		fmt.Fprintf(&doubling, `,"d%d":{"anyOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1)
	}
	nested := func(depth int) string {
		return strings.Repeat(`{"type":"array","items":`, depth-1) + `{"type":"string"}` + strings.Repeat("}", depth-1)
	}
	for schema, want := range map[string]string{
		`{"type":"object","properties":{"next":{"$ref":"#"}}}`:    "recursive",
		`{"$ref":"#/$defs/a","$defs":{"a":{"$ref":"#/$defs/a"}}}`: "recursive",
		`{"$ref":"https://example.com/s.json"}`:                   "no place in the schema",
		`{"$ref":"#/$defs/missing"}`:                              "no place in the schema",
		`{"description":"` + strings.Repeat("x", 32<<10) + `"}`:   "32 KiB",
		doubling.String() + "}}":                                  "32 KiB",
		nested(17):                                                "16 deep",
		`{"type":"int"}`:                                          "final_schema cannot be used",
	} {
		h := &host{Turns: []turn{boss(delegate("x", `"final_schema":`+schema)), boss(say("done"))}}
		succeeds(t, h, source(crew("", "")+ask))
		holds(t, told(h)[0], want)
	}
	h := &host{Turns: []turn{
		boss(delegate("x", `"final_schema":`+nested(16))), hand(say(`{"task_summary":"s","final_result":[]}`)),
		boss(delegate("x", `"final_schema":{"type":"object","properties":{"$ref":{"const":"#"}}}`)), hand(say(`{"task_summary":"s","final_result":{}}`)),
		boss(say("done")),
	}}
	succeeds(t, h, source(crew("", "")+ask))
}

func TestBackground(t *testing.T) {
	h := &host{Turns: []turn{
		boss(delegate("x", background)), hand(say("y")).After(time.Minute),
		boss(about("subagent_status", "hand-1")), boss(about("wait_subagent", "hand-1", `"timeout":5`)),
		boss(about("wait_subagent", "hand-1")), boss(about("wait_subagent", "hand-1", `"timeout":0`)),
		boss(about("cancel_subagent", "hand-1")), boss(say("done")),
	}}
	succeeds(t, h, source(crew("", "")+ask))
	running := `{"run_id":"hand-1","subagent":"hand","status":"running"}`
	result := `{"run_id":"hand-1","subagent":"hand","task_summary":"y","final_result":null}`
	equal(t, told(h), []string{running, running, running, result, result, `{"run_id":"hand-1","cancel_requested":false,"status":"completed"}`})
}

func TestParentFailsClosed(t *testing.T) {
	slow, broken := hand(say("y")).After(time.Minute), hand(turn{Err: &model.Error{Reason: fault.ModelFailed, Message: "secret"}})
	start, cancel := boss(delegate("x", background)), boss(about("cancel_subagent", "hand-1"))
	other := boss(call("delegate_task", `{"subagent":"clerk","task":"x"}`))
	for name, c := range map[string]struct {
		turns []turn
		want  string
	}{
		"running":            {[]turn{start, slow}, "without waiting"},
		"status":             {[]turn{start, hand(say("y")), boss(about("subagent_status", "hand-1"))}, "without waiting"},
		"wait timed out":     {[]turn{start, slow, boss(about("wait_subagent", "hand-1", `"timeout":1`))}, "without waiting"},
		"cancelled":          {[]turn{start, slow, cancel, cancel}, "hand was cancelled"},
		"failed":             {[]turn{boss(delegate("x")), broken}, "secret"},
		"earlier success":    {[]turn{boss(delegate("x")), hand(say("y")), boss(delegate("x")), broken, boss(about("wait_subagent", "hand-1"))}, "making good"},
		"another's success":  {[]turn{boss(delegate("x")), broken, other, say("y").On("You file.")}, "making good"},
		"made good":          {[]turn{boss(delegate("x")), broken, boss(delegate("again")), hand(say("y"))}, ""},
		"cancel made good":   {[]turn{start, slow, cancel, boss(delegate("again")), hand(say("y"))}, ""},
		"failures uncounted": {append(slices.Repeat([]turn{boss(delegate("x")), broken}, 5), boss(delegate("x")), hand(say("y"))), ""},
	} {
		t.Run(name, func(t *testing.T) {
			h := &host{Turns: append(c.turns, boss(say("done")))}
			program := source(profile("clerk", "> instructions: You file.") + crew("> subagent: clerk", "") + ask)
			if c.want == "" {
				succeeds(t, h, program)
			} else {
				fails(t, h, program, c.want)
			}
			lacks(t, enginetest.Text(last(h)), "secret")
		})
	}
}

func TestEndingStopsChildren(t *testing.T) {
	h := &host{Turns: []turn{boss(delegate("x", background)), hand(say("y")).After(time.Minute), boss(say("done"))}}
	fails(t, h, source(crew("", "")+ask), "without waiting")
	var states []string
	for _, event := range h.Events {
		if status, ok := event.(effect.CallStatus); ok {
			states = append(states, fmt.Sprint(status.Agent, status.State))
		}
	}
	equal(t, states, []string{
		fmt.Sprint(effect.CallStarted), fmt.Sprint("hand", effect.CallStarted), fmt.Sprint("hand", effect.CallCancelled), fmt.Sprint(effect.CallFailed),
	})
}

func TestContinuation(t *testing.T) {
	proceed := func(n int, more ...string) turn {
		return boss(about("continue_subagent", fmt.Sprint("hand-", n), append(more, `"task":"more"`)...))
	}
	h := &host{Turns: []turn{
		boss(delegate("first")), hand(say("one")),
		proceed(1, background), hand(say("two")).After(time.Minute),
		proceed(1), proceed(2), boss(about("wait_subagent", "hand-2")), proceed(1),
		boss(delegate("fresh")), hand(say("three")), boss(say("done")),
	}}
	succeeds(t, h, source(crew("", "")+ask))
	var seen []string
	for _, request := range h.Requests {
		if request.Instructions == "You help." {
			seen = append(seen, enginetest.Text(request))
		}
	}
	equal(t, seen, []string{"You help.\nfirst", "You help.\nfirst\none\nmore", "You help.\nfresh"})
	for i, want := range []string{"one", "hand-2", "still at work", "Only a completed", "two", "Only the latest", "three"} {
		holds(t, told(h)[i], want)
	}

	h = &host{Turns: []turn{boss(delegate("first"))}}
	for n := 1; n <= 8; n++ {
		h.Turns = append(h.Turns, hand(say("y")), proceed(n))
	}
	h.Turns = append(h.Turns, boss(say("done")))
	succeeds(t, h, source(crew("", "")+ask))
	holds(t, told(h)[8], "8 turns")
}

func TestOnlyTheOwnerHasARun(t *testing.T) {
	more := about("continue_subagent", "hand-1", `"task":"more"`)
	h := &host{Turns: []turn{boss(delegate("x")), hand(say("y")), boss(say("a")), more, hand(say("z")), say("b"), about("wait_subagent", "hand-2"), say("c")}}
	succeeds(t, h, source(profile("rival", "> subagent: hand")+crew("", "")+"[a] << One.\n[b] << Two <a>.\n> use: rival\n[c] << Three <b>.\n"))
	holds(t, told(h)[0], "not that of a run of one of your subagents")
}
