package main

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/internal/auth/authtest"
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
			env.Values[kedidKey{}] = new(kedidProcess)
			return nil
		},
		// Unless the user chose another Python, ForTest has made the one that `kedi setup` makes.
		Condition: func(name string) (bool, error) { return name == "pinned-python" && os.Getenv("KEDI_PYTHON") == "", nil },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"resave":         resave,
			"certify":        certify(t),
			"capture":        capture,
			"await-approval": awaitApproval,
			"crash-daemon":   crashDaemon,
			"with-daemon":    withDaemon,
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

// capture VARIABLE REGEXP sets a variable to the first group's match in the last standard output.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// certify writes ca.pem, and cert.pem and key.pem for a daemon on loopback.
func certify(t *testing.T) func(*testscript.TestScript, bool, []string) {
	ca := authtest.NewCA(t)
	cert, key := ca.Server(t)
	return func(ts *testscript.TestScript, _ bool, _ []string) {
		for name, path := range map[string]string{"ca.pem": ca.File, "cert.pem": cert, "key.pem": key} {
			ts.Check(os.WriteFile(ts.MkAbs(name), []byte(ts.ReadFile(path)), 0o600))
		}
	}
}

// await-approval VARIABLE waits until an approval is pending, and sets a variable to its name.
func awaitApproval(ts *testscript.TestScript, _ bool, args []string) {
	c, err := client.Credentials{Token: ts.Getenv("KEDI_TOKEN")}.Dial(ts.Getenv("KEDI_SERVER"))
	ts.Check(err)
	defer c.Close()
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	names := make(chan string, 1)
	ts.Check(c.Review(ctx, client.Reviewer{Approver: func(_ context.Context, request *client.ApprovalRequest) (client.Decision, error) {
		names <- request.Name
		stop()
		return client.Abstain(), nil
	}}))
	if len(names) == 0 {
		ts.Fatalf("no approval is pending")
	}
	ts.Setenv(args[0], <-names)
}

// A kedidProcess is a scenario's daemon.
type kedidProcess struct {
	flags []string
	cmd   *exec.Cmd
}

type kedidKey struct{}

// with-daemon FLAG... runs kedid until the scenario ends, and sets KEDI_SERVER to its address.
func withDaemon(ts *testscript.TestScript, _ bool, args []string) {
	d := ts.Value(kedidKey{}).(*kedidProcess)
	d.flags = slices.Concat(args, []string{"--data", ts.MkAbs(".kedid")})
	d.start(ts, "127.0.0.1:0")
	ts.Defer(func() {
		ts.Check(d.cmd.Process.Signal(syscall.SIGTERM))
		ts.Check(d.cmd.Wait())
	})
}

// crash-daemon kills kedid outright, and starts another with its address and data.
func crashDaemon(ts *testscript.TestScript, _ bool, _ []string) {
	d := ts.Value(kedidKey{}).(*kedidProcess)
	ts.Check(d.cmd.Process.Kill())
	_ = d.cmd.Wait() // It reports the signal.
	d.start(ts, ts.Getenv("KEDI_SERVER"))
}

func (d *kedidProcess) start(ts *testscript.TestScript, address string) {
	d.cmd = exec.Command(ts.Getenv("KEDID"), slices.Concat(d.flags, []string{"--listen", address})...)
	d.cmd.Dir, d.cmd.Env = ts.MkAbs("."), []string{"KEDI_PYTHON=" + ts.Getenv("KEDI_PYTHON")}
	stderr, err := d.cmd.StderrPipe()
	ts.Check(err)
	ts.Check(d.cmd.Start())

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
