package daemon_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/auth/authtest"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/modeltest"
)

const (
	approverRights = "tenant = \"acme\"\nroles = [\"approver\"]\n"
	anySubject     = "[[issuer.grant]]\nsubject = \"*\"\n" + approverRights
)

func approverNamed(name string) identity.Identity {
	return identity.Identity{Tenant: "acme", Name: name, Roles: []identity.Role{identity.Approver}}
}

// knock connects anew, and returns whom the daemon takes the caller for, or else why it refuses them.
// It learns the name by making a call that only an admin may.
func knock(t *testing.T, d *daemontest.Daemon, as client.Credentials) (codes.Code, string) {
	t.Helper()
	c, err := as.Dial(d.Addr)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	s := status.Convert(c.DeleteRun(t.Context(), "none"))
	if _, rest, known := strings.Cut(s.Message(), "the role admin, which "); known {
		return codes.OK, strings.Fields(rest)[0]
	}
	return s.Code(), s.Message()
}

func wantKnock(t *testing.T, d *daemontest.Daemon, as client.Credentials, want codes.Code, text string) {
	t.Helper()
	if code, said := knock(t, d, as); code != want || !strings.Contains(said, text) {
		t.Errorf("got %v %q, want %v %q", code, said, want, text)
	}
}

func awaitAdmission(t *testing.T, d *daemontest.Daemon, as client.Credentials) {
	t.Helper()
	awaitThat(t, "a call is admitted", func() bool { code, _ := knock(t, d, as); return code == codes.OK })
}

