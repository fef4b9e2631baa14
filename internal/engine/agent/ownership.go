package agent

import (
	"cmp"
	"slices"

	"github.com/kedid/kedid/internal/engine/fault"
)

// A family is the capabilities that one agent uses, and how they nest.
type family struct {
	roots []*member
	// members lists each after all those inside it.
	members      []*member
	byCapability map[*Capability]*member
	// size counts the members and the links between them, which is the work of settling one grant.
	size int
}

// A member is a capability in a family.
type member struct {
	*Capability
	nested []*member
	// self holds this member alone, and inside all that it nests at any depth.
	self, inside memberSet
	// decider is, for the grant being settled, the innermost capability with a policy on the way down.
	decider *Capability
}

// A memberSet has one bit for each member.
type memberSet [maxCapabilities / 64]uint64

func (s *memberSet) add(other memberSet) {
	for i := range s {
		s[i] |= other[i]
	}
}

func (s *memberSet) meets(other memberSet) bool {
	for i := range s {
		if s[i]&other[i] != 0 {
			return true
		}
	}
	return false
}

func newFamily(s *State) *family {
	f := &family{byCapability: map[*Capability]*member{}}
	// Visiting backwards leaves unrelated capabilities, read from the end, in the order of their use.
	var visit func(c *Capability) *member
	visit = func(c *Capability) *member {
		if m := f.byCapability[c]; m != nil {
			return m
		}
		m := &member{Capability: c}
		f.byCapability[c] = m
		for _, named := range slices.Backward(c.Capabilities) {
			// A child that has no bit yet is an ancestor: redefining an identity can close a loop.
			if child := visit(s.latest[named.Identity]); child.self != (memberSet{}) {
				m.nested = append(m.nested, child)
				m.inside.add(child.self)
				m.inside.add(child.inside)
			}
		}
		slices.Reverse(m.nested)
		m.self[len(f.members)/64] = 1 << (len(f.members) % 64)
		f.members = append(f.members, m)
		f.size += 1 + len(m.nested)
		return m
	}
	for _, u := range slices.Backward(s.uses) {
		f.roots = append(f.roots, visit(s.latest[u.identity]))
	}
	slices.Reverse(f.roots)
	return f
}

// settle works out who owns what g grants, and whose policy decides it.
func (f *family) settle(g *Grant, kind, name string) error {
	var owners memberSet
	for _, c := range g.contributors {
		owners.add(f.byCapability[c].self)
	}
	agreed := func(siblings []*member) (*Capability, error) {
		// A sibling inside another has already been taken into account by it.
		var covered memberSet
		for _, m := range siblings {
			covered.add(m.inside)
		}
		var first *member
		for _, m := range siblings {
			switch {
			case !owners.meets(m.self) || covered.meets(m.self):
			case first == nil:
				first = m
			case !samePolicy(policyOf(first.decider), policyOf(m.decider)):
				return nil, fault.New(fault.Program, "capabilities %q and %q both own the %s %q, with different approval policies",
					first.Name, m.Name, kind, name)
			}
		}
		if first == nil {
			return nil, nil
		}
		return first.decider, nil
	}

	var err error
	for _, m := range f.members {
		if !owners.meets(m.self) && !owners.meets(m.inside) {
			continue
		}
		if m.decider, err = agreed(m.nested); err != nil {
			return err
		}
		if m.Policy != nil {
			m.decider = cmp.Or(m.decider, m.Capability)
		}
		owners.add(m.self)
		g.Owners = append(g.Owners, m.Capability)
	}
	slices.Reverse(g.Owners)
	g.Decider, err = agreed(f.roots)
	return err
}
