//go:build clients

// Package scenarios plays one list of conversations through every client. See README.md.
package scenarios

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kedid/kedid/internal/modeltest"
	"github.com/kedid/kedid/internal/proctest"
)

// `make test-clients` builds these, and sets the variables.
var (
	kedid   = os.Getenv("KEDID_BINARY")
	drivers = map[string][]string{
		"go":         {"../../.tools/scenarios/driver"},
		"python":     {os.Getenv("KEDID_PYTHON"), "../python/tests/driver.py"},
		"typescript": {"node", "../typescript/build/driver.js"},
	}
)

// roles are those of each actor's key. A stranger's key is not listed.
var roles = map[string]string{"caller": `"author", "runner"`, "host": `"host"`, "reviewer": `"approver"`}

func TestScenarios(t *testing.T) {
	list, err := txtar.ParseFile("scenarios.txt")
	if err != nil {
		t.Fatal(err)
	}
	for language, driver := range drivers {
		t.Run(language, func(t *testing.T) {
			for _, scenario := range list.Files {
				t.Run(scenario.Name, func(t *testing.T) {
					t.Parallel()
					play(t, driver, parse(string(scenario.Data)))
				})
			}
		})
	}
}

// A step is one line of a scenario.
type step struct{ actor, verb, rest string }

func parse(text string) (steps []step) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			actor, line, _ := strings.Cut(line, " ")
			verb, rest, _ := strings.Cut(line, " ")
			steps = append(steps, step{actor, verb, rest})
		}
	}
	return steps
}

// A stage is one scenario's daemon, model and drivers.
type stage struct {
	t       *testing.T
	driver  []string
	dir     string
	address string
	model   *modeltest.Server
	actors  map[string]*proctest.Process
}

func play(t *testing.T, driver []string, steps []step) {
	s := &stage{
		t: t, driver: driver, dir: t.TempDir(), address: "127.0.0.1:0",
		model: modeltest.New(t, turns(t, steps)...), actors: map[string]*proctest.Process{},
	}
	s.writeCredentials()
	for _, step := range steps {
		t.Log(step.actor, step.verb, step.rest)
		if step.actor != "model" {
			s.take(step)
		}
	}
	for name := range s.actors {
		if name != "daemon" {
			t.Errorf("the scenario does not say how the %s ends", name)
		}
	}
}

// turns returns the model's part. A request that it lacks fails the test, as does a turn left over.
func turns(t *testing.T, steps []step) (turns []modeltest.Turn) {
	var sees []string
	for _, step := range steps {
		switch {
		case step.actor != "model":
		case step.verb == "sees":
			sees = append(sees, step.rest)
		case step.verb == "calls":
			calls := []modeltest.Call{{Name: "refund", Arguments: step.rest}}
			turns, sees = append(turns, modeltest.Turn{Sees: sees, Calls: calls}), nil
		case step.verb == "answers":
			turns, sees = append(turns, modeltest.Turn{Sees: sees, Output: `{"outcome": ` + step.rest + `}`}), nil
		default:
			t.Fatalf("no such step: %v", step)
		}
	}
	if sees != nil {
		t.Fatalf("no turn follows what the model sees: %q", sees)
	}
	return turns
}

func (s *stage) take(step step) {
	actor := s.actors[step.actor]
	if (actor == nil) != (step.verb == "starts") {
		s.t.Fatalf("a step out of turn: %v", step)
	}
	switch step.verb {
	case "starts":
		s.actors[step.actor] = s.start(step.actor, strings.Fields(step.rest))
	case "says":
		actor.Expect(step.rest)
	case "hears":
		actor.Tell(step.rest)
	case "gets-sigterm":
		actor.Signal(syscall.SIGTERM)
	case "exits":
		actor.ExpectExit()
		delete(s.actors, step.actor)
	case "dies":
		actor.Signal(syscall.SIGKILL)
		actor.Wait()
		delete(s.actors, step.actor)
	default:
		s.t.Fatalf("no such step: %v", step)
	}
}

// start starts a driver, or a daemon with the address and data of the one before.
func (s *stage) start(actor string, args []string) (p *proctest.Process) {
	if actor != "daemon" {
		env := []string{"KEDI_SERVER=" + s.address, "KEDI_TOKEN=" + keyOf(actor)}
		return proctest.Start(s.t, "the "+actor, env, slices.Concat(s.driver, args)...)
	}
	p, s.address = proctest.StartDaemon(s.t, kedid, s.model.Env(), append(args,
		"--listen", s.address, "--model", modeltest.Model,
		"--data", filepath.Join(s.dir, "data"), "--credentials", filepath.Join(s.dir, "credentials.toml"))...)
	return p
}

func keyOf(actor string) string { return "kedi_test_key_of_the_" + actor }

func (s *stage) writeCredentials() {
	var file []byte
	for actor, roles := range roles {
		file = fmt.Appendf(file, "[[key]]\nname = %q\nhash = \"sha256:%x\"\ntenant = \"shop\"\nroles = [%s]\n",
			actor, sha256.Sum256([]byte(keyOf(actor))), roles)
	}
	if err := os.WriteFile(filepath.Join(s.dir, "credentials.toml"), file, 0o600); err != nil {
		s.t.Fatal(err)
	}
}
