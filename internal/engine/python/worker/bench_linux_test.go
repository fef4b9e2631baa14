package worker

import (
	"slices"
	"testing"
	"time"
)

// BenchmarkStart measures from asking for a worker to its first answer, which reads one of its files.
func BenchmarkStart(b *testing.B) {
	text := make([]byte, 4<<10)
	spec := Spec{Files: map[string][]byte{"main.kedi": text, "lib/a.kedi": text, "data.txt": text}}
	for _, c := range []struct {
		name string
		warm int
	}{{"warm", 2}, {"forked", 0}} {
		b.Run(c.name, func(b *testing.B) {
			cfg := sandboxed(b)
			cfg.Warm = c.warm
			p := newPool(b, cfg)
			mustClose(b, start(b, p, spec))
			var started, answered []time.Duration
			for b.Loop() {
				b.StopTimer()
				eventually(b, "the pool is warm", func() bool { return len(p.current.warm) == cap(p.current.warm) })
				time.Sleep(10 * time.Millisecond) // for the last fork to finish
				b.StartTimer()
				began := time.Now()
				w := must(p.Start(b.Context(), spec))
				started = append(started, time.Since(began))
				wantValue(b, w, "len(open('data.txt').read())", "4096")
				answered = append(answered, time.Since(began))
				b.StopTimer()
				mustClose(b, w)
				b.StartTimer()
			}
			b.ReportMetric(medianMillis(started), "started-ms")
			b.ReportMetric(medianMillis(answered), "answered-ms")
		})
	}
}

func medianMillis(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

// BenchmarkWaitingMemory measures workers that have each defined and used a model.
func BenchmarkWaitingMemory(b *testing.B) {
	const workers = 200
	const prelude = `
import dataclasses, enum, pydantic
class Mood(enum.Enum): good = "good"
@dataclasses.dataclass
class Point: x: int
class Review(pydantic.BaseModel):
    mood: Mood
    points: list[Point]
Review.model_json_schema()
Review.model_validate_json('{"mood": "good", "points": [{"x": 1}]}').points`
	for b.Loop() {
		p := newPool(b, sandboxed(b))
		var pids []int
		for range workers {
			w := start(b, p, Spec{})
			wantValue(b, w, prelude, "[Point(x=1)]")
			pids = append(pids, w.child.pid)
		}
		var pss, charged int64
		for _, pid := range pids {
			pss += must(procSizes(pid, "smaps_rollup", "Pss"))
			charged += must(privateMemory(pid))
		}
		b.ReportMetric(float64(pss)/workers/(1<<20), "PSS-MiB/worker")
		b.ReportMetric(float64(charged)/workers/(1<<20), "private-MiB/worker")
		mustClose(b, p)
	}
}
