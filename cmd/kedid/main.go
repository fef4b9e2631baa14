// Kedid serves Kedi programs over gRPC.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/kedid/kedid/cmd/kedid/internal/ballast"
	"github.com/kedid/kedid/internal/daemon"
)

func main() {
	config, err := daemon.Parse(os.Args[1:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "kedid: %v\nRun kedid --help for the flags.\n", err)
		os.Exit(2)
	}
	if err := serve(config); err != nil {
		fmt.Fprintln(os.Stderr, "kedid:", err)
		os.Exit(1)
	}
}

func serve(config daemon.Config) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Once the daemon is draining, a second signal ends it at once.
	context.AfterFunc(ctx, stop)

	// By default the collector would run dozens of times a second on a small heap, and let a large one
	// double.
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(50)
		defer runtime.KeepAlive(ballast.New(128))
	}

	log := daemon.NewLogger(config.LogLevel)
	if config.UnsafePython {
		log.Warn("Python is not sandboxed: every caller has this process's rights")
	}
	d, err := daemon.New(config, log)
	if err != nil {
		return err
	}
	listener, err := daemon.Listen(config.Listen)
	if err != nil {
		return err
	}
	return d.Serve(ctx, listener)
}
