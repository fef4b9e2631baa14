package server_test

import (
	"errors"
	"io"
	"testing"

	"google.golang.org/grpc/health/grpc_health_v1"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/modeltest"
)

// BenchmarkCall measures what a run costs with no model in it, client included. Read each figure
// against that of health, which is a bare call on the same connection.
func BenchmarkCall(b *testing.B) {
	conn := daemontest.Start(b, modeltest.New(b), "--log-level=error").Conn
	runs := kediv1.NewRunServiceClient(conn)
	plain := &kediv1.InvokeRequest{Start: query(b, "= <text>", `types { name: "T" fields { name: "a" } } queries { parameters { name: "text" } }`, `arguments: '{"text": "x"}'`)}
	withTool := query(b, "= <t()>", tool(readOnly), "")

	measure := func(name string, call func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := call(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	measure("health", func() error {
		_, err := grpc_health_v1.NewHealthClient(conn).Check(b.Context(), nil)
		return err
	})
	measure("invoke", func() error {
		_, err := runs.Invoke(b.Context(), plain)
		return err
	})
	run := func(start *kediv1.Start) error {
		stream, err := runs.Run(b.Context())
		if err == nil {
			err = stream.Send(&kediv1.RunRequest{Kind: &kediv1.RunRequest_Start{Start: start}})
		}
		for err == nil {
			var e *kediv1.Event
			if e, err = stream.Recv(); e.GetToolCall() != nil {
				result := &kediv1.ToolResult{Id: e.GetToolCall().Id, Outcome: &kediv1.ToolResult_Value{Value: "1"}}
				err = stream.Send(&kediv1.RunRequest{Kind: &kediv1.RunRequest_ToolResult{ToolResult: result}})
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	}
	inMemory := ephemeral(withTool)
	measure("ephemeral run with a tool", func() error { return run(inMemory) })
	measure("durable run with a tool", func() error { return run(withTool) })
}
