//go:build linux

package chaos

import (
	"math/rand/v2"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// A nemesis strikes a cluster with one fault after another.
type nemesis struct {
	*load
	random *rand.Rand
	// takeovers holds, for each kill, how long it was until the last of its runs went on elsewhere.
	takeovers []time.Duration
}

// A fault strikes at a replica or its team, and returns once it has mended what it broke.
type fault struct {
	name   string
	strike func(n *nemesis, victim int)
}

var (
	kill      = fault{"kill -9", (*nemesis).killReplica}
	freeze    = fault{"SIGSTOP", (*nemesis).freezeReplica}
	allFaults = []fault{
		kill, freeze,
		{"rolling restart", (*nemesis).rollReplicas},
		{"database crash", (*nemesis).crashDatabase},
		{"dropped streams", (*nemesis).dropStreams},
		{"host crash", (*nemesis).crashHost},
	}
)

func (n *nemesis) pause(most time.Duration) { time.Sleep(time.Duration(n.random.Int64N(int64(most)))) }

// catch returns once a trap holds the work of several orders.
func (n *nemesis) catch(t *trap) (release func()) {
	release = t.set()
	n.t.Cleanup(release)
	n.await("work to reach the victim", func() bool { return len(t.caught()) >= 2 })
	return release
}

// interrupt stops a replica that waits for the model, lets the replies go, and waits until others
// have taken those runs over. It returns how long that took.
func (n *nemesis) interrupt(victim int, stop func()) (longest time.Duration) {
	trap := &n.model.traps[victim]
	release := n.catch(trap)
	since := time.Now()
	stop()
	release()
	for _, order := range trap.caught() {
		n.await("the takeover of "+order, func() bool {
			took, ok := n.model.askedElsewhere(order, victim, since)
			longest = max(longest, took)
			p := n.plan(order)
			return ok || p.cancel > 0 || p.ended.Load()
		})
	}
	return longest
}

func (n *nemesis) killReplica(victim int) {
	n.takeovers = append(n.takeovers, n.interrupt(victim, func() { n.kill(victim) }))
	n.restart(victim)
}

// freezeReplica makes a zombie: it wakes to find the model's replies for runs that it has lost.
func (n *nemesis) freezeReplica(victim int) {
	n.interrupt(victim, func() { n.signal(victim, syscall.SIGSTOP) })
	n.pause(hostGrace)
	n.signal(victim, syscall.SIGCONT)
}

func (n *nemesis) rollReplicas(first int) {
	for i := range replicas {
		i = (first + i) % replicas
		if err := n.end(i, syscall.SIGTERM); err != nil {
			n.t.Errorf("replica %d did not stop cleanly: %v\n%s", i, err, n.lastWords(i))
		}
		n.restart(i)
	}
}

func (n *nemesis) crashDatabase(witness int) {
	must(n.t, n.postgres.Stop())
	conn, err := grpc.NewClient(*n.replicas[witness].address.Load(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(n.t, err)
	defer conn.Close()
	program := &kediv1.Program{Queries: []*kediv1.Query{{Name: "greet", Body: &kediv1.Query_Source{Source: "= hello"}}}}
	start := &kediv1.Start{Source: &kediv1.Start_Program{Program: program}, Query: "greet"}
	if _, err := kediv1.NewRunServiceClient(conn).StartRun(n.ctx, &kediv1.StartRunRequest{Start: start}); status.Code(err) != codes.Unavailable {
		n.t.Errorf("a start with no database: got %v, want UNAVAILABLE", err)
	}
	n.pause(hostGrace)
	must(n.t, n.postgres.Restart())
}

// dropStreams first loses what the replica says, so that clients cannot tell what it has heard.
// For a while it then serves their old streams beside their new ones.
func (n *nemesis) dropStreams(victim int) {
	p := n.proxies[victim]
	for range 3 {
		p.deaf.Store(true)
		n.pause(500 * time.Millisecond)
		p.deaf.Store(false)
		p.drop()
		n.pause(time.Second)
	}
}

// crashHost ends a process in the middle of risky calls, whose outcome is then unknown.
func (n *nemesis) crashHost(victim int) {
	t := &n.teams[victim]
	release := n.catch(&t.trap)
	must(n.t, t.mortal.Close())
	release()
	t.mortal = n.host(victim, &t.trap)
}
