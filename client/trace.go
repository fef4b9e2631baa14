package client

import (
	"context"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// A tracedConn sends with each call the OpenTelemetry span that its context has, if any.
type tracedConn struct{ conn grpc.ClientConnInterface }

func (c tracedConn) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	return c.conn.Invoke(sendTrace(ctx), method, request, response, options...)
}

func (c tracedConn) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return c.conn.NewStream(sendTrace(ctx), desc, method, options...)
}

func sendTrace(ctx context.Context) context.Context {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ctx
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	for key, value := range carrier {
		ctx = metadata.AppendToOutgoingContext(ctx, key, value)
	}
	return ctx
}

// joinTrace returns a context in which new spans are children of a tool call's.
func joinTrace(ctx context.Context, carrier propagation.MapCarrier) context.Context {
	return propagation.TraceContext{}.Extract(ctx, carrier)
}
