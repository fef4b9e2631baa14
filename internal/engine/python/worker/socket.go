package worker

import (
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
)

// socketPair returns our end of a stream, on which waiting holds no thread, and Python's end.
func socketPair() (*net.UnixConn, *os.File, error) {
	// macOS has no SOCK_CLOEXEC.
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}

	ours, theirs := os.NewFile(uintptr(fds[0]), "python"), os.NewFile(uintptr(fds[1]), "daemon")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn.(*net.UnixConn), theirs, nil
}

// An outbox writes frames without ever blocking: what the socket cannot take at once is left to a
// goroutine. Errors are dropped, since whoever reads the socket learns of its end, and why.
type outbox struct {
	conn *net.UnixConn

	mu       sync.Mutex
	backlog  []byte
	flushing bool
}

// post sends frame, unless more than limit bytes are already waiting.
func (o *outbox) post(frame []byte, limit int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.backlog) > limit {
		return false
	}
	o.backlog = appendFrame(o.backlog, frame)
	if o.flushing {
		return true
	}
	if n := o.writeNow(o.backlog); n < len(o.backlog) {
		o.backlog, o.flushing = o.backlog[n:], true
		go o.flush()
	} else {
		o.backlog = nil
	}
	return true
}

// writeNow returns how much of data the socket took without waiting.
func (o *outbox) writeNow(data []byte) (n int) {
	if raw, err := o.conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Write(int(fd), data) })
	}
	return max(n, 0)
}

func (o *outbox) flush() {
	for {
		o.mu.Lock()
		data := o.backlog
		o.backlog, o.flushing = nil, len(data) > 0
		o.mu.Unlock()
		if len(data) == 0 {
			return
		}
		_, _ = o.conn.Write(data)
	}
}
