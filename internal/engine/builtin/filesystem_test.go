package builtin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
)

var tree = []string{
	"logs/b.txt", "Ålesund", "logs/a.txt", "one two one", "logs/old/c.txt", "",
	"dos.txt", "\uFEFFred\r\ngreen\r\nblue\r\n", "latin.txt", "caf\xe9",
	".env", "KEY=1", "conf/.env.local", "KEY=2", ".envrc", "fine",
}

func TestFilesystem(t *testing.T) {
	everywhere(t, func(t *testing.T, at func(*testing.T, ...string) *place) {
		for code, want := range map[string]string{
			`read_text_file("logs/b.txt")`:                         `"Ålesund"`,
			`read_text_file("$/logs/old/../b.txt", offset=2)`:      `"esund"`,
			`read_text_file("logs/b.txt", False, 0, 2)`:            `"Ål"`,
			`read_text_file("logs/b.txt", offset=99)`:              `""`,
			`read_text_file("dos.txt")`:                            `"red\ngreen\nblue\n"`,
			`read_text_file("dos.txt", offset=4, max_chars=5)`:     `"green"`,
			`read_text_file("logs/b.txt", offset=-1)`:              "!ValueError offset",
			`read_text_file("logs/b.txt", offset=10**30)`:          "!ValueError too large",
			`read_text_file("logs/b.txt", max_chars=0)`:            "!ValueError max_chars",
			`read_text_file("logs/b.txt", max_chars=-2)`:           "!ValueError max_chars",
			`read_text_file("logs/b.txt", offset="2")`:             "!TypeError offset",
			`read_text_file()`:                                     "!TypeError file_path",
			`read_text_file("latin.txt")`:                          "!ValueError not UTF-8",
			`read_text_file("none.txt")`:                           "!FileNotFoundError none.txt",
			`read_text_file("logs")`:                               "!IsADirectoryError logs",
			`read_text_file("a\0b")`:                               "!ValueError not a path",
			`read_text_file("a/" * 3000)`:                          "!ValueError not a path",
			`read_text_file(".env")`:                               "!PermissionError secret_files",
			`read_text_file("conf/.env.local")`:                    "!PermissionError secret_files",
			`read_text_file(".env/x/..")`:                          "!PermissionError secret_files",
			`read_text_file(".env", secret_files=True)`:            `"KEY=1"`,
			`read_text_file(".envrc")`:                             `"fine"`,
			`read_text_file("../x")`:                               "!PermissionError outside the workspace",
			`path_exists("$-twin")`:                                "!PermissionError outside the workspace",
			`write_text_file("logs/../../x", "")`:                  "!PermissionError outside the workspace",
			`list_directory("..")`:                                 "!PermissionError outside the workspace",
			`[path_exists(p) for p in ["logs", "x", "dos.txt/x"]]`: `[true,false,false]`,

			`list_directory("logs")`:                     `["a.txt","b.txt","old"]`,
			`list_directory(create_directory("x/y"))`:    `[]`,
			`list_directory("dos.txt")`:                  "!NotADirectoryError dos.txt",
			`list_directory("none")`:                     "!FileNotFoundError none",
			`[*get_file_info("logs/b.txt").items()][:5]`: `[["path","$/logs/b.txt"],["name","b.txt"],["is_file",true],["is_dir",false],["size",8]]`,
			`get_file_info("logs")["is_dir"]`:            `true`,
			`get_file_info("none")`:                      "!FileNotFoundError none",

			`type(get_file_info(".")["modified_time"]).__name__`:           `"float"`,
			`[p := write_text_file("x/y/z.txt", "é<"), read_text_file(p)]`: `["$/x/y/z.txt","é<"]`,
			`read_text_file(write_text_file("logs/b.txt", "x"))`:           `"x"`,
			`write_text_file("logs", "")`:                                  "!IsADirectoryError logs",
			`write_text_file("dos.txt/x", "")`:                             "!NotADirectoryError dos.txt",
			`write_text_file("x", 1)`:                                      "!TypeError content",
			`[create_directory("logs"), create_directory("x/y")]`:          `["$/logs","$/x/y"]`,
			`create_directory("dos.txt")`:                                  "!FileExistsError dos.txt",
			`[remove_file("logs/a.txt"), list_directory("logs")]`:          `["$/logs/a.txt",["b.txt","old"]]`,
			`[remove_directory("logs/"), path_exists("logs")]`:             `["$/logs",false]`,
			`remove_directory("logs/old/..")`:                              `"$/logs"`,
			`remove_file("none")`:                                          "!FileNotFoundError none",
			`remove_file("logs")`:                                          "!IsADirectoryError logs",
			`remove_directory("dos.txt")`:                                  "!NotADirectoryError dos.txt",
			`remove_directory(".")`:                                        "!PermissionError cannot be removed",
			`remove_directory("logs/..")`:                                  "!PermissionError cannot be removed",
			`[apply_patch("add", "x/y", "a"), apply_patch("append", "x/y", "b"), read_text_file("x/y")]`: `["Added $/x/y","Appended to $/x/y","ab"]`,

			`[apply_patch("update", "logs/a.txt", "", "two", "2"), read_text_file("logs/a.txt")]`: `["Updated $/logs/a.txt","one 2 one"]`,
			`apply_patch("add", "dos.txt")`:                       "!FileExistsError exists already",
			`apply_patch("update", "logs/a.txt", old_text="one")`: "!ValueError more than once",
			`apply_patch("update", "logs/a.txt", old_text="six")`: "!ValueError does not occur",
			`apply_patch("update", "logs/a.txt")`:                 "!ValueError needs old_text",
			`apply_patch("update", "none", old_text="a")`:         "!FileNotFoundError none",
			`apply_patch("delete", "dos.txt")`:                    "!ValueError delete",

			// The mark and three CRLFs are kept, and the new line gets one too.
			`[apply_patch("update", "dos.txt", "", "red\ngreen", "r\ng\ny"), get_file_info("dos.txt")["size"]][1]`: `18`,
			`read_text_file(write_text_file("big", "x" * 1_000_000))[-1]`:                                          `"x"`,
			`read_text_file(write_text_file("big", "x" * 1_000_001))`:                                              "!ValueError max_chars",
			`read_text_file(write_text_file("big", "x" * 1_000_000 + "yz"), offset=999_999, max_chars=9)`:          `"xyz"`,
			`[[write_text_file(f"d/{n:04}", "") for n in range(1001)], list_directory("d")][1][998:]`:              `["0998","0999"]`,
		} {
			at(t, tree...).expect(t, "filesystem", code, want)
		}
	})
}

