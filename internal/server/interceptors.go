package server

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	validation "github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/protovalidate"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/runs"
)

// interceptors returns the chain around every call, which from the outside in is:
//
//  1. Metrics and logging, so that they record the status that the client gets, for refusals and panics too.
//  2. Statuses, so that every error from within is given its code and reason, and cut to size.
//  3. Recovery, which turns a panic in a handler or in validation into such an error.
//  4. Identity and roles, so that no work is done for a caller who may not ask for it.
//  5. Validation of each message received, so that a handler sees only those that keep the rules.
//     The program in a Start is checked by programOf, the one way to it.
//  6. In a daemon with no store, refusal of the calls that need one.
func interceptors(config Config, validator *validator) []grpc.ServerOption {
	calls := callLog{config.Log, config.Telemetry.RecordContent}
	log, door := config.Log, doorman{config.Authenticate, config.CredentialsChanged}
	recovered := recovery.WithRecoveryHandler(func(p any) error { return runs.Panicked(log, p) })
	logged := []logging.Option{
		logging.WithLogOnEvents(logging.FinishCall),
		logging.WithLevels(levelOf),
		logging.WithErrorFields(func(err error) logging.Fields { return logging.Fields{"reason", reasonOf(err)} }),
	}
	options := append(counted(config.Telemetry.Metrics),
		grpc.ChainUnaryInterceptor(
			logging.UnaryServerInterceptor(calls, logged...),
			unaryStatuses,
			recovery.UnaryServerInterceptor(recovered),
			door.unary,
			validation.UnaryServerInterceptor(validator),
		),
		grpc.ChainStreamInterceptor(
			logging.StreamServerInterceptor(calls, logged...),
			streamStatuses,
			recovery.StreamServerInterceptor(recovered),
			door.stream,
			validation.StreamServerInterceptor(validator),
		),
	)
	if config.Store == nil {
		options = append(options, grpc.ChainUnaryInterceptor(unaryWithoutStore), grpc.ChainStreamInterceptor(streamWithoutStore))
	}
	return options
}

func needsStore(method string) bool {
	switch method {
	case kediv1.ProgramService_Compile_FullMethodName, kediv1.RunService_Run_FullMethodName, kediv1.RunService_Invoke_FullMethodName:
		return false
	default:
		return strings.HasPrefix(method, "/kedi.")
	}
}

func unaryWithoutStore(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	if needsStore(info.FullMethod) {
		return nil, errNoStore
	}
	return handler(ctx, request)
}

func streamWithoutStore(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if needsStore(info.FullMethod) {
		return errNoStore
	}
	return handler(service, stream)
}

func unaryStatuses(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	response, err := handler(ctx, request)
	return response, toStatus(err)
}

func streamStatuses(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return toStatus(handler(service, stream))
}

// levelOf keeps the log's warnings for what an operator can act on. A program that fails is routine.
func levelOf(code codes.Code) logging.Level {
	switch code {
	case codes.Internal, codes.Unknown:
		return logging.LevelError
	case codes.Unavailable, codes.ResourceExhausted:
		return logging.LevelWarn
	default:
		return logging.LevelInfo
	}
}

// PeerHeader is the metadata in which the console says from which address a request came to it.
// It counts only on a connection from this same process, whose peer is pipeAddress.
const (
	PeerHeader  = "kedi-peer"
	pipeAddress = "bufconn"
)

// A callLog writes one line for each call.
type callLog struct {
	log           *zap.Logger
	recordContent bool
}

var zapLevels = map[logging.Level]zapcore.Level{
	logging.LevelDebug: zap.DebugLevel,
	logging.LevelInfo:  zap.InfoLevel,
	logging.LevelWarn:  zap.WarnLevel,
	logging.LevelError: zap.ErrorLevel,
}

// Log implements logging.Logger.
func (l callLog) Log(ctx context.Context, level logging.Level, message string, pairs ...any) {
	if level == logging.LevelWarn && slices.Contains(pairs, any(string(streamAged))) {
		level = logging.LevelInfo // It is routine.
	}
	entry := l.log.Check(zapLevels[level], message)
	if entry == nil {
		return
	}
	fields := make([]zap.Field, 0, len(pairs)/2)
	for it := logging.Fields(pairs).Iterator(); it.Next(); {
		switch key, value := it.At(); key {
		case "grpc.error": // It may quote a prompt or an argument. Its reason is always logged.
			if l.recordContent {
				fields = append(fields, zap.Any("error", value))
			}
		case "peer.address":
			if value == pipeAddress {
				value = cmp.Or(strings.Join(metadata.ValueFromIncomingContext(ctx, PeerHeader), ""), pipeAddress)
			}
			fields = append(fields, zap.Any(key, value))
		case logging.SystemTag[0], logging.ComponentFieldKey, logging.MethodTypeFieldKey: // They say nothing new.
		default:
			fields = append(fields, zap.Any(key, value))
		}
	}
	entry.Write(fields...)
}
