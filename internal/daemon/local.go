package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"strings"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/kedid/kedid/internal/engine/python/worker"
	"github.com/kedid/kedid/internal/engine/workspace"
	"github.com/kedid/kedid/internal/server"
)

// A Local is a daemon inside this process, for a command that runs a program on its own.
// It has no store, so its runs are ephemeral.
type Local struct {
	// Conn is the only way to reach it.
	Conn *grpc.ClientConn

	stop   context.CancelFunc
	served chan error
}

// StartLocal starts a daemon that the environment configures, for a program in the folder dir.
//
// The program is the user's own, and so has the user's Python and files. With KEDI_SANDBOX=1 it is
// confined as it would be in kedid.
func StartLocal(dir string) (*Local, error) {
	config, err := localConfig(dir)
	if err != nil {
		return nil, err
	}
	// The command reports failures itself. Only a bug of the daemon's is logged as an error.
	d, err := New(config, NewLogger(zap.ErrorLevel))
	if err != nil {
		return nil, err
	}

	pipe, conn, err := newPipe()
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	l := &Local{Conn: conn, stop: stop, served: make(chan error, 1)}
	go func() { l.served <- d.Serve(ctx, pipe) }()
	return l, nil
}

// newPipe returns a listener that only this process can reach, and a connection to it.
func newPipe() (net.Listener, *grpc.ClientConn, error) {
	pipe := bufconn.Listen(64 << 10)
	conn, err := grpc.NewClient("passthrough:///kedid",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return pipe.DialContext(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(server.MaxMessageBytes)),
	)
	return pipe, conn, err
}

// Close cancels what still runs, and returns once the daemon and its Python have stopped.
// It may be called once, and also closes Conn if that is still open.
func (l *Local) Close() error {
	_ = l.Conn.Close() // It fails only if it is closed already.
	l.stop()
	return <-l.served
}

func localConfig(dir string) (Config, error) {
	sandbox, err := Sandboxed()
	if err != nil {
		return Config{}, err
	}
	var python worker.Config // The user's own Python has only the limits that the user sets.
	if sandbox {
		python = worker.Defaults()
		python.Warm = 0
	}
	var args []string
	if strings.TrimSpace(os.Getenv("KEDI_PARALLEL")) == "1" { // The language defines that as on, and not as one.
		args = []string{"--parallel=on"}
	}
	// The reader may be a pager, which waits for a person.
	config, err := parse(args, python, math.MaxInt64)
	if err != nil {
		return Config{}, err
	}
	config.local, config.Drain, config.UnsafePython = true, 0, !sandbox
	if !sandbox {
		if config.ownDir, err = filepath.Abs(dir); err != nil {
			return Config{}, fmt.Errorf("finding the program's folder: %w", err)
		}
	}
	config.user, err = CurrentUser()
	return config, err
}

// Sandboxed reports whether KEDI_SANDBOX asks a [Local] to confine its program.
func Sandboxed() (bool, error) {
	on, err := parseSwitch(os.Getenv("KEDI_SANDBOX"))
	if err != nil {
		return false, fmt.Errorf("KEDI_SANDBOX: %w", err)
	}
	return on, nil
}

// CurrentUser reads from the environment where the user's files are, and how far programs may reach.
func CurrentUser() (workspace.User, error) {
	user := workspace.User{KediHome: os.Getenv("KEDI_HOME")}
	if user.KediHome != "" && !filepath.IsAbs(user.KediHome) {
		return user, errors.New("KEDI_HOME must be an absolute path")
	}
	if home, err := os.UserHomeDir(); err == nil {
		user.Home, user.KediHome = home, cmp.Or(user.KediHome, filepath.Join(home, ".kedi"))
	}
	switch policy := os.Getenv("KEDI_WORKSPACE_POLICY"); policy {
	case "", "strict":
	case "none":
		user.Unconfined = true
	default:
		return user, fmt.Errorf("KEDI_WORKSPACE_POLICY is strict or none, not %q", policy)
	}
	return user, nil
}
