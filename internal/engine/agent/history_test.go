package agent_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/enginetest"
)

const processors = "```\n" + `import copy, dataclasses
from kedi.agent_adapter import HistoryMessage, HistoryProcessorContext

def recent(ctx: HistoryProcessorContext[HistoryMessage]):
    return ctx.keep_recent_groups(1)

async def summary(ctx):
    old = ctx.messages[: ctx.groups[-1].entry_start]
    gist = [HistoryMessage("user", "+".join(m.text for m in old))] if old else []
    return gist + ctx.keep_recent_groups(0)
` + "```\n" + `
@none(ctx: Any) -> list[Any]:
    = ` + "`ctx.keep_recent_groups(0)`\n"

func processed(processor, condition string) string {
	directive := "> history:\n    enabled: true\n"
	if processor != "" {
		directive += "    processor: `" + processor + "`\n"
	}
	if condition != "" {
		directive += "    processor_condition: `" + condition + "`\n"
	}
	return directive
}

const fourCalls = "[a] << 1\n[b] << 2\n[c] << 3\n[d] << 4\n"

func fourAnswers() *enginetest.Host {
	return &enginetest.Host{Turns: []enginetest.Turn{enginetest.Say("a"), enginetest.Say("b"), enginetest.Say("c"), enginetest.Say("d")}}
}

func TestHistoryProcessors(t *testing.T) {
	onlyThird := "lambda s: s.cache_epoch == 0 and s.estimated_tokens > 20"
	for name, c := range map[string]struct{ directives, want string }{
		"recent groups":         {processed("recent", ""), "1|1a2|2b3|3c4"},
		"a procedure":           {processed("none", ""), "1|2|3|4"},
		"new messages":          {processed("summary", ""), "1|1+a2|1+a+2+b3|1+a+2+b+3+c4"},
		"copies":                {processed("lambda c: copy.deepcopy(c.messages)", "lambda s: s.cache_epoch == 0"), "1|1a2|1a2b3|1a2b3c4"},
		"an edit lasts":         {processed("none", onlyThird), "1|1a2|3|3c4"},
		"inherited":             {processed("none", "") + "> history: enabled\n", "1|2|3|4"},
		"inherited, condition":  {processed("none", "") + processed("", onlyThird), "1|1a2|3|3c4"},
		"a condition is let go": {processed("recent", "lambda s: False") + processed("none", ""), "1|2|3|4"},
	} {
		t.Run(name, func(t *testing.T) {
			h := fourAnswers()
			h.Expect(t, processors+c.directives+fourCalls, "null")
			var seen []string
			for _, request := range h.Requests {
				seen = append(seen, strings.ReplaceAll(enginetest.Text(request), "\n", ""))
			}
			if diff := cmp.Diff(c.want, strings.Join(seen, "|")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestProcessorRunsBeforeEachRequest(t *testing.T) {
	h := &enginetest.Host{Turns: []enginetest.Turn{enginetest.Call("look", "{}"), enginetest.Say("a"), enginetest.Say("b")}}
	h.Expect(t, "```\n"+`import kedi
seen = []

@kedi.tool(risk="read_only")
def look() -> str:
    return "green"

def watch(ctx):
    results = [r.text for m in ctx.messages for r in m.tool_results]
    seen.append([ctx.request_index, [g.entry_end for g in ctx.groups if g.closed], results])
    return ctx.keep_recent_groups(9)
`+"```\n> use: look\n"+processed("watch", "")+"[a] << 1\n[b] << 2\n> show: <b>\n= `seen`\n", `[[1,[],[]],[2,[],["green"]],[1,[4],["green"]]]`)
}

func TestInvalidEditsFailTheCall(t *testing.T) {
	for _, c := range []struct{ processor, condition, want string }{
		{"lambda c: []", "", "must come last"},
		{"lambda c: c.messages[-2:]", "", "only whole"},
		{"lambda c: c.messages[:-1] * 2 + c.messages[-1:]", "", "only whole"},
		{"lambda c: c.messages[-1:] + c.messages[:-1]", "", "must come last"},
		{"lambda c: [dataclasses.replace(m, text='x') for m in c.messages]", "", "must come last"},
		{"lambda c: [dataclasses.replace(m, text='x') if m.text == 'a' else m for m in c.messages]", "", "only whole"},
		{"lambda c: [HistoryMessage('tools', 'x'), *c.messages]", "", "a new message"},
		{"lambda c: [{'role': 'user'}]", "", "HistoryMessage"},
		{"lambda c: None", "", "a list of messages"},
		{"lambda c: c.keep_recent_groups(True)", "", "takes an int"},
		{"lambda c: c.keep_recent_groups(-1)", "", "cannot keep"},
		{"7", "", "callable"},
		{"recent", "lambda s: 1", "a bool"},
		{"", "lambda s: True", "needs a processor"},
	} {
		h := fourAnswers()
		_, err := h.Run(t, enginetest.Source(processors+processed(c.processor, c.condition)+"[a] << 1\n[b] << 2\n"), engine.Input{})
		if err == nil || !strings.Contains(err.Error(), c.want) || len(h.Requests) > 1 {
			t.Errorf("%s, %s: got %v after %d requests; want %q", c.processor, c.condition, err, len(h.Requests), c.want)
		}
	}
}

func TestFailedCallLeavesNoEdit(t *testing.T) {
	h := fourAnswers()
	h.Turns[1] = enginetest.Say("not JSON")
	h.Expect(t, processors+"> history: enabled\n@risky() -> int:\n"+
		"  > history:\n    enabled: true\n    processor: `none`\n  [n: int] << 2\n  = `n`\n"+
		"[a] << 1\n> show: <a>\n```\ntry:\n    risky()\nexcept Exception:\n    pass\n```\n[d] << 4\n", "null")
	if got := enginetest.Text(h.Requests[3]); got != "\n1\na\n4" {
		t.Errorf("the last request held %q", got)
	}
}
