package worker

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
)

//go:embed kedid_worker/*.py
var ownSource embed.FS

// bootstrap reads a zygoteConfig from the socket, and hands it to the loader that it contains.
const bootstrap = `import json; c = json.loads(open(3, "rb", closefd=False).readline()); f = "kedid_worker/loader.py"; ` +
	`g = {}; exec(compile(c["sources"][f], "<kedid>/" + f, "exec"), g); g["boot"](c)`

// zygoteConfig is the twin of Config in config.py.
type zygoteConfig struct {
	Sources map[string]string `json:"sources"`
	Main    string            `json:"main"`
	Folder  string            `json:"folder"`
	Seccomp []byte            `json:"seccomp"`
	CPU     int64             `json:"cpu"`
	Memory  int64             `json:"memory"`
}

// launch starts a zygote, and waits until it has passed its self-test.
func launch(ctx context.Context, cfg *Config) (*zygote, error) {
	zc := zygoteConfig{Main: cfg.Main, CPU: int64((cfg.CPU + time.Second - 1) / time.Second), Memory: cfg.Memory}
	var err error
	if cfg.Sandbox {
		if zc.Seccomp, err = seccompFilter(); err != nil {
			return nil, noSandbox(err)
		}
	}
	python, err := cfg.Python()
	if err != nil {
		return nil, unavailable(err)
	}
	if zc.Sources, err = readSources(cfg.Source, ownSource); err != nil {
		return nil, unavailable(err)
	}
	z, err := spawn(python, cfg)
	if err != nil {
		return nil, unavailable(err)
	}
	zc.Folder = z.folder

	if err := z.greet(ctx, zc); err != nil {
		z.bury(true)
		return nil, explain(python, err)
	}
	if cfg.Sandbox && cfg.TotalMemory > 0 {
		if _, err := privateMemory(z.cmd.Process.Pid); err != nil {
			z.bury(true)
			return nil, noSandbox(fmt.Errorf("its memory cannot be measured: %w", err))
		}
	}
	go z.listen()
	return z, nil
}

func spawn(python string, cfg *Config) (*zygote, error) {
	// A worker's working directory, and so Root, has no symbolic link in it.
	temp, err := filepath.Abs(os.TempDir())
	if err == nil {
		temp, err = filepath.EvalSymlinks(temp)
	}
	if err != nil {
		return nil, err
	}
	control, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	folder, err := os.MkdirTemp(temp, "kedid-python-")
	if err != nil {
		return nil, errors.Join(err, control.Close())
	}

	cmd := command(python, cfg.Sandbox)
	cmd.ExtraFiles = []*os.File{theirs}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, control.Close(), os.Remove(folder))
	}
	return newZygote(cfg, cmd, control, folder), nil
}

func command(python string, sandbox bool) *exec.Cmd {
	cmd := exec.Command(python, "-P", "-c", bootstrap) //nolint:noctx // The zygote ends when its socket does.
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	// In a session of its own it outlives a signal to our group, and so can clean up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if sandbox {
		// Workers inherit the zygote's memory, so it must never hold our environment. The fixed seed
		// and zone let a replay repeat the order of sets and the local time.
		cmd.Env = []string{"PYTHONHASHSEED=1", "PYTHONUTF8=1", "PYTHONNOUSERSITE=1", "PYTHONDONTWRITEBYTECODE=1", "TZ=UTC0"}
		cmd.Env = append(cmd.Env, "LD_BIND_NOW=1") // or each worker would look up the same symbols
	} else {
		cmd.Stdin = os.Stdin
	}
	return cmd
}

// greet sends the zygote its configuration, and waits for the empty frame that says it is ready.
func (z *zygote) greet(ctx context.Context, zc zygoteConfig) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(ctx, z.abandon)()
	if err := json.NewEncoder(z.control).Encode(zc); err != nil {
		return err
	}
	_, err := readFrame(z.control, 0)
	return err
}

func readSources(trees ...fs.FS) (map[string]string, error) {
	sources := map[string]string{}
	for _, tree := range trees {
		err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || path.Ext(name) != ".py" {
				return err
			}
			text, err := fs.ReadFile(tree, name)
			sources[name] = string(text)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return sources, nil
}

// explain turns a zygote's failure to start into advice.
func explain(python string, err error) error {
	f, ok := errors.AsType[failure](err)
	if !ok {
		return unavailable(fmt.Errorf("%s did not start as CPython 3.11 or later: %w", python, err))
	}
	if problem, ok := strings.CutPrefix(string(f), "SandboxError: "); ok {
		return noSandbox(errors.New(problem))
	}
	return fault.New(fault.PythonUnavailable, "%s cannot run programs: %s; `kedi setup` makes a Python that can", python, string(f))
}

func noSandbox(cause error) error {
	return fault.New(fault.PythonUnavailable,
		"Python cannot be sandboxed here: %v; --unsafe-python runs it with the daemon's own rights", cause)
}

func unavailable(cause error) error {
	if f, ok := errors.AsType[*fault.Error](cause); ok {
		return f
	}
	return fault.New(fault.PythonUnavailable, "cannot start Python: %v", cause)
}
