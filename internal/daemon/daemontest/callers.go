package daemontest

import (
	"testing"

	"google.golang.org/grpc"

	"github.com/kedid/kedid/internal/auth/authtest"
	"github.com/kedid/kedid/internal/identity"
)

// A Guarded is a daemon that admits only certain callers. Its Conn has no credentials.
type Guarded struct {
	*Daemon
	// Credentials has the callers' keys, and the file, which the daemon reloads.
	Credentials *authtest.Credentials
}

// StartFor starts a daemon, as Start does, with an API key for each of the callers.
func StartFor(t testing.TB, model Model, callers []identity.Identity, flags ...string) *Guarded {
	t.Helper()
	file := authtest.Keys(t, callers...)
	return &Guarded{Start(t, model, append([]string{file.Flag()}, flags...)...), file}
}

// As returns a connection of a caller, who is NAME or, where tenants share that, TENANT/NAME.
func (g *Guarded) As(t testing.TB, name string) *grpc.ClientConn {
	t.Helper()
	return g.Dial(t, g.Credentials.As(name))
}
