package agent

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/types"
)

// State is the configuration in force at a statement.
//
// Copying a State forks it: its methods replace slices and maps, and never write into them.
// That is how a block, a procedure and a call each keep the state they began with.
type State struct {
	Model     string
	Fallbacks []string
	// Policy is the agent's own approval policy, if it has one.
	Policy *approval.Policy
	// Profile names the profile that was applied last.
	Profile string
	// Output is what the agent must answer with when it is a subagent.
	Output  *types.Type
	History History
	// Started counts the subagents started since `> max_agents:` was last set, if it has been.
	Started *int

	effort, adapter string
	settings        Options
	options         map[string]Options
	requires        []string
	budgets         []*Budget

	instructions string
	// guidance lists the capabilities whose instructions follow the agent's own.
	guidance []*Capability
	uses     []use
	// latest holds the newest definition of each capability in use, by identity.
	latest map[string]*Capability

	tools    []sourced
	servers  []effect.Server
	children []*Profile

	hooks []Hook
	// suspended holds the hooks that `> hooks: disabled` has put aside.
	suspended []Hook

	// work is what uses have cost since the last Charge.
	work int
}

// Options are the keys of one directive, as JSON values.
type Options map[string]json.RawMessage

// A use is a capability that was applied directly. It is muted by a reset of the instructions.
type use struct {
	identity string
	muted    bool
}

// A sourced tool is offered under its own name, but replaced by the name that `> use:` gave.
type sourced struct {
	source string
	tool   *Tool
}

// SetInstructions replaces all user guidance, that of capabilities included. Their tools stay.
func (s *State) SetInstructions(text string) {
	s.instructions, s.guidance = text, nil
	s.uses = slices.Clone(s.uses)
	for i := range s.uses {
		s.uses[i].muted = true
	}
}

// UseTool offers a tool, in place of any that was used by the same source name.
func (s *State) UseTool(source string, tool *Tool) error {
	s.tools = moveToEnd(s.tools, sourced{source, tool}, func(t sourced) bool { return t.source == source })
	s.work += len(s.tools)
	return within("tools", len(s.tools), maxTools)
}

// UseProfile applies a profile.
func (s *State) UseProfile(p *Profile) error {
	s.Profile = p.Name
	return p.Apply(s)
}

// UseCapability applies a capability. Using one again restores its guidance and duplicates nothing.
func (s *State) UseCapability(c *Capability) error {
	latest := maps.Collect(maps.All(s.latest))
	requires := []string{"capabilities"}
	seen := map[string]bool{}
	for pending := []*Capability{c}; len(pending) > 0; pending = pending[1:] {
		next := pending[0]
		if old, ok := latest[next.Identity]; ok && old.Defer != next.Defer {
			return fault.New(fault.Program, "the identity %s is used both eagerly and deferred, by capabilities %q and %q", next.Identity, old.Name, next.Name)
		}
		if seen[next.Identity] {
			continue
		}
		seen[next.Identity] = true
		if err := next.Check(); err != nil {
			return err
		}
		latest[next.Identity] = next
		if err := within("capabilities", len(latest), maxCapabilities); err != nil {
			return err
		}
		requires = append(requires, next.Requires...)
		if next.Defer {
			requires = append(requires, "deferred_tools")
		}
		pending = append(pending, next.Capabilities...)
	}
	members := 0
	for _, c := range latest {
		members += c.members()
	}
	if err := within("members of capabilities", members, maxMembers); err != nil {
		return err
	}
	s.latest = latest
	s.work += (members + len(latest)*len(latest)/8) * bytesPerMember

	s.uses = replaceOrAppend(s.uses, use{identity: c.Identity}, func(u use) bool { return u.identity == c.Identity })
	s.walkGuidance([]use{{identity: c.Identity}}, isEager, func(c *Capability) {
		s.guidance = replaceOrAppend(s.guidance, c, func(g *Capability) bool { return g.Identity == c.Identity })
	})
	return s.Require(requires...)
}

// Charge counts the work of the latest uses, which grows with all that s holds.
func (s *State) Charge(meter *limits.Meter) error {
	work := s.work
	s.work = 0
	return meter.Work(work)
}

func isEager(c *Capability) bool { return !c.Defer }

