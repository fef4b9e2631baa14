package runs

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/auth/authtest"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/engine/python"
	"github.com/kedid/kedid/internal/engine/python/pyenv"
	"github.com/kedid/kedid/internal/engine/python/worker"
	"github.com/kedid/kedid/internal/engine/script"
	"github.com/kedid/kedid/internal/pgtest"
	"github.com/kedid/kedid/internal/rules"
	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/store/storetest"
)

func saying(text string) modelFunc {
	return func(context.Context, *model.Request, func(string)) (*model.Reply, error) {
		return reply(enginetest.Say(text)), nil
	}
}

func TestAZombieChangesNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, database store.Config) {
		r := newReplica(t, database, Config{Models: saying("alive")})
		provider, _, release := hanging()
		zombie := NewManager(configured(Config{Store: r.store.Store, Models: provider}))
		leases := make(chan store.Lease, 10)
		zombie.probe = func(x *execution) {
			x.holder.inbox.Close() // A frozen replica hears nothing.
			leases <- x.holder.lease
		}
		run := must(zombie.Start(t.Context(), requestFor(t, shop("[answer] << Hello.\n> show: <answer>\n= `look()`\n")))).ID
		if err := r.store.Release(t.Context(), <-leases); err != nil {
			t.Fatal(err)
		}
		caller := r.attach(run, Reading{Process: "p"})
		shown, call := next[effect.Shown](caller), next[ToolCall](caller)

		release()
		zombie.holders.Wait()
		if last := must(r.store.Run(t.Context(), run)).LastEvent; shown.Text != "alive" || last != caller.last {
			t.Errorf("the run showed %q, and has %d events after the caller's %d", shown.Text, last, caller.last)
		}
		r.serve(run, "p", call, "1")
		caller.expect("1")
	})
}

func TestAGracefulStopKeepsTheReplyUnderWay(t *testing.T) {
	storetest.Each(t, func(t *testing.T, database store.Config) {
		provider, asked, release := hanging()
		a := newReplica(t, database, Config{Models: provider})
		run := a.begin(requestFor(t, shop("[x] << One.\n[y] << After <x>.\n= <x> <y>\n")))
		watcher := a.attach(run, Reading{})
		<-asked
		go func() {
			<-a.stopping
			release()
		}()
		a.Drain(t.Context())
		if _, err := watcher.finish(); !fault.Has(err, Stopping) || len(asked) > 0 {
			t.Errorf("the stream ended with %v, after %d more requests", err, len(asked))
		}
		a.kill()
		newReplica(t, database, Config{Models: saying("next")}).attach(run, Reading{After: watcher.last}).expect(`"late next"`)
	})
}

// A silentServer is an MCP server that tells of each call, and answers none.
type silentServer struct {
	notesServer
	called chan struct{}
}

func (s silentServer) Call(ctx context.Context, _ string, _ json.RawMessage) (json.RawMessage, error) {
	s.called <- struct{}{}
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAnMCPCallThatWasCutOffIsNotSentAgain(t *testing.T) {
	database, server := sqlite(t), silentServer{called: make(chan struct{}, 2)}
	config := Config{Models: calling("note", "{}"), Connect: func(context.Context, effect.Server) (Connection, error) { return server, nil }}
	a := newReplica(t, database, config)
	run := a.begin(requestFor(t, shop("> approval: allow\n> mcp:\n  name: notes\n"+chatSource)))
	<-server.called
	a.kill()
	if _, err := newReplica(t, database, config).attach(run, Reading{}).finish(); !fault.Has(err, fault.OutcomeUnknown) || len(server.called) > 0 {
		t.Errorf("got %v, after %d more calls", err, len(server.called))
	}
}

func TestARunGoesOnAfterTheDatabaseWasAway(t *testing.T) {
	server := pgtest.Start(t)
	provider, asked, release := hanging()
	r := newReplica(t, store.Config{URL: server.Database(t)}, Config{Models: provider})
	request := requestFor(t, shop(chatSource))
	watcher := r.attach(r.begin(request), Reading{})
	next[effect.CallStatus](watcher)
	<-asked

	if err := server.Stop(); err != nil {
		t.Fatal(err)
	}
	release()
	if _, err := r.Start(t.Context(), request); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("a start gave %v", err)
	}
	select {
	case e := <-watcher.events:
		t.Errorf("the watcher was sent %+v, which is not stored", e)
	case <-time.After(200 * time.Millisecond):
	}
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	if watcher.expect(`"late"`); len(asked) > 0 {
		t.Error("the model was asked again")
	}
}

