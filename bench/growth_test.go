package main

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// BenchmarkGrowth does each piece of work at one size and at ten times that, in turn, and reports
// the ratio of the medians. Client, daemon and model are all in this process.
func BenchmarkGrowth(b *testing.B) {
	var table growthTable
	b.Run("program", table.programs)
	b.Run("tools", table.tools)
	b.Run("history", table.histories)
	b.Run("stored", table.storedRuns)
	fmt.Print("\n| Work | Size | ms | At ten times, ms | Ratio | Target |\n| --- | --: | --: | --: | --: | --: |\n", table.String(), "\n")
}

type growthTable struct{ strings.Builder }

// A job does a piece of work, and returns the seconds of the part that counts.
type job func(b *testing.B) float64

// The most that work may grow by: if it must grow, and if it must not, with room for noise.
const linear, constant = 12, 1.25

// compare adds a row. prepare makes the job for a size.
func (t *growthTable) compare(b *testing.B, name string, size int, most float64, prepare func(b *testing.B, size int) job) {
	b.Run(name, func(b *testing.B) {
		small, large := prepare(b, size), prepare(b, 10*size)
		small(b) // Connections and caches warm up.
		large(b)
		var smalls, larges []float64
		for b.Loop() {
			smalls, larges = append(smalls, small(b)), append(larges, large(b))
		}
		before, after := quantile(smalls, 0.5), quantile(larges, 0.5)
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(after/before, "ratio")
		fmt.Fprintf(t, "| %s | %d | %.2f | %.2f | %.2f | %g, %s |\n",
			strings.TrimPrefix(b.Name(), "BenchmarkGrowth/"), size, before, after, after/before, most, verdict(after/before <= most))
	})
}

// cpuOf returns the processor time that this process spends during work, which pays for its own garbage only.
func cpuOf(b *testing.B, work func() error) float64 {
	runtime.GC()
	start := cpuNow(b)
	must(b, work())
	return cpuNow(b) - start
}

func cpuNow(b *testing.B) float64 {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// repeat joins n copies of text, each with its number in place of every #.
func repeat(text string, n int) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
	return all.String()
}
