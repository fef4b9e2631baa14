//go:build unix

// Package pgtest runs a real PostgreSQL for tests, on loopback and in a temporary folder.
package pgtest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// keeper runs the server on orders from its input. That ends however the test binary does, and the
// keeper then cleans up.
const keeper = `
trap '' PIPE
bin=$1 dir=$2
while read -r order port; do
	case $order in
	init) "$bin/initdb" -D data -U kedid -A trust -E UTF8 --locale=C --no-sync ;;
	start) "$bin/pg_ctl" start -D data -w -l log -o "-h 127.0.0.1 -p $port -k '' -F -N 300" ;;
	stop) "$bin/pg_ctl" stop -D data -w -m immediate ;;
	esac >>log 2>&1 </dev/null
	echo $?
done
"$bin/pg_ctl" stop -D data -w -m immediate >/dev/null 2>&1
cd / && rm -rf "$dir"
`

// A Server is a PostgreSQL server. It does not sync its files, so its commits survive its own
// crash but not the machine's.
type Server struct {
	dir       string
	port      int
	databases atomic.Int64

	mu      sync.Mutex
	keeper  *exec.Cmd
	orders  io.WriteCloser
	replies *bufio.Scanner
}

var shared = sync.OnceValues(New)

// Database returns the URL of a new, empty database, on a server that lasts as long as the test binary.
func Database(t testing.TB) string {
	t.Helper()
	s, err := shared()
	require(t, err)
	return s.Database(t)
}

// Start returns a server of the test's own, which it may Stop and Restart.
func Start(t testing.TB) *Server {
	t.Helper()
	s, err := New()
	require(t, err)
	t.Cleanup(s.Close)
	return s
}

func require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrNotInstalled) && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// New starts a server, which lasts until Close or the end of the process.
func New() (*Server, error) {
	bin, err := findBinaries()
	if err != nil {
		return nil, err
	}
	s := new(Server)
	if s.dir, err = os.MkdirTemp("", "kedid-postgres-"); err != nil {
		return nil, err
	}
	if err := s.startKeeper(bin); err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	if err = s.order("init"); err == nil {
		if s.port, err = freePort(); err == nil {
			err = s.order("start")
		}
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) startKeeper(bin string) (err error) {
	s.keeper = exec.Command("/bin/sh", "-c", keeper, "pgtest", bin, s.dir)
	s.keeper.Dir = s.dir
	s.keeper.Env = []string{"PATH=/usr/bin:/bin", "LC_ALL=C"}
	// In a group of its own, it outlives a signal to the test's.
	s.keeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() == 0 {
		if s.keeper.SysProcAttr.Credential, err = giveToNobody(s.dir); err != nil {
			return fmt.Errorf("PostgreSQL does not run as root: %w", err)
		}
	}
	if s.orders, err = s.keeper.StdinPipe(); err != nil {
		return err
	}
	replies, err := s.keeper.StdoutPipe()
	if err != nil {
		return err
	}
	s.replies = bufio.NewScanner(replies)
	return s.keeper.Start()
}

func giveToNobody(dir string) (*syscall.Credential, error) {
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return nil, err
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, os.Chown(dir, uid, gid)
}

func freePort() (int, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return l.Addr().(*net.TCPAddr).Port, l.Close()
}

func (s *Server) order(order string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := fmt.Fprintln(s.orders, order, s.port); err != nil {
		return err
	}
	if s.replies.Scan() && s.replies.Text() == "0" {
		return nil
	}
	log, err := os.ReadFile(filepath.Join(s.dir, "log"))
	return errors.Join(fmt.Errorf("PostgreSQL did not %s:\n%s", order, log), err)
}

// Database returns the URL of a new, empty database.
func (s *Server) Database(t testing.TB) string {
	t.Helper()
	url, err := s.NewDatabase(t.Context())
	require(t, err)
	return url
}

// NewDatabase is Database for callers that are not tests.
func (s *Server) NewDatabase(ctx context.Context) (string, error) {
	url := fmt.Sprintf("postgres://kedid@127.0.0.1:%d/%%s?sslmode=disable", s.port)
	conn, err := pgx.Connect(ctx, fmt.Sprintf(url, "postgres"))
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	name := fmt.Sprint("test", s.databases.Add(1))
	_, err = conn.Exec(ctx, "CREATE DATABASE "+name)
	return fmt.Sprintf(url, name), err
}

// Stop ends the server as a crash would.
func (s *Server) Stop() error { return s.order("stop") }

// Restart starts the server on its port again, after stopping it if it runs, and waits until it serves.
func (s *Server) Restart() error {
	_ = s.Stop() // fails if it is stopped already
	return s.order("start")
}

// Close stops the server and removes its files.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.orders.Close()
	_ = s.keeper.Wait() // nothing more could be done about what it left
}
