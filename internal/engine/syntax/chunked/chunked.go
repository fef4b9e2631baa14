// Package chunked reads test files that hold many small programs and the mistakes expected of them.
//
// Programs are separated by lines of "---". A line that ends in " ### text" must be given a
// diagnostic that contains the text, and may have several such marks. No other line may get any.
package chunked

import (
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/engine/diag"
)

// A Chunk is one program.
type Chunk struct {
	// Source lacks the marks, and starts with enough blank lines to keep the file's numbering.
	Source string

	path string
	want map[int][]string
}

// Read returns the chunks of a file.
func Read(tb testing.TB, path string) []Chunk {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	chunks := []Chunk{{path: path, want: map[int][]string{}}}
	for i, line := range strings.Split(strings.TrimSuffix(string(data), "\n"), "\n") {
		if line == "---" {
			chunks = append(chunks, Chunk{Source: strings.Repeat("\n", i+1), path: path, want: map[int][]string{}})
			continue
		}
		chunk, parts := &chunks[len(chunks)-1], strings.Split(line, " ### ")
		chunk.Source += parts[0] + "\n"
		chunk.want[i+1] = parts[1:]
	}
	return chunks
}

// Verify fails the test for each diagnostic that is missing from got, and for each surplus one.
func (c Chunk) Verify(tb testing.TB, got diag.List) {
	tb.Helper()
	got = slices.Clone(got)
	for line, texts := range c.want {
		for _, text := range texts {
			i := slices.IndexFunc(got, func(d diag.Diagnostic) bool { return d.Line == line && strings.Contains(d.Message, text) })
			if i < 0 {
				tb.Errorf("%s:%d: missing: %s", c.path, line, text)
				continue
			}
			got = slices.Delete(got, i, i+1)
		}
	}
	for _, d := range got {
		tb.Errorf("%s:%d: surplus: %s", c.path, d.Line, d.Message)
	}
}

// Damage returns the source with a few stretches dropped, or copied to other places.
func (c Chunk) Damage(random *rand.Rand) string {
	src := []rune(strings.TrimLeft(c.Source, "\n"))
	for range 1 + random.IntN(4) {
		from := random.IntN(len(src) + 1)
		to := min(from+1+random.IntN(12), len(src))
		if random.IntN(2) == 0 {
			src = slices.Delete(src, from, to)
		} else {
			src = slices.Insert(src, random.IntN(len(src)+1), slices.Clone(src[from:to])...)
		}
	}
	return string(src)
}

// Scale returns the size for a test of large programs: n, or far less under the race detector,
// which makes parsing fifteen times slower and has nothing to find in it.
func Scale(n int) int {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return n / 16
	}
	return n
}
