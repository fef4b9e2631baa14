package python

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/value"
)

// A function is a hook or an approval handler.
type function struct {
	b  *Backend
	op string
	fn value.Value
}

func (f function) Call(in agent.Invocation) (json.RawMessage, error) {
	return f.b.doJSON(f.op, f.fn, string(in.Input))
}

// references are the objects that a description refers to by position.
type references []value.Value

// get returns nil for a position that holds nothing, which the worker then fails to call.
func (r references) get(i int) value.Value {
	v, _ := at(r, i)
	return v
}

// describe has the worker describe v, into description.
func (b *Backend) describe(op string, v value.Value, description any) (references, error) {
	results, err := b.do(op, v)
	if err != nil {
		return nil, err
	}
	text, ok := references(results).get(0).(string)
	if !ok || json.Unmarshal([]byte(text), description) != nil {
		return nil, b.misanswered(op)
	}
	return results[1:], nil
}

// Usable returns the tool or the capability that v is, or neither.
func (b *Backend) Usable(v value.Value) (*agent.Tool, *agent.Capability, error) {
	return b.usable(v, 0)
}

func (b *Backend) usable(v value.Value, depth int) (*agent.Tool, *agent.Capability, error) {
	switch v := v.(type) {
	case backend.Function:
		tool, err := v.Tool()
		return tool, nil, err
	case *agent.Capability:
		return nil, v, nil
	case backend.Declaration:
		capability, err := v.Evaluate()
		return nil, capability, err
	case *handle:
		if b.tools[v] != nil || b.capabilities[v] != nil {
			return b.tools[v], b.capabilities[v], nil
		}
	default:
		return nil, nil, nil
	}

	results, err := b.do("usable", v)
	h, ok := references(results).get(1).(*handle)
	if !ok {
		return nil, nil, err
	}
	switch kind, _ := results[0].(string); {
	case b.tools[h] != nil || b.capabilities[h] != nil:
	case kind == "tool":
		b.tools[h], err = b.lowerTool(h)
	case kind == "capability":
		b.capabilities[h], err = b.lowerCapability(h, depth)
	}
	return b.tools[h], b.capabilities[h], err
}

func (b *Backend) lowerCapability(h *handle, depth int) (*agent.Capability, error) {
	if depth >= b.Meter.Nesting {
		return nil, fault.Limit("max-nesting", b.Meter.Nesting, "capabilities are nested too deeply")
	}
	var d struct {
		Name, Identity, Description, Instructions string
		Tools, Capabilities, Subagents            []int
		Servers                                   []effect.Server
		Policy                                    *policyDescription
		Requires                                  []string
		Defer                                     bool
		Hooks                                     []struct {
			Event   effect.HookPoint
			Handler int
		}
	}
	refs, err := b.describe("capability", h, &d)
	if err != nil {
		return nil, err
	}
	c := &agent.Capability{
		Name: d.Name, Identity: d.Identity, Description: d.Description, Instructions: d.Instructions,
		Servers: d.Servers, Policy: b.policy(d.Policy, refs), Requires: d.Requires, Defer: d.Defer,
	}
	for _, i := range slices.Concat(d.Tools, d.Capabilities) {
		switch tool, nested, err := b.usable(refs.get(i), depth+1); {
		case err != nil:
			return nil, err
		case tool != nil:
			c.Tools = append(c.Tools, tool)
		case nested != nil:
			c.Capabilities = append(c.Capabilities, nested)
		default:
			return nil, misfit(c, "tools", refs.get(i))
		}
	}
	for _, i := range d.Subagents {
		child, ok := refs.get(i).(*agent.Profile)
		if !ok {
			return nil, misfit(c, "subagents", refs.get(i))
		}
		c.Children = append(c.Children, child)
	}
	for _, hook := range d.Hooks {
		if hook.Event == effect.UserPromptSubmit {
			return nil, misfit(c, "hooks", refs.get(hook.Handler))
		}
		c.Hooks = append(c.Hooks, agent.Hook{Point: hook.Event, Handler: function{b, "run hook", refs.get(hook.Handler)}})
	}
	return c, nil
}

func misfit(c *agent.Capability, field string, v value.Value) error {
	what := fmt.Sprintf("capability %s: %s", fault.Clip(c.Name, maxName), field)
	return fault.New(fault.Program, "%s cannot hold this %s", what, value.TypeName(v)).Raising("TypeError")
}

type policyDescription struct {
	Verdict approval.Verdict
	Handler *int
}

func (b *Backend) policy(d *policyDescription, refs references) *approval.Policy {
	switch {
	case d == nil:
		return nil
	case d.Handler != nil:
		return &approval.Policy{Handler: agent.Handler(function{b, "run handler", refs.get(*d.Handler)})}
	default:
		return &approval.Policy{Verdict: d.Verdict}
	}
}

// Policy takes "allow", "deny", "ask", an ApprovalPolicy, or a callable as a handler.
func (b *Backend) Policy(v value.Value) (approval.Policy, error) {
	var d policyDescription
	if name, ok := v.(string); ok {
		if err := d.Verdict.UnmarshalText([]byte(fault.Clip(name, maxName))); err != nil {
			return approval.Policy{}, fault.New(fault.Program, "%v", err).Raising("ValueError")
		}
		return approval.Policy{Verdict: d.Verdict}, nil
	}
	refs, err := b.describe("policy", v, &d)
	if err != nil {
		return approval.Policy{}, err
	}
	return *b.policy(&d, refs), nil
}

// Hooks takes a callable, or a list of them.
func (b *Backend) Hooks(point effect.HookPoint, v value.Value) ([]agent.Callable, error) {
	handlers, err := b.do("hooks", string(point), v)
	hooks := make([]agent.Callable, len(handlers))
	for i, handler := range handlers {
		hooks[i] = function{b, "run hook", handler}
	}
	return hooks, err
}

// Returned implements backend.Lowerer.
func (b *Backend) Returned(call effect.ID, v value.Value) error {
	_, err := b.do("returned", string(call), v)
	return err
}

// Exception returns the name of v, or "" if it is not a subclass of Exception.
func (b *Backend) Exception(v value.Value) (string, error) {
	name, err := one[string](b, "exception", v)
	return fault.Clip(name, maxName), err
}
