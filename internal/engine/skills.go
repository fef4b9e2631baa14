package engine

import "github.com/kedid/kedid/internal/engine/agent"

// skills returns the provider of the tools that read skills.
func (r *run) skills() []agent.Provider { return nil }
