// Package telemetrytest collects spans over OTLP on loopback, for tests.
package telemetrytest

import (
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// A Span is one that was exported. Its IDs are in hexadecimal.
type Span struct {
	Name, Trace, ID, Parent string
	// Start and End are Unix nanoseconds.
	Start, End uint64
	// Attributes includes those of the resource.
	Attributes map[string]string
}

// A Collector keeps what it is sent. It is safe for concurrent use.
type Collector struct {
	mu    sync.Mutex
	spans []Span
	raw   []byte
}

// Collect starts a Collector, and points the OTEL_* variables at it until the test ends.
func Collect(t testing.TB) *Collector {
	c := new(Collector)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // The exporter has given up.
		}
		var request collector.ExportTraceServiceRequest
		if err := proto.Unmarshal(body, &request); err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("the collector got a request for %s: %v", r.URL.Path, err)
		}
		c.keep(body, &request)
	}))
	t.Cleanup(server.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", server.URL)
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "10")
	return c
}

func (c *Collector) keep(body []byte, request *collector.ExportTraceServiceRequest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.raw = append(c.raw, body...)
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				c.spans = append(c.spans, spanOf(s, resource.Resource.GetAttributes()))
			}
		}
	}
}

func spanOf(s *trace.Span, resource []*common.KeyValue) Span {
	attributes := map[string]string{}
	for _, a := range slices.Concat(resource, s.Attributes) {
		attributes[a.Key] = a.Value.GetStringValue()
		if n, ok := a.Value.Value.(*common.AnyValue_IntValue); ok {
			attributes[a.Key] = strconv.FormatInt(n.IntValue, 10)
		}
	}
	return Span{
		Name: s.Name, Trace: hex.EncodeToString(s.TraceId), ID: hex.EncodeToString(s.SpanId), Parent: hex.EncodeToString(s.ParentSpanId),
		Start: s.StartTimeUnixNano, End: s.EndTimeUnixNano, Attributes: attributes,
	}
}

// Spans returns those that have arrived.
func (c *Collector) Spans() []Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

// Raw returns every byte that has arrived.
func (c *Collector) Raw() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return string(c.raw)
}

// Outline returns a sorted line for each span: its parent's name, " > ", its own, and any error.type.
// A parent that is not among the spans goes by its ID.
func Outline(spans []Span) (lines []string) {
	for _, s := range spans {
		parent := s.Parent
		if at := slices.IndexFunc(spans, func(p Span) bool { return p.ID == s.Parent }); at >= 0 {
			parent = spans[at].Name
		}
		lines = append(lines, strings.TrimSuffix(parent+" > "+s.Name+" "+s.Attributes["error.type"], " "))
	}
	slices.Sort(lines)
	return lines
}
