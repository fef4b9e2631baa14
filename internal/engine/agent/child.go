package agent

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/engine/task"
)

// A Subagent is a child's own configuration, under all that its ancestors impose.
type Subagent struct {
	State   State
	runtime *Runtime
	lineage lineage
}

// Child returns the subagent of that name, if s permits it with no capability having to be loaded.
func (s *State) Child(name string, meter *limits.Meter) (*Child, error) {
	roster, err := NewRoster(s, meter, nil)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, child := range roster.Children {
		if child.Name != name {
			names = append(names, child.Name)
			continue
		}
		if unloaded := (&Call{loader: newLoader(s, loads{})}); !unloaded.Available(&child.Grant) {
			return nil, fault.New(fault.Program, "the subagent %s belongs to a deferred capability, which only a model can load", name).Raising("ValueError")
		}
		return child, nil
	}
	return nil, fault.New(fault.Program, "no profile or capability in use permits the subagent %s%s", name, diag.Suggest(name, names)).Raising("ValueError")
}

// NewSubagent evaluates the profile of a child of the agent whose state is parent.
func (r *Runtime) NewSubagent(parent *State, child *Child) (*Subagent, error) {
	s := &Subagent{runtime: r, lineage: r.site().lineage.descend(parent, child)}
	s.State.Model = cmp.Or(r.Model, parent.Model)
	s.State.budgets = slices.DeleteFunc(slices.Clone(parent.budgets), func(b *Budget) bool { return b.private })

	defer r.descend(s.lineage)()
	defer r.Enter(&s.State)()
	if err := s.State.UseProfile(child.Profile); err != nil {
		return nil, err
	}
	if err := s.State.Charge(r.Meter); err != nil {
		return nil, err
	}
	s.State.AddBudget(allowance(r.Meter.Subagents))
	s.State.History.Enabled = true // For a continuation. A child's conversation is its alone.
	return s, cmp.Or(s.State.narrow(parent, "cwd", narrowDir), s.State.narrow(parent, "sandbox", narrowSandbox))
}

// Call gives s a task as the next turn of its conversation, and returns the text of its answer.
func (s *Subagent) Call(conversation *Conversation, prompt Prompt) (string, error) {
	r := s.runtime
	inner := *r.site()
	inner.lineage, inner.conversation, inner.slots = s.lineage, conversation, task.NewSemaphore(1)
	inner.lineage.conversation = conversation
	defer r.sites.Set(r.Tasks, &inner)()
	return r.Call(s.State, func() (Prompt, error) { return prompt, nil })
}

// Subagent identifies, by its conversation, the subagent that the current task works for.
// It returns nil for the program's own agent.
func (r *Runtime) Subagent() *Conversation { return r.site().lineage.conversation }

// descend puts the current task under a lineage until leave is called.
func (r *Runtime) descend(l lineage) (leave func()) {
	s := *r.site()
	s.lineage = l
	return r.sites.Set(r.Tasks, &s)
}

// descend returns the lineage of a child, given that of its parent.
func (l lineage) descend(parent *State, child *Child) lineage {
	ceilings := []approval.Policy{*cmp.Or(parent.Policy, &approval.Policy{Verdict: approval.Deny})}
	if owners := policyOf(child.Decider); owners != nil {
		ceilings = append(ceilings, *owners)
	}
	for i, policy := range ceilings {
		// A handler acts for the agent that has it. Under the child, its own calls would be put to itself.
		if h, ok := policy.Handler.(handler); ok {
			h.owner = &l
			ceilings[i].Handler = h
		}
	}
	enforced := slices.DeleteFunc(l.without(parent.hooks), func(h Hook) bool { return !h.Enforced && !h.Client })
	return lineage{agent: child.Name, policies: slices.Concat(l.policies, ceilings), hooks: slices.Concat(l.hooks, enforced)}
}

// without returns a copy of hooks less those that l enforces. A procedure that a child calls may
// have them from its definition too, and they are to run once.
func (l lineage) without(hooks []Hook) []Hook {
	return slices.DeleteFunc(slices.Clone(hooks), func(h Hook) bool { return slices.Contains(l.hooks, h) })
}

// allowance is what one task of a subagent may use. It leaves out what the task's procedures and children do.
func allowance(a limits.Subagents) *Budget {
	return &Budget{
		Requests: &a.Requests, Attempts: &a.ToolCalls, tokenLimit: a.Tokens, private: true,
		Exceeded: func(dimension string, limit int) *fault.Error {
			bound := map[string]struct{ flag, unit string }{
				"request_limit":      {"max-subagent-requests", "model requests"},
				"tool_attempt_limit": {"max-subagent-tool-calls", "tool calls"},
				"token_limit":        {"max-subagent-tokens", "tokens"},
			}[dimension]
			return fault.New(fault.Program, "it needed more than the %d %s that a subagent may use", limit, bound.unit).Past(bound.flag)
		},
	}
}

// chargeTokens counts a reply against the budgets of s that limit tokens.
func (s *State) chargeTokens(usage *model.Usage) error {
	for _, b := range s.budgets {
		if b.tokenLimit == 0 || usage == nil {
			continue
		}
		if b.tokens += usage.Input + usage.Output; b.tokens > b.tokenLimit {
			return b.Exceeded("token_limit", int(b.tokenLimit)).Raising(budgetClass)
		}
	}
	return nil
}

// narrow holds a setting of a child's within its parent's, which it takes if it has none.
func (s *State) narrow(parent *State, key string, within func(outer, inner string) (string, bool)) error {
	var outer, inner string
	if _ = json.Unmarshal(parent.settings[key], &outer); outer == "" {
		return nil
	}
	_ = json.Unmarshal(s.settings[key], &inner) // What is not a string sets nothing.
	narrowed, ok := outer, true
	if inner != "" {
		narrowed, ok = within(outer, inner)
	}
	if !ok {
		return fault.New(fault.Denied, "the subagent %s cannot widen its parent's %s from %.200q to %.200q", s.Profile, key, outer, inner).Raising("PermissionError", "OSError")
	}
	data, _ := json.Marshal(narrowed)
	return s.Set(key, data)
}

func narrowDir(outer, inner string) (string, bool) {
	if !path.IsAbs(inner) {
		relative := path.Clean(inner)
		return path.Join(outer, relative), !strings.HasPrefix(relative+"/", "../")
	}
	inner = path.Clean(inner)
	return inner, strings.HasPrefix(inner+"/", strings.TrimSuffix(path.Clean(outer), "/")+"/")
}

func narrowSandbox(outer, inner string) (string, bool) {
	widening := []string{"read-only", "workspace-write", "danger-full-access"}
	i := slices.Index(widening, inner)
	return inner, i >= 0 && i <= slices.Index(widening, outer)
}

// target returns the subagent that t is directed at, if any.
func (t *toolCall) target() *Child {
	if t.offer.Target == nil {
		return nil
	}
	return t.offer.Target(t.arguments)
}

// ownersHooks returns the hooks of the capabilities that own the tool or its target.
func (t *toolCall) ownersHooks() []Hook {
	if child := t.target(); child != nil {
		return child.hooks()
	}
	return t.offer.hooks()
}

// targetHooks runs the pre_tool_use hooks of the capabilities that own the target. They go last,
// since an earlier hook may have changed the target.
func (t *toolCall) targetHooks() error {
	child := t.target()
	if child == nil {
		return nil
	}
	if err := t.decide(t.applicable(effect.PreToolUse, child.hooks())); err != nil {
		return err
	}
	if t.target() != child {
		return Correctf("A hook of the subagent %s turned the call to another, which it may not do.", child.Name)
	}
	return nil
}
