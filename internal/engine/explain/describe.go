package explain

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/diag"
)

// agents describes a call under each variant, below the given ancestors.
func (x *explainer) agents(variants []*variant, ancestors []Policy, depth int) (agents []Agent) {
	for _, v := range variants {
		if x.spend(1) {
			agents = merge(agents, x.agent(v, ancestors, depth), strings.Join(v.when, " and "))
		}
	}
	return settle(agents)
}

// merge adds a configuration, unless an equal one is there to take its condition.
func merge(agents []Agent, a Agent, when string) []Agent {
	i := slices.IndexFunc(agents, func(other Agent) bool {
		other.When = nil
		return reflect.DeepEqual(a, other)
	})
	if i < 0 {
		i, agents = len(agents), append(agents, a)
	}
	if !slices.Contains(agents[i].When, when) {
		agents[i].When = append(agents[i].When, when)
	}
	return agents
}

// settle drops the conditions that decide nothing.
func settle(agents []Agent) []Agent {
	for i := range agents {
		if len(agents) == 1 || slices.Contains(agents[i].When, "") {
			agents[i].When = nil
		}
	}
	return agents
}

func (x *explainer) agent(v *variant, ancestors []Policy, depth int) Agent {
	preview, err := x.look(v)
	if err != nil {
		failed := *v
		x.check(&failed, Origin{}, err)
		x.growTexts(failed.unknowns...)
		return Agent{Model: v.model, Unknowns: failed.unknowns}
	}
	a := Agent{Model: v.model, Fallbacks: v.state.Fallbacks, Instructions: x.instructionsOf(v, preview), Unknowns: v.unknowns}
	x.growTexts(slices.Concat([]Text{a.Model}, a.Instructions, a.Unknowns)...)
	x.grow(slices.Concat(a.Fallbacks, v.when)...)

	for _, offer := range preview.Tools {
		tool := x.offer(v, offer, ancestors)
		tool.LoadFirst = loadFirst(preview, &offer.Grant)
		x.grow(tool.LoadFirst...)
		a.Tools = append(a.Tools, tool)
	}
	var deferred []string
	for _, child := range preview.Children {
		deferred = append(deferred, loadFirst(preview, &child.Grant)...)
		if depth < x.runtime.Meter.Subagents.Depth {
			a.Subagents = append(a.Subagents, x.subagent(v, preview, child, ancestors, depth+1)...)
		}
	}
	for _, own := range preview.Own {
		tool := x.offer(v, own.Offer, ancestors)
		if tool.Kind = "runtime"; own.Deferred {
			tool.LoadFirst = slices.Compact(slices.Sorted(slices.Values(deferred)))
		}
		x.grow(tool.LoadFirst...)
		a.Tools = append(a.Tools, tool)
	}
	return a
}

func (x *explainer) growTexts(texts ...Text) {
	for _, t := range texts {
		x.grow(t.Text, t.Holder, t.Pos.File)
	}
}

func (x *explainer) instructionsOf(v *variant, preview *agent.Preview) []Text {
	texts := []Text{v.instructions}
	texts[0].Text = v.state.Instructions()
	for i, c := range slices.Concat(preview.Guidance, preview.Deferred) {
		text := cmp.Or(x.guidance[c], Text{Text: c.Instructions, Origin: Origin{Holder: "capability " + c.Name}})
		text.Deferred = i >= len(preview.Guidance)
		texts = append(texts, text)
	}
	return slices.DeleteFunc(texts, func(t Text) bool { return t.Text == "" })
}

func loadFirst(preview *agent.Preview, g *agent.Grant) (names []string) {
	if preview.Available(g) {
		return nil
	}
	for _, owner := range g.Owners {
		if owner.Defer {
			names = append(names, owner.Name)
		}
	}
	return names
}

func (x *explainer) tool(t *agent.Tool) Tool {
	tool := Tool{Name: t.Name, Kind: cmp.Or(x.kinds[t], "client"), Parameters: t.Parameters, RiskMayRise: t.Classify != nil || t.MCP, AlwaysAsk: t.AlwaysAsk}
	if t.MCP {
		tool.Name, tool.Kind = t.Description, "mcp"
	}
	if !x.unknownRisk[t] {
		tool.Risk = new(t.Risk)
	}
	return tool
}

func (x *explainer) offer(v *variant, o *agent.Offer, ancestors []Policy) Tool {
	tool := x.tool(o.Tool)
	for _, owner := range o.Owners {
		tool.Owners = append(tool.Owners, owner.Name)
	}
	if o.Risk == approval.ReadOnly && !tool.RiskMayRise {
		return x.judged(tool, true)
	}

	tool.Policies = slices.Clone(ancestors)
	switch local := o.LocalPolicy(&v.state); {
	case tool.Kind == "python":
		tool.Policies = append(tool.Policies, Policy{Decider: "its own policy, or else " + x.localPolicy(local, o).String()})
	case local != nil:
		tool.Policies = append(tool.Policies, x.localPolicy(local, o))
	}
	mayLoseOwner := v.regranted && o.Decider != nil && (o.Direct || len(o.Owners) > 1)
	mayGainOwner := v.open || o.MCP && slices.ContainsFunc(v.preview.Tools, func(other *agent.Offer) bool {
		return mayBeSameServer(o, other) && other.Decider != o.Decider
	})
	return x.judged(tool, o.Policy != nil || !mayLoseOwner && !mayGainOwner)
}

