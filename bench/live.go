package main

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// kinds are the two ways to run W1.
var kinds = map[string]workload{"ephemeral": {}, "durable": {Durable: true}}

type liveCommand struct {
	Runs  int           `default:"10000" help:"How many. The daemon and this process each need a file descriptor for every one."`
	Burst int           `default:"64" help:"How many may be on their way to the model at once."`
	Delay time.Duration `default:"2s" help:"The time that the model takes over a reply."`
	Kinds []string      `default:"ephemeral,durable" enum:"ephemeral,durable" help:"The kinds of run."`
	HTTP2 bool          `name:"http2" help:"Serve the model over HTTP/2 with TLS, as hosted ones are. Otherwise each request takes a connection."`
	Flags []string      `arg:"" optional:"" help:"Flags for the daemon, after --."`
}

func (c *liveCommand) Run(ctx context.Context, o *options) error {
	fmt.Println("| Runs | Live at once | Goroutines | Files | Idle, MB | Peak, MB | KB a run, waiting | KB a run, at the peak | Target | All live, s | All right, s |")
	fmt.Println("| --- | --: | --: | --: | --: | --: | --: | --: | --: | --: | --: |")
	for _, kind := range c.Kinds {
		if err := c.measure(ctx, o, kind); err != nil {
			return fmt.Errorf("%s runs: %w", kind, err)
		}
	}
	return nil
}

// measure starts runs as fast as they reach the model. The first would end before the last began, so the
// model holds its replies until it has a request of every run. Then it lets them all go, which is the worst case.
func (c *liveCommand) measure(ctx context.Context, o *options, kind string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	var requests atomic.Int64
	starting := make(chan struct{}, c.Burst)
	gathered, released, answer := make(chan struct{}), make(chan struct{}), modelHandler(c.Delay)
	model := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-starting:
		default:
		}
		if requests.Add(1) == int64(c.Runs) {
			close(gathered)
		}
		select {
		case <-released:
			answer(w, r)
		case <-ctx.Done():
		}
	}))
	defer model.Close()
	if model.EnableHTTP2 = c.HTTP2; c.HTTP2 {
		model.StartTLS()
		forget, err := trust(model.Certificate())
		if err != nil {
			return err
		}
		defer forget()
	} else {
		model.Start()
	}
	d, err := startDaemon(o.Kedid, model.URL, append(c.Flags, withMetrics)...)
	if err != nil {
		return err
	}
	defer func() { cancel(); err = errors.Join(err, d.stop()) }()
	idle, err := d.usage(ctx)
	if err != nil {
		return err
	}

	start := time.Now()
	var live usage
	var gathering time.Duration
	group, running := errgroup.WithContext(ctx)
	a := kinds[kind].agent(d.Client)
	for n := 0; n < c.Runs && running.Err() == nil; n++ {
		select {
		case starting <- struct{}{}:
			group.Go(func() error { return a.check(running, n) })
		case <-running.Done():
		}
	}
	group.Go(func() (err error) {
		defer close(released)
		select {
		case <-gathered:
		case <-running.Done():
			return fmt.Errorf("only %d reached the model: %w", requests.Load(), context.Cause(running))
		}
		gathering = time.Since(start)
		if live, err = d.usage(running); err == nil && int(live.runs) != c.Runs {
			return fmt.Errorf("the daemon has only %.0f in memory", live.runs)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	total := time.Since(start)
	after, err := d.usage(ctx)
	if err != nil {
		return err
	}

	const mostKB = 100
	each := func(bytes float64) float64 { return (bytes - idle.resident) / live.runs / 1e3 }
	fmt.Printf("| %s | %.0f | %.0f | %.0f | %.0f | %.0f | %.1f | %.1f | %d, %s | %.1f | %.1f |\n",
		kind, live.runs, live.goroutines, live.files, idle.resident/1e6, after.peak/1e6,
		each(live.resident), each(after.peak), mostKB, verdict(each(after.peak) < mostKB), gathering.Seconds(), total.Seconds())
	return nil
}

// trust makes the daemons that are started from now on accept a certificate.
func trust(certificate *x509.Certificate) (forget func(), _ error) {
	file, err := os.CreateTemp("", "kedid-bench")
	if err != nil {
		return nil, err
	}
	err = pem.Encode(file, &pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})
	return func() { _ = os.Remove(file.Name()) }, errors.Join(err, file.Close(), os.Setenv("SSL_CERT_FILE", file.Name()))
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "missed"
}
