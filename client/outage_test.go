package client_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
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
