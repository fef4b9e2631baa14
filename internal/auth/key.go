package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/kedid/kedid/internal/identity"
)

// A Key is an API key's entry in the credentials file. Keys of one name in a tenant are one caller,
// which is how a key is replaced without a gap.
type Key struct {
	Name string `toml:"name"`
	Rights
	Hash    string    `toml:"hash"`
	Expires time.Time `toml:"expires,omitempty"`
}

// NewKey makes a key for who. It returns the secret, which is kept nowhere, and the entry.
func NewKey(who identity.Identity) (secret string, key *Key, err error) {
	secret = "kedi_" + rand.Text()
	key = &Key{Name: who.Name, Rights: Rights{who.Tenant, who.Roles, who.Groups}, Hash: hash(secret), Expires: who.Expires}
	if err := key.validate(); err != nil {
		return "", nil, err
	}
	return secret, key, nil
}

// TOML returns the entry as text to append to a credentials file.
func (k *Key) TOML() (string, error) {
	text, err := toml.Marshal(map[string][]*Key{"key": {k}})
	return string(text), err
}

// hash needs no salt and no slowness, because a key is random and too long to guess.
func hash(secret string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(secret))) }

var hashForm = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

func (k *Key) validate() error {
	switch {
	case !isCallerName(k.Name) || strings.Contains(k.Name, ":"):
		return errors.New("name must be " + callerNameRule + ", with no colon")
	case k.Name == identity.Anyone().Name:
		return fmt.Errorf("the name %s is kept for the callers of a daemon that has no credentials", k.Name)
	case !hashForm.MatchString(k.Hash): // It may be the key itself, and so is not quoted.
		return errors.New(`hash must be "sha256:" and 64 hexadecimal digits, as "kedi keys new" prints it`)
	default:
		return k.Rights.validate()
	}
}

func (c *credentials) addKey(k *Key) error {
	k.Hash = strings.ToLower(k.Hash)
	if err := k.validate(); err != nil {
		return err
	}
	if other := c.byHash[k.Hash]; other != nil {
		return fmt.Errorf("it has the same hash as the key %s of the tenant %s", other.Name, other.Tenant)
	}
	c.byHash[k.Hash] = k
	return nil
}

// checkKey may take a time that depends on the hash, which tells nothing of any key.
func (c *credentials) checkKey(secret string) (identity.Identity, error) {
	k := c.byHash[hash(secret)]
	switch {
	case k == nil:
		return identity.Identity{}, errors.New("the API key is not known")
	case !k.Expires.IsZero() && !time.Now().Before(k.Expires):
		return identity.Identity{}, fmt.Errorf("the API key expired at %s", stamp(k.Expires))
	}
	who := identity.Identity{Name: k.Name, Expires: k.Expires}
	k.giveTo(&who)
	return who, nil
}
