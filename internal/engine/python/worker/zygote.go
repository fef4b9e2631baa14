package worker

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// patience is how long a zygote may take over anything before it is given up for dead.
const patience = time.Minute

// A request goes to the zygote, and an event comes back. Their twins are in zygote.py.
type (
	request struct{ Kind, Worker int64 }
	event   struct {
		Kind, Worker int64
		Value        int64 // if forked, the pid or a negated errno; if exited, the wait status
		CPU          time.Duration
		Growth       int64 // by how much its peak memory exceeded the zygote's
	}
)

const (
	forkRequest, killRequest, forkAheadRequest = 1, 2, 3
	forkedEvent, exitedEvent                   = 1, 2
)

var errZygoteGone = errors.New("the process that Python workers depend on has ended")

// A zygote is the process that forks workers. As their parent, it also kills them and tells how
// they ended, so that no pid is ever signalled from here.
type zygote struct {
	cfg     *Config
	cmd     *exec.Cmd
	control *net.UnixConn
	folder  string // holds each worker's folder

	forking  chan struct{} // held for one fork at a time, so that a kill never queues behind many
	forked   chan int      // the answer to that fork
	stopping atomic.Bool
	dead     chan struct{} // closed once the process, its workers and the folder are gone

	mu       sync.Mutex
	lastID   int64
	children map[int64]*child
}

// A child is a worker's process.
type child struct {
	id     int64
	pid    int
	exited chan struct{}
	exit   *event // set before exited is closed, unless the zygote ended first
}

func newZygote(cfg *Config, cmd *exec.Cmd, control *net.UnixConn, folder string) *zygote {
	return &zygote{
		cfg: cfg, cmd: cmd, control: control, folder: folder,
		forking: make(chan struct{}, 1), forked: make(chan int, 1), dead: make(chan struct{}),
		children: map[int64]*child{},
	}
}

// newWorker returns a worker that is confined, and has an empty folder. kind is that of the request.
func (z *zygote) newWorker(ctx context.Context, kind int64) (*Worker, error) {
	select {
	case z.forking <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	w, err := z.fork(kind)
	<-z.forking
	if errors.Is(err, errZygoteGone) || errors.Is(err, syscall.EPIPE) {
		<-z.dead
	}
	if err != nil {
		return nil, unavailable(err)
	}
	if _, err := w.receive(ctx, patience); err != nil {
		_ = w.Close()
		return nil, err
	}
	return w, nil
}

func (z *zygote) fork(kind int64) (_ *Worker, err error) {
	// Nobody can guess the name, and the zygote sees only a descriptor, so no other worker can so
	// much as stat what is inside.
	folder := filepath.Join(z.folder, rand.Text())
	if err := os.Mkdir(folder, 0o700); err != nil {
		if errors.Is(err, os.ErrNotExist) {
			// A cleaner of old files has taken the zygote's folder. The next one gets its own.
			z.abandon()
			return nil, errZygoteGone
		}
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = os.Remove(folder)
		}
	}()
	root, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	conn, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()

	c, err := z.forkWith(kind, syscall.UnixRights(int(theirs.Fd()), int(root.Fd())))
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &Worker{
		zygote: z, child: c, folder: folder, root: folder,
		conn: conn, in: bufio.NewReader(conn), out: outbox{conn: conn},
	}, nil
}

func (z *zygote) forkWith(kind int64, descriptors []byte) (*child, error) {
	z.mu.Lock()
	z.lastID++
	c := &child{id: z.lastID, exited: make(chan struct{})}
	z.children[c.id] = c
	z.mu.Unlock()

	defer time.AfterFunc(patience, z.abandon).Stop()
	err := z.send(request{kind, c.id}, descriptors)
	if err == nil {
		select {
		case c.pid = <-z.forked:
		case <-z.dead:
			return nil, errZygoteGone
		}
		if c.pid > 0 {
			return c, nil
		}
		err = os.NewSyscallError("fork", syscall.Errno(-c.pid))
	}
	z.forget(c.id)
	return nil, err
}

// kill ends c, and returns once it is gone.
func (z *zygote) kill(c *child) {
	if isClosed(c.exited) {
		return
	}
	defer time.AfterFunc(patience, z.abandon).Stop()
	_ = z.send(request{killRequest, c.id}, nil) // this fails only if the zygote is ending, and c with it
	select {
	case <-c.exited:
	case <-z.dead:
	}
}

func (z *zygote) send(r request, descriptors []byte) error {
	data, err := binary.Append(nil, binary.BigEndian, r)
	if err == nil {
		_, _, err = z.control.WriteMsgUnix(data, descriptors, nil)
	}
	return err
}

func (z *zygote) forget(id int64) *child {
	z.mu.Lock()
	defer z.mu.Unlock()
	c := z.children[id]
	delete(z.children, id)
	return c
}

// listen delivers the zygote's events until it ends.
func (z *zygote) listen() {
	events := bufio.NewReader(z.control)
	for {
		var e event
		if err := binary.Read(events, binary.BigEndian, &e); err != nil {
			z.bury(!z.stopping.Load() || errors.Is(err, net.ErrClosed))
			return
		}
		switch e.Kind {
		case forkedEvent:
			z.forked <- int(e.Value)
		case exitedEvent:
			if c := z.forget(e.Worker); c != nil {
				c.exit = &e
				close(c.exited)
			}
		}
	}
}

// stop has the zygote end its workers and itself, just as it would if this process were killed.
func (z *zygote) stop() {
	defer time.AfterFunc(patience, z.abandon).Stop()
	z.stopping.Store(true)
	_ = z.control.CloseWrite()
	<-z.dead
}

// abandon gives up on the zygote. Whoever is reading from it then buries it.
func (z *zygote) abandon() { _ = z.control.Close() }

// bury releases all that the zygote had, after killing its whole group if it did not stop in order.
func (z *zygote) bury(kill bool) {
	if kill {
		_ = syscall.Kill(-z.cmd.Process.Pid, syscall.SIGKILL) // the pid is ours until Wait
	}
	_ = z.cmd.Wait()
	_ = z.control.Close()
	_ = os.RemoveAll(z.folder)
	close(z.dead)
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
