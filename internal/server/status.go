package server

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/quota"
	"github.com/kedid/kedid/internal/rules"
	"github.com/kedid/kedid/internal/runs"
	"github.com/kedid/kedid/internal/store"
)

// The reasons that arise at the edge.
const (
	invalidRequest   fault.Reason = "INVALID_REQUEST"
	invalidProgram   fault.Reason = "INVALID_PROGRAM"
	invalidEdit      fault.Reason = "INVALID_EDIT"
	notFound         fault.Reason = "NOT_FOUND"
	wrongState       fault.Reason = "WRONG_STATE"
	alreadyDecided   fault.Reason = "ALREADY_DECIDED"
	requestIDReused  fault.Reason = "REQUEST_ID_REUSED"
	conversationBusy fault.Reason = "CONVERSATION_BUSY"
	storeUnavailable fault.Reason = "STORE_UNAVAILABLE"
	streamAged       fault.Reason = "STREAM_AGED"

	unauthenticated    fault.Reason = "UNAUTHENTICATED"
	credentialsExpired fault.Reason = "CREDENTIALS_EXPIRED"
	permissionDenied   fault.Reason = "PERMISSION_DENIED"
)

var errNoStore = fault.New(runs.NoStore, "this needs a store, and a daemon inside a command has none: start kedid, and use that as the server")

// A detailed error has one more message among the details of its status.
type detailed struct {
	error
	detail protoadapt.MessageV1
}

func (d detailed) Unwrap() error { return d.error }

// reasonCodes keeps UNAVAILABLE, which clients retry, for failures that may pass.
var reasonCodes = map[fault.Reason]codes.Code{
	invalidRequest:         codes.InvalidArgument,
	invalidProgram:         codes.InvalidArgument,
	fault.InvalidArguments: codes.InvalidArgument,
	invalidEdit:            codes.InvalidArgument,
	fault.UnknownQuery:     codes.NotFound,
	notFound:               codes.NotFound,
	requestIDReused:        codes.AlreadyExists,
	runs.OutOfRange:        codes.OutOfRange,

	fault.Program:        codes.Aborted,
	fault.InvalidValue:   codes.Aborted,
	fault.ModelFailed:    codes.Aborted,
	fault.ModelTruncated: codes.Aborted,
	fault.ModelRefused:   codes.Aborted,
	fault.InvalidReply:   codes.Aborted,
	fault.ToolFailed:     codes.Aborted,
	fault.InvalidResult:  codes.Aborted,
	fault.OutcomeUnknown: codes.Aborted,
	fault.WorkerCrashed:  codes.Aborted,

	fault.UnknownModel:      codes.FailedPrecondition,
	fault.NoAnswer:          codes.FailedPrecondition,
	fault.PythonUnavailable: codes.FailedPrecondition,
	wrongState:              codes.FailedPrecondition,
	alreadyDecided:          codes.FailedPrecondition,
	conversationBusy:        codes.FailedPrecondition,
	runs.NoStore:            codes.FailedPrecondition,
	runs.Stalled:            codes.FailedPrecondition,

	unauthenticated:    codes.Unauthenticated,
	credentialsExpired: codes.Unauthenticated,
	permissionDenied:   codes.PermissionDenied,

	fault.Denied:           codes.PermissionDenied,
	fault.Unsupported:      codes.Unimplemented,
	fault.LimitExceeded:    codes.ResourceExhausted,
	runs.Overloaded:        codes.ResourceExhausted,
	quota.Exceeded:         codes.ResourceExhausted,
	fault.Cancelled:        codes.Canceled,
	fault.DeadlineExceeded: codes.DeadlineExceeded,
	fault.ModelUnavailable: codes.Unavailable,
	runs.Stopping:          codes.Unavailable,
	storeUnavailable:       codes.Unavailable,
	streamAged:             codes.Unavailable,
	runs.Internal:          codes.Internal,
}

// Many clients refuse trailers of more than 8 KiB. There a status's message takes up to three
// times its size, and the whole status four thirds of its own.
const (
	statusTextBytes    = 512
	statusFailureBytes = 2600
	statusNameBytes    = 256
)

// toStatus is the one place where an error becomes what a client sees.
func toStatus(err error) error {
	if err == nil {
		return nil
	}
	if s, ok := status.FromError(err); ok && s.Code() != codes.InvalidArgument {
		return err // It is the transport's, or from health or reflection.
	}
	failure := failureOf(err)
	shrink(failure)

	info := &errdetails.ErrorInfo{Domain: "kedid", Reason: failure.Reason, Metadata: map[string]string{}}
	message := failure.Message
	if at := failure.Position; at != nil {
		message = diag.Pos{File: at.File, Line: int(at.Line), Col: int(at.Column)}.Place() + ": " + message
		info.Metadata["file"] = at.File
		if at.Line > 0 {
			info.Metadata["line"], info.Metadata["column"] = strconv.Itoa(int(at.Line)), strconv.Itoa(int(at.Column))
		}
	}
	if failure.Limit != "" {
		info.Metadata["limit"] = failure.Limit
	}
	details := []protoadapt.MessageV1{info, failure}
	if failure.RetryDelay != nil {
		details = append(details, &errdetails.RetryInfo{RetryDelay: failure.RetryDelay})
	}
	if d, ok := errors.AsType[detailed](err); ok {
		details = append(details, d.detail)
	}
	s, err := status.New(codes.Code(failure.Code), clip(message, statusTextBytes)).WithDetails(details...)
	if err != nil {
		return status.Errorf(codes.Internal, "describing a failure: %v", err)
	}
	return s.Err()
}

