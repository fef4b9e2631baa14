package agent

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/types"
)

// attempt runs a tool's body until it succeeds or may not be tried again. It is the one owner of
// retries, wherever the tool lives. It calls charge before each attempt.
func (r *Runtime) attempt(tool *Tool, call Invocation, charge func() error) (json.RawMessage, error) {
	call.Runtime = r
	for call.Attempt = 1; ; call.Attempt++ {
		if err := r.Meter.Step(); err != nil {
			return nil, err
		}
		if err := charge(); err != nil {
			return nil, err
		}
		result, err := tool.Body.Call(call)
		switch {
		case err == nil || r.Tasks.Err() != nil:
			return result, err
		case errors.Is(err, effect.ErrTimeout):
			if err := tool.timedOut(call); err != nil {
				return nil, err
			}
		case fault.Has(err, fault.InvalidArguments):
			// Its client would only refuse the same arguments again. With no class, the model is told.
			return nil, fault.New(fault.ToolFailed, "%s", fault.From(err).Message)
		case call.Attempt > tool.Retries || !tool.retries(fault.From(err)):
			return nil, err
		}
	}
}

// timedOut returns nil if an attempt that got no answer may be sent again.
func (t *Tool) timedOut(call Invocation) error {
	harmless := call.Risk == approval.ReadOnly
	switch {
	case (harmless || t.Idempotent) && call.Attempt <= max(t.Retries, 1):
		return nil
	case harmless:
		return fault.New(fault.ToolFailed, "TimeoutError: the tool %q did not answer in time", t.Name).Raising("TimeoutError", "OSError")
	default:
		// The model must not hear of this: it would ask again, under a new ID.
		return fault.New(fault.OutcomeUnknown, "the call %s of the tool %q got no answer in time, and may or may not have taken effect", call.ID, t.Name)
	}
}

func (t *Tool) retries(f *fault.Error) bool {
	if f.Fatal() || f.Reason == fault.InvalidResult || f.Matches(budgetClass) {
		return false
	}
	if t.RetryOn == nil || slices.Contains(t.RetryOn, "Exception") {
		return len(f.Classes) == 0 || f.Matches("Exception")
	}
	return f.Matches(t.RetryOn...)
}

// CallDirectly calls a tool that is not the program's own from program code. No hook, budget or
// policy of the program's applies, but the ceilings do.
func (r *Runtime) CallDirectly(tool *Tool, arguments json.RawMessage) (json.RawMessage, error) {
	arguments, err := r.checkArguments(tool, arguments)
	if violations, ok := errors.AsType[types.Violations](err); ok {
		return nil, fault.New(fault.InvalidValue, "the arguments of %s are not valid: %v", tool.Name, violations).Raising("TypeError")
	}
	if err != nil {
		return nil, err
	}
	risk, err := tool.riskOf(arguments)
	if err != nil {
		return nil, err
	}
	id := r.Tasks.NewID()
	// A subagent's ancestors are ceilings too, or one of its procedures could call what they forbid.
	outcome, err := r.pass(id, tool, r.site().lineage.policies, approval.Request{Arguments: arguments, Risk: risk})
	if err != nil {
		return nil, err
	}
	if !outcome.Allowed {
		return nil, fault.New(fault.Denied, "%s", denial(tool, outcome)).Raising("PermissionError", "OSError")
	}
	return r.attempt(tool, Invocation{Input: outcome.Arguments, ID: id, Risk: outcome.Risk, Approver: outcome.Approver}, func() error { return nil })
}
