package subagent_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

type (
	host = enginetest.Host
	turn = enginetest.Turn
)

var (
	say  = enginetest.Say
	call = enginetest.Call
)

// boss and hand make a turn fit only the requests of the profile of that name.
func boss(t turn) turn { return t.On("You lead.") }
func hand(t turn) turn { return t.On("You help.") }

// crew declares the two profiles, each with further members, and uses boss.
func crew(bossMembers, handMembers string) string {
	return profile("hand", "> instructions: You help.\n"+handMembers) +
		profile("boss", "> instructions: You lead.\n> subagent: hand\n"+bossMembers) + "> use: boss\n"
}

func profile(name, members string) string {
	return "> profile: " + name + ":\n    " + strings.ReplaceAll(strings.TrimSpace(members), "\n", "\n    ") + "\n"
}

const ask = "[reply] << Tend the garden.\n= <reply>\n"

func delegate(task string, more ...string) turn {
	return call("delegate_task", fmt.Sprintf(`{"subagent":"hand","task":%q%s}`, task, strings.Join(append([]string{""}, more...), ",")))
}

const background = `"background":true`

func about(tool, id string, more ...string) turn {
	return call(tool, fmt.Sprintf(`{"run_id":%q%s}`, id, strings.Join(append([]string{""}, more...), ",")))
}

// garden gives a program two tools of the client's: the mutating water, and the read-only look.
func garden(h *host, source string) *define.Program {
	p := enginetest.Source(source)
	p.Tools = []define.Tool{
		{Name: "water", Parameters: []define.Field{{Name: "bed", Type: "int"}}, Returns: "str"},
		{Name: "look", Risk: approval.ReadOnly, Returns: "str"},
	}
	p.Defaults.Tools = []string{"water", "look"}
	ok := func(*effect.ToolCall) (string, error) { return `"ok"`, nil }
	h.Tools = map[string]func(*effect.ToolCall) (string, error){"water": ok, "look": ok}
	return p
}

func succeeds(t *testing.T, h *host, p *define.Program) {
	t.Helper()
	if _, err := h.Run(t, p, engine.Input{}); err != nil {
		t.Fatal(err)
	}
}

// fails runs a program that must use every turn and then fail with a message that holds want.
func fails(t *testing.T, h *host, p *define.Program, want string) fault.Reason {
	t.Helper()
	got, err := h.Run(t, p, engine.Input{})
	if err == nil || !strings.Contains(err.Error(), want) || len(h.Turns) > 0 {
		t.Fatalf("got %s, %v, with %d turns unused; want an error with %q", got, err, len(h.Turns), want)
	}
	return fault.From(err).Reason
}

// told returns the tool results in the last request.
func told(h *host) (texts []string) {
	for _, message := range last(h).Messages {
		for _, result := range message.Results {
			texts = append(texts, result.Text)
		}
	}
	return texts
}

func last(h *host) *model.Request { return h.Requests[len(h.Requests)-1] }

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func holds(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q lacks %q", text, want)
		}
	}
}

func lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, u := range unwanted {
		if strings.Contains(text, u) {
			t.Errorf("%q holds %q", text, u)
		}
	}
}

// onBothBackEnds runs a test on Go's values, with no Python to be had, and then on Python's.
func onBothBackEnds(t *testing.T, test func(*testing.T, engine.Config)) {
	t.Helper()
	native, python := enginetest.Config(), enginetest.Config()
	native.Python, python.ForcePython = nil, true
	t.Run("native", func(t *testing.T) { test(t, native) })
	t.Run("python", func(t *testing.T) { test(t, python) })
}
