package storetest_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/url"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kedid/kedid/internal/pgtest"
	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/store/storetest"
)

const (
	heartbeat     = 300 * time.Millisecond
	childVariable = "STORETEST_CHILD"
)

func TestMain(m *testing.M) {
	if config := os.Getenv(childVariable); config != "" {
		if err := runChild(config); err != nil {
			log.Fatal(err)
		}
		return
	}
	m.Run()
}

// runChild is a replica in a process of its own. It prints a run's ID, and then the number of each
// commit that it has made, until it loses its lease.
func runChild(encoded string) error {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // until the test ends, however it does
		os.Exit(1)
	}()
	var config store.Config
	if err := json.Unmarshal([]byte(encoded), &config); err != nil {
		return err
	}
	ctx := context.Background()
	s, err := store.Open(ctx, config)
	if err != nil {
		return err
	}
	claimed := call("1")
	claimed.Claimant = host("ann").Claimant
	_, lease, err := s.Tenant(storetest.Tenant).CreateRun(ctx, store.NewRun{ID: store.NewID(), Source: source, First: &store.Commit{Open: []store.Wait{claimed}}})
	if err != nil {
		return err
	}
	fmt.Println(lease.Run)
	for number := int64(2); ; {
		switch _, err := s.Commit(ctx, store.Commit{Lease: lease, Number: number, Entries: blobs("entry")}); {
		case err == nil:
			fmt.Println(number - 1)
			number++
		case errors.Is(err, store.ErrLeaseLost):
			return s.Close()
		case !errors.Is(err, store.ErrUnavailable):
			return err
		}
	}
}

type child struct {
	*exec.Cmd
	lease store.Lease
	lines *bufio.Scanner
}

func startChild(t *testing.T, config store.Config) *child {
	t.Helper()
	encoded, err := json.Marshal(map[string]any{"URL": config.URL, "Dir": config.Dir, "Heartbeat": config.Heartbeat, "HostGrace": config.HostGrace})
	ok(t, err)
	c := &child{Cmd: exec.CommandContext(t.Context(), os.Args[0])}
	c.Env, c.Stderr = append(os.Environ(), childVariable+"="+string(encoded)), t.Output()
	ok(t, second(c.StdinPipe()))
	out, err := c.StdoutPipe()
	ok(t, err)
	ok(t, c.Start())
	t.Cleanup(func() { _ = c.Wait() }) // it is killed, or has been waited for
	c.lines = bufio.NewScanner(out)
	equal(t, c.lines.Scan(), true)
	c.lease = store.Lease{Run: c.lines.Text(), Epoch: 1}
	for range 20 {
		equal(t, c.lines.Scan(), true)
	}
	return c
}

// acknowledged waits for the child to end, and returns how many entries it was told were committed.
func (c *child) acknowledged() int64 {
	n := int64(20)
	for c.lines.Scan() {
		n++
	}
	return n
}

func TestKilledReplicaLosesNothing(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, config store.Config) {
		config.Heartbeat, config.HostGrace = heartbeat, heartbeat
		c := startChild(t, config)
		ok(t, c.Process.Kill())
		acknowledged := c.acknowledged()
		_ = c.Wait() // reports the kill

		r := start(t, config)
		lease := receive(t, r.resumed)
		equal(t, lease, next(c.lease))
		replay, err := r.Load(t.Context(), lease)
		ok(t, err)
		if n := int64(len(replay.Entries)); n != replay.Run.LastEntry || n < acknowledged || n > acknowledged+1 {
			t.Errorf("%d entries were acknowledged, %d are counted and %d are there", acknowledged, replay.Run.LastEntry, n)
		}
		equal(t, replay.Run.Takeovers, 1)
		r.commit(store.Commit{Lease: lease, Number: 1, Events: events("no progress")})
		equal(t, r.run(lease.Run).Takeovers, 1)
		r.commit(store.Commit{Lease: lease, Number: 2, Entries: blobs("progress")})
		equal(t, r.run(lease.Run).Takeovers, 0)

		eventually(t, func() bool { return r.waits(lease.Run)[0].Answer != nil })
		equal(t, r.waits(lease.Run)[0].Answer.Cause, store.HostGone)
	})
}

