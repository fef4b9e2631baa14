package main

import (
	"testing"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/engine/python/pyenv"
)

// instant is the model, for a daemon inside the test's process.
type instant struct{ url string }

func (m instant) Getenv(name string) string {
	return map[string]string{"OPENAI_BASE_URL": m.url, "OPENAI_API_KEY": "none"}[name]
}

var workloads = map[string]workload{
	"W1/ephemeral": {},
	"W1/durable":   {Durable: true},
	"W2/ephemeral": {Approval: true},
	"W2/durable":   {Approval: true, Durable: true},
	"W3/ephemeral": {Python: true},
	"W3/durable":   {Python: true, Durable: true},
}

func (w workload) inProcess(t testing.TB) agent {
	if w.Python {
		pyenv.ForTest(t)
	}
	model := serveModel(0)
	t.Cleanup(model.Close)
	return w.agent(client.New(daemontest.Start(t, instant{model.URL}, "--model=openai-chat:instant").Conn))
}

func TestWorkloads(t *testing.T) {
	for name, w := range workloads {
		t.Run(name, func(t *testing.T) {
			if _, err := (batch{Runs: 4, Concurrency: 2}).run(t.Context(), w.inProcess(t)); err != nil {
				t.Error(err)
			}
		})
	}
}

// BenchmarkRun is for profiles. Client, daemon and model are all in it.
func BenchmarkRun(b *testing.B) {
	for name, w := range workloads {
		b.Run(name, func(b *testing.B) {
			a := w.inProcess(b)
			b.ReportAllocs()
			b.ResetTimer()
			if _, err := (batch{Runs: b.N, Concurrency: concurrency}).run(b.Context(), a); err != nil {
				b.Fatal(err)
			}
		})
	}
}
