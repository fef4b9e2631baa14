package server

import (
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/explain"
)

var explainedPolicies = map[approval.Verdict]kediv1.Policy{
	approval.Deny:  kediv1.Policy_POLICY_DENY,
	approval.Ask:   kediv1.Policy_POLICY_ASK,
	approval.Allow: kediv1.Policy_POLICY_ALLOW,
}

func explanation(e *explain.Explanation) *kediv1.Explanation {
	return &kediv1.Explanation{
		Calls: each(e.Calls, func(c explain.Call) *kediv1.Explanation_Call {
			return &kediv1.Explanation_Call{Position: position(c.Pos), Kind: c.Kind, Procedure: text(c.Procedure), Agents: each(c.Agents, explainedAgent)}
		}),
		Direct: each(e.Direct, explainedTool),
	}
}

func explainedAgent(a explain.Agent) *kediv1.Explanation_Agent {
	return &kediv1.Explanation_Agent{
		Name:         text(a.Name),
		LoadFirst:    each(a.LoadFirst, text),
		When:         each(a.When, text),
		Model:        explainedText(a.Model),
		Fallbacks:    each(a.Fallbacks, text),
		Instructions: each(a.Instructions, explainedText),
		Tools:        each(a.Tools, explainedTool),
		Subagents:    each(a.Subagents, explainedAgent),
		Unknowns:     each(a.Unknowns, explainedText),
	}
}

func explainedOrigin(o explain.Origin) *kediv1.Explanation_Origin {
	return &kediv1.Explanation_Origin{Holder: text(o.Holder), Position: position(o.Pos)}
}

func explainedText(t explain.Text) *kediv1.Explanation_Text {
	return &kediv1.Explanation_Text{Text: text(t.Text), Origin: explainedOrigin(t.Origin), Uncertain: t.Uncertain, Deferred: t.Deferred}
}

func explainedTool(t explain.Tool) *kediv1.Explanation_Tool {
	tool := &kediv1.Explanation_Tool{
		Name:        text(t.Name),
		Kind:        t.Kind,
		Owners:      each(t.Owners, text),
		LoadFirst:   each(t.LoadFirst, text),
		RiskMayRise: t.RiskMayRise,
		AlwaysAsk:   t.AlwaysAsk,
		Policies:    each(t.Policies, explainedPolicy),
		AtMost:      explainedPolicies[t.AtMost],
		Certain:     t.Certain,
	}
	if t.Risk != nil {
		tool.Risk = wireRisks[*t.Risk]
	}
	return tool
}

func explainedPolicy(r explain.Policy) *kediv1.Explanation_AppliedPolicy {
	applied := &kediv1.Explanation_AppliedPolicy{Decider: text(r.Decider), Origin: explainedOrigin(r.Origin), Ancestor: r.Ancestor}
	if r.Decider == "" {
		applied.Policy = explainedPolicies[r.Verdict]
	}
	return applied
}
