package agent

import (
	"cmp"
	"slices"

	"github.com/kedid/kedid/internal/engine/fault"
)

// A family is the capabilities that one agent uses, and how they nest.
type family struct {
	roots []*Capability
	// members lists each capability before all those inside it.
	members []*Capability
	nested  map[*Capability][]*Capability
	// inside holds, for each capability, all that it nests at any depth.
	inside map[*Capability]map[*Capability]bool
}

func newFamily(s *State) *family {
	f := &family{nested: map[*Capability][]*Capability{}, inside: map[*Capability]map[*Capability]bool{}}
	// Visiting backwards and reversing at the end leaves unrelated capabilities in the order of their use.
	done := map[*Capability]bool{}
	var visit func(c *Capability)
	visit = func(c *Capability) {
		f.inside[c] = map[*Capability]bool{}
		for _, named := range slices.Backward(c.Capabilities) {
			child := s.latest[named.Identity]
			if child != nil && f.inside[child] == nil {
				visit(child)
			}
			// A child that is not done is an ancestor: redefining an identity can close a loop.
			if done[child] && !slices.Contains(f.nested[c], child) {
				f.nested[c] = append(f.nested[c], child)
				f.inside[c][child] = true
				for descendant := range f.inside[child] {
					f.inside[c][descendant] = true
				}
			}
		}
		slices.Reverse(f.nested[c])
		done[c], f.members = true, append(f.members, c)
	}
	for _, u := range slices.Backward(s.uses) {
		root := s.latest[u.identity]
		if f.inside[root] == nil {
			visit(root)
		}
		f.roots = append(f.roots, root)
	}
	slices.Reverse(f.roots)
	slices.Reverse(f.members)
	return f
}

// settle works out who owns what g grants, and whose policy decides it.
func (f *family) settle(g *Grant, kind, name string) error {
	// deciders has an entry for each owner: the innermost capability with a policy, on the way down from it.
	deciders := map[*Capability]*Capability{}
	agreed := func(siblings []*Capability) (*Capability, error) {
		owners := slices.DeleteFunc(slices.Clone(siblings), func(c *Capability) bool {
			_, owns := deciders[c]
			return !owns
		})
		var first *Capability
		for _, owner := range owners {
			switch {
			case slices.ContainsFunc(owners, func(other *Capability) bool { return f.inside[other][owner] }):
				// The sibling around it has already taken it into account.
			case first == nil:
				first = owner
			case !samePolicy(policyOf(deciders[first]), policyOf(deciders[owner])):
				return nil, fault.New(fault.Program, "capabilities %q and %q both own the %s %q, with different approval policies",
					first.Name, owner.Name, kind, name)
			}
		}
		return deciders[first], nil
	}

	for _, c := range slices.Backward(f.members) {
		if !slices.ContainsFunc(g.contributors, func(from *Capability) bool { return from == c || f.inside[c][from] }) {
			continue
		}
		inner, err := agreed(f.nested[c])
		if err != nil {
			return err
		}
		if deciders[c] = inner; c.Policy != nil {
			deciders[c] = cmp.Or(inner, c)
		}
		g.Owners = append(g.Owners, c)
	}
	slices.Reverse(g.Owners)
	for _, owner := range g.Owners {
		g.Hooks = append(g.Hooks, owner.Hooks...)
	}
	var err error
	g.Decider, err = agreed(f.roots)
	return err
}