func TestARunThatKillsItsReplicasIsFailed(t *testing.T) {
	provider, asked, _ := hanging()
	r := newReplica(t, sqlite(t), Config{})
	m := NewManager(configured(Config{Store: r.store.Store, Models: provider}))
	holders := make(chan *holder, 1)
	m.probe = func(x *execution) {
		x.cancel(errLeft)
		holders <- x.holder
	}
	run := must(m.Start(t.Context(), requestFor(t, shop(chatSource)))).ID
	h := <-holders
	m.holders.Wait()
	<-asked

	// The store's own tests show that it counts.
	replay := must(r.store.Load(t.Context(), h.lease))
	replay.Run.Takeovers = maxTakeovers
	if _, err := h.execute(&replay); err != nil {
		t.Fatal(err)
	}
	if failure := must(ReadRun(r.reach(run, store.Failed))).Failure; failure.Reason != Internal || len(asked) > 0 {
		t.Errorf("the run ended with %v, after %d more requests", failure, len(asked))
	}
}

// reading returns a configuration that takes every stored program for p, as if a release had changed its meaning.
func reading(p *define.Program, config Config) Config {
	config.Define = func([]byte) (*define.Program, error) { return p, nil }
	return config
}

func TestADivergenceStallsTheRunAndRepeatsNothing(t *testing.T) {
	const (
		typed  = ">> There are [n: int] orders.\n> show: <n>\n"
		source = typed + "[seen] = `look()`\n= `refund(5)`\n"
	)
	for name, changed := range map[string]string{
		"another prompt":        strings.Replace(source, "orders", "boxes", 1),
		"an answer now invalid": strings.Replace(source, "int", "list[int]", 1),
		"other arguments":       strings.Replace(source, "(5)", "(6)", 1),
		"a call left out":       typed + "= `refund(5)`\n",
		"an early end":          typed + "= done\n",
		"an early failure":      typed + "= `1 / 0`\n",
		"no longer compiling":   "= <unknown>\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int64
			database, config := sqlite(t), Config{ParkGrace: time.Millisecond}
			config.Models = modelFunc(func(context.Context, *model.Request, func(string)) (*model.Reply, error) {
				requests.Add(1)
				return reply(enginetest.Say(`{"n":3}`)), nil
			})
			a := newReplica(t, database, config)
			run := a.begin(requestFor(t, shop(source)))
			caller := a.attach(run, Reading{Process: "p"})
			a.serve(run, "p", next[ToolCall](caller), `"x"`)
			call := next[ToolCall](caller)
			a.reach(run, store.Parked)
			a.kill()

			b := newReplica(t, database, reading(shop(changed), config))
			b.serve(run, "p", call, "1")
			if stalled := b.reach(run, store.Stalled); stalled.LastEvent != caller.last || must(ReadRun(stalled)).Failure == nil {
				t.Errorf("it stalled with %d events after %d, because of %s", stalled.LastEvent, caller.last, stalled.Status)
			}
			if _, err := b.attach(run, Reading{Process: "p"}).finish(); !fault.Has(err, Stalled) {
				t.Errorf("the stream ended with %v", err)
			}
			b.kill()

			c := newReplica(t, database, config)
			must(c.Retry(t.Context(), ada, run))
			if c.attach(run, Reading{Process: "p"}).expect("1"); requests.Load() != 1 {
				t.Errorf("the model was asked %d times", requests.Load())
			}
		})
	}
}

func TestAStalledRunCanBeCancelled(t *testing.T) {
	database := sqlite(t)
	a := newReplica(t, database, refunding())
	run, asked := a.pending(requestFor(t, shop(agentSource)))
	a.kill()
	b := newReplica(t, database, reading(shop(chatSource), refunding()))
	b.decide(run, asked.ID, allow)
	b.reach(run, store.Stalled)
	must(b.Cancel(t.Context(), ada, run, ""))
	b.reach(run, store.Cancelled)
}

