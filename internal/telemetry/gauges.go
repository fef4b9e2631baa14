package telemetry

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/kedid/kedid/internal/store"
)

// countTimeout is well within a scrape's usual ten seconds.
const countTimeout = 3 * time.Second

// Watch adds the gauges, which are read at each scrape.
func (m *Metrics) Watch(s *store.Store, activeRuns, pythonWorkers func() int) {
	gauge := func(name, help string, read func() int) {
		promauto.With(m.registry).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	gauge("kedid_runs_active", "Runs in this replica's memory.", activeRuns)
	gauge("kedid_python_workers", "Python workers in use.", pythonWorkers)
	m.registry.MustRegister(stored{s})
}

var (
	storedRuns = prometheus.NewDesc("kedid_runs_stored", "Durable runs that have not ended, over the cluster.", []string{"state"}, nil)
	pending    = prometheus.NewDesc("kedid_approvals_pending", "Approvals of durable runs that wait for a decision, over the cluster.", nil, nil)
)

// stored collects what only the store knows. While that is away, its gauges are absent.
type stored struct{ *store.Store }

func (stored) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- storedRuns
	descriptions <- pending
}

func (s stored) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), countTimeout)
	defer cancel()
	if counts, err := s.CountRuns(ctx, store.Live...); err == nil {
		runs := map[store.State]int{}
		for _, count := range counts {
			runs[count.State] += count.Runs
		}
		for _, state := range store.Live {
			metrics <- prometheus.MustNewConstMetric(storedRuns, prometheus.GaugeValue, float64(runs[state]), string(state))
		}
	}
	if n, err := s.CountPending(ctx); err == nil {
		metrics <- prometheus.MustNewConstMetric(pending, prometheus.GaugeValue, float64(n))
	}
}
