package subagent_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/fault"
)

const job = "> task [job]: hand:\n    >> Go.\n> await: job\n"

// retry is the turns by which boss makes a failure good, and answers.
var retry = []turn{boss(delegate("again")), hand(say("y")), boss(say("done"))}

func TestMaxAgents(t *testing.T) {
	h := &host{Turns: []turn{boss(delegate("x")), hand(say("y")), boss(delegate("x")), boss(say("done"))}}
	succeeds(t, h, source(crew("> max_agents: 1", "")+ask))
	holds(t, told(h)[1], "max_agents is 1")

	t.Run("a failed start counts", func(t *testing.T) {
		h := &host{Turns: []turn{boss(delegate("x")), hand(say("y")).After(time.Hour), boss(delegate("x")), boss(say("done"))}}
		fails(t, h, source(crew("> max_agents: 1", "")+ask), "making good")
		holds(t, told(h)[1], "max_agents is 1")
	})
	t.Run("descendants count", func(t *testing.T) {
		down := hand(call("delegate_task", `{"subagent":"novice","task":"x"}`))
		h := &host{Turns: []turn{down, say("n").On("You learn."), down, hand(say("y"))}}
		succeeds(t, h, source(profile("novice", "> instructions: You learn.")+crew("> max_agents: 2", "> subagent: novice\n> max_agents: 50")+job))
		holds(t, told(h)[1], "max_agents is 2")
	})
	t.Run("each use counts afresh", func(t *testing.T) {
		h := &host{Turns: []turn{say("y"), say("y")}}
		once := "@once() -> str:\n  > use: boss\n  > task [job]: hand:\n    >> Go.\n  > await [r]: job\n  = `r.task_summary`\n"
		h.Expect(t, crew("> max_agents: 1", "")+once+"= <once()><once()>\n", `"yy"`)
	})
	t.Run("a run has a hundred", func(t *testing.T) {
		h := &host{Turns: slices.Repeat([]turn{say("y")}, 100)}
		fails(t, h, source(crew("", "")+strings.Repeat(job, 101)), "only 100")
		fails(t, new(host), source(crew("> max_agents: 101", "")+job), "100")
	})
}

func TestFifthActiveChildIsRefused(t *testing.T) {
	five := call(slices.Repeat([]string{"delegate_task", `{"subagent":"hand","task":"x"}`}, 5)...)
	h := &host{Turns: slices.Concat([]turn{boss(five)}, slices.Repeat([]turn{hand(say("y"))}, 4), retry)}
	succeeds(t, h, source(crew("", "")+ask))
	equal(t, h.Busiest, 4)
	holds(t, told(h)[4], "only 4")
}

func TestDepth(t *testing.T) {
	program, h := profile("p6", "> effort: low"), new(host)
	for i := range 6 {
		program += profile(fmt.Sprint("p", i), fmt.Sprint("> subagent: p", i+1))
		h.Turns = append(h.Turns, call("delegate_task", fmt.Sprintf(`{"subagent":"p%d","task":"x"}`, i+1)))
	}
	h.Turns = append(h.Turns, slices.Repeat([]turn{say("y")}, 6)...)
	succeeds(t, h, source(program+"> use: p0\n"+ask))
	holds(t, enginetest.Text(h.Requests[6]), "p6 was not started", "5 deep")
}

func TestChildsLimitsFailOnlyTheChild(t *testing.T) {
	look := []string{"look", "{}"}
	for want, turns := range map[string][]turn{
		"8 model requests": slices.Repeat([]turn{hand(call(look...))}, 8),
		"16 tool calls":    {hand(call(slices.Repeat(look, 16)...)), hand(call(look...))},
		"2m0s":             {hand(call(look...)).After(time.Minute), hand(say("y")).After(61 * time.Second)},
	} {
		h := &host{Turns: slices.Concat([]turn{boss(delegate("x"))}, turns, []turn{boss(about("subagent_status", "hand-1"))}, retry)}
		succeeds(t, h, garden(h, crew("", "> use: look")+ask))
		holds(t, told(h)[0], want)
		holds(t, told(h)[1], map[bool]string{true: "timed_out", false: "failed"}[want == "2m0s"])
	}
}

func TestAChildsLimitIsNamedByItsFlag(t *testing.T) {
	look := []string{"look", "{}"}
	for want, turns := range map[string][]turn{
		"max-subagent-requests":   slices.Repeat([]turn{hand(call(look...))}, 8),
		"max-subagent-tool-calls": {hand(call(slices.Repeat(look, 17)...))},
		"max-subagent-time":       {hand(say("y")).After(time.Hour)},
	} {
		h := &host{Turns: turns}
		_, err := h.Run(t, garden(h, crew("", "> use: look")+job), engine.Input{})
		if err == nil || fault.From(err).Limit != want {
			t.Errorf("got %#v, want the limit %s", err, want)
		}
	}
}

