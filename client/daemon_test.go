package client_test

import (
	"context"
	"log"
	"testing"

	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/internal/daemon"
	"github.com/kedid/kedid/internal/modeltest"
)

// address is that of the examples' daemon.
var address string

func TestMain(m *testing.M) {
	var stop func()
	address, stop = serve(nil, "--script", "example=testdata/example.toml", "--model", "scripted:example")
	defer func() {
		stop()
		if err := goleak.Find(); err != nil {
			log.Fatal(err)
		}
	}()
	m.Run()
}

// serve starts a daemon on a loopback port.
func serve(getenv func(string) string, flags ...string) (address string, stop func()) {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	config, err := daemon.Parse(flags)
	check(err)
	config.Getenv = getenv
	d, err := daemon.New(config, zap.NewNop())
	check(err)
	listener, err := daemon.Listen("127.0.0.1:0")
	check(err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- d.Serve(ctx, listener) }()
	return listener.Addr().String(), func() {
		cancel()
		check(<-served)
	}
}

// dial returns a client of a new daemon, whose model has the given turns.
func dial(t *testing.T, turns ...modeltest.Turn) *client.Client {
	t.Helper()
	address, stop := serve(modeltest.New(t, turns...).Getenv, "--model", modeltest.Model)
	t.Cleanup(stop)
	c, err := client.Dial(address)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}
