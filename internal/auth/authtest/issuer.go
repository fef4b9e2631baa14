package authtest

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"
)

// What an Issuer knows the daemon and its console as.
const (
	Audience = "kedid"
	ClientID = "kedid-console"
)

// Claims are those of a token.
type Claims = map[string]any

// An Issuer is an OpenID Connect provider on loopback, with discovery, keys and the code flow.
type Issuer struct {
	URL string

	t                  testing.TB
	secret, secretFile string
	settings           string // what else its entry needs

	mu      sync.Mutex
	key     jose.SigningKey
	down    bool
	fetches int
	user    Claims
	codes   map[string]url.Values // the queries for which they were given
}

// NewIssuer starts an issuer that speaks plain HTTP, and serves until the test ends.
func NewIssuer(t testing.TB) *Issuer {
	i, server := newIssuer(t)
	server.Start()
	i.URL = server.URL
	return i
}

// NewPrivateIssuer starts an issuer that is like Kubernetes' API server. It has an authority of its
// own, and answers only a caller with a token.
func NewPrivateIssuer(t testing.TB) *Issuer {
	i, server := newIssuer(t)
	ca := NewCA(t)
	pair, err := tls.LoadX509KeyPair(ca.Server(t))
	must(t, err)
	open := server.Config.Handler
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if header := r.Header.Get("Authorization"); header != "Bearer "+i.secret {
			http.Error(w, "refused: "+header, http.StatusUnauthorized)
			return
		}
		open.ServeHTTP(w, r)
	})
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	i.URL, i.settings = server.URL, fmt.Sprintf("ca_file = %q\ntoken_file = %q\n", ca.File, i.secretFile)
	return i
}

func newIssuer(t testing.TB) (*Issuer, *httptest.Server) {
	i := &Issuer{t: t, secret: rand.Text(), secretFile: filepath.Join(t.TempDir(), "secret"), codes: map[string]url.Values{}}
	Write(t, i.secretFile, i.secret+"\n")
	i.Rotate()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/openid-configuration", i.discovery)
	mux.HandleFunc("GET /keys", i.keys)
	mux.HandleFunc("GET /authorize", i.authorize)
	mux.HandleFunc("POST /token", i.redeem)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		defer i.mu.Unlock()
		if i.down {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return i, server
}

// Entry returns the issuer's entry for a credentials file. Further settings and grants may follow it.
func (i *Issuer) Entry(name string) string {
	return fmt.Sprintf("[[issuer]]\nname = %q\nurl = %q\naudience = %q\n%sconsole = { client_id = %q, client_secret_file = %q }\n",
		name, i.URL, Audience, i.settings, ClientID, i.secretFile)
}

// Token signs a token that is for Audience and lasts an hour, unless the claims say otherwise.
// A claim that is nil is left out.
func (i *Issuer) Token(claims Claims) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.Sign(i.key, claims)
}

// Sign is Token with a key that the issuer need not know.
func (i *Issuer) Sign(key jose.SigningKey, claims Claims) string {
	all := Claims{"iss": i.URL, "aud": Audience, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, v any) bool { return v == nil })
	signer, err := jose.NewSigner(key, nil)
	must(i.t, err)
	token, err := jwt.Signed(signer).Claims(all).Serialize()
	must(i.t, err)
	return token
}

// Rotate replaces the issuer's only key with a new one.
func (i *Issuer) Rotate() { i.Use(jose.SigningKey{Algorithm: jose.ES256, Key: newKey(i.t)}) }

// Use replaces the issuer's only key with the given one, which is a crypto.Signer.
func (i *Issuer) Use(key jose.SigningKey) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.key = key
}

// SetDown sets whether the issuer fails every request.
func (i *Issuer) SetDown(down bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.down = down
}

// Fetches returns how often the keys have been fetched.
func (i *Issuer) Fetches() int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.fetches
}

// SignIn sets whom a browser is taken for, with no questions. Until then every login is refused.
func (i *Issuer) SignIn(user Claims) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.user = user
}

func (i *Issuer) discovery(w http.ResponseWriter, _ *http.Request) {
	reply(w, map[string]string{
		"issuer": i.URL, "jwks_uri": i.URL + "/keys", "authorization_endpoint": i.URL + "/authorize", "token_endpoint": i.URL + "/token",
	})
}

func (i *Issuer) keys(w http.ResponseWriter, _ *http.Request) {
	i.fetches++
	reply(w, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: i.key.Key.(crypto.Signer).Public(), Use: "sig"}}})
}

func (i *Issuer) authorize(w http.ResponseWriter, r *http.Request) {
	asked := r.URL.Query()
	answer := url.Values{"state": {asked.Get("state")}, "iss": {i.URL}}
	if i.user == nil || asked.Get("client_id") != ClientID {
		answer.Set("error", "access_denied")
	} else {
		answer.Set("code", rand.Text())
		i.codes[answer.Get("code")] = asked
	}
	http.Redirect(w, r, asked.Get("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
}

func (i *Issuer) redeem(w http.ResponseWriter, r *http.Request) {
	_, secret, _ := r.BasicAuth()
	asked := i.codes[r.FormValue("code")]
	delete(i.codes, r.FormValue("code"))
	if cmp.Or(secret, r.FormValue("client_secret")) != i.secret || asked.Get("redirect_uri") != r.FormValue("redirect_uri") ||
		asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
		http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
		return
	}
	claims := Claims{"aud": ClientID, "nonce": asked.Get("nonce")}
	maps.Copy(claims, i.user)
	reply(w, map[string]string{"access_token": rand.Text(), "token_type": "Bearer", "id_token": i.Sign(i.key, claims)})
}

func reply(w http.ResponseWriter, v any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(v) // The client has gone.
}
