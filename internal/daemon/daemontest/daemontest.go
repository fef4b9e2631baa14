// Package daemontest starts real daemons on loopback, for tests.
//
//	model := modeltest.New(t, modeltest.Turn{Text: "Hello."})
//	d := daemontest.Start(t, model, "--max-steps=100")
//	runs := kediv1.NewRunServiceClient(d.Conn)
package daemontest

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/kedid/kedid/internal/daemon"
	"github.com/kedid/kedid/internal/modeltest" //nolint:depguard // This package is for tests too.
	"github.com/kedid/kedid/internal/pgtest"
	"github.com/kedid/kedid/internal/server"
	"github.com/kedid/kedid/internal/store/storetest"
)

// A Model is a server, such as modeltest's, with the variables that lead to it.
type Model interface{ Getenv(name string) string }

// A Daemon serves until its test ends.
type Daemon struct {
	Addr string
	Conn *grpc.ClientConn
	// Log holds what the daemon has logged since it last started.
	Log *observer.ObservedLogs
	// Stop stops the daemon gracefully, and waits for that. It may be called again.
	Stop func()

	config daemon.Config
}

// Start starts a daemon whose default model is the given one, with any further flags of kedid's.
// Unless those name a store, it has SQLite in a folder of its own.
// The test fails if the daemon logs an error, as it does for a panic.
func Start(t testing.TB, model Model, flags ...string) *Daemon {
	t.Helper()
	// With a limit on lag, a test would depend on the machine's speed.
	defaults := []string{"--listen=127.0.0.1:0", "--max-lag=0", "--model=" + modeltest.Model}
	if !slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "--data") }) {
		defaults = append(defaults, "--data="+storetest.Dir(t))
	}
	config, err := daemon.Parse(append(defaults, flags...))
	if err != nil {
		t.Fatal(err)
	}
	config.Getenv = model.Getenv
	d := &Daemon{Addr: config.Listen, config: config}
	d.serve(t)
	t.Cleanup(func() { d.Stop() })
	d.Conn = d.Dial(t)
	return d
}

// Replicas starts n daemons, as Start does, that share a new PostgreSQL database.
func Replicas(t testing.TB, model *modeltest.Server, n int, flags ...string) []*Daemon {
	t.Helper()
	flags = append([]string{"--database=" + pgtest.Database(t)}, flags...)
	replicas := make([]*Daemon, n)
	for i := range replicas {
		replicas[i] = Start(t, model, flags...)
	}
	return replicas
}

// Restart stops the daemon if it runs, and starts another at its address and on its store.
// It replaces Conn; other connections come back by themselves.
func (d *Daemon) Restart(t testing.TB) {
	t.Helper()
	d.Stop()
	d.serve(t)
	d.Conn = d.Dial(t)
}

func (d *Daemon) serve(t testing.TB) {
	t.Helper()
	listener, err := daemon.Listen(d.Addr)
	if err != nil {
		t.Fatal(err)
	}
	core, log := observer.New(d.config.LogLevel)
	started, err := daemon.New(d.config, zap.New(core))
	if err != nil {
		_ = listener.Close()
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- started.Serve(ctx, listener) }()
	d.Addr, d.Log = listener.Addr().String(), log
	d.Stop = sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			t.Errorf("serving: %v", err)
		}
		for _, entry := range log.FilterLevelExact(zap.ErrorLevel).All() {
			t.Errorf("the daemon logged an error: %s %v", entry.Message, entry.ContextMap())
		}
	})
}

// Dial returns a further connection, which is closed when the test ends.
func (d *Daemon) Dial(t testing.TB, options ...grpc.DialOption) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient(d.Addr, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(server.MaxMessageBytes)),
	}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}
