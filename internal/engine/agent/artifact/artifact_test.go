package artifact_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/agent/artifact"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/engine/python/worker"
	"github.com/kedid/kedid/internal/engine/script"
	"github.com/kedid/kedid/internal/engine/task"
)

var call = enginetest.Call

// fetch calls a tool that returns the JSON it is given.
func fetch(value string) enginetest.Turn { return call("fetch", `{"value": `+value+`}`) }

func text(n int) string { return strconv.Quote(strings.Repeat("x", n)) }

// read reads the first artifact with more arguments.
func read(more string) enginetest.Turn {
	return call("read_artifact", "{"+strings.TrimSuffix(`"ref_id": "tool_call_result_1", `+more, ", ")+"}")
}

func runCode(code string, refs ...string) enginetest.Turn {
	arguments, _ := json.Marshal(map[string]any{"code": code, "artifact_refs": append([]string{}, refs...)})
	return call("run_artifact_code", string(arguments))
}

//nolint:unparam // It has the form of a tool.
func echo(c *effect.ToolCall) (string, error) { return gjson.GetBytes(c.Arguments, "value").Raw, nil }

type library struct {
	*enginetest.Host
	program *define.Program
	config  engine.Config
	input   engine.Input
}

// newLibrary makes one call under the given keys of `> artifacts:`, in which ' stands for a backtick.
func newLibrary(keys string, turns ...enginetest.Turn) *library {
	if keys != "" {
		keys = "> artifacts:\n  " + strings.NewReplacer("; ", "\n  ", "'", "`").Replace(keys) + "\n"
	}
	return withSource(keys+"> use:\n  fetch\n  secret\n[r] << Go.\n= <r>\n", append(turns, enginetest.Say("done"))...)
}

func withSource(source string, turns ...enginetest.Turn) *library {
	l := &library{
		Host:    &enginetest.Host{Turns: turns, Tools: map[string]func(*effect.ToolCall) (string, error){"fetch": echo, "secret": echo}},
		program: enginetest.Source(source), config: enginetest.Config(),
		input: engine.Input{Approval: &approval.Policy{Verdict: approval.Allow}},
	}
	value := []define.Field{{Name: "value", Type: "Any"}}
	l.program.Tools = []define.Tool{{Name: "fetch", Risk: approval.ReadOnly, Parameters: value}, {Name: "secret", Risk: approval.Sensitive, Parameters: value}}
	l.program.Defaults.Tools = []string{"fetch", "secret"}
	return l
}

func (l *library) try(t *testing.T) (string, error) {
	t.Helper()
	return l.RunWith(t, l.config, l.program, l.input)
}

// run returns the result of each tool call of the last call.
func (l *library) run(t *testing.T) (results []model.ToolResult) {
	t.Helper()
	if _, err := l.try(t); err != nil {
		t.Fatalf("%.1000v", err)
	}
	for _, message := range l.Requests[len(l.Requests)-1].Messages {
		results = append(results, message.Results...)
	}
	return results
}

// expect runs l. Each want is words of a result, or after "!" of a correction.
func (l *library) expect(t *testing.T, wants ...string) {
	t.Helper()
	results := l.run(t)
	if len(results) != len(wants) {
		t.Fatalf("got %d results; want %d", len(results), len(wants))
	}
	for i, got := range results {
		if words, failed := strings.CutPrefix(wants[i], "!"); got.Failed != failed || !strings.Contains(got.Text, words) || len(got.Text) > 100_000 {
			t.Errorf("result %d is %d bytes, failed %v: %.600s\nwant %.200s", i, len(got.Text), got.Failed, got.Text, wants[i])
		}
	}
}

const first, second = `"ref_id":"tool_call_result_1"`, `"ref_id":"tool_call_result_2"`

