package approval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Rule is one of the operator's, as it bears on one call.
type Rule struct {
	Name, Description string
	// Verdict is Allow for a rule that only says who may answer.
	Verdict Verdict
	// Decider is the condition that whoever answers must meet, as the operator wrote it. Empty is none.
	Decider string
	// ApprovalTimeout is how long its ask stays open, or zero for the run's own time.
	ApprovalTimeout time.Duration
	// Problem says why the rule denies, if it was not written to. It quotes no arguments.
	Problem string
}

// Explain says in a sentence that the rule does something, such as "forbids it", and why.
func (r Rule) Explain(does string) string {
	text := fmt.Sprintf("the operator's rule %q %s", r.Name, does)
	if why := cmp.Or(r.Problem, r.Description); why != "" {
		text += ": " + why
	}
	return text
}

// A Ruling is what a ceiling says of a call.
type Ruling struct {
	Verdict Verdict
	// Rules are those that deny the call, or else those that bind a request about it.
	Rules []Rule
	// Unfit is set if the call has an Approver whom those rules would not let answer.
	Unfit bool
}

// And returns the laxest ruling that is as strict as both.
func (r Ruling) And(other Ruling) Ruling {
	both := Ruling{Verdict: min(r.Verdict, other.Verdict), Rules: slices.Concat(r.Rules, other.Rules), Unfit: r.Unfit || other.Unfit}
	if both.Verdict <= Deny {
		both.Rules = slices.DeleteFunc(both.Rules, func(rule Rule) bool { return rule.Verdict > Deny })
	}
	return both
}

// Reason says why a call may not run under r.
func (r Ruling) Reason() string {
	if len(r.Rules) == 0 {
		return "the call is beyond what this run is permitted"
	}
	reasons := make([]string, len(r.Rules))
	for i, rule := range r.Rules {
		reasons[i] = rule.Explain("forbids it")
	}
	return strings.Join(reasons, "; ")
}
