//go:build linux

package chaos

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

const (
	// orderInterval paces new runs, and maxInFlight holds them back on a slow machine.
	orderInterval = 100 * time.Millisecond
	maxInFlight   = 150
	parkGrace     = 300 * time.Millisecond
	hostGrace     = 4 * time.Second

	source = `
> use: look_up
> use: refund
%s
> show: opened <order>
[report] << Settle <order>.
> show: closed <order>
= <report>`
)

// A load is the clients of a cluster. They form a team for each replica, whose caller is connected
// to that one, its toolset's hosts to the next, and its reviewer to the third.
type load struct {
	*cluster
	recorder
	ctx     context.Context //nolint:containedctx // It is the life of the clients.
	working sync.WaitGroup
	teams   [replicas]team

	plans          sync.Map // by order
	started, ended atomic.Int64
	serial         atomic.Int64
}

type team struct {
	name   string
	caller *client.Client
	// Runs of attended have a caller's tool too. Those of detached need no caller.
	attended, detached *client.Program
	// The mortal host is the one that crashes, with the calls that its trap has caught.
	mortal *client.Client
	trap   trap
}

// A plan is the seeded part of an order's fate.
type plan struct {
	*Order
	detached bool
	// The caller, the reviewer and its rival each have their moves, of which all but the last are
	// invalid edits. Those who have any wait for start, which the reviewer gives after delay.
	moves map[string][]move
	delay time.Duration
	start chan struct{}
	begin func()
	// work is how long a tool takes, and cancel is when the run is cancelled, if it is.
	work, cancel time.Duration
	ended        atomic.Bool
}

type move int

const (
	allow move = iota
	deny
	edit
	invalidEdit
)

func newPlan(id string, random *rand.Rand) *plan {
	chance := func(percent int) bool { return random.IntN(100) < percent }
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) + 1 }
	moves := func() []move {
		return [][]move{{allow}, {allow}, {allow}, {deny}, {edit}, {invalidEdit, edit}}[random.IntN(6)]
	}
	p := &plan{
		Order:    &Order{RequestID: id, Shows: []string{"opened " + id, "closed " + id}},
		detached: chance(40), moves: map[string][]move{"reviewer": moves()}, start: make(chan struct{}), work: upTo(200 * time.Millisecond),
	}
	p.begin = sync.OnceFunc(func() { time.AfterFunc(p.delay, func() { close(p.start) }) })
	if chance(30) {
		p.moves["rival"], p.moves["caller"] = moves(), moves()
	}
	if chance(30) {
		p.delay = upTo(5 * parkGrace)
	}
	if chance(2) {
		p.work = hostGrace + time.Second
	}
	if chance(3) {
		p.cancel = upTo(time.Second)
	}
	return p
}

func (l *load) plan(order string) *plan {
	p, _ := l.plans.Load(order)
	return p.(*plan)
}

// newLoad returns once the hosts are ready. Calling stop ends every client.
func newLoad(c *cluster) (_ *load, stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	l := &load{cluster: c, ctx: ctx, recorder: recorder{history: History{Recorded: map[Attempt]time.Time{}}}}
	stop = func() { cancel(); l.working.Wait() }
	c.t.Cleanup(stop)
	for i := range replicas {
		c.newProxy(i)
	}
	for i := range replicas {
		t := &l.teams[i]
		t.name, t.caller = fmt.Sprint("team", i), l.dial(i)
		tools := []*client.Tool{{Name: "look_up", Toolset: t.name}, {Name: "refund", Toolset: t.name}}
		t.detached = program("", tools)
		t.attended = program("> use: credit", append(tools, l.riskyTool("credit", new(trap))))
		l.host(i, new(trap))
		t.mortal = l.host(i, &t.trap)
		l.review(t, "reviewer", l.dial(i+2))
		l.review(t, "rival", l.dial(i+1))
	}
	return l, stop
}

func program(more string, tools []*client.Tool) *client.Program {
	return &client.Program{Queries: []client.Query{{
		Name: "settle", Parameters: []client.Parameter{{Name: "order"}}, Source: fmt.Sprintf(source, more),
		Options: client.Options{Tools: tools, Approval: client.PolicyAsk},
	}}}
}

// dial returns a client that goes when the load stops, without a word to the daemon.
func (l *load) dial(replica int) *client.Client {
	c, err := client.Dial(l.proxies[replica%replicas].Addr().String(), l.taps()...)
	must(l.t, err)
	context.AfterFunc(l.ctx, func() { c.Close() })
	return c
}

type payment struct {
	Order string `json:"order"`
	Cents int    `json:"cents" jsonschema:"minimum=1"`
}

func (l *load) riskyTool(name string, trap *trap) *client.Tool {
	return &client.Tool{Name: name, Description: "Pay.", Body: client.Func(func(ctx context.Context, in payment) (string, error) {
		receipt := fmt.Sprint("receipt-", l.serial.Add(1))
		l.record(func(h *History) {
			h.Executions = append(h.Executions, Execution{Run: client.ToolCallFrom(ctx).Run, Tool: name, Receipt: receipt})
		})
		trap.pass(ctx.Done(), in.Order)
		sleep(ctx, l.plan(in.Order).work)
		return receipt, nil
	})}
}

