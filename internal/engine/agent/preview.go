package agent

import "slices"

// A Preview is what a call would put before its model, found by opening one and sending nothing.
type Preview struct {
	*Roster
	// Guidance lists the capabilities whose instructions follow the agent's own, and Deferred those
	// whose instructions a load would bring.
	Guidance, Deferred []*Capability
	// Own holds the runtime's tools, each with whether it comes only after a load.
	Own []OwnTool

	unloaded *Call
}

// An OwnTool is a tool that the runtime adds to a call.
type OwnTool struct {
	*Offer
	Deferred bool
}

// Instructions returns the agent's own, which the guidance of capabilities follows.
func (s *State) Instructions() string { return s.instructions }

// Size counts the tools, servers and subagents that s was granted, and its capabilities.
func (s *State) Size() (grants, capabilities int) {
	grants = len(s.tools) + len(s.servers) + len(s.children)
	for _, c := range s.latest {
		grants += len(c.Tools) + len(c.Servers) + len(c.Children)
	}
	return grants, len(s.latest)
}

// Preview opens a call under state, and loads all that its model could.
func (r *Runtime) Preview(state State) (*Preview, error) {
	state.History.Enabled = false
	c := &Call{Runtime: r, State: state, outer: r.site()}
	defer c.close()
	if err := c.open(); err != nil {
		return nil, err
	}
	p := &Preview{Roster: c.Roster, unloaded: &Call{loader: newLoader(&c.State, loads{})}}
	if err := p.observe(c, &p.Guidance, false); err != nil {
		return nil, err
	}
	for identity := range state.latest {
		c.loader.loaded = append(c.loader.loaded, identity)
	}
	return p, p.observe(c, &p.Deferred, true)
}

// observe notes the guidance and the runtime's tools that c has gained.
func (p *Preview) observe(c *Call, guidance *[]*Capability, loaded bool) error {
	guided := len(c.loader.guided)
	c.loader.guidance()
	for _, identity := range c.loader.guided[guided:] {
		*guidance = append(*guidance, c.State.latest[identity])
	}
	c.loader.refresh()
	offers, err := c.offers()
	for _, offer := range offers {
		known := slices.ContainsFunc(p.Own, func(t OwnTool) bool { return t.Name == offer.Name })
		if !known && !slices.Contains(p.Tools, offer) {
			p.Own = append(p.Own, OwnTool{offer, loaded})
		}
	}
	return err
}

// Available reports whether the model has what it was granted before it loads any capability.
func (p *Preview) Available(g *Grant) bool { return p.unloaded.Available(g) }
