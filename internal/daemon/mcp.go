package daemon

import (
	"context"

	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/adapters/mcp"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/runs"
)

// connector returns how runs open MCP servers: the operator's, or for a user's own program any.
func connector(config Config, log *zap.Logger) (func(context.Context, effect.Server) (runs.Connection, error), error) {
	listed, err := mcp.ReadList(config.MCPConfig, config.Getenv)
	if err != nil {
		return nil, err
	}
	servers := mcp.New(mcp.Config{
		Listed: listed, AnyServer: config.ownDir != "", MaxConnections: int(config.MaxMCPConnections), Log: log, RecordContent: config.RecordContent,
	})
	return func(ctx context.Context, server effect.Server) (runs.Connection, error) {
		return servers.Connect(ctx, server)
	}, nil
}
