package runs

import (
	"cmp"
	"context"

	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
)

// A connection is an MCP server from the time that it is asked for. Connection is nil until it is open.
type connection struct {
	Connection
	release context.CancelFunc
}

// connect opens an MCP server, and keeps it until it is abandoned. It needs the run's lock.
func (r *Run) connect(p *pending, server effect.Server) {
	if r.manager.config.Connect == nil {
		r.fail(p, fault.New(fault.Unsupported, "this daemon connects to no MCP servers"))
		return
	}
	ctx, release := context.WithCancel(r.ctx)
	c := &connection{release: release}
	if r.connections == nil {
		r.connections = map[effect.ID]*connection{}
	}
	r.connections[p.ID] = c
	timeout := cmp.Or(r.manager.config.MaxMCPOpen, defaultTimeout)
	r.after(p, timeout, func() {
		r.fail(p, fault.New(fault.ToolFailed, "an MCP server did not open in time (max-mcp-open is %v)", timeout))
		r.disconnect(p.ID)
	})
	r.workers.Go(func() {
		defer r.recover()
		opened, err := r.manager.config.Connect(ctx, server)
		if err != nil {
			r.connected(p, c, nil, effect.Completion{Err: err})
			return
		}
		r.connected(p, c, opened, effect.Completion{Tools: opened.Tools()})
		<-ctx.Done()
		if err := opened.Close(); err != nil {
			r.manager.config.Log.Debug("closing an MCP server failed", zap.String("run", "runs/"+r.id), zap.Error(err))
		}
	})
}

func (r *Run) connected(p *pending, c *connection, opened Connection, completion effect.Completion) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.Connection = opened
	r.complete(p, completion)
}

// disconnect closes what the effect id opened, if anything. It needs the run's lock.
func (r *Run) disconnect(id effect.ID) {
	if c, ok := r.connections[id]; ok {
		delete(r.connections, id)
		c.release()
	}
}

// callServer calls a tool of an MCP server. It needs the run's lock.
func (r *Run) callServer(p *pending, call ToolCall) {
	c, ok := r.connections[call.Connection]
	if !ok || c.Connection == nil {
		r.fail(p, fault.New(fault.ToolFailed, "the MCP server of the tool %q is not connected", call.Tool))
		return
	}
	r.after(p, cmp.Or(r.manager.config.MaxMCPCall, call.Timeout), func() { r.timeOut(p) })
	r.work(p, func(ctx context.Context) effect.Completion {
		result, err := c.Call(ctx, call.Tool, call.Arguments)
		if err != nil {
			return effect.Completion{Err: err}
		}
		return r.toolResult(call.Tool, result)
	})
}
