package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/prometheus/procfs"
)

// A contender is a process that runs the workload in batches.
type contender struct {
	name    string
	command []string
	// jit is set if its code gets faster for tens of thousands of runs, and so needs a long warm-up.
	jit bool

	cmd     *exec.Cmd
	batches io.WriteCloser
	answers *json.Decoder

	// The figures so far, in seconds: one of cpu for each round, and a latency for each run.
	cpu, latencies []float64
}

func (c *contender) start(ctx context.Context, baseURL string) (err error) {
	c.cmd = exec.CommandContext(ctx, c.command[0], append(c.command[1:], baseURL)...)
	c.cmd.Stderr = os.Stderr
	if c.batches, err = c.cmd.StdinPipe(); err != nil {
		return err
	}
	c.cmd.Cancel = c.batches.Close // So that it stops its daemon.
	answers, err := c.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	c.answers = json.NewDecoder(answers)
	return c.cmd.Start()
}

func (c *contender) stop() error { return errors.Join(c.batches.Close(), c.cmd.Wait()) }

// runFor runs batches for at least d, and returns the seconds of each run. Batches grow, so that
// the ends of one, when fewer runs are under way, count for little.
func (c *contender) runFor(d time.Duration, concurrency int) (all []float64, err error) {
	b := batch{Runs: 2 * concurrency, Concurrency: concurrency}
	for start := time.Now(); time.Since(start) < d; b.Runs = len(all) {
		var seconds []float64
		if err := errors.Join(json.NewEncoder(c.batches).Encode(b), c.answers.Decode(&seconds)); err != nil {
			return nil, fmt.Errorf("%s has failed: %w", c.name, err)
		}
		all = append(all, seconds...)
	}
	return all, nil
}

// round measures the processor time of runs made many at once, and the latency of runs made alone.
func (c *contender) round(d time.Duration) error {
	before, err := cpuSeconds(c.cmd.Process.Pid)
	if err != nil {
		return err
	}
	runs, err := c.runFor(d, concurrency)
	if err != nil {
		return err
	}
	after, err := cpuSeconds(c.cmd.Process.Pid)
	if err != nil {
		return err
	}
	alone, err := c.runFor(d/2, 1)
	c.cpu, c.latencies = append(c.cpu, (after-before)/float64(len(runs))), append(c.latencies, alone...)
	return err
}

// cpuSeconds returns the user and system time of a process and its descendants, living or waited for.
func cpuSeconds(pid int) (float64, error) {
	processes, err := procfs.AllProcs()
	if err != nil {
		return 0, err
	}
	stats := map[int]procfs.ProcStat{}
	for _, p := range processes {
		if stat, err := p.Stat(); err == nil { // Else it has just ended.
			stats[p.PID] = stat
		}
	}
	const ticksPerSecond = 100
	var seconds float64
	for p, stat := range stats {
		for p != pid && p != 0 {
			p = stats[p].PPID
		}
		if p == pid {
			seconds += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/ticksPerSecond
		}
	}
	return seconds, nil
}
