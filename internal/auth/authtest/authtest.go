// Package authtest makes credentials for tests: API keys, certificates, and an OIDC issuer on loopback.
//
//	file := authtest.Keys(t, identity.Identity{Tenant: "acme", Name: "ada", Roles: []identity.Role{identity.Admin}})
//	d := daemontest.Start(t, model, file.Flag())
//	runs := kediv1.NewRunServiceClient(d.Dial(t, file.As("ada")))
package authtest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/kedid/kedid/internal/auth"
	"github.com/kedid/kedid/internal/identity"
)

// Credentials are a credentials file, and the keys that it lists.
type Credentials struct {
	Path string
	text string
	keys map[string]string
}

// Keys writes a credentials file with an API key for each caller.
func Keys(t testing.TB, callers ...identity.Identity) *Credentials {
	t.Helper()
	c := &Credentials{Path: filepath.Join(t.TempDir(), "credentials.toml"), keys: map[string]string{}}
	var text strings.Builder
	for _, who := range callers {
		secret, key, err := auth.NewKey(who)
		must(t, err)
		entry, err := key.TOML()
		must(t, err)
		text.WriteString(entry)
		c.keys[who.Name], c.keys[who.Tenant+"/"+who.Name] = secret, secret
	}
	c.Replace(t, text.String())
	return c
}

// Flag is the daemon's flag that names the file.
func (c *Credentials) Flag() string { return "--credentials=" + c.Path }

// Key returns the key of a caller, who is NAME or, where tenants share that, TENANT/NAME.
func (c *Credentials) Key(name string) string {
	key, ok := c.keys[name]
	if !ok {
		panic("authtest: no key was made for " + name)
	}
	return key
}

// As makes a connection's calls with the key of a caller.
func (c *Credentials) As(name string) grpc.DialOption { return Bearer(c.Key(name)) }

// Append adds TOML to the file.
func (c *Credentials) Append(t testing.TB, text string) {
	t.Helper()
	c.Replace(t, c.text+"\n"+text)
}

// Replace makes text the whole file.
func (c *Credentials) Replace(t testing.TB, text string) {
	t.Helper()
	c.text = text
	Write(t, c.Path, text)
}

// Write replaces a file in one step.
func Write(t testing.TB, path, text string) {
	t.Helper()
	must(t, os.WriteFile(path+".new", []byte(text), 0o600))
	must(t, os.Rename(path+".new", path))
}

// Bearer makes a connection's calls with a key or a token, even without TLS.
func Bearer(token string) grpc.DialOption { return grpc.WithPerRPCCredentials(bearer(token)) }

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
