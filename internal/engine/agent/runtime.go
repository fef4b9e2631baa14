// Package agent is what happens around a model call: its configuration, its loop of requests and
// tool calls, and the checks that each tool call passes. It sees values only as JSON text.
package agent

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/task"
)

// A Runtime makes the calls of one run.
type Runtime struct {
	Tasks    *task.Scheduler
	Meter    *limits.Meter
	Rand     *rand.Rand
	Ceilings []approval.Ceiling
	// Model is for the calls whose state names none.
	Model string
	// Parallel is how many calls may be under way at once.
	Parallel int
	// Providers add tools of their own to calls, and guidance in this order.
	Providers []Provider
	// Connect opens an MCP server for a call.
	Connect func(effect.Server) (tools []*Tool, disconnect func(), err error)
	// Stored, if set, is the conversation that the run carries on.
	Stored *Stored
	// Folder is where Python has the program's files, if that is another place in each replay.
	Folder string

	root  *site
	sites task.Local[*site]
	// waits is stopped by every approval of the run.
	waits deadline
}

// A site is what surrounds the code that a task is running.
type site struct {
	// state is that code's configuration, and call the innermost call that it runs inside.
	state *State
	call  *Call
	// Calls made inside a tool or a handler have slots and a conversation of their own.
	// They would otherwise wait for the call that waits for them.
	slots        *task.Semaphore
	conversation *Conversation
	// handling is set inside a hook or an approval handler.
	handling bool
	lineage  lineage
	// deadlines are those of the calls of Within around the code.
	deadlines []*deadline
}

// A lineage is what binds a subagent: the policies of its ancestors, and the hooks they enforce.
type lineage struct {
	agent    string
	policies []approval.Policy
	hooks    []Hook
	// conversation is the subagent's own, over all its tasks.
	conversation *Conversation
}

func (r *Runtime) site() *site {
	if s := r.sites.Get(r.Tasks); s != nil {
		return s
	}
	if r.root == nil {
		r.root = &site{state: new(State), slots: task.NewSemaphore(r.Parallel), conversation: r.Stored.open()}
	}
	return r.root
}

// Enter says that the current task runs under state, as that changes, until leave is called.
func (r *Runtime) Enter(state *State) (leave func()) {
	s := *r.site()
	s.state = state
	return r.sites.Set(r.Tasks, &s)
}

// Inherit returns the state that a procedure starts in, given the one at its definition.
// From its caller it takes a model if it has none, and the budgets, which no call can escape.
func (r *Runtime) Inherit(defined State) State {
	s := r.site()
	caller := s.state
	if defined.Model == "" {
		defined.Model = caller.Model
	}
	for _, b := range caller.budgets {
		if !b.private && !slices.Contains(defined.budgets, b) {
			defined.AddBudget(b)
		}
	}
	if s.handling && s.call != nil {
		defined.standApart(&s.call.State)
	}
	return defined
}

// standApart makes s fit for a handler, which judges the agent with the given state: it has that
// agent's settings, and none of its instructions or tools.
func (s *State) standApart(judged *State) {
	settings := Options(maps.Collect(maps.All(judged.settings)))
	maps.Copy(settings, s.settings)
	s.settings = settings

	if s.instructions == judged.instructions {
		s.instructions = ""
	}
	s.guidance = without(s.guidance, func(c *Capability) bool { return judged.latest[c.Identity] != nil })
	s.uses = without(s.uses, func(u use) bool { return judged.latest[u.identity] != nil })
	s.tools = without(s.tools, func(t sourced) bool { return slices.Contains(judged.tools, t) })
	s.servers = without(s.servers, func(server effect.Server) bool { return slices.ContainsFunc(judged.servers, server.Equal) })
	s.children = without(s.children, func(p *Profile) bool { return slices.Contains(judged.children, p) })
	for _, directive := range []string{"skills", "codemode"} {
		s.SetOptions(directive, nil)
	}
}