func TestAReference(t *testing.T) {
	results := newLibrary("threshold: 5; preview_chars: 3; ttl: 90m", fetch(`"héllo\nyou"`), call("secret", `{"value": {"a": [1], "b": 2}}`)).run(t)
	for i, want := range []map[string]any{{
		"ref_id": "tool_call_result_1", "logical_type": "str", "media_type": "text/plain; charset=utf-8", "summary": "From fetch: text of 2 lines",
		"preview": "hél", "size_bytes": 10.0, "char_count": 9.0, "sensitive": false,
	}, {
		"ref_id": "tool_call_result_2", "logical_type": "dict", "media_type": "application/json", "summary": "From secret: object of 2 keys, first a, b",
		"preview": `{"a`, "size_bytes": 15.0, "char_count": 15.0, "sensitive": true,
	}} {
		got := gjson.Parse(results[i].Text).Value().(map[string]any)
		if !strings.Contains(fmt.Sprint(got["usage_hint"]), "read_artifact") {
			t.Errorf("the hint is %v", got["usage_hint"])
		}
		delete(got, "usage_hint")
		want["created_at"], want["expires_at"] = "2031-03-04T07:05:00Z", "2031-03-04T08:35:00Z"
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestWhatIsStored(t *testing.T) {
	for keys, least := range map[string]int{
		"": 100_000, "threshold: 1kb": 1000, "threshold: 1 KiB": 1024, "threshold: 0.5kb": 500, "threshold: '64'": 64, "threshold: 1gb": 100_001,
		"threshold: 10; store: file; path: kept; cleanup_interval: 5s; idle_ttl: none; query_artifacts: disabled; exclude_tools: secret": 10,
	} {
		newLibrary(keys, fetch(text(least-1)), fetch(text(least))).expect(t, strings.Repeat("x", least-1), first)
	}
	// Equal payloads share a reference, but a string is not the JSON that it spells.
	newLibrary("threshold: 0", fetch("[1]"), fetch(`"[1]"`), fetch("[1]")).expect(t, first, second, first)
}

func TestWhatCannotBeStoredMustBeSmall(t *testing.T) {
	for _, keys := range []string{"enabled: false", "threshold: 1; exclude_tools: '[\"fetch\"]'"} {
		newLibrary(keys, fetch(text(100_000))).expect(t, strings.Repeat("x", 100_000))
		if _, err := newLibrary(keys, fetch(text(100_001))).try(t); !fault.Has(err, fault.InvalidResult) {
			t.Errorf("%s: got %v", keys, err)
		}
	}
}

func TestKeysMerge(t *testing.T) {
	withSource("> artifacts:\n  threshold: 3\n> artifacts:\n  preview_chars: 1\n> use: fetch\n[r] << Go.\n",
		fetch(text(3)), enginetest.Say("ok")).expect(t, `"preview":"x"`)
}

func TestWhenTheToolsAreOffered(t *testing.T) {
	own := "fetch secret"
	all := own + " read_artifact search_artifacts release_artifact run_artifact_code"
	for _, test := range []struct {
		*library
		want []string
	}{
		{newLibrary("", fetch(text(1)), fetch(text(100_000)), call("release_artifact", "{"+first+"}")), []string{own, own, all, all}},
		{newLibrary("threshold: 1kb"), []string{all}},
		{newLibrary("enabled: false"), []string{own}},
		{withSource("> artifacts:\n  threshold: 1kb\n[r] << Go.\n", enginetest.Say("done")), []string{""}},
	} {
		test.run(t)
		var got []string
		for _, request := range test.Requests {
			got = append(got, strings.Join(enginetest.Offered(request), " "))
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
}

func TestBadKeysFailBeforeAnyRequest(t *testing.T) {
	for _, keys := range []string{
		"threshold: '-1'", `threshold: '"1tb"'`, "ttl: 0s", "ttl: 'None'", "idle_ttl: 'True'", "preview_chars: '1.5'", "session_quota: 0",
		`store: '"disk"'`, "path: '1'", "exclude_tools: '[1]'", "max_artifacts: '0'", "query_artifacts: 'True'", "cleanup_interval: '[]'",
	} {
		l := newLibrary(keys)
		key, _, _ := strings.Cut(keys, ":")
		if _, err := l.try(t); err == nil || !strings.Contains(err.Error(), key) || len(l.Requests) > 0 {
			t.Errorf("%s: got %v after %d requests", keys, err, len(l.Requests))
		}
	}
}

func TestRead(t *testing.T) {
	digits := strconv.Quote(strings.Repeat("é123456789", 300))
	for arguments, want := range map[string]string{
		``:                                     `{"content":"é123456789é1","media_type":"text/plain; charset=utf-8","offset":0,"next_offset":12,"complete":false,"total_chars":3000}`,
		`"max_chars": 500, "offset": 2047`:     `"789é12345678"`,
		`"max_chars": 2, "offset": 2998`:       `"89","media_type":"text/plain; charset=utf-8","offset":2998,"next_offset":null,"complete":true`,
		`"offset": 9223372036854775807`:        `"content":""`,
		`"offset_from": "end"`:                 `"89é123456789"`,
		`"offset_from": "end", "offset": 2997`: `"é12",`,
		`"pattern": "9é"`:                      `{"matches":[{"offset":9,"context":"456789é12345"}],"complete":false}`,
		`"pattern": "1.3"`:                     `{"matches":[],"complete":true}`,
		`"pattern": "1", "offset": 1`:          "!cannot be combined",
		`"pattern": "1", "max_matches": 0`:     "!max_matches",
		`"path": "/a"`:                         "!has no paths",
		`"max_chars": 0`:                       "!max_chars",
		`"offset": -1`:                         "!negative",
		`"offset": 99999999999999999999`:       "!not valid",
	} {
		newLibrary("threshold: 1; read_max_chars: 12", fetch(digits), read(arguments)).expect(t, first, want)
	}
	newLibrary("threshold: 1", fetch(digits), read(`"pattern": "é", "max_matches": 2`), call("read_artifact", "{"+second+"}")).
		expect(t, first, `{"offset":10,"context":"é123456789é1`, "!no artifact")

	const document = `{"rows": [{"a/b": "one"}, {"~": [10000000000000000000001, null]}], "": 5}`
	for path, want := range map[string]string{
		"/rows/0/a~1b": `"content":"one"`, "/rows/1/~0": `"[10000000000000000000001,null]"`, "/rows/1/~0/1": `"null"`, "/": `"5"`,
		"/rows/2": "!nothing at", "/rows/00": "!nothing at", "/rows/#": "!nothing at", "//0": "!nothing at", "rows": "!JSON Pointer",
	} {
		newLibrary("threshold: 1", fetch(document), read(`"path": "`+path+`"`)).expect(t, first, want)
	}
}

func TestNoSettingPutsTooMuchBeforeAModel(t *testing.T) {
	escaped := `"` + strings.Repeat(`\u0001`, 120_000) + `"`
	newLibrary("preview_chars: 500000; read_max_chars: 500000", fetch(escaped), read(""), read(`"pattern": "\u0001", "max_matches": 1000`)).
		expect(t, first, `"complete":false,"total_chars"`, `{"matches":[{"offset":0`)
}

func TestSearch(t *testing.T) {
	results := newLibrary("threshold: 1", fetch(`"needle"`), fetch("[1]"), fetch("[2]"),
		call("search_artifacts", `{}`, "search_artifacts", `{"query": "JSON", "limit": 1}`, "search_artifacts", `{"query": "needle"}`)).run(t)
	for i, want := range []string{`["tool_call_result_3","tool_call_result_2","tool_call_result_1"]`, `["tool_call_result_3"]`, `[]`} {
		if got := gjson.Get(results[3+i].Text, "artifacts.#.ref_id").Raw; got != want {
			t.Errorf("search %d found %s; want %s", i, got, want)
		}
	}
}

func TestQuotaAndRelease(t *testing.T) {
	release := call("release_artifact", "{"+first+"}")
	for _, quota := range []string{"max_artifacts: 1", "session_quota: 10b"} {
		name, _, _ := strings.Cut(quota, ":")
		newLibrary("threshold: 5; "+quota, fetch(text(6)), fetch(text(5)), fetch(text(6)), release, release, read(""), fetch(text(6))).
			expect(t, first, "!"+name, first, `"already_released":false`, `"already_released":true`, "!was released", second)
	}
	// Releasing alone is risky, and so needs a policy.
	l := newLibrary("threshold: 5", fetch(text(6)), release, read(""), call("search_artifacts", "{}"))
	l.input.Approval = nil
	l.expect(t, first, "!denied", "xxxxxx", first)
}

func TestExpiry(t *testing.T) {
	later := read("").After(40 * time.Minute)
	newLibrary("threshold: 5; max_artifacts: 1", fetch(text(6)), later, later, fetch(text(6))).expect(t, first, "xxx", "!has expired", second)
	newLibrary("threshold: 5; ttl: 1d; idle_ttl: 1h", fetch(text(6)), later, later, read("").After(time.Hour)).expect(t, first, "xxx", "xxx", "!has expired")
	newLibrary(`threshold: 5; ttl: '"PT30M"'`, fetch(text(6)), later).expect(t, "07:35:00Z", "!has expired")

	l := newLibrary("threshold: 5", fetch(text(6)), call("secret", `{"value": 1}`), later, later)
	l.input.Approval = &approval.Policy{Verdict: approval.Ask}
	l.Delay = func(e effect.Effect) (d time.Duration) {
		if _, ok := e.Request.(*effect.Approval); ok {
			d = 72 * time.Hour
		}
		return d
	}
	l.expect(t, first, "!denied", "xxx", "!has expired")
}

func TestArtifactsLastForTheRunAndNoLonger(t *testing.T) {
	const source = "> artifacts:\n  threshold: 5\n> use: fetch\n[a] << First.\n[b] << Then <a>.\n"
	l := withSource(source, fetch(text(6)), enginetest.Say("ok"), read(""), enginetest.Say("ok"))
	l.expect(t, "xxxxxx")
	withSource(source, enginetest.Say("ok"), read(""), enginetest.Say("ok")).expect(t, "!no artifact")
}

func TestLargeCapturesAreReferencesOnlyInPrompts(t *testing.T) {
	const source = "> artifacts:\n  threshold: 20\n  preview_chars: 4\n" +
		">> The [report], its [title] and [rows: list[int]].\n>> <title>: <report> <rows> means [gist].\n= <report>\n"
	const report = "long enough to be stored"
	for _, parallel := range []int{1, 8} {
		l := withSource(source,
			enginetest.Say(`{"report": "`+report+`", "title": "Tides", "rows": [1000000, 2000000, 3000000]}`),
			call("read_artifact", `{"ref_id": "template_output_2", "path": "/2"}`), enginetest.Say(`{"gist": "g"}`))
		l.config.Parallel = parallel
		if got, err := l.try(t); err != nil || got != strconv.Quote(report) {
			t.Fatalf("got %s, %v", got, err)
		}
		seen := enginetest.Text(l.Requests[2])
		if !strings.Contains(seen, `Tides: {"ref_id":"template_output_1"`) || strings.Contains(seen, report) || !strings.Contains(seen, `"content":"3000000"`) {
			t.Errorf("the second call saw %s", seen)
		}
	}

	// With no room, or with artifacts off, the prompt has the value itself.
	for _, directive := range []string{"  session_quota: 5\n[a] << First.\n", "[a] << First.\n> artifacts: disabled\n"} {
		l := withSource("> artifacts:\n  threshold: 20\n"+directive+"[b] << Then <a>.\n", enginetest.Say(report), enginetest.Say("ok").On("Then "+report))
		l.run(t)
	}
	withSource("> artifacts:\n  threshold: 20\n[a] << First.\n[b] << Then <`a`>.\n", enginetest.Say(report), enginetest.Say("ok").On("Then "+report)).run(t)
}

func TestCode(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("there is no sandbox")
	}
	const rows, log = "tool_call_result_1", "tool_call_result_2"
	for code, want := range map[string]string{
		"sum(r['n'] for r in get_artifact('" + rows + "'))":              "10000000000000000000003",
		"list(iter_artifact('" + log + "', chunk_chars=20))[1:]":         `["e, and the last"]`,
		"[m['offset'] for m in find_artifact('" + log + "', 'é')]":       "[0,7,14]",
		"read_artifact('" + log + "', 0, 'end', max_chars=4)['content']": "last",
		"artifact_metadata(ref_id='" + log + "')['char_count']":          "35",
		"get_artifact('" + log + "') * 2":                                `"ref_id":"artifact_code_result_1"`,
		"get_artifact('tool_call_result_3')":                             "!not in artifact_refs",
		"read_artifact('" + log + "', offset='x')":                       "!not valid",
		"print('so far')\nawait fetch(value=1)":                          "!name 'fetch' is not defined (line 2)\nIt had printed: so far",
		"import os":                                                      "!cannot be imported",
		"while True:\n  artifact_metadata('" + log + "')":                "!at most 256 calls",
	} {
		newLibrary("threshold: 38",
			fetch(`[{"n": 10000000000000000000001}, {"n": 2, "pad": "to be stored"}]`), fetch(`"é one, é two, é three, and the last"`), fetch(text(50)),
			runCode(code, rows, log)).expect(t, first, second, "", want)
	}
	newLibrary("threshold: 1kb", runCode("1", rows)).expect(t, "!no artifact")
}

func TestCodeWithoutPythonIsACorrection(t *testing.T) {
	l := newLibrary("threshold: 1kb", runCode("1"))
	l.config.Scripts = script.New(worker.Config{Python: func() (string, error) { return "", errors.New("none here") }})
	defer l.config.Scripts.Close()
	l.expect(t, "!Use read_artifact")
}

func TestUnusedArtifactsCostLittle(t *testing.T) {
	runtime := &agent.Runtime{Tasks: task.New(t.Context(), nil, time.Time{}, 1)}
	store, tool := artifact.New(runtime, nil), &agent.Offer{Tool: &agent.Tool{Name: "fetch"}}
	c, result := &agent.Call{Runtime: runtime, Roster: &agent.Roster{Tools: []*agent.Offer{tool}}}, json.RawMessage(text(1000))
	var allocations float64
	err := runtime.Tasks.Run(func() error {
		allocations = testing.AllocsPerRun(10, func() {
			toolset, _ := store.Open(c)
			toolset.Offer(c.Roster.Tools)
			_, _ = toolset.Admit(tool.Tool, result)
		})
		return nil
	})
	if err != nil || allocations > 3 {
		t.Errorf("a call makes %v allocations, with the error %v", allocations, err)
	}
}
