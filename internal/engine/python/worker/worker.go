package worker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
)

const (
	// exitOutOfMemory is the status of a worker that a MemoryError ended. Its twin is in worker.py.
	exitOutOfMemory = 86
	// exitGrace is how long an unsandboxed worker has to run atexit and flush its files.
	exitGrace = 2 * time.Second
)

// A Worker is a Python process that serves one run. Nothing that it sends is to be trusted.
// Its methods may be called concurrently, but only one Receive at a time.
type Worker struct {
	zygote  *zygote
	child   *child
	folder  string // made for this worker, and removed with it
	root    string
	release func() // frees its place in the budget; nil while it is warm

	conn *net.UnixConn
	in   *bufio.Reader
	out  outbox

	ended   atomic.Pointer[error] // the first reason why it can serve no more
	closing sync.Once
}

// Root returns the absolute folder that holds the program's files.
func (w *Worker) Root() string { return w.root }

// Send queues a frame, and never waits. If the worker has died unnoticed, it is Receive that says so.
func (w *Worker) Send(frame []byte) error {
	if err := w.ended.Load(); err != nil {
		return *err
	}
	limit := w.zygote.cfg.MaxFrame
	if len(frame) > limit {
		return fault.Limit("max-python-frame", limit, "a message to Python is too large")
	}
	if !w.out.post(frame, max(limit, defaultMaxFrame)) {
		return w.end(crashed("it stopped reading"))
	}
	return nil
}

// Receive waits for a frame. Its error is a *fault.Error or that of ctx. After an error the worker
// is dead, and Send and Receive repeat it.
func (w *Worker) Receive(ctx context.Context) ([]byte, error) {
	return w.receive(ctx, w.zygote.cfg.Wall)
}

func (w *Worker) receive(ctx context.Context, wall time.Duration) ([]byte, error) {
	if err := w.ended.Load(); err != nil {
		return nil, *err
	}
	if err := ctx.Err(); err != nil {
		return nil, w.end(err)
	}
	var deadline time.Time
	if wall > 0 {
		deadline = time.Now().Add(wall)
	}
	_ = w.conn.SetReadDeadline(deadline) // if the socket is closed, reading says so
	stop := context.AfterFunc(ctx, func() { _ = w.end(ctx.Err()) })
	frame, err := readFrame(w.in, w.zygote.cfg.MaxFrame)
	if !stop() {
		return nil, w.end(ctx.Err())
	}

	_, failed := errors.AsType[failure](err)
	switch {
	case err == nil:
		return frame, nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fault.Limit("max-python-wall", wall, "Python took too long to answer")
	case errors.Is(err, errFrameTooLarge):
		err = fault.Limit("max-python-frame", w.zygote.cfg.MaxFrame, "a message from Python is too large")
	case failed, errors.Is(err, errMalformed):
		err = crashed(err)
	case errors.Is(err, net.ErrClosed):
		return nil, *w.ended.Load()
	default:
		err = w.autopsy()
	}
	return nil, w.end(err)
}

// autopsy tells why the worker hung up.
func (w *Worker) autopsy() error {
	w.zygote.kill(w.child) // a process that is already dying keeps its status
	if !isClosed(w.child.exited) {
		return crashed(errZygoteGone)
	}
	cfg, exit := w.zygote.cfg, w.child.exit
	status := syscall.WaitStatus(exit.Value)
	switch {
	case cfg.CPU > 0 && (status.Signal() == syscall.SIGXCPU || status.Signal() == syscall.SIGKILL && exit.CPU >= cfg.CPU):
		return fault.Limit("max-python-cpu", cfg.CPU, "Python used too much CPU time")
	// Native code aborts when an allocation fails, and then only how far it had grown tells.
	case cfg.Memory > 0 && (status.ExitStatus() == exitOutOfMemory || status.Signaled() && exit.Growth >= cfg.Memory/2):
		return fault.Limit("max-python-memory", cfg.Memory, "Python used too much memory")
	case status.ExitStatus() == exitOutOfMemory:
		return crashed("out of memory")
	case status.Signaled():
		return crashed(status.Signal())
	default:
		return crashed(fmt.Sprint("exit status ", status.ExitStatus()))
	}
}

func crashed(cause any) error {
	return fault.New(fault.WorkerCrashed, "the Python worker ended: %v", cause)
}

// end kills the worker for the given reason, and returns the first reason that it was given.
func (w *Worker) end(reason error) error {
	w.ended.CompareAndSwap(nil, &reason)
	w.zygote.kill(w.child) // first, or it would wake to find the socket closed
	_ = w.conn.Close()
	return *w.ended.Load()
}

// Close ends the worker, removes its files and frees its place in the pool.
func (w *Worker) Close() (err error) {
	w.closing.Do(func() {
		reason := crashed("it was closed")
		if w.ended.CompareAndSwap(nil, &reason) && !w.zygote.cfg.Sandbox && w.release != nil {
			_ = w.conn.Close()
			select {
			case <-w.child.exited:
			case <-w.zygote.dead:
			case <-time.After(exitGrace):
			}
		}
		_ = w.end(reason)
		err = os.RemoveAll(w.folder)
		if w.release != nil {
			w.release()
		}
	})
	return err
}
