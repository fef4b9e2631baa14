package subagent_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

var refused = turn{Err: &model.Error{Reason: fault.ModelRefused, Message: "no"}}

func TestTaskResults(t *testing.T) {
	program := "~Count(n: int)\n" + profile("counter", "> output: Count") + crew("> subagent: counter", "") + `
[plant] << Pick a plant.
> task [a]: hand:
    >> The <plant> has [fronds: int] fronds.
> task [b]: counter:
    >> Count.
> task [c]: hand:
    >> Rest.
> await [first]: a
> await [again]: a
> await [second]: b
> await [third]: c
= ` + "`[first.run_id, first.subagent, first.output.fronds, again.task_summary, second.output.n, third.output, third.task_summary]`\n"
	onBothBackEnds(t, func(t *testing.T, config engine.Config) {
		h := &host{Turns: []turn{
			say("fern").On("Pick"), say(`{"task_summary":"s","final_result":{"fronds":9}}`).On("The fern has [fronds]"),
			say(`{"task_summary":"s","final_result":{"n":3}}`).On("Count."), say("rested").On("Rest."),
		}}
		got, err := h.RunWith(t, config, source(program), engine.Input{})
		equal(t, fmt.Sprint(got, err), `["hand-1","hand",9,"s",3,null,"rested"]<nil>`)
		equal(t, h.Busiest, 3)
	})
}

func TestTaskMistakes(t *testing.T) {
	const start = "> task [job]: hand:\n    >> Go.\n"
	for name, c := range map[string]struct {
		program string
		turns   []turn
		want    string
	}{
		"captures and output":   {crew("", "> output: int") + "> task [job]: hand:\n    >> It is [n: int].\n> await: job\n", nil, "cannot have captures"},
		"captures bind nothing": {crew("", "") + "> task [job]: hand:\n    >> It is [n: int].\n> await: job\n= <n>\n", nil, `"n"`},
		"not in use":            {profile("hand", "> effort: low") + profile("boss", "> subagent: hand") + job, nil, "permits the subagent hand"},
		"failure":               {crew("", "") + job, []turn{refused}, "the subagent hand failed: no"},
		"unawaited":             {crew("", "") + start + "= done\n", []turn{say("y")}, "never awaited"},
		"unawaited but done":    {crew("", "") + start + "[x] << Wait.\n= <x>\n", []turn{say("y"), say("x").After(time.Second)}, "never awaited"},
		"unawaited in a procedure": {
			crew("", "") + "@f() -> str:\n  > task [job]: hand:\n    >> Go.\n  = x\n[x] = <f()>\n[y] << Never.\n", []turn{say("y")}, "never awaited",
		},
		"another's task": {crew("", "") + start + "@f() -> str:\n  > await: job\n  = x\n= <f()>\n", []turn{say("y")}, "only in the procedure or file"},
	} {
		t.Run(name, func(t *testing.T) { fails(t, &host{Turns: c.turns}, source(c.program), c.want) })
	}
}

const twoTasks = "> task [a]: hand:\n    >> Slow.\n> task [b]: hand:\n    >> Quick.\n> task_group:\n"

func TestGroupRunsArmsAsResultsArrive(t *testing.T) {
	program := crew("", "") + "[x] = outer\n" + twoTasks + `    > await [r]: a
    > process:
        > show: <` + "`r.task_summary`" + `> <x>
    > await [r]: b
    > process:
        [x] = inner
        > show: <` + "`r.task_summary`" + `> <x>
        [unread] << Follow up.
> show: after <x>
`
	onBothBackEnds(t, func(t *testing.T, config engine.Config) {
		for _, config.Parallel = range []int{1, 8} {
			h := &host{Turns: []turn{say("slow").On("Slow.").After(time.Minute), say("quick").On("Quick."), boss(say("z")).After(time.Hour)}}
			if _, err := h.RunWith(t, config, source(program), engine.Input{}); err != nil {
				t.Fatal(err)
			}
			equal(t, h.Shown(), []string{"quick inner", "slow outer", "after outer"})
			holds(t, fmt.Sprint(h.Events[len(h.Events)-1]), "after")
		}
	})
}

func TestGroupFailureCancelsTheRest(t *testing.T) {
	arms := "    > await: a\n    > process:\n        > show: never\n    > await: b\n"
	slow := say("slow").On("Slow.").After(time.Minute)
	for want, c := range map[string]struct {
		process string
		turns   []turn
	}{
		"hand failed: no": {"", []turn{slow, refused}},
		"never awaited":   {"    > process:\n        > task [c]: hand:\n            >> Inner.\n", []turn{slow, say("quick"), say("inner")}},
	} {
		h := &host{Turns: c.turns}
		fails(t, h, source(crew("", "")+twoTasks+arms+c.process), want)
		equal(t, h.Shown(), nil)
		holds(t, fmt.Sprint(h.Abandoned), string(h.Effects[0].ID))
		holds(t, enginetest.Text(h.Requests[0]), "Slow.")
	}
}

func TestPythonTypesAreValidatedInTheRepair(t *testing.T) {
	h := &host{Turns: []turn{
		say(`{"task_summary":"s","final_result":{"stock":{"n":1}}}`), say(`{"task_summary":"s","final_result":{"stock":{"n":2}}}`).On("must be even"),
	}}
	h.Expect(t, "```\n"+`import pydantic

class Stock(pydantic.BaseModel):
    n: int

    @pydantic.model_validator(mode="after")
    def even(self):
        assert self.n % 2 == 0, "must be even"
        return self
`+"```\n"+crew("", "")+"> task [job]: hand:\n    >> It is [stock: Stock].\n> await [r]: job\n= `[isinstance(r.output.stock, Stock), r.output.stock.n]`\n", "[true,2]")
}

func TestImportedProfileKeepsItsChild(t *testing.T) {
	h := &host{Turns: []turn{hand(say("y"))}}
	library := strings.Replace(crew("", ""), "> use: boss", "> export:\n    boss", 1)
	succeeds(t, h, source("> import: crew\n"+profile("hand", "> instructions: An impostor.")+"> use: boss\n"+job, "crew.kedi", library))
}
