package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// A Tool is a function of this process that a program, or its model, may call.
type Tool struct {
	Name, Description string
	Body              Body
	// Toolset names the [Toolset] whose hosts serve the tool, which then needs only its Name.
	Toolset string
	// Returns is the Kedi type that the result must meet. Empty is any.
	Returns string

	// Risk is Mutating unless it is set.
	Risk Risk
	// Approval is the tool's own policy, which comes before any other.
	Approval Policy
	// AlwaysAsk puts every call to the [Approver], even one that a policy allows.
	AlwaysAsk bool

	// Retries is how many more attempts the daemon makes after a failed one.
	Retries int
	// RetryOn limits retries to errors of these classes (see [WithClass]). Nil is all errors.
	RetryOn []string
	// Timeout bounds one attempt. Zero is five minutes.
	Timeout time.Duration
	// Idempotent lets a risky call that timed out be made again.
	Idempotent bool
	// Sequential keeps a call from overlapping the others that the model made with it.
	Sequential bool
}

// A Body is what a [Tool] does. [Func] makes one.
type Body struct {
	// bind decodes the arguments, and returns the call that is to be made.
	bind func(arguments string) (func(context.Context) (any, error), error)
	// The parameters are a schema or a message.
	schema  string
	message protoreflect.MessageDescriptor
	err     error
}

// Func makes a Body of f, which may be called concurrently.
//
// In is a struct or a protobuf message, whose fields are the tool's parameters as [TypeOf]
// describes. The daemon has validated and approved the arguments before f sees them. A plain error
// goes back to the model.
func Func[In, Out any](f func(context.Context, In) (Out, error)) Body {
	t := TypeOf[In]()
	return Body{schema: string(t.Schema), message: t.Message, err: t.err, bind: func(arguments string) (func(context.Context) (any, error), error) {
		var in In
		if err := decode([]byte(arguments), &in); err != nil {
			return nil, fmt.Errorf("invalid arguments: %w", err)
		}
		return func(ctx context.Context) (any, error) { return f(ctx, in) }, nil
	}}
}

// A ToolCall is one attempt at a call of a tool.
type ToolCall struct {
	// ID is the same for every attempt, and so serves as an idempotency key.
	ID string
	// Attempt counts from 1.
	Attempt   int
	Tool, Run string
	// Caller names whoever started the run, as the daemon's credentials do.
	Caller string
	// Subject and Labels are those of the [Input], which neither program nor model can alter.
	Subject string
	Labels  map[string]string
}

type toolCallKey struct{}

// ToolCallFrom returns the call for which a tool's function got ctx. Elsewhere it is zero.
func ToolCallFrom(ctx context.Context) ToolCall {
	call, _ := ctx.Value(toolCallKey{}).(ToolCall)
	return call
}

// WithClass returns err as an exception of the given class, which derives from the ancestors:
//
//	client.WithClass(err, "ConnectionError", "OSError")
//
// [Tool.RetryOn] matches any of the names. Once the retries are spent, a ValueError, LookupError
// or OSError goes back to the model, and any other class fails the run. A nil err stays nil.
func WithClass(err error, class string, ancestors ...string) error {
	if err == nil {
		return nil
	}
	return &classError{err, class, ancestors}
}

type classError struct {
	error
	class     string
	ancestors []string
}

func (e *classError) Unwrap() error { return e.error }

func (r *run) callTool(ctx context.Context, call *kediv1.ToolCall) *kediv1.RunRequest {
	result, err := r.attempt(ctx, call)
	if result.GetError() != nil {
		r.report(err)
	} else if err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.unsent = err
	}
	return &kediv1.RunRequest{Kind: &kediv1.RunRequest_ToolResult{ToolResult: result}}
}

// attempt makes one attempt at a call. The result is the answer, and the error is its cause.
func (d *definition) attempt(ctx context.Context, call *kediv1.ToolCall) (*kediv1.ToolResult, error) {
	result := &kediv1.ToolResult{Id: call.Id, Attempt: call.Attempt}
	ctx = context.WithValue(joinTrace(ctx, call.TraceContext), toolCallKey{}, ToolCall{
		ID: call.Id, Attempt: int(call.Attempt), Tool: call.Tool, Run: call.Run, Caller: call.Caller, Subject: call.Subject, Labels: call.Labels,
	})

	var refused bool
	out, err := guard(func() (any, error) {
		body, ok := d.bodies[call.Tool]
		if !ok {
			return nil, fmt.Errorf("the client has no tool %s", call.Tool)
		}
		bound, err := body.bind(call.Arguments)
		if refused = err != nil; refused {
			return nil, err
		}
		return bound(ctx)
	})
	if err != nil {
		failure := &kediv1.ToolError{Message: prose(err.Error()), ArgumentsRefused: refused}
		if e, ok := errors.AsType[*classError](err); ok {
			failure.ClassName, failure.Ancestors = e.class, e.ancestors
		}
		result.Outcome = &kediv1.ToolResult_Error{Error: failure}
		return result, err
	}

	value, err := guard(func() (string, error) { return encode(out) })
	if err != nil {
		// The body ran, so this is no error to retry or to show the model. An answer with no
		// outcome fails the call.
		return result, fmt.Errorf("the result of %s cannot be sent: %w", call.Tool, err)
	}
	result.Outcome = &kediv1.ToolResult_Value{Value: value}
	return result, nil
}

// guard turns a panic of the user's code into an error of class Panic.
func guard[T any](f func() (T, error)) (result T, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = &classError{error: fmt.Errorf("panic: %v", r), class: "Panic"}
		}
	}()
	return f()
}
