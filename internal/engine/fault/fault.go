// Package fault is the error with which a run fails.
package fault

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kedid/kedid/internal/engine/diag"
)

// A Reason is the kind of a failure. Clients see it as the reason of an ErrorInfo.
type Reason string

// The reasons.
const (
	// UnknownQuery and InvalidArguments refuse a run before anything in it runs.
	UnknownQuery     Reason = "UNKNOWN_QUERY"
	InvalidArguments Reason = "INVALID_ARGUMENTS"

	// Program is a mistake that only running shows, or an exception in the program's Python.
	Program Reason = "PROGRAM_FAILED"
	// InvalidValue is a value that breaks its type.
	InvalidValue Reason = "INVALID_VALUE"
	// Unsupported is something that the language has and kedid does not.
	Unsupported Reason = "UNSUPPORTED"

	// UnknownModel is a model that is not named, not configured or not permitted.
	UnknownModel Reason = "UNKNOWN_MODEL"
	// ModelUnavailable is a transient failure of a provider that outlasted the retries.
	ModelUnavailable Reason = "MODEL_UNAVAILABLE"
	// ModelFailed is a request that a provider rejected.
	ModelFailed Reason = "MODEL_FAILED"
	// ModelTruncated is a reply cut off by the token limit.
	ModelTruncated Reason = "MODEL_TRUNCATED"
	// ModelRefused is a reply that the model refused to give, or that a filter stopped.
	ModelRefused Reason = "MODEL_REFUSED"
	// InvalidReply is an answer or a tool call that stayed wrong after its corrections.
	InvalidReply Reason = "INVALID_REPLY"

	// ToolFailed is an error raised by the body of a tool that is not the program's own.
	ToolFailed Reason = "TOOL_FAILED"
	// InvalidResult is a tool's result that cannot be used. The body ran, and must not run again.
	InvalidResult Reason = "INVALID_TOOL_RESULT"
	// OutcomeUnknown is a risky call that was sent and not answered.
	OutcomeUnknown Reason = "OUTCOME_UNKNOWN"
	// Denied is a direct call or a prompt that was not allowed.
	Denied Reason = "DENIED"
	// NoAnswer is a request to a caller that has no way to answer.
	NoAnswer Reason = "CALLER_CANNOT_ANSWER"

	// PythonUnavailable is a program that needs Python where none can be had.
	PythonUnavailable Reason = "PYTHON_UNAVAILABLE"
	// WorkerCrashed is a Python worker that died or broke the protocol.
	WorkerCrashed Reason = "WORKER_CRASHED"

	// Diverged is a replay that cannot do what the run did before. It stalls the run.
	Diverged Reason = "DIVERGED"

	LimitExceeded    Reason = "LIMIT_EXCEEDED"
	Cancelled        Reason = "CANCELLED"
	DeadlineExceeded Reason = "DEADLINE_EXCEEDED"
)

// An Error is a failure of a run, or of a part of one.
type Error struct {
	Reason  Reason
	Message string
	// Classes names the exception that this is or stands for, then its ancestors. It may be empty.
	Classes []string
	// Limit names the limit or the quota that was passed, if one was.
	Limit string
	// Busy marks a refusal for want of room that other runs take, which waiting may cure.
	Busy bool
	// RetryAfter is set if a call was refused for now, and did nothing: when to make it again.
	RetryAfter time.Duration

	// Pos is the innermost place that failed, and Source its line.
	Pos    diag.Pos
	Source string
	// Stack lists the procedure calls around Pos, innermost first.
	Stack []Frame
}

// A Frame is a procedure, and the place from which it was called.
type Frame struct {
	Procedure string
	Caller    diag.Pos
}

// New returns an Error that has no place yet.
func New(reason Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Limit returns the error for passing the named limit, of n, in the way that what describes.
func Limit(name string, n any, what string) *Error {
	return New(LimitExceeded, "%s (%s is %v)", what, name, n).Past(name)
}

// Past names the limit whose passing caused e, and returns e.
func (e *Error) Past(limit string) *Error {
	e.Limit = limit
	return e
}

// Crowded is Limit for a limit that all runs share, and that has kept one from starting something.
func Crowded(name string, n any, what string) *Error {
	e := Limit(name, n, what)
	e.Busy = true
	return e
}

// Raising makes e match the given exception classes, and Exception.
func (e *Error) Raising(classes ...string) *Error {
	e.Classes = append(slices.Clip(classes), "Exception")
	return e
}

// Matches reports whether e is an instance of any of the named exception classes.
func (e *Error) Matches(classes ...string) bool {
	return slices.ContainsFunc(e.Classes, func(c string) bool { return slices.Contains(classes, c) })
}

// Detail returns the message without the name of the exception class that it may begin with.
func (e *Error) Detail() string {
	if len(e.Classes) == 0 {
		return e.Message
	}
	return strings.TrimPrefix(e.Message, e.Classes[0]+": ")
}

// Fatal reports whether e must end the run: no retry, model or Python handler may see it.
func (e *Error) Fatal() bool {
	switch e.Reason {
	case LimitExceeded, OutcomeUnknown, NoAnswer, WorkerCrashed, PythonUnavailable, Diverged, Cancelled, DeadlineExceeded:
		return true
	default:
		return false
	}
}

func (e *Error) Error() string {
	if e.Pos.File == "" {
		return e.Message
	}
	return e.Pos.Place() + ": " + e.Message
}

// From returns the Error in err. Any other error is taken for the program's fault.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Reason: Program, Message: err.Error()}
}

// Has reports whether err is an Error with the given reason.
func Has(err error, reason Reason) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Reason == reason
}

// Clip shortens a text that is to be quoted, to n bytes and a mark.
func Clip(text string, n int) string {
	if len(text) <= n {
		return text
	}
	return strings.ToValidUTF8(text[:n], "") + "..."
}
