package explain

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/syntax"
)

// A patch applies one directive to a variant, with all that the directive uses.
type patch struct {
	*explainer
	*variant
	// path lists the profiles and capabilities being applied.
	path []*syntax.Ident
	made map[*capability]*agent.Capability
}

func (x *explainer) newPatch(v *variant) *patch {
	return &patch{explainer: x, variant: v, made: map[*capability]*agent.Capability{}}
}

// configure passes over the directives that change neither instructions, tools, policies nor model.
func (p *patch) configure(s *scope, holder string, stmt syntax.Stmt) {
	origin := Origin{holder, stmt.Position()}
	switch d := stmt.(type) {
	case *syntax.Instructions:
		p.instructions = p.render(d.Text, origin)
		p.state.SetInstructions(p.instructions.Text)
	case *syntax.Use:
		for _, id := range d.Names {
			if p.err == nil {
				p.use(p.pick(id, s.usable(id.Name)), id, holder)
			}
		}
	case *syntax.Directive:
		p.directive(s, d, origin)
	}
}

func (p *patch) directive(s *scope, d *syntax.Directive, origin Origin) {
	switch d.Name {
	case "model":
		text, known := setting(d.Value)
		p.state.Model, p.model = text, Text{Text: text, Origin: origin, Uncertain: !known}
	case "fallback":
		p.state.Fallbacks = settings(d.Value)
	case "approval":
		p.state.Policy = p.approval(d.Value, origin)
	case "mcp":
		p.regranted = p.inherited
		p.check(p.variant, origin, p.state.AddServer(server(d)))
	case "subagent":
		p.check(p.variant, origin, p.state.AddChild(p.child(s, d.Value)))
	case "hooks":
		p.hooks(d, origin)
	case "skills", "codemode", "artifacts":
		if value := key(d, "enabled"); value != nil {
			p.state.SetOptions(d.Name, agent.Options{"enabled": json.RawMessage(fmt.Sprint(p.toggle(value)))})
		} else if d.Name != "skills" {
			p.state.SetOptions(d.Name, agent.Options{})
		}
	case "workflow":
		p.workflow(d)
	}
}

func (p *patch) use(m *meaning, id syntax.Ident, holder string) {
	origin := Origin{holder, id.Pos}
	p.regranted = p.inherited
	switch tool, c := p.resolve(m, id, origin); {
	case m.profile != nil:
		p.useProfile(m.profile)
	case c != nil:
		p.check(p.variant, origin, p.state.UseCapability(c))
	default:
		if m.tool == nil && p.mayBeProfile(m) {
			p.forget(p.variant, origin, "the value of "+id.Name)
		}
		p.check(p.variant, origin, p.state.UseTool(id.Name, tool))
	}
	grants, capabilities := p.state.Size()
	p.spend(1 + grants/8 + capabilities + len(p.when) + len(p.unknowns))
}

func (p *patch) mayBeProfile(m *meaning) bool { return m.variable || p.profileInCode }

// resolve returns the tool or the capability that m is, unless it is a profile.
func (p *patch) resolve(m *meaning, id syntax.Ident, origin Origin) (*agent.Tool, *agent.Capability) {
	switch {
	case m.declared != nil:
		return nil, p.evaluate(m.declared)
	case m.tool != nil || m.capability != nil || m.profile != nil:
		return m.tool, m.capability
	}
	if m.standIn == nil {
		m.standIn = &agent.Tool{Name: id.Name, Body: standIn{m}}
		p.kinds[m.standIn], p.unknownRisk[m.standIn] = "python", true
	}
	p.open = true
	if p.mayBeProfile(m) {
		p.note(origin, "%s is a value: as a capability or a profile it could change anything here", id.Name)
	} else {
		p.note(origin, "%s comes from Python: as a capability it could add guidance, tools and subagents, and give other tools its policy", id.Name)
	}
	return m.standIn, nil
}

func (p *patch) useProfile(used *agent.Profile) {
	origin := Origin{Holder: "profile " + used.Name}
	if source, ok := p.profiles[used]; ok {
		p.members(&source.node.Name, source.node.Body, func(member syntax.Stmt) { p.configure(source.home, origin.Holder, member) })
		return
	}
	if used.Apply == nil {
		p.note(Origin{}, "%s is a variable, and could be any profile", used.Name)
		p.forget(p.variant, Origin{}, "the value of "+used.Name)
		return
	}
	// A client's profile runs no code. What it has set shows in the state.
	before := p.state
	p.check(p.variant, origin, p.state.UseProfile(used))
	p.spend(p.cost())
	if p.state.Model != before.Model {
		p.model = Text{Text: p.state.Model, Origin: origin}
	}
	if p.state.Instructions() != before.Instructions() {
		p.instructions = Text{Origin: origin}
	}
	if p.state.Policy != before.Policy {
		p.state.Policy = p.policy(*p.state.Policy, origin)
	}
}

// members visits those of a profile or capability that its guards select.
func (p *patch) members(owner *syntax.Ident, body []syntax.Stmt, visit func(syntax.Stmt)) {
	if slices.Contains(p.path, owner) || len(p.path) >= p.runtime.Meter.Nesting {
		p.check(p.variant, Origin{Pos: owner.Pos}, errors.New("the uses of "+owner.Name+" form a cycle, or nest too deeply"))
		return
	}
	p.path = append(p.path, owner)
	p.guarded(body, visit)
	p.path = p.path[:len(p.path)-1]
}

