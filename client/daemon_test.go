package client_test

import (
	"context"
	"log"
	"os"
	"testing"

	"go.uber.org/goleak"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/internal/daemon"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/modeltest"
)

// address is that of the examples' daemon.
var address string

func TestMain(m *testing.M) {
	check := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	libraries := goleak.IgnoreCurrent()
	data, err := os.MkdirTemp("", "kedid")
	check(err)
	defer os.RemoveAll(data)
	config, err := daemon.Parse([]string{"--data", data, "--script", "example=testdata/example.toml", "--model", "scripted:example"})
	check(err)
	d, err := daemon.New(config, zap.NewNop())
	check(err)
	listener, err := daemon.Listen("127.0.0.1:0")
	check(err)
	address = listener.Addr().String()
	ctx, stop := context.WithCancel(context.Background())
	served := background(func() error { return d.Serve(ctx, listener) })

	m.Run()
	stop()
	check(<-served)
	check(goleak.Find(libraries))
}

// start starts a daemon whose model has the given turns.
func start(t *testing.T, turns ...modeltest.Turn) *daemontest.Daemon {
	t.Helper()
	return daemontest.Start(t, modeltest.New(t, turns...))
}

func connect(t *testing.T, address string, options ...grpc.DialOption) *client.Client {
	t.Helper()
	c, err := client.Dial(address, options...)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c
}

// dial returns a client of a new daemon.
func dial(t *testing.T, turns ...modeltest.Turn) *client.Client {
	t.Helper()
	return connect(t, start(t, turns...).Addr)
}
