// Package daemon configures kedid and wires its parts together, for both commands.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/kedid/kedid/internal/adapters"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/python"
	"github.com/kedid/kedid/internal/engine/python/pyenv"
	"github.com/kedid/kedid/internal/engine/python/worker"
	"github.com/kedid/kedid/internal/engine/script"
	"github.com/kedid/kedid/internal/lag"
	"github.com/kedid/kedid/internal/quota"
	"github.com/kedid/kedid/internal/runs"
	"github.com/kedid/kedid/internal/server"
	"github.com/kedid/kedid/internal/store"
)

// farewell is how long calls get to send their last words, once no run is left.
const farewell = 2 * time.Second

// A Daemon serves the API once.
type Daemon struct {
	door
	web       Web
	log       *zap.Logger
	delay     time.Duration
	drain     time.Duration
	heartbeat time.Duration
	store     *store.Store // nil in a Local
	place     []zap.Field  // where the store is, for the log
	monitor   monitor
	quotas    *quota.Keeper
	gauge     *lag.Gauge // nil unless lag is limited
	models    *adapters.Registry
	python    *python.Engine
	scripts   *script.Engine
	runs      *runs.Manager
	server    *server.Server
}

// New returns a Daemon, whose resources Serve releases.
func New(config Config, log *zap.Logger) (*Daemon, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if config.Getenv == nil {
		config.Getenv = os.Getenv
	}
	entrance, err := openDoor(config, log)
	if err != nil {
		return nil, err
	}
	ruleSet, err := config.loadRules()
	if err != nil {
		return nil, err
	}
	if err := config.nameless(ruleSet); err != nil {
		log.Warn(err.Error())
	}
	models, err := config.Registry()
	if err != nil {
		return nil, err
	}
	connect, err := connector(config, log)
	if err != nil {
		return nil, err
	}

	d := &Daemon{door: entrance, web: config.Web, log: log, models: models, delay: config.ShutdownDelay, drain: config.Drain, heartbeat: config.Heartbeat}
	if d.quotas, err = openQuotas(config, d.auth, log); err != nil {
		return nil, err
	}
	if d.monitor, err = newMonitor(config, models, log); err != nil {
		return nil, err
	}
	if !config.local {
		if err := d.openStore(config); err != nil {
			return nil, err
		}
	}
	workers := worker.Config{
		Python:      pyenv.Find,
		Sandbox:     !config.UnsafePython,
		Warm:        config.warmWorkers,
		MaxWorkers:  int(config.MaxPythonWorkers),
		CPU:         config.MaxPythonCPU,
		Wall:        config.MaxPythonWall,
		Memory:      int64(config.MaxPythonMemory),
		TotalMemory: int64(config.MaxPythonTotalMemory),
	}.Shared()
	d.python, d.scripts = python.New(workers), script.New(workers)
	brake, storeBrake, err := d.brakes(config)
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	d.runs = runs.NewManager(runs.Config{
		Engine: engine.New(engine.Config{
			Limits:      config.limits(),
			Parallel:    int(config.Parallel),
			Python:      d.python,
			Scripts:     d.scripts,
			ForcePython: config.Backend == "python",
			Dir:         config.ownDir,
			User:        config.user,
		}),
		Models:         models,
		DefaultModel:   models.Default,
		Connect:        connect,
		Rules:          ruleSet,
		Store:          d.store,
		Define:         server.Define,
		ParkGrace:      config.ParkGrace,
		UnsafePython:   config.UnsafePython,
		Log:            log,
		Telemetry:      d.monitor.Config,
		Quotas:         d.quotas,
		MaxRuns:        int(config.MaxRuns),
		MaxQueuedRuns:  int(config.MaxQueuedRuns),
		Brake:          brake,
		StoreBrake:     storeBrake,
		MaxValueBytes:  int(config.MaxValueBytes),
		MaxReaderStall: config.MaxReaderStall,
		MaxMCPOpen:     config.MaxMCPOpen,
		MaxMCPCall:     config.MaxMCPCall,
		CacheBytes:     int(config.MaxCacheBytes),
	})
	if metrics := d.monitor.Metrics; metrics != nil {
		metrics.Watch(d.store, d.runs.Active, d.python.Pool().Workers)
	}
	d.server, err = server.New(d.guard(server.Config{
		Runs: d.runs, Store: d.store, Log: log, MaxStartWait: config.MaxStartWait, MaxConnectionAge: config.MaxConnectionAge,
		Telemetry: d.monitor.Config,
	}))
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

// brakes returns none for a command's own daemon, which has no other runs to protect.
func (d *Daemon) brakes(config Config) (process, database *lag.Brake, err error) {
	if config.MaxLag == 0 || config.local {
		return nil, nil, nil
	}
	d.gauge, err = lag.NewGauge()
	return &lag.Brake{Lag: d.gauge.Lag, Most: config.MaxLag}, &lag.Brake{Lag: d.store.Lag, Most: config.MaxLag}, err
}

// Registry returns the providers and models that c configures.
func (c *Config) Registry() (*adapters.Registry, error) {
	return adapters.New(adapters.Config{
		Getenv:        c.Getenv,
		File:          c.Models,
		DefaultModel:  c.Model,
		Scripts:       c.Scripts,
		AnyScriptPath: c.ownDir != "",
	})
}

// Listen opens a TCP address. Serve refuses one that the daemon's Access does not permit.
func Listen(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %q: %w", address, err)
	}
	return listener, nil
}

