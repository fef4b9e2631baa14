// Package rules is the operator's say over every run: which calls may be made, who may approve them,
// and who may host a toolset. Its conditions are CEL, and one that fails denies.
package rules

import (
	"cmp"
	"slices"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/identity"
)

// anyToolset names the entry that fills in what a toolset's own leaves out.
const anyToolset = "*"

// anyApprover is the decider of an ask that names none. Without it a runner would answer for itself.
const anyApprover = "'approver' in decider.roles"

// A Set is the rules of one file. It is safe for concurrent use.
type Set struct {
	// calls and approvals are in the order of their names.
	calls, approvals []rule
	// fallback holds for a call that none of calls matches.
	fallback approval.Rule
	// callers and hosts hold the rules of toolsets, by toolset. Such a rule denies unless it matches.
	callers, hosts map[string]rule
}

type rule struct {
	approval.Rule
	// when is nil if the rule matches everything.
	when *condition
}

// A Run is what rules know of the run in which a call is made.
type Run struct {
	Caller identity.Identity
	// Program is empty unless the run is of a stored one.
	Program   string
	Subject   string
	Labels    map[string]string
	Ephemeral bool
}

// Over returns s as the ceiling of a run.
func (s *Set) Over(run Run) approval.Ceiling { return ceiling{s, run} }

type ceiling struct {
	*Set
	run Run
}

// Limit implements approval.Ceiling.
func (c ceiling) Limit(request approval.Request) approval.Ruling {
	facts := callFacts(c.run, request)
	rules := matching(c.approvals, facts)
	// A program can call its own tools without passing the gate, so a verdict on those would mislead.
	if request.Remote {
		rules = append(c.verdicts(request.Toolset, facts), rules...)
	}
	ruling := approval.Ruling{Verdict: approval.Allow}
	for _, r := range rules {
		if r.Verdict == approval.Ask && c.run.Ephemeral {
			r.Verdict, r.Problem = approval.Deny, "it needs an approval on record, which an ephemeral run cannot have"
		}
		ruling = ruling.And(approval.Ruling{Verdict: r.Verdict, Rules: []approval.Rule{r}})
	}
	if request.Approver != nil {
		ruling.Unfit = refusal(ruling.Rules, facts, *request.Approver) != nil
	}
	return ruling
}

// verdicts returns the rules that ask about a call, or deny it.
func (s *Set) verdicts(toolset string, facts facts) []approval.Rule {
	rules := matching(s.calls, facts)
	if len(rules) == 0 {
		rules = append(rules, s.fallback)
	}
	if toolset != "" {
		if refusing, refused := guard(s.callers, toolset, facts); refused {
			rules = append(rules, refusing)
		}
	}
	return slices.DeleteFunc(rules, func(r approval.Rule) bool { return r.Verdict == approval.Allow })
}

// matching returns the rules that match, and as denials those that fail.
func matching(rules []rule, facts facts) (matched []approval.Rule) {
	for _, r := range rules {
		matches, problem := r.when.holds(facts)
		if problem != "" {
			r.Verdict, r.Problem = approval.Deny, problem
		}
		if matches || problem != "" {
			matched = append(matched, r.Rule)
		}
	}
	return matched
}

// guard applies a toolset's rule.
func guard(rules map[string]rule, toolset string, facts facts) (_ approval.Rule, refused bool) {
	r := cmp.Or(rules[toolset], rules[anyToolset])
	permitted, problem := r.when.holds(facts)
	r.Problem = problem
	return r.Rule, !permitted
}

// A Refusal is a rule that does not let someone do what they ask.
type Refusal struct {
	Rule approval.Rule
	deed string
}

func (r *Refusal) Error() string { return r.Rule.Explain("does not let " + r.deed) }

// CheckHost returns a *Refusal unless host may serve a toolset. A nil Set refuses no one.
func (s *Set) CheckHost(host identity.Identity, toolset string) error {
	if s == nil {
		return nil
	}
	if refusing, refused := guard(s.hosts, toolset, hostFacts(host, toolset)); refused {
		return &Refusal{refusing, host.Name + " host " + toolset}
	}
	return nil
}

// CheckDecider returns a *Refusal unless decider may answer a request. The request's own Rules bind
// it for good, each as s has it today: so a corrected decider frees a request that no one could
// answer, and a rule that has gone opens it to no one new. s may be nil.
func (s *Set) CheckDecider(run Run, request approval.Request, decider identity.Identity) error {
	if len(request.Rules) == 0 {
		return nil
	}
	binding := slices.Clone(request.Rules)
	if s != nil {
		for _, today := range slices.Concat(s.calls, s.approvals) {
			if i := slices.IndexFunc(binding, func(r approval.Rule) bool { return r.Name == today.Name }); i >= 0 && today.Decider != "" {
				binding[i] = today.Rule
			}
		}
	}
	return refusal(binding, callFacts(run, request), decider)
}

// Len returns the number of rules.
func (s *Set) Len() int { return len(s.calls) + len(s.approvals) + len(s.callers) + len(s.hosts) }

// NamesDeciders reports whether any rule must know who answers a request.
func (s *Set) NamesDeciders() bool {
	return slices.ContainsFunc(slices.Concat(s.calls, s.approvals), func(r rule) bool { return r.Decider != "" && r.Decider != anyApprover })
}

func refusal(rules []approval.Rule, facts facts, decider identity.Identity) error {
	facts.add("decider", decider)
	for _, r := range rules {
		if r.Decider == "" {
			continue
		}
		var permitted bool
		if c, err := compileDecider(r.Decider); err != nil {
			r.Problem = "this release of kedid cannot compile it"
		} else {
			permitted, r.Problem = c.holds(facts)
		}
		// Someone without a name would differ from every caller.
		if !permitted || nameOf(decider) == "" {
			return &Refusal{r, nameOf(decider) + " answer this request"}
		}
	}
	return nil
}
