// Package runs is a run's life: it admits the run, carries out its effects, and tells its caller
// what happens.
//
// A run lives in memory and ends with its context. Its program executes on the goroutine that
// calls [Run.Execute]. Besides that it has one goroutine for each model or MCP request under way,
// and one that sends its events. Waiting for the caller or for a timer costs none.
package runs

import (
	"context"
	"encoding/json"
	"runtime/debug"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// The reasons for which the daemon, and not the program, ends a run.
const (
	Stopping fault.Reason = "DAEMON_STOPPING"
	Internal fault.Reason = "INTERNAL"
)

// Config is what all runs share. Every field but those for MCP is required.
type Config struct {
	Engine *engine.Engine
	Models model.Provider
	// Connect opens an MCP server. Its context lasts as long as the connection is wanted.
	// If it is nil, MCP servers are refused.
	Connect func(context.Context, effect.Server) (Connection, error)
	Log     *zap.Logger

	MaxRuns int // max-runs: live at once
	// MaxValueBytes bounds a tool's result, and an edit.
	MaxValueBytes int
	// MaxReaderStall is how long a run waits for a caller that takes none of its events.
	MaxReaderStall time.Duration
	// MaxMCPOpen and MaxMCPCall bound the waits for an MCP server. Zero is five minutes.
	MaxMCPOpen, MaxMCPCall time.Duration
	// CacheBytes bounds the compiled programs that are kept, by the size of their sources.
	CacheBytes int
}

// A Connection is an open MCP server. It is safe for concurrent use.
type Connection interface {
	Tools() []model.Tool
	// Call fails as an effect.ToolCall does, and returns soon after ctx ends.
	Call(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error)
	Close() error
}

// A Manager compiles programs and keeps count of the live runs. It is safe for concurrent use.
type Manager struct {
	config   Config
	programs *cache[*engine.Program]

	mu       sync.Mutex
	live     map[*Run]struct{}
	stopping bool
	drained  chan struct{} // closed once stopping and no run is live
}

// NewManager returns a Manager with no runs.
func NewManager(config Config) *Manager {
	return &Manager{
		config:   config,
		programs: newCache[*engine.Program](config.CacheBytes),
		live:     map[*Run]struct{}{},
		drained:  make(chan struct{}),
	}
}

// Compile returns the compiled form of source. It fails as engine.Engine.Compile does.
func (m *Manager) Compile(ctx context.Context, source Source) (*engine.Program, error) {
	return m.programs.get(ctx, source.Digest, source.Size, func() (*engine.Program, error) {
		return m.config.Engine.Compile(ctx, source.Define())
	})
}

// Drain refuses new runs, and waits for the live ones. When ctx ends it cancels those that are
// left, and returns.
func (m *Manager) Drain(ctx context.Context) {
	m.mu.Lock()
	if !m.stopping && len(m.live) == 0 {
		close(m.drained)
	}
	m.stopping = true
	m.mu.Unlock()

	select {
	case <-m.drained:
	case <-ctx.Done():
		m.mu.Lock()
		defer m.mu.Unlock()
		for r := range m.live {
			r.Cancel(fault.New(Stopping, "the daemon stopped before the run could finish"))
		}
	}
}

func (m *Manager) admit(r *Run) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.stopping:
		return fault.New(Stopping, "the daemon is stopping, and starts no more runs")
	case len(m.live) >= m.config.MaxRuns:
		return fault.Limit("max-runs", m.config.MaxRuns, "the daemon has too many live runs")
	}
	m.live[r] = struct{}{}
	return nil
}

func (m *Manager) release(r *Run) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, admitted := m.live[r]; !admitted {
		return
	}
	delete(m.live, r)
	if m.stopping && len(m.live) == 0 {
		close(m.drained)
	}
}

// Panicked logs a recovered panic, and returns the error that a caller sees in its place.
// It must be called while the panic unwinds, or the stack is lost.
func Panicked(log *zap.Logger, value any) *fault.Error {
	log.Error("recovered from a panic", zap.Any("panic", value), zap.ByteString("stack", debug.Stack()))
	return fault.New(Internal, "kedid hit a bug of its own; the daemon's log has the details")
}
