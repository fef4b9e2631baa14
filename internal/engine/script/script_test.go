//go:build linux

package script_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/python/pyenv"
	"github.com/kedid/kedid/internal/engine/python/worker"
	"github.com/kedid/kedid/internal/engine/script"
	"github.com/kedid/kedid/internal/engine/task"
)

// A world is a session, and the functions that its code gets.
type world struct {
	*script.Session
	t      *testing.T
	tasks  *task.Scheduler
	limits script.Limits
	// log has "+name" as a call of wait or alone begins, and "-name" or "!name" as it ends or is cancelled.
	log []string
}

var errStop = errors.New("stop")

func inWorld(t *testing.T, test func(*world)) {
	t.Helper()
	if err := tryWorld(t.Context(), t, enginetest.Config().Scripts, test); err != nil {
		t.Fatal(err)
	}
}

func tryWorld(ctx context.Context, t *testing.T, engine *script.Engine, test func(*world)) error {
	tasks := task.New(ctx, new(enginetest.Host), time.Time{}, 1000)
	w := &world{Session: engine.NewSession(tasks, &limits.Meter{Limits: limits.Default()}), t: t, tasks: tasks}
	defer w.Close()
	return tasks.Run(func() error {
		test(w)
		return nil
	})
}

func (w *world) code(source string) script.Code {
	echo := func(c *script.Call) (json.RawMessage, error) { return c.Arguments, nil }
	return script.Code{Source: source, Limits: w.limits, Functions: []script.Function{
		{Name: "echo", Call: echo},
		{Name: "plain", Call: echo, Positional: []string{"a", "b"}},
		{Name: "wait", Call: w.wait},
		{Name: "alone", Call: w.wait, Sequential: true},
		{Name: "fail", Call: func(*script.Call) (json.RawMessage, error) { return nil, script.Exception("no luck") }},
		{Name: "stop", Call: func(*script.Call) (json.RawMessage, error) { return nil, errStop }},
		{Name: "halt", Call: func(*script.Call) (json.RawMessage, error) { return nil, errStop }, Positional: []string{"a"}},
	}}
}

func (w *world) wait(c *script.Call) (json.RawMessage, error) {
	name := gjson.GetBytes(c.Arguments, "name")
	c.Committed = gjson.GetBytes(c.Arguments, "committed").Bool
	w.log = append(w.log, "+"+name.Str)
	if _, err := w.tasks.Do(&effect.Timer{Duration: time.Duration(gjson.GetBytes(c.Arguments, "s").Int()) * time.Second}); err != nil {
		w.log = append(w.log, "!"+name.Str)
		return nil, err
	}
	w.log = append(w.log, "-"+name.Str)
	return json.RawMessage(name.Raw), nil
}

func (w *world) gives(source, want string) {
	w.t.Helper()
	if got, err := w.Run(w.code(source)); err != nil || string(got.Value) != want {
		w.t.Errorf("%s\ngave %.200s, %v; want %s", source, got.Value, err, want)
	}
}

func (w *world) fails(source string, kind script.Kind, words string) {
	w.t.Helper()
	_, err := w.Run(w.code(source))
	if e, ok := errors.AsType[*script.Error](err); !ok || e.Kind != kind || !strings.Contains(e.Message, words) {
		w.t.Errorf("%.200s\nfailed with %#v; want kind %d and %q", source, err, kind, words)
	}
}

func (w *world) logged(want string) {
	w.t.Helper()
	if diff := cmp.Diff(want, strings.Join(w.log, " ")); diff != "" {
		w.t.Errorf("calls (-want +got):\n%s", diff)
	}
	w.log = nil
}

func TestTheSubsetRuns(t *testing.T) {
	inWorld(t, func(w *world) {
		for source, want := range map[string]string{
			"":                                           `null`,
			"x = 1":                                      `null`,
			"1 + 1  # two\r\n":                           `2`,
			"2 ** 100":                                   `1267650600228229401496703205376`,
			"(await echo(n=10**30))['n'] + 1":            `1000000000000000000000000000001`,
			"{'b': (1, 2.5), 'a': None, 3: 'é<'}":        `{"b":[1,2.5],"a":null,"3":"é<"}`,
			"f'{3.14159:.2f}'.split('.')":                `["3","14"]`,
			"'é'.encode('cp1252').hex()":                 `"e9"`,
			"sum(n for n in range(5) if n % 2)":          `4`,
			"sorted({3, 1}, key=lambda n: -n)":           `[3,1]`,
			"type({}).__name__":                          `"dict"`,
			"for _ in range(2):\n  __ = 1\n__":           `1`,
			"[await echo(n=n) for n in (1, 2)]":          `[{"n":1},{"n":2}]`,
			"plain(1, b=[2])":                            `{"b":[2],"a":1}`,
			"later = echo(n=1)\nawait later":             `{"n":1}`,
			"await asyncio.gather()":                     `[]`,
			"def f(n):\n  return n and n + f(n-1)\nf(4)": `10`,
			"async def f():\n  return plain(await echo())\nawait f()":                  `{"a":{}}`,
			"from asyncio import gather\nawait gather(echo())":                         `[{}]`,
			"try:\n  await fail()\nexcept RuntimeError as e:\n  r = str(e)\nr":         `"no luck"`,
			"r = await asyncio.gather(fail(), echo(), return_exceptions=True)\nstr(r)": `"[RuntimeError('no luck'), {}]"`,
		} {
			w.gives(source, want)
		}
	})
}

