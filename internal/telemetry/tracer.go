package telemetry

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0" // the last with the GenAI conventions
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
)

// A Tracer exports spans. It is safe for concurrent use.
//
// A durable run may begin on one replica and end days later on another, so no span is kept open. Each
// is made whole when it ends, with IDs that its children could work out beforehand.
type Tracer struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

// NewTracer returns a Tracer that the OTEL_* variables configure, or nil if they name no endpoint.
func NewTracer(version string, log *zap.Logger) (*Tracer, error) {
	if on, err := tracingWanted(); !on {
		return nil, err
	}
	ctx := context.Background()
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("preparing to export traces: %w", err)
	}
	service, err := resource.New(ctx,
		resource.WithAttributes(semconv.ServiceName("kedid"), semconv.ServiceVersion(version)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("reading OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(loggedExporter{exporter, log}), sdk.WithResource(service), sdk.WithIDGenerator(chosenIDs{}))
	return &Tracer{provider, provider.Tracer("github.com/kedid/kedid", trace.WithSchemaURL(semconv.SchemaURL))}, nil
}

// tracingWanted refuses the settings with which the exporter would send nothing, or send it elsewhere.
func tracingWanted() (bool, error) {
	setting := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	exporter := cmp.Or(os.Getenv("OTEL_TRACES_EXPORTER"), "otlp")
	switch endpoint, err := url.Parse(setting("ENDPOINT")); {
	case setting("ENDPOINT") == "" || exporter == "none" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"):
		return false, nil
	case exporter != "otlp":
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER must be otlp or none, not %q", exporter)
	case setting("PROTOCOL") == "grpc":
		return false, errors.New("traces go by OTLP over HTTP, usually to port 4318, so OTEL_EXPORTER_OTLP_PROTOCOL cannot be grpc")
	case err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https":
		return false, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT must be a URL such as http://collector:4318")
	default:
		return true, nil
	}
}

// Close exports the spans that are left, unless ctx ends first.
func (t *Tracer) Close(ctx context.Context) error { return t.provider.Shutdown(ctx) }

// Begin gives a new run a span of its own in the caller's trace, or in a new one, and has the
// sampler decide on it. A nil Tracer leaves the trace as it is.
func (t *Tracer) Begin(caller Trace) Trace {
	if t == nil {
		return caller
	}
	_, span := t.tracer.Start(under(parse(caller.Parent, caller.State)), "") // It never ends, and so is not exported.
	caller.Own = carry(span.SpanContext())[ParentKey]
	return caller
}

// A span is one that has ended.
type span struct {
	name string
	kind trace.SpanKind
	// self need not be valid, if the span has no children.
	self, parent trace.SpanContext
	start, end   time.Time
	attributes   []attribute.KeyValue
	// failure is the reason for which it failed, if it did, and detail the message.
	failure, detail string
}

func (t *Tracer) export(s span) {
	_, made := t.tracer.Start(context.WithValue(under(s.parent), chosenIDs{}, s.self), s.name,
		trace.WithSpanKind(s.kind), trace.WithTimestamp(s.start), trace.WithAttributes(s.attributes...))
	if s.failure != "" {
		made.SetAttributes(semconv.ErrorTypeKey.String(s.failure))
		made.SetStatus(codes.Error, s.detail)
	}
	made.End(trace.WithTimestamp(s.end))
}

// chosenIDs gives a span the IDs that its context holds under this key, or else random ones.
type chosenIDs struct{}

func (c chosenIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	chosen, _ := ctx.Value(c).(trace.SpanContext)
	id := chosen.TraceID()
	if !id.IsValid() {
		rand.Read(id[:])
	}
	return id, c.NewSpanID(ctx, id)
}

func (c chosenIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	chosen, _ := ctx.Value(c).(trace.SpanContext)
	id := chosen.SpanID()
	if !id.IsValid() {
		rand.Read(id[:])
	}
	return id
}

// A loggedExporter puts its failures in the daemon's log, where the SDK would print them.
type loggedExporter struct {
	sdk.SpanExporter
	log *zap.Logger
}

func (e loggedExporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	if err := e.SpanExporter.ExportSpans(ctx, spans); err != nil {
		e.log.Warn("could not export spans", zap.Int("spans", len(spans)), zap.Error(err))
	}
	return nil
}
