package engine

import (
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/agent/artifact"
	"github.com/kedid/kedid/internal/engine/agent/codemode"
)

// scripts returns the providers that run model-written code: CodeMode and artifacts.
// Artifacts come last, since they are offered only beside other tools.
func (r *run) scripts() []agent.Provider {
	artifacts := artifact.New(r.Runtime, r.config.Scripts)
	r.Keeper = artifacts
	return []agent.Provider{codemode.Provider{Scripts: r.config.Scripts}, artifacts}
}