// walk visits the capabilities under roots, each once and before those it nests. It passes over
// any that it may not enter, and what lies only behind those.
func (s *State) walk(roots []use, enter func(*Capability) bool, visit func(*Capability)) {
	s.traverse(roots, func(c *Capability) []*Capability { return c.Capabilities }, enter, visit)
}

// walkGuidance is walk along the paths whose guidance has not been reset.
func (s *State) walkGuidance(roots []use, enter func(*Capability) bool, visit func(*Capability)) {
	roots = without(roots, func(u use) bool { return u.muted })
	s.traverse(roots, func(c *Capability) []*Capability { return c.Capabilities[c.Muted:] }, enter, visit)
}

func (s *State) traverse(roots []use, nested func(*Capability) []*Capability, enter func(*Capability) bool, visit func(*Capability)) {
	if len(roots) == 0 {
		return
	}
	seen := map[string]bool{}
	var descend func(identity string)
	descend = func(identity string) {
		if seen[identity] {
			return
		}
		seen[identity] = true
		if c := s.latest[identity]; c != nil && enter(c) {
			visit(c)
			for _, inner := range nested(c) {
				descend(inner.Identity)
			}
		}
	}
	for _, root := range roots {
		descend(root.identity)
	}
}

// AddServer offers the tools of an MCP server.
func (s *State) AddServer(server effect.Server) error {
	s.servers = replaceOrAppend(s.servers, server, server.Equal)
	return within("MCP servers", len(s.servers), maxServers)
}

// AddChild permits a subagent, in place of any with the same name.
func (s *State) AddChild(child *Profile) error {
	s.children = moveToEnd(s.children, child, func(p *Profile) bool { return p.Name == child.Name })
	s.work += len(s.children)
	return within("subagents", len(s.children), maxTools)
}

// AddHooks appends hooks.
func (s *State) AddHooks(hooks ...Hook) error {
	s.hooks = slices.Concat(s.hooks, hooks)
	return within("hooks", len(s.hooks), maxTools)
}

// ClearHooks drops the program's hooks at one point.
func (s *State) ClearHooks(point effect.HookPoint) {
	s.hooks = without(s.hooks, func(h Hook) bool { return h.Point == point && !h.Client })
}

// EnableHooks suspends the program's hooks so far, or brings back those that were suspended.
func (s *State) EnableHooks(enabled bool) {
	if enabled {
		s.hooks, s.suspended = slices.Concat(s.suspended, s.hooks), nil
		return
	}
	var kept []Hook
	s.suspended = slices.Clip(s.suspended)
	for _, h := range s.hooks {
		if h.Client {
			kept = append(kept, h)
		} else {
			s.suspended = append(s.suspended, h)
		}
	}
	s.hooks = kept
}

// AddBudget narrows what the calls under s may spend.
func (s *State) AddBudget(b *Budget) { s.budgets = append(slices.Clip(s.budgets), b) }

// Options returns the keys that were set for a directive that configures a Provider.
func (s *State) Options(directive string) Options { return s.options[directive] }

// SetOptions replaces the keys of a directive that configures a Provider, or for artifacts merges them.
func (s *State) SetOptions(directive string, options Options) {
	if directive == "artifacts" {
		merged := Options(maps.Collect(maps.All(s.options[directive])))
		maps.Copy(merged, options)
		options = merged
	}
	if directive == "max_agents" {
		s.Started = new(int)
	}
	s.options = with(s.options, directive, options)
}

func with[M ~map[K]V, K comparable, V any](m M, key K, value V) M {
	changed := make(M, len(m)+1)
	maps.Copy(changed, m)
	changed[key] = value
	return changed
}

func without[T any](items []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), drop)
}

func moveToEnd[T any](items []T, item T, same func(T) bool) []T {
	return append(without(items, same), item)
}

func replaceOrAppend[T any](items []T, item T, same func(T) bool) []T {
	items = slices.Clone(items)
	if i := slices.IndexFunc(items, same); i >= 0 {
		items[i] = item
		return items
	}
	return append(items, item)
}

// The most that one agent may hold. No provider takes anywhere near as many tools.
const (
	maxTools        = 1024
	maxCapabilities = 256
	maxServers      = 32
	maxMembers      = 16384 // of all its capabilities together
)

// bytesPerMember is the work of going over one member of a capability.
const bytesPerMember = 8

func within(what string, n, limit int) error {
	if n > limit {
		return fault.New(fault.LimitExceeded, "an agent can have at most %d %s", limit, what)
	}
	return nil
}
