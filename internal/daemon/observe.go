package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/adapters"
	"github.com/kedid/kedid/internal/telemetry"
	"github.com/kedid/kedid/internal/version"
)

// Observability is the flags of metrics and traces. The OTEL_* variables turn traces on.
type Observability struct {
	Metrics       string `default:"off" help:"Address of /metrics, /healthz and /readyz, such as 127.0.0.1:7452, or off. They need no credentials." placeholder:"ADDR"`
	RecordContent bool   `help:"Put prompts, arguments, results and error messages in traces, and error messages in the log."`
}

// A monitor is a daemon's Observability, opened. The zero monitor records nothing.
type monitor struct {
	telemetry.Config
	address string
	log     *zap.Logger
	// web is nil until it is served, and served is closed when that is over.
	web    *http.Server
	served chan struct{}
}

func newMonitor(config Config, models *adapters.Registry, log *zap.Logger) (o monitor, err error) {
	if config.local {
		return o, nil // The variables that it finds are meant for kedid, or for the user's own programs.
	}
	o = monitor{Config: telemetry.Config{RecordContent: config.RecordContent, Identify: models.Identify}, log: log}
	if config.Metrics != "off" && config.Metrics != "" {
		o.address, o.Metrics = config.Metrics, telemetry.NewMetrics(version.String())
	}
	o.Tracer, err = telemetry.NewTracer(version.String(), log)
	return o, err
}

// serve serves metrics and probes, if they are on, until the monitor is closed. It returns the address, for the log.
func (o *monitor) serve(ready func() bool) (zap.Field, error) {
	if o.Metrics == nil {
		return zap.Skip(), nil
	}
	listener, err := net.Listen("tcp", o.address)
	if err != nil {
		return zap.Skip(), fmt.Errorf("cannot serve metrics (--metrics moves them, or turns them off): %w", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", o.Metrics.Handler())
	// A restart would not bring a database back, and would cut a drain short: so life is only to answer.
	routes.Handle("GET /healthz", probe(func() bool { return true }))
	routes.Handle("GET /readyz", probe(ready))
	o.web = &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute}
	o.served = make(chan struct{})
	go func() {
		defer close(o.served)
		if err := o.web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			o.log.Error("metrics are no longer served", zap.Error(err))
		}
	}()
	return zap.Stringer("metrics", listener.Addr()), nil
}

func probe(ok func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !ok() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok") // A prober that has gone needs no answer.
	}
}

// close sends the last spans, but does not wait long for a collector that is away.
func (o *monitor) close() {
	if o.Tracer != nil {
		ctx, cancel := context.WithTimeout(context.Background(), farewell)
		defer cancel()
		if err := o.Tracer.Close(ctx); err != nil {
			o.log.Warn("could not export the last spans", zap.Error(err))
		}
	}
	if o.web != nil {
		_ = o.web.Close() // It fails only if its listener is closed already.
		<-o.served
	}
}