func TestFilesystemNeedsNoPython(t *testing.T) {
	everywhere(t, func(t *testing.T, at func(*testing.T, ...string) *place) {
		p := at(t, tree...)
		p.config.Python = nil
		got, err := p.run(t, turns(), `
> import: filesystem
[skip: int] = '1'
[path] = <write_text_file(x.txt, hello)>
= <read_text_file(<path>, 'False', <skip>)> <list_directory(logs/old)> <path_exists(x.txt)>`)
		check(t, "calls in text", got, err, `"ello [\"c.txt\"] true"`)
	})
}

func TestPythonCatchesFileErrors(t *testing.T) {
	got, err := scratch(t).run(t, turns(), `
> import: filesystem
[found] = yes
'''
try:
    read_text_file("none")
except FileNotFoundError:
    found = "no"
'''
= <found>`)
	check(t, "except", got, err, `"no"`)
}

func TestPythonsPathsLeadIntoTheScratchSpace(t *testing.T) {
	p := scratch(t, tree...)
	p.expect(t, "filesystem", `get_file_info(__file__.replace("main.kedi", "logs"))["path"]`, `"$/logs"`)
	p.expect(t, "filesystem", `path_exists(__file__ + "/../..")`, "!PermissionError outside")
}

func TestLinks(t *testing.T) {
	for code, want := range map[string]string{
		`read_text_file("inside")`:                                `"Ålesund"`,
		`get_file_info("absolute/b.txt")["path"]`:                 `"$/logs/b.txt"`,
		`read_text_file("deep/../b.txt")`:                         `"Ålesund"`,
		`[remove_file("inside"), path_exists("logs/b.txt")]`:      `["$/inside",true]`,
		`[remove_directory("deep/"), list_directory("logs/old")]`: `["$/deep",["c.txt"]]`,
		`read_text_file("out/private.txt")`:                       "!PermissionError outside",
		`read_text_file("none/../out/private.txt")`:               "!PermissionError outside",
		`write_text_file("dangling", "")`:                         "!PermissionError outside",
		`remove_directory("out")`:                                 "!PermissionError outside",
		`remove_file("out/back")`:                                 "!PermissionError outside",
		`read_text_file("innocent.txt")`:                          "!PermissionError secret_files",
		`read_text_file("loop")`:                                  "!OSError symbolic links",
		`read_text_file("pipe")`:                                  "!OSError not a regular file",
		`write_text_file("pipe", "")`:                             "!OSError not a regular file",
		`list_directory("pipe")`:                                  "!NotADirectoryError pipe",
	} {
		p := disk(t, append([]string{"../other/private.txt", "private"}, tree...)...)
		for link, target := range map[string]string{
			"inside": "logs/b.txt", "absolute": p.root + "/logs", "deep": "logs/old", "innocent.txt": ".env",
			"out": "../other", "dangling": "../other/new.txt", "loop": "loop", "../other/back": "../work/dos.txt",
		} {
			must(t, os.Symlink(target, filepath.Join(p.root, link)))
		}
		must(t, syscall.Mkfifo(filepath.Join(p.root, "pipe"), 0o600))
		p.expect(t, "filesystem", code, want)
	}
}

func TestUnconfined(t *testing.T) {
	p := disk(t, "../other/a.txt", "far", "../other/.env", "KEY=1", "../users/me/a.txt", "")
	p.config.User.Unconfined = true
	p.config.User.Home = filepath.Join(p.root, "../users/me")
	p.expect(t, "filesystem", `read_text_file("../other/a.txt")`, `"far"`)
	p.expect(t, "filesystem", `read_text_file("../other/.env")`, "!PermissionError secret_files")
	for _, kept := range []string{".", "..", "../users/me", "../users"} {
		p.expect(t, "filesystem", fmt.Sprintf("remove_directory(%q)", kept), "!PermissionError cannot be removed")
	}
	p.expect(t, "filesystem", `path_exists(remove_directory("../other"))`, `false`)

	// A daemon has no user.
	p.config.Dir = ""
	p.expect(t, "filesystem", `path_exists("/")`, "!PermissionError outside")
}

func TestScratchIsPrivateAndBounded(t *testing.T) {
	p := scratch(t, "a.txt", "sent")
	p.config.Limits.ScratchBytes = 10_000
	for range 2 {
		p.expect(t, "filesystem", `[apply_patch("append", "a.txt", "!"), read_text_file("a.txt")][1]`, `"sent!"`)
	}
	p.expect(t, "filesystem", `get_file_info(write_text_file("b", ""))["modified_time"]`, `1930374300.0`)
	p.expect(t, "filesystem", `len([write_text_file("b", "x" * 8000) for _ in range(5)])`, `5`)
	p.expect(t, "filesystem", `len([[write_text_file("d/e/f", "x" * 7000), remove_directory("d")] for _ in range(50)])`, `50`)
	for _, code := range []string{
		`write_text_file("b", "x" * 10_000)`,
		`[apply_patch("append", "b", "x" * 4000) for _ in range(3)]`,
		`create_directory("d/" * 100)`,
	} {
		p.expect(t, "filesystem", code, "!LIMIT_EXCEEDED max-scratch-bytes")
	}
	p.config.Limits.RunBytes = 200_000
	p.expect(t, "filesystem", `[write_text_file("b", "x" * 8000), [read_text_file("b", offset=7999) for _ in range(50)]]`, "!LIMIT_EXCEEDED max-run-bytes")
}

func TestProfiles(t *testing.T) {
	reads := []string{"read_text_file", "path_exists", "list_directory", "get_file_info"}
	for uses, want := range map[string][]string{
		"> use: readonlyfs": reads,
		"> use: filesystem": append(reads[:4:4], "write_text_file", "apply_patch", "create_directory", "remove_file", "remove_directory"),
		"> use: readonlyfs\n> import: filesystem\n> use: get_file_info": reads,
		"": nil,
	} {
		host := turns(enginetest.Say("ok"))
		_, err := scratch(t).run(t, host, "> import: filesystem\n"+uses+"\n[x] << Go.")
		must(t, err)
		if diff := cmp.Diff(want, enginetest.Offered(host.Requests[0])); diff != "" {
			t.Errorf("%q (-want +got):\n%s", uses, diff)
		}
	}
}

func TestAsTools(t *testing.T) {
	const unasked = approval.ReadOnly
	everywhere(t, func(t *testing.T, at func(*testing.T, ...string) *place) {
		for _, c := range []struct {
			tool, arguments string
			risk            approval.Risk
			result          string
			failed          bool
		}{
			{"read_text_file", `{"file_path":"logs/b.txt"}`, unasked, "Ålesund", false},
			{"list_directory", `{"dir_path":"logs/old"}`, unasked, `["c.txt"]`, false},
			{"read_text_file", `{"file_path":"none"}`, unasked, "FileNotFoundError", true},
			{"read_text_file", `{"file_path":"../x"}`, unasked, "outside the workspace", true},
			{"read_text_file", `{"file_path":".env"}`, unasked, "secret_files", true},
			{"read_text_file", `{"file_path":".env","secret_files":true}`, approval.Sensitive, "KEY=1", false},
			{"write_text_file", `{"file_path":"x","content":""}`, approval.Mutating, "/x", false},
			{"write_text_file", `{"file_path":".env.prod","content":""}`, approval.Sensitive, "/.env.prod", false},
			{"apply_patch", `{"operation":"append","file_path":".env"}`, approval.Sensitive, "Appended", false},
			{"apply_patch", `{"operation":"add","file_path":"dos.txt"}`, approval.Mutating, "Patch rejected; no changes made", false},
			{"apply_patch", `{"operation":"add","file_path":"../x"}`, approval.Mutating, "outside the workspace", true},
			{"create_directory", `{"dir_path":"d"}`, approval.Mutating, "/d", false},
			{"remove_file", `{"file_path":".env"}`, approval.Sensitive, "/.env", false},
			{"remove_directory", `{"dir_path":"logs"}`, approval.Mutating, "/logs", false},
		} {
			p, risk := at(t, tree...), unasked
			p.config.Python = nil
			host := turns(enginetest.Call(c.tool, c.arguments), enginetest.Say("ok"))
			host.Approve = func(a *effect.Approval) approval.Decision {
				risk = a.Request.Risk
				return approval.Decision{Allow: true}
			}
			_, err := p.run(t, host, "> import: filesystem\n> use: filesystem\n> approval: ask\n[x] << Go.")
			must(t, err)
			got := host.Requests[1].Messages[2].Results[0]
			if risk != c.risk || got.Failed != c.failed || !strings.Contains(got.Text, c.result) {
				t.Errorf("%+v: got risk %v and %+v", c, risk, got)
			}
		}
	})
}

func TestAWriteNeedsAPolicy(t *testing.T) {
	host := turns(enginetest.Call("remove_file", `{"file_path":"a"}`), enginetest.Say("ok"))
	got, err := disk(t, "a", "").run(t, host, "> import: filesystem\n> use: filesystem\n[x] << Go.\n= <x> <path_exists(a)>")
	check(t, "a denied removal", got, err, `"ok true"`)
}
