package engine

import "github.com/kedid/kedid/internal/engine/agent"

// scripts returns the providers that run model-written code: CodeMode and artifacts.
func (r *run) scripts() []agent.Provider { return nil }
