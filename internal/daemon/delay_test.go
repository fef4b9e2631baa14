package daemon

import (
	"context"
	"testing"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

func TestShutdownDelayServesThoughNotReady(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	d, err := New(mustParse(t, "--data="+t.TempDir(), "--shutdown-delay=1h"), zap.NewNop())
	check(err)
	listener, err := Listen("127.0.0.1:0")
	check(err)
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- d.Serve(ctx, listener) }()
	defer func() {
		_ = listener.Close() // This cuts the hour short.
		<-served
	}()
	stop()

	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(err)
	defer conn.Close()
	watch, err := grpc_health_v1.NewHealthClient(conn).Watch(t.Context(), new(grpc_health_v1.HealthCheckRequest))
	check(err)
	for health := new(grpc_health_v1.HealthCheckResponse); health.Status != grpc_health_v1.HealthCheckResponse_NOT_SERVING; {
		check(watch.RecvMsg(health))
	}
	program := &kediv1.Program{Queries: []*kediv1.Query{{Name: "q", Body: &kediv1.Query_Source{Source: "= served"}}}}
	start := &kediv1.Start{Source: &kediv1.Start_Program{Program: program}, Query: "q", RequestId: "durable"}
	response, err := kediv1.NewRunServiceClient(conn).Invoke(t.Context(), &kediv1.InvokeRequest{Start: start})
	if response.GetValue() != `"served"` {
		t.Errorf("got %v, %v", response, err)
	}
}
