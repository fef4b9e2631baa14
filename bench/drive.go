package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A batch is what a contender is asked for, in a line of JSON. It answers with a line that lists
// the seconds of each run, or exits if a run fails.
type batch struct {
	Runs        int `json:"runs"`
	Concurrency int `json:"concurrency"`
}

// driveCommand is a contender written in Go. Like the peers, it is a process of its own.
type driveCommand struct {
	Workload workload `embed:""`
	Floor    bool     `help:"Use net/http, and no daemon."`
	Hop      bool     `help:"Use net/http behind a bare gRPC server."`
	BaseURL  string   `arg:""`
}

func (c *driveCommand) Run(ctx context.Context, o *options) (err error) {
	switch {
	case c.Floor:
		return drive(ctx, newFloor(c.BaseURL).agent)
	case c.Hop:
		return driveHop(ctx, c.BaseURL)
	}
	d, err := startDaemon(o.Kedid, c.BaseURL)
	if err != nil {
		return err
	}
	return errors.Join(drive(ctx, c.Workload.agent(d.Client)), d.stop())
}

func drive(ctx context.Context, a agent) error {
	for in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout); ; {
		var b batch
		if err := in.Decode(&b); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		seconds, err := b.run(ctx, a)
		if err != nil {
			return err
		}
		if err := out.Encode(seconds); err != nil {
			return err
		}
	}
}

func (b batch) run(ctx context.Context, a agent) ([]float64, error) {
	seconds := make([]float64, b.Runs)
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range b.Concurrency {
		group.Go(func() error {
			for n := int(next.Add(1)); n <= b.Runs; n = int(next.Add(1)) {
				start := time.Now()
				if err := a.check(ctx, n); err != nil {
					return err
				}
				seconds[n-1] = time.Since(start).Seconds()
			}
			return nil
		})
	}
	return seconds, group.Wait()
}