func TestMistakesAreExplained(t *testing.T) {
	inWorld(t, func(w *world) {
		for source, words := range map[string]string{
			"x = (":                     "SyntaxError",
			"return 1":                  "'return' outside function",
			"a\x00":                     "null bytes",
			"\nimport os":               "os cannot be imported: the only module is asyncio (line 2)",
			"import asyncio.subprocess": "cannot be imported",
			"from time import time":     "time cannot be imported",
			"from asyncio import sleep": "only gather",
			"asyncio.run(echo())":       "use `await`",
			"open('f')":                 "open is not available",
			"eval('1')":                 "eval is not available",
			"__import__('os')":          "__import__ is not available",
			"().__class__":              "__class__ is not available",
			"class A: pass":             "classes are not available",
			"echo()":                    "write `await echo(...)`",
			"len(echo())":               "write `await echo(...)`",
			"r = echo()\nr['a']":        "lacks `await`",
			"[echo()]":                  "lacks `await`",
			"await echo(1)":             "only keyword arguments",
			"plain(1, a=1)":             "takes a, b",
			"await echo(a={1})":         "which a set is not",
			"await asyncio.gather(1)":   "not int",
			"float('nan')":              "ValueError",
			`'\ud800'`:                  "UnicodeEncodeError",
			"{1: 1, '1': 2}":            "cannot leave the code",
			"'x' * 5_000_000":           "at most 4194304 bytes",
			"\n\n1 / 0":                 "ZeroDivisionError: division by zero (line 3)",
			"def f(): f()\nf()":         "RecursionError",
			"raise BaseException('b')":  "BaseException: b",
			"next(iter([]))":            "StopIteration",
			"x = []\nfor _ in range(150): x = [x]\nx": "max-nesting",
			strings.Repeat("(", 5000):                 "SyntaxError",
		} {
			w.fails(source, script.Mistake, words)
		}
		w.fails("await fail()", script.Uncaught, "RuntimeError: no luck")
		w.fails("raise RuntimeError('mine')", script.Mistake, "mine")
	})
}

func TestCheckRunsNothing(t *testing.T) {
	inWorld(t, func(w *world) {
		if err := w.Check(w.code("x = await wait(name='a')\ndef f(y): return [x + y + z for z in 'a']\n1 / 0")); err != nil {
			t.Error(err)
		}
		w.fails("x", script.Mistake, "NameError")
		err := w.Check(w.code("await wait(name='a')\nawait wiat()"))
		if e, ok := errors.AsType[*script.Error](err); !ok || e.Name != "wiat" || !strings.Contains(e.Message, "line 2") {
			t.Errorf("got %#v", err)
		}
		w.logged("")
	})
}

func TestVariablesLastUntilClose(t *testing.T) {
	inWorld(t, func(w *world) {
		w.fails("a = 1\ndef f(): return a + 1\n1 / 0\na = 5", script.Mistake, "ZeroDivisionError")
		w.gives("f()", "2")
		// A function's failure ends the code, whatever that tries to catch.
		for _, call := range []string{"await stop()", "halt(1)"} {
			source := "a += 1\ntry:\n  " + call + "\nexcept BaseException:\n  await wait(name='caught')\nfinally:\n  print('late')"
			if _, err := w.Run(w.code(source)); !errors.Is(err, errStop) {
				t.Errorf("%s: got %v", call, err)
			}
		}
		if got, err := w.Run(w.code("kept = echo\na")); err != nil || string(got.Value) != "3" || got.Output != "" {
			t.Errorf("got %+v, %v", got, err)
		}
		w.logged("")
		if _, err := w.Run(script.Code{Source: "await kept()"}); err == nil || !strings.Contains(err.Error(), "no longer") {
			t.Errorf("a function that was withdrawn gave %v", err)
		}
		w.Close()
		w.fails("a", script.Mistake, "NameError")
	})
}

func TestCallsOverlap(t *testing.T) {
	inWorld(t, func(w *world) {
		w.gives("await asyncio.gather(wait(name='a', s=3), wait(name='b', s=1), wait(name='c', s=2))", `["a","b","c"]`)
		w.logged("+a +b +c -b -c -a")

		w.gives("async def two():\n  await wait(name='a', s=1)\n  await wait(name='b', s=1)\n_ = await asyncio.gather(two(), wait(name='c', s=5))", `null`)
		w.logged("+a +c -a +b -b -c")

		w.gives("await asyncio.gather(wait(name='a', s=2), alone(name='b', s=1), wait(name='c'))", `["a","b","c"]`)
		w.logged("+a -a +b -b +c -c")

		w.limits.Concurrent = 2
		w.gives("await asyncio.gather(*[wait(name=n, s=1) for n in 'abc'])", `["a","b","c"]`)
		w.logged("+a +b -a +c -b -c")
	})
}

