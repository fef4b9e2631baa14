package auth

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/kedid/kedid/internal/identity"
)

// algorithms leaves out "none", and those with a shared secret, for which a public key could be passed off.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

func (c *credentials) checkToken(ctx context.Context, text string) (identity.Identity, error) {
	// Until it is verified, the token is believed only as to whose keys to try.
	var claimed jwt.Claims
	parsed, err := jwt.ParseSigned(text, algorithms)
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&claimed) != nil {
		return identity.Identity{}, errors.New("the token is not a JWT signed with RSA, ECDSA or Ed25519")
	}
	i := c.issuerAt(claimed.Issuer)
	if i == nil {
		return identity.Identity{}, errors.New("the token's issuer is not one that the daemon trusts")
	}
	token, err := i.verify(ctx, text)
	if err != nil {
		return identity.Identity{}, err
	}
	return i.identify(token)
}

// verify words its own errors, since the library's quote the token.
func (i *issuer) verify(ctx context.Context, text string) (*oidc.IDToken, error) {
	keys := &keySet{remote: i.remote}
	config := &oidc.Config{SkipClientIDCheck: true} // It knows of only one audience.
	for _, algorithm := range algorithms {
		config.SupportedSigningAlgs = append(config.SupportedSigningAlgs, string(algorithm))
	}
	token, err := oidc.NewVerifier(i.URL, keys, config).Verify(ctx, text)
	expired, _ := errors.AsType[*oidc.TokenExpiredError](err)
	switch {
	case keys.unreachable:
		return nil, i.unreachable()
	case expired != nil && expired.Expiry.IsZero():
		return nil, errors.New("the token has no expiry")
	case expired != nil:
		return nil, fmt.Errorf("the token expired at %s", stamp(expired.Expiry))
	case err != nil && keys.signed:
		return nil, errors.New("the token is not valid yet, or its claims are malformed")
	case err != nil:
		return nil, fmt.Errorf("the token is not signed by a key of the issuer %s", i.Name)
	case !slices.Contains(token.Audience, i.Audience) && (i.Console == nil || !slices.Contains(token.Audience, i.Console.ClientID)):
		return nil, fmt.Errorf("the token's audience is not %q", i.Audience)
	default:
		return token, nil
	}
}

// unreachable leaves the cause to the log, as it may tell of the operator's network.
func (i *issuer) unreachable() error {
	return fmt.Errorf("%w: the issuer %s cannot be reached", ErrUnavailable, i.Name)
}

// A keySet checks the signature of one token, and keeps what the verifier's error would lose.
type keySet struct {
	remote              *remote
	signed, unreachable bool
}

// VerifySignature implements oidc.KeySet. If no known key fits, the issuer may have a new one.
func (k *keySet) VerifySignature(ctx context.Context, text string) ([]byte, error) {
	payload, err := k.remote.known().VerifySignature(ctx, text)
	if err != nil {
		var keys *oidc.StaticKeySet
		if keys, err = k.remote.refresh(ctx); err != nil {
			k.unreachable = true
			return nil, err
		}
		payload, err = keys.VerifySignature(ctx, text)
	}
	k.signed = err == nil
	return payload, err
}

func (i *issuer) identify(token *oidc.IDToken) (identity.Identity, error) {
	var c claims
	if err := token.Claims(&c); err != nil {
		return identity.Identity{}, errors.New("the token's claims are malformed")
	}
	if verified, said := c["email_verified"]; said && verified != true && verified != "true" {
		delete(c, "email") // Anyone may have typed it.
	}
	names := c.values(i.NameClaim)
	if len(names) != 1 || !isCallerName(names[0]) {
		return identity.Identity{}, fmt.Errorf("the token's %s, which names the caller, is missing, unverified, or not %s", i.NameClaim, callerNameRule)
	}

	who := identity.Identity{Name: i.Name + ":" + names[0], Expires: token.Expiry}
	for _, g := range i.Grants {
		if g.matches(c, i.GroupsClaim) {
			g.giveTo(&who)
		}
	}
	if who.Tenant == "" {
		return identity.Identity{}, fmt.Errorf("the token of %s is valid, but no grant of the daemon's credentials matches it", who.Name)
	}
	return who, nil
}

func (g *grant) matches(c claims, groupsClaim string) bool {
	meets := func(claim string, p pattern) bool { return p.find(c.values(claim)...) != "" }
	for claim, p := range g.Claims {
		if !meets(claim, p) {
			return false
		}
	}
	return (!g.Subject.set() || meets("sub", g.Subject)) && (!g.Group.set() || meets(groupsClaim, g.Group))
}

type claims map[string]any

// values returns a claim, or the items of one that is a list, as text. A name that begins with a
// slash is a JSON Pointer to a claim inside others.
func (c claims) values(name string) []string {
	claim := c[name]
	if strings.HasPrefix(name, "/") {
		claim = map[string]any(c)
		for step := range jsontext.Pointer(name).Tokens() {
			object, _ := claim.(map[string]any)
			claim = object[step]
		}
	}
	items, isList := claim.([]any)
	if !isList {
		items = []any{claim}
	}
	var values []string
	for _, item := range items {
		switch item := item.(type) {
		case string:
			values = append(values, item)
		case bool:
			values = append(values, strconv.FormatBool(item))
		}
	}
	return values
}
