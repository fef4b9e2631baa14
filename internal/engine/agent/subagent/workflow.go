package subagent

import "github.com/kedid/kedid/internal/engine/agent"

func (p *parent) workflow() (*agent.Toolset, error) {
	return nil, unsupported("a dynamic workflow is not supported")
}
