package runs

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/store/storetest"
)

func sqlite(t testing.TB) store.Config { return store.Config{Dir: storetest.Dir(t)} }

// refunding is a replica's configuration under which agentSource asks for one refund, and parks at once.
func refunding() Config {
	return Config{Models: calling("refund", refundFive), ParkGrace: time.Millisecond}
}

// peer returns another replica of r's database, or r if that can have only one.
func (r *replica) peer(database store.Config, config Config) *replica {
	if database.URL == "" {
		return r
	}
	return newReplica(r.t, database, config)
}

// pending starts a run, and waits until it is parked at an approval.
func (r *replica) pending(request Request) (run string, asked Approval) {
	r.t.Helper()
	run = r.begin(request)
	s := r.attach(run, Reading{Process: "gone"})
	asked = next[Approval](s)
	s.hangUp()
	r.reach(run, store.Parked)
	return run, asked
}

func TestOfRacingDecisionsOneWinsAndTheToolRunsOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, database store.Config) {
		a := newReplica(t, database, refunding())
		b := a.peer(database, refunding())
		run, asked := a.pending(requestFor(t, shop(agentSource)))

		var wins atomic.Int64
		var deciders sync.WaitGroup
		for i := range 8 {
			deciders.Go(func() {
				edit := approval.Decision{Allow: true, Edit: fmt.Appendf(nil, `{"amount":%d}`, 10+i)}
				record, err := []*replica{a, b}[i%2].Decide(t.Context(), named(fmt.Sprint(10+i)), run, asked.ID, edit)
				if err == nil {
					wins.Add(1)
				} else if !errors.Is(err, ErrDecided) || record.Decision.Verdict != store.Edited {
					t.Errorf("a loser learnt %+v, %v", record.Decision, err)
				}
			})
		}
		deciders.Wait()
		winner := must(a.store.Approval(t.Context(), run, string(asked.ID))).Decision.Who

		caller := b.attach(run, Reading{Process: "p"})
		call := next[ToolCall](caller)
		if wins.Load() != 1 || string(call.Arguments) != `{"amount":`+winner+`}` {
			t.Errorf("%d won, the record names %s, and the call has %s", wins.Load(), winner, call.Arguments)
		}
		if a.serve(run, "another", call, "0") || !a.serve(run, "p", call, "1") || b.serve(run, "p", call, "2") {
			t.Error("only the first result of the process that has the call may count")
		}
		if got, err := caller.finish(); err != nil || !strings.HasSuffix(got, `1;"`) {
			t.Errorf("got %s, %v", got, err)
		}
	})
}

func TestASiblingsResultIsKeptAcrossAPauseAndARestart(t *testing.T) {
	storetest.Each(t, func(t *testing.T, database store.Config) {
		config := Config{Models: calling("look", "{}", "refund", refundFive), ParkGrace: time.Millisecond}
		a := newReplica(t, database, config)
		run := a.begin(requestFor(t, shop(agentSource)))
		caller := a.attach(run, Reading{Process: "p"})
		a.serve(run, "p", next[ToolCall](caller), `"seen"`)
		next[effect.ToolOutcome](caller)
		a.reach(run, store.Parked)
		waits := must(a.store.Waits(t.Context(), run))
		if len(waits) != 1 || waits[0].Target != "refund" || must(ReadWait(waits[0])).Source != "[answer] << Serve the customer." {
			t.Errorf("the run waits for %+v", waits)
		}
		a.kill()

		b := newReplica(t, database, config)
		caller = b.attach(run, Reading{Process: "q", After: caller.last})
		b.decide(run, next[Approval](caller).ID, allow)
		b.serve(run, "q", next[ToolCall](caller), `"paid"`)
		caller.expect(`"seen;paid;"`)
		if want := (Usage{2, model.Usage{Input: 20, Output: 10}}); caller.result.Usage != want {
			t.Errorf("the run used %+v", caller.result.Usage)
		}
	})
}

