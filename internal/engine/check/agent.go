package check

import (
	"maps"

	"github.com/kedid/kedid/internal/engine/syntax"
)

// An agent is a profile or a capability in the source.
type agent struct {
	*syntax.Profile
	kind Kind
	// links are the agents that it uses or permits as subagents, whatever its guards say.
	links []link

	visited, visiting bool
}

type link struct {
	name syntax.Ident
	to   *agent
}

func (c *checker) newAgent(kind Kind, source *syntax.Profile) *binding {
	a := &agent{Profile: source, kind: kind}
	c.agents = append(c.agents, a)
	return &binding{Name: Name{Kind: kind}, agent: a}
}

// agentStatement checks a statement that configures an agent or deals with its tasks.
func (c *checker) agentStatement(s *scope, statement syntax.Stmt) {
	switch n := statement.(type) {
	case *syntax.Directive:
		c.directive(s, n)
	case *syntax.Instructions:
		c.text(s, n.Text)
	case *syntax.Output:
		c.contract(s, n.Type)
	case *syntax.Use:
		for _, name := range n.Names {
			c.use(s, name)
		}
	case *syntax.Task:
		c.task(s, n)
	case *syntax.Await:
		c.await(s, n)
	case *syntax.TaskGroup:
		for _, arm := range n.Arms {
			private := s.own()
			c.await(private, arm)
			c.statements(private, arm.Process)
		}
	case *syntax.Send:
		c.errs.unsupported(n.Pos, `input to a running task, by "> send:" or "> interrupt:",`)
		if n.Binder != nil {
			c.declare(s, *n.Binder, nil)
		}
	case *syntax.Auto:
		c.errs.unsupported(n.Pos, `"> auto:"`)
	}
}

// members checks the body of a, or a guarded part of it.
func (c *checker) members(s *scope, a *agent, body []syntax.Stmt, guarded bool) {
	add := func(name syntax.Ident, b *binding) {
		if b.agent != nil && !guarded {
			a.links = append(a.links, link{name, b.agent})
		}
	}
	for _, member := range body {
		switch n := member.(type) {
		case *syntax.If:
			c.expr(s, n.Cond)
			c.members(s, a, n.Then, true)
			c.members(s, a, n.Else, true)
		case *syntax.Use:
			for _, name := range n.Names {
				if b := c.use(s, name); b.Kind == Profile && a.kind == Capability {
					c.errs.profileInCapability(name)
				} else {
					add(name, b)
				}
			}
		case *syntax.Directive:
			if c.directive(s, n); n.Name == "subagent" && syntax.IsName(n.Value.Plain) {
				name := syntax.Ident{Pos: n.Value.Pos, Name: n.Value.Plain}
				add(name, c.subagent(s, name))
			}
		default:
			c.agentStatement(s, n)
		}
	}
}

// use returns what "> use:" finds under name.
func (c *checker) use(s *scope, name syntax.Ident) *binding {
	b, declared := s.lookup(name.Name), s.module.agents[name.Name]
	switch {
	case b != nil && (b.Kind != Value || mayHoldAnything(b)):
	case declared != nil:
		b = declared
	case b != nil:
		c.errs.wrongKind(name, b, "a tool, a profile or a capability")
		return unknown
	case pythonBuiltins[name.Name] && !c.errs.unregistered[name.Name]:
		c.needPython(name.Pos)
		return unknown
	default:
		c.errs.unknownTool(name, s)
		b = unknown
	}
	if b.agent == nil && b.Kind != Procedure && b.Kind != Tool {
		c.foreignAgents = true
	}
	return b
}

// subagent returns the profile that "> subagent:" names.
func (c *checker) subagent(s *scope, name syntax.Ident) *binding {
	c.children[name.Name] = true
	b, declared := s.lookup(name.Name), s.module.agents[name.Name]
	switch {
	case b != nil && (b.Kind == Profile || mayHoldAnything(b)):
		return b
	case declared != nil && declared.Kind != Capability:
		return declared
	case b != nil:
		c.errs.wrongKind(name, b, "a profile")
	default:
		c.errs.unknownProfile(name, s)
	}
	return unknown
}

// cycles reports the agents that lead back to themselves.
func (c *checker) cycles() {
	var visit func(*agent)
	visit = func(a *agent) {
		a.visited, a.visiting = true, true
		for _, link := range a.links {
			if link.to.visiting {
				c.errs.cycle(link.name, a)
			} else if !link.to.visited {
				visit(link.to)
			}
		}
		a.visiting = false
	}
	for _, a := range c.agents {
		if !a.visited {
			visit(a)
		}
	}
}

// resultFields are the fields of what "> await" binds.
var resultFields = words("run_id subagent task_summary output")

func (c *checker) task(s *scope, task *syntax.Task) {
	// The captures are fields of the result's output, not names of the parent's.
	for _, capture := range c.text(s, task.Text) {
		c.fields[capture.Name] = true
	}
	maps.Copy(c.fields, resultFields)
	c.declare(s, task.Binder, nil)
	// A child may be private to an imported profile, so its name need not be visible here.
	c.last = append(c.last, func() {
		if !c.children[task.Child.Name] && !c.foreignAgents {
			c.errs.unknownChild(task.Child, s.module.agents[task.Child.Name] != nil, c.children)
		}
	})
}

func (c *checker) await(s *scope, await *syntax.Await) {
	if b := s.lookup(await.Task.Name); b == nil {
		c.errs.unknownTask(await.Task, s)
	} else if !mayHoldAnything(b) {
		c.errs.wrongKind(await.Task, b, "a task")
	}
	if await.Binder != nil {
		c.declare(s, *await.Binder, nil)
	}
}
