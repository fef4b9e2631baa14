package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/code"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// An Error is a program that was refused, a run that failed, or a daemon that was out of reach.
// Its Reason, such as "INVALID_PROGRAM", says which; its Position, Stack and Diagnostics say where.
//
// It wraps the error of the tool or hook that failed the run, if one did.
type Error struct {
	*kediv1.Failure
	// Run is the name of the run, if one had begun.
	Run   string
	cause error
}

func isMistake(d *kediv1.Diagnostic) bool { return d.Severity == kediv1.Diagnostic_SEVERITY_ERROR }

func (e *Error) Error() string {
	var mistakes []string
	for _, d := range e.Diagnostics {
		if isMistake(d) {
			mistakes = append(mistakes, d.Rendered)
		}
	}
	switch p := e.Position; {
	case len(mistakes) > 0:
		return strings.Join(mistakes, "\n")
	case p.GetLine() > 0:
		return fmt.Sprintf("%s:%d:%d: %s", p.File, p.Line, max(p.Column, 1), e.Message)
	case p.GetFile() != "":
		return p.File + ": " + e.Message
	default:
		return e.Message
	}
}

func (e *Error) Unwrap() error { return e.cause }

// Is makes a run that was cancelled or timed out match the context package's errors.
func (e *Error) Is(target error) bool {
	return target == context.Canceled && e.Code == int32(codes.Canceled) ||
		target == context.DeadlineExceeded && e.Code == int32(codes.DeadlineExceeded)
}

// GRPCStatus lets [status.Code] read e.
func (e *Error) GRPCStatus() *status.Status { return status.New(codes.Code(e.Code), e.Error()) }

// statusError converts the error of a call. One that the daemon did not give has its code for a reason.
func statusError(err error) *Error {
	s := status.Convert(err)
	var reason string
	for _, detail := range s.Details() {
		switch detail := detail.(type) {
		case *kediv1.Failure:
			return &Error{Failure: detail}
		case *errdetails.ErrorInfo:
			reason = detail.Reason
		}
	}
	reason = cmp.Or(reason, code.Code(s.Code()).String())
	return &Error{Failure: &kediv1.Failure{Code: int32(s.Code()), Reason: reason, Message: s.Message()}}
}

// streamError converts what ended a stream that should have gone on.
func streamError(err error) *Error {
	if errors.Is(err, io.EOF) {
		err = status.Error(codes.Internal, "the daemon ended the stream too soon")
	}
	return statusError(err)
}

// detached is the error of a caller that has left its run because ctx ended.
func detached(ctx context.Context) *Error {
	e := contextError(ctx, nil)
	e.Reason, e.Message = "DETACHED", "left the run to go on: "+e.cause.Error()
	return e
}

// contextError is the error of a run that ended because ctx did.
func contextError(ctx context.Context, usage *kediv1.Usage) *Error {
	e := statusError(status.FromContextError(ctx.Err()).Err())
	e.cause = context.Cause(ctx)
	e.Message, e.Usage = "the run was cancelled: "+e.cause.Error(), usage
	return e
}
