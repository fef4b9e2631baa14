package runs

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
)

// A connection is an MCP server from the time that the program asks for it. It is opened when it is
// needed, which after a replay may be long after that.
type connection struct {
	server effect.Server
	// link is the latest try at opening it.
	link *link
}

// A link has its Connection, or its err, once ready is closed.
type link struct {
	Connection
	err     error
	ready   chan struct{}
	release context.CancelFunc
}

// The methods of Run below need its lock.

// reserve notes the server of the effect id, until that is abandoned.
func (r *Run) reserve(id effect.ID, server effect.Server) *connection {
	if r.connections == nil {
		r.connections = map[effect.ID]*connection{}
	}
	r.connections[id] = &connection{server: server}
	return r.connections[id]
}

func (r *Run) connect(p *pending, server effect.Server) {
	r.use(p, r.reserve(p.ID, server), func(_ context.Context, c Connection) effect.Completion {
		return effect.Completion{Tools: c.Tools(), Server: c.Server()}
	})
}

// callServer calls a tool of an MCP server.
func (r *Run) callServer(p *pending, call ToolCall) {
	c, ok := r.connections[call.Connection]
	if !ok {
		r.fail(p, fault.New(fault.ToolFailed, "the MCP server of the tool %q is not connected", call.Tool))
		return
	}
	r.use(p, c, func(ctx context.Context, c Connection) effect.Completion {
		ctx, cancel := context.WithTimeout(ctx, cmp.Or(r.manager.config.MaxMCPCall, call.Timeout))
		defer cancel()
		result, err := c.Call(ctx, call.Tool, call.Arguments)
		switch {
		case err == nil:
			return r.toolResult(call.Tool, result)
		case ctx.Err() != nil:
			return effect.Completion{Err: effect.ErrTimeout}
		default:
			return effect.Completion{Err: err}
		}
	})
}

// use completes p with what do makes of c, once that is open.
func (r *Run) use(p *pending, c *connection, do func(context.Context, Connection) effect.Completion) {
	if r.manager.config.Connect == nil {
		r.fail(p, fault.New(fault.Unsupported, "this daemon connects to no MCP servers"))
		return
	}
	if c.link == nil || closed(c.link.ready) && c.link.err != nil {
		c.link = r.dial(c.server)
	}
	l := c.link
	r.work(p, func(ctx context.Context) effect.Completion {
		select {
		case <-l.ready:
		case <-ctx.Done():
			return effect.Completion{Err: ctx.Err()}
		}
		if l.err != nil {
			return effect.Completion{Err: l.err}
		}
		return do(ctx, l.Connection)
	})
}

// dial opens a server, and keeps it open until it is released.
func (r *Run) dial(server effect.Server) *link {
	ctx, release := context.WithCancel(r.ctx)
	l := &link{ready: make(chan struct{}), release: release}
	r.workers.Go(func() {
		defer r.recover()
		defer release()
		timeout := cmp.Or(r.manager.config.MaxMCPOpen, defaultTimeout)
		timer := time.AfterFunc(timeout, release)
		opened, err := r.manager.config.Connect(ctx, server)
		l.Connection, l.err = opened, err
		if !timer.Stop() {
			l.err = fault.New(fault.ToolFailed, "an MCP server did not open in time (max-mcp-open is %v)", timeout)
		}
		close(l.ready)
		if err != nil {
			return
		}
		<-ctx.Done()
		if err := opened.Close(); err != nil {
			r.manager.config.Log.Debug("closing an MCP server failed", zap.String("run", "runs/"+r.id), zap.Error(err))
		}
	})
	return l
}

// disconnect closes what the effect id opened, if anything.
func (r *Run) disconnect(id effect.ID) {
	if c, ok := r.connections[id]; ok && c.link != nil {
		c.link.release()
	}
	delete(r.connections, id)
}
