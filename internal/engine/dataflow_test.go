package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

func TestCallsOverlapUpToTheLimit(t *testing.T) {
	source := enginetest.Source(strings.Repeat("[a] << Hello.\n", 20))
	for _, parallel := range []int{1, 3, engine.DefaultParallel} {
		host, config := turns(), enginetest.Config()
		for range 20 {
			host.Turns = append(host.Turns, say("Hi").After(time.Second))
		}
		config.Parallel = parallel
		if _, err := host.RunWith(t, config, source, engine.Input{}); err != nil || host.Busiest != parallel {
			t.Errorf("with %d allowed, %d calls overlapped: %v", parallel, host.Busiest, err)
		}
	}
}

func TestWaitingPromptHoldsUpNothing(t *testing.T) {
	host := turns(say("slow").On("First").After(time.Minute), say("late").On("Second slow"), say("early").On("Third"))
	host.Expect(t, "[a] << First.\n[b] << Second <a>.\n[c] << Third.\n> show: <c>\n= <b>", `"late"`)
	if third := enginetest.Text(host.Requests[1]); !strings.Contains(third, "Third") {
		t.Errorf("the second request was %q, want the independent one", third)
	}
}

func TestWaitingPromptSeesAValueBeforeItIsMutated(t *testing.T) {
	host := turns(say(`{"crew":["Una"]}`).On("crew is"), say("slow").On("First").After(time.Minute), say("ok").On(`["Una"] after slow`))
	host.Expect(t, kedi(">> The crew is [crew: list[str]].\n[a] << First.\n[b] << Pay <crew> after <a>.\n'crew.append(\"Teo\")'\n= <b>"), `"ok"`)
}

func TestFirstStartedFailureWinsInEveryMode(t *testing.T) {
	refused := func(message string) enginetest.Turn {
		return enginetest.Turn{Err: &model.Error{Reason: fault.ModelFailed, Message: message}}
	}
	for _, parallel := range []int{1, engine.DefaultParallel} {
		host, config := turns(refused("one").On("First").After(time.Minute), refused("two").On("Second")), enginetest.Config()
		config.Parallel = parallel
		_, err := host.RunWith(t, config, enginetest.Source("[a] << First.\n[b] << Second.\n= <b>"), engine.Input{})
		expectFault(t, err, fault.ModelFailed, "one")
		if f := fault.From(err); f.Pos.Line != 1 {
			t.Errorf("placed at %v, want line 1", f.Pos)
		}
	}
}

func TestCallInsideAToolNeedsNoSlotOfItsCaller(t *testing.T) {
	host, config := turns(call("consult", "{}").On("Outer"), say("inner").On("Inner"), say("done").On("inner")), enginetest.Config()
	config.Parallel = 1
	source := "> history: enabled\n@consult():\n  > tool:\n    risk: read_only\n  [a] << Inner.\n  = <a>\n> use: consult\n[b] << Outer.\n= <b>"
	got, err := host.RunWith(t, config, enginetest.Source(source), engine.Input{})
	expectResult(t, got, err, `"done"`)
}

func TestToolThatReadsItsOwnCallsCaptureFails(t *testing.T) {
	source := "@peek():\n  > tool:\n    risk: read_only\n  = <b>\n> use: peek\n[b] << Outer.\n= <b>"
	_, err := turns(call("peek", "{}")).Run(t, enginetest.Source(source), engine.Input{})
	expectFault(t, err, fault.Program, "depends on itself")
}

// Replay rests on this: effects have the same IDs however their completions are ordered.
func TestEffectsAndResultDoNotDependOnTiming(t *testing.T) {
	source := enginetest.Source(kedi(`
@rate(bird):
  [size] << Size of <bird>.
  [song] << Song of <size> <bird>.
  = <song>
> loop [bird]: '["auk", "tern", "skua"]':
  [home] << Home of <bird>.
> map:
  [verdict] << Judge <rate(<bird>)> at <home>.
= done
`))
	onBothBackEnds(t, func(t *testing.T, config engine.Config) {
		var first map[effect.ID]string
		for seed := range uint64(20) {
			random := rand.New(rand.NewPCG(seed, 0))
			host := turns()
			for range 12 {
				host.Turns = append(host.Turns, say("x"))
			}
			host.Delay = func(effect.Effect) time.Duration { return time.Duration(random.IntN(1000)) }
			got, err := host.RunWith(t, config, source, engine.Input{})
			expectResult(t, got, err, `"done"`)

			asked := map[effect.ID]string{}
			for _, e := range host.Effects {
				asked[e.ID] = fmt.Sprint(e.Pos.Line, enginetest.Text(e.Request.(*effect.Generate).Request))
			}
			if first == nil {
				first = asked
			}
			if diff := cmp.Diff(first, asked); diff != "" || len(asked) != 12 {
				t.Fatalf("%d effects with seed %d (-first +now):\n%s", len(asked), seed, diff)
			}
		}
	})
}