func (p *patch) guarded(body []syntax.Stmt, visit func(syntax.Stmt)) {
	for _, member := range body {
		switch guard, ok := member.(*syntax.If); {
		case !p.spend(1 + len(p.when) + len(p.unknowns)):
			return
		case !ok:
			visit(member)
		case p.holds(guard.Cond.(*syntax.Python)):
			p.guarded(guard.Then, visit)
		default:
			p.guarded(guard.Else, visit)
		}
	}
}

func (p *patch) evaluate(c *capability) *agent.Capability {
	if made, ok := p.made[c]; ok {
		return made
	}
	id := &c.node.Name
	made := &agent.Capability{Name: id.Name, Identity: "kedi:" + id.File + ":" + id.Name}
	p.members(id, c.node.Body, func(member syntax.Stmt) { p.contribute(c.home, made, member) })
	p.made[c] = made
	return made
}

func (p *patch) contribute(s *scope, c *agent.Capability, member syntax.Stmt) {
	origin := Origin{"capability " + c.Name, member.Position()}
	switch d := member.(type) {
	case *syntax.Instructions:
		p.guidance[c] = p.render(d.Text, origin)
		c.Instructions, c.Muted = p.guidance[c].Text, len(c.Capabilities)
	case *syntax.Use:
		for _, id := range d.Names {
			if !p.spend(1 + len(c.Tools)/64 + len(p.when) + len(p.unknowns)) {
				return
			}
			switch tool, inner := p.resolve(p.pick(id, s.usable(id.Name)), id, origin); {
			case inner != nil:
				c.Capabilities = append(c.Capabilities, inner)
			case tool != nil && !slices.Contains(c.Tools, tool):
				c.Tools = append(c.Tools, tool)
			}
		}
	case *syntax.Directive:
		switch d.Name {
		case "approval":
			c.Policy = p.approval(d.Value, origin)
		case "defer":
			c.Defer = p.toggle(d.Value)
		case "mcp":
			c.Servers = append(c.Servers, server(d))
		case "subagent":
			c.Children = append(c.Children, p.child(s, d.Value))
		case "hooks":
			p.hooks(d, origin)
		}
	}
}

// pick takes each of the things that a name may mean in turn.
func (p *patch) pick(id syntax.Ident, meanings []*meaning) *meaning {
	m := meanings[p.choose(len(meanings))]
	switch {
	case len(meanings) == 1:
	case m.pos.File == "":
		p.assume(id.Name + " is not the source's own")
	default:
		p.assume(fmt.Sprintf("%s is the one at %s:%d", id.Name, m.pos.File, m.pos.Line))
	}
	return m
}

// child returns a subagent's profile. One that is unknown has no Apply.
func (p *patch) child(s *scope, value *syntax.Setting) *agent.Profile {
	unknown := &agent.Profile{Name: value.Plain}
	meanings := s.children(value.Plain)
	if len(meanings) == 0 {
		return unknown
	}
	return cmp.Or(p.pick(syntax.Ident{Name: value.Plain}, meanings).profile, unknown)
}

// holds takes both answers to a condition, unless it is a constant.
func (p *patch) holds(code *syntax.Python) bool {
	if constant, ok := code.Simple.(*syntax.Constant); ok {
		return constant.Value == true
	}
	p.evaluated++
	holds := p.choose(2) == 0
	p.assume(fmt.Sprintf("%s is %t", quote(code), holds))
	return holds
}

func (p *patch) toggle(s *syntax.Setting) bool {
	if s.Python != nil {
		return p.holds(s.Python)
	}
	return s.On()
}

func (p *patch) approval(s *syntax.Setting, origin Origin) *approval.Policy {
	var policy approval.Policy
	if text, known := setting(s); !known || policy.Verdict.UnmarshalText([]byte(text)) != nil {
		policy.Handler = undecided(text)
	}
	return p.policy(policy, origin)
}

func (p *patch) hooks(d *syntax.Directive, origin Origin) {
	for _, entry := range d.Entries {
		text, _ := setting(entry.Value)
		switch point := effect.HookPoint(entry.Key.Name); point {
		case effect.UserPromptSubmit:
			p.note(origin, "the hook %s may edit or deny the prompt", text)
		case effect.PreToolUse:
			p.note(origin, "the hook %s may edit or deny a tool call, before any policy sees it", text)
		}
	}
}

func (p *patch) workflow(d *syntax.Directive) {
	options := agent.Options{}
	if value := key(d, "mode"); value != nil {
		mode, known := setting(value)
		if modes := syntax.WorkflowModes; !known {
			text := mode
			mode = modes[p.choose(len(modes))]
			p.assume(text + " is " + mode)
		}
		options["mode"], _ = json.Marshal(mode)
	}
	// A choice of tools that only a run can tell is at most all of them.
	if value := key(d, "tools"); value != nil && value != d.Value && !has([]syntax.Node{value}, isPython) {
		options["tools"], _ = json.Marshal(settings(value))
	}
	p.state.SetOptions(d.Name, options)
}