func TestACallIsOnlyEverGivenToOneProcess(t *testing.T) {
	storetest.Each(t, func(t *testing.T, database store.Config) {
		r := newReplica(t, database, refunding())
		run, asked := r.pending(requestFor(t, shop(agentSource)))
		watcher, first := r.attach(run, Reading{}), r.attach(run, Reading{Process: "p"})
		r.decide(run, asked.ID, allow)
		call := next[ToolCall](first)
		first.hangUp()

		other := r.attach(run, Reading{Process: "q"})
		next[Withdrawn](other)
		again := r.attach(run, Reading{Process: "p", After: first.last})
		if diff := cmp.Diff(call, next[ToolCall](again)); diff != "" {
			t.Error(diff)
		}
		r.serve(run, "p", call, "1")
		for _, s := range []*stream{again, other, watcher, r.attach(run, Reading{Process: "p"})} {
			s.expect(`"1;"`)
		}
		r.attach(run, Reading{After: again.last}).expect(`"1;"`)
		if _, err := r.attach(run, Reading{After: again.last + 1}).finish(); !fault.Has(err, OutOfRange) {
			t.Errorf("reading past the end gave %v", err)
		}
	})
}

func TestAnInvalidEditLeavesTheApprovalOpenAndBuysNoTime(t *testing.T) {
	r := newReplica(t, sqlite(t), refunding())
	run, asked := r.pending(requestFor(t, shop(agentSource)))
	for _, edit := range []string{`{"amount":"many"}`, `{`, ``} {
		record, err := r.Decide(t.Context(), ada, run, asked.ID, approval.Decision{Allow: true, Edit: []byte(edit)})
		refusal, _ := errors.AsType[*approval.EditError](err)
		if refusal == nil || refusal.Message == "" || record.Decision.Verdict != store.Pending || record.ExpireTime.Sub(asked.Expires).Abs() > time.Millisecond {
			t.Errorf("the edit %q gave %v, and left it %s until %v", edit, err, record.Decision.Verdict, record.ExpireTime)
		}
		r.reach(run, store.Parked)
	}
	r.decide(run, asked.ID, approval.Decision{Reason: "too much"})
	if got, err := r.attach(run, Reading{Process: "p"}).finish(); !strings.Contains(got, "too much") {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestTimesHoldWhileARunIsParked(t *testing.T) {
	const soon = 700 * time.Millisecond
	storetest.Each(t, func(t *testing.T, database store.Config) {
		r := newReplica(t, database, refunding())
		expiring, overdue := requestFor(t, shop(agentSource)), requestFor(t, shop(agentSource))
		expiring.ApprovalTimeout, overdue.Timeout = soon, soon
		impatient := shop(agentSource)
		impatient.Tools[1].Timeout, impatient.Defaults.Approval.Verdict = soon, approval.Allow
		runs := []string{r.begin(expiring), r.begin(overdue), r.begin(requestFor(t, impatient))}

		if got, err := r.attach(runs[0], Reading{}).finish(); !strings.Contains(got, "no one approved it in time") {
			t.Errorf("an expired approval gave %s, %v", got, err)
		}
		if _, err := r.attach(runs[1], Reading{}).finish(); !fault.Has(err, fault.DeadlineExceeded) {
			t.Errorf("a timeout gave %v", err)
		}
		if got, err := r.attach(runs[2], Reading{}).finish(); !strings.Contains(got, "TimeoutError") {
			t.Errorf("a call that was never sent gave %s, %v", got, err)
		}
	})
}

func TestARiskyCallWhoseHostIsGoneHasAnUnknownOutcome(t *testing.T) {
	database := sqlite(t)
	database.HostGrace, database.Heartbeat = time.Millisecond, 50*time.Millisecond
	r := newReplica(t, database, refunding())
	run, asked := r.pending(requestFor(t, shop(agentSource)))
	caller := r.attach(run, Reading{Process: "p"})
	r.decide(run, asked.ID, allow)
	next[ToolCall](caller)
	caller.hangUp()
	if _, err := r.attach(run, Reading{Process: "q"}).finish(); !fault.Has(err, fault.OutcomeUnknown) {
		t.Errorf("got %v", err)
	}
}

// hanging is a model that tells when it is asked, and answers when released.
func hanging() (provider modelFunc, asked <-chan struct{}, release func()) {
	reached, released := make(chan struct{}, 100), make(chan struct{})
	return func(ctx context.Context, _ *model.Request, _ func(string)) (*model.Reply, error) {
		reached <- struct{}{}
		select {
		case <-released:
			return reply(enginetest.Say("late")), nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}, reached, func() { close(released) }
}

const chatSource = "[answer] << Hello.\n= <answer>\n"

func TestCancelEndsRunningQueuedAndParkedRuns(t *testing.T) {
	storetest.Each(t, func(t *testing.T, database store.Config) {
		provider, asked, _ := hanging()
		r := newReplica(t, database, Config{Models: provider, MaxRuns: 1, ParkGrace: time.Millisecond})
		parked := r.begin(requestFor(t, shop("= `look()`\n")))
		r.reach(parked, store.Parked)
		running := r.begin(requestFor(t, shop(chatSource)))
		<-asked
		queued := r.begin(requestFor(t, shop(chatSource)))
		r.reach(queued, store.Queued)

		must(r.store.CancelRun(t.Context(), queued, store.Cancel{Reason: "enough"}))
		for _, run := range []string{running, queued, parked} {
			must(r.Cancel(t.Context(), ada, run, "enough"))
			if failure := must(ReadRun(r.reach(run, store.Cancelled))).Failure; !strings.HasSuffix(failure.Message, ": enough") {
				t.Errorf("the run ended with %v", failure)
			}
		}
		if len(asked) > 0 {
			t.Error("the queued run asked the model")
		}
	})
}

func TestARequestIDStartsOneRun(t *testing.T) {
	r := newReplica(t, sqlite(t), refunding())
	request := requestFor(t, shop("= done\n"))
	request.RequestID, request.RequestDigest = "order-7", "a"
	run := r.begin(request)
	reader := must(r.StartReading(t.Context(), request, Reading{}))
	if follow(t, reader).expect(`"done"`); reader.Run() != run {
		t.Errorf("the same request made the runs %s and %s", run, reader.Run())
	}
	request.RequestDigest = "b"
	if _, err := r.Start(t.Context(), request); !errors.Is(err, store.ErrRequestReused) {
		t.Errorf("another request gave %v", err)
	}
}

func TestARunWithNoCallerFailsRatherThanWait(t *testing.T) {
	r := newReplica(t, sqlite(t), refunding())
	request := requestFor(t, shop(agentSource))
	request.NoCaller = true
	if _, err := r.attach(r.begin(request), Reading{}).finish(); !fault.Has(err, fault.NoAnswer) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyADurableRunUsesToolsets(t *testing.T) {
	r := newReplica(t, sqlite(t), Config{})
	program := shop("= `look()`\n")
	program.Tools[0].Toolset, program.Tools[0].SchemaID = "shelf", "v1"
	request := requestFor(t, program)
	if _, err := r.New(t.Context(), request.Spec).Execute(); !fault.Has(err, fault.Unsupported) {
		t.Errorf("an ephemeral run gave %v", err)
	}

	calls, stop := r.store.Watch(r.store.ToolsetTopic("shelf"))
	defer stop()
	run := r.begin(request)
	caller := r.attach(run, Reading{Process: "p"})
	var claimed []store.Wait
	for len(claimed) == 0 {
		<-calls
		claimed = must(r.store.Claim(t.Context(), store.Claimant{Who: ada.Name, Host: "h", Stream: "s"}, store.Scope{Toolset: "shelf", Schemas: []string{"v1"}}, 1))
	}
	r.serve(run, "h", must(ReadWait(claimed[0])).Request.(ToolCall), "12345678901234567890")
	caller.expect("12345678901234567890")
}

func TestUnsandboxedPythonIsNotDurable(t *testing.T) {
	r := newReplica(t, sqlite(t), Config{UnsafePython: true})
	if _, err := r.Start(t.Context(), requestFor(t, shop("= `1 + 1`\n"))); !fault.Has(err, fault.Unsupported) {
		t.Errorf("got %v", err)
	}
}

func TestAConversationOutlivesModelsAndTools(t *testing.T) {
	native := &model.Native{Provider: "p", Model: "m", Data: []byte("\xff signed")}
	var seen []model.Message
	r := newReplica(t, sqlite(t), Config{ParkGrace: time.Millisecond, Models: modelFunc(func(_ context.Context, q *model.Request, _ func(string)) (*model.Reply, error) {
		seen = q.Messages
		return &model.Reply{Message: model.Message{Role: model.Assistant, Text: "from " + q.Model, Native: native}}, nil
	})})
	turn := func(model, source string) Request {
		request := requestFor(t, shop(source))
		request.Conversation, request.Input.Model = "chat", model
		return request
	}
	r.attach(r.begin(turn("a", "[x] << One.\n= <x>\n")), Reading{}).expect(`"from a"`)

	open := r.begin(turn("a", "[x] << Lost.\n> show: <x>\n= `look()`\n"))
	r.reach(open, store.Parked)
	_, err := r.Start(t.Context(), turn("a", chatSource))
	if busy, _ := errors.AsType[*store.OpenTurnError](err); busy == nil || busy.Run != open {
		t.Errorf("a second open turn gave %v", err)
	}
	must(r.Cancel(t.Context(), ada, open, ""))
	r.reach(open, store.Cancelled)

	r.attach(r.begin(turn("b", "> use: look\n[x] << Two.\n= <x>\n")), Reading{}).expect(`"from b"`)
	want := []model.Message{{Role: model.User, Text: "One."}, {Role: model.Assistant, Text: "from a", Native: native}, {Role: model.User, Text: "Two."}}
	if diff := cmp.Diff(want, seen); diff != "" {
		t.Error(diff)
	}
	turns := must(r.store.Conversation(t.Context(), "chat")).Turns
	want = []model.Message{{Role: model.User, Text: "Two."}, {Role: model.Assistant, Text: "from b"}}
	last := must(ReadTurn(turns[len(turns)-1]))
	if diff := cmp.Diff(want, last, cmpopts.IgnoreFields(model.Message{}, "Native")); len(turns) != 2 || diff != "" {
		t.Errorf("the last of %d turns: %s", len(turns), diff)
	}
}

func TestDeltasReachAWatcherOnAnyReplica(t *testing.T) {
	storetest.Each(t, func(t *testing.T, database store.Config) {
		text := strings.Repeat("é<", 2000)
		watching, received := make(chan struct{}), make(chan struct{})
		a := newReplica(t, database, Config{Models: modelFunc(func(_ context.Context, _ *model.Request, onDelta func(string)) (*model.Reply, error) {
			<-watching
			onDelta(text)
			<-received
			return reply(enginetest.Say("whole")), nil
		})})
		defer close(received)
		request := requestFor(t, shop(chatSource))
		request.Deltas = true
		watcher := a.peer(database, Config{}).attach(a.begin(request), Reading{Deltas: true})
		next[effect.CallStatus](watcher)
		close(watching)
		var got string
		for len(got) < len(text) {
			got += next[Delta](watcher).Text
		}
		if got != text {
			t.Errorf("the deltas make %q", got)
		}
	})
}

func TestASlowWatcherHoldsUpNothing(t *testing.T) {
	r := newReplica(t, sqlite(t), Config{})
	run := r.begin(requestFor(t, shop("```\nfor i in range(30):\n    print('x' * 100_000)\n```\n= `look()`\n")))
	slow, caller := r.attach(run, Reading{}), r.attach(run, Reading{Process: "p"})
	r.serve(run, "p", next[ToolCall](caller), "1")
	caller.expect("1")
	if slow.expect("1"); slow.last != caller.last {
		t.Errorf("the watcher got %d of %d events", slow.last, caller.last)
	}
}

func TestARunCommitsOnlyWhenItBlocks(t *testing.T) {
	looking := calling("look", "{}")
	r := newReplica(t, sqlite(t), Config{ParkGrace: time.Hour, Models: modelFunc(
		func(ctx context.Context, request *model.Request, onDelta func(string)) (*model.Reply, error) {
			time.Sleep(20 * time.Millisecond) // For the run to be waiting already.
			return looking(ctx, request, onDelta)
		})})
	var commits atomic.Int64
	r.probe = func(x *execution) { commits.Store(x.holder.commits) }
	run := r.begin(requestFor(t, shop(agentSource)))
	caller := r.attach(run, Reading{Process: "p"})
	r.serve(run, "p", next[ToolCall](caller), "1")
	caller.expect(`"1;"`)
	if got := commits.Load(); got != 4 {
		t.Errorf("%d commits came before the last; want one for the start, each model request and the call", got)
	}
}
