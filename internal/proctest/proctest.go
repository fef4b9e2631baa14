// Package proctest lets a test talk with child processes, line by line.
package proctest

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// patience bounds each wait for something that must happen. It is no measure of speed.
const patience = 2 * time.Minute

// A Process is a child that ends with its test. If that fails, the child's standard error is logged.
type Process struct {
	t      testing.TB
	name   string
	cmd    *exec.Cmd
	stdin  io.Writer
	stderr string
	lines  chan string
	exited chan struct{}
}

// Start starts a command with env, and with none of this process's KEDI_ variables.
func Start(t testing.TB, name string, env []string, command ...string) *Process {
	t.Helper()
	p := &Process{
		t: t, name: name, cmd: exec.CommandContext(t.Context(), command[0], command[1:]...),
		stderr: filepath.Join(t.TempDir(), "stderr"), lines: make(chan string, 1024), exited: make(chan struct{}),
	}
	p.cmd.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "KEDI_") }), env...)
	stderr, err := os.Create(p.stderr)
	p.must(err)
	defer stderr.Close()
	p.cmd.Stderr = stderr
	p.stdin, err = p.cmd.StdinPipe()
	p.must(err)
	stdout, err := p.cmd.StdoutPipe()
	p.must(err)
	p.must(p.cmd.Start())

	go func() {
		defer close(p.exited)
		for scanner := bufio.NewScanner(stdout); scanner.Scan(); {
			select {
			case p.lines <- scanner.Text():
			case <-t.Context().Done():
			}
		}
		_ = p.cmd.Wait() // Its state says how it ended.
		close(p.lines)
	}()
	t.Cleanup(func() {
		<-p.exited
		if t.Failed() {
			t.Logf("the standard error of %s:\n%s", name, p.Stderr())
		}
	})
	return p
}

// Line returns the next line of the standard output.
func (p *Process) Line() string {
	p.t.Helper()
	line, ok := p.next()
	if !ok {
		p.t.Fatalf("%s has ended: %v", p.name, p.cmd.ProcessState)
	}
	return line
}

// Expect fails the test unless the next line is want.
func (p *Process) Expect(want string) {
	p.t.Helper()
	if got := p.Line(); got != want {
		p.t.Fatalf("%s says %q, want %q", p.name, got, want)
	}
}

// Tell writes a line to the standard input.
func (p *Process) Tell(line string) {
	p.t.Helper()
	_, err := io.WriteString(p.stdin, line+"\n")
	p.must(err)
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		p.must(err)
	}
}

// Wait returns the lines that have not been read, and the exit code, which is -1 after a fatal signal.
func (p *Process) Wait() (lines []string, code int) {
	p.t.Helper()
	for line, ok := p.next(); ok; line, ok = p.next() {
		lines = append(lines, line)
	}
	return lines, p.cmd.ProcessState.ExitCode()
}

// ExpectExit fails the test unless the process says no more, and exits with 0.
func (p *Process) ExpectExit() {
	p.t.Helper()
	if lines, code := p.Wait(); len(lines) > 0 || code != 0 {
		p.t.Fatalf("%s says %q and exits with %d, want nothing and 0", p.name, lines, code)
	}
}

// Stderr returns the standard error so far.
func (p *Process) Stderr() string {
	p.t.Helper()
	text, err := os.ReadFile(p.stderr)
	p.must(err)
	return string(text)
}

func (p *Process) next() (line string, ok bool) {
	p.t.Helper()
	select {
	case line, ok = <-p.lines:
	case <-time.After(patience):
		p.t.Fatalf("%s has been silent for %v", p.name, patience)
	}
	return line, ok
}

func (p *Process) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatalf("%s: %v", p.name, err)
	}
}