func TestAnUpgradeDoesNotStrandARun(t *testing.T) {
	database, before := sqlite(t), refunding()
	before.DefaultModel = "old"
	a := newReplica(t, database, before)
	run, asked := a.pending(requestFor(t, shop(agentSource)))
	a.kill()

	// The new release words things otherwise, judges the arguments invalid, and has other defaults.
	changed, strict := shop(agentSource), enginetest.Config()
	changed.Defaults.Instructions, changed.Tools[1].Parameters = new("Be brief."), []define.Field{{Name: "amount", Type: "list[int]"}}
	strict.Limits.RunRequests = 1
	b := newReplica(t, database, reading(changed, Config{
		Engine: engine.New(strict), DefaultModel: "new",
		Models: modelFunc(func(_ context.Context, r *model.Request, _ func(string)) (*model.Reply, error) {
			return reply(enginetest.Say(r.Model)), nil
		}),
	}))
	caller := b.attach(run, Reading{Process: "p"})
	b.decide(run, asked.ID, allow)
	call := next[ToolCall](caller)
	b.serve(run, "p", call, "1")
	if caller.expect(`"old"`); string(call.Arguments) != refundFive {
		t.Errorf("the call has %s, which is not what was approved", call.Arguments)
	}
}

func denyAll(t *testing.T) *rules.Set {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rules.toml")
	authtest.Write(t, path, `default = "deny"`)
	set, err := rules.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestACallNotYetSentMustPassTodaysRules(t *testing.T) {
	for name, approvedBefore := range map[string]bool{"while it awaits approval": false, "while it awaits a host": true} {
		t.Run(name, func(t *testing.T) {
			database, config := sqlite(t), refunding()
			config.ParkGrace = time.Hour
			a := newReplica(t, database, config)
			run := a.begin(requestFor(t, shop(agentSource)))
			caller := a.attach(run, Reading{Process: "p"})
			asked := next[Approval](caller)
			if caller.hangUp(); approvedBefore {
				a.decide(run, asked.ID, allow)
				next[Withdrawn](a.attach(run, Reading{}))
			}
			a.kill()

			config.Rules = denyAll(t)
			b := newReplica(t, database, config)
			if !approvedBefore {
				b.decide(run, asked.ID, allow)
			}
			if got, err := b.attach(run, Reading{}).finish(); !strings.Contains(got, "forbids it") {
				t.Errorf("got %s, %v", got, err)
			}
		})
	}
}

func TestAWokenRunWaitsForAWorker(t *testing.T) {
	for name, c := range map[string]struct {
		source string
		model  modelFunc
	}{
		"for its own Python":   {"[n] = `str(1 + 1)`\n" + agentSource, calling("refund", refundFive)},
		"for the model's code": {"> codemode: enabled\n" + agentSource, scripting},
	} {
		t.Run(name, func(t *testing.T) {
			if runtime.GOOS != "linux" {
				t.Skip("the sandbox needs Linux")
			}
			workers, interpreter := worker.Defaults(), pyenv.ForTest(t)
			workers.MaxWorkers, workers.Python = 1, func() (string, error) { return interpreter, nil }
			workers = workers.Shared()
			scarce := enginetest.Config()
			scarce.Python, scarce.Scripts = python.New(workers), script.New(workers)
			defer scarce.Python.Close()
			defer scarce.Scripts.Close()
			r := newReplica(t, sqlite(t), Config{Engine: engine.New(scarce), Models: c.model, ParkGrace: time.Millisecond})
			run, asked := r.pending(requestFor(t, shop(c.source)))
			r.holders.Wait()

			var others []*worker.Worker
			for {
				other, err := scarce.Python.Pool().Start(t.Context(), worker.Spec{Reserved: true})
				if err != nil {
					break
				}
				others = append(others, other)
			}
			r.decide(run, asked.ID, approval.Decision{Reason: "no"})
			time.Sleep(500 * time.Millisecond)
			if state := must(r.store.Run(t.Context(), run)).State; state != store.Running {
				t.Errorf("with no worker free, the run is %s", state)
			}
			for _, other := range others {
				_ = other.Close()
			}
			r.reach(run, store.Succeeded)
		})
	}
}

// scripting is a model that asks for a refund in code.
func scripting(_ context.Context, r *model.Request, _ func(string)) (*model.Reply, error) {
	return reply([]enginetest.Turn{
		enginetest.Call("get_tool_schema", `{"tool_names":["refund"]}`),
		enginetest.Call("execute_code", `{"code":"await refund(amount=5)"}`),
		enginetest.Say("done"),
	}[len(r.Messages)/2]), nil
}
