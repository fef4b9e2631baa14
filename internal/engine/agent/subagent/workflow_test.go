package subagent_test

import (
	"fmt"
	"testing"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/fault"
)

const dynamic = "> workflow: dynamic\n"

func code(text string) turn { return boss(call("run_workflow", fmt.Sprintf(`{"code":%q}`, text))) }

func TestWorkflowComposesChildren(t *testing.T) {
	h := &host{Turns: []turn{
		code(`import asyncio
a, b = await asyncio.gather(hand(task="one"), hand(task="two", final_schema={"type": "integer"}))
print(a["subagent"])
[a["task_summary"], b["final_result"] + 1]`),
		hand(say("y")), hand(say(`{"task_summary":"s","final_result":41}`)), boss(say("done")),
	}}
	succeeds(t, h, source(crew(dynamic, "")+ask))
	equal(t, delegating(h.Requests[0]), []string{"run_workflow"})
	equal(t, told(h), []string{`{"result":["y",42],"output":"hand\n"}`})
	equal(t, h.Busiest, 2)
}

func TestWorkflowCatchesFailures(t *testing.T) {
	h := &host{Turns: []turn{
		code("try:\n    r = await hand(task='x')\nexcept RuntimeError as e:\n    r = str(e)\nr"), hand(refused), boss(say("done")),
	}}
	succeeds(t, h, source(crew(dynamic, "")+ask))
	equal(t, told(h), []string{`{"result":"The subagent hand failed: model refused."}`})
}

func TestCorrectedCodeReusesResults(t *testing.T) {
	h := &host{Turns: []turn{
		code("await hand(task='x')\nawait stranger(task='x')"),
		code("r = await hand(task='x')\nr['missing']"), hand(say("first")),
		code("[(await hand(task='x'))['task_summary'], (await hand(task='x'))['task_summary']]"), hand(say("second")),
		code("(await hand(task='x'))['task_summary']"), hand(say("third")), boss(say("done")),
	}}
	succeeds(t, h, source(crew(dynamic, "")+ask))
	holds(t, enginetest.Text(h.Requests[1]), "stranger") // The first code started no child.
	for i, want := range []string{"stranger", "KeyError", `["first","second"]`, "third"} {
		holds(t, told(h)[i], want)
	}
}

func TestWorkflowMustSucceed(t *testing.T) {
	program := source(crew(dynamic, "") + ask)
	(&host{Turns: []turn{say("early"), code("1"), say("done")}}).Expect(t, crew(dynamic, "")+ask, `"done"`)
	fails(t, &host{Turns: []turn{code("1/0"), say("early"), say("still")}}, program, "without a successful call")
}

func TestWorkflowMistakes(t *testing.T) {
	fails(t, new(host), source(profile("boss", dynamic)+"> use: boss\n"+ask), "needs a subagent")

	h := &host{Turns: []turn{code("await hand(task='x')"), code("1"), boss(say("done"))}}
	succeeds(t, h, source(profile("novice", "> effort: low")+crew(dynamic, dynamic+"> subagent: novice")+ask))
	holds(t, told(h)[0], "hand failed")

	h = &host{Turns: []turn{code("try:\n    await hand(task='x')\nexcept Exception:\n    pass")}}
	fails(t, h, source("> budget:\n    request_limit: 1\n"+crew(dynamic, "")+ask), "request_limit")

	config := enginetest.Config()
	config.Scripts = nil
	_, err := new(host).RunWith(t, config, source(crew(dynamic, "")+ask), engine.Input{})
	equal(t, fault.Has(err, fault.PythonUnavailable), true)
}

func TestWorkflowHasOnlyLoadedChildren(t *testing.T) {
	experts := "> capability: experts:\n    > defer: true\n    > subagent: sage\n> use: experts\n"
	load := call("load_capability", fmt.Sprintf(`{"id":%q}`, (&agent.Capability{Name: "experts", Identity: "kedi:main.kedi:experts"}).ID()))
	h := &host{Turns: []turn{
		code("await sage(task='x')"), code("await hand(task='x', subagent='sage')"), load, code("await sage(task='x')"), say("wise"), say("done"),
	}}
	succeeds(t, h, source(profile("sage", "> effort: low")+crew(dynamic, "")+experts+ask))
	lacks(t, fmt.Sprintf("%s", h.Requests[0].Tools), "- sage")
	holds(t, told(h)[1], "only task and final_schema")
	holds(t, told(h)[3], "wise")
}
