package server

import (
	"context"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/kedid/kedid/internal/telemetry"
)

// counted returns the interceptors that count calls, if metrics are on. gRPC itself turns away a
// method that it does not know, so a caller cannot make up labels.
func counted(metrics *telemetry.Metrics) []grpc.ServerOption {
	if metrics == nil {
		return nil
	}
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
			ended := metrics.RPC(info.FullMethod, true)
			response, err := handler(ctx, request)
			ended(status.Code(err).String())
			return response, err
		}),
		grpc.ChainStreamInterceptor(func(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
			ended := metrics.RPC(info.FullMethod, false)
			err := handler(service, stream)
			ended(status.Code(err).String())
			return err
		}),
	}
}

// traceOf returns the trace that a call is in, if its caller says so.
func traceOf(ctx context.Context) telemetry.Trace {
	parents := metadata.ValueFromIncomingContext(ctx, telemetry.ParentKey)
	if len(parents) == 0 {
		return telemetry.Trace{}
	}
	trace := telemetry.Join(parents[0], metadata.ValueFromIncomingContext(ctx, telemetry.StateKey))
	logTrace(ctx, trace.ID())
	return trace
}

// logTrace names a trace in the call's line of the log.
func logTrace(ctx context.Context, id string) {
	if id != "" {
		logging.AddFields(ctx, logging.Fields{"trace", id})
	}
}
