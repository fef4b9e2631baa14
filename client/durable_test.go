package client_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/modeltest"
)

// A cutter breaks a client's stream at the nth message that it sends or receives, and loses that message.
type cutter struct{ left atomic.Int32 }

func (c *cutter) arm(n int32) { c.left.Store(n) }

func (c *cutter) fired() bool { return c.left.Load() <= 0 }

func (c *cutter) option() grpc.DialOption {
	return grpc.WithStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
		ctx, cancel := context.WithCancel(ctx)
		stream, err := open(ctx, desc, conn, method, options...)
		return &cutStream{ClientStream: stream, cutter: c, cancel: cancel}, err
	})
}

type cutStream struct {
	grpc.ClientStream
	cutter *cutter
	cancel func()
	broken atomic.Bool
}

func (s *cutStream) cut() bool {
	if s.cutter.left.Add(-1) == 0 {
		s.broken.Store(true)
		s.cancel()
	}
	return s.broken.Load()
}

func (s *cutStream) SendMsg(m any) error {
	if s.cut() {
		return nil
	}
	return s.ClientStream.SendMsg(m)
}

func (s *cutStream) RecvMsg(m any) error {
	if err := s.ClientStream.RecvMsg(m); !s.broken.Load() && (err != nil || !s.cut()) {
		return err
	}
	return status.Error(codes.Unavailable, "cut")
}

// inOrder returns an observer that fails the test at a gap or a repeat.
func inOrder(t *testing.T) func(*kediv1.Event) {
	var last int64
	return func(event *kediv1.Event) {
		if event.GetTextDelta() == nil && event.GetAnswerIgnored() == nil {
			if last++; event.Sequence != last {
				t.Errorf("event %d came in place %d", event.Sequence, last)
			}
		}
	}
}

func all[T any](t *testing.T, items iter.Seq2[T, error]) (list []T) {
	t.Helper()
	for item, err := range items {
		must(t, err)
		list = append(list, item)
	}
	return list
}

// forever plays any number of runs, each with one payment.
func forever() []modeltest.Turn {
	first := pay(500)
	first.Repeat = true
	return []modeltest.Turn{{When: "paid 70", Text: "Done.", Repeat: true}, first}
}

// counted returns the body of receipt, which also counts its calls.
func counted(calls *atomic.Int32, during func()) client.Body {
	return client.Func(func(ctx context.Context, in payment) (string, error) {
		calls.Add(1)
		during()
		return fmt.Sprintf("paid %d", in.Cents), ctx.Err()
	})
}

func TestRunSurvivesTheLossOfAnyMessage(t *testing.T) {
	var cut cutter
	c := connect(t, start(t, forever()...).Addr, cut.option())
	for n := int32(1); ; n++ {
		var calls, asked atomic.Int32
		program := paying(client.Tool{Body: counted(&calls, func() {})})
		program.Defaults.Hooks.PostToolUse = func(context.Context, *client.HookRequest) error { return nil }
		input := deciding(func(request *client.ApprovalRequest) client.Decision {
			asked.Add(1)
			if len(request.Refusals) == 0 {
				return client.Edit(payment{Cents: -1})
			}
			return client.Edit(payment{Cents: 70})
		})
		input.Observer, input.Subject = inOrder(t), fmt.Sprint(n)

		cut.arm(n)
		var reply string
		must(t, c.Run(t.Context(), program, input, &reply))
		runs := all(t, c.ListRuns(t.Context(), client.RunFilter{Subject: input.Subject}))
		if reply != "Done." || calls.Load() != 1 || asked.Load() != 2 || len(runs) != 1 {
			t.Fatalf("losing message %d gave %q after %d calls, %d questions and %d runs", n, reply, calls.Load(), asked.Load(), len(runs))
		}
		if !cut.fired() {
			if n < 10 {
				t.Fatalf("a run has only %d messages", n-1)
			}
			return
		}
	}
}

func TestRestartDuringApprovalAndCall(t *testing.T) {
	d := start(t, pay(5), done("paid 5"))
	c := connect(t, d.Addr)
	var calls, asked, outages atomic.Int32
	c.OnDisconnect = func(error) { outages.Add(1) }
	pause := make(chan struct{})
	paused := func() { pause <- struct{}{}; <-pause }
	input := deciding(func(*client.ApprovalRequest) client.Decision {
		asked.Add(1)
		paused()
		return client.Allow()
	})
	input.Observer = inOrder(t)
	ended := background(func() error {
		return c.Run(t.Context(), paying(client.Tool{Body: counted(&calls, paused)}), input, nil)
	})
	for range 2 {
		<-pause
		d.Restart(t)
		pause <- struct{}{}
	}
	must(t, <-ended)
	if calls.Load() != 1 || asked.Load() != 1 || outages.Load() != 2 {
		t.Errorf("got %d calls, %d questions and %d outages", calls.Load(), asked.Load(), outages.Load())
	}
}

func TestRunMovesToAnotherReplica(t *testing.T) {
	replicas := daemontest.Replicas(t, modeltest.New(t, pay(5), done("paid 5")), 2)
	c := connect(t, replicas[0].Addr+","+replicas[1].Addr)
	var calls atomic.Int32
	pause := make(chan struct{})
	program := paying(client.Tool{Body: counted(&calls, func() { pause <- struct{}{}; <-pause })})
	input := allowed
	input.Observer = inOrder(t)
	replicas[1].Stop()
	ended := background(func() error { return c.Run(t.Context(), program, input, nil) })
	<-pause
	replicas[1].Restart(t)
	replicas[0].Stop()
	pause <- struct{}{}
	if must(t, <-ended); calls.Load() != 1 {
		t.Errorf("the tool ran %d times", calls.Load())
	}
}

