package client_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// A wayward server does what a sound daemon does not.
type wayward struct {
	kediv1.UnimplementedRunServiceServer
	run func(kediv1.RunService_RunServer) error
}

func (w wayward) Run(stream kediv1.RunService_RunServer) error {
	if _, err := stream.Recv(); err != nil {
		return err
	}
	return w.run(stream)
}

func dialWayward(t *testing.T, run func(kediv1.RunService_RunServer) error) (*client.Client, *grpc.Server) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	server := grpc.NewServer()
	kediv1.RegisterRunServiceServer(server, wayward{run: run})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	c, err := client.Dial(listener.Addr().String())
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c, server
}

func toolCall(attempt int32) *kediv1.Event {
	return &kediv1.Event{Kind: &kediv1.Event_ToolCall{ToolCall: &kediv1.ToolCall{Id: "c", Attempt: attempt, Tool: "pay", Arguments: "{}"}}}
}

func TestEachAttemptRunsOnce(t *testing.T) {
	c, _ := dialWayward(t, func(stream kediv1.RunService_RunServer) error {
		for _, attempt := range []int32{1, 1, 2, 1, 2} {
			if err := stream.Send(toolCall(attempt)); err != nil {
				return err
			}
		}
		return nil
	})
	var calls atomic.Int32
	err := c.Run(t.Context(), paying(client.Tool{Body: failing(func(int) error { calls.Add(1); return nil })}), allowed, nil)
	wantFailure(t, err, "INTERNAL", "ended the stream")
	if calls.Load() != 2 {
		t.Errorf("the tool ran %d times, want 2", calls.Load())
	}
}

func TestEphemeralRunEndsWithItsDaemon(t *testing.T) {
	c, server := dialWayward(t, func(stream kediv1.RunService_RunServer) error {
		err := stream.Send(toolCall(1))
		<-stream.Context().Done()
		return err
	})
	body := client.Func(func(ctx context.Context, _ payment) (string, error) {
		server.Stop()
		<-ctx.Done()
		return "", nil
	})
	wantFailure(t, c.Run(t.Context(), paying(client.Tool{Body: body}), ephemeral, nil), "UNAVAILABLE", "")
}

func TestCancelThatIsIgnored(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	told := make(chan *kediv1.RunRequest, 1)
	c, _ := dialWayward(t, func(stream kediv1.RunService_RunServer) error {
		cancel()
		request, err := stream.Recv()
		told <- request
		<-stream.Context().Done()
		return err
	})
	wantFailure(t, c.Run(ctx, paying(client.Tool{Body: receipt}), allowed, nil), "CANCELLED", "not confirmed")
	if request := <-told; request.GetCancel() == nil {
		t.Errorf("the daemon was sent %v, want a cancel", request)
	}
}