// host starts a process that serves a team's toolset. To close its client is to crash it.
func (l *load) host(team int, trap *trap) *client.Client {
	c := l.dial(team + 1)
	var ready atomic.Bool
	lookUp := client.Func(func(context.Context, payment) (string, error) { return "paid", nil })
	toolset := &client.Toolset{Name: l.teams[team].name, Ready: func() { ready.Store(true) }, Tools: []*client.Tool{
		{Name: "look_up", Description: "Find an order.", Risk: client.ReadOnly, Body: lookUp}, l.riskyTool("refund", trap),
	}}
	l.working.Go(func() {
		if err := c.Host(l.ctx, toolset); err != nil && status.Code(err) != codes.Canceled && l.ctx.Err() == nil {
			l.t.Errorf("a host gave up: %v", err)
		}
	})
	l.await("a host to register", ready.Load)
	return c
}

func (l *load) review(t *team, role string, c *client.Client) {
	l.working.Go(func() {
		reviewer := client.Reviewer{Filter: client.ApprovalFilter{Subject: t.name}, Approver: l.approver(role)}
		if err := c.Review(l.ctx, reviewer); err != nil && l.ctx.Err() == nil {
			l.t.Errorf("a %s gave up: %v", role, err)
		}
	})
}

func (l *load) approver(role string) client.Approver {
	var turns sync.Map // by approval
	return func(ctx context.Context, request *client.ApprovalRequest) (client.Decision, error) {
		var asked payment
		if err := request.Decode(&asked); err != nil {
			return client.Decision{}, err
		}
		p := l.plan(asked.Order)
		moves := p.moves[role]
		if moves == nil {
			return client.Abstain(), nil
		}
		if role == "reviewer" {
			p.begin()
		}
		select {
		case <-p.start:
		case <-ctx.Done():
			return client.Abstain(), nil
		}

		serial := int(l.serial.Add(1))
		made := Decision{
			Approval: request.Name, Decider: fmt.Sprint(role, "-", serial),
			State: kediv1.Approval_STATE_ALLOWED, Arguments: string(request.Arguments), Time: time.Now(),
		}
		move, decision := moves[0], client.Allow()
		if _, again := turns.LoadOrStore(request.Name, true); again {
			move = moves[len(moves)-1]
		}
		switch move {
		case deny:
			made.State, decision = kediv1.Approval_STATE_DENIED, client.Deny("no")
		case invalidEdit:
			serial = -serial
			fallthrough
		case edit:
			made.State, made.Arguments = kediv1.Approval_STATE_EDITED, fmt.Sprintf(`{"order":%q,"cents":%d}`, asked.Order, serial)
			decision = client.Edit(json.RawMessage(made.Arguments))
		}
		l.record(func(h *History) { h.Decisions = append(h.Decisions, made) })
		return decision.By(made.Decider), nil
	}
}

// flow places orders until ctx ends.
func (l *load) flow(ctx context.Context, random *rand.Rand) {
	for sleep(ctx, orderInterval) {
		if l.inFlight() >= maxInFlight {
			continue
		}
		n := l.started.Add(1)
		p := newPlan(fmt.Sprint("order-", n), random)
		l.plans.Store(p.RequestID, p)
		l.record(func(h *History) { h.Orders = append(h.Orders, p.Order) })
		l.working.Go(func() {
			l.place(&l.teams[n%replicas], p)
			p.ended.Store(true)
			l.ended.Add(1)
		})
	}
}

func (l *load) inFlight() int64 { return l.started.Load() - l.ended.Load() }

// place sees an order through, as a careful caller would: it asks again if it cannot reach the daemon.
func (l *load) place(t *team, p *plan) {
	input := client.Input{Query: "settle", Arguments: map[string]string{"order": p.RequestID}, RequestID: p.RequestID, Subject: t.name}
	var name string
	accept := func(run string) {
		if run == "" || name != "" {
			return
		}
		name = run
		l.record(func(*History) { p.Run = run })
		if p.cancel > 0 {
			l.working.Go(func() {
				sleep(l.ctx, p.cancel)
				l.record(func(*History) { p.Cancelled = true })
				_, _ = t.caller.CancelRun(l.ctx, run, "changed my mind") // The run may end either way.
			})
		}
	}
	var value json.RawMessage
	try := func() error {
		if !p.detached {
			input.Approver, input.Observer = l.approver("caller"), func(e *kediv1.Event) { accept(e.GetStarted().GetRun()) }
			return t.caller.Run(l.ctx, t.attended, input, &value)
		}
		if name == "" {
			run, err := t.caller.Start(l.ctx, t.detached, input)
			if accept(run); err != nil {
				return err
			}
		}
		return t.caller.Wait(l.ctx, name, &value)
	}
	err := try()
	for status.Code(err) == codes.Unavailable && (name == "" || p.detached) && sleep(l.ctx, orderInterval) {
		err = try()
	}
	if l.ctx.Err() != nil {
		return
	}
	told := string(value)
	if e, ok := errors.AsType[*client.Error](err); ok && e.Run != "" {
		told = cmp.Or(e.Reason, e.Message)
	} else if err != nil {
		told = err.Error()
	}
	l.record(func(*History) { p.Told = told })
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
