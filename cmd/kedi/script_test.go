package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kedid/kedid/internal/engine/python/pyenv"
)

var update = flag.Bool("update", false, "rewrite the scenarios' expected output")

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"kedi": main}) }

func TestScenarios(t *testing.T) {
	python := pyenv.ForTest(t)
	examples, err := filepath.Abs("../../examples")
	must(t, err)
	kedid := filepath.Join(t.TempDir(), "kedid")
	if out, err := exec.Command("go", "build", "-o", kedid, "../kedid").CombinedOutput(); err != nil {
		t.Fatalf("building kedid: %v\n%s", err, out)
	}

	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		UpdateScripts:       *update,
		Setup: func(env *testscript.Env) error {
			env.Setenv("KEDI_PYTHON", python)
			env.Setenv("EXAMPLES", examples)
			env.Setenv("USER_HOME", os.Getenv("HOME"))
			env.Setenv("USER_CACHE", os.Getenv("XDG_CACHE_HOME"))
			env.Setenv("KEDID", kedid)
			return nil
		},
		// Unless the user chose another Python, ForTest has made the one that `kedi setup` makes.
		Condition: func(name string) (bool, error) { return name == "pinned-python" && os.Getenv("KEDI_PYTHON") == "", nil },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"resave":      resave,
			"with-daemon": withDaemon,
		},
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// resave FILE OLD NEW... makes replacements, which may hold Go's escapes. An OLD of ^ is the start.
func resave(ts *testscript.TestScript, _ bool, args []string) {
	unescape := func(s string) string {
		s, err := strconv.Unquote(`"` + s + `"`)
		ts.Check(err)
		return s
	}
	text := ts.ReadFile(args[0])
	for pair := args[1:]; len(pair) > 0; pair = pair[2:] {
		if pair[0] == "^" {
			text = unescape(pair[1]) + text
		} else {
			text = strings.ReplaceAll(text, unescape(pair[0]), unescape(pair[1]))
		}
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o644))
}

// with-daemon FLAG... runs kedid until the scenario ends, and sets KEDI_SERVER to its address.
func withDaemon(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command(ts.Getenv("KEDID"), append(args, "--listen", "127.0.0.1:0")...)
	cmd.Dir, cmd.Env = ts.MkAbs("."), []string{"KEDI_PYTHON=" + ts.Getenv("KEDI_PYTHON")}
	stderr, err := cmd.StderrPipe()
	ts.Check(err)
	ts.Check(cmd.Start())
	ts.Defer(func() {
		ts.Check(cmd.Process.Signal(syscall.SIGTERM))
		ts.Check(cmd.Wait())
	})

	for log := bufio.NewScanner(stderr); log.Scan(); {
		var entry struct{ Address string }
		if json.Unmarshal(log.Bytes(), &entry) == nil && entry.Address != "" {
			ts.Setenv("KEDI_SERVER", entry.Address)
			go func() { _, _ = io.Copy(io.Discard, stderr) }()
			return
		}
		ts.Logf("%s", log.Text())
	}
	ts.Fatalf("kedid did not start")
}
