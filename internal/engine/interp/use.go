package interp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/value"
)

// A capability is a `> capability:` as declared. Its members are evaluated when it is used.
type capability struct {
	node *syntax.Capability
	home *block
}

func (*capability) TypeName() string { return "capability" }

// A usage is one `> use:` under way, with the uses inside what it uses.
type usage struct {
	// path lists the profiles and capabilities being applied, to find a cycle.
	path []*syntax.Ident
	// evaluated makes a capability that is reached twice be evaluated once.
	evaluated map[*capability]*agent.Capability
}

// during runs fn as part of applying the named profile or capability, or of none.
func (in *Interpreter) during(name *syntax.Ident, fn func(*usage) error) error {
	u := &usage{evaluated: map[*capability]*agent.Capability{}}
	if outer := in.usages.Get(in.Tasks); outer != nil {
		*u = *outer
	}
	if name != nil {
		if i := slices.Index(u.path, name); i >= 0 {
			var names []string
			for _, id := range u.path[i:] {
				names = append(names, id.Name)
			}
			return mistake("ValueError", "a cycle of uses: %s uses %s", strings.Join(names, " uses "), name.Name)
		}
		if len(u.path) >= in.Meter.Nesting {
			return fault.Limit("max-nesting", in.Meter.Nesting, "uses nest too deeply")
		}
		u.path = append(slices.Clip(u.path), name)
	}
	defer in.usages.Set(in.Tasks, u)()
	return fn(u)
}

// usable is what a name after `> use:` stands for. One field is set.
type usable struct {
	tool       *agent.Tool
	capability *agent.Capability
	profile    *agent.Profile
}

// eachUsable resolves the names of a `> use:` in order.
func (b *block) eachUsable(s *syntax.Use, use func(name string, u usable) error) error {
	return b.during(nil, func(*usage) error {
		for _, id := range s.Names {
			u, err := b.usable(id)
			if err == nil {
				err = use(id.Name, u)
			}
			if err = cmp.Or(err, b.Meter.Step()); err != nil {
				return b.place(err, id.Pos)
			}
		}
		return nil
	})
}

// usable takes a procedure, a callable or a capability value before a declaration of the same name.
func (b *block) usable(id syntax.Ident) (u usable, err error) {
	v, err := b.lookUp(id)
	if declaration := b.scope.find(declared(id.Name)); declaration != nil && err == nil {
		if v == declaration.value {
			v, _, err = b.Backend.Prelude(id.File, id.Name)
		}
		if err == nil && v != nil {
			u, err = b.asUsable(v)
		}
		v = declaration.value
	}
	if u == (usable{}) && err == nil {
		u, err = b.asUsable(v)
	}
	if u == (usable{}) && err == nil {
		err = mistake("TypeError", "%s is %s, and only a tool, a profile or a capability can be used", id.Name, value.TypeName(v))
	}
	return u, err
}

func (b *block) asUsable(v value.Value) (u usable, err error) {
	switch v := v.(type) {
	case backend.Function:
		u.tool, err = v.Tool()
	case *agent.Capability:
		u.capability = v
	case *capability:
		u.capability, err = v.Evaluate()
	case *agent.Profile:
		u.profile = v
	default:
		u.tool, u.capability, err = b.Backend.Usable(v)
	}
	return u, err
}

func (b *block) use(s *syntax.Use) error {
	return b.eachUsable(s, func(name string, u usable) (err error) {
		switch {
		case u.tool != nil:
			err = b.state.UseTool(name, u.tool)
		case u.capability != nil:
			err = b.state.UseCapability(u.capability)
		default:
			err = b.state.UseProfile(u.profile)
		}
		return cmp.Or(err, b.state.Charge(b.Meter))
	})
}

// members calls visit with each member of a profile or capability that its guards select.
func (b *block) members(body []syntax.Stmt, visit func(syntax.Stmt) error) error {
	t := b.Tasks.Current()
	defer func(pos diag.Pos) { t.Pos = pos }(t.Pos)
	for _, member := range body {
		err := b.step(member.Position())
		if guard, ok := member.(*syntax.If); ok && err == nil {
			var holds bool
			if holds, err = b.condition(guard.Cond); holds {
				err = b.members(guard.Then, visit)
			} else if err == nil {
				err = b.members(guard.Else, visit)
			}
		} else if err == nil {
			err = visit(member)
		}
		if err != nil {
			return b.place(err, member.Position())
		}
	}
	return nil
}