func awaitThat(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// wantUnsaid looks for each part of a secret in the daemon's log, and in whatever else was said.
func wantUnsaid(t *testing.T, d *daemontest.Daemon, secret string, said ...string) {
	t.Helper()
	for _, entry := range d.Log.All() {
		said = append(said, fmt.Sprint(entry.Message, entry.ContextMap()))
	}
	for part := range strings.SplitSeq(secret, ".") {
		for _, text := range said {
			if len(part) > 8 && strings.Contains(text, part) {
				t.Errorf("a credential is in %q", text)
			}
		}
	}
}

// openReview returns once the daemon has admitted a stream. The function waits for what ends that.
func openReview(t *testing.T, conn *grpc.ClientConn) (end func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	stream, err := kediv1.NewApprovalServiceClient(conn).Review(ctx)
	if err == nil {
		_ = stream.Send(&kediv1.ReviewRequest{Kind: &kediv1.ReviewRequest_Start{Start: &kediv1.ReviewStart{}}})
		_, err = stream.Recv()
	}
	if err != nil {
		t.Fatal(err)
	}
	return func() error { _, err := stream.Recv(); return err }
}

func wantExpired(t *testing.T, err error) {
	t.Helper()
	if s := status.Convert(err); s.Code() != codes.Unauthenticated || !strings.Contains(fmt.Sprint(s.Details()), "CREDENTIALS_EXPIRED") {
		t.Errorf("the stream ended with %v", err)
	}
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestOnlyASoundTokenIsAdmitted(t *testing.T) {
	t.Parallel()
	sso, stranger, file := authtest.NewPrivateIssuer(t), authtest.NewIssuer(t), authtest.Keys(t)
	file.Append(t, sso.Entry("sso")+"[[issuer.grant]]\nsubject = \"ada*\"\n"+approverRights)
	d := daemontest.Start(t, modeltest.New(t), file.Flag(), "--log-level=debug")

	type claims = authtest.Claims
	ada, hour := claims{"sub": "ada"}, int64(3600)
	good, now := sso.Token(ada), time.Now().Unix()
	parts := strings.Split(good, ".")
	otherClaims := strings.Split(sso.Token(claims{"sub": "adam"}), ".")[1]
	none := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`))
	wantKnock(t, d, client.Credentials{Token: good}, codes.OK, "sso:ada")
	wantKnock(t, d, client.Credentials{}, codes.Unauthenticated, "no credentials were given")

	for _, c := range []struct{ name, token, want string }{
		{"expired", sso.Token(claims{"sub": "ada", "exp": now - 1}), "expired at"},
		{"endless", sso.Token(claims{"sub": "ada", "exp": nil}), "no expiry"},
		{"early", sso.Token(claims{"sub": "ada", "nbf": now + hour}), "not valid yet"},
		{"unsigned", none + "." + parts[1] + ".", "not a JWT signed"},
		{"shared secret", sso.Sign(jose.SigningKey{Algorithm: jose.HS256, Key: make([]byte, 32)}, ada), "not a JWT signed"},
		{"wrong key", stranger.Token(claims{"sub": "ada", "iss": sso.URL}), "not signed by a key of the issuer sso"},
		{"altered", parts[0] + "." + otherClaims + "." + parts[2], "not signed by a key"},
		{"wrong issuer", stranger.Token(ada), "issuer is not one"},
		{"wrong audience", sso.Token(claims{"sub": "ada", "aud": []string{"vault"}}), "audience"},
		{"no audience", sso.Token(claims{"sub": "ada", "aud": nil}), "audience"},
		{"no grant", sso.Token(claims{"sub": "bob"}), "no grant"},
		{"forged log line", sso.Token(claims{"sub": "ada\nadmin"}), "printable"},
		{"unknown key", "kedi_THISKEYWASNEVERMADE", "not known"},
		{"huge", strings.Repeat("x", 33<<10), "at most 32 KiB"},
	} {
		code, said := knock(t, d, client.Credentials{Token: c.token})
		if code != codes.Unauthenticated || !strings.Contains(said, c.want) {
			t.Errorf("%s: got %v %q, want %q", c.name, code, said, c.want)
		}
		wantUnsaid(t, d, c.token, said)
	}
	wantUnsaid(t, d, good)
	if stranger.Fetches() > 0 {
		t.Error("a token led the daemon to an issuer that it does not list")
	}
}

func TestAnIssuerThatIsDownOrChangesItsKey(t *testing.T) {
	t.Parallel()
	sso, file := authtest.NewIssuer(t), authtest.Keys(t)
	file.Append(t, sso.Entry("sso")+anySubject)
	sso.SetDown(true)
	d := daemontest.Start(t, modeltest.New(t), file.Flag())
	old := client.Credentials{Token: sso.Token(authtest.Claims{"sub": "ada"})}
	wantKnock(t, d, old, codes.Unavailable, "sso cannot be reached")
	sso.SetDown(false)
	awaitAdmission(t, d, old)
	sso.SetDown(true)
	wantKnock(t, d, old, codes.OK, "sso:ada")

	end := openReview(t, d.Dial(t, authtest.Bearer(old.Token)))
	sso.SetDown(false)
	sso.Rotate()
	awaitAdmission(t, d, client.Credentials{Token: sso.Token(authtest.Claims{"sub": "bob"})})
	wantKnock(t, d, old, codes.Unauthenticated, "not signed")
	wantExpired(t, end())
}

func TestRevokingAKeyEndsItsStreamsAlone(t *testing.T) {
	t.Parallel()
	lapsed := approverNamed("eve")
	lapsed.Expires = time.Now().Add(-time.Minute)
	d := daemontest.StartFor(t, modeltest.New(t), []identity.Identity{approverNamed("ada"), approverNamed("bob"), approverNamed("cy"), lapsed})
	as := func(name string) client.Credentials { return client.Credentials{Token: d.Credentials.Key(name)} }
	wantKnock(t, d.Daemon, as("eve"), codes.Unauthenticated, "expired at")
	adas, bobs, cys := openReview(t, d.As(t, "ada")), openReview(t, d.As(t, "bob")), openReview(t, d.As(t, "cy"))
	text := contentOf(t, d.Credentials.Path)
	entries := strings.Split(text, "[[key]]")

	// A file that is spoilt, here by a key in the place of its hash, changes nothing.
	d.Credentials.Replace(t, fmt.Sprintf("[[key]]\nname = \"ada\"\nhash = %q\n%s", as("ada").Token, approverRights))
	awaitThat(t, "the daemon warns", func() bool { return d.Log.FilterMessageSnippet("cannot reload").Len() > 0 })
	wantKnock(t, d.Daemon, as("ada"), codes.OK, "ada")

	d.Credentials.Replace(t, "[[key]]"+entries[2]+"[[key]]"+strings.Replace(entries[3], "approver", "author", 1))
	wantExpired(t, adas())
	wantExpired(t, cys())
	wantKnock(t, d.Daemon, as("ada"), codes.Unauthenticated, "not known")
	wantKnock(t, d.Daemon, as("bob"), codes.OK, "bob")

	d.Stop()
	if err := bobs(); status.Code(err) != codes.Unavailable {
		t.Errorf("a stream whose key stayed should have lasted until the daemon stopped: %v", err)
	}
	for _, name := range []string{"ada", "bob", "cy", "eve"} {
		wantUnsaid(t, d.Daemon, as(name).Token, text)
	}
}

func TestTheDaemonsCertificateReloads(t *testing.T) {
	t.Parallel()
	old, next := authtest.NewCA(t), authtest.NewCA(t)
	cert, key := old.Server(t)
	d := daemontest.StartFor(t, modeltest.New(t), []identity.Identity{approverNamed("ada")}, "--tls-cert="+cert, "--tls-key="+key)
	trusting := func(ca string) client.Credentials { return client.Credentials{Token: d.Credentials.Key("ada"), CA: ca} }
	wantKnock(t, d.Daemon, trusting(old.File), codes.OK, "ada")
	wantKnock(t, d.Daemon, trusting(next.File), codes.Unavailable, "unknown authority")
	wantKnock(t, d.Daemon, trusting(""), codes.Unavailable, "")
	probe := grpc_health_v1.NewHealthClient(d.Dial(t, grpc.WithTransportCredentials(credentials.NewTLS(&tls.Config{RootCAs: old.Pool}))))
	if _, err := probe.Check(t.Context(), nil); err != nil {
		t.Fatal(err)
	}

	nextCert, nextKey := next.Server(t)
	authtest.Write(t, cert, contentOf(t, nextCert))
	awaitThat(t, "the daemon warns", func() bool { return d.Log.FilterMessageSnippet("cannot reload").Len() > 0 })
	wantKnock(t, d.Daemon, trusting(old.File), codes.OK, "ada") // The new certificate has no key yet.
	authtest.Write(t, key, "\ufeff"+strings.ReplaceAll(contentOf(t, nextKey), "\n", "\r\n"))
	awaitAdmission(t, d.Daemon, trusting(next.File))
	wantKnock(t, d.Daemon, trusting(old.File), codes.Unavailable, "unknown authority")
	if _, err := probe.Check(t.Context(), nil); err != nil {
		t.Errorf("a connection from before the change: %v", err)
	}
}

func TestClientCertificates(t *testing.T) {
	t.Parallel()
	ca, clients, stranger := authtest.NewCA(t), authtest.NewCA(t), authtest.NewCA(t)
	file := authtest.Keys(t, approverNamed("ada"))
	for _, name := range []string{`uri = "spiffe://shop/*"`, `dns = "*.shop"`, `common_name = "till"`} {
		file.Append(t, "[[certificate]]\n"+name+"\n"+approverRights)
	}
	cert, key := ca.Server(t)
	d := daemontest.Start(t, modeltest.New(t), file.Flag(), "--tls-cert="+cert, "--tls-key="+key, "--tls-client-ca="+clients.File)
	issued := func(by *authtest.CA, template x509.Certificate) client.Credentials {
		cert, key := by.Issue(t, &template)
		return client.Credentials{CA: ca.File, Cert: cert, Key: key}
	}
	till := x509.Certificate{Subject: pkix.Name{CommonName: "till"}}
	lapsed := x509.Certificate{Subject: till.Subject, NotAfter: time.Now().Add(-time.Minute)}

	wantKnock(t, d, issued(clients, till), codes.OK, "cert:till")
	wantKnock(t, d, issued(clients, x509.Certificate{DNSNames: []string{"other", "api.shop"}}), codes.OK, "cert:api.shop")
	wantKnock(t, d, issued(clients, x509.Certificate{URIs: []*url.URL{{Scheme: "spiffe", Host: "shop", Path: "/api"}}}), codes.OK, "cert:spiffe://shop/api")
	wantKnock(t, d, issued(clients, x509.Certificate{DNSNames: []string{"api.shop.example"}}), codes.Unauthenticated, "no entry")
	wantKnock(t, d, issued(stranger, till), codes.Unavailable, "")
	wantKnock(t, d, issued(clients, lapsed), codes.Unavailable, "")
	wantKnock(t, d, client.Credentials{CA: ca.File}, codes.Unauthenticated, "no credentials")

	// A token is the caller's word for who they are, and a certificate does not make up for a bad one.
	both := issued(clients, till)
	both.Token = file.Key("ada")
	wantKnock(t, d, both, codes.OK, "ada")
	both.Token = "kedi_WRONG"
	wantKnock(t, d, both, codes.Unauthenticated, "not known")

	authtest.Write(t, clients.File, contentOf(t, stranger.File))
	awaitAdmission(t, d, issued(stranger, till))
	wantKnock(t, d, issued(clients, till), codes.Unavailable, "")
}
