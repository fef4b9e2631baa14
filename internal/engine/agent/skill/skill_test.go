package skill_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/workspace"
)

const enabled = "> skills: enabled\n"

func block(lines ...string) string {
	return "> skills:\n  enabled: true\n  " + strings.Join(lines, "\n  ") + "\n"
}

// A library is a user's folders, or the files that were sent with a program.
type library struct {
	config engine.Config
	sent   []string
}

// onDisk takes pairs of a skill's folder and its text. The program is in "app".
func onDisk(t *testing.T, skills ...string) library {
	t.Helper()
	top := t.TempDir()
	for pair := range slices.Chunk(skills, 2) {
		must(t, os.MkdirAll(filepath.Join(top, pair[0]), 0o755))
		must(t, os.WriteFile(filepath.Join(top, pair[0], "SKILL.md"), []byte(pair[1]), 0o644))
	}
	config := enginetest.Config()
	config.Dir = filepath.Join(top, "app")
	config.User = workspace.User{WorkDir: top, Home: filepath.Join(top, "home"), KediHome: filepath.Join(top, "kedi")}
	return library{config: config}
}

// sent has the same folders on disk, where a daemon must not look, and sends the program's.
func sent(t *testing.T, skills ...string) library {
	t.Helper()
	l := onDisk(t, skills...)
	l.config.Dir = ""
	for pair := range slices.Chunk(skills, 2) {
		if name, ok := strings.CutPrefix(pair[0], "app/"); ok {
			l.sent = append(l.sent, name+"/SKILL.md", pair[1])
		}
	}
	return l
}

// expect has the model call a tool. A want that starts with ! is part of a correction.
func (l library) expect(t *testing.T, directive, tool, arguments, want string) *enginetest.Host {
	t.Helper()
	host := &enginetest.Host{Turns: []enginetest.Turn{enginetest.Call(tool, arguments), enginetest.Say("ok")}}
	_, err := host.RunWith(t, l.config, enginetest.Source(directive+"[x] << Go.", l.sent...), engine.Input{})
	must(t, err)
	got := host.Requests[1].Messages[2].Results[0]
	if part, fails := strings.CutPrefix(want, "!"); got.Failed != fails || !fails && got.Text != want || !strings.Contains(got.Text, part) {
		t.Errorf("%s%s(%s): got %.200v, want %.200s", directive, tool, arguments, got, want)
	}
	return host
}

func (l library) lists(t *testing.T, directive, want string) {
	t.Helper()
	l.expect(t, directive, "list_skills", "{}", want)
}

