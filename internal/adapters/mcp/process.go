package mcp

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kedid/kedid/internal/engine/effect"
)

// grace is how long a server gets for each step of shutting down.
const grace = time.Second

// inherited is all that a server has of the daemon's environment.
var inherited = []string{"HOME", "LANG", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "USER"}

// A process is a server on standard input and output.
//
// It leads a process group, because launchers such as npx leave the real server to a grandchild.
// The SDK's own CommandTransport signals only the child.
type process struct {
	cmd    *exec.Cmd
	unused <-chan struct{}
	stderr tail
	tasks  sync.WaitGroup
	exited chan struct{}
}

func newProcess(ctx context.Context, server effect.Server) *process {
	p := &process{cmd: exec.Command(server.Command, server.Args...), unused: ctx.Done(), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stderr, p.cmd.WaitDelay = server.Dir, &p.stderr, grace
	p.cmd.SysProcAttr = processAttributes()
	p.cmd.Env = []string{} // Nil would be the daemon's.
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			p.cmd.Env = append(p.cmd.Env, name+"="+value)
		}
	}
	for name, value := range server.Env {
		p.cmd.Env = append(p.cmd.Env, name+"="+value)
	}
	return p
}

func (p *process) Connect(ctx context.Context) (sdk.Connection, error) {
	// Not StdoutPipe, which Wait would close under a last answer that is yet to be read.
	stdout, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p.cmd.Stdout = theirs
	stdin, err := p.cmd.StdinPipe()
	if err == nil {
		started := make(chan error)
		p.tasks.Go(func() { p.run(started) })
		err = <-started
	}
	if err != nil {
		stdout.Close()
		return nil, err
	}
	p.tasks.Go(func() {
		<-p.unused
		stdin.Close()
		p.insist(syscall.SIGTERM)
		p.insist(syscall.SIGKILL)
		stdout.Close()
	})
	return (&sdk.IOTransport{Reader: stdout, Writer: stdin}).Connect(ctx)
}

func (p *process) run(started chan<- error) {
	// Linux kills the child when the thread that started it ends, so that thread must last.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := p.cmd.Start()
	if started <- err; err != nil {
		return
	}
	_ = p.cmd.Wait() // The epitaph tells how it ended.
	p.signal(syscall.SIGKILL)
	close(p.exited)
}

// insist sends a signal unless the server exits in good time.
func (p *process) insist(signal syscall.Signal) {
	select {
	case <-p.exited:
	case <-time.After(grace):
		p.signal(signal)
	}
}

func (p *process) signal(signal syscall.Signal) {
	_ = syscall.Kill(-p.cmd.Process.Pid, signal) // It fails if the group has gone already.
}

func (*process) negotiated(string) {}

func (p *process) wait() { p.tasks.Wait() }

func (p *process) epitaph() (text string) {
	select {
	case <-p.exited:
		text = fmt.Sprintf(" (%v)", p.cmd.ProcessState)
	default:
	}
	if last := p.stderr.String(); last != "" {
		text += "; it wrote: " + last
	}
	return text
}

// A tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(p []byte) (int, error) {
	const kept = 1000
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, p...)
	t.text = t.text[:copy(t.text, t.text[max(0, len(t.text)-kept):])]
	return len(p), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(strings.ToValidUTF8(string(t.text), ""))
}