func TestAllowanceLeavesOutProcedures(t *testing.T) {
	study := "@study() -> str:\n  > tool:\n    risk: read_only\n" + strings.Repeat("  [x] << Study.\n", 8) + "  = <x>\n"
	h := &host{Turns: slices.Concat([]turn{hand(call("study", "{}"))}, slices.Repeat([]turn{say("x").On("Study.")}, 8), []turn{hand(say("y"))})}
	succeeds(t, h, source(study+crew("", "> use: study")+job))
}

func TestParentsBudgetEndsTheRun(t *testing.T) {
	h := &host{Turns: []turn{boss(delegate("x")), hand(call("look", "{}"))}}
	reason := fails(t, h, garden(h, "> budget:\n    request_limit: 2\n"+crew("", "> use: look")+ask), "request_limit")
	equal(t, reason, fault.LimitExceeded)
}

func delaying[R effect.Request](delay time.Duration) func(effect.Effect) time.Duration {
	return func(e effect.Effect) time.Duration {
		if _, ok := e.Request.(R); ok {
			return delay
		}
		return 0
	}
}

func TestDeadlineStopsForApproval(t *testing.T) {
	for _, wait := range []time.Duration{30 * time.Second, 24 * time.Hour} {
		for _, after := range []time.Duration{59 * time.Second, 61 * time.Second} {
			h := &host{
				Turns:   []turn{call("water", `{"bed":1}`).After(time.Minute), say("y").After(after)},
				Approve: func(*effect.Approval) approval.Decision { return approval.Decision{Allow: true} },
				Delay:   delaying[*effect.Approval](wait),
			}
			if program := garden(h, crew("> approval: ask", "> use: water")+job); after < time.Minute {
				succeeds(t, h, program)
			} else {
				fails(t, h, program, "longer than")
			}
		}
	}
}

func TestRiskyCallOutlastsItsChild(t *testing.T) {
	program := crew("> approval: allow", "> use: water") + ask
	start := []turn{boss(delegate("x")), hand(call("water", `{"bed":1}`, "water", `{"bed":2}`))}

	h := &host{Turns: slices.Concat(start, retry), Delay: delaying[*effect.ToolCall](time.Hour)}
	succeeds(t, h, garden(h, program))
	for _, e := range h.Effects {
		if _, ok := e.Request.(*effect.ToolCall); ok && slices.Contains(h.Abandoned, e.ID) {
			t.Errorf("the call %s was abandoned", e.ID)
		}
	}

	h = &host{Turns: start, Delay: delaying[*effect.ToolCall](time.Hour)}
	p := garden(h, program)
	h.Tools["water"] = func(*effect.ToolCall) (string, error) { return "", effect.ErrTimeout }
	equal(t, fails(t, h, p, "may or may not"), fault.OutcomeUnknown)
	equal(t, len(h.Requests), 2)
}

func TestSettingsOnlyNarrow(t *testing.T) {
	for _, c := range []struct {
		key, outer, inner string
		ok                bool
	}{
		{"sandbox", "workspace-write", "read-only", true},
		{"sandbox", "read-only", "workspace-write", false},
		{"cwd", "/srv/a", "b", true},
		{"cwd", "/srv/a", "/srv/a/b", true},
		{"cwd", "/srv/a", "/srv/ab", false},
		{"cwd", "/srv/a", "b/../..", false},
	} {
		setting := "> settings:\n    " + c.key + ": "
		if program := source(crew(setting+c.outer, setting+c.inner) + job); c.ok {
			succeeds(t, &host{Turns: []turn{say("y")}}, program)
		} else {
			fails(t, new(host), program, "cannot widen")
		}
	}
}

func TestPythonCannotOutliveTheDeadline(t *testing.T) {
	program := strings.ReplaceAll(`~~~
log = []
~~~
@ponder() -> str:
  [x] << Ponder.
  = <x>

@study() -> str:
  > tool:
    risk: read_only
  ~~~
  try:
      ponder()
  except Exception:
      log.append("caught")
  finally:
      log.append("unwound")
  ~~~
  = carried on
`+crew("", "> use: study")+"[r] << Go.\n> show: <r>\n= ~log~\n", "~", "`")
	h := &host{Turns: slices.Concat([]turn{boss(delegate("x")), hand(call("study", "{}")), say("x").On("Ponder.").After(time.Hour)}, retry)}
	h.Expect(t, program, `["unwound"]`)
}

func TestChildsExceptionStaysWithIt(t *testing.T) {
	program := "```\n" + `import kedi

@kedi.tool(risk="read_only")
def study() -> str:
    raise ZeroDivisionError("secret")
` + "```\n" + crew("", "> use: study") + ask
	h := &host{Turns: slices.Concat([]turn{boss(delegate("x")), hand(call("study", "{}"))}, retry)}
	succeeds(t, h, source(program))
	equal(t, told(h)[0], "The subagent hand failed: ZeroDivisionError.")
}
