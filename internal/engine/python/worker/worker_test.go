package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
)

func TestFramesArriveWholeAndInOrder(t *testing.T) {
	inBothModes(t, func(t *testing.T, cfg Config) {
		w := start(t, newPool(t, cfg), Spec{})
		frames := [][]byte{[]byte("while True: channel.send(channel.receive())")}
		for i, size := range []int{0, 1, 5 << 20, 3, 64<<10 + 1, 0, 1 << 20} {
			frames = append(frames, bytes.Repeat([]byte{byte(i)}, size))
		}
		// Sending all before reading any would deadlock if Send waited.
		for _, frame := range frames {
			if err := w.Send(frame); err != nil {
				t.Fatal(err)
			}
		}
		for i, want := range frames[1:] {
			if got, err := w.Receive(t.Context()); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("frame %d: %d bytes, %v; want %d", i, len(got), err, len(want))
			}
		}
	})
}

func TestFiles(t *testing.T) {
	inBothModes(t, func(t *testing.T, cfg Config) {
		p := newPool(t, cfg)
		w := start(t, p, Spec{Files: map[string][]byte{"main.kedi": nil, "data/ç 1.txt": []byte("hi"), "./lib.py": []byte("x = 7")}})
		wantValue(t, w, fmt.Sprintf("open(%q).read()", w.Root()+"/data/ç 1.txt"), "hi")
		wantValue(t, w, fmt.Sprintf("import sys; sys.path.insert(0, %q); import lib; lib.x", w.Root()), "7")
		mustClose(t, w)
		if !missing(w.Root()) {
			t.Error("the files outlived the worker")
		}

		outside := filepath.Join(t.TempDir(), "escaped")
		for _, name := range []string{"", ".", "../up", "a/../../up", outside, "a\x00b", "plain/under", strings.Repeat("n", 300), strings.Repeat("d/", 40) + "f"} {
			_, err := p.Start(t.Context(), Spec{Files: map[string][]byte{"plain": nil, name: nil}})
			wantFault(t, err, fault.Program, "the file")
		}
		if !missing(outside) || !missing(filepath.Join(w.Root(), "../up")) {
			t.Error("a file was written outside the program's folder")
		}
	})
}

func TestOurFramesAreNamed(t *testing.T) {
	w := start(t, newPool(t, unsandboxed(t)), Spec{})
	wantValue(t, w, "import sys; sys._getframe(1).f_code.co_filename", "<kedid>/snippets.py")
}

func TestUnsandboxedIsTheUsersOwnPython(t *testing.T) {
	cfg := unsandboxed(t)
	cfg.Source = os.DirFS(must(filepath.Abs("testdata")))
	cwd, dir := t.TempDir(), t.TempDir()
	t.Chdir(cwd)
	t.Setenv("GREETING", "hello")
	w := start(t, newPool(t, cfg), Spec{Dir: dir})
	if w.Root() != dir {
		t.Errorf("Root() = %q, want %q", w.Root(), dir)
	}
	wantValue(t, w, "import subprocess; subprocess.getoutput('echo $GREETING')", "hello")
	wantValue(t, w, "asyncio.run(asyncio.to_thread(int, '3'))", "3")
	wantValue(t, w, "import os; os.path.sameopenfile(1, 2)", "True")
	eval(t, w, "import atexit; log = open('log', 'w'); log.write('left open'); atexit.register(log.write, ', atexit')")
	mustClose(t, w)
	if got := string(must(os.ReadFile(filepath.Join(cwd, "log")))); got != "left open, atexit" {
		t.Errorf("the file holds %q after the worker's exit", got)
	}
	if missing(dir) {
		t.Error("the user's folder was removed")
	}
}

func TestCrashes(t *testing.T) {
	inBothModes(t, func(t *testing.T, cfg Config) {
		cfg.MaxFrame = 1000
		p := newPool(t, cfg)
		bystander := start(t, p, Spec{})
		for code, want := range map[string]string{
			"import os; os._exit(3)": "exit status 3",
			"import ctypes, resource, sys\ntry: resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\nexcept ValueError: pass\nctypes.string_at(0)": "segmentation fault",
			"raise KeyboardInterrupt('a\\nb')":                       `"KeyboardInterrupt: a\nb (snippet:1)"`,
			"import os, time; os.close(3); time.sleep(60)":           "killed",
			"import os; os.write(3, b'\\0\\0\\0\\11a'); os._exit(0)": "exit status 0",
			"import os; os.write(3, b'\\xff' * 4)":                   "malformed",
		} {
			w := start(t, p, Spec{})
			_, err := try(t, w, code)
			wantFault(t, err, fault.WorkerCrashed, want)
			wantFault(t, w.Send(nil), fault.WorkerCrashed, want)
			if !isClosed(w.child.exited) {
				t.Errorf("%s: the process lives on", code)
			}
		}

		_, err := try(t, start(t, p, Spec{}), "'x' * 1001")
		wantLimit(t, err, "max-python-frame")
		wantLimit(t, bystander.Send(make([]byte, 1001)), "max-python-frame")
		wantValue(t, bystander, "'x' * 1000", strings.Repeat("x", 1000))
	})
}

func TestCrashIsSeenThoughAForkedProcessLives(t *testing.T) {
	w := start(t, newPool(t, unsandboxed(t)), Spec{})
	// The forked process waits on a pipe that this test holds open.
	fifo := filepath.Join(t.TempDir(), "fifo")
	eval(t, w, fmt.Sprintf("import os; fifo = %q; os.mkfifo(fifo)", fifo))
	defer must(os.OpenFile(fifo, os.O_RDWR, 0)).Close()
	_, err := try(t, w, "pipe = open(fifo)\nif not os.fork(): pipe.read()\nos._exit(5)")
	wantFault(t, err, fault.WorkerCrashed, "exit status 5")
}

func TestWallLimit(t *testing.T) {
	cfg := unsandboxed(t)
	cfg.Wall = 200 * time.Millisecond
	p := newPool(t, cfg)
	for _, code := range []string{
		"import time; time.sleep(60)",
		"import os, time; os.write(3, b'\\0\\1\\0\\0')\nwhile True: os.write(3, b'x'); time.sleep(0.01)",
	} {
		_, err := try(t, start(t, p, Spec{}), code)
		wantLimit(t, err, "max-python-wall")
	}
}

func TestCancelKills(t *testing.T) {
	inBothModes(t, func(t *testing.T, cfg Config) {
		w := start(t, newPool(t, cfg), Spec{})
		wantValue(t, w, "channel.send(b'looping')\nwhile True:\n try:\n  while True: pass\n except BaseException: pass", "looping")
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if _, err := w.Receive(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Receive: %v; want the context's error", err)
		}
		if !isClosed(w.child.exited) {
			t.Error("the process lives on")
		}
	})
}

func TestSendToAWorkerThatDoesNotRead(t *testing.T) {
	w := start(t, newPool(t, unsandboxed(t)), Spec{})
	wantValue(t, w, "import time; channel.send(b'asleep'); time.sleep(60)", "asleep")
	frame := make([]byte, 8<<20)
	var err error
	for i := 0; err == nil && i < 12; i++ {
		err = w.Send(frame)
	}
	wantFault(t, err, fault.WorkerCrashed, "stopped reading")
}

func TestCloseEndsAReceive(t *testing.T) {
	w := start(t, newPool(t, unsandboxed(t)), Spec{})
	received := make(chan error)
	go func() {
		_, err := w.Receive(t.Context())
		received <- err
	}()
	mustClose(t, w)
	wantFault(t, <-received, fault.WorkerCrashed, "closed")
}
