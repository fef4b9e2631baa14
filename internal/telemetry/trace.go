package telemetry

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// The names under which a trace travels, in a call's metadata and in a tool call.
const (
	ParentKey = "traceparent"
	StateKey  = "tracestate"
)

// A Trace is a run's place in a trace, in W3C's notation. The zero Trace is none.
type Trace struct {
	// Parent is the caller's span, if it has one, and State its tracestate.
	Parent, State string
	// Own is the run's span, if the daemon was tracing when the run began.
	Own string
}

// Join returns the Trace of a caller that sent these headers. It ignores what is malformed, as W3C asks.
func Join(parent string, states []string) Trace {
	span := parse(parent, strings.Join(states, ","))
	if !span.IsValid() {
		return Trace{}
	}
	return Trace{Parent: carry(span)[ParentKey], State: span.TraceState().String()}
}

// ID names the trace, or is empty.
func (t Trace) ID() string {
	for _, parent := range []string{t.Own, t.Parent} {
		if span := parse(parent, ""); span.IsValid() {
			return span.TraceID().String()
		}
	}
	return ""
}

func parse(parent, state string) trace.SpanContext {
	if parent == "" {
		return trace.SpanContext{}
	}
	carrier := propagation.MapCarrier{ParentKey: parent, StateKey: state}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
}

// carry is the reverse of parse. It returns nil for no span.
func carry(span trace.SpanContext) map[string]string {
	if !span.IsValid() {
		return nil
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(under(span), carrier)
	return carrier
}

func under(span trace.SpanContext) context.Context {
	return trace.ContextWithSpanContext(context.Background(), span)
}