// failureOf describes err in full, as the last event of a run does.
func failureOf(err error) *kediv1.Failure {
	f := faultOf(err)
	code, known := reasonCodes[f.Reason]
	if !known {
		code = codes.Aborted
	}
	failure := &kediv1.Failure{
		Code:       int32(code),
		Reason:     string(f.Reason),
		Message:    clip(f.Message, messageBytes),
		Position:   position(f.Pos),
		SourceLine: clip(f.Source, lineBytes),
		Limit:      f.Limit,
	}
	if f.RetryAfter > 0 {
		failure.RetryDelay = durationpb.New(f.RetryAfter)
	}
	for _, class := range f.Classes {
		failure.Classes = append(failure.Classes, clip(class, statusNameBytes))
	}
	for _, frame := range f.Stack {
		failure.Stack = append(failure.Stack, &kediv1.Frame{Procedure: clip(frame.Procedure, lineBytes), Caller: position(frame.Caller)})
	}
	if mistakes, ok := errors.AsType[diag.List](err); ok {
		failure.Diagnostics = diagnostics(mistakes)
	}
	if ended, ok := errors.AsType[runs.Failure](err); ok {
		failure.Usage = usage(ended.Usage)
	}
	return failure
}

func faultOf(err error) *fault.Error {
	if f, ok := errors.AsType[*fault.Error](err); ok {
		return f
	}
	if mistakes, ok := errors.AsType[diag.List](err); ok {
		return summarize(mistakes)
	}
	if refusal, ok := errors.AsType[*rules.Refusal](err); ok {
		return fault.New(permissionDenied, "%v", refusal)
	}
	if f := storeFault(err); f != nil {
		return f
	}
	switch s := status.Convert(err); {
	case errors.Is(err, context.DeadlineExceeded) || s.Code() == codes.DeadlineExceeded:
		return fault.New(fault.DeadlineExceeded, "the call passed its deadline")
	case errors.Is(err, context.Canceled) || s.Code() == codes.Canceled:
		return fault.New(fault.Cancelled, "the call was cancelled")
	case s.Code() == codes.InvalidArgument || s.Code() == codes.Internal: // From validation, or from decoding.
		return fault.New(invalidRequest, "%s", s.Message())
	case s.Code() == codes.ResourceExhausted: // From the transport.
		return fault.New(fault.LimitExceeded, "%s", s.Message())
	default:
		return fault.New(runs.Internal, "%s", s.Message())
	}
}

// storeFault is nil for an error that is not the store's.
func storeFault(err error) *fault.Error {
	if busy, ok := errors.AsType[*store.OpenTurnError](err); ok {
		return fault.New(conversationBusy, "%s is in a turn: wait for %s, or cancel it", conversationNames.name(busy.Conversation), runNames.name(busy.Run))
	}
	switch {
	case errors.Is(err, store.ErrUnavailable): // Its cause may name the database, which is not the client's business.
		return fault.New(storeUnavailable, "the daemon's database is unavailable; try again")
	case errors.Is(err, store.ErrRequestReused):
		return fault.New(requestIDReused, "%v", err)
	case errors.Is(err, store.ErrInvalid):
		return fault.New(invalidRequest, "%v", err)
	case errors.Is(err, store.ErrNotFound):
		return fault.New(notFound, "%v", err)
	default:
		return nil
	}
}

// unless gives the rule, if err is a run in the wrong state.
func unless(rule string, err error) error {
	if wrong, ok := errors.AsType[*store.StateError](err); ok {
		return fault.New(wrongState, "%s is %s, and %s", runNames.name(wrong.Run), wrong.State, rule)
	}
	return err
}

// summarize stands for a program's mistakes by the first of them.
func summarize(list diag.List) *fault.Error {
	f, more := &fault.Error{Reason: invalidProgram}, -1
	for _, d := range list {
		if d.Warning {
			continue
		}
		if more++; more == 0 {
			f.Message, f.Pos, f.Source = d.Message, d.Pos, d.Source
		}
	}
	if more > 0 {
		f.Message += fmt.Sprintf(" (and %d more)", more)
	}
	return f
}

// shrink cuts a failure down to fit in a status, keeping the start of each of its parts.
func shrink(f *kediv1.Failure) {
	size := proto.Size(f)
	f.Message, f.SourceLine = clip(f.Message, 2*statusTextBytes), clip(f.SourceLine, statusTextBytes)
	if f.Position != nil {
		f.Position.File = clip(f.Position.File, statusNameBytes)
	}
	classes, stack, mistakes := f.Classes, f.Stack, f.Diagnostics
	f.Classes, f.Stack, f.Diagnostics = nil, nil, nil
	room := statusFailureBytes - proto.Size(f)
	f.Classes = fitting(classes, &room, func(class string) int { return len(class) })
	f.Stack = fitting(stack, &room, func(frame *kediv1.Frame) int { return proto.Size(frame) })
	f.Diagnostics = fitting(mistakes, &room, func(d *kediv1.Diagnostic) int { return proto.Size(d) })
	f.Truncated = proto.Size(f) != size
}

// fitting returns the leading items for which there is room, and takes that room.
func fitting[T any](items []T, room *int, size func(T) int) []T {
	const framing = 3
	for i, item := range items {
		need := size(item) + framing
		if need > *room {
			return items[:i]
		}
		*room -= need
	}
	return items
}

// reasonOf returns the reason in a status that toStatus made, and otherwise "".
func reasonOf(err error) string {
	for _, detail := range status.Convert(err).Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok {
			return info.Reason
		}
	}
	return ""
}