func (x *explainer) localPolicy(policy *approval.Policy, o *agent.Offer) Policy {
	switch {
	case policy == nil:
		return Policy{Decider: "the ancestors' alone"}
	case o.Policy != nil:
		return x.describePolicy(policy, "the tool")
	case o.Decider != nil:
		return x.describePolicy(policy, "capability "+o.Decider.Name)
	default:
		return x.describePolicy(policy, "")
	}
}

// describePolicy describes a policy, which a client gave to holder unless the source set it.
func (x *explainer) describePolicy(policy *approval.Policy, holder string) Policy {
	decider, _ := policy.Handler.(undecided)
	return Policy{Verdict: policy.Verdict, Decider: string(decider), Origin: cmp.Or(x.policies[policy], Origin{Holder: holder})}
}

func (p Policy) String() string { return cmp.Or(p.Decider, p.Verdict.String()) }

// judged completes a tool with the most that the gate could grant it. If the local policy is not
// firm, another may take its place.
func (x *explainer) judged(tool Tool, firm bool) Tool {
	tool.AtMost, tool.Certain = approval.Allow, firm && tool.Risk != nil
	// A call that turns out to be read-only is put to no policy.
	risky := tool.Risk != nil && *tool.Risk > approval.ReadOnly
	for _, policy := range tool.Policies {
		x.grow(policy.Decider, policy.Holder, policy.Pos.File)
		if risky && policy.Decider == "" && (firm || policy.Ancestor) {
			tool.AtMost = min(tool.AtMost, policy.Verdict)
		} else {
			tool.Certain = false
		}
	}
	if tool.AlwaysAsk {
		tool.AtMost = min(tool.AtMost, approval.Ask)
	}
	tool.Certain = tool.Certain || tool.AtMost == approval.Deny
	x.grow(append([]string{tool.Name}, tool.Owners...)...)
	return tool
}

// subagent describes a child, which starts from nothing but the ceilings of its ancestors.
func (x *explainer) subagent(parent *variant, preview *agent.Preview, child *agent.Child, ancestors []Policy, depth int) []Agent {
	ceilings := []Policy{{Verdict: approval.Deny, Origin: Origin{Holder: "a parent with no policy"}}}
	if parent.state.Policy != nil {
		ceilings[0] = x.describePolicy(parent.state.Policy, "")
	}
	if child.Decider != nil {
		owner := x.describePolicy(child.Decider.Policy, "capability "+child.Decider.Name)
		if parent.open || parent.regranted {
			owner.Decider = owner.String() + ", unless another capability takes its place"
		}
		ceilings = append(ceilings, owner)
	}
	for i := range ceilings {
		ceilings[i].Ancestor = true
	}

	fresh := &variant{model: x.start.model}
	if fresh.model.Text == "" && parent.model.Text != "" {
		fresh.model = Text{Text: parent.model.Text, Origin: Origin{Holder: "the parent's, unless the run has a default"}, Uncertain: true}
	}
	variants := x.fork([]*variant{fresh}, diag.Pos{}, func(v *variant) { x.newPatch(v).useProfile(child.Profile) })
	agents := x.agents(variants, slices.Concat(ancestors, ceilings), depth)
	for i := range agents {
		agents[i].Name, agents[i].LoadFirst = child.Name, loadFirst(preview, &child.Grant)
		x.grow(append([]string{child.Name}, agents[i].LoadFirst...)...)
	}
	return agents
}

// task describes the child that a `> task` starts.
func (x *explainer) task(variants []*variant, name string) (agents []Agent) {
	for _, v := range variants {
		var children []Agent
		preview, err := x.look(v)
		if err == nil {
			if i := slices.IndexFunc(preview.Children, func(c *agent.Child) bool { return c.Name == name }); i >= 0 {
				children = x.subagent(v, preview, preview.Children[i], nil, 1)
			}
		}
		if err != nil || v.open || children == nil {
			unknown := *v
			unknown.note(Origin{}, "the subagent may not be permitted here, or may be one that the source does not show, with any tool")
			x.growTexts(unknown.unknowns...)
			children = append(children, Agent{Name: name, Model: Text{Text: "unknown", Uncertain: true}, Unknowns: unknown.unknowns})
		}
		for _, child := range children {
			when := v.when
			if child.When != nil {
				when = append(slices.Clip(when), "("+strings.Join(child.When, ", or ")+")")
			}
			x.grow(when...)
			child.When = nil
			agents = merge(agents, child, strings.Join(when, " and "))
		}
	}
	return settle(agents)
}