func TestCallsLeftBehindAreWithdrawnUnlessCommitted(t *testing.T) {
	inWorld(t, func(w *world) {
		const calls = "await asyncio.gather(wait(name='a', s=1), wait(name='b', s=2, committed=True), %s, alone(name='c'))"
		w.fails(fmt.Sprintf(calls, "fail()"), script.Uncaught, "no luck")
		w.logged("+a +b !a -b")
		if _, err := w.Run(w.code(fmt.Sprintf(calls, "stop()"))); !errors.Is(err, errStop) {
			t.Errorf("got %v", err)
		}
		w.logged("+a +b !a -b")
	})
}

func TestLimits(t *testing.T) {
	inWorld(t, func(w *world) {
		w.limits = script.Limits{Calls: 2, PrintBytes: 8}
		w.fails("for n in 'abc':\n  await wait(name=n)", script.TooManyCalls, "at most 2")
		w.logged("+a -a +b -b")

		got, err := w.Run(w.code("print(1, 2, sep='-')\nawait echo()\nprint('aéé')\nprint(3)\nn"))
		if diff := cmp.Diff(script.Result{Value: json.RawMessage(`"c"`), Output: "1-2\naé", Truncated: true}, got); diff != "" || err != nil {
			t.Errorf("got %v (-want +got):\n%s", err, diff)
		}

		w.fails("x = bytearray(1 << 30)", script.Crash, "max-python-memory")
		w.fails("n", script.Mistake, "NameError")
		w.limits.Compute = 50 * time.Millisecond
		w.fails("while True: pass", script.Crash, "out of time")
		w.limits.Compute = 0
		w.gives("1", "1")
	})
}

func TestCancellingTheRunStopsTheCode(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	err := tryWorld(ctx, t, enginetest.Config().Scripts, func(w *world) {
		w.gives("1", "1")
		time.AfterFunc(10*time.Millisecond, cancel)
		if _, err := w.Run(w.code("while True: pass")); !fault.Has(err, fault.Cancelled) {
			t.Errorf("got %v", err)
		}
	})
	if !fault.Has(err, fault.Cancelled) {
		t.Errorf("the run ended with %v", err)
	}
}

func TestCodeIsSandboxedEvenIfProgramsAreNot(t *testing.T) {
	inWorld(t, func(w *world) { w.gives("1", "1") }) // This has made an environment to find.
	engine := script.New(worker.Config{Python: pyenv.Find, Sandbox: false})
	defer engine.Close()
	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, []byte("x"), 0o600); err != nil {
		t.Fatal(err)
	}
	script.Allow(t, "open")
	err := tryWorld(t.Context(), t, engine, func(w *world) {
		w.fails(fmt.Sprintf("open(%q).read()", secret), script.Mistake, "PermissionError")
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestFramesAreNotBelieved(t *testing.T) {
	script.Allow(t, "open")
	inWorld(t, func(w *world) {
		w.limits.PrintBytes = 4
		forge := func(frame string) string {
			return fmt.Sprintf("f = open(3, 'wb', 0, closefd=False)\nf.write((%d).to_bytes(4) + %q.encode())\nwhile True: pass", len(frame), frame)
		}
		for _, frame := range []string{
			`[`, `{}`, `{"calls": 1}`, `{"value": "1", "output": "12345"}`,
			`{"calls": [{"name": "wait", "arguments": "[]"}]}`,
		} {
			w.fails(forge(frame), script.Crash, "broke the protocol")
		}
		for frame, words := range map[string]string{
			`{"value": "1 2"}`: "cannot leave",
			`{"calls": [{"name": "wait", "arguments": "{"}]}`:   "cannot leave",
			`{"calls": [{"name": "other", "arguments": "{}"}]}`: "other",
		} {
			w.fails(forge(frame), script.Mistake, words)
			w.Close()
		}
		w.logged("")
	})
}

func TestWithoutPythonCodeIsRefused(t *testing.T) {
	missing := script.New(worker.Config{Python: func() (string, error) { return "", errors.New("none here") }})
	defer missing.Close()
	for _, engine := range []*script.Engine{nil, missing} {
		_ = tryWorld(t.Context(), t, engine, func(w *world) {
			if _, err := w.Run(w.code("1")); !fault.Has(err, fault.PythonUnavailable) || !strings.Contains(err.Error(), "sandbox") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestIdentifier(t *testing.T) {
	for name, want := range map[string]string{
		"look_up": "look_up", "get-sum.v2": "get_sum_v2", "2fa": "_2fa", "type": "type_", "import": "import_",
		"asyncio": "asyncio_", "__import__": "_import__", "": "_",
	} {
		if got := script.Identifier(name); got != want {
			t.Errorf("Identifier(%q) = %q, want %q", name, got, want)
		}
	}
}
