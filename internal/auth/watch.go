package auth

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"time"

	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/adapters/tomlfile"
)

const pollInterval = 500 * time.Millisecond

// watched is files that are loaded again when their content changes. Polling the content sees every
// way of replacing them, among them the swap of a link by which Kubernetes updates a mounted secret.
type watched struct {
	what  string
	load  func() error
	log   *zap.Logger
	paths []string

	seen, tried string // digests
}

// watch loads the files for the first time.
func watch(what string, load func() error, log *zap.Logger, paths ...string) (*watched, error) {
	w := &watched{what: what, load: load, log: log, paths: paths}
	w.tried = w.digest()
	return w, load()
}

// poll loads a change only when it sees it for the second time, so as to miss a file that is half
// written, or a certificate whose key is yet to come.
func (w *watched) poll() {
	before := w.seen
	if w.seen = w.digest(); w.seen != before || w.seen == w.tried {
		return
	}
	w.tried = w.seen
	if err := w.load(); err != nil {
		w.log.Warn("cannot reload "+w.what+"; the last good version stays in use", zap.Error(err))
		return
	}
	w.log.Info("reloaded " + w.what)
}

func (w *watched) digest() string {
	digest := sha256.New()
	for _, path := range w.paths {
		f, err := os.Open(path)
		if err == nil {
			_, err = io.Copy(digest, io.LimitReader(f, tomlfile.MaxBytes+1))
			_ = f.Close()
		}
		fmt.Fprintln(digest, err) // To become unreadable is a change, which load will report.
	}
	return string(digest.Sum(nil))
}

// every calls f at once and then at each interval, until ctx ends.
func every(ctx context.Context, interval time.Duration, f func()) {
	ticks := time.NewTicker(interval)
	defer ticks.Stop()
	for {
		f()
		select {
		case <-ticks.C:
		case <-ctx.Done():
			return
		}
	}
}