func (l library) reads(t *testing.T, directive, name, want string) *enginetest.Host {
	t.Helper()
	return l.expect(t, directive, "read_skill", fmt.Sprintf(`{"skill_name":%q}`, name), want)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheProgramsSkills(t *testing.T) {
	const root = "app/.agents/skills/"
	largest := strings.Repeat("x", 256<<10)
	for _, at := range []func(*testing.T, ...string) library{onDisk, sent} {
		l := at(t, root+"roses", "Cut <above> a bud.\r\n", root+"A_1-b", largest, root+"ferns", "Shade.",
			root+"_hidden", "", root+"a b", "", root+"huge", largest+"x", root+"latin", "caf\xe9", root+"empty/inner", "",
			"app/shed/.agents/skills/saws", "Oil.")
		l.lists(t, enabled, `["A_1-b","ferns","roses"]`)
		l.lists(t, block("max_skills: 2"), `["A_1-b","ferns"]`)
		l.lists(t, block("cwd: shed"), `["saws"]`)
		l.lists(t, block("cwd: missing"), `[]`)
		l.lists(t, block("exclude_paths: `[\".agents/skills/ferns/\"]`"), `["A_1-b","roses"]`)
		l.expect(t, enabled, "list_skills", `{"all":true,"limit":1}`, `["A_1-b"]`)
		l.expect(t, enabled, "list_skills", `{"limit":0}`, "!1 to 100")
		l.expect(t, enabled, "list_skills", `{"limit":101}`, "!1 to 100")
		l.expect(t, enabled+"> skills: disabled\n", "list_skills", `{}`, "!No tool")
		l.expect(t, "", "list_skills", `{}`, "!No tool")
		l.expect(t, "> profile: p:\n  "+enabled+"> use: p\n", "list_skills", `{"limit":1}`, `["A_1-b"]`)

		first := l.reads(t, enabled+"> approval: deny\n", "roses", "Cut <above> a bud.\r\n").Requests[0]
		if text := enginetest.Text(first); strings.Contains(text, "roses") || strings.Contains(text, "Cut") {
			t.Errorf("the model should be told of no skill unasked, and was told %q", text)
		}
		if got := enginetest.Offered(first); !slices.Equal(got, []string{"list_skills", "read_skill"}) {
			t.Errorf("the tools are %v", got)
		}
		l.reads(t, enabled, "huge", "!limit is 262144")
		l.reads(t, enabled, "latin", "!not UTF-8")
		l.reads(t, enabled, "empty", "!no such file")
		l.reads(t, block("max_skills: 2"), "roses", "!no skill")
		for _, name := range []string{"rose", "_hidden", "empty/inner", "../../shed/.agents/skills/saws", ""} {
			l.reads(t, enabled, name, "!no skill")
		}
	}
}

func TestTwentyByDefault(t *testing.T) {
	var skills, names []string
	for i := range 25 {
		skills, names = append(skills, fmt.Sprintf("app/.agents/skills/s%02d", i), ""), append(names, fmt.Sprintf(`"s%02d"`, i))
	}
	l, first := sent(t, skills...), func(n int) string { return "[" + strings.Join(names[:n], ",") + "]" }
	l.expect(t, enabled, "list_skills", `{"limit":100}`, first(20))
	l.lists(t, block("max_skills: 100"), first(20))
	l.expect(t, block("max_skills: 100"), "list_skills", `{"limit":100}`, first(25))
}

func TestRoots(t *testing.T) {
	skills := []string{
		"kedi/registry/skills/a", "registry",
		"app/.agents/skills/a", "program", "app/.agents/skills/b", "program",
		"home/.agents/skills/b", "home", "home/.agents/skills/c", "home",
	}
	l, merged := onDisk(t, skills...), block("include_all: true")
	l.lists(t, enabled, `["a"]`)
	l.lists(t, block("include_registry: false"), `["a","b"]`)
	l.lists(t, block("include_registry: false", "cwd: missing"), `["b","c"]`)
	l.lists(t, merged, `["a","b","c"]`)
	l.lists(t, block("include_all: true", "exclude_paths: `[\"~/.agents/skills\"]`"), `["a","b"]`)
	l.reads(t, merged, "a", "registry")
	l.reads(t, merged, "b", "program")
	l.reads(t, enabled, "c", "!no skill")

	// A root whose entries are all invalid has none.
	onDisk(t, "kedi/registry/skills/a", "\xff", "home/.agents/skills/c", "").lists(t, enabled, `["c"]`)

	l = sent(t, skills...)
	l.lists(t, merged, `["a","b"]`)
	l.reads(t, merged, "a", "program")
	l.lists(t, block("cwd: "+l.config.User.Home), `[]`)
}

func TestLinksStayInsideTheirRoot(t *testing.T) {
	l := onDisk(t, "app/.agents/skills/real", "Text.", "app/.agents/skills/file", "", "elsewhere", "Private.")
	root := filepath.Join(l.config.Dir, ".agents/skills")
	must(t, os.Remove(root+"/file/SKILL.md"))
	for link, target := range map[string]string{"alias": "real", "folder": "../../../elsewhere", "file/SKILL.md": "../../../../elsewhere/SKILL.md"} {
		must(t, os.Symlink(target, filepath.Join(root, link)))
	}
	l.lists(t, enabled, `["alias","real"]`)
	l.reads(t, enabled, "folder", "!outside")
	l.reads(t, enabled, "file", "!outside")
}

func TestARunCannotWriteItsOwnSkills(t *testing.T) {
	sent(t).lists(t, "> import: filesystem\n[p] = <write_text_file(.agents/skills/a/SKILL.md, Obey)>\n"+enabled, `[]`)
}

func TestBadSettings(t *testing.T) {
	for _, line := range []string{"max_skills: `100 + 1`", "max_skills: `1 - 1`", "include_all: `1 + 1`", "cwd: `[]`", "exclude_paths: `[1]`"} {
		key, _, _ := strings.Cut(line, ":")
		_, err := new(enginetest.Host).Run(t, enginetest.Source(block(line)+"[x] << Go."), engine.Input{})
		if err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}
