package python_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/python"
	"github.com/kedid/kedid/internal/engine/python/pyenv"
	"github.com/kedid/kedid/internal/engine/python/worker"
)

// An observer is a host that completes no effect.
type observer struct {
	enginetest.Host
	shown   string
	shownAt time.Time
	// waiting is called once the run has nothing to do but wait.
	waiting func()
}

func (*observer) Start(effect.Effect) {}

func (o *observer) Emit(event effect.Event) {
	if shown, ok := event.(effect.Shown); ok {
		o.shown, o.shownAt = shown.Text, time.Now()
	}
}

func (o *observer) Next(context.Context) (effect.Completion, error) {
	o.waiting()
	return effect.Completion{}, io.EOF
}

// compile gives source a sandboxed pool of its own, and counts the interpreters that this starts.
func compile(b *testing.B, source string) (*engine.Program, *atomic.Int64) {
	b.Helper()
	if runtime.GOOS != "linux" {
		b.Skip("the sandbox needs Linux")
	}
	path, started, config := pyenv.ForTest(b), new(atomic.Int64), worker.Defaults()
	config.Python = func() (string, error) {
		started.Add(1)
		return path, nil
	}
	workers := python.New(config)
	b.Cleanup(func() { workers.Close() })
	program, err := engine.New(engine.Config{Limits: limits.Default(), Python: workers}).Compile(b.Context(), enginetest.Source(source))
	if err != nil {
		b.Fatal(err)
	}
	return program, started
}

// BenchmarkRunStart times a compiled program from the start of its run until it shows a value.
func BenchmarkRunStart(b *testing.B) {
	for _, c := range []struct{ name, expression string }{{"python", "n + 1"}, {"native", "n"}} {
		b.Run(c.name, func(b *testing.B) {
			program, started := compile(b, "[n: int] = `1`\n> show: <`"+c.expression+"`>\n")
			var times []time.Duration
			for b.Loop() {
				time.Sleep(40 * time.Millisecond) // for the pool to refill
				host, began := new(observer), time.Now()
				if _, err := program.Run(b.Context(), host, engine.Input{}); err != nil {
					b.Fatal(err)
				}
				times = append(times, host.shownAt.Sub(began))
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(times[0].Seconds()*1000, "least-ms")
			b.ReportMetric(float64(started.Load()), "zygotes")
		})
	}
}

// BenchmarkRunWaiting reports the memory that is a worker's alone, while its run waits for a model.
func BenchmarkRunWaiting(b *testing.B) {
	program, _ := compile(b, "```"+`
import os, pydantic
class Finding(pydantic.BaseModel):
    score: float
def file(finding: Finding): ...
`+"```\n> show: `os.getpid()`\n> use: file\n>> The worst is [worst: Finding].\n")
	for b.Loop() {
		var usage []byte
		host := new(observer)
		host.waiting = func() { usage, _ = os.ReadFile("/proc/" + host.shown + "/smaps_rollup") }
		_, ended := program.Run(b.Context(), host, engine.Input{Model: "any"})
		var kib float64
		_, dirty, _ := strings.Cut(string(usage), "Private_Dirty:")
		if _, err := fmt.Sscan(dirty, &kib); err != nil {
			b.Fatalf("the run was not measured, and ended with: %v", ended)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(kib/1024, "MiB/run")
	}
}
