package runs

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/kedid/kedid/internal/pgtest"
	"github.com/kedid/kedid/internal/store"
)

// BenchmarkDecision measures from the start of a decision until the caller has the tool call.
// On PostgreSQL the run, the reviewer and the caller are on three replicas.
func BenchmarkDecision(b *testing.B) {
	for _, kind := range []string{"sqlite", "postgres"} {
		for _, state := range []store.State{store.Running, store.Parked} {
			b.Run(kind+"/"+string(state), func(b *testing.B) {
				database, config := sqlite(b), refunding()
				if kind == "postgres" {
					database.URL = pgtest.Database(b)
				}
				if state == store.Running {
					config.ParkGrace = time.Hour
				}
				holder := newReplica(b, database, config)
				reviewer, front := holder.peer(database, config), holder.peer(database, config)
				request := requestFor(b, shop(agentSource))

				var times []time.Duration
				for b.Loop() {
					run := holder.begin(request)
					caller := front.attach(run, Reading{Process: "p"})
					asked := next[Approval](caller)
					holder.reach(run, state)

					start := time.Now()
					var deciding sync.WaitGroup
					deciding.Go(func() { must(reviewer.Decide(b.Context(), ada, run, asked.ID, allow)) })
					call := next[ToolCall](caller)
					times = append(times, time.Since(start))

					deciding.Wait()
					front.serve(run, "p", call, "1")
					caller.expect(`"1;"`)
				}
				slices.Sort(times)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
				b.ReportMetric(times[len(times)*9/10].Seconds()*1000, "p90-ms")
			})
		}
	}
}

// BenchmarkParked parks a thousand runs at an approval in each iteration. It reports the memory that
// they add, and the transactions of an idle replica without and with them.
func BenchmarkParked(b *testing.B) {
	const starters = 64
	url, config := pgtest.Database(b), refunding()
	config.MaxRuns = 1000
	r := newReplica(b, store.Config{URL: url}, config)
	request := requestFor(b, shop(agentSource))
	park := func(n int) {
		var group sync.WaitGroup
		for first := range starters {
			group.Go(func() {
				for i := first; i < n; i += starters {
					r.reach(r.begin(request), store.Parked)
				}
			})
		}
		group.Wait()
	}
	park(starters) // So that the connections are open.
	heap, goroutines, idle := heapBytes(), runtime.NumGoroutine(), transactionRate(b, url)

	for b.Loop() {
		park(1000)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(idle, "tx/s-before")
	b.ReportMetric(transactionRate(b, url), "tx/s-after")
	b.ReportMetric((heapBytes()-heap)/1e6, "added-MB")
	b.ReportMetric(float64(runtime.NumGoroutine()-goroutines), "added-goroutines")
}

func heapBytes() float64 {
	runtime.GC()
	runtime.GC() // The first only moves what pools hold.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapInuse + stats.StackInuse)
}

// transactionRate returns how many transactions a second PostgreSQL sees in a database.
func transactionRate(b *testing.B, url string) float64 {
	// A connection may keep its counts to itself for ten seconds.
	const settle, period = 12 * time.Second, 20 * time.Second
	count := func() (n float64) {
		conn := must(pgx.Connect(b.Context(), url))
		defer conn.Close(context.Background())
		const query = `SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = current_database()`
		if err := conn.QueryRow(b.Context(), query).Scan(&n); err != nil {
			b.Fatal(err)
		}
		return n
	}
	time.Sleep(settle)
	before := count()
	time.Sleep(period)
	return (count() - before) / period.Seconds()
}
