// Package pyenv creates and finds the Python environment in which programs run.
package pyenv

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
)

//go:embed requirements.txt
var requirements []byte

// Find returns the interpreter that KEDI_PYTHON names, or else the one that Setup made.
func Find() (string, error) {
	if name := os.Getenv("KEDI_PYTHON"); name != "" {
		python, err := exec.LookPath(name)
		if err != nil {
			return "", fault.New(fault.PythonUnavailable, "KEDI_PYTHON names no interpreter: %v", err)
		}
		return filepath.Abs(python)
	}
	env, err := pinned()
	if err != nil {
		return "", fault.New(fault.PythonUnavailable, "Python is not set up: set KEDI_PYTHON, as `kedi setup` has %v", err)
	}
	if !env.whole() {
		return "", fault.New(fault.PythonUnavailable, "Python is not set up: run `kedi setup`, or set KEDI_PYTHON")
	}
	return env.python(), nil
}

// Setup creates the pinned environment in the user's cache, unless it is there, and returns its
// interpreter. Several processes may call it at once.
func Setup(ctx context.Context, progress io.Writer) (python string, err error) {
	env, err := pinned()
	if err != nil {
		return "", err
	}
	if env.whole() {
		return env.python(), nil
	}
	lock, err := env.lock(ctx)
	if err != nil {
		return "", fmt.Errorf("locking %s: %w", env, err)
	}
	defer lock.Close()
	if !env.whole() {
		if err := env.create(ctx, lock, progress); err != nil {
			return "", fmt.Errorf("setting up Python: %w", errors.Join(err, ctx.Err(), os.RemoveAll(string(env))))
		}
	}
	return env.python(), nil
}

// T is the part of testing.TB that ForTest uses.
type T interface {
	Helper()
	Fatal(args ...any)
}

// ForTest returns an interpreter, setting one up if need be.
func ForTest(t T) string {
	t.Helper()
	python, err := Find()
	if err != nil && os.Getenv("KEDI_PYTHON") == "" {
		python, err = Setup(context.Background(), os.Stderr)
	}
	if err != nil {
		t.Fatal(err)
	}
	return python
}

// A venv is the folder of a virtual environment.
type venv string

// pinned names the environment after its pins, so that versions of kedid can share a cache.
func pinned() (venv, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache folder: %w", err)
	}
	sum := sha256.Sum256(requirements)
	return venv(filepath.Join(cache, "kedid", fmt.Sprintf("%x", sum[:8]))), nil
}

func (v venv) python() string { return filepath.Join(string(v), "bin", "python") }
func (v venv) stamp() string  { return filepath.Join(string(v), "complete") }

// whole reports whether create ran to its end, and the CPython that it linked to is still there.
func (v venv) whole() bool {
	_, errStamp := os.Stat(v.stamp())
	_, errPython := os.Stat(v.python())
	return errStamp == nil && errPython == nil
}

// lock waits until nobody else is creating v. Closing the file releases the lock.
func (v venv) lock(ctx context.Context) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(string(v)), 0o755); err != nil {
		return nil, err
	}
	f, err := os.Create(string(v) + ".lock")
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return f, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errors.Join(err, f.Close())
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), f.Close())
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (v venv) create(ctx context.Context, lock *os.File, progress io.Writer) error {
	base, err := findCPython(ctx)
	if err != nil {
		return err
	}
	run := func(python string, args ...string) error {
		cmd := exec.CommandContext(ctx, python, append([]string{"-I", "-m"}, args...)...)
		cmd.Stdout, cmd.Stderr = progress, progress
		cmd.ExtraFiles = []*os.File{lock} // a pip that outlives us must keep others out
		cmd.WaitDelay = time.Second
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s -m %s: %w", python, args[0], err)
		}
		return nil
	}

	fmt.Fprintf(progress, "Creating %s with %s\n", v, base)
	if err := os.RemoveAll(string(v)); err != nil {
		return err
	}
	if err := run(base, "venv", string(v)); err != nil {
		return err
	}
	pins := filepath.Join(string(v), "requirements.txt")
	if err := os.WriteFile(pins, requirements, 0o644); err != nil {
		return err
	}
	if err := run(v.python(), "pip", "install", "--quiet", "--no-input", "--disable-pip-version-check",
		"--no-deps", "--requirement", pins); err != nil {
		return err
	}
	return os.WriteFile(v.stamp(), nil, 0o644)
}

// findCPython runs each candidate, since a name on PATH may be a version manager's empty shim.
func findCPython(ctx context.Context) (string, error) {
	const suitable = `import sys; sys.exit(sys.version_info < (3, 11) or sys.implementation.name != "cpython")`
	for _, name := range []string{"python3", "python3.14", "python3.13", "python3.12", "python3.11", "python"} {
		if cmd := exec.CommandContext(ctx, name, "-I", "-c", suitable); cmd.Run() == nil {
			return cmd.Path, nil
		}
	}
	return "", errors.New("PATH has no CPython 3.11 or later")
}
