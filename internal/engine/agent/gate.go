package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/types"
)

// pass takes a call of tool through the gate, under the run's ceilings and the given policies.
func (r *Runtime) pass(call effect.ID, tool *Tool, policies []approval.Policy, request approval.Request) (approval.Outcome, error) {
	request.Tool, request.Description, request.Agent = tool.Name, tool.Description, r.site().lineage.agent
	request.Source = tool.Source
	var id effect.ID
	gate := approval.Gate{
		Ceilings: approval.Ceilings{upheld{r, tool}},
		Policies: slices.Clone(policies),
		Examine:  func(edit json.RawMessage) (json.RawMessage, approval.Risk, error) { return r.examine(tool, edit) },
		Ask: func(request approval.Request, refused *approval.EditError) (approval.Decision, error) {
			if err := r.Meter.Step(); err != nil {
				return approval.Decision{}, err
			}
			ask := &effect.Approval{ToolCall: call, Request: request, Parameters: tool.Parameters}
			if refused == nil {
				id = r.Tasks.NewID()
			} else {
				ask.EditError = refused.Message
			}
			ask.ID = id
			defer r.stopClocks()()
			done, err := r.Tasks.Do(ask)
			return done.Decision, err
		},
	}
	for i, policy := range gate.Policies {
		if h, ok := policy.Handler.(handler); ok {
			h.runtime = r
			gate.Policies[i].Handler = h
		}
	}

	outcome, err := gate.Pass(request)
	if outcome.Forbidden != nil {
		r.Tasks.Emit(effect.Forbidden{ID: r.Tasks.NewID(), ToolCall: call, Request: *outcome.Forbidden})
	}
	if refused, ok := errors.AsType[*approval.EditError](err); ok {
		return outcome, fault.New(fault.InvalidValue, "an approval handler's edit does not fit the tool %q: %v", tool.Name, refused)
	}
	return outcome, err
}

func (r *Runtime) examine(t *Tool, edit json.RawMessage) (json.RawMessage, approval.Risk, error) {
	arguments, err := r.checkArguments(t, edit)
	if violations, ok := errors.AsType[types.Violations](err); ok {
		err = &approval.EditError{Message: violations.Error()}
	}
	// An edit that is too deep or too large is refused like any other, and does not end the run.
	if f, ok := errors.AsType[*fault.Error](err); ok && (f.Limit == "max-nesting" || f.Limit == "max-value-bytes") {
		err = &approval.EditError{Message: f.Message}
	}
	if err != nil {
		return nil, 0, err
	}
	risk, err := t.riskOf(arguments)
	return arguments, risk, err
}

func (t *Tool) riskOf(arguments json.RawMessage) (approval.Risk, error) {
	if t.Classify == nil {
		return t.Risk, nil
	}
	risk, err := t.Classify(arguments)
	return max(risk, t.Risk), err
}

func denial(tool *Tool, outcome approval.Outcome) string {
	return fmt.Sprintf("The call of %s was denied: %s", tool.Name, cmp.Or(outcome.Reason, "no reason was given"))
}

// Handler makes program code an approval handler. It takes a HandlerRequest and gives a HandlerDecision.
func Handler(c Callable) approval.Handler { return handler{code: c} }

// A handler gets its runtime only at the gate, so that those with the same code are equal until then.
type handler struct {
	code    Callable
	runtime *Runtime
	// owner, if set, is the lineage of the ancestor whose policy this is.
	owner *lineage
}

func (h handler) Decide(r approval.Request) (approval.Decision, error) {
	if h.owner != nil {
		defer h.runtime.descend(*h.owner)()
	}
	state := h.runtime.site().state
	var decision HandlerDecision
	err := h.runtime.handle(h.code, HandlerRequest{
		Tool: r.Tool, Description: r.Description, Arguments: r.Arguments, Risk: r.Risk,
		Reason: r.Reason, ReasonsEnabled: state.toolReasons(), Adapter: state.Adapter(),
	}, &decision)
	switch {
	case err != nil:
		return approval.Decision{}, err
	case decision.Action == "allow" || decision.Action == "deny":
		return approval.Decision{Allow: decision.Action == "allow", Reason: decision.Reason}, nil
	case decision.Action == "edit" && decision.Arguments != nil:
		return approval.Decision{Allow: true, Edit: decision.Arguments, Reason: decision.Reason}, nil
	default:
		return approval.Decision{}, fault.New(fault.Program, "an approval handler must allow, edit or deny the call of %q", r.Tool)
	}
}

// handle runs a hook or a handler. The model calls that it makes set off no hooks.
func (r *Runtime) handle(code Callable, input, output any) error {
	data, err := json.Marshal(input)
	if err != nil {
		return err
	}
	s := *r.site()
	s.handling = true
	defer r.sites.Set(r.Tasks, &s)()

	if data, err = code.Call(Invocation{Runtime: r, Input: data}); err != nil {
		return err
	}
	return json.Unmarshal(data, output)
}
