package daemon

import (
	"net"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/python/worker"
)

func mustParse(t *testing.T, args ...string) Config {
	t.Helper()
	config, err := Parse(args)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestNoConfigurationIsNeeded(t *testing.T) {
	c, python := mustParse(t), worker.Defaults()
	if c.Listen != "127.0.0.1:7450" || c.UnsafePython || c.ownDir != "" || c.Parallel != engine.DefaultParallel {
		t.Errorf("got %+v", c)
	}
	if c.limits() != limits.Default() {
		t.Errorf("the limits are %+v", c.limits())
	}
	if c.MaxPythonCPU != python.CPU || int64(c.MaxPythonTotalMemory) != python.TotalMemory {
		t.Errorf("Python's limits are in %+v", c)
	}
}

func TestAFlagOverridesItsVariable(t *testing.T) {
	t.Setenv("KEDI_MODEL", "ollama:a")
	t.Setenv("KEDI_BACKEND", "python")
	t.Setenv("KEDI_MAX_STEPS", "5")
	t.Setenv("KEDI_MAX_VALUE_BYTES", "2KiB")
	c := mustParse(t, "--max-steps=6", "--script", "a=a.json", "--script", "b=b.json")
	if c.Model != "ollama:a" || c.Backend != "python" || c.MaxSteps != 6 || c.MaxValueBytes != 2048 {
		t.Errorf("got %+v", c)
	}
	if want := map[string]string{"a": "a.json", "b": "b.json"}; !reflect.DeepEqual(c.Scripts, want) {
		t.Errorf("the scripts are %v", c.Scripts)
	}
}

func TestParallelIsASwitchOrANumber(t *testing.T) {
	for want, words := range map[Parallel][]string{
		1:                      {"1", "0", "false", "no", "off", "OFF", "-3"},
		engine.DefaultParallel: {"", "true", "yes", "on"},
		3:                      {"3", " 3 "},
	} {
		for _, word := range words {
			t.Setenv("KEDI_PARALLEL", word)
			if got := mustParse(t).Parallel; got != want {
				t.Errorf("%q gives %d, want %d", word, got, want)
			}
		}
	}
}

func TestALocalDaemonReadsParallelAsTheLanguageDoes(t *testing.T) {
	for word, want := range map[string]Parallel{"1": engine.DefaultParallel, "": engine.DefaultParallel, "0": 1, "2": 2} {
		t.Setenv("KEDI_PARALLEL", word)
		if c, err := localConfig(t.TempDir()); err != nil || c.Parallel != want {
			t.Errorf("%q gives %d, %v; want %d", word, c.Parallel, err, want)
		}
	}
}

func TestTheSandboxIsASwitchLikeTheOthers(t *testing.T) {
	for word, want := range map[string]bool{"on": true, "YES": true, "true": true, "off": false, "no": false, "0": false} {
		t.Setenv("KEDI_SANDBOX", word)
		if c, err := localConfig(t.TempDir()); err != nil || c.UnsafePython == want {
			t.Errorf("%q gives unsafe Python: %t, %v", word, c.UnsafePython, err)
		}
	}
}

func TestABadFlagIsNamed(t *testing.T) {
	for _, arg := range []string{
		"--parallel=many", "--backend=java", "--max-steps=0", "--max-runs=-1", "--max-value-bytes=big", "--max-value-bytes=0",
		"--max-python-cpu=-1s", "--max-python-workers=-1", "--max-start-wait=0s", "--log-level=loud", "--script=nopath",
		"--heartbeat=0s", "--park-grace=0s", "--host-grace=-1s", "--retention=-1h",
	} {
		flag, _, _ := strings.Cut(arg, "=")
		if _, err := Parse([]string{arg}); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: %v", arg, err)
		}
	}
}

func TestEveryFlagIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	parser, err := newParser(new(Config), worker.Defaults(), time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	for _, flag := range parser.Model.Flags {
		if !strings.Contains(string(page), "`--"+flag.Name) {
			t.Errorf("--%s is missing", flag.Name)
		}
	}
}

func TestOnlyLoopbackIsServed(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0"} {
		if _, err := New(mustParse(t, "--listen", address), zap.NewNop()); err == nil || !strings.Contains(err.Error(), "loopback") {
			t.Errorf("%s: %v", address, err)
		}
	}
	listener, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	d, err := New(mustParse(t, "--data", t.TempDir()), zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	if err := d.Serve(t.Context(), seemingPublic{listener}); err == nil || !strings.Contains(err.Error(), "loopback") {
		t.Errorf("Serve: %v", err)
	}
}

type seemingPublic struct{ net.Listener }

func (seemingPublic) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero} }

func TestALocalDaemonIsTheUsersOwnUnlessSandboxed(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("KEDI_SANDBOX", "")
	t.Setenv("KEDI_MAX_PYTHON_WALL", "3s")
	c, err := localConfig(dir)
	if err != nil || !c.UnsafePython || c.ownDir != dir || c.MaxPythonCPU != 0 || c.MaxPythonWall != 3*time.Second {
		t.Errorf("by default: %+v, %v", c, err)
	}

	t.Setenv("KEDI_SANDBOX", "1")
	t.Setenv("KEDI_UNSAFE_PYTHON", "1")
	c, err = localConfig(dir)
	if err != nil || c.UnsafePython || c.ownDir != "" || c.MaxPythonCPU != worker.Defaults().CPU {
		t.Errorf("sandboxed: %+v, %v", c, err)
	}

	t.Setenv("KEDI_SANDBOX", "please")
	if _, err := localConfig(dir); err == nil {
		t.Error("a KEDI_SANDBOX that means nothing was taken")
	}
}
