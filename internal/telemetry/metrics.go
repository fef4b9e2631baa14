package telemetry

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// The buckets of histograms, in seconds.
var (
	machineTimes = []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}
	workTimes    = []float64{.005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300, 3600}
	humanTimes   = []float64{1, 10, 60, 300, 900, 3600, 4 * 3600, 24 * 3600, 3 * 24 * 3600, 7 * 24 * 3600}
)

// Metrics are one daemon's. They are safe for concurrent use. Nil Metrics count nothing.
type Metrics struct {
	registry               *prometheus.Registry
	tenants, models, tools names

	rpcsActive                                           *prometheus.GaugeVec
	rpcs, refusals, runs, stalls, requests, tokens       *prometheus.CounterVec
	toolCalls, forbidden, commitWrites                   *prometheus.CounterVec
	rpcTime, runTime, requestTime, toolTime, approvalAge *prometheus.HistogramVec
	commitTime                                           *prometheus.HistogramVec
}

// NewMetrics returns Metrics that have counted nothing yet.
func NewMetrics(version string) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(registry)
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return with.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return with.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	gauge("kedid_build_info", "Always 1.", "version").WithLabelValues(version).Set(1)
	return &Metrics{
		registry:     registry,
		rpcsActive:   gauge("kedid_rpcs_active", "Calls and streams that are open.", "method"),
		rpcs:         counter("kedid_rpcs_total", "Calls and streams that have ended.", "method", "code"),
		rpcTime:      histogram("kedid_rpc_duration_seconds", "Time of a unary call.", machineTimes, "method"),
		refusals:     counter("kedid_refusals_total", "Calls refused for a quota or for overload.", "tenant", "limit"),
		runs:         counter("kedid_runs_ended_total", "Runs that have ended.", "tenant", "outcome", "reason"),
		runTime:      histogram("kedid_run_duration_seconds", "Time from a run's start to its end, with all its waits.", workTimes, "outcome"),
		stalls:       counter("kedid_runs_stalled_total", "Times that a run has stalled.", "tenant"),
		requests:     counter("kedid_model_requests_total", "Requests to models, with each retry counted.", "model", "outcome", "reason"),
		requestTime:  histogram("kedid_model_request_duration_seconds", "Time of a request, with its wait for the provider's concurrency.", workTimes, "model"),
		tokens:       counter("kedid_model_tokens_total", "Tokens as providers report them. Input includes cached.", "tenant", "model", "type"),
		toolCalls:    counter("kedid_tool_calls_total", "Attempts at calls of clients' and MCP tools.", "tool", "outcome", "reason"),
		toolTime:     histogram("kedid_tool_call_duration_seconds", "Time of such an attempt.", workTimes, "tool"),
		forbidden:    counter("kedid_tool_calls_forbidden_total", "Calls that the operator's rules have denied.", "tenant"),
		approvalAge:  histogram("kedid_approval_wait_seconds", "Time from an approval request to its end.", humanTimes, "outcome"),
		commitTime:   histogram("kedid_store_commit_duration_seconds", "Time of a transaction that writes.", machineTimes, "outcome"),
		commitWrites: counter("kedid_store_writes_total", "Writes in those transactions.", "outcome"),
	}
}

// Handler serves the metrics. If some cannot be had, it serves the others.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 4})
}

// RPC notes that a call has begun, and returns what notes its end. Method must be one of a fixed set.
func (m *Metrics) RPC(method string, unary bool) (ended func(code string)) {
	active, start := m.rpcsActive.WithLabelValues(method), time.Now()
	active.Inc()
	return func(code string) {
		active.Dec()
		m.rpcs.WithLabelValues(method, code).Inc()
		if unary {
			m.rpcTime.WithLabelValues(method).Observe(time.Since(start).Seconds())
		}
	}
}

// Refused counts a refusal by the named quota or limit.
func (m *Metrics) Refused(tenant, limit string) {
	if m != nil {
		m.refusals.WithLabelValues(m.tenants.label(tenant), limit).Inc()
	}
}

// Stalled counts a run that has stalled.
func (m *Metrics) Stalled(tenant string) {
	if m != nil {
		m.stalls.WithLabelValues(m.tenants.label(tenant)).Inc()
	}
}

// Committed counts a transaction of the store's.
func (m *Metrics) Committed(writes int, took time.Duration, err error) {
	if m == nil {
		return
	}
	outcome := Outcome(err)
	m.commitTime.WithLabelValues(outcome).Observe(took.Seconds())
	m.commitWrites.WithLabelValues(outcome).Add(float64(writes))
}

func (m *Metrics) runEnded(tenant string, took time.Duration, err error) {
	if m != nil {
		m.runs.WithLabelValues(m.tenants.label(tenant), Outcome(err), Reason(err)).Inc()
		m.runTime.WithLabelValues(Outcome(err)).Observe(took.Seconds())
	}
}

func (m *Metrics) modelRequest(tenant, provider, name string, took time.Duration, used model.Usage, err error) {
	if m == nil {
		return
	}
	// A name that its provider turns down may be anything, and must not crowd out the real ones.
	label := m.models.label
	if reason := fault.Reason(Reason(err)); reason == fault.UnknownModel || reason == fault.ModelFailed {
		label = m.models.known
	}
	name = label(provider + ":" + name)
	m.requests.WithLabelValues(name, Outcome(err), Reason(err)).Inc()
	m.requestTime.WithLabelValues(name).Observe(took.Seconds())
	spend := func(kind string, n int64) {
		if n > 0 {
			m.tokens.WithLabelValues(m.tenants.label(tenant), name, kind).Add(float64(n))
		}
	}
	spend("input", used.Input)
	spend("cached", used.Cached)
	spend("output", used.Output)
}

func (m *Metrics) toolCall(tool string, took time.Duration, err error) {
	if m != nil {
		tool = m.tools.label(tool)
		m.toolCalls.WithLabelValues(tool, Outcome(err), Reason(err)).Inc()
		m.toolTime.WithLabelValues(tool).Observe(took.Seconds())
	}
}

func (m *Metrics) approval(outcome string, took time.Duration) {
	if m != nil {
		m.approvalAge.WithLabelValues(outcome).Observe(took.Seconds())
	}
}
