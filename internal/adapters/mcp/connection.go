package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// The most that one server may list.
const (
	maxTools     = 1024
	maxPages     = 1024
	maxListBytes = 8 << 20
)

// A Connection is an open MCP server. It is safe for concurrent use.
type Connection struct {
	// name is for messages, and server is the operator's.
	name, server  string
	log           *zap.Logger
	recordContent bool
	link          link
	session       *sdk.ClientSession
	tools         []model.Tool

	stop    context.CancelFunc
	release func()
}

// A link is what carries a Connection: a process or HTTP. Once the context that it was made with
// ends, it gives the server a moment of grace, and then breaks off whatever is under way.
type link interface {
	sdk.Transport
	// negotiated tells the link the version of the protocol.
	negotiated(version string)
	// wait returns once nothing is left of the link.
	wait()
	// epitaph says how the server ended, if that is known, as the rest of a sentence.
	epitaph() string
}

func (c *Connection) open(ctx context.Context, client *sdk.Client, server effect.Server) (err error) {
	ctx, c.stop = context.WithCancel(ctx)
	if server.Transport == "stdio" {
		c.link = newProcess(ctx, server)
	} else {
		c.link = newRemote(ctx, server)
	}
	if c.session, err = client.Connect(ctx, &tap{link: c.link}, nil); err != nil {
		return err
	}
	greeting := c.session.InitializeResult()
	c.link.negotiated(greeting.ProtocolVersion)
	if greeting.Capabilities == nil || greeting.Capabilities.Tools == nil {
		return nil
	}
	return c.list(ctx)
}

func (c *Connection) list(ctx context.Context) error {
	cursor, size := "", 0
	names, cursors := map[string]bool{}, map[string]bool{}
	for len(cursors) < maxPages && !cursors[cursor] {
		cursors[cursor] = true
		result, _, err := exchanged(ctx, func(ctx context.Context) (*sdk.ListToolsResult, error) {
			return c.session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		})
		if err != nil {
			return err
		}
		var page struct {
			Tools []struct {
				Name, Description string
				InputSchema       json.RawMessage
			}
			NextCursor string
		}
		if err := json.Unmarshal(result, &page); err != nil {
			return fmt.Errorf("its list of tools is malformed: %w", err)
		}
		for _, tool := range page.Tools {
			// A list that changes between pages may repeat a tool.
			if tool.Name != "" && !names[tool.Name] {
				names[tool.Name] = true
				c.tools = append(c.tools, model.Tool{Name: tool.Name, Description: tool.Description, Parameters: tool.InputSchema})
			}
		}
		if size += len(result); size > maxListBytes || len(c.tools) > maxTools {
			return fmt.Errorf("it lists more than %d tools or %d bytes", maxTools, maxListBytes)
		}
		if cursor = page.NextCursor; cursor == "" {
			return nil
		}
	}
	return fmt.Errorf("its list of tools repeats a page, or has more than %d", maxPages)
}

// Server returns the operator's name for the server, or "" if they do not list it.
func (c *Connection) Server() string { return c.server }

// Tools returns what the server listed when it opened, with each schema as the server wrote it.
func (c *Connection) Tools() []model.Tool { return c.tools }

// Call sends a call once. If it may have reached the server and no answer comes, for whatever
// reason, the error is effect.ErrTimeout. Any other is a *fault.Error.
func (c *Connection) Call(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error) {
	result, sent, err := exchanged(ctx, func(ctx context.Context) (*sdk.CallToolResult, error) {
		return c.session.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: arguments})
	})
	if err == nil {
		return readResult(tool, result)
	}
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok && !unanswered[refusal.Code] {
		return nil, fault.New(fault.ToolFailed, "%s", refusal.Message)
	}
	if ctx.Err() == nil {
		cause := zap.Skip()
		if c.recordContent {
			cause = zap.String("cause", c.cause(err))
		}
		c.log.Warn("an MCP server did not answer", zap.String("server", c.name), cause)
	}
	if dial, ok := errors.AsType[*net.OpError](err); !sent || ok && dial.Op == "dial" {
		return nil, fault.New(fault.ToolFailed, "the MCP server %s is gone, and the call was not sent", c.name)
	}
	return nil, effect.ErrTimeout
}

// These codes stand in for an answer, and so say nothing of whether a call ran.
const (
	codeTimeout  = -32001 // a proxy's, when the server behind it is silent
	codeClosing  = -32004 // the SDK's
	codeRejected = -32005 // the SDK's, when a transport fails
)

var unanswered = map[int64]bool{codeTimeout: true, codeClosing: true, codeRejected: true}

// Close ends the connection, and returns once its process and all that this started have gone.
// It may be called once.
func (c *Connection) Close() (err error) {
	defer c.release()
	c.stop()
	if c.session != nil {
		err = c.session.Close()
	}
	c.link.wait()
	if err != nil {
		return errors.New(c.cause(err))
	}
	return nil
}
