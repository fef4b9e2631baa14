package runs

import (
	"time"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/identity"
)

type rulingRecord struct {
	Ceiling policyRecord `json:"ceiling,omitzero"`
	Rules   []ruleRecord `json:"rules,omitempty"`
	Unfit   bool         `json:"unfit,omitempty"`
}

func recordRuling(r approval.Ruling) rulingRecord {
	return rulingRecord{policyRecord{r.Verdict}, each(r.Rules, recordRule), r.Unfit}
}

func (r rulingRecord) ruling() approval.Ruling {
	return approval.Ruling{Verdict: r.Ceiling.Verdict, Rules: each(r.Rules, ruleRecord.rule), Unfit: r.Unfit}
}

type ruleRecord struct {
	Name            string        `json:"name"`
	Description     string        `json:"description,omitempty"`
	Verdict         policyRecord  `json:"verdict"`
	Decider         string        `json:"decider,omitempty"`
	ApprovalTimeout time.Duration `json:"approval_timeout,omitempty"`
	Problem         string        `json:"problem,omitempty"`
}

func recordRule(r approval.Rule) ruleRecord {
	return ruleRecord{r.Name, r.Description, policyRecord{r.Verdict}, r.Decider, r.ApprovalTimeout, r.Problem}
}

func (r ruleRecord) rule() approval.Rule {
	return approval.Rule{Name: r.Name, Description: r.Description, Verdict: r.Verdict.Verdict, Decider: r.Decider, ApprovalTimeout: r.ApprovalTimeout, Problem: r.Problem}
}

type sourceRecord struct {
	Remote   bool           `json:"remote,omitempty"`
	Toolset  string         `json:"toolset,omitempty"`
	Server   string         `json:"server,omitempty"`
	Declared *approval.Risk `json:"declared,omitempty"`
}

// A personRecord is what rules may ask of someone who has answered a request.
type personRecord struct {
	Name      string          `json:"name"`
	Roles     []identity.Role `json:"roles,omitempty"`
	Groups    []string        `json:"groups,omitempty"`
	Anonymous bool            `json:"anonymous,omitempty"`
}

func recordPerson(who *identity.Identity) *personRecord {
	if who == nil {
		return nil
	}
	return &personRecord{who.Name, who.Roles, who.Groups, who.Anonymous}
}

func (r *personRecord) person() *identity.Identity {
	if r == nil {
		return nil
	}
	return &identity.Identity{Name: r.Name, Roles: r.Roles, Groups: r.Groups, Anonymous: r.Anonymous}
}
