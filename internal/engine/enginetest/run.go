package enginetest

import (
	"cmp"
	"context"
	"io"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/python"
	"github.com/kedid/kedid/internal/engine/python/pyenv"
	"github.com/kedid/kedid/internal/engine/python/worker"
	"github.com/kedid/kedid/internal/engine/script"
)

// Config returns the configuration of a daemon. Its workers are shared by a package's tests, start
// when a program first needs them, and end with the process.
var Config = sync.OnceValue(func() engine.Config {
	workers := worker.Defaults()
	workers.Sandbox = runtime.GOOS == "linux"
	workers.Python = func() (string, error) {
		if path, err := pyenv.Find(); err == nil {
			return path, nil
		}
		return pyenv.Setup(context.Background(), io.Discard)
	}
	return engine.Config{Limits: limits.Default(), Python: python.New(workers), Scripts: script.New(workers)}
})

// Source returns a program whose entry, main.kedi, is source. More files follow as pairs of a name and a text.
func Source(source string, files ...string) *define.Program {
	p := &define.Program{Entry: "main.kedi", Files: map[string][]byte{"main.kedi": []byte(source)}}
	for pair := range slices.Chunk(files, 2) {
		p.Files[pair[0]] = []byte(pair[1])
	}
	return p
}

// Run compiles and runs a program, and returns its result as JSON. A run that succeeds must have
// used every turn.
func (h *Host) Run(t testing.TB, source *define.Program, input engine.Input) (string, error) {
	t.Helper()
	return h.RunWith(t, Config(), source, input)
}

// RunWith is Run under another configuration.
func (h *Host) RunWith(t testing.TB, config engine.Config, source *define.Program, input engine.Input) (string, error) {
	t.Helper()
	program, err := engine.New(config).Compile(t.Context(), source)
	if err != nil {
		return "", err
	}
	input.Start = cmp.Or(input.Start, time.Date(2031, time.March, 4, 7, 5, 0, 0, time.UTC))
	h.now = input.Start
	result, err := program.Run(t.Context(), h, input)
	if err == nil && len(h.Turns) > 0 {
		t.Errorf("the run left %d turns unused: %+v", len(h.Turns), h.Turns)
	}
	return string(result), err
}

// Expect runs source as an entry, and fails the test unless its result is the JSON text want.
func (h *Host) Expect(t testing.TB, source, want string) {
	t.Helper()
	if got, err := h.Run(t, Source(source), engine.Input{}); err != nil || got != want {
		t.Fatalf("got %s, %v; want %s", got, err, want)
	}
}