func background(f func() error) <-chan error {
	ended := make(chan error, 1)
	go func() { ended <- f() }()
	return ended
}

func TestDetachFinishesTheCallAndAttachDoesNotRepeatIt(t *testing.T) {
	last := done("paid 5")
	last.Hold = modeltest.NewHold()
	c := dial(t, pay(5), last)
	ctx, leave := context.WithCancel(t.Context())
	var calls atomic.Int32
	program := paying(client.Tool{Body: counted(&calls, leave)})
	input := allowed
	input.Detach = true
	e, _ := errors.AsType[*client.Error](c.Run(ctx, program, input, nil))
	wantFailure(t, e, "DETACHED", "")

	var reply string
	must(t, c.Attach(t.Context(), e.Run, program, client.Input{Observer: func(event *kediv1.Event) {
		if event.GetToolCall() != nil {
			last.Hold.Release()
		}
	}}, &reply))
	if reply != "Done." || calls.Load() != 1 {
		t.Errorf("got %q after %d calls", reply, calls.Load())
	}
}

func TestStartWatchAndAttach(t *testing.T) {
	var cut cutter
	c := connect(t, start(t, pay(5), done("paid 5")).Addr, cut.option())
	program, input := paying(client.Tool{Body: receipt}), allowed
	input.RequestID = "order-17"
	name, err := c.Start(t.Context(), program, input)
	must(t, err)
	if again, err := c.Start(t.Context(), program, input); again != name {
		t.Errorf("the same request gave %s and then %s, %v", name, again, err)
	}
	wantFailure(t, c.DeleteRun(t.Context(), name), "WRONG_STATE", "")
	_, err = c.RetryRun(t.Context(), name)
	wantFailure(t, err, "WRONG_STATE", "")
	must(t, c.Attach(t.Context(), name, program, client.Input{}, nil))

	cut.arm(4)
	events, check := all(t, c.Watch(t.Context(), name, 0)), inOrder(t)
	for _, event := range events {
		check(event)
	}
	var reply string
	must(t, c.Wait(t.Context(), name, &reply))
	if !cut.fired() || events[len(events)-1].GetResult() == nil || reply != "Done." {
		t.Errorf("got %q, and the events %v", reply, events)
	}
	must(t, c.DeleteRun(t.Context(), name))
	wantFailure(t, c.Wait(t.Context(), name, nil), "NOT_FOUND", "")
}

func TestContextCancelsAcrossABrokenStream(t *testing.T) {
	var cut cutter
	c := connect(t, start(t, pay(5)).Addr, cut.option())
	ctx, cancel := context.WithCancel(t.Context())
	input := deciding(func(*client.ApprovalRequest) client.Decision {
		cut.arm(1)
		cancel()
		return client.Abstain()
	})
	e, _ := errors.AsType[*client.Error](c.Run(ctx, paying(client.Tool{Body: receipt}), input, nil))
	wantFailure(t, e, "CANCELLED", "")
	if run, err := c.GetRun(t.Context(), e.Run); run.GetState() != kediv1.Run_STATE_CANCELLED {
		t.Errorf("got %v, %v", run, err)
	}
}

func TestListRunsPages(t *testing.T) {
	c := dial(t)
	program := &client.Program{Queries: []client.Query{{Name: "q", Source: "= text"}}}
	must(t, c.Run(t.Context(), program, client.Input{Query: "q", Ephemeral: true}, nil))
	var want, got []string
	for range 51 {
		name, err := c.Start(t.Context(), program, client.Input{Query: "q"})
		must(t, err)
		want = append([]string{name}, want...)
	}
	for _, run := range all(t, c.ListRuns(t.Context(), client.RunFilter{})) {
		got = append(got, run.Name)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestStoredProgramAndConversation(t *testing.T) {
	c := dial(t, pay(5), modeltest.Turn{Text: "The first is settled."}, done("The first is settled."))
	program := paying(client.Tool{Body: receipt})
	_, err := c.CreateProgram(t.Context(), "till", program)
	must(t, err)
	_, err = c.CreateProgram(t.Context(), "till", &client.Program{Queries: []client.Query{{Name: "closed", Source: "= no"}}})
	must(t, err)
	if list := all(t, c.ListPrograms(t.Context())); len(list) != 1 || list[0].Revision != 2 {
		t.Errorf("got %v", list)
	}

	program.Stored = "till@1"
	input := allowed
	input.Conversation = "ada"
	must(t, c.Run(t.Context(), program, input, nil))
	must(t, c.Run(t.Context(), program, input, nil))
	if chat, err := c.GetConversation(t.Context(), "ada"); chat.GetTurnCount() != 2 {
		t.Errorf("got %v, %v", chat, err)
	}

	must(t, errors.Join(c.DeleteConversation(t.Context(), "ada"), c.DeleteProgram(t.Context(), "till")))
	wantFailure(t, c.Run(t.Context(), program, input, nil), "NOT_FOUND", "till")
}

func TestReplicaThatIsDown(t *testing.T) {
	// It takes connections and drops them, as a proxy does with nothing behind it.
	down, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer down.Close()
	go func() {
		for conn, err := down.Accept(); err == nil; conn, err = down.Accept() {
			conn.Close()
		}
	}()
	program, input := &client.Program{Queries: []client.Query{{Name: "q", Source: "= text"}}}, client.Input{Query: "q"}
	wantFailure(t, connect(t, down.Addr().String()).Run(t.Context(), program, input, nil), "UNAVAILABLE", "")
	must(t, connect(t, down.Addr().String()+", "+start(t).Addr).Run(t.Context(), program, input, nil))
}
