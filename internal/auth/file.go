package auth

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kedid/kedid/internal/adapters/tomlfile"
	"github.com/kedid/kedid/internal/identity"
)

// credentials is one version of the file. It does not change once it is in use.
type credentials struct {
	Keys         []*Key         `toml:"key"`
	Issuers      []*issuer      `toml:"issuer"`
	Certificates []*certificate `toml:"certificate"`

	byHash map[string]*Key
}

var fileKeys = strings.Fields(`key issuer certificate tenant roles groups name hash expires url audience ca_file token_file
	jwks_url name_claim groups_claim console client_id client_secret_file scopes grant subject group claims uri dns common_name`)

func readCredentials(path string) (*credentials, error) {
	c := &credentials{byHash: map[string]*Key{}}
	if err := tomlfile.Read(path, c, fileKeys...); err != nil {
		return nil, err
	}
	err := cmp.Or(
		prepareEach("key", c.Keys, c.addKey),
		prepareEach("issuer", c.Issuers, func(i *issuer) error { return c.addIssuer(i, filepath.Dir(path)) }),
		prepareEach("certificate", c.Certificates, (*certificate).prepare),
	)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// prepareEach stops at the first entry that is refused, and says which it is.
func prepareEach[T any](table string, entries []T, prepare func(T) error) error {
	for n, entry := range entries {
		if err := prepare(entry); err != nil {
			return fmt.Errorf("%s %d: %w", table, n+1, err)
		}
	}
	return nil
}

// Rights are what an entry of the file gives to the callers that it matches.
type Rights struct {
	Tenant string          `toml:"tenant"`
	Roles  []identity.Role `toml:"roles"`
	Groups []string        `toml:"groups,omitempty"`
}

var label = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

const labelRule = "1 to 63 letters, digits, dots, dashes and underscores that begin with a letter or digit"

func (r Rights) validate() error {
	for _, role := range r.Roles { // The decoder takes any string for a type that is one.
		if err := role.UnmarshalText([]byte(role)); err != nil {
			return err
		}
	}
	switch {
	case !label.MatchString(r.Tenant):
		return errors.New("tenant must be " + labelRule)
	case len(r.Roles) == 0:
		return errors.New("roles must list at least one of author, runner, host, approver and admin")
	case slices.Contains(r.Groups, ""):
		return errors.New("a group cannot be empty")
	default:
		return nil
	}
}

// giveTo adds the rights to who, unless who already belongs to another tenant.
func (r Rights) giveTo(who *identity.Identity) {
	if who.Tenant = cmp.Or(who.Tenant, r.Tenant); who.Tenant == r.Tenant {
		who.Roles, who.Groups = union(who.Roles, r.Roles), union(who.Groups, r.Groups)
	}
}

func union[T cmp.Ordered](a, b []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// A pattern is text in which * stands for any text.
type pattern struct{ whole *regexp.Regexp }

// UnmarshalText refuses the empty pattern, which is more likely a template's gap than a wish.
func (p *pattern) UnmarshalText(text []byte) (err error) {
	if len(text) == 0 {
		return errors.New("a condition cannot be empty")
	}
	p.whole, err = regexp.Compile(`^` + strings.ReplaceAll(regexp.QuoteMeta(string(text)), `\*`, `.*`) + `$`)
	return err
}

func (p pattern) set() bool { return p.whole != nil }

// find returns the first of the values that matches, or "".
func (p pattern) find(values ...string) string {
	for _, v := range values {
		if p.set() && v != "" && p.whole.MatchString(v) {
			return v
		}
	}
	return ""
}

// With the length in it, this would take 7 MB to compile whenever a command starts.
var printable = regexp.MustCompile(`^\P{C}+$`)

// isCallerName reports whether a name from outside is fit for records and logs.
func isCallerName(name string) bool {
	return utf8.RuneCountInString(name) <= 190 && printable.MatchString(name)
}

const callerNameRule = "printable text of at most 190 characters"
