package telemetry

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

func TestCallersCannotMakeSeriesWithoutEnd(t *testing.T) {
	m := NewMetrics("test")
	for i := range 2 * maxNames {
		name := fmt.Sprint(i, "\xff\"\n", strings.Repeat("é", 1000))
		m.toolCall(name, time.Second, nil)
		m.Refused(name, "rate")
		m.modelRequest("acme", "openai", name, time.Second, model.Usage{}, fault.New(fault.ModelFailed, "no such model"))
	}
	m.modelRequest("acme", "openai", "real", time.Second, model.Usage{}, nil)

	page := httptest.NewRecorder()
	m.Handler().ServeHTTP(page, httptest.NewRequest("GET", "/metrics", nil))
	for start, want := range map[string]int{
		"kedid_tool_calls_total{":                         maxNames + 1,
		"kedid_refusals_total{":                           maxNames + 1,
		"kedid_model_requests_total{":                     2,
		`kedid_model_requests_total{model="openai:real",`: 1,
	} {
		if got := strings.Count(page.Body.String(), "\n"+start); got != want {
			t.Errorf("%d series start with %s, want %d", got, start, want)
		}
	}
}

func TestWhatIsOffAllocatesNothing(t *testing.T) {
	var off Config
	call := &effect.ToolCall{Tool: "t"}
	allocations := testing.AllocsPerRun(10, func() {
		r := off.Observe(About{ID: "run", Trace: off.Tracer.Begin(Trace{})})
		r.Call(effect.CallStatus{}, time.Time{}).Send()
		r.Model(effect.Effect{}, nil, time.Time{}, nil, model.Usage{}, nil)
		r.ToolTrace(call)
		r.Effect(effect.Effect{Request: call}, time.Time{}, effect.Completion{}).Send()
		r.End(nil, model.Usage{}, nil)
	})
	if allocations != 0 {
		t.Errorf("a run makes %v allocations", allocations)
	}
}

func TestSettingsThatWouldLoseSpansAreRefused(t *testing.T) {
	for setting, want := range map[string]string{
		"OTEL_EXPORTER_OTLP_PROTOCOL=grpc":           "cannot be grpc",
		"OTEL_EXPORTER_OTLP_ENDPOINT=127.0.0.1:4318": "must be a URL",
		"OTEL_TRACES_EXPORTER=zipkin":                "otlp or none",
		"OTEL_TRACES_EXPORTER=none":                  "<nil>",
		"OTEL_SDK_DISABLED=true":                     "<nil>",
		"OTEL_EXPORTER_OTLP_ENDPOINT=":               "<nil>",
	} {
		t.Run(setting, func(t *testing.T) {
			t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:4318")
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
			if tracer, err := NewTracer("test", zap.NewNop()); tracer != nil || !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, %v; want no tracer, and %s", tracer, err, want)
			}
		})
	}
}
