//go:build linux

package chaos

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

var (
	full = flag.Bool("full", false, "run the long forms, which take minutes")
	seed = flag.Uint64("seed", 1, "picks the faults, their victims and the plan of each run")
)

// A scenario is rounds of faults, each round in a seeded order, spread over at least so many runs.
type scenario struct {
	kedid        string
	heartbeat    time.Duration // zero is the default
	faults       []fault
	rounds, runs int
	// quiet is how long to wait, after the faults, for one more run to end.
	quiet time.Duration
}

const shortHeartbeat = 500 * time.Millisecond

func TestChaos(t *testing.T) {
	s := scenario{kedid: build(t), heartbeat: shortHeartbeat, faults: allFaults, rounds: 1, runs: 100, quiet: time.Minute}
	if *full {
		s.rounds, s.runs = 9, 2000
	}
	for _, line := range summarize(Check(s.play(t))) {
		t.Error(line)
	}
}

// TestTakeover reports how long a takeover takes with the default heartbeat.
func TestTakeover(t *testing.T) {
	needFull(t)
	s := scenario{kedid: build(t), faults: []fault{kill}, rounds: 3, runs: 200, quiet: time.Minute}
	for _, line := range summarize(Check(s.play(t))) {
		t.Error(line)
	}
}

// TestUnfenced shows that the faults reach the fence, and that the checkers see what it prevents.
func TestUnfenced(t *testing.T) {
	needFull(t)
	s := scenario{kedid: build(t, withoutFences(t)), heartbeat: shortHeartbeat, faults: []fault{freeze}, rounds: 6, runs: 300, quiet: 10 * time.Second}
	objections := Check(s.play(t))
	for _, line := range summarize(objections) {
		t.Log(line)
	}
	if len(objections["RunOnce"]) == 0 {
		t.Error("without fencing, no call was seen to be repeated")
	}
}

func needFull(t *testing.T) {
	if !*full {
		t.Skip("needs -full")
	}
}

func (s scenario) play(t *testing.T) *History {
	flags := []string{"--park-grace=" + parkGrace.String(), "--host-grace=" + hostGrace.String()}
	if s.heartbeat > 0 {
		flags = append(flags, "--heartbeat="+s.heartbeat.String())
	}
	l, stop := newLoad(newCluster(t, s.kedid, flags))
	flowing, stopFlow := context.WithCancel(l.ctx)
	defer stopFlow()
	l.working.Go(func() { l.flow(flowing, rand.New(rand.NewPCG(*seed, 0))) })

	n := &nemesis{load: l, random: rand.New(rand.NewPCG(*seed, 1))}
	began, struck, total := time.Now(), 0, s.rounds*len(s.faults)
	awaitShare := func() {
		struck++
		l.await("runs to flow", func() bool { return l.started.Load() >= int64(s.runs*struck/(total+1)) })
	}
	for range s.rounds {
		for _, i := range n.random.Perm(len(s.faults)) {
			awaitShare()
			fault, victim := s.faults[i], n.random.IntN(replicas)
			t.Logf("%s %s at %d, with %d runs in flight and %d ended", time.Now().Format("15:04:05.0"), fault.name, victim, l.inFlight(), l.ended.Load())
			fault.strike(n, victim)
		}
	}
	awaitShare()
	stopFlow()
	for ended, since := l.ended.Load(), time.Now(); l.inFlight() > 0 && time.Since(since) < s.quiet; time.Sleep(orderInterval) {
		if now := l.ended.Load(); now > ended {
			ended, since = now, time.Now()
		}
	}
	took := time.Since(began).Round(time.Second)
	stop()

	h := l.collect()
	t.Logf("seed %d: %d faults in %v\n%s", *seed, total, took, figures(h))
	if slices.Sort(n.takeovers); len(n.takeovers) > 0 {
		t.Logf("from a kill to the takeover of its last run, with the flags %v: median %.1f s, longest %.1f s",
			flags, n.takeovers[len(n.takeovers)/2].Seconds(), slices.Max(n.takeovers).Seconds())
	}
	return h
}

// collect completes the history with all that is stored.
func (l *load) collect() *History {
	ctx, cancel := context.WithTimeout(l.t.Context(), 2*patience)
	defer cancel()
	c, err := client.Dial(l.proxies[0].Addr().String(), l.taps()...)
	must(l.t, err)
	defer c.Close()
	h := &l.history
	for listed, err := range c.ListRuns(ctx, client.RunFilter{}) {
		must(l.t, err)
		run := new(Run)
		run.Run, err = c.GetRun(ctx, listed.Name)
		must(l.t, err)
		if h.Runs = append(h.Runs, run); run.State < kediv1.Run_STATE_SUCCEEDED {
			continue
		}
		for event, err := range c.Watch(ctx, run.Name, 0) {
			must(l.t, err)
			run.Events = append(run.Events, event)
		}
	}
	for approval, err := range c.ListApprovals(ctx, client.ApprovalFilter{Closed: true}) {
		must(l.t, err)
		h.Approvals = append(h.Approvals, approval)
	}
	h.Claims = l.claims()
	return h
}

// figures says how much a history holds of what the checkers look at.
func figures(h *History) string {
	endings := groupBy(h.Runs, func(r *Run) string { return cmp.Or(r.Failure.GetReason(), r.State.String()) })
	states := groupBy(h.Approvals, func(a *kediv1.Approval) string { return a.State.String() })
	late := groupBy(h.Replies, func(r Reply) bool { return r.Counted })[false]
	resumed := groupBy(h.Feeds, func(f *Feed) bool { return f.After > 0 })[true]
	return fmt.Sprintf("%d runs: %s\n%d approvals: %s\n%d decisions, of which %d were told that they came too late\n"+
		"%d tool calls delivered, %d of them again on a new stream; %d risky calls run\n%d streams of events, %d of them resumed",
		len(h.Runs), counts(endings), len(h.Approvals), counts(states), len(h.Decisions), len(late),
		len(h.Deliveries), len(h.Deliveries)-len(groupBy(h.Deliveries, Delivery.attempt)), len(h.Executions), len(h.Feeds), len(resumed))
}

func counts[T any](groups map[string][]T) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		parts = append(parts, fmt.Sprint(len(groups[key]), " ", strings.ToLower(strings.TrimPrefix(key, "STATE_"))))
	}
	return strings.Join(parts, ", ")
}

// summarize gives each checker's count of objections, and its first few.
func summarize(objections map[string][]string) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(objections)) {
		all := objections[name]
		lines = append(lines, fmt.Sprintf("%s objects %d times:\n%s", name, len(all), strings.Join(all[:min(len(all), 5)], "\n")))
	}
	return lines
}
