// Package mcp connects runs to MCP servers, over stdio, streamable HTTP and SSE.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strconv"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/fair"
	"github.com/kedid/kedid/internal/identity"
)

// Config says which servers programs may use.
type Config struct {
	// Listed holds the operator's servers by name. ReadList makes it.
	Listed map[string]effect.Server
	// AnyServer also permits whatever command or URL a program gives. It is for a user's own programs.
	AnyServer bool
	// MaxConnections bounds those that are open or still closing, over all runs, as a fair.Pool does.
	MaxConnections int
	Log            *zap.Logger
	// RecordContent logs what a server says as a call fails, which may quote the arguments.
	RecordContent bool
}

// A Connector opens MCP servers. It is safe for concurrent use.
type Connector struct {
	config Config
	client *sdk.Client

	mu   sync.Mutex
	open fair.Pool
}

// New returns a Connector.
func New(config Config) *Connector {
	client := sdk.NewClient(&sdk.Implementation{Name: "kedid", Version: "1"}, &sdk.ClientOptions{
		// A server gets no roots, no model and no person to ask.
		Capabilities: &sdk.ClientCapabilities{},
		// Further rounds would send a call again, which was approved once.
		MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: true},
	})
	return &Connector{config: config, client: client}
}

// Connect opens the server that a program asks for and lists its tools. When ctx ends the server
// begins to shut down, and Close waits for that. The error is a *fault.Error.
func (c *Connector) Connect(ctx context.Context, asked effect.Server) (*Connection, error) {
	server, err := c.permitted(asked)
	if err != nil {
		return nil, err
	}
	release, err := c.admit(identity.FromContext(ctx).Tenant)
	if err != nil {
		return nil, err
	}

	conn := &Connection{name: label(asked), log: c.config.Log, recordContent: c.config.RecordContent, release: release}
	if c.config.Listed[server.Name].Equal(server) {
		conn.server = server.Name
	}
	if err := conn.open(ctx, c.client, server); err != nil {
		_ = conn.Close() // Why it did not open matters more.
		cause := conn.cause(err)
		if ctx.Err() == nil {
			c.config.Log.Warn("an MCP server did not open", zap.String("server", conn.name), zap.String("cause", cause))
		}
		if !c.config.AnyServer {
			// What an operator's server says as it fails may hold its secrets.
			cause = "the daemon's log has the cause"
		}
		return nil, fault.New(fault.ToolFailed, "the MCP server %s did not open: %s", conn.name, cause)
	}
	return conn, nil
}

func (c *Connector) admit(tenant string) (release func(), _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.open.Admits(tenant, c.config.MaxConnections) {
		return nil, fault.Limit("max-mcp-connections", c.config.MaxConnections, "too many MCP servers are open")
	}
	c.open.Add(tenant, 1)
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.open.Add(tenant, -1)
	}, nil
}

// label names a server without its arguments, path or query, where people put secrets.
func label(s effect.Server) string {
	name := s.Name
	switch address, err := url.Parse(s.URL); {
	case name != "":
	case s.Command != "":
		name = filepath.Base(s.Command)
	case err == nil:
		name = address.Host
	}
	return strconv.Quote(fmt.Sprintf("%.80s", name))
}

// cause words a failure of the connection, with the last words of its process if it has one.
func (c *Connection) cause(err error) string {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	return fmt.Sprintf("%.500s%s", err, c.link.epitaph())
}
