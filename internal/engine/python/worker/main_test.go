package worker

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/python/pyenv"
)

func unsandboxed(t testing.TB) Config {
	t.Helper()
	python := pyenv.ForTest(t)
	return Config{Python: func() (string, error) { return python, nil }, Source: os.DirFS("testdata"), Main: "snippets"}
}

func sandboxed(t testing.TB) Config {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the sandbox needs Linux")
	}
	cfg, plain := Defaults(), unsandboxed(t)
	cfg.Python, cfg.Source, cfg.Main = plain.Python, plain.Source, plain.Main
	return cfg
}

// inBothModes runs test without the sandbox, and with it.
func inBothModes(t *testing.T, test func(*testing.T, Config)) {
	t.Helper()
	t.Run("unsandboxed", func(t *testing.T) { test(t, unsandboxed(t)) })
	t.Run("sandboxed", func(t *testing.T) { test(t, sandboxed(t)) })
}

func newPool(t testing.TB, cfg Config) *Pool {
	t.Helper()
	p := NewPool(cfg)
	t.Cleanup(func() { mustClose(t, p) })
	return p
}

func start(t testing.TB, p *Pool, spec Spec) *Worker {
	t.Helper()
	w, err := p.Start(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { mustClose(t, w) })
	return w
}

func mustClose(t testing.TB, c interface{ Close() error }) {
	t.Helper()
	if err := c.Close(); err != nil {
		t.Error(err)
	}
}

// try runs code in w, and returns the value of its last line or the exception that it raised.
func try(t testing.TB, w *Worker, code string) (string, error) {
	t.Helper()
	if err := w.Send([]byte(code)); err != nil {
		return "", err
	}
	answer, err := w.Receive(t.Context())
	return string(answer), err
}

func eval(t testing.TB, w *Worker, code string) string {
	t.Helper()
	answer, err := try(t, w, code)
	if err != nil {
		t.Fatalf("%s: %v", code, err)
	}
	return answer
}

func wantValue(t testing.TB, w *Worker, code, want string) {
	t.Helper()
	if got := eval(t, w, code); got != want {
		t.Errorf("%s\n got %s\nwant %s", code, got, want)
	}
}

func wantFault(t testing.TB, err error, reason fault.Reason, text string) {
	t.Helper()
	if !fault.Has(err, reason) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v; want %s with %q", err, reason, text)
	}
}

func wantLimit(t testing.TB, err error, limit string) {
	t.Helper()
	if f, ok := errors.AsType[*fault.Error](err); !ok || f.Limit != limit {
		t.Errorf("got %v; want the limit %s", err, limit)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, os.ErrNotExist)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }
