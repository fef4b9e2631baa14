package gather

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kedid/kedid/internal/engine/limits"
)

// project writes a folder of every kind of neighbour, and returns the path of its entry.
func project(t *testing.T, source string) string {
	t.Helper()
	top := t.TempDir()
	dir := filepath.Join(top, "app")
	for name, content := range map[string]string{
		"main.kedi":                     source,
		"lib/a.kedi":                    "> import: b\n[x] = `open('table.csv')`\n",
		"lib/b.kedi":                    "> import: a\n",
		"lib/table.csv":                 "",
		"b.kedi":                        "",
		".env":                          "KEY=1",
		"rates.csv":                     "",
		"my notes.txt":                  "",
		"helper.py":                     "import os, pkg.sub as s  # 'rates.csv'\r\nopen('logs/a.txt')\r\n",
		"pkg/__init__.py":               "",
		"pkg/sub.py":                    "",
		"pkg/key.pem":                   "",
		"logs/a.txt":                    "",
		"logs/old/b.txt":                "",
		"logs/.env":                     "KEY=1",
		"logs/.git/config":              "",
		".agents/skills/roses/SKILL.md": "",
		"../outside/secret.txt":         "",
		"../outside/shared.kedi":        "",
	} {
		name = filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		must(t, os.WriteFile(name, []byte(content), 0o644))
	}
	for link, target := range map[string]string{
		"out":           "../outside",
		"shared.kedi":   "../outside/shared.kedi",
		"links/out.txt": "../../outside/secret.txt",
		"links/in.csv":  "../rates.csv",
		"links/loop":    ".",
	} {
		link = filepath.Join(dir, link)
		must(t, os.MkdirAll(filepath.Dir(link), 0o755))
		must(t, os.Symlink(target, link))
	}
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe.kedi"), 0o644))
	return filepath.Join(dir, "main.kedi")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWhatTravels(t *testing.T) {
	logs := []string{"logs/a.txt", "logs/old/b.txt"}
	tests := []struct {
		name, source string
		ownFiles     bool
		include      []string
		want         []string
		skipped      int
	}{
		{name: "nothing unnamed", source: "= `'.'.join('a/b'.split('/')) + ''`"},
		{name: "modules, from the importing file", source: "> import: lib/a\n", want: []string{"lib/a.kedi", "lib/b.kedi", "lib/table.csv"}},
		{name: "no data on the user's own files", source: "> import: lib/a\n", ownFiles: true, want: []string{"lib/a.kedi", "lib/b.kedi"}},
		{name: "a linked module", source: "> import: shared\n", want: []string{"shared.kedi"}},
		{name: "missing modules", source: "> import: nowhere\n> import: pipe\n> import: b\n", want: []string{"b.kedi"}},
		{name: "imports after a mistake", source: "oops\n> import: b\n", want: []string{"b.kedi"}},
		{name: "CRLF and BOM", source: "\ufeff> import: b\r\n= `open('rates.csv')`\r\n", want: []string{"b.kedi", "rates.csv"}},
		{name: "a string", source: "= `Path(__file__).with_name(\"rates.csv\")`", want: []string{"rates.csv"}},
		{name: "a folder", source: "= `list_directory('./logs/')`", want: logs},
		{name: "a hidden file by name", source: "= `open('.env')`", want: []string{".env"}},
		{name: "an argument", source: "= <read_text_file(my notes.txt)>", want: []string{"my notes.txt"}},
		{name: "a declared text", source: "[where] = logs", want: logs},
		{name: "a prompt", source: "[a] << Skip .env, logs/.env and the logs, but read rates.csv.", want: []string{"rates.csv"}},
		{name: "comments", source: "# rates.csv\n```\n# open('.env')\n# import helper\nx = '''\nimport helper\n'''\n```\n"},
		{name: "an f-string", source: "= `f\"logs/{open('rates.csv').read()}.txt\"`", want: append(logs, "rates.csv")},
		{name: "Python modules", source: "```\nfrom helper import f\n```\n", want: []string{"helper.py", "logs/a.txt", "pkg/__init__.py", "pkg/sub.py"}},
		{name: "skills", source: "> skills: enabled\n", want: []string{".agents/skills/roses/SKILL.md"}},
		{name: "paths out", source: "= `['../outside/secret.txt', '..', '/', 'pipe.kedi']`"},
		{name: "links", source: "= `['out', 'out/secret.txt', 'links']`", want: []string{"links/in.csv"}, skipped: 3},
		{name: "a pattern", include: []string{"**/*.txt"}, want: append(logs, "my notes.txt"), skipped: 1},
		{name: "a pattern and hidden files", include: []string{"./logs/*"}, want: logs},
		{name: "a hidden file by pattern", include: []string{".env"}, want: []string{".env"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			files, err := Program(project(t, test.source), Options{Data: !test.ownFiles, Include: test.include, Limits: limits.Default()})
			must(t, err)
			want := slices.Sorted(slices.Values(append([]string{"main.kedi"}, test.want...)))
			if diff := cmp.Diff(want, slices.Sorted(maps.Keys(files.Content))); diff != "" {
				t.Errorf("files (-want +got):\n%s", diff)
			}
			if len(files.Skipped) != test.skipped {
				t.Errorf("skipped %q, want %d", files.Skipped, test.skipped)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	tests := []struct {
		source, include string
		files, bytes    int
		want            string
	}{
		{source: "= `'logs'`", files: 2, bytes: 100, want: `names "logs": with DIR/logs/old/b.txt the program has too many files (max-program-files is 2)`},
		{source: "= `'.env'`", files: 2, bytes: 14, want: `with DIR/.env the program is too large (max-program-bytes is 14)`},
		{include: "*.tsv", files: 9, want: "--include *.tsv: nothing in DIR matches"},
		{include: "../outside/*", files: 9, want: "stay inside it"},
		{include: "[", files: 9, want: "syntax error in pattern"},
	}
	for _, test := range tests {
		entry := project(t, test.source)
		options := Options{Data: true, Include: strings.Fields(test.include), Limits: limits.Default()}
		options.Limits.ProgramFiles, options.Limits.ProgramBytes = test.files, test.bytes
		want := strings.ReplaceAll(test.want, "DIR", filepath.Dir(entry))
		if _, err := Program(entry, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEndlessEntry(t *testing.T) {
	_, err := Program("/dev/zero", Options{Limits: limits.Default()})
	if err == nil || !strings.Contains(err.Error(), "max-program-bytes") {
		t.Errorf("got %v, want the limit", err)
	}
}
