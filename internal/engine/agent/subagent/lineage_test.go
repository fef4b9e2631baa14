package subagent_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
)

func watered(h *host) (arguments []string) {
	for _, c := range enginetest.Started[*effect.ToolCall](h) {
		arguments = append(arguments, string(c.Arguments))
	}
	return arguments
}

func policy(name string) string {
	if name == "" {
		return ""
	}
	return "> approval: " + name + "\n"
}

func TestEveryAncestorIsACeiling(t *testing.T) {
	policies := []string{"", "allow", "deny"}
	for i := range 81 {
		root, owner, middle, own := policies[i%3], policies[i/3%3], policies[i/9%3], policies[i/27]
		h := &host{Turns: []turn{call("delegate_task", `{"subagent":"novice","task":"x"}`), call("water", `{"bed":1}`), say("n"), say("y")}}
		succeeds(t, h, garden(h, profile("novice", policy(own)+"> use: water")+profile("hand", policy(middle)+"> subagent: novice")+
			"> capability: staff:\n    > subagent: hand\n    "+policy(owner)+"\n"+policy(root)+"> use: staff\n"+job))
		if want := root == "allow" && middle == "allow" && owner != "deny" && own != "deny"; want != (watered(h) != nil) {
			t.Errorf("root %q, capability %q, middle %q, own %q: ran %v", root, owner, middle, own, watered(h))
		}
	}
}

func TestCeilingsReachIntoProcedures(t *testing.T) {
	const head = "@chore() -> str:\n  > tool:\n    risk: read_only\n  > approval: allow\n"
	for body, inner := range map[string][]turn{
		"  = <water(`1`)>\n":                         nil,
		"  > use: water\n  [x] << Chore.\n  = <x>\n": {call("water", `{"bed":1}`), say("x")},
	} {
		for _, name := range []string{"deny", "allow"} {
			h := &host{Turns: append(append([]turn{call("chore", "{}")}, inner...), say("y"))}
			succeeds(t, h, garden(h, head+body+crew(policy(name), "> use: chore")+job))
			equal(t, watered(h) != nil, name == "allow")
		}
	}
}

func TestApprovalNamesTheChild(t *testing.T) {
	h := &host{
		Turns: []turn{call("water", `{"bed":1}`), say("y")},
		Approve: func(*effect.Approval) approval.Decision {
			return approval.Decision{Allow: true, Edit: json.RawMessage(`{"bed":2}`)}
		},
	}
	succeeds(t, h, garden(h, crew("> approval: ask", "> approval: ask\n> use: water")+job))
	asked := enginetest.Started[*effect.Approval](h)
	equal(t, len(asked), 1)
	equal(t, asked[0].Request.Agent, "hand")
	equal(t, watered(h), []string{`{"bed":2}`})
}

const recorders = "```\n" + `import kedi
seen = []

def note(label):
    return lambda e: seen.append(f"{label} {e.agent_name or 'root'} {e.tool_name}")

def outer(request):
    seen.append(f"outer {request.arguments['bed']}")
    water(bed=0)
    return kedi.ApprovalDecision.edit({"bed": 2})

def inner(request):
    seen.append(f"inner {request.arguments['bed']}")
    return kedi.ApprovalDecision.allow()
` + "```\n"

func TestHandlersRunRootFirstAndActForTheirOwner(t *testing.T) {
	h := &host{Turns: []turn{call("water", `{"bed":1}`), say("y")}}
	got, err := h.Run(t, garden(h, recorders+crew("> approval: `outer`", "> approval: `inner`\n> use: water")+job+"= `seen`\n"), engine.Input{})
	equal(t, fmt.Sprint(got, err), `["outer 1","inner 2"]<nil>`)
	equal(t, watered(h), []string{`{"bed":0}`, `{"bed":2}`})
}

func TestEnforcedHooksRunOnceInDescendants(t *testing.T) {
	hooks := func(label string) string { return "> hooks:\n    pre_tool_use: `note('" + label + "')`\n" }
	chore := "@chore() -> str:\n  > tool:\n    risk: read_only\n  > use: look\n  [x] << Chore.\n  = <x>\n"
	h := &host{Turns: []turn{delegate("x"), call("chore", "{}"), call("look", "{}"), say("x"), say("y"), say("done")}}
	program := recorders + hooks("direct") + chore + crew(hooks("profile"), "> hooks: disabled\n> use: chore") + "[r] << Go.\n> show: <r>\n= `seen`\n"
	got, err := h.Run(t, garden(h, program), engine.Input{})
	equal(t, fmt.Sprint(got, err), `["direct root delegate_task","profile root delegate_task","direct hand chore","direct hand look"]<nil>`)
}

func TestClientsHooks(t *testing.T) {
	var seen []string
	h := &host{
		Turns: []turn{
			call("delegate_task", `{"subagent":"clerk","task":"x"}`), call("look", "{}"), say("c"),
			call("delegate_task", `{"subagent":"clerk","task":"turn"}`), say("y"),
			about("wait_subagent", "hand-2"), about("wait_subagent", "hand-9"), say("done"),
		},
		Hook: func(name string, e effect.HookEvent) effect.HookDecision {
			seen = append(seen, fmt.Sprint(name, " ", e.Agent, ":", e.Tool))
			if name == "all" && string(e.Arguments) == `{"subagent":"clerk","task":"turn","final_schema":null,"background":false}` {
				return effect.HookDecision{Action: "edit", Arguments: json.RawMessage(`{"subagent":"hand","task":"x"}`)}
			}
			return effect.HookDecision{Action: "continue"}
		},
	}
	p := garden(h, profile("clerk", "> hooks: disabled\n> use: look")+profile("lead", "> subagent: clerk")+"> use: lead\n> use: staff\n> hooks: disabled\n"+ask)
	p.Defaults.Hooks = []define.Hook{{Name: "all", Point: effect.PreToolUse}}
	p.Profiles = []define.Profile{{Name: "hand"}}
	p.Capabilities = []define.Capability{{Name: "staff", Subagents: []string{"hand"}, Hooks: []define.Hook{
		{Name: "before", Point: effect.PreToolUse}, {Name: "after", Point: effect.PostToolUse},
	}}}
	p.Env = map[string]define.Binding{"staff": {Capability: "staff"}}
	succeeds(t, h, p)
	equal(t, seen, []string{
		"all :delegate_task", "all clerk:look",
		"all :delegate_task", "before :delegate_task", "after :delegate_task",
		"all :wait_subagent", "before :wait_subagent", "after :wait_subagent",
	})
}