// profile returns the patch that s declares. Its names are those of b, wherever it is applied.
func (b *block) profile(s *syntax.Profile) *agent.Profile {
	return &agent.Profile{Name: s.Name.Name, Description: s.Doc, Apply: func(state *agent.State) error {
		patch := &block{Interpreter: b.Interpreter, frame: b.frame, scope: b.scope, state: *state}
		defer func() { *state = patch.state }()
		single := map[string]bool{}
		return b.during(&s.Name, func(*usage) error {
			return patch.members(s.Body, func(member syntax.Stmt) error {
				if name := singleMember(member); name != "" {
					if single[name] {
						return mistake("ValueError", `the profile %s has "> %s:" twice`, s.Name.Name, name)
					}
					single[name] = true
				}
				return patch.configure(member, false)
			})
		})
	}}
}

// singleMember names a member that a profile may have only once.
func singleMember(member syntax.Stmt) string {
	if _, ok := member.(*syntax.Output); ok {
		return "output"
	}
	if d, ok := member.(*syntax.Directive); ok && d.Name == "workflow" {
		return d.Name
	}
	return ""
}

// Name implements backend.Declaration.
func (c *capability) Name() string { return c.node.Name.Name }

// Evaluate implements backend.Declaration.
func (c *capability) Evaluate() (made *agent.Capability, err error) {
	name := c.node.Name
	err = c.home.during(&c.node.Name, func(u *usage) error {
		if made = u.evaluated[c]; made != nil {
			return nil
		}
		made = &agent.Capability{Name: name.Name, Identity: "kedi:" + name.File + ":" + name.Name, Description: c.node.Doc}
		u.evaluated[c] = made
		return c.home.members(c.node.Body, func(member syntax.Stmt) error { return c.home.contribute(made, member) })
	})
	return made, err
}

// contribute adds one member to the capability that is being evaluated.
func (b *block) contribute(c *agent.Capability, member syntax.Stmt) (err error) {
	switch s := member.(type) {
	case *syntax.Instructions:
		c.Muted = len(c.Capabilities)
		c.Instructions, err = b.render(s.Text)
		return err
	case *syntax.Use:
		return b.eachUsable(s, func(name string, u usable) error {
			switch {
			case u.profile != nil:
				return mistake("TypeError", "the capability %s cannot use the profile %s", c.Name, name)
			case u.capability != nil:
				c.Capabilities = append(c.Capabilities, u.capability)
			case !slices.Contains(c.Tools, u.tool):
				c.Tools = append(c.Tools, u.tool)
			}
			return nil
		})
	}
	switch d := member.(*syntax.Directive); d.Name {
	case "approval":
		c.Policy, err = b.policy(d.Value)
	case "defer":
		c.Defer, err = b.toggle(d.Value)
	case "requires":
		names, err := b.words(d.Value)
		c.Requires = append(c.Requires, names...)
		return err
	case "mcp":
		server, err := b.server(d)
		c.Servers = append(c.Servers, server)
		return err
	case "subagent":
		child, err := b.child(d.Value)
		c.Children = append(c.Children, child)
		return err
	case "hooks":
		return b.contributeHooks(c, d)
	}
	return err
}

func (b *block) contributeHooks(c *agent.Capability, d *syntax.Directive) error {
	if d.Value != nil {
		enabled, err := b.toggle(d.Value)
		if !enabled && err == nil {
			err = mistake("ValueError", "the capability %s cannot disable hooks", c.Name)
		}
		return err
	}
	for _, entry := range d.Entries {
		hooks, err := b.hooksOf(entry, false)
		if err != nil {
			return err
		}
		if len(hooks) == 0 {
			c.Hooks = slices.DeleteFunc(c.Hooks, func(h agent.Hook) bool { return string(h.Point) == entry.Key.Name })
		}
		c.Hooks = append(c.Hooks, hooks...)
	}
	return nil
}
