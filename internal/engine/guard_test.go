package engine_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/fault"
)

func TestAProgramCannotEditACallBehindTheClientsHook(t *testing.T) {
	const (
		byHook    = "> approval: allow\n> hooks:\n  pre_tool_use: 'lambda e: kedi.PreToolUseDecision.edit({\"cents\": %d})'"
		byHandler = "> approval: 'lambda r: kedi.ApprovalDecision.edit({\"cents\": %d})'"
	)
	denies := effect.HookDecision{Action: "deny"}
	lowers := effect.HookDecision{Action: "edit", Arguments: json.RawMessage(`{"cents":100}`)}
	for name, test := range map[string]struct {
		edit  string
		cents int
		// over is the answer of the client's hook to more than 100 cents.
		over effect.HookDecision
		want []string
	}{
		"a hook, within bounds":      {byHook, 50, denies, []string{`{"cents":50}`}},
		"a handler, within bounds":   {byHandler, 50, denies, []string{`{"cents":50}`}},
		"a hook, then a denial":      {byHook, 900, denies, nil},
		"a handler, then a denial":   {byHandler, 900, denies, nil},
		"a handler, then a new edit": {byHandler, 900, lowers, nil},
	} {
		t.Run(name, func(t *testing.T) {
			host := turns(call("refund", `{"cents":1}`), say("ok"))
			host.Hook = func(_ string, event effect.HookEvent) effect.HookDecision {
				if gjson.GetBytes(event.Arguments, "cents").Int() > 100 {
					return test.over
				}
				return effect.HookDecision{Action: "continue"}
			}
			source := withTools(host, "'''\nimport kedi\n'''\n"+fmt.Sprintf(test.edit, test.cents)+"\n> use: refund\n[a] << Go.",
				define.Tool{Name: "refund", Parameters: []define.Field{{Name: "cents", Type: "int"}}})
			source.Defaults.Hooks = []define.Hook{{Name: "guard", Point: effect.PreToolUse}}
			if _, err := host.Run(t, source, engine.Input{}); err != nil {
				t.Fatal(err)
			}
			var sent []string
			for _, c := range enginetest.Started[*effect.ToolCall](host) {
				sent = append(sent, string(c.Arguments))
			}
			if diff := cmp.Diff(test.want, sent); diff != "" {
				t.Errorf("the calls that ran (-want +got):\n%s", diff)
			}
		})
	}
}

// tangle returns a program of 1,000 tools in the capability c0, and n in all that each nest all those before.
func tangle(source string, n int) *define.Program {
	p := enginetest.Source(kedi(source))
	var tools, earlier []string
	for i := range 1000 {
		tools = append(tools, fmt.Sprint("t", i))
		p.Tools = append(p.Tools, define.Tool{Name: tools[i]})
	}
	for i := range n {
		name := fmt.Sprint("c", i)
		p.Capabilities = append(p.Capabilities, define.Capability{Name: name, Capabilities: slices.Clone(earlier)})
		earlier = append(earlier, name)
	}
	p.Capabilities[0].Tools = tools
	p.Env = map[string]define.Binding{"top": {Capability: earlier[n-1]}}
	return p
}

func TestTheWorkOfCapabilitiesIsBounded(t *testing.T) {
	t.Run("compiling", func(t *testing.T) {
		_, err := engine.New(enginetest.Config()).Compile(t.Context(), tangle("= ok", 256))
		if err == nil {
			t.Fatal("it compiled")
		}
		expectWords(t, err.Error(), "capabilities[", "max-run-bytes")
	})
	t.Run("using", func(t *testing.T) {
		source := tangle("> loop [a]: '[1,2,3,4,5,6,7,8]':\n  > use: top\n= ok", 4)
		limits := enginetest.Config().Limits
		limits.RunBytes = 40_000
		_, err := turns().Run(t, source, engine.Input{Limits: limits})
		expectFault(t, err, fault.LimitExceeded, "max-run-bytes")
	})
	t.Run("members", func(t *testing.T) {
		source := tangle("= ok", 1)
		source.Capabilities[0].Requires = slices.Repeat([]string{"mcp"}, 16_384)
		_, err := turns().Run(t, source, engine.Input{})
		expectWords(t, fmt.Sprint(err), "16384 members")
	})
}
