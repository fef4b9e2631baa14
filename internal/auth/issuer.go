package auth

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/go-jose/go-jose/v4/jwt"
)

// An issuer is an entry that trusts an OpenID Connect provider.
type issuer struct {
	Name        string   `toml:"name"`
	URL         string   `toml:"url"`
	Audience    string   `toml:"audience"`
	JWKSURL     string   `toml:"jwks_url"`
	CAFile      string   `toml:"ca_file"`
	TokenFile   string   `toml:"token_file"`
	NameClaim   string   `toml:"name_claim"`
	GroupsClaim string   `toml:"groups_claim"`
	Console     *console `toml:"console"`
	Grants      []*grant `toml:"grant"`

	remote *remote
}

// A console is what the issuer knows the daemon's web pages as.
type console struct {
	ClientID         string   `toml:"client_id"`
	ClientSecretFile string   `toml:"client_secret_file"`
	Scopes           []string `toml:"scopes"`
}

// A grant gives rights to the tokens that meet all of its conditions.
type grant struct {
	Subject pattern            `toml:"subject"`
	Group   pattern            `toml:"group"`
	Claims  map[string]pattern `toml:"claims"`
	Rights
}

func (g *grant) prepare() error {
	if !g.Subject.set() && !g.Group.set() && len(g.Claims) == 0 {
		return errors.New(`one of subject, group and claims must be set; subject = "*" admits everyone that the issuer knows`)
	}
	return g.validate()
}

func (c *credentials) addIssuer(i *issuer, dir string) error {
	if err := i.openFiles(dir); err != nil {
		return err
	}
	named, _ := c.issuerNamed(i.Name)
	switch {
	case !label.MatchString(i.Name):
		return errors.New("name must be " + labelRule)
	case i.Name == certificateSource:
		return fmt.Errorf("the name %s is kept for client certificates", i.Name)
	case named != i:
		return fmt.Errorf("another issuer is named %s", i.Name)
	case !secure(i.URL):
		return errors.New("url must be " + secureRule)
	case c.issuerAt(i.URL) != i:
		return errors.New("another issuer has the same url")
	case i.JWKSURL != "" && !secure(i.JWKSURL):
		return errors.New("jwks_url must be " + secureRule)
	case i.Audience == "":
		return errors.New("audience must be set, or a token meant for any other service would do")
	case i.Console != nil && i.Console.ClientID == "":
		return errors.New("console.client_id must be set")
	}
	i.NameClaim, i.GroupsClaim = cmp.Or(i.NameClaim, "sub"), cmp.Or(i.GroupsClaim, "groups")
	return prepareEach("grant", i.Grants, (*grant).prepare)
}

// openFiles checks the issuer's files, whose relative paths are in dir.
func (i *issuer) openFiles(dir string) error {
	files := []*string{&i.CAFile, &i.TokenFile}
	if i.Console != nil {
		files = append(files, &i.Console.ClientSecretFile)
	}
	for _, path := range files {
		if *path == "" {
			continue
		}
		if !filepath.IsAbs(*path) {
			*path = filepath.Join(dir, *path)
		}
		if _, err := readSecret(*path); err != nil {
			return err
		}
	}
	if _, err := readPool(i.CAFile); err != nil {
		return err
	}
	if i.URL != "" || i.TokenFile == "" {
		return nil
	}
	var err error
	i.URL, err = issuerOf(i.TokenFile)
	return err
}

// issuerOf returns who issued the daemon's own token. In Kubernetes that differs by cluster.
func issuerOf(tokenFile string) (string, error) {
	text, err := readSecret(tokenFile)
	if err != nil {
		return "", err
	}
	var claims jwt.Claims
	if token, err := jwt.ParseSigned(text, algorithms); err != nil || token.UnsafeClaimsWithoutVerification(&claims) != nil {
		return "", errors.New("url must be set, since token_file holds no JWT from which to take it")
	}
	return claims.Issuer, nil
}

func (i *issuer) source() source {
	return source{url: i.URL, jwksURL: i.JWKSURL, caFile: i.CAFile, tokenFile: i.TokenFile}
}

func (c *credentials) issuerNamed(name string) (*issuer, error) {
	if n := slices.IndexFunc(c.Issuers, func(i *issuer) bool { return i.Name == name }); n >= 0 {
		return c.Issuers[n], nil
	}
	return nil, errors.New("there is no such issuer")
}

// issuerAt returns nil if no issuer has the URL.
func (c *credentials) issuerAt(url string) *issuer {
	if n := slices.IndexFunc(c.Issuers, func(i *issuer) bool { return i.URL == url }); n >= 0 {
		return c.Issuers[n]
	}
	return nil
}

const secureRule = "an https URL, or an http one on loopback, with no user or password"

// secure reports whether what is fetched from an address can be trusted to come from there.
func secure(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.User != nil {
		return false
	}
	ip, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "https" || u.Scheme == "http" && (ip.IsLoopback() || u.Hostname() == "localhost")
}
