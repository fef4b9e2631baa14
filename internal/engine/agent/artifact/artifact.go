// Package artifact keeps large values out of a model's context. The model gets a reference in place
// of each, and tools with which to read as much of it as it needs.
package artifact

import (
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/script"
)

const guidance = "A large result is stored as an artifact, and you get a reference to it. Its tool has run, so do not call it again. " +
	"Read the part that you need, and do not guess at what the preview leaves out."

// A Provider keeps the artifacts of one run, and gives calls their tools. The program's own agent
// and each subagent have a store to themselves, so that none can read what another was given.
type Provider struct {
	runtime *agent.Runtime
	scripts *script.Engine
	stores  map[*agent.Conversation]*store
}

// New returns the Provider of a run. If scripts is nil, models cannot run code over its artifacts.
func New(runtime *agent.Runtime, scripts *script.Engine) *Provider {
	return &Provider{runtime: runtime, scripts: scripts, stores: map[*agent.Conversation]*store{}}
}

// current returns the store of the agent that the current task works for.
func (k *Provider) current() *store {
	owner := k.runtime.Subagent()
	if k.stores[owner] == nil {
		k.stores[owner] = &store{runtime: k.runtime, scripts: k.scripts}
	}
	return k.stores[owner]
}

// A view is the store under the policy of one call.
type view struct {
	*store
	*policy
	toolset agent.Toolset
	// tools is nil until they are first offered. They then stay, since the conversation may mention them.
	tools []*agent.Offer
}

// Open implements agent.Provider.
func (k *Provider) Open(c *agent.Call) (*agent.Toolset, error) {
	p, err := readPolicy(c.State.Options("artifacts"))
	if err != nil {
		return nil, err
	}
	v := &view{store: k.current(), policy: p}
	v.toolset.Admit = v.admit
	if !p.enabled {
		return &v.toolset, nil
	}
	for _, offer := range c.Roster.Tools {
		if isOwn(offer.Name) { // The loop would object only once there was an artifact.
			return nil, fault.New(fault.Program, `a tool cannot be named %q unless "> artifacts:" is disabled`, offer.Name)
		}
	}
	v.toolset.Offer = v.offer
	if p.configured && len(c.Roster.Tools)+len(c.Roster.Children) > 0 {
		v.toolset.Guidance = guidance
	}
	return &v.toolset, nil
}

// offer adds the tools once there is an artifact, as most runs never have one. A program that expects
// some gets them from the start, so that their arrival does not spoil a provider's cache.
func (v *view) offer(tools []*agent.Offer) []*agent.Offer {
	if v.tools == nil {
		if v.expire(); len(v.live) > 0 || v.configured && len(tools) > 0 {
			v.tools = v.newTools()
		}
	}
	return append(tools, v.tools...)
}

func (v *view) admit(tool *agent.Tool, result json.RawMessage) (json.RawMessage, error) {
	storable := v.enabled && !slices.Contains(v.excluded, tool.Name)
	threshold := maxInline + 1
	if storable && !tool.Inline {
		threshold = v.threshold
	}
	if len(result) < threshold { // No payload is larger than its JSON.
		return result, nil
	}
	content, err := newPayload(result)
	switch {
	case err != nil:
		return nil, fault.New(fault.InvalidResult, "the result of %s is not JSON: %v", tool.Name, err)
	case len(content.text) < threshold:
		return agent.Marshal(content.value())
	case !storable:
		return nil, fault.New(fault.InvalidResult, "the result of %s is %d bytes: a model may be given %d, and artifacts are off for this tool",
			tool.Name, len(content.text), maxInline)
	}
	from := origin{kind: "tool_call_result", source: tool.Name, sensitive: tool.Risk == approval.Sensitive}
	if tool.Name == codeSpec.Name {
		from.kind = "artifact_code_result"
	}
	a, err := v.add(v.policy, content, from)
	if err != nil {
		return nil, err
	}
	return agent.Marshal(a.reference(v.policy))
}

// Threshold returns the size from which a capture is stored, under the keys of `> artifacts:`.
func (*Provider) Threshold(options agent.Options) int {
	if p, err := readPolicy(options); err == nil && p.enabled { // The call will report an error.
		return p.threshold
	}
	return math.MaxInt
}

// Keep stores a capture, and returns the reference that takes its place in a prompt. That is empty
// if the capture is small or there is no room, since the program has the value in any case.
func (k *Provider) Keep(options agent.Options, capture json.RawMessage) (string, error) {
	p, err := readPolicy(options)
	if err != nil {
		return "", err
	}
	content, err := newPayload(capture)
	if err != nil || len(content.text) < p.threshold {
		return "", err
	}
	a, err := k.current().add(p, content, origin{kind: "template_output"})
	if _, full := errors.AsType[*agent.Correction](err); full {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	text, err := agent.Marshal(a.reference(p))
	return string(text), err
}
