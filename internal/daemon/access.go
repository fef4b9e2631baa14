package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/kedid/kedid/internal/auth"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/server"
)

// Access is the flags that say who may call, and how the connection is protected.
type Access struct {
	Credentials string `help:"TOML file of the API keys, OIDC issuers and client certificates that may call. Without it anyone may, on loopback only." placeholder:"FILE"`
	TLSCert     string `name:"tls-cert" help:"The daemon's certificate, followed by its chain, in PEM." placeholder:"FILE"`
	TLSKey      string `name:"tls-key" help:"The private key of --tls-cert, in PEM." placeholder:"FILE"`
	TLSClientCA string `name:"tls-client-ca" help:"The authorities that sign client certificates, in PEM." placeholder:"FILE"`
	Plaintext   bool   `help:"Serve beyond loopback without TLS, because a mesh or a proxy supplies it."`
}

// permit refuses an address at which strangers could call, or could read others' tokens.
func (a *Access) permit(address net.Addr) error {
	switch tcp, isTCP := address.(*net.TCPAddr); {
	case !isTCP || tcp.IP.IsLoopback():
		return nil
	case a.Credentials == "":
		return fmt.Errorf("refusing to listen on %s, where anyone could call: set --credentials (\"kedi keys new\" makes an entry for it) "+
			"with --tls-cert and --tls-key, or use a loopback address such as 127.0.0.1:7450", tcp)
	case a.TLSCert == "" && !a.Plaintext:
		return fmt.Errorf("refusing to listen on %s, where tokens would travel in clear: set --tls-cert and --tls-key, "+
			"or --plaintext if a mesh or a proxy supplies TLS", tcp)
	default:
		return nil
	}
}

// openTLS returns nil if there is to be none.
func (a *Access) openTLS(log *zap.Logger) (*auth.TLS, error) {
	switch {
	case (a.TLSCert == "") != (a.TLSKey == ""):
		return nil, errors.New("--tls-cert and --tls-key must be used together")
	case a.TLSClientCA != "" && (a.TLSCert == "" || a.Credentials == ""):
		return nil, errors.New("--tls-client-ca needs --tls-cert and --tls-key, and --credentials to say what each certificate may do")
	case a.TLSCert == "":
		return nil, nil
	default:
		return auth.OpenTLS(a.TLSCert, a.TLSKey, a.TLSClientCA, log)
	}
}

// openCredentials returns nil if there are none.
func (a *Access) openCredentials(log *zap.Logger) (*auth.Authenticator, error) {
	if a.Credentials == "" {
		return nil, nil
	}
	callers, err := auth.Open(a.Credentials, log)
	if err == nil && a.TLSClientCA == "" && callers.Summary().Certificates > 0 {
		return nil, fmt.Errorf("%s lists client certificates, which need --tls-client-ca", a.Credentials)
	}
	return callers, err
}

// A door is a daemon's Access, opened.
type door struct {
	access Access
	auth   *auth.Authenticator // nil without credentials
	certs  *auth.TLS           // nil without TLS
}

func openDoor(config Config, log *zap.Logger) (d door, err error) {
	if config.local {
		return door{}, nil // Only its own process can reach it.
	}
	d.access = config.Access
	if d.certs, err = d.access.openTLS(log); err != nil {
		return door{}, err
	}
	if d.auth, err = d.access.openCredentials(log); err != nil {
		return door{}, err
	}
	address, err := net.ResolveTCPAddr("tcp", config.Listen)
	if err != nil {
		return door{}, fmt.Errorf("cannot listen on %q: %w", config.Listen, err)
	}
	return d, d.access.permit(address)
}

// guard returns config with the door's part filled in.
func (d *door) guard(config server.Config) server.Config {
	if d.auth != nil {
		config.Authenticate, config.CredentialsChanged = d.authenticate, d.auth.Changed
	}
	if d.certs != nil {
		config.Transport = exceptPipes{d.certs.Credentials()}
	}
	return config
}

// watchAccess reloads the door's files as they change, until ctx ends.
func (d *door) watchAccess(ctx context.Context) {
	var watchers sync.WaitGroup
	if d.auth != nil {
		watchers.Go(func() { d.auth.Watch(ctx) })
	}
	if d.certs != nil {
		watchers.Go(func() { d.certs.Watch(ctx) })
	}
	watchers.Wait()
}

func (d *door) authenticate(ctx context.Context) (identity.Identity, error) {
	var bearer string
	if headers := metadata.ValueFromIncomingContext(ctx, "authorization"); len(headers) > 0 {
		if bearer = auth.Bearer(headers[0]); bearer == "" || len(headers) > 1 {
			return identity.Identity{}, errors.New(`authorization must be given once, as "Bearer" and a key or a token`)
		}
	}
	var connection *tls.ConnectionState
	if caller, ok := peer.FromContext(ctx); ok {
		if info, ok := caller.AuthInfo.(credentials.TLSInfo); ok {
			connection = &info.State
		}
	}
	who, err := d.auth.Authenticate(ctx, bearer, connection)
	if errors.Is(err, auth.ErrUnavailable) {
		err = status.Error(codes.Unavailable, err.Error())
	}
	return who, err
}

// exceptPipes spares the handshake on a connection from this same process, such as the console's.
// Its calls need credentials like any others.
type exceptPipes struct {
	credentials.TransportCredentials
}

func (e exceptPipes) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if conn.LocalAddr().Network() == "bufconn" {
		return insecure.NewCredentials().ServerHandshake(conn)
	}
	return e.TransportCredentials.ServerHandshake(conn)
}

func (e exceptPipes) Clone() credentials.TransportCredentials {
	return exceptPipes{e.TransportCredentials.Clone()}
}

// examineAccess finds nothing in a daemon that is open to anyone on loopback.
func examineAccess(ctx context.Context, config Config, trial bool) (findings []Finding) {
	if address, err := net.ResolveTCPAddr("tcp", config.Listen); err == nil {
		if err := config.permit(address); err != nil {
			findings = append(findings, finding("address", err, "", "Set the flags that the message names."))
		}
	}

	if certs, err := config.openTLS(zap.NewNop()); err != nil {
		findings = append(findings, finding("tls", err, "", "Correct the flag or the file that the message names."))
	} else if certs != nil {
		leaf := certs.Certificate()
		until := leaf.NotAfter.UTC().Format(time.RFC3339)
		if now := time.Now(); now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) {
			err = fmt.Errorf("the certificate is valid only from %s until %s", leaf.NotBefore.UTC().Format(time.RFC3339), until)
		}
		findings = append(findings, finding("tls", err, "valid until "+until, "Renew the certificate in --tls-cert."))
	}

	callers, err := config.openCredentials(zap.NewNop())
	if err != nil {
		return append(findings, finding("credentials", err, "", "Correct the entry that the message names."))
	} else if callers == nil {
		return findings
	}
	listed := callers.Summary()
	if listed.Keys+listed.Certificates+len(listed.Issuers) == 0 {
		err = errors.New("the file lists no one, so every call will be refused")
	}
	detail := fmt.Sprintf("keys: %d, issuers: %d, certificates: %d", listed.Keys, len(listed.Issuers), listed.Certificates)
	findings = append(findings, finding("credentials", err, detail, "Add the entry that `kedi keys new` prints."))
	if trial {
		for _, name := range listed.Issuers {
			findings = append(findings, finding("issuer "+name, callers.Reach(ctx, name), "publishes its keys",
				"Check its url, jwks_url, ca_file and token_file, and that this machine can reach it."))
		}
	}
	return findings
}
