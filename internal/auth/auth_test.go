package auth_test

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/auth"
	"github.com/kedid/kedid/internal/auth/authtest"
	"github.com/kedid/kedid/internal/identity"
)

const rights = "tenant = \"acme\"\nroles = [\"runner\"]\n"

func open(t *testing.T, text string) (*auth.Authenticator, error) {
	t.Helper()
	file := authtest.Keys(t)
	file.Replace(t, text)
	return auth.Open(file.Path, zap.NewNop())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAKeysEntryGivesItsIdentityHoweverItIsSaved(t *testing.T) {
	want := identity.Identity{
		Tenant: "acme", Name: `Zoë "Z" O'Neil`, Roles: []identity.Role{identity.Host, identity.Runner}, Groups: []string{"finance"},
		Expires: time.Date(2200, 1, 2, 3, 4, 5, 0, time.UTC),
	}
	secret, key, err := auth.NewKey(want)
	must(t, err)
	entry, err := key.TOML()
	must(t, err)
	for _, text := range []string{entry, "\ufeff" + strings.ReplaceAll(entry, "\n", " \r\n"), strings.TrimSpace(entry)} {
		a, err := open(t, text)
		must(t, err)
		if got, err := a.Authenticate(t.Context(), secret, nil); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
		if _, err := a.Authenticate(t.Context(), key.Hash, nil); err == nil {
			t.Error("the hash serves as the key")
		}
	}
}

func TestAMistakeInTheFileIsNamed(t *testing.T) {
	key := "[[key]]\nname = \"ci\"\nhash = \"sha256:" + strings.Repeat("0", 64) + "\"\n" + rights
	const issuer = "[[issuer]]\nname = \"sso\"\nurl = \"https://sso.invalid\"\naudience = \"kedid\"\n"
	with := func(text, old, replacement string) string { return strings.Replace(text, old, replacement, 1) }
	for _, c := range []struct{ text, want string }{
		{with(key, "roles", "role"), `unknown key "role"`},
		{with(key, "runner", "root"), "a role is author"},
		{with(key, `["runner"]`, "[]"), "key 1: roles must list"},
		{with(key, "acme", "a/b"), "key 1: tenant must be"},
		{with(key, `"ci"`, `"sso:ada"`), "no colon"},
		{with(key, `"ci"`, `"c\ti"`), "printable"},
		{with(key, "ci", strings.Repeat("é", 191)), "at most 190"},
		{with(key, "ci", strings.Repeat("é", 190)) + key, "key 2: it has the same hash"},
		{with(key, `"ci"`, `"anonymous"`), "is kept"},
		{with(key, "sha256:", "kedi_SECRET"), "hash must be"},
		{key + "expires = \"next year\"\n", "next year"},
		{key + key, "key 2: it has the same hash"},
		{with(issuer, "https", "http"), "url must be an https URL"},
		{with(issuer, `audience = "kedid"`, ""), "audience must be set"},
		{with(issuer, `"sso"`, `"cert"`), "is kept"},
		{issuer + with(issuer, "sso.", "other."), "issuer 2: another issuer is named"},
		{issuer + with(issuer, `"sso"`, `"other"`), "the same url"},
		{issuer + "ca_file = \"missing.pem\"\n", "missing.pem"},
		{issuer + "[[issuer.grant]]\n" + rights, "grant 1: one of subject"},
		{issuer + "[[issuer.grant]]\nsubject = \"\"\n" + rights, "cannot be empty"},
		{issuer + "[[issuer.grant]]\nsubject = \"*\"\n" + with(rights, "runner", "root"), "a role is author"},
		{"[[certificate]]\n" + rights, "exactly one"},
		{"[[certificate]]\ndns = \"a\"\nuri = \"b\"\n" + rights, "exactly one"},
	} {
		if _, err := open(t, c.text); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q gave %v, want %q", c.text, err, c.want)
		}
	}
}

