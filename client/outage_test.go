package client_test

import (
	"context"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/auth/authtest"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/modeltest"
)

// A bouncer refuses the first two calls of a connection for now, as a daemon under load does.
type bouncer struct {
	delay time.Duration

	mu    sync.Mutex
	calls []time.Time
}

func (b *bouncer) refusal() *kediv1.Failure {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.calls = append(b.calls, time.Now()); len(b.calls) > 2 {
		return nil
	}
	return &kediv1.Failure{Code: int32(codes.ResourceExhausted), Reason: "BUSY", RetryDelay: durationpb.New(b.delay)}
}

func (b *bouncer) run(stream kediv1.RunService_RunServer) error {
	event := &kediv1.Event{Sequence: 1, Kind: &kediv1.Event_Result{Result: &kediv1.Result{Value: "1"}}}
	if failure := b.refusal(); failure != nil {
		event.Kind = &kediv1.Event_Failure{Failure: failure}
	}
	return stream.Send(event)
}

func (b *bouncer) unary(context.Context, string, any, any, *grpc.ClientConn, grpc.UnaryInvoker, ...grpc.CallOption) error {
	if failure := b.refusal(); failure != nil {
		s, _ := status.New(codes.ResourceExhausted, "busy").WithDetails(failure)
		return s.Err()
	}
	return nil
}

func TestARefusalIsWaitedOutIfThereIsTime(t *testing.T) {
	running := func(input client.Input) func(context.Context, *bouncer) error {
		return func(ctx context.Context, b *bouncer) error {
			c, _ := dialWayward(t, b.run)
			return c.Run(ctx, hosted, input, nil)
		}
	}
	for name, call := range map[string]func(context.Context, *bouncer) error{
		"durable":   running(allowed),
		"ephemeral": running(ephemeral),
		"start": func(ctx context.Context, b *bouncer) error {
			_, err := connect(t, address, grpc.WithUnaryInterceptor(b.unary)).Start(ctx, hosted, allowed)
			return err
		},
	} {
		b := &bouncer{delay: 200 * time.Millisecond}
		must(t, call(t.Context(), b))
		if len(b.calls) != 3 || b.calls[2].Sub(b.calls[0]) < 2*b.delay {
			t.Errorf("%s: called at %v", name, b.calls)
		}

		wantFailure(t, call(t.Context(), &bouncer{delay: time.Hour}), "BUSY", "")
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		wantFailure(t, call(ctx, &bouncer{delay: 25 * time.Second}), "BUSY", "")
		cancel()
	}
}

// withQuota returns a daemon whose tenant has the given one.
func withQuota(t *testing.T, quota string) *daemontest.Daemon {
	file := filepath.Join(t.TempDir(), "quotas.toml")
	authtest.Write(t, file, "[default]\n"+quota)
	return daemontest.Start(t, modeltest.New(t), "--quotas="+file)
}

// everyStart makes a start in each way that there is.
func everyStart(ctx context.Context, c *client.Client, program *client.Program) []func() error {
	return []func() error{
		func() error { return c.Run(ctx, program, allowed, nil) },
		func() error { return c.Run(ctx, program, ephemeral, nil) },
		func() error { _, err := c.Start(ctx, program, allowed); return err },
	}
}

var greeting = &client.Program{Queries: []client.Query{{Name: "q", Source: "= Hello."}}}

func TestAQuotaThatFreesSoonIsWaitedFor(t *testing.T) {
	t.Parallel()
	d := withQuota(t, "live_runs = 1")
	c := connect(t, d.Addr)
	refusals := func() int { return d.Log.FilterField(zap.String("reason", "QUOTA_EXCEEDED")).Len() }
	waiting := &client.Program{Queries: []client.Query{{
		Name: "q", Source: "= <pay(`1`)>", Options: client.Options{Tools: []*client.Tool{{Name: "pay", Body: receipt}}},
	}}}
	blocker, err := c.Start(t.Context(), waiting, allowed) // No one attaches to serve its tool.
	must(t, err)

	var starts sync.WaitGroup
	for _, start := range everyStart(t.Context(), c, greeting) {
		before, ended := refusals(), make(chan struct{})
		starts.Go(func() {
			defer close(ended)
			if err := start(); err != nil {
				t.Error(err)
			}
		})
		for refusals() == before && !t.Failed() {
			select {
			case <-ended:
				t.Error("a start did not wait")
			case <-time.After(5 * time.Millisecond):
			}
		}
	}
	_, err = c.CancelRun(t.Context(), blocker, "")
	starts.Wait()
	must(t, err)
}

func TestAQuotaThatFreesLateIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	c := connect(t, withQuota(t, "rate = 0.0001").Addr)
	must(t, c.Run(t.Context(), greeting, allowed, nil))
	for _, start := range everyStart(t.Context(), c, greeting) {
		if f := wantFailure(t, start(), "QUOTA_EXCEEDED", "too often"); f.Limit != "rate" || f.RetryDelay.AsDuration() < time.Hour {
			t.Errorf("the refusal is %v", f)
		}
	}
}

func TestAnEphemeralRunThatHasBegunIsNeverRepeated(t *testing.T) {
	b := &bouncer{delay: time.Millisecond}
	c, _ := dialWayward(t, func(stream kediv1.RunService_RunServer) error {
		_ = stream.Send(&kediv1.Event{Sequence: 1, Kind: &kediv1.Event_Started{Started: &kediv1.Started{Run: "runs/a"}}})
		s, _ := status.New(codes.ResourceExhausted, "busy").WithDetails(b.refusal())
		return s.Err()
	})
	wantFailure(t, c.Run(t.Context(), hosted, ephemeral, nil), "BUSY", "")
	if len(b.calls) != 1 {
		t.Errorf("it was started %d times", len(b.calls))
	}
}
