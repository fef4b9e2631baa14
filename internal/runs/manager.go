// Package runs is a run's life: it admits the run, carries out its effects, and tells its readers
// what happens.
//
// An ephemeral run is a [Run]. It lives in memory and ends with its context. Its program executes on
// the goroutine that calls [Run.Execute]. Besides that it has one goroutine for each model or MCP
// request under way, and one while it has events to send. Waiting for the caller or for a timer costs none.
//
// A durable run begins with [Manager.Start], and is a row of the store. The replica that holds its
// lease executes it: as a Run too, but one that first replays the journal, and whose requests, answers
// and events all pass through the store. So any replica can read it, with a [Reader], or answer it.
package runs

import (
	"cmp"
	"context"
	"encoding/json"
	"runtime/debug"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/cache"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/fair"
	"github.com/kedid/kedid/internal/lag"
	"github.com/kedid/kedid/internal/quota"
	"github.com/kedid/kedid/internal/rules"
	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/telemetry"
)

// The reasons for which the daemon, and not the program, ends a run.
const (
	Stopping fault.Reason = "DAEMON_STOPPING"
	Internal fault.Reason = "INTERNAL"
)

// The reasons for which a call about a durable run fails, besides the errors of the store.
const (
	NoStore    fault.Reason = "NO_STORE"
	Stalled    fault.Reason = "RUN_STALLED"
	OutOfRange fault.Reason = "OUT_OF_RANGE"
)

// Config is what all runs share. Engine, Models, Log and the limits but those for MCP are required.
type Config struct {
	Engine *engine.Engine
	Models model.Provider
	// Connect opens an MCP server. Its context lasts as long as the connection is wanted.
	// If it is nil, MCP servers are refused.
	Connect func(context.Context, effect.Server) (Connection, error)
	Log     *zap.Logger
	// DefaultModel is that of Models. A durable run keeps the one that it began with.
	DefaultModel string
	// Rules are the operator's, and may be nil. They bind every run, whenever it began.
	Rules *rules.Set

	// Store keeps durable runs. If it is nil there are none.
	Store *store.Store
	// Define reads the Bytes of a Source.
	Define func([]byte) (*define.Program, error)
	// ParkGrace is how long a durable run that only waits stays in memory. Zero is five seconds.
	ParkGrace time.Duration
	// UnsafePython says that Python is not sandboxed, and so cannot be replayed.
	UnsafePython bool

	Telemetry telemetry.Config
	// Quotas is nil if there are none.
	Quotas *quota.Keeper

	// MaxRuns bounds the runs in memory, as a fair.Pool does.
	MaxRuns int
	// MaxQueuedRuns is how many durable runs of one tenant may wait for room before more are refused.
	MaxQueuedRuns int
	// Brake refuses new runs while the process lags, and StoreBrake durable ones while the store does. Either may be nil.
	Brake, StoreBrake *lag.Brake
	// MaxValueBytes bounds a tool's result, and an edit.
	MaxValueBytes int
	// MaxReaderStall is how long a run waits for a caller that takes none of its events.
	MaxReaderStall time.Duration
	// MaxMCPOpen and MaxMCPCall bound the waits for an MCP server. Zero is five minutes.
	MaxMCPOpen, MaxMCPCall time.Duration
	// CacheBytes bounds the compiled programs that are kept, by their sources and what their types expand to.
	CacheBytes int
}

// A Connection is an open MCP server. It is safe for concurrent use.
type Connection interface {
	// Server is the operator's name for it, and is empty if they do not list it.
	Server() string
	Tools() []model.Tool
	// Call fails as an effect.ToolCall does, and returns soon after ctx ends.
	Call(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error)
	Close() error
}

// A Manager compiles programs and keeps count of the live runs. It is safe for concurrent use.
type Manager struct {
	config   Config
	programs *cache.Cache[Digest, *engine.Program]

	// life ends, with errLeft, when Drain returns. Durable runs and their readers end with it.
	life    context.Context //nolint:containedctx // Durable runs outlive the calls that start them.
	end     context.CancelCauseFunc
	holders sync.WaitGroup
	// probe lets a test stop a durable run after an entry of its journal, or after a commit.
	probe func(*execution)

	mu       sync.Mutex
	live     map[*Run]struct{} // the ephemeral runs
	places   fair.Pool         // counts them, and the durable ones
	stopping chan struct{}
	drained  chan struct{} // closed once stopping and no run is live
}

// NewManager returns a Manager with no runs. If it has a Store, pass it to that store's Start.
func NewManager(config Config) *Manager {
	config.ParkGrace = cmp.Or(config.ParkGrace, defaultParkGrace)
	m := &Manager{
		config:   config,
		programs: cache.New[Digest, *engine.Program](config.CacheBytes),
		live:     map[*Run]struct{}{},
		probe:    func(*execution) {},
		stopping: make(chan struct{}),
		drained:  make(chan struct{}),
	}
	m.life, m.end = context.WithCancelCause(context.Background())
	return m
}

// Compile returns the compiled form of source. It fails as engine.Engine.Compile does, or for the
// tenant's rate.
func (m *Manager) Compile(ctx context.Context, tenant string, source Source) (program *engine.Program, err error) {
	if err = m.config.Quotas.Pace(tenant); err == nil {
		program, err = m.compile(ctx, tenant, source)
	}
	return program, m.refusal(tenant, err)
}

func (m *Manager) compile(ctx context.Context, tenant string, source Source) (*engine.Program, error) {
	return m.programs.Get(ctx, tenant, source.Digest, source.Size, func() (*engine.Program, error) {
		return m.config.Engine.Compile(ctx, source.Define())
	})
}

// Drain refuses new runs, waits for the ephemeral ones to end, and hands each durable one over as
// soon as it has no model or MCP request under way. When ctx ends it cancels the ephemeral runs that
// are left, and drops the durable ones, which the store queues when it is closed.
func (m *Manager) Drain(ctx context.Context) {
	if m.config.Store != nil {
		m.config.Store.Drain()
	}
	m.mu.Lock()
	if !closed(m.stopping) {
		close(m.stopping)
	}
	m.checkDrained()
	m.mu.Unlock()

	select {
	case <-m.drained:
	case <-ctx.Done():
	}
	m.mu.Lock()
	m.end(errLeft)
	for r := range m.live {
		r.Cancel(fault.New(Stopping, "the daemon stopped before the run could finish"))
	}
	m.mu.Unlock()
	m.holders.Wait()
}

// Active counts the runs in this replica's memory.
func (m *Manager) Active() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.places.Total()
}

// checkDrained needs the lock.
func (m *Manager) checkDrained() {
	if m.places.Total() == 0 && closed(m.stopping) && !closed(m.drained) {
		close(m.drained)
	}
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Panicked logs a recovered panic, and returns the error that a caller sees in its place.
// It must be called while the panic unwinds, or the stack is lost.
func Panicked(log *zap.Logger, value any) *fault.Error {
	log.Error("recovered from a panic", zap.Any("panic", value), zap.ByteString("stack", debug.Stack()))
	return fault.New(Internal, "kedid hit a bug of its own; the daemon's log has the details")
}
