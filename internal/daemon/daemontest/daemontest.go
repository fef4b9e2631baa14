// Package daemontest starts a real daemon on loopback, for tests.
//
//	model := modeltest.New(t, modeltest.Turn{Text: "Hello."})
//	d := daemontest.Start(t, model, "--max-steps=100")
//	runs := kediv1.NewRunServiceClient(d.Conn)
package daemontest

import (
	"context"
	"sync"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/kedid/kedid/internal/daemon"
	"github.com/kedid/kedid/internal/modeltest" //nolint:depguard // This package is for tests too.
	"github.com/kedid/kedid/internal/server"
)

// A Daemon serves until its test ends.
type Daemon struct {
	Addr string
	Conn *grpc.ClientConn
	// Log holds what the daemon has logged.
	Log *observer.ObservedLogs
	// Stop stops the daemon gracefully, and waits for that. It may be called again.
	Stop func()
}

// Start starts a daemon whose default model is the given one, with any further flags of kedid's.
// The test fails if the daemon logs an error, as it does for a panic.
func Start(t testing.TB, model *modeltest.Server, flags ...string) *Daemon {
	t.Helper()
	config, err := daemon.Parse(append([]string{"--listen=127.0.0.1:0", "--model=" + modeltest.Model}, flags...))
	if err != nil {
		t.Fatal(err)
	}
	config.Getenv = model.Getenv
	core, log := observer.New(config.LogLevel)
	d, err := daemon.New(config, zap.New(core))
	if err != nil {
		t.Fatal(err)
	}
	listener, err := daemon.Listen(config.Listen)
	if err != nil {
		t.Fatal(err)
	}

	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- d.Serve(ctx, listener) }()
	started := &Daemon{Addr: listener.Addr().String(), Log: log, Stop: sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			t.Errorf("serving: %v", err)
		}
		for _, entry := range log.FilterLevelExact(zap.ErrorLevel).All() {
			t.Errorf("the daemon logged an error: %s %v", entry.Message, entry.ContextMap())
		}
	})}
	t.Cleanup(started.Stop)
	started.Conn = started.Dial(t)
	return started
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
