package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/identity"
)

// A toolCall is one wish of the model's, on its way to a result.
type toolCall struct {
	*Call
	id        effect.ID
	offer     *Offer
	arguments json.RawMessage
	reason    string
	risk      approval.Risk
	approver  *identity.Identity
	// rewritten is set if a hook of the program's changed the arguments.
	rewritten bool
	// edited is set if an approver changed the arguments, and entered once the body has begun.
	edited, entered bool
	attempts        int
	elapsed         time.Duration
}

// run takes a tool call through its eight steps. It returns a *Correction for a problem that the
// model should hear of; any other error fails the call.
func (t *toolCall) run(offers []*Offer, name, arguments string, admit bool) (json.RawMessage, error) {
	if err := t.lookUp(offers, name); err != nil {
		return nil, err
	}
	if err := t.parse(arguments); err != nil {
		return nil, err
	}
	if err := t.preHooks(); err != nil {
		return nil, err
	}
	if err := t.classify(); err != nil {
		return nil, err
	}
	if err := t.approve(); err != nil {
		return nil, err
	}
	result, err := t.execute()
	if err != nil {
		return nil, err
	}
	admitted := result
	if admit {
		if admitted, err = t.admit(result); err != nil {
			return nil, t.resultFailed("admission", result, err)
		}
	}
	if err := t.postHooks(result); err != nil {
		return nil, t.resultFailed("post_hook", result, err)
	}
	return admitted, nil
}

func (t *toolCall) lookUp(offers []*Offer, name string) error {
	if i := slices.IndexFunc(offers, func(o *Offer) bool { return o.Name == name }); i >= 0 {
		t.offer = offers[i]
		return nil
	}
	names := make([]string, len(offers))
	for i, offer := range offers {
		names[i] = offer.Name
	}
	return Correctf("No tool named %.100q is on offer%s", name, cmp.Or(diag.Suggest(name, names), "."))
}

func (t *toolCall) parse(text string) error {
	arguments := json.RawMessage(text)
	if t.takesReason(t.offer.Tool) {
		arguments, t.reason = cutReason(arguments)
	}
	return t.validate(arguments, "The arguments are not valid")
}

func (t *toolCall) validate(arguments json.RawMessage, complaint string) (err error) {
	t.arguments, err = t.checkArguments(t.offer.Tool, arguments)
	if violations, ok := errors.AsType[types.Violations](err); ok {
		return Correctf("%s: %v", complaint, violations)
	}
	return err
}

func (t *toolCall) classify() (err error) {
	t.risk, err = t.offer.riskOf(t.arguments)
	return err
}

func (t *toolCall) approve() error {
	policies := slices.Clone(t.outer.lineage.policies)
	// A subagent with no policy of its own is bound by its ancestors' alone. Otherwise none is denial.
	if local := t.offer.LocalPolicy(&t.State); local != nil {
		policies = append(policies, *local)
	} else if len(policies) == 0 {
		policies = []approval.Policy{{Verdict: approval.Deny}}
	}
	outcome, err := t.pass(t.id, t.offer.Tool, policies, approval.Request{Arguments: t.arguments, Risk: t.risk, Reason: t.reason})
	if err != nil {
		return err
	}
	if !outcome.Allowed {
		return &Correction{Text: denial(t.offer.Tool, outcome), Denial: true}
	}
	t.arguments, t.risk, t.approver = outcome.Arguments, outcome.Risk, outcome.Approver
	// With a handler about, the edit may be the program's and not a person's.
	if outcome.Edited && slices.ContainsFunc(policies, func(p approval.Policy) bool { return p.Handler != nil }) {
		if err := t.confirm(); err != nil {
			return err
		}
	}
	t.edited = outcome.Edited
	return nil
}

func (t *toolCall) execute() (json.RawMessage, error) {
	if err := t.Tasks.Err(); err != nil {
		return nil, err
	}
	t.entered = true
	start := t.Tasks.Now()
	result, err := t.attempt(t.offer.Tool, Invocation{Input: t.arguments, ID: t.id, Risk: t.risk, Approver: t.approver}, func() error {
		if t.attempts++; t.offer.Uncharged {
			return nil
		}
		return t.State.charge(attempts)
	})
	t.elapsed = t.Tasks.Now().Sub(start)

	if nested, ok := errors.AsType[nestedFailure](err); ok {
		return nil, nested.cause
	}
	if correction, ok := errors.AsType[*Correction](err); ok {
		return nil, cmp.Or(t.failureHooks(fault.From(err)), error(correction))
	}
	if err == nil {
		return result, t.Meter.Value(len(result))
	}
	failure := fault.From(err)
	switch {
	case failure.Fatal() || t.Tasks.Err() != nil || failure.Matches(budgetClass):
		return nil, err
	case failure.Reason == fault.InvalidResult:
		return nil, t.resultFailed("validation", nil, err)
	}
	if err := t.failureHooks(failure); err != nil {
		return nil, err
	}
	if t.offer.Forgiving || isRecoverable(failure) {
		return nil, Correctf("The tool failed: %.600s", failure.Message)
	}
	return nil, failure
}

// isRecoverable reports whether a failure is of a kind that other arguments, or patience, may cure.
func isRecoverable(f *fault.Error) bool {
	return f.Matches("ValueError", "LookupError", "OSError") || f.Reason == fault.ToolFailed && len(f.Classes) == 0
}

func (t *toolCall) admit(result json.RawMessage) (_ json.RawMessage, err error) {
	for _, toolset := range t.toolsets {
		if toolset.Admit != nil {
			if result, err = toolset.Admit(t.offer.Tool, result); err != nil {
				return nil, err
			}
		}
	}
	return result, nil
}

func (t *toolCall) report(name string, err error) {
	outcome := effect.ToolOutcome{Call: t.ID, ToolCall: t.id, Tool: name, State: effect.ToolSucceeded}
	if correction, ok := errors.AsType[*Correction](err); ok {
		outcome.State, outcome.Detail = effect.ToolCorrected, correction.Text
		if correction.Denial {
			outcome.State = effect.ToolDenied
		}
	} else if err != nil {
		return // The failure of the call tells of it.
	}
	t.Tasks.Emit(outcome)
}
