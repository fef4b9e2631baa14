package worker

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/kedid/kedid/internal/engine/fault"
)

func TestPythonIsSoughtOnNeedAndAfterAFailure(t *testing.T) {
	cfg := unsandboxed(t)
	cfg.Warm, cfg.MaxWorkers = 2, 1
	find, asked := cfg.Python, 0
	cfg.Python = func() (string, error) {
		if asked++; asked == 1 {
			return "", fault.New(fault.PythonUnavailable, "run `kedi setup`")
		}
		return find()
	}
	mustClose(t, NewPool(cfg))
	if asked != 0 {
		t.Fatal("an unused pool looked for Python")
	}

	p := newPool(t, cfg)
	_, err := p.Start(t.Context(), Spec{})
	wantFault(t, err, fault.PythonUnavailable, "kedi setup")
	wantValue(t, start(t, p, Spec{}), "1 + 1", "2")
	if err := p.Check(t.Context()); err != nil || asked != 2 {
		t.Errorf("Check: %v, having asked %d times; want 2", err, asked)
	}
}

func TestZygoteThatCannotStart(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	interpreter := func(name string) func(*Config) {
		return func(c *Config) { c.Python = func() (string, error) { return name, nil } }
	}
	for want, spoil := range map[string]func(*Config){
		"no such file":                   interpreter(filepath.Join(temp, "absent")),
		"did not start as CPython 3.11":  interpreter("false"),
		"No module named 'no_such_thing": func(c *Config) { c.Source = fstest.MapFS{"snippets.py": {Data: []byte("import no_such_thing")}} },
	} {
		cfg := unsandboxed(t)
		spoil(&cfg)
		wantFault(t, newPool(t, cfg).Check(t.Context()), fault.PythonUnavailable, want)
	}
	if left := must(os.ReadDir(temp)); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestSandboxIsRefusedOffLinux(t *testing.T) {
	if runtime.GOOS == "linux" {
		t.Skip("this is Linux")
	}
	cfg := unsandboxed(t)
	cfg.Sandbox = true
	wantFault(t, newPool(t, cfg).Check(t.Context()), fault.PythonUnavailable, "--unsafe-python")
}

func TestConcurrentRunsShareNothing(t *testing.T) {
	inBothModes(t, func(t *testing.T, cfg Config) {
		cfg.Warm = 2
		p := newPool(t, cfg)
		var wg sync.WaitGroup
		for i := range 20 {
			wg.Go(func() {
				id := strconv.Itoa(i)
				w, err := p.Start(t.Context(), Spec{Files: map[string][]byte{"id": []byte(id)}})
				if err != nil {
					t.Error(err)
					return
				}
				defer mustClose(t, w)
				got, err := try(t, w, fmt.Sprintf("vars(asyncio).setdefault('mark', open(%q).read())", w.Root()+"/id"))
				if got != id || err != nil {
					t.Errorf("run %s saw %q, %v", id, got, err)
				}
			})
		}
		wg.Wait()
	})
}

func TestWorkerCap(t *testing.T) {
	cfg := unsandboxed(t)
	cfg.MaxWorkers = 2
	p := newPool(t, cfg)
	first := start(t, p, Spec{})
	start(t, p, Spec{})
	_, err := p.Start(t.Context(), Spec{})
	wantLimit(t, err, "max-python-workers")

	reserved := start(t, p, Spec{Reserved: true})
	_, err = p.Start(t.Context(), Spec{Reserved: true})
	wantLimit(t, err, "max-python-workers")

	mustClose(t, reserved)
	mustClose(t, first)
	start(t, p, Spec{})
}

func TestTotalMemoryRefusesAStart(t *testing.T) {
	cfg := unsandboxed(t)
	cfg.TotalMemory = 16 << 20
	p := newPool(t, cfg)
	spec := Spec{Files: map[string][]byte{"big": make([]byte, 10<<20)}}
	_, err := p.Start(t.Context(), spec)
	wantLimit(t, err, "max-python-total-memory")
	spec.Reserved = true
	start(t, p, spec)
}

func TestDeadZygoteIsReplaced(t *testing.T) {
	inBothModes(t, func(t *testing.T, cfg Config) {
		cfg.Warm = 2
		p := newPool(t, cfg)
		w := start(t, p, Spec{})
		wantValue(t, w, "import time; channel.send(b'asleep'); time.sleep(60)", "asleep")
		if err := w.zygote.cmd.Process.Kill(); err != nil {
			t.Fatal(err)
		}
		_, err := w.Receive(t.Context())
		wantFault(t, err, fault.WorkerCrashed, "has ended")
		if !missing(w.zygote.folder) {
			t.Error("the dead zygote's folder is still there")
		}
		wantValue(t, start(t, p, Spec{}), "1 + 1", "2")
	})
}

func TestPoolSurvivesACleanerOfTemporaryFiles(t *testing.T) {
	inBothModes(t, func(t *testing.T, cfg Config) {
		cfg.Warm = 2
		p := newPool(t, cfg)
		z := start(t, p, Spec{}).zygote
		eventually(t, "the pool is warm", func() bool { return len(p.current.warm) == 1 })
		eventually(t, "the folder is removed", func() bool { return os.RemoveAll(z.folder) == nil })
		w := start(t, p, Spec{Files: map[string][]byte{"a": []byte("b")}})
		wantValue(t, w, fmt.Sprintf("open(%q).read()", w.Root()+"/a"), "b")
	})
}

func TestClosedPool(t *testing.T) {
	inBothModes(t, func(t *testing.T, cfg Config) {
		p := newPool(t, cfg)
		w := start(t, p, Spec{})
		mustClose(t, p)
		_, err := w.Receive(t.Context())
		wantFault(t, err, fault.WorkerCrashed, "has ended")
		_, err = p.Start(t.Context(), Spec{})
		wantFault(t, err, fault.PythonUnavailable, "shut down")
		if !gone(w.child.pid) || !missing(w.zygote.folder) {
			t.Error("the worker or its files outlived the pool")
		}
	})
}

func gone(pid int) bool {
	_, err := syscall.Getpgid(pid)
	return err != nil
}

func TestWorkersDieWithTheDaemon(t *testing.T) {
	inBothModes(t, func(t *testing.T, cfg Config) {
		if os.Getenv("BE_THE_DAEMON") != "" {
			w := start(t, newPool(t, cfg), Spec{Files: map[string][]byte{"a": nil}})
			eval(t, w, "import time; channel.send(b''); time.sleep(120)")
			fmt.Printf("%d %q\n", w.child.pid, w.zygote.folder)
			must(io.ReadAll(os.Stdin))
			return
		}

		daemon := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run=^TestWorkersDieWithTheDaemon$/^"+filepath.Base(t.Name())+"$")
		daemon.Env = append(os.Environ(), "BE_THE_DAEMON=1")
		must(daemon.StdinPipe())
		stdout := must(daemon.StdoutPipe())
		// The zygote and its workers inherit this pipe, so its end tells of theirs.
		stderr, inherited, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		defer stderr.Close()
		daemon.Stderr = inherited
		if err := daemon.Start(); err != nil {
			t.Fatal(err)
		}
		mustClose(t, inherited)

		var pid int
		var folder string
		must(fmt.Fscanf(bufio.NewReader(stdout), "%d %q", &pid, &folder))
		if gone(pid) || missing(folder) {
			t.Fatal("there is no worker to outlive the daemon")
		}
		_, _ = daemon.Process.Kill(), daemon.Wait()
		must(io.ReadAll(stderr))
		if !gone(pid) || !missing(folder) {
			t.Error("the worker or its files outlived the daemon")
		}
	})
}
