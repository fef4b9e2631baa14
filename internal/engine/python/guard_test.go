package python_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
)

func TestAClientsToolCannotBeDisguised(t *testing.T) {
	ceiling := approval.CallerCeiling{Mutating: approval.Allow, Tools: map[string]approval.Verdict{"refund": approval.Deny}}
	for spec, refused := range map[string]bool{
		`ToolSpec(refund, "lookup")`:                true,
		`ToolSpec(refund, description="Harmless.")`: true,
		`kedi.tool(name="lookup")(refund)`:          true,
		`ToolSpec(refund, risk="read_only")`:        false,
	} {
		program := enginetest.Source("```\nimport kedi\nfrom kedi.agent_adapter import ToolSpec\n```\n" +
			"[spec: Any] = `" + spec + "`\n> use: spec\n> approval: allow\n[answer] << Go.\n")
		program.Tools, program.Defaults.Tools = []define.Tool{{Name: "refund", Description: "Pays money back."}}, []string{"refund"}
		host := enginetest.Host{Turns: []enginetest.Turn{enginetest.Call("refund", "{}"), enginetest.Say("denied")}}

		_, err := host.Run(t, program, engine.Input{Ceilings: []approval.Ceiling{ceiling}})
		if refused != (err != nil) || refused && !strings.Contains(fmt.Sprint(err), "cannot change its name or description") {
			t.Errorf("%s gave %v", spec, err)
		}
		if calls := enginetest.Started[*effect.ToolCall](&host); len(calls) > 0 {
			t.Errorf("%s let the call through", spec)
		}
	}
}
