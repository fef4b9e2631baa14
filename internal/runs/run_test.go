package runs

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// These tests stand where the program would, and run on synctest's clock. That lets them wait for
// days, and fails any that leaves a goroutine behind.

type providerFunc func(ctx context.Context, onDelta func(string)) (*model.Reply, error)

func (f providerFunc) Generate(ctx context.Context, _ *model.Request, onDelta func(string)) (*model.Reply, error) {
	return f(ctx, onDelta)
}

// A rig is a run whose events the test reads, or does not.
type rig struct {
	*Run
	events chan Event
}

func newRig(t *testing.T, config Config, buffer int) rig {
	config.Log, config.MaxValueBytes, config.MaxReaderStall = zap.NewNop(), 1<<10, time.Minute
	events := make(chan Event, buffer)
	send := func(e Event) error {
		select {
		case events <- e:
			return nil
		case <-t.Context().Done():
			return t.Context().Err()
		}
	}
	return rig{NewManager(config).New(t.Context(), Spec{Send: send, Deltas: true}), events}
}

// stage carries out the run with program in the place of a compiled one.
func (r rig) stage(program func(effect.Host) error) (Result, error) {
	return r.carryOut(func() (json.RawMessage, error) { return json.RawMessage("null"), program(host{r.Run}) })
}

// do carries out one effect.
func (r rig) do(h effect.Host, id effect.ID, request effect.Request) effect.Completion {
	h.Start(effect.Effect{ID: id, Request: request})
	completion, err := h.Next(r.ctx)
	if err != nil {
		completion.Err = err
	}
	return completion
}

// sent returns the bodies of type B among the events so far.
func sent[B any](r rig) (bodies []B) {
	for synctest.Wait(); len(r.events) > 0; {
		if body, ok := (<-r.events).Body.(B); ok {
			bodies = append(bodies, body)
		}
	}
	return bodies
}

func TestRequestsEndAtTheirDefaultTimes(t *testing.T) {
	for name, c := range map[string]struct {
		request effect.Request
		wait    time.Duration
		err     error
		notice  Withdrawn
	}{
		"tool":     {&effect.ToolCall{ID: "t", Attempt: 2}, 5 * time.Minute, effect.ErrTimeout, Withdrawn{"t", 2, TimedOut}},
		"hook":     {&effect.HookCall{Event: []byte("{}")}, 5 * time.Minute, effect.ErrTimeout, Withdrawn{"1", 0, TimedOut}},
		"approval": {&effect.Approval{ID: "a"}, 7 * 24 * time.Hour, nil, Withdrawn{"a", 0, Expired}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, start := newRig(t, Config{}, 10), time.Now()
				var done effect.Completion
				_, _ = r.stage(func(h effect.Host) error {
					done = r.do(h, "1", c.request)
					return nil
				})
				if waited := done.Time.Sub(start); waited != c.wait || !errors.Is(done.Err, c.err) || done.Decision.Allow {
					t.Errorf("after %v: %+v", waited, done)
				}
				if diff := cmp.Diff([]Withdrawn{c.notice}, sent[Withdrawn](r)); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}

func TestARefusedEditBuysNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, start := newRig(t, Config{}, 10), time.Now()
		time.AfterFunc(48*time.Hour, func() { r.AnswerApproval("a", approval.Decision{Allow: true, Edit: []byte("{}")}) })
		_, _ = r.stage(func(h effect.Host) error {
			r.do(h, "1", &effect.Approval{ID: "a"})
			r.do(h, "2", &effect.Approval{ID: "a", EditError: "no"})
			return nil
		})
		if waited := time.Since(start); waited != defaultApprovalTimeout {
			t.Errorf("the request was open for %v", waited)
		}
	})
}

func TestAnAbandonedRequestIsWithdrawnAndTakesNoAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Config{}, 10)
		_, _ = r.stage(func(h effect.Host) error {
			h.Start(effect.Effect{ID: "1", Request: &effect.ToolCall{ID: "t", Attempt: 1}})
			if r.AnswerApproval("t", approval.Decision{Allow: true}) || r.AnswerTool("t", 2, []byte("1"), nil) {
				t.Error("an answer of the wrong kind or attempt was taken")
			}
			h.Abandon("1")
			if r.AnswerTool("t", 1, []byte("1"), nil) {
				t.Error("a late answer was taken")
			}
			if done := r.do(h, "2", &effect.Timer{Duration: time.Hour}); done.ID != "2" {
				t.Errorf("completed %+v", done)
			}
			return nil
		})
		if diff := cmp.Diff([]Withdrawn{{"t", 1, Abandoned}}, sent[Withdrawn](r)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestASlowReaderPacesTheProgramAndLosesOnlyDeltas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pieces = 100
		piece := strings.Repeat("x", 256<<10)
		r := newRig(t, Config{Models: providerFunc(func(_ context.Context, onDelta func(string)) (*model.Reply, error) {
			for range pieces {
				onDelta(piece)
			}
			return &model.Reply{}, nil
		})}, 0)
		go r.stage(func(h effect.Host) error { //nolint:errcheck // The last event tells how it ended.
			r.do(h, "1", &effect.Generate{Attempt: 1, Request: &model.Request{}})
			for range pieces {
				h.Emit(effect.Shown{Text: piece})
			}
			return r.ctx.Err()
		})

		var sequence, deltas, shown int64
		for ended := false; !ended; {
			time.Sleep(59 * time.Second)
			if !r.outbox.within(fullBacklog + 2*len(piece)) {
				t.Fatal("the backlog is not bounded")
			}
			e := <-r.events
			switch e.Body.(type) {
			case Delta:
				deltas++
				continue
			case effect.Shown:
				shown++
			case Result:
				ended = true
			}
			if sequence++; e.Sequence != sequence {
				t.Fatalf("event %d has the number %d", sequence, e.Sequence)
			}
		}
		if shown != pieces || deltas == 0 || deltas == pieces {
			t.Errorf("of %d each, got %d shown and %d deltas", pieces, shown, deltas)
		}
	})
}

