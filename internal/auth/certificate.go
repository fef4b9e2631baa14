package auth

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kedid/kedid/internal/identity"
)

// certificateSource begins the name of every caller who is known by a certificate.
const certificateSource = "cert"

// A certificate is an entry that gives rights to the client certificates that have a certain name.
type certificate struct {
	URI        pattern `toml:"uri"`
	DNS        pattern `toml:"dns"`
	CommonName pattern `toml:"common_name"`
	Rights
}

func (c *certificate) prepare() error {
	if len(slices.DeleteFunc([]pattern{c.URI, c.DNS, c.CommonName}, pattern.set)) != 2 {
		return errors.New("exactly one of uri, dns and common_name must be set")
	}
	return c.validate()
}

// find returns the name of leaf that the entry matches, or "".
func (c *certificate) find(leaf *x509.Certificate) string {
	var uris []string
	for _, uri := range leaf.URIs {
		uris = append(uris, uri.String())
	}
	return cmp.Or(c.URI.find(uris...), c.DNS.find(leaf.DNSNames...), c.CommonName.find(leaf.Subject.CommonName))
}

// checkCertificate takes a certificate that a handshake has verified.
func (c *credentials) checkCertificate(leaf *x509.Certificate) (identity.Identity, error) {
	if !time.Now().Before(leaf.NotAfter) {
		// It was good at the handshake. The caller may well have another for its next connection.
		return identity.Identity{}, fmt.Errorf("%w: the client certificate expired at %s; connect again", ErrUnavailable, stamp(leaf.NotAfter))
	}
	who := identity.Identity{Expires: leaf.NotAfter}
	for _, entry := range c.Certificates {
		if name := entry.find(leaf); isCallerName(name) {
			who.Name = cmp.Or(who.Name, certificateSource+":"+name)
			entry.giveTo(&who)
		}
	}
	if who.Tenant == "" {
		return identity.Identity{}, errors.New("the client certificate is valid, but no entry of the daemon's credentials matches it")
	}
	return who, nil
}
