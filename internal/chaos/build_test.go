//go:build linux

package chaos

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// fences are the places where the store compares a lease with its run, and what to put there for a
// kedid that believes any lease.
var fences = []struct{ file, fenced, unfenced string }{
	{"commit.go", `WHERE id = $1 AND epoch = $2 AND replica <> '' AND last_commit < $3`, `WHERE id = $1 AND (epoch <> $2 OR last_commit < $3)`},
	{"journal.go", "held = `id = $1 AND epoch = $2 AND replica <> ''`", "held = `id = $1 AND epoch >= $2`"},
}

// build returns the path of a kedid, which has the race detector if this test has.
func build(t *testing.T, flags ...string) string {
	// The go command keeps a test's result until something that the test has read changes.
	must(t, filepath.WalkDir("..", func(_ string, _ fs.DirEntry, err error) error { return err }))
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		flags = append(flags, "-race")
	}
	kedid := filepath.Join(t.TempDir(), "kedid")
	args := slices.Concat([]string{"build", "-ldflags=-w", "-o", kedid}, flags, []string{"../../cmd/kedid"})
	if out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput(); err != nil {
		t.Fatalf("building kedid: %v\n%s", err, out)
	}
	return kedid
}

// withoutFences returns a flag for build that compiles patched copies in place of the store's files.
func withoutFences(t *testing.T) string {
	dir, replace := t.TempDir(), map[string]string{}
	for _, fence := range fences {
		original := filepath.Join("../store", fence.file)
		source, err := os.ReadFile(original)
		must(t, err)
		if n := strings.Count(string(source), fence.fenced); n != 1 {
			t.Fatalf("%s has the fence %q %d times", original, fence.fenced, n)
		}
		replace[original] = filepath.Join(dir, fence.file)
		must(t, os.WriteFile(replace[original], []byte(strings.Replace(string(source), fence.fenced, fence.unfenced, 1)), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	must(t, err)
	path := filepath.Join(dir, "overlay.json")
	must(t, os.WriteFile(path, overlay, 0o600))
	return "-overlay=" + path
}

func TestTheFencesAreWhereThePatchLooks(t *testing.T) { withoutFences(t) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