func TestGrantsAddUpWithinOneTenant(t *testing.T) {
	sso := authtest.NewIssuer(t)
	a, err := open(t, sso.Entry("sso")+`name_claim = "email"
grant = [
  { group = "staff", tenant = "acme", roles = ["runner"] },
  { group = "fin-*", tenant = "acme", roles = ["approver"], groups = ["finance"] },
  { group = "rival", tenant = "rival", roles = ["admin"] },
  { subject = "sa:*", claims = { "/kubernetes.io/namespace" = "shop" }, tenant = "shop", roles = ["host"] },
]`)
	must(t, err)
	type claims = authtest.Claims
	in := func(namespace string) claims { return claims{"namespace": namespace} }
	for _, c := range []struct {
		claims claims
		want   string
	}{
		{claims{"groups": "staff"}, "sso:ada@acme acme [runner] []"},
		{claims{"groups": []string{"rival", "fin-eu", "staff"}}, "sso:ada@acme acme [approver runner] [finance]"},
		{claims{"groups": []string{"finance", "staffer"}}, "no grant"},
		{claims{"groups": "staff", "email_verified": false}, "unverified"},
		{claims{"sub": "sa:till", "kubernetes.io": in("shop")}, "sso:ada@acme shop [host] []"},
		{claims{"sub": "sa:till", "kubernetes.io": in("shop2")}, "no grant"},
		{claims{"sub": "till", "kubernetes.io": in("shop")}, "no grant"},
	} {
		c.claims["email"] = "ada@acme"
		who, err := a.Authenticate(t.Context(), sso.Token(c.claims), nil)
		if got := fmt.Sprintln(who.Name, who.Tenant, who.Roles, who.Groups, err); !strings.Contains(got, c.want) {
			t.Errorf("%v gave %s", c.claims, got)
		}
	}
}

func TestALoginIsFinishedOnlyByTheBrowserThatBeganIt(t *testing.T) {
	sso := authtest.NewIssuer(t)
	a, err := open(t, sso.Entry("sso")+"[[issuer.grant]]\ngroup = \"staff\"\n"+rights)
	must(t, err)
	sso.SignIn(authtest.Claims{"sub": "ada", "groups": []string{"staff"}})
	begin := func() (auth.Login, url.Values) {
		login := auth.NewLogin("sso", "http://localhost/back")
		address, err := a.LoginURL(t.Context(), login)
		must(t, err)
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
		must(t, err)
		response, err := http.DefaultTransport.RoundTrip(request) // It follows no redirect.
		must(t, err)
		must(t, response.Body.Close())
		back, err := response.Location()
		must(t, err)
		return login, back.Query()
	}

	login, query := begin()
	token, err := a.Redeem(t.Context(), login, query)
	must(t, err)
	if who, err := a.Authenticate(t.Context(), token, nil); err != nil || who.Name != "sso:ada" || !who.Has(identity.Runner) {
		t.Errorf("got %+v, %v", who, err)
	}
	for want, spoil := range map[string]func(*auth.Login, url.Values){
		"not begun in this browser": func(l *auth.Login, _ url.Values) { l.State = "other" },
		"gave no token":             func(l *auth.Login, _ url.Values) { l.Verifier = "other" },
		"for another login":         func(l *auth.Login, _ url.Values) { l.Nonce = "other" },
		"at another issuer":         func(_ *auth.Login, q url.Values) { q.Set("iss", "other") },
	} {
		login, query := begin()
		spoil(&login, query)
		if _, err := a.Redeem(t.Context(), login, query); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheTokenThatAnIssuerRefusesIsNotRepeated(t *testing.T) {
	token := filepath.Join(t.TempDir(), "token")
	authtest.Write(t, token, "SECRET")
	entry := regexp.MustCompile(`token_file = .*`).ReplaceAllLiteralString(authtest.NewPrivateIssuer(t).Entry("sso"), fmt.Sprintf("token_file = %q", token))
	a, err := open(t, entry)
	must(t, err)
	if err := a.Reach(t.Context(), "sso"); err == nil || !strings.Contains(err.Error(), "401") || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("got %v", err)
	}
}
