package pyenv

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/kedid/kedid/internal/engine/fault"
)

func TestEnvironmentHasThePackages(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), ForTest(t), "-c", "import pydantic, email_validator, greenlet, tzdata")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

// emptyCache gives the test a cache of its own, and returns the environment's place in it.
func emptyCache(t *testing.T) venv {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("KEDI_PYTHON", "")
	env, err := pinned()
	if err != nil {
		t.Fatal(err)
	}
	return env
}

// offline swaps the pins for ones that need no index.
func offline(t *testing.T, pins string) {
	t.Helper()
	t.Setenv("PATH", filepath.Dir(ForTest(t)))
	t.Setenv("PIP_NO_INDEX", "1")
	old := requirements
	requirements = []byte(pins)
	t.Cleanup(func() { requirements = old })
}

func wantUnavailable(t *testing.T, advice string) {
	t.Helper()
	if _, err := Find(); !fault.Has(err, fault.PythonUnavailable) || !strings.Contains(err.Error(), advice) {
		t.Errorf("Find: %v; want PythonUnavailable with %q", err, advice)
	}
}

func TestFind(t *testing.T) {
	python := ForTest(t)
	emptyCache(t)
	wantUnavailable(t, "kedi setup")

	t.Setenv("KEDI_PYTHON", filepath.Join(t.TempDir(), "python"))
	wantUnavailable(t, "KEDI_PYTHON names no interpreter")

	t.Setenv("KEDI_PYTHON", python)
	if got, err := Find(); got != python || err != nil {
		t.Errorf("Find() = %q, %v; want %q", got, err, python)
	}
}

func TestConcurrentSetupsReplaceAHalfMadeEnvironmentOnce(t *testing.T) {
	offline(t, "pip\n")
	env := emptyCache(t)
	if err := errors.Join(os.MkdirAll(filepath.Dir(env.python()), 0o755), os.WriteFile(env.python(), nil, 0o755)); err != nil {
		t.Fatal(err)
	}
	wantUnavailable(t, "kedi setup")

	var wg sync.WaitGroup
	var progress [3]bytes.Buffer
	for i := range progress {
		wg.Go(func() {
			if _, err := Setup(t.Context(), &progress[i]); err != nil {
				t.Errorf("%v\n%s", err, &progress[i])
			}
		})
	}
	wg.Wait()
	if all := progress[0].String() + progress[1].String() + progress[2].String(); strings.Count(all, "Creating") != 1 {
		t.Errorf("want one creation, got:\n%s", all)
	}
	python, err := Find()
	if err == nil {
		err = exec.CommandContext(t.Context(), python, "-c", "pass").Run()
	}
	if err != nil {
		t.Error(err)
	}
}

func TestSetupWithoutPython(t *testing.T) {
	emptyCache(t)
	t.Setenv("PATH", t.TempDir())
	if _, err := Setup(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), "CPython 3.11") {
		t.Errorf("Setup: %v; want it to ask for CPython", err)
	}
	wantUnavailable(t, "kedi setup")
}

func TestWaitingForAnotherSetupCanBeCancelled(t *testing.T) {
	lock, err := emptyCache(t).lock(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Setup(ctx, io.Discard); !errors.Is(err, context.Canceled) {
		t.Errorf("Setup: %v; want it cancelled", err)
	}
}
