package worker

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
)

func TestGuards(t *testing.T) {
	cfg := sandboxed(t)
	dir := t.TempDir()
	outside, named := filepath.Join(dir, "outside"), filepath.Join(dir, "s")
	if err := os.WriteFile(outside, []byte("secret"), 0o666); err != nil {
		t.Fatal(err)
	}
	var listen net.ListenConfig
	server := must(listen.Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer server.Close()
	defer must(listen.Listen(t.Context(), "unix", named)).Close()
	sleeper := exec.CommandContext(t.Context(), "sleep", "60")
	if err := sleeper.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = sleeper.Process.Kill(), sleeper.Wait() }()

	p := newPool(t, cfg)
	other := start(t, p, Spec{Files: map[string][]byte{"theirs": []byte("secret")}})
	w := start(t, p, Spec{Files: map[string][]byte{"own": []byte("mine")}, Dir: dir})
	eval(t, w, "import ctypes, fcntl, mmap, os, resource, signal, socket, subprocess, sys, threading")
	eval(t, w, fmt.Sprintf("outside, named, port, sleeper, other, other_pid = %q, %q, %d, %d, %q, %d",
		outside, named, server.Addr().(*net.TCPAddr).Port, sleeper.Process.Pid, other.Root(), other.child.pid))

	for name, code := range map[string]string{
		"read an outside file":      "open(outside)",
		"list an outside folder":    "os.listdir(os.path.dirname(outside))",
		"hold an outside path":      "os.open(outside, os.O_PATH)",
		"read another run's file":   "open(other + '/theirs')",
		"list the runs":             "os.listdir('..')",
		"find another run's folder": "os.readlink(f'/proc/{other_pid}/cwd')",
		"read another run's memory": "open(f'/proc/{other_pid}/mem', 'rb')",
		"read an environment":       "open(f'/proc/{sleeper}/environ')",

		"write an outside file": "open(outside, 'a')",
		"write its own file":    "open('own', 'r+')",
		"truncate by opening":   "os.open('own', os.O_RDONLY | os.O_TRUNC)",
		"truncate":              "os.truncate(outside, 0)",
		"create":                "open('new', 'w')",
		"remove":                "os.remove('own')",
		"rename":                "os.rename('own', 'new')",
		"make a folder":         "os.mkdir('new')",
		"link":                  "os.symlink(outside, 'new')",
		"change a mode":         "os.chmod(outside, 0)",
		"change a time":         "os.utime(outside)",
		"lock a file":           "fcntl.lockf(open('own'), fcntl.LOCK_SH)",

		"connect":                   "socket.socket().connect(('127.0.0.1', port))",
		"connect to a named socket": "socket.socket(socket.AF_UNIX).connect(named)",
		"reconnect a pair":          "socket.socketpair()[0].connect(named)",
		"make a datagram pair":      "socket.socketpair(type=socket.SOCK_DGRAM)",

		"fork":                      "os.fork()",
		"run a command":             "subprocess.run(['true'])",
		"become a command":          "os.execv(sys.executable, ['python', '-V'])",
		"signal":                    "os.kill(sleeper, signal.SIGTERM)",
		"signal another run":        "os.kill(other_pid, signal.SIGKILL)",
		"signal through a file":     "fcntl.fcntl(3, fcntl.F_SETOWN, sleeper)",
		"limit another process":     "resource.prlimit(sleeper, resource.RLIMIT_CPU, (0, 0))",
		"change its own limits":     "resource.prlimit(0, resource.RLIMIT_NOFILE, (8, 8))",
		"hold memory when unmapped": "mmap.mmap(-1, 4096)",
		"hold memory in a file":     "os.memfd_create('m')",
	} {
		if got := eval(t, w, code); !strings.HasPrefix(got, "PermissionError") {
			t.Errorf("a worker can %s: %s gave %s", name, code, got)
		}
	}
	wantValue(t, w, "threading.Thread().start()", "RuntimeError: can't start new thread")
	wantValue(t, w, "ctypes.CDLL(None).open(outside.encode(), 0)", "-1")
	wantValue(t, w, "open('own').read()", "mine")
	wantValue(t, w, "os.getcwd()", w.Root())
	wantValue(t, other, "open('theirs').read()", "secret")
	if exited := must(syscall.Wait4(sleeper.Process.Pid, nil, syscall.WNOHANG, nil)); exited != 0 {
		t.Error("a signal got through")
	}
}

