package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

// Credentials say who a client is, and whom it trusts. What is left out comes from the environment.
type Credentials struct {
	// Token is an API key or a JWT. TokenFile holds one, and is read before each call. TokenFunc is
	// asked for one before each call, and is asked again later if it fails with codes.Unavailable.
	// At most one may be set. If none is, KEDI_TOKEN or KEDI_TOKEN_FILE applies.
	Token, TokenFile string
	TokenFunc        func(context.Context) (string, error)

	// TLS, or KEDI_TLS, encrypts the connection and trusts the system's authorities. CA and Cert imply it.
	TLS bool
	// CA, or KEDI_CA, is the PEM file of the authorities to trust instead.
	CA string
	// Cert and Key, or KEDI_CERT and KEDI_KEY, are the PEM files of a client certificate. They are
	// read for each connection.
	Cert, Key string
	// Plaintext, or KEDI_PLAINTEXT, lets a token go beyond loopback without TLS, as inside a mesh.
	Plaintext bool
}

// complete fills in from the environment what c leaves out.
func (c *Credentials) complete() error {
	if c.Token == "" && c.TokenFile == "" && c.TokenFunc == nil {
		c.Token, c.TokenFile = os.Getenv("KEDI_TOKEN"), os.Getenv("KEDI_TOKEN_FILE")
	}
	c.CA = cmp.Or(c.CA, os.Getenv("KEDI_CA"))
	c.Cert, c.Key = cmp.Or(c.Cert, os.Getenv("KEDI_CERT")), cmp.Or(c.Key, os.Getenv("KEDI_KEY"))
	c.TLS = c.TLS || c.CA != "" || c.Cert != ""
	switch {
	case c.Token != "" && c.TokenFile != "", c.TokenFunc != nil && c.Token+c.TokenFile != "":
		return errors.New("give only one of a token (KEDI_TOKEN), a token file (KEDI_TOKEN_FILE) and a function")
	case (c.Cert == "") != (c.Key == ""):
		return errors.New("a client certificate (KEDI_CERT) and its private key (KEDI_KEY) go together; an API key belongs in KEDI_TOKEN")
	default:
		return cmp.Or(switchOn(&c.TLS, "KEDI_TLS"), switchOn(&c.Plaintext, "KEDI_PLAINTEXT"))
	}
}

func switchOn(setting *bool, variable string) error {
	switch word := os.Getenv(variable); strings.ToLower(word) {
	case "1", "true", "yes", "on":
		*setting = true
	case "", "0", "false", "no", "off":
	default:
		return fmt.Errorf("%s must be true or false, not %q", variable, word)
	}
	return nil
}

// dialOptions returns the options that carry c to the given addresses.
func (c Credentials) dialOptions(addresses []string) ([]grpc.DialOption, error) {
	if err := c.complete(); err != nil {
		return nil, err
	}
	transport, err := c.transport()
	if err != nil {
		return nil, err
	}
	options := []grpc.DialOption{grpc.WithTransportCredentials(transport)}
	token := c.tokenFunc()
	if token == nil {
		return options, nil
	}
	remote := slices.IndexFunc(addresses, isRemote)
	needsTLS := remote >= 0 && !c.Plaintext
	if needsTLS && !c.TLS {
		return nil, fmt.Errorf("a token would go to %s in clear: set KEDI_TLS or KEDI_CA, or KEDI_PLAINTEXT if a mesh or a proxy supplies TLS", addresses[remote])
	}
	return append(options, grpc.WithPerRPCCredentials(bearer{token, needsTLS})), nil
}

// isRemote reports whether a gRPC target may lead beyond this machine.
func isRemote(target string) bool {
	if strings.HasPrefix(target, "unix:/") {
		return false
	}
	host, _, _ := net.SplitHostPort(strings.TrimPrefix(target, "dns:///"))
	ip, _ := netip.ParseAddr(host)
	return host != "localhost" && !ip.IsLoopback()
}

func (c Credentials) transport() (credentials.TransportCredentials, error) {
	if !c.TLS {
		return insecure.NewCredentials(), nil
	}
	config := new(tls.Config)
	if c.CA != "" {
		text, err := readFile("the CA file", c.CA)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s holds no certificate in PEM", c.CA)
		}
	}
	if c.Cert != "" {
		config.GetClientCertificate = c.certificate
		if _, err := c.certificate(nil); err != nil {
			return nil, err
		}
	}
	return credentials.NewTLS(config), nil
}

func (c Credentials) certificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	cert, err := readFile("the client certificate", c.Cert)
	if err != nil {
		return nil, err
	}
	key, err := readFile("the client certificate's key", c.Key)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", c.Cert, c.Key, err)
	}
	return &pair, nil
}

// tokenFunc returns nil if there is no token.
func (c Credentials) tokenFunc() func(context.Context) (string, error) {
	switch {
	case c.Token != "":
		return func(context.Context) (string, error) { return c.Token, nil }
	case c.TokenFile != "":
		return func(context.Context) (string, error) {
			text, err := readFile("the token file", c.TokenFile)
			return string(text), err
		}
	default:
		return c.TokenFunc
	}
}

// readFile keeps the path out of its error, since a secret is easily put where its file's name belongs.
func readFile(what, path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", what, errors.Unwrap(err))
	}
	return bytes.TrimPrefix(text, []byte("\ufeff")), nil
}

// A bearer sends a fresh token with each call.
type bearer struct {
	token    func(context.Context) (string, error)
	needsTLS bool
}

func (b bearer) RequireTransportSecurity() bool { return b.needsTLS }

func (b bearer) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	token, err := b.token(ctx)
	switch token = strings.TrimSpace(token); {
	case ctx.Err() != nil:
		return nil, status.FromContextError(ctx.Err()).Err()
	case status.Code(err) == codes.Unavailable:
		return nil, err
	case err != nil:
		return nil, status.Error(codes.Unauthenticated, err.Error())
	case token == "" || strings.ContainsFunc(token, func(r rune) bool { return r < '!' || r > '~' }):
		return nil, status.Error(codes.Unauthenticated, "the token is empty, or is not one word of ASCII")
	default:
		return map[string]string{"authorization": "Bearer " + token}, nil
	}
}