func TestAnAbsentReaderEndsTheRun(t *testing.T) {
	for name, events := range map[string]int{"while it runs": 100, "after it has finished": 1} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, start := newRig(t, Config{}, 0), time.Now()
				_, err := r.stage(func(h effect.Host) error {
					for range events {
						h.Emit(effect.Shown{Text: strings.Repeat("x", 1<<20)})
					}
					return r.ctx.Err()
				})
				if err == nil || fault.From(err).Limit != "max-reader-stall" || time.Since(start) != time.Minute {
					t.Errorf("after %v: %v", time.Since(start), err)
				}
			})
		})
	}
}

func TestAPanicFailsItsRunAlone(t *testing.T) {
	broken := Config{
		Models:  providerFunc(func(context.Context, func(string)) (*model.Reply, error) { panic("provider") }),
		Connect: func(context.Context, effect.Server) (Connection, error) { panic("connector") },
	}
	for name, program := range map[string]func(rig, effect.Host) error{
		"program":   func(rig, effect.Host) error { panic("program") },
		"provider":  func(r rig, h effect.Host) error { return r.do(h, "1", &effect.Generate{Request: &model.Request{}}).Err },
		"connector": func(r rig, h effect.Host) error { return r.do(h, "1", &effect.Connect{}).Err },
		"sender": func(r rig, h effect.Host) error {
			close(r.events)
			return r.do(h, "1", &effect.Approval{ID: "a"}).Err
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, broken, 10)
				if _, err := r.stage(func(h effect.Host) error { return program(r, h) }); !fault.Has(err, Internal) {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestUsageCountsFailedRequestsAndNamesAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failure := error(&model.Error{Reason: fault.ModelUnavailable, Usage: &model.Usage{Input: 3}})
		r := newRig(t, Config{Models: providerFunc(func(context.Context, func(string)) (reply *model.Reply, err error) {
			if err, failure = failure, nil; err != nil {
				return nil, err
			}
			return &model.Reply{Usage: &model.Usage{Input: 10, Cached: 4, Output: 5}}, nil
		})}, 10)
		result, _ := r.stage(func(h effect.Host) error {
			r.do(h, "1", &effect.Generate{Call: "c", Attempt: 1, Request: &model.Request{}})
			r.do(h, "2", &effect.Generate{Call: "c", Attempt: 2, Request: &model.Request{}})
			return r.do(h, "3", &effect.Generate{Call: "c", Attempt: 1, Request: &model.Request{}}).Err
		})
		if want := (Usage{3, model.Usage{Input: 23, Cached: 8, Output: 10}}); result.Usage != want {
			t.Errorf("used %+v, want %+v", result.Usage, want)
		}
		var attempts []Attempt
		for _, used := range sent[ModelUsage](r) {
			attempts = append(attempts, used.Attempt)
		}
		if diff := cmp.Diff([]Attempt{{"c", "1", 1}, {"c", "1", 2}, {"c", "3", 1}}, attempts); diff != "" {
			t.Error(diff)
		}
	})
}

// An echoServer has a tool that returns its arguments, and one that hangs.
type echoServer struct{ closed *int }

func (echoServer) Server() string      { return "echo" }
func (echoServer) Tools() []model.Tool { return []model.Tool{{Name: "echo"}, {Name: "hang"}} }
func (s echoServer) Close() error      { *s.closed++; return nil }

func (echoServer) Call(ctx context.Context, tool string, arguments json.RawMessage) (json.RawMessage, error) {
	if tool == "hang" {
		<-ctx.Done()
	}
	return arguments, ctx.Err()
}

func TestAServerStaysOpenUntilAbandonedOrTheRunEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var closed int
		r := newRig(t, Config{Connect: func(context.Context, effect.Server) (Connection, error) { return echoServer{&closed}, nil }}, 10)
		_, _ = r.stage(func(h effect.Host) error {
			r.do(h, "kept", &effect.Connect{})
			if done := r.do(h, "s", &effect.Connect{}); len(done.Tools) != 2 {
				t.Errorf("connecting gave %+v", done)
			}
			if done := r.do(h, "1", &effect.ToolCall{Connection: "s", Tool: "echo", Arguments: []byte("[1]")}); string(done.Result) != "[1]" {
				t.Errorf("echo gave %+v", done)
			}
			if done := r.do(h, "2", &effect.ToolCall{Connection: "s", Tool: "hang"}); !errors.Is(done.Err, effect.ErrTimeout) {
				t.Errorf("hang gave %+v", done)
			}
			h.Abandon("s")
			if synctest.Wait(); closed != 1 {
				t.Errorf("%d servers are closed, want 1", closed)
			}
			if done := r.do(h, "3", &effect.ToolCall{Connection: "s", Tool: "echo"}); !fault.Has(done.Err, fault.ToolFailed) {
				t.Errorf("a closed server gave %+v", done)
			}
			return nil
		})
		if calls := sent[ToolCall](r); closed != 2 || len(calls) > 0 {
			t.Errorf("%d servers are closed, and the caller was sent %v", closed, calls)
		}
	})
}

func TestServersAreRefusedWithoutAConnector(t *testing.T) {
	r := newRig(t, Config{}, 10)
	_, err := r.stage(func(h effect.Host) error { return r.do(h, "1", &effect.Connect{}).Err })
	if !fault.Has(err, fault.Unsupported) {
		t.Errorf("got %v", err)
	}
}
