package runs

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/modeltest"
	"github.com/kedid/kedid/internal/store/storetest"
	"github.com/kedid/kedid/internal/telemetry"
	"github.com/kedid/kedid/internal/telemetry/telemetrytest"
)

func TestReplaysNeitherRepeatNorLoseASpan(t *testing.T) {
	program := shop("> profile: clerk:\n  > use: refund\n  > approval: ask\n\n> profile: lead:\n  > subagent: clerk\n\n" +
		"[seen] = <look()>\n> use: lead\n[answer] << Have it refunded.\n= <answer>\n")
	program.Defaults.Hooks = []define.Hook{{Point: effect.UserPromptSubmit}}
	turns := []modeltest.Turn{
		{When: "Have it refunded", Calls: []modeltest.Call{{Name: "delegate_task", Arguments: `{"subagent":"clerk","task":"Refund five."}`}}},
		{When: "Refund five", Calls: []modeltest.Call{{Name: "refund", Arguments: refundFive}}},
		{When: "refund done", Text: "refunded"},
		{When: "refunded", Text: "fine"},
	}
	s := storetest.Open(t, sqlite(t))
	outline := func(when stopping) []string {
		collector := telemetrytest.Collect(t)
		tracer := must(telemetry.NewTracer("test", zap.NewNop()))
		traced := telemetry.Config{Tracer: tracer, Identify: func(string) (string, string) { return "", "" }}
		if _, stops := (trial{request: requestFor(t, program), turns: turns, telemetry: traced}).run(t, s, when); (stops > 0) != (when != never) {
			t.Errorf("the run was stopped %d times", stops)
		}
		if err := tracer.Close(t.Context()); err != nil {
			t.Fatal(err)
		}
		// A request whose reply was lost has really been made twice.
		return slices.DeleteFunc(telemetrytest.Outline(collector.Spans()), func(line string) bool { return strings.Contains(line, "> chat") })
	}

	want := outline(never)
	for _, line := range []string{"invoke_workflow > execute_tool look", "invoke_agent > invoke_agent clerk", "invoke_agent clerk > approve refund"} {
		if !slices.Contains(want, line) {
			t.Errorf("%q is not in %q", line, want)
		}
	}
	for _, when := range []stopping{afterEachCommit, afterEachEntry} {
		if diff := cmp.Diff(want, outline(when)); diff != "" {
			t.Errorf("the spans differ (-want +got):\n%s", diff)
		}
	}
}
