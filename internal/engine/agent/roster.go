package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/limits"
)

// A Roster is every tool and subagent that a state grants, deferred ones included, with who owns each.
type Roster struct {
	Tools    []*Offer
	Children []*Child
}

// An Offer is a tool as one agent has it.
type Offer struct {
	*Tool
	Grant
	// Target, if set, finds in valid arguments the subagent that a call is directed at.
	Target func(arguments json.RawMessage) *Child
}

// A Child is a subagent as one agent has it.
type Child struct {
	*Profile
	Grant
}

// A Grant says how an agent came by a tool or a subagent, and what comes with that.
type Grant struct {
	// Direct is set if the agent was given it outside any capability.
	Direct bool
	// Owners are the capabilities that contribute it or nest one that does, outermost first.
	Owners []*Capability
	// Decider is the innermost owner that has a policy, if any has.
	Decider *Capability

	contributors []*Capability
}

// hooks returns the owners' hooks.
func (g *Grant) hooks() (all []Hook) {
	for _, owner := range g.Owners {
		all = append(all, owner.Hooks...)
	}
	return all
}

// LocalPolicy returns the one policy of the program's that decides calls of o, or nil if none does.
func (o *Offer) LocalPolicy(s *State) *approval.Policy {
	return cmp.Or(o.Policy, policyOf(o.Decider), s.Policy)
}

func policyOf(c *Capability) *approval.Policy {
	if c == nil {
		return nil
	}
	return c.Policy
}

// NewRoster resolves what s grants, and refuses any conflict over a name or a policy.
// It calls connect once for each MCP server, or if that is nil leaves their tools out.
func NewRoster(s *State, meter *limits.Meter, connect func(effect.Server) ([]*Tool, error)) (*Roster, error) {
	b := rosterBuilder{Roster: new(Roster), state: s, connect: connect}
	agent := &Capability{Servers: s.servers, Children: s.children}
	for _, used := range s.tools {
		agent.Tools = append(agent.Tools, used.tool)
	}
	if err := b.add(agent, nil); err != nil {
		return nil, err
	}
	if len(s.uses) == 0 {
		return b.Roster, nil
	}

	var err error
	s.walk(s.uses, func(*Capability) bool { return err == nil }, func(c *Capability) { err = b.add(c, c) })
	if err != nil {
		return nil, err
	}
	family := newFamily(s)
	if err := meter.Work((1 + len(b.Tools) + len(b.Children)) * family.size * bytesPerMember); err != nil {
		return nil, err
	}
	for _, offer := range b.Tools {
		if err := family.settle(&offer.Grant, "tool", offer.Name); err != nil {
			return nil, err
		}
	}
	for _, child := range b.Children {
		if err := family.settle(&child.Grant, "subagent", child.Name); err != nil {
			return nil, err
		}
	}
	return b.Roster, nil
}

type rosterBuilder struct {
	*Roster
	state   *State
	connect func(effect.Server) ([]*Tool, error)
	servers []connected
	byName  map[string]*Offer
}

type connected struct {
	server effect.Server
	tools  []*Tool
}

// add takes in what bundle holds itself. The contributor is nil for the agent's own.
func (b *rosterBuilder) add(bundle, contributor *Capability) error {
	tools := slices.Clip(bundle.Tools)
	for _, server := range bundle.Servers {
		served, err := b.toolsOf(server)
		if err != nil {
			return err
		}
		tools = append(tools, served...)
	}
	for _, tool := range tools {
		offer, ok := b.byName[tool.Name]
		if !ok {
			offer = &Offer{Tool: tool}
			if b.byName == nil {
				b.byName = map[string]*Offer{}
			}
			b.byName[tool.Name], b.Tools = offer, append(b.Tools, offer)
		} else if !offer.sameAs(tool) {
			return offer.clash("tools", tool.Name, contributor)
		}
		offer.grant(contributor)
	}
	for _, profile := range bundle.Children {
		i := slices.IndexFunc(b.Children, func(c *Child) bool { return c.Name == profile.Name })
		if i < 0 {
			i, b.Children = len(b.Children), append(b.Children, &Child{Profile: profile})
		} else if b.Children[i].Profile != profile {
			return b.Children[i].clash("subagents", profile.Name, contributor)
		}
		b.Children[i].grant(contributor)
	}
	return cmp.Or(within("tools", len(b.Tools), maxTools), within("subagents", len(b.Children), maxTools))
}

func (b *rosterBuilder) toolsOf(server effect.Server) ([]*Tool, error) {
	if b.connect == nil {
		return nil, nil
	}
	if i := slices.IndexFunc(b.servers, func(c connected) bool { return c.server.Equal(server) }); i >= 0 {
		return b.servers[i].tools, nil
	}
	if err := within("MCP servers", len(b.servers)+1, maxServers); err != nil {
		return nil, err
	}
	tools, err := b.connect(server)
	b.servers = append(b.servers, connected{server, tools})
	return tools, err
}

// sameAs reports whether t and other run the same code under the same rules.
func (t *Tool) sameAs(other *Tool) bool {
	return t == other || t.Body == other.Body && t.Risk == other.Risk && t.AlwaysAsk == other.AlwaysAsk &&
		bytes.Equal(t.Parameters, other.Parameters) && t.Classify == nil && other.Classify == nil && samePolicy(t.Policy, other.Policy)
}

func samePolicy(a, b *approval.Policy) bool {
	return a == b || a != nil && b != nil && *a == *b
}

func (g *Grant) grant(contributor *Capability) {
	if contributor == nil {
		g.Direct = true
	} else {
		g.contributors = append(g.contributors, contributor)
	}
}

func (g *Grant) clash(kind, name string, contributor *Capability) error {
	first, second := "the agent", "the agent"
	if !g.Direct {
		first = "capability " + strconv.Quote(g.contributors[0].Name)
	}
	if contributor != nil {
		second = "capability " + strconv.Quote(contributor.Name)
	}
	return fault.New(fault.Program, "two different %s are named %q: one from %s, and one from %s", kind, name, first, second)
}
