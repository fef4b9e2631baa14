// Package auth checks a caller's credentials: an API key, an OIDC token or a client certificate.
// It also holds the daemon's own certificate. Both come from files that may change while it runs.
//
// Each source has its own form of name, so that no two can be mistaken for one another: "ci" is a
// key, "sso:ada" a token from the issuer sso, and "cert:api.shop" a certificate.
package auth

import (
	"context"
	"crypto/tls"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/identity"
)

// maxTokenBytes bounds what is parsed for a caller who is not yet known.
const maxTokenBytes = 32 << 10

// ErrUnavailable is wrapped by an error that is no verdict on the credentials, so that the caller
// may try them again.
var ErrUnavailable = errors.New("the credentials cannot be checked now")

// An Authenticator knows the callers that a credentials file lists. It is safe for concurrent use.
type Authenticator struct {
	path    string
	log     *zap.Logger
	watched *watched
	current atomic.Pointer[credentials]
	changed atomic.Pointer[chan struct{}]
}

// Open reads a credentials file. It does not contact the issuers, which may be down.
func Open(path string, log *zap.Logger) (*Authenticator, error) {
	a := &Authenticator{path: path, log: log}
	a.current.Store(new(credentials))
	a.changed.Store(new(make(chan struct{})))
	var err error
	if a.watched, err = watch("the credentials", a.load, log, path); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *Authenticator) load() error {
	next, err := readCredentials(a.path)
	if err != nil {
		return err
	}
	for _, i := range next.Issuers {
		// An edit elsewhere in the file must not cost an issuer that is down its known keys.
		if old := a.current.Load().issuerAt(i.URL); old != nil && old.remote.source == i.source() {
			i.remote = old.remote
		} else {
			i.remote = &remote{source: i.source(), log: a.log.With(zap.String("issuer", i.URL)), changed: a.announce}
		}
	}
	a.current.Store(next)
	a.announce()
	return nil
}

// Changed returns a channel that is closed when the file or an issuer's keys next change, after
// which Authenticate may answer differently.
func (a *Authenticator) Changed() <-chan struct{} { return *a.changed.Load() }

func (a *Authenticator) announce() { close(*a.changed.Swap(new(make(chan struct{})))) }

// Watch follows the file, and keeps the issuers' keys fresh, until ctx ends.
func (a *Authenticator) Watch(ctx context.Context) {
	var fetches sync.WaitGroup
	defer fetches.Wait()
	every(ctx, pollInterval, func() {
		a.watched.poll()
		for _, i := range a.current.Load().Issuers {
			if i.remote.due() {
				fetches.Go(func() { _, _ = i.remote.refresh(ctx) }) // It logs its failures.
			}
		}
	})
}

// Authenticate returns the identity of a caller with the given bearer token, or if that is empty,
// with the client certificate of the connection, which may be nil. An error may be shown to them.
func (a *Authenticator) Authenticate(ctx context.Context, bearer string, connection *tls.ConnectionState) (identity.Identity, error) {
	c := a.current.Load()
	switch {
	case len(bearer) > maxTokenBytes:
		return identity.Identity{}, errors.New("a token may have at most 32 KiB")
	case strings.Count(bearer, ".") == 2:
		return c.checkToken(ctx, bearer)
	case bearer != "":
		return c.checkKey(bearer)
	case connection != nil && len(connection.VerifiedChains) > 0:
		return c.checkCertificate(connection.VerifiedChains[0][0])
	default:
		return identity.Identity{}, errors.New("no credentials were given: send an API key or a token as \"authorization: Bearer\", or a client certificate")
	}
}

// Bearer returns the token in the value of an Authorization header, or "" if it has none.
func Bearer(header string) string {
	scheme, token, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// A Summary says what a credentials file lists.
type Summary struct {
	Keys, Certificates int
	// Issuers holds their names.
	Issuers []string
	// Tenants holds those to which a caller can belong.
	Tenants map[string]bool
}

// Summary says what the file now lists.
func (a *Authenticator) Summary() Summary {
	c := a.current.Load()
	s := Summary{Keys: len(c.Keys), Certificates: len(c.Certificates), Tenants: map[string]bool{}}
	for _, k := range c.Keys {
		s.Tenants[k.Tenant] = true
	}
	for _, entry := range c.Certificates {
		s.Tenants[entry.Tenant] = true
	}
	for _, i := range c.Issuers {
		s.Issuers = append(s.Issuers, i.Name)
		for _, g := range i.Grants {
			s.Tenants[g.Tenant] = true
		}
	}
	return s
}

// Reach fetches the keys of the named issuer. Its error is for the operator, and not for callers.
func (a *Authenticator) Reach(ctx context.Context, name string) error {
	i, err := a.current.Load().issuerNamed(name)
	if err == nil {
		_, err = i.remote.refresh(ctx)
	}
	return err
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
