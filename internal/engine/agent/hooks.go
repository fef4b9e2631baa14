package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
)

// hooksAt lists the hooks for a point in the order they run: the ancestors', the agent's, and then
// those of the capabilities that own the tool.
func (c *Call) hooksAt(point effect.HookPoint, owned []Hook) []Hook {
	lineage := c.outer.lineage
	return c.applicable(point, slices.Concat(lineage.hooks, lineage.without(c.State.hooks), owned))
}

// applicable drops from hooks those that do not run at a point of this call.
func (c *Call) applicable(point effect.HookPoint, hooks []Hook) []Hook {
	return slices.DeleteFunc(hooks, func(h Hook) bool {
		// A program must not escape the client's hooks by making its calls from a handler.
		return h.Point != point || c.outer.handling && !h.Client
	})
}

// runHook gives one hook an event, and returns its decision if that is one of those allowed.
func (c *Call) runHook(hook Hook, event effect.HookEvent) (effect.HookDecision, error) {
	c.hookEvents++
	event.Point, event.Sequence = hook.Point, c.hookEvents
	event.Call, event.Parent = c.ID, c.parent()
	event.Agent, event.Profile, event.Adapter = c.outer.lineage.agent, c.State.Profile, c.State.Adapter()

	var decision effect.HookDecision
	if err := cmp.Or(c.Meter.Step(), c.Tasks.Err()); err != nil {
		return decision, err
	}
	if err := c.handle(hook.Handler, event, &decision); err != nil {
		return decision, err
	}
	decides := hook.Point == effect.UserPromptSubmit || hook.Point == effect.PreToolUse
	if decision.Action == "continue" || decides && (decision.Action == "edit" || decision.Action == "deny") {
		return decision, nil
	}
	return decision, fault.New(fault.Program, "a %s hook cannot answer %q", hook.Point, decision.Action)
}

// clientsOf returns those of hooks that the client hosts.
func clientsOf(hooks []Hook) []Hook { return without(hooks, func(h Hook) bool { return !h.Client }) }

// promptHooks returns the prompt as the hooks have edited it. If the program's changed it, the
// client's see it again, or a program could get any prompt past them.
func (c *Call) promptHooks(prompt string) (string, error) {
	rewritten := false
	chain := func(hooks []Hook) error {
		for _, hook := range hooks {
			decision, err := c.runHook(hook, effect.HookEvent{Content: prompt})
			switch {
			case err != nil:
				return err
			case decision.Action == "deny":
				return fault.New(fault.Denied, "a hook denied the prompt: %s", decision.Reason)
			case decision.Action == "edit" && decision.Content != prompt:
				prompt, rewritten = decision.Content, rewritten || !hook.Client
			}
		}
		return nil
	}
	hooks := c.hooksAt(effect.UserPromptSubmit, nil)
	err := chain(hooks)
	if err == nil && rewritten {
		err = chain(clientsOf(hooks))
	}
	return prompt, err
}

func (t *toolCall) event() effect.HookEvent {
	origin := "kedi"
	if t.offer.MCP {
		origin = "mcp"
	}
	return effect.HookEvent{
		Tool: t.offer.Name, ToolCall: t.id, Origin: origin, Description: t.offer.Description,
		Arguments: t.arguments, Attempt: t.attempts, Seconds: t.elapsed.Seconds(),
	}
}

func (t *toolCall) preHooks() error {
	if err := t.decide(t.hooksAt(effect.PreToolUse, t.offer.hooks())); err != nil {
		return err
	}
	if err := t.targetHooks(); err != nil || !t.rewritten {
		return err
	}
	return t.confirm()
}

// confirm shows the client's hooks the arguments that the program has changed behind them. They
// can now only let the call go on as it is, since the program would not have seen a further edit.
func (t *toolCall) confirm() error {
	arguments := t.arguments
	if err := t.decide(clientsOf(t.hooksAt(effect.PreToolUse, t.ownersHooks()))); err != nil {
		return err
	}
	if !bytes.Equal(t.arguments, arguments) {
		return Correctf("A hook stopped the call of %s: it does not accept the arguments as they were edited.", t.offer.Name)
	}
	return nil
}

// decide puts t to pre_tool_use hooks, each of which sees the last one's edit.
func (t *toolCall) decide(hooks []Hook) error {
	for _, hook := range hooks {
		decision, err := t.runHook(hook, t.event())
		switch {
		case err != nil:
			return err
		case decision.Action == "deny":
			return Correctf("A hook stopped the call of %s: %s", t.offer.Name, decision.Reason)
		case decision.Action == "edit":
			before := t.arguments
			if err := t.validate(decision.Arguments, "A hook changed the arguments, and they are no longer valid"); err != nil {
				return err
			}
			t.rewritten = t.rewritten || !hook.Client && !bytes.Equal(before, t.arguments)
		}
	}
	return nil
}

func (t *toolCall) postHooks(result json.RawMessage) error {
	event := t.event()
	event.Result = result
	return t.notify(effect.PostToolUse, event)
}

func (t *toolCall) failureHooks(failure *fault.Error) error {
	return t.notify(effect.PostToolUseFailure, t.failureEvent(failure))
}

// resultFailed tells the hooks that the body ran but its result was lost, and returns the cause.
func (t *toolCall) resultFailed(stage string, result json.RawMessage, cause error) error {
	event := t.failureEvent(fault.From(cause))
	event.Stage, event.Result = stage, result
	err := t.notify(effect.PostToolResultFailure, event)
	if _, told := errors.AsType[*Correction](cause); told && err != nil {
		return err
	}
	return cause
}

func (t *toolCall) failureEvent(failure *fault.Error) effect.HookEvent {
	event := t.event()
	event.ErrorType, event.ErrorMessage = "Exception", failure.Detail()
	if len(failure.Classes) > 0 {
		event.ErrorType = failure.Classes[0]
	}
	return event
}

func (t *toolCall) notify(point effect.HookPoint, event effect.HookEvent) error {
	for _, hook := range t.hooksAt(point, t.ownersHooks()) {
		if _, err := t.runHook(hook, event); err != nil {
			return err
		}
	}
	return nil
}
