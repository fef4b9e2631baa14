package main

import (
	"context"
	_ "embed"
	"log"
	"os"
	"path/filepath"

	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/daemon"
)

//go:embed replies.toml
var replies []byte

const scriptedModel = "scripted:refund"

// startDaemon does what `kedid --listen 127.0.0.1:0 --data "$(mktemp -d)" --script refund=replies.toml` does.
// A service of your own has no need of it, and dials a kedid that is running.
func startDaemon() (address string, stop func(), err error) {
	dir, err := os.MkdirTemp("", "refund")
	if err != nil {
		return "", nil, err
	}
	defer func() {
		if err != nil {
			os.RemoveAll(dir)
		}
	}()
	script := filepath.Join(dir, "replies.toml")
	if err := os.WriteFile(script, replies, 0o600); err != nil {
		return "", nil, err
	}

	config, err := daemon.Parse([]string{"--data", dir, "--script", "refund=" + script})
	if err != nil {
		return "", nil, err
	}
	d, err := daemon.New(config, daemon.NewLogger(zap.ErrorLevel))
	if err != nil {
		return "", nil, err
	}
	listener, err := daemon.Listen("127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- d.Serve(ctx, listener) }()
	return listener.Addr().String(), func() {
		defer os.RemoveAll(dir)
		cancel()
		if err := <-served; err != nil {
			log.Print(err)
		}
	}, nil
}