func TestWorkerInheritsNothing(t *testing.T) {
	cfg := sandboxed(t)
	t.Setenv("PROVIDER_KEY", "secret")
	p := newPool(t, cfg)
	start(t, p, Spec{})
	w := start(t, p, Spec{})
	wantValue(t, w, "import os; dict(os.environ)", "{}")

	proc := fmt.Sprintf("/proc/%d/", w.child.pid)
	if environ := string(must(os.ReadFile(proc + "environ"))); strings.Contains(environ, "secret") {
		t.Errorf("its memory holds the environment: %q", environ)
	}
	for _, fd := range must(os.ReadDir(proc + "fd")) {
		if target := must(os.Readlink(proc + "fd/" + fd.Name())); target != os.DevNull && fd.Name() != "3" {
			t.Errorf("descriptor %s is %s", fd.Name(), target)
		}
	}
	status := string(must(os.ReadFile(proc + "status")))
	for _, want := range []string{"CapPrm:\t0000000000000000", "CapEff:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2", "THP_enabled:\t0"} {
		if !strings.Contains(status, want) {
			t.Errorf("its status lacks %q", want)
		}
	}
}

func TestSelfTestRefusesALeakySandbox(t *testing.T) {
	for want, sabotage := range map[string]string{
		"could read another run's file": "real = linux.landlock; linux.landlock = lambda op, *a: op == 'restrict_self' or real(op, *a)",
		"could change a file's mode":    "linux.seccomp = lambda program: None",
		"landlock_create_ruleset":       "linux._LANDLOCK['create_ruleset'] = -1",
	} {
		cfg := sandboxed(t)
		cfg.Source = fstest.MapFS{"snippets.py": {Data: []byte("from kedid_worker import linux; serve = None\n" + sabotage)}}
		_, err := newPool(t, cfg).Start(t.Context(), Spec{})
		wantFault(t, err, fault.PythonUnavailable, want)
		wantFault(t, err, fault.PythonUnavailable, "--unsafe-python")
	}
}

func TestOrdinaryPythonWorksInside(t *testing.T) {
	w := start(t, newPool(t, sandboxed(t)), Spec{Files: map[string][]byte{"d/a.csv": []byte("x,y\n1,2\n")}})
	for _, c := range [][2]string{
		{"from decimal import Decimal; Decimal('0.1') * 3", "0.3"},
		{"import datetime, zoneinfo; datetime.datetime(2024, 7, 1, tzinfo=zoneinfo.ZoneInfo('Europe/Oslo')).tzname()", "CEST"},
		{"datetime.datetime.strptime('2024-07-01', '%Y-%m-%d').astimezone().isoformat()", "2024-07-01T00:00:00+00:00"},
		{"import uuid; uuid.uuid4().version, uuid.uuid1().version", "(4, 1)"},
		{"import hashlib; hashlib.sha3_256(b'').hexdigest()[:8], len(hashlib.pbkdf2_hmac('sha1', b'a', b'b', 2))", "('a7ffc6f8', 20)"},
		{"import statistics; statistics.median([3, 1, 2])", "2"},
		{"import csv, pathlib; [r for f in pathlib.Path().resolve().rglob('*.csv') for r in csv.DictReader(f.open())]", "[{'x': '1', 'y': '2'}]"},
		{"import sqlite3; sqlite3.connect(':memory:').execute('create table t(x)').execute('insert into t values (4) returning x').fetchall()", "[(4,)]"},
		{"import gzip; gzip.decompress(gzip.compress(b'z'))", "b'z'"},
		{"import xml.etree.ElementTree as et; et.fromstring('<a>b</a>').text", "b"},
		{"import mimetypes; mimetypes.guess_type('a.png')[0]", "image/png"},
		{"'ş'.encode('cp1254'), '中'.encode('gbk'), '\\N{DEGREE SIGN}'", `(b'\xfe', b'\xd6\xd0', '°')`},
		{"import platform, sysconfig; platform.system(), bool(sysconfig.get_paths())", "('Linux', True)"},
		{"import logging; logging.warning('unseen'); print('unseen' * 100_000, flush=True)", "None"},
		{"import queue; queue.Queue().get(timeout=0.001)", "Empty: "},
		{"async def f(): return await asyncio.gather(asyncio.sleep(0.001, 1), asyncio.sleep(0, 2))\nasyncio.run(f())", "[1, 2]"},
		{"greenlet.greenlet(lambda: 5).switch()", "5"},
		{"import pydantic; pydantic.TypeAdapter(pydantic.EmailStr).validate_python('a@EXAMPLE.com')", "a@example.com"},
		{"def f(): f()\nf()", "RecursionError: maximum recursion depth exceeded"},
	} {
		wantValue(t, w, c[0], c[1])
	}
}

