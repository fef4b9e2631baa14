package engine

import (
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/agent/subagent"
)

// subagents returns the provider of the tools that delegate. The program's own tasks share its limits.
func (r *run) subagents() []agent.Provider {
	r.Subagents = subagent.New(r.Runtime, r.Backend, r.config.Scripts)
	return []agent.Provider{r.Subagents}
}
