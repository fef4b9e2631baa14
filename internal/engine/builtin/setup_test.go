package builtin_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/workspace"
)

// A place is where programs run: on a user's files, or on a scratch space.
type place struct {
	config engine.Config
	// files are pairs of a name and a content.
	files []string
	root  string
}

func scratch(_ *testing.T, files ...string) *place {
	return &place{config: enginetest.Config(), files: files, root: "/workspace"}
}

// disk puts the workspace in a folder of its own, whose parent is the user's home.
func disk(t *testing.T, files ...string) *place {
	t.Helper()
	home, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	p := &place{config: enginetest.Config(), root: filepath.Join(home, "work")}
	p.config.Dir, p.config.User = p.root, workspace.User{WorkDir: p.root, Home: home}
	for pair := range slices.Chunk(append([]string{"main.kedi", ""}, files...), 2) {
		name := filepath.Join(p.root, pair[0])
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		must(t, os.WriteFile(name, []byte(pair[1]), 0o644))
	}
	return p
}

func everywhere(t *testing.T, test func(t *testing.T, at func(*testing.T, ...string) *place)) {
	t.Run("scratch", func(t *testing.T) { test(t, scratch) })
	t.Run("disk", func(t *testing.T) { test(t, disk) })
}

// run takes source in which ' stands for a backtick, and writes the workspace's path as $.
func (p *place) run(t *testing.T, host *enginetest.Host, source string) (string, error) {
	t.Helper()
	source = strings.NewReplacer("'", "`", "$", p.root).Replace(source)
	result, err := host.RunWith(t, p.config, enginetest.Source(source, p.files...), engine.Input{})
	return strings.ReplaceAll(result, p.root, "$"), err
}

// expect evaluates Python, with the given module imported. A want of "!Class words" is a failure
// that is such an exception or has such a reason, and whose message holds the words.
func (p *place) expect(t *testing.T, module, code, want string) {
	t.Helper()
	got, err := p.run(t, new(enginetest.Host), "> import: "+module+"\n= '"+code+"'")
	check(t, code, got, err, want)
}

func check(t *testing.T, what, got string, err error, want string) {
	t.Helper()
	failure, fails := strings.CutPrefix(want, "!")
	if !fails {
		if err != nil || got != want {
			t.Errorf("%s\ngot %.300s, %v\nwant %.300s", what, got, err, want)
		}
		return
	}
	class, words, _ := strings.Cut(failure, " ")
	if err == nil || !strings.Contains(err.Error(), words) || !fault.From(err).Matches(class) && !fault.Has(err, fault.Reason(class)) {
		t.Errorf("%s\ngot %.300s, %v\nwant %s", what, got, err, want)
	}
}

func turns(all ...enginetest.Turn) *enginetest.Host { return &enginetest.Host{Turns: all} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