func TestStandardLibraryImportsInside(t *testing.T) {
	// Left out are modules for screens, terminals and databases on disk, and those that act on import.
	const importAll = `
import sys, warnings
warnings.simplefilter("ignore")
skip = "antigravity this idlelib tkinter turtle turtledemo curses readline rlcompleter crypt nis".split()
failed = []
for name in sorted(sys.stdlib_module_names):
    if name not in skip and not name.startswith("_"):
        try: __import__(name)
        except Exception: failed.append(name)
failed`
	inside := start(t, newPool(t, sandboxed(t)), Spec{})
	wantValue(t, inside, importAll, eval(t, start(t, newPool(t, unsandboxed(t)), Spec{}), importAll))
}

func TestHashesRepeatAcrossZygotes(t *testing.T) {
	first, second := start(t, newPool(t, sandboxed(t)), Spec{}), start(t, newPool(t, sandboxed(t)), Spec{})
	wantValue(t, first, "hash('kedi')", eval(t, second, "hash('kedi')"))
}

func TestLimits(t *testing.T) {
	cfg := sandboxed(t)
	cfg.CPU, cfg.Memory = time.Second, 64<<20
	// The daemon's own size must not affect what a worker is thought to have used.
	defer runtime.KeepAlive(strings.Repeat("x", 128<<20))
	p := newPool(t, cfg)
	bystander := start(t, p, Spec{})
	for code, limit := range map[string]string{
		"while True: pass": "max-python-cpu",
		"import re; re.match('(a+)+$', 'a' * 64 + 'b')":                                  "max-python-cpu",
		"import signal; signal.signal(signal.SIGXCPU, signal.SIG_IGN)\nwhile True: pass": "max-python-cpu",

		"bytearray(1 << 40)":                                                   "max-python-memory",
		"a = []\nwhile True: a.append(str(len(a)) * 99)":                       "max-python-memory",
		"import os; a = b'x' * (60 << 20); os.abort()":                         "max-python-memory",
		"import pydantic_core; pydantic_core.to_json(['x' * 1000_000] * 1000)": "max-python-memory",
	} {
		_, err := try(t, start(t, p, Spec{}), code)
		wantLimit(t, err, limit)
	}
	wantValue(t, bystander, "len(b'x' * (48 << 20))", "50331648")
}

func TestTotalMemoryEndsTheLargest(t *testing.T) {
	cfg := sandboxed(t)
	cfg.TotalMemory = 160 << 20 // less than one worker's own limit
	p := newPool(t, cfg)
	var small []*Worker
	for range 12 {
		small = append(small, start(t, p, Spec{}))
	}
	eval(t, small[0], "kept = b'x' * (20 << 20)")
	_, err := try(t, start(t, p, Spec{}), "import time; kept = b'x' * (120 << 20); time.sleep(60)")
	wantLimit(t, err, "max-python-total-memory")
	for _, w := range append(small, start(t, p, Spec{})) {
		wantValue(t, w, "1 + 1", "2")
	}
}
