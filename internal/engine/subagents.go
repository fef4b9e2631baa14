package engine

import "github.com/kedid/kedid/internal/engine/agent"

// subagents returns the provider of the tools that delegate.
func (r *run) subagents() []agent.Provider { return nil }