func TestFrozenReplicaIsTakenOver(t *testing.T) {
	t.Parallel()
	config := store.Config{URL: pgtest.Database(t), Heartbeat: heartbeat}
	r, c, db := start(t, config), startChild(t, config), behind(t, config)
	// Catch it while it has its run locked.
	eventually(t, func() bool {
		ok(t, c.Process.Signal(syscall.SIGCONT))
		time.Sleep(time.Millisecond)
		ok(t, c.Process.Signal(syscall.SIGSTOP))
		time.Sleep(50 * time.Millisecond)
		return second(db.Exec(`SELECT 1 FROM runs FOR UPDATE NOWAIT`)) != nil
	})
	equal(t, receive(t, r.resumed), next(c.lease))
	atTakeover := r.run(c.lease.Run)

	ok(t, c.Process.Signal(syscall.SIGCONT))
	if acknowledged := c.acknowledged(); acknowledged > atTakeover.LastEntry {
		t.Errorf("%d entries were acknowledged, and %d are there", acknowledged, atTakeover.LastEntry)
	}
	ok(t, c.Wait())
	equal(t, r.run(c.lease.Run), atTakeover)
}

func TestReplicaTakenForDeadRejoins(t *testing.T) {
	t.Parallel()
	config := store.Config{URL: pgtest.Database(t), Heartbeat: heartbeat}
	r := start(t, config)
	ok(t, r.Register(t.Context(), "billing", "1", []byte("v1"), host("ann")))
	hints := r.watch(store.InboxTopic("any"))
	ok(t, second(behind(t, config).Exec(`DELETE FROM replicas`)))
	receive(t, hints)
	equal(t, r.served(), []string{"v1", "ann"})
}

func TestOutageCostsNoLease(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	config := store.Config{URL: server.Database(t), Heartbeat: 2 * heartbeat}
	a, b := start(t, config), start(t, config)
	leases := []store.Lease{a.waiting(store.Running), b.waiting(store.Running)}
	released := a.waiting(store.Running)
	hints := b.watch(store.InboxTopic("any"))

	ok(t, server.Stop())
	commit := store.Commit{Lease: leases[0], Number: 2, Entries: blobs("entry")}
	is(t, second(a.Commit(t.Context(), commit)), store.ErrUnavailable)
	is(t, third(a.CreateRun(t.Context(), store.NewRun{ID: store.NewID(), Source: source})), store.ErrUnavailable)
	is(t, a.Release(t.Context(), released), store.ErrUnavailable)
	is(t, b.Ping(t.Context()), store.ErrUnavailable)
	is(t, second(store.Open(t.Context(), config)), store.ErrUnavailable)
	time.Sleep(6 * config.Heartbeat)
	ok(t, server.Restart())

	receive(t, hints)
	eventually(t, func() bool { return second(a.Commit(t.Context(), commit)) == nil })
	eventually(t, func() bool { return len(a.resumed)+len(b.resumed) > 0 })
	time.Sleep(7 * config.Heartbeat)
	equal(t, len(a.resumed)+len(b.resumed), 1)
	for _, lease := range leases {
		eventually(t, func() bool { return second(b.Load(t.Context(), lease)) == nil })
	}
}

// A proxy stands before PostgreSQL, and can lose its reply to a commit.
type proxy struct {
	// The next connection to send this is cut when its transaction has been committed.
	cutAfter atomic.Pointer[[]byte]
}

