package auth

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	grpccredentials "google.golang.org/grpc/credentials"
)

// TLS is the daemon's side of a handshake, from files that may change. It is safe for concurrent use.
type TLS struct {
	certFile, keyFile, clientCAFile string

	watched *watched
	current atomic.Pointer[tls.Config]
}

// OpenTLS reads a certificate and its key. If clientCAFile is not empty, callers are asked for a
// certificate of their own, but need not have one: they may have a token, or be a health check.
func OpenTLS(certFile, keyFile, clientCAFile string, log *zap.Logger) (*TLS, error) {
	t := &TLS{certFile: certFile, keyFile: keyFile, clientCAFile: clientCAFile}
	var err error
	if t.watched, err = watch("the TLS files", t.load, log, certFile, keyFile, clientCAFile); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *TLS) load() error {
	cert, err := readText(t.certFile)
	if err != nil {
		return err
	}
	key, err := readText(t.keyFile)
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return fmt.Errorf("%s and %s: %w", t.certFile, t.keyFile, err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}}
	if config.ClientCAs, err = readPool(t.clientCAFile); err != nil {
		return err
	}
	if config.ClientCAs != nil {
		config.ClientAuth = tls.VerifyClientCertIfGiven
	}
	t.current.Store(config)
	return nil
}

// Watch follows the files until ctx ends. A change reaches the connections that are made after it.
func (t *TLS) Watch(ctx context.Context) { every(ctx, pollInterval, t.watched.poll) }

// Certificate returns the daemon's certificate.
func (t *TLS) Certificate() *x509.Certificate { return t.current.Load().Certificates[0].Leaf }

// Config is for a listener of HTTP.
func (t *TLS) Config() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return t.current.Load(), nil }}
}

// Credentials are for a gRPC server. They close a connection when its client certificate expires,
// since only a new handshake can show the next one.
func (t *TLS) Credentials() grpccredentials.TransportCredentials {
	return expiring{grpccredentials.NewTLS(t.Config())}
}

type expiring struct {
	grpccredentials.TransportCredentials
}

func (e expiring) Clone() grpccredentials.TransportCredentials {
	return expiring{e.TransportCredentials.Clone()}
}

func (e expiring) ServerHandshake(raw net.Conn) (net.Conn, grpccredentials.AuthInfo, error) {
	conn, info, err := e.TransportCredentials.ServerHandshake(raw)
	if shaken, ok := info.(grpccredentials.TLSInfo); ok && len(shaken.State.PeerCertificates) > 0 {
		left := time.Until(shaken.State.PeerCertificates[0].NotAfter)
		conn = &expiringConn{conn, time.AfterFunc(left, func() { _ = raw.Close() })}
	}
	return conn, info, err
}

type expiringConn struct {
	net.Conn
	expiry *time.Timer
}

func (c *expiringConn) Close() error {
	c.expiry.Stop()
	return c.Conn.Close()
}