// Serve answers calls and executes stored runs until Config.ShutdownDelay after ctx ends. It then
// hands its durable runs over, lets the ephemeral ones finish for as long as Config.Drain, and
// returns once all has stopped. It closes the listener.
func (d *Daemon) Serve(ctx context.Context, listener net.Listener) error {
	var (
		site    *site
		metrics zap.Field
	)
	err := d.access.permit(listener.Addr())
	if err == nil {
		site, err = d.openSite(listener.Addr())
	}
	if err == nil {
		metrics, err = d.monitor.serve(d.server.Healthy)
	}
	if err == nil && d.store != nil {
		d.reconcile()
		err = d.store.Start(context.WithoutCancel(ctx), d.runs)
	}
	if err != nil {
		site.close()
		d.stop()
		return errors.Join(err, listener.Close(), d.close())
	}
	d.log.Info("serving", append([]zap.Field{zap.Stringer("address", listener.Addr()), metrics}, d.place...)...)

	ctx, stop := d.linger(ctx)
	defer stop()
	var tasks sync.WaitGroup
	tasks.Go(func() {
		defer stop()
		if err = d.server.Serve(listener); errors.Is(err, grpc.ErrServerStopped) {
			err = nil
		}
	})
	tasks.Go(func() { d.serveSite(site) })
	tasks.Go(func() { d.watchAccess(ctx) })
	if d.store != nil {
		tasks.Go(func() { d.watchStore(ctx) })
		tasks.Go(func() { d.watchQuotas(ctx) })
	}
	<-ctx.Done()
	d.log.Info("stopping", zap.Duration("drain", d.drain))
	d.stop()
	tasks.Wait()
	d.reconcile() // What was spent during the drain counts too.
	return errors.Join(err, d.close())
}

// linger returns a context that outlasts parent by the shutdown delay. A balancer goes on sending
// new connections until it has learnt that the daemon is not ready.
func (d *Daemon) linger(parent context.Context) (context.Context, context.CancelFunc) {
	if d.delay == 0 {
		return context.WithCancel(parent)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	forget := context.AfterFunc(parent, func() {
		d.server.Withdraw()
		d.log.Info("withdrawn", zap.Duration("delay", d.delay))
		time.AfterFunc(d.delay, cancel)
	})
	return ctx, func() { forget(); cancel() }
}

func (d *Daemon) close() error {
	d.monitor.close()
	d.models.Close()
	var err error
	if d.store != nil {
		err = d.store.Close()
	}
	if d.gauge != nil {
		err = errors.Join(err, d.gauge.Close())
	}
	return errors.Join(err, d.python.Close(), d.scripts.Close())
}

func (d *Daemon) stop() {
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		d.server.GracefulStop()
	}()

	ctx, cancel := context.WithTimeout(context.Background(), d.drain)
	defer cancel()
	d.runs.Drain(ctx)

	// What is left may never end by itself: a health watch, or a client that does not read.
	force := time.AfterFunc(farewell, d.server.Stop)
	defer force.Stop()
	<-stopped
}