func startProxy(t *testing.T, database string) (*proxy, string) {
	t.Helper()
	u, err := url.Parse(database)
	ok(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ok(t, err)
	p, target := new(proxy), u.Host
	var wg sync.WaitGroup
	t.Cleanup(func() { listener.Close(); wg.Wait() })
	wg.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", target)
			if err != nil {
				client.Close()
				continue
			}
			var marked atomic.Bool
			wg.Go(func() {
				forward(server, client, func(b []byte) bool {
					if mark := p.cutAfter.Load(); mark != nil && bytes.Contains(b, *mark) && p.cutAfter.CompareAndSwap(mark, nil) {
						marked.Store(true)
					}
					return true
				})
			})
			wg.Go(func() {
				forward(client, server, func(b []byte) bool { return !marked.Load() || !bytes.Contains(b, []byte("COMMIT")) })
			})
		}
	})
	u.Host = listener.Addr().String()
	return p, u.String()
}

func forward(to, from net.Conn, pass func([]byte) bool) {
	defer to.Close()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil || !pass(buffer[:n]) || second(to.Write(buffer[:n])) != nil {
			return
		}
	}
}

func TestUnknownOutcome(t *testing.T) {
	t.Parallel()
	p, database := startProxy(t, pgtest.Database(t))
	r := start(t, store.Config{URL: database, Heartbeat: heartbeat})
	mark := []byte("lose the reply")

	p.cutAfter.Store(&mark)
	id := store.NewID()
	is(t, third(r.CreateRun(t.Context(), store.NewRun{ID: id, Source: source, Spec: mark})), store.ErrUnavailable)
	lease := receive(t, r.resumed)
	equal(t, lease, store.Lease{Run: id, Epoch: 2})

	p.cutAfter.Store(&mark)
	commit := store.Commit{Lease: lease, Number: 1, Entries: [][]byte{mark}, Open: []store.Wait{call("1")}, State: store.Parked}
	is(t, second(r.Commit(t.Context(), commit)), store.ErrUnavailable)
	equal(t, r.commit(commit), store.Parked)
	equal(t, r.run(id).LastEntry, 1)

	p.cutAfter.Store(&mark)
	is(t, third(r.Answer(t.Context(), store.Answering{Run: id, ID: "1", Answer: store.Answer{Payload: mark}})), store.ErrUnavailable)
	equal(t, receive(t, r.resumed), store.Lease{Run: id, Epoch: 4})
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	r := start(t, store.Config{Dir: t.TempDir(), MaxBytes: 2 << 20})
	large := make([]byte, 600<<10)
	var filling []string
	for range 2 {
		filling = append(filling, r.create(store.NewRun{Spec: large, First: &store.Commit{State: store.Failed}}).Run)
	}
	leases := make([]store.Lease, 20)
	for i := range leases {
		leases[i] = r.create(store.NewRun{})
	}
	refused := store.NewRun{ID: store.NewID(), Source: named("new"), Spec: append(large, large...)}
	is(t, third(r.CreateRun(t.Context(), refused)), store.ErrUnavailable)
	is(t, second(r.Run(t.Context(), refused.ID)), store.ErrNotFound)

	tooLarge := store.Commit{Lease: leases[10], Number: 1, Entries: [][]byte{large, large}}
	race(t, len(leases), func(i int) error {
		if i != 10 {
			return second(r.Commit(t.Context(), store.Commit{Lease: leases[i], Number: 1, Entries: blobs("small")}))
		}
		if _, err := r.Commit(t.Context(), tooLarge); !errors.Is(err, store.ErrUnavailable) {
			return fmt.Errorf("the large commit: %w", err)
		}
		return nil
	})
	equal(t, r.run(leases[10].Run).LastEntry, 0)

	for _, id := range filling {
		ok(t, r.DeleteRun(t.Context(), id))
	}
	r.commit(tooLarge)
	equal(t, r.run(leases[10].Run).LastEntry, 2)
	r.create(store.NewRun{Source: refused.Source})
	ok(t, second(r.Source(t.Context(), "new")))
}
