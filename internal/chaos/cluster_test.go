//go:build linux

package chaos

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/kedid/kedid/internal/pgtest"
)

const (
	replicas = 3
	// patience bounds each wait for something that must happen. It is no measure of speed.
	patience = 2 * time.Minute
)

// A cluster is three kedid processes, their database and their model.
type cluster struct {
	t        *testing.T
	kedid    string
	flags    []string
	logs     string
	postgres *pgtest.Server
	database string
	model    *model
	replicas [replicas]replica
	proxies  []*proxy
}

// A replica is a place for one process after another.
type replica struct {
	process *exec.Cmd
	exited  chan error
	starts  int
	// address is nil while it has no process that serves.
	address atomic.Pointer[string]
}

func newCluster(t *testing.T, kedid string, flags []string) *cluster {
	c := &cluster{t: t, kedid: kedid, flags: flags, logs: t.ArtifactDir(), postgres: pgtest.Start(t), model: newModel(t)}
	c.database = c.postgres.Database(t)
	t.Cleanup(func() {
		for i := range replicas {
			if c.replicas[i].process != nil {
				c.kill(i)
			}
		}
	})
	for i := range replicas { // They migrate the empty database together.
		c.launch(i)
	}
	for i := range replicas {
		c.awaitServing(i)
	}
	c.auditClaims()
	return c
}

func (c *cluster) log(i int) string {
	return filepath.Join(c.logs, fmt.Sprintf("replica%d-%02d.log", i, c.replicas[i].starts))
}

func (c *cluster) launch(i int) {
	r := &c.replicas[i]
	r.starts++
	log, err := os.Create(c.log(i))
	must(c.t, err)
	defer log.Close()
	process := exec.Command(c.kedid, append([]string{"--listen=127.0.0.1:0", "--database=" + c.database, "--model=openai-chat:scripted"}, c.flags...)...)
	process.Env = []string{"OPENAI_BASE_URL=" + c.model.url(i), "OPENAI_API_KEY=scripted", "GORACE=halt_on_error=1"}
	process.Stderr = log
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(c.t, process.Start())
	exited := make(chan error, 1)
	go func() { exited <- process.Wait() }()
	r.process, r.exited = process, exited
}

var serving = regexp.MustCompile(`serving.*"(127\.0\.0\.1:\d+)"`)

func (c *cluster) awaitServing(i int) {
	c.await("a replica to serve", func() bool {
		log, err := os.ReadFile(c.log(i))
		must(c.t, err)
		match := serving.FindSubmatch(log)
		if match != nil {
			c.replicas[i].address.Store(new(string(match[1])))
		}
		return match != nil
	})
}

// restart replaces a process that has ended, and gives it back its clients.
func (c *cluster) restart(i int) {
	c.launch(i)
	c.awaitServing(i)
	for _, p := range c.proxies {
		if p.home == i {
			p.drop()
		}
	}
}

func (c *cluster) signal(i int, signal syscall.Signal) {
	if err := c.replicas[i].process.Process.Signal(signal); err != nil {
		c.t.Errorf("replica %d is gone: %v\n%s", i, err, c.lastWords(i))
	}
}

// end signals a process, and returns how it exited.
func (c *cluster) end(i int, signal syscall.Signal) error {
	r := &c.replicas[i]
	r.address.Store(nil)
	c.signal(i, signal)
	select {
	case err := <-r.exited:
		r.process = nil
		return err
	case <-time.After(patience):
		c.t.Fatalf("replica %d did not exit when it was %v\n%s", i, signal, c.lastWords(i))
		return nil
	}
}

func (c *cluster) kill(i int) { _ = c.end(i, syscall.SIGKILL) }

func (c *cluster) lastWords(i int) []byte {
	log, _ := os.ReadFile(c.log(i))
	return log[max(0, len(log)-8<<10):]
}

// await fails the test if something does not happen, or if a replica exits by itself meanwhile.
func (c *cluster) await(what string, happened func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); !happened(); time.Sleep(20 * time.Millisecond) {
		for i := range replicas {
			if r := &c.replicas[i]; len(r.exited) > 0 {
				r.process = nil
				c.t.Fatalf("replica %d exited: %v\n%s", i, <-r.exited, c.lastWords(i))
			}
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

func (c *cluster) connect() *pgx.Conn {
	conn, err := pgx.Connect(c.t.Context(), c.database)
	must(c.t, err)
	return conn
}

// auditClaims has the database note each claim. No client can see one whose replica dies before it sends the call.
func (c *cluster) auditClaims() {
	conn := c.connect()
	defer conn.Close(c.t.Context())
	_, err := conn.Exec(c.t.Context(), `
		CREATE TABLE claims (call TEXT, attempt INT, process TEXT);
		CREATE FUNCTION note_claim() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			INSERT INTO claims VALUES (NEW.run || ':' || NEW.request, NEW.attempt, NEW.host);
			RETURN NULL;
		END $$;
		CREATE TRIGGER note_claim AFTER INSERT OR UPDATE OF host ON waits
			FOR EACH ROW WHEN (NEW.host <> '') EXECUTE FUNCTION note_claim()`)
	must(c.t, err)
}

func (c *cluster) claims() map[Attempt][]string {
	conn := c.connect()
	defer conn.Close(c.t.Context())
	var (
		claims  = map[Attempt][]string{}
		attempt Attempt
		process string
	)
	rows, _ := conn.Query(c.t.Context(), `SELECT call, attempt, process FROM claims`)
	_, err := pgx.ForEachRow(rows, []any{&attempt.Call, &attempt.Number, &process}, func() error {
		claims[attempt] = append(claims[attempt], process)
		return nil
	})
	must(c.t, err)
	return claims
}

// A proxy is the way to a replica. While that is down it leads to the next, as a load balancer would.
type proxy struct {
	net.Listener
	home int

	mu    sync.Mutex
	conns []net.Conn
	// deaf severs each connection on which the replica speaks: the client hears no more, and once
	// it has gone, the replica does not learn so for a while.
	deaf atomic.Bool
}

const lingering = 3 * time.Second

func (c *cluster) newProxy(home int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(c.t, err)
	p := &proxy{Listener: listener, home: home}
	c.proxies = append(c.proxies, p)
	c.t.Cleanup(func() { p.Close() })
	go func() {
		for {
			conn, err := p.Accept()
			if err != nil {
				return
			}
			go p.serve(conn, c)
		}
	}()
}

func (p *proxy) serve(near net.Conn, c *cluster) {
	defer near.Close()
	var address *string
	for i := 0; i < replicas && address == nil; i++ {
		address = c.replicas[(p.home+i)%replicas].address.Load()
	}
	if address == nil {
		return
	}
	far, err := net.Dial("tcp", *address)
	if err != nil {
		return
	}
	p.mu.Lock()
	p.conns = append(p.conns, near)
	p.mu.Unlock()
	var severed atomic.Bool
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, near)
		if severed.Load() {
			time.Sleep(lingering)
		}
	}()
	for buffer := make([]byte, 32<<10); err == nil; {
		var n int
		if n, err = far.Read(buffer); p.deaf.Load() {
			severed.Store(true)
		}
		if err == nil && !severed.Load() {
			_, err = near.Write(buffer[:n])
		}
	}
}

// drop breaks all connections.
func (p *proxy) drop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
	p.conns = nil
}
