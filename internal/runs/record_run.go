package runs

import (
	"fmt"
	"time"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/telemetry"
)

// A specRecord is all that a run depends on, besides its program, its conversation and its journal.
type specRecord struct {
	SourceSize   int             `json:"source_size"`
	Tests        bool            `json:"tests,omitempty"`
	Arguments    string          `json:"arguments,omitempty"`
	Model        string          `json:"model,omitempty"`
	DefaultModel string          `json:"default_model,omitempty"`
	Policy       *policyRecord   `json:"policy,omitempty"`
	Ceilings     []ceilingRecord `json:"ceilings,omitempty"`

	Start    time.Time     `json:"start"`
	Seed     uint64        `json:"seed,string"`
	Limits   limits.Limits `json:"limits"`
	Parallel int           `json:"parallel"`

	Timeout         time.Duration `json:"timeout,omitempty"`
	ApprovalTimeout time.Duration `json:"approval_timeout,omitempty"`
	Deltas          bool          `json:"deltas,omitempty"`
	NoCaller        bool          `json:"no_caller,omitempty"`
	Trace           traceRecord   `json:"trace,omitzero"`
}

type traceRecord struct {
	Parent string `json:"parent,omitempty"`
	State  string `json:"state,omitempty"`
	Own    string `json:"own,omitempty"`
}

type ceilingRecord struct {
	Mutating  policyRecord            `json:"mutating"`
	Sensitive policyRecord            `json:"sensitive"`
	Tools     map[string]policyRecord `json:"tools,omitempty"`
}

// recordSpec records what the caller gave.
func recordSpec(s Spec) (specRecord, error) {
	r := specRecord{
		SourceSize: s.Source.Size, Tests: s.Input.Tests, Arguments: string(s.Input.Arguments), Model: s.Input.Model,
		Timeout: s.Timeout, ApprovalTimeout: s.ApprovalTimeout, Deltas: s.Deltas, Trace: traceRecord(s.Trace),
	}
	if policy := s.Input.Approval; policy != nil {
		r.Policy = &policyRecord{policy.Verdict}
	}
	for _, ceiling := range s.Input.Ceilings {
		c, ok := ceiling.(approval.CallerCeiling)
		if !ok {
			return r, fmt.Errorf("a %T cannot be stored", ceiling)
		}
		tools := map[string]policyRecord{}
		for tool, verdict := range c.Tools {
			tools[tool] = policyRecord{verdict}
		}
		r.Ceilings = append(r.Ceilings, ceilingRecord{policyRecord{c.Mutating}, policyRecord{c.Sensitive}, tools})
	}
	return r, nil
}

func (r *specRecord) spec(query string) Spec {
	input := engine.Input{
		Query: query, Tests: r.Tests, Arguments: raw(r.Arguments), Model: r.Model,
		Start: r.Start, Seed: r.Seed, Limits: r.Limits, Parallel: r.Parallel,
	}
	if r.Policy != nil {
		input.Approval = &approval.Policy{Verdict: r.Policy.Verdict}
	}
	for _, c := range r.Ceilings {
		tools := map[string]approval.Verdict{}
		for tool, policy := range c.Tools {
			tools[tool] = policy.Verdict
		}
		input.Ceilings = append(input.Ceilings, approval.CallerCeiling{Mutating: c.Mutating.Verdict, Sensitive: c.Sensitive.Verdict, Tools: tools})
	}
	return Spec{Input: input, Timeout: r.Timeout, ApprovalTimeout: r.ApprovalTimeout, Deltas: r.Deltas, Trace: telemetry.Trace(r.Trace)}
}

// A progressRecord is rewritten by every commit. The store knows it as the run's usage.
type progressRecord struct {
	Usage usageRecord `json:"usage"`
	// Emitted counts the program's events since the journal's last entry.
	Emitted int `json:"emitted,omitempty"`
}

type usageRecord struct {
	Requests int64 `json:"requests"`
	tokensRecord
}

func recordUsage(u Usage) usageRecord { return usageRecord{u.Requests, tokensRecord(u.Usage)} }
func (u usageRecord) usage() Usage    { return Usage{u.Requests, model.Usage(u.tokensRecord)} }

// An outcomeRecord is how a run ended: with Fault, or else with Value.
type outcomeRecord struct {
	Value string       `json:"value,omitempty"`
	Fault *faultRecord `json:"fault,omitempty"`
	Usage usageRecord  `json:"usage"`
}

// body returns a Result or a Failure.
func (r *outcomeRecord) body() any {
	if r.Fault != nil {
		return Failure{Err: r.Fault.fault(), Usage: r.Usage.usage()}
	}
	return Result{Value: raw(r.Value), Usage: r.Usage.usage()}
}

// A waitRecord is the payload of a wait.
type waitRecord struct {
	Fingerprint string `json:"fingerprint"`
	Source      string `json:"source,omitempty"`
	// Call is the call that the wait is part of, if the run is traced.
	Call effect.ID `json:"call,omitempty"`
	// Caller names who started the run, for a call that a toolset's host serves.
	Caller string `json:"caller,omitempty"`
	// Request is set for a request to a client, and Sequence is that of the event which tells of it.
	Request  *eventRecord `json:"request,omitempty"`
	Sequence int64        `json:"sequence,omitempty"`
}
