package conformance

import (
	"bytes"
	"context"
	"encoding/json"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kedid/kedid/internal/engine/python/pyenv"
	"github.com/kedid/kedid/internal/modeltest"
)

// kedi is the path of the binary under test.
var kedi string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "conformance")
	if err != nil {
		log.Fatal(err)
	}
	kedi = filepath.Join(dir, "kedi")
	build := exec.Command("go", "build", "-o", kedi, "../../cmd/kedi")
	build.Stderr = os.Stderr
	status := 1
	if build.Run() == nil {
		status = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

func TestCases(t *testing.T) {
	dependOnSources(t)
	// No setting of the developer's may change what a mode means.
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "KEDI_") })
	env = append(env, "KEDI_PYTHON="+pyenv.ForTest(t))

	for mode, settings := range map[string][]string{
		"default": nil,
		"sandbox": {"KEDI_SANDBOX=1"},
		"python":  {"KEDI_BACKEND=python"},
	} {
		t.Run(mode, func(t *testing.T) {
			if mode == "sandbox" && runtime.GOOS != "linux" {
				t.Skip("the sandbox needs Linux")
			}
			t.Parallel()
			files := []string{"language", "agents", "corners", "features"}
			if mode != "sandbox" {
				files = append(files, "mcp")
			}
			for _, file := range files {
				for _, c := range readCases(t, "testdata/"+file+".toml") {
					if mode == "python" && strings.HasPrefix(c.Program, "```\n") {
						continue // Its prelude gives it that back end by default.
					}
					t.Run(file+"/"+c.Name, func(t *testing.T) {
						t.Parallel()
						c.run(t, slices.Concat(env, settings))
					})
				}
			}
		})
	}
}

// dependOnSources looks at the files that kedi is built from. `go test` reuses a result until a
// file that the test looked at changes, and knows nothing of the build in TestMain.
func dependOnSources(t *testing.T) {
	t.Helper()
	for _, root := range []string{"go.mod", "client", "cmd", "gen", "internal"} {
		if err := filepath.Walk("../../"+root, func(_ string, _ os.FileInfo, err error) error { return err }); err != nil {
			t.Fatal(err)
		}
	}
}

func (c testCase) run(t *testing.T, env []string) {
	dir := t.TempDir()
	files := map[string]string{"main.kedi": c.Program}
	maps.Copy(files, c.Files)
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	args := []string{"run", "main.kedi", "--json", "--model", modeltest.Model}
	for name, value := range c.Args {
		args = append(args, "--arg", name+"="+value)
	}

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, kedi, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	cmd.Env = slices.Concat(env, modeltest.New(t, c.Turns...).Env())
	cmd.WaitDelay = 10 * time.Second
	err := cmd.Run()

	var got outcome
	if json.Unmarshal(stdout.Bytes(), &got) != nil {
		t.Errorf("kedi (%v) did not print one JSON object:\n%s", err, &stdout)
	} else {
		c.check(t, got, cmd.ProcessState.ExitCode())
	}
	if t.Failed() {
		t.Logf("the program:\n%s%s", c.Program, &stderr)
	}
}
