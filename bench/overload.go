package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

const (
	// periods is how many rows the time is divided into.
	periods = 10
	// mostOpen bounds this process's memory, should the daemon stop answering.
	mostOpen = 40_000
)

type overloadCommand struct {
	Time   time.Duration `default:"10m" help:"How long to overload the daemon, for each kind of run."`
	Factor float64       `default:"2" help:"The load, as a multiple of the capacity."`
	Delay  time.Duration `help:"The time that the model takes over a reply, once the capacity is known."`
	Kinds  []string      `default:"ephemeral,durable" enum:"ephemeral,durable" help:"The kinds of run."`
	Flags  []string      `arg:"" optional:"" help:"Flags for the daemon, after --."`
}

func (c *overloadCommand) Run(ctx context.Context, o *options) error {
	// The daemon gets half of the processors, or the callers and the model would be what is overloaded.
	processors := max(runtime.GOMAXPROCS(0)/2, 1)
	if err := os.Setenv("GOMAXPROCS", strconv.Itoa(processors)); err != nil {
		return err
	}
	for _, kind := range c.Kinds {
		var capacity float64
		err := c.with(o, kind, 0, func(_ *daemon, a agent) (err error) {
			capacity, err = capacityOf(ctx, a)
			return err
		})
		if err == nil {
			fmt.Printf("W1, %s, with GOMAXPROCS=%d: the capacity is %.0f runs a second, and %.0f are offered.\n\n", kind, processors, capacity, c.Factor*capacity)
			err = c.with(o, kind, c.Delay, func(d *daemon, a agent) error { return c.offer(ctx, d, a, c.Factor*capacity) })
		}
		if err != nil {
			return fmt.Errorf("%s runs: %w", kind, err)
		}
	}
	return nil
}

// with gives use a new daemon, and an agent that does not wait out a refusal.
func (c *overloadCommand) with(o *options, kind string, delay time.Duration, use func(*daemon, agent) error) error {
	model := serveModel(delay)
	defer model.Close()
	d, err := startDaemon(o.Kedid, model.URL, append(c.Flags, withMetrics)...)
	if err != nil {
		return err
	}
	caller, err := client.Dial(d.address, grpc.WithStreamInterceptor(impatient))
	if err == nil {
		err = errors.Join(use(d, kinds[kind].agent(caller)), caller.Close())
	}
	return errors.Join(err, d.stop())
}

// capacityOf returns the most runs a second in several rounds of a closed loop.
func capacityOf(ctx context.Context, a agent) (rate float64, _ error) {
	for range 6 {
		b, start := batch{Runs: max(int(rate), 8*concurrency), Concurrency: concurrency}, time.Now()
		if _, err := b.run(ctx, a); err != nil {
			return 0, err
		}
		rate = max(rate, float64(b.Runs)/time.Since(start).Seconds())
	}
	return rate, nil
}

// offer starts runs on a schedule, whatever becomes of them. Each is timed from when it was due.
func (c *overloadCommand) offer(ctx context.Context, d *daemon, a agent, rate float64) error {
	ctx, cancel := context.WithTimeout(ctx, c.Time+2*time.Minute)
	defer cancel()
	if _, err := (batch{Runs: 4 * concurrency, Concurrency: concurrency}).run(ctx, a); err != nil { // The daemon warms up.
		return err
	}
	var rows [periods]period
	start := time.Now()
	rowAt := func(t time.Time) *period { return &rows[min(t.Sub(start)*periods/c.Time, periods-1)] }

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(mostOpen)
	group.Go(func() error {
		for ; time.Since(start) < c.Time; time.Sleep(time.Second) {
			row := rowAt(time.Now())
			u, err := d.usage(ctx)
			if err != nil {
				return err
			}
			row.usages = append(row.usages, u)
		}
		return nil
	})
	for n := range int(rate * c.Time.Seconds()) {
		due := start.Add(time.Duration(float64(n) / rate * float64(time.Second)))
		if time.Sleep(time.Until(due)); ctx.Err() != nil {
			break
		}
		group.Go(func() error { return rowAt(due).record(a.check(ctx, n), due) })
	}
	if err := group.Wait(); err != nil {
		return err
	}

	fmt.Println("| Until | Finished a second | Median, ms | p99, ms | Refused a second | Median, ms | p99, ms | Most runs | Most goroutines | Most resident, MB |")
	fmt.Println("| --- | --: | --: | --: | --: | --: | --: | --: | --: | --: |")
	length := c.Time / periods
	for i := range rows {
		row := &rows[i]
		var most usage
		for _, u := range row.usages {
			most = usage{runs: max(most.runs, u.runs), goroutines: max(most.goroutines, u.goroutines), resident: max(most.resident, u.resident)}
		}
		fmt.Printf("| %v | %s | %s | %.0f | %.0f | %.0f |\n",
			length*time.Duration(i+1), cells(row.finished, length), cells(row.refused, length), most.runs, most.goroutines, most.resident/1e6)
	}
	fmt.Println()
	return nil
}

// A period holds the seconds of the runs that were due in it, and the daemon's usage once a second.
type period struct {
	usages []usage

	mu                sync.Mutex
	finished, refused []float64
}

// record returns err, unless it is a refusal.
func (p *period) record(err error, due time.Time) error {
	seconds := time.Since(due).Seconds()
	p.mu.Lock()
	defer p.mu.Unlock()
	if e, ok := errors.AsType[*client.Error](err); ok && e.Reason == "OVERLOADED" {
		p.refused = append(p.refused, seconds)
		return nil
	}
	p.finished = append(p.finished, seconds)
	return err
}

func cells(seconds []float64, length time.Duration) string {
	if len(seconds) == 0 {
		return "0 | |"
	}
	return fmt.Sprintf("%.0f | %.0f | %.0f", float64(len(seconds))/length.Seconds(), quantile(seconds, 0.5), quantile(seconds, 0.99))
}

// impatient hides a refusal's delay from the client, which then returns it.
func impatient(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, options...)
	return impatientStream{stream}, err
}

type impatientStream struct{ grpc.ClientStream }

func (s impatientStream) RecvMsg(m any) error {
	err := s.ClientStream.RecvMsg(m)
	event := m.(*kediv1.Event)
	for _, detail := range status.Convert(err).Details() {
		if failure, ok := detail.(*kediv1.Failure); ok { // A start that is refused unread has no event.
			event.Kind, err = &kediv1.Event_Failure{Failure: failure}, nil
		}
	}
	if event.GetFailure() != nil {
		event.GetFailure().RetryDelay = nil
	}
	return err
}
