package client_test

import (
	"context"
	"crypto/x509"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/internal/auth/authtest"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/modeltest"
)

const adminRights = "tenant = \"acme\"\nroles = [\"admin\"]\n"

// connectAs also returns a channel on which the client says why it reconnects.
func connectAs(t *testing.T, as client.Credentials, address string) (*client.Client, <-chan error) {
	t.Helper()
	c, err := as.Dial(address)
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	causes := make(chan error, 100)
	c.OnDisconnect = func(cause error) { causes <- cause }
	return c, causes
}

func TestStreamsOutliveTheirTokens(t *testing.T) {
	t.Parallel()
	sso, file := authtest.NewIssuer(t), authtest.Keys(t)
	file.Append(t, sso.Entry("sso")+"[[issuer.grant]]\nsubject = \"*\"\n"+adminRights)
	d := daemontest.Start(t, modeltest.New(t, pay(5), done("paid 5")), file.Flag())
	as := func(name string) (*client.Client, <-chan error) {
		return connectAs(t, client.Credentials{TokenFunc: func(context.Context) (string, error) {
			return sso.Token(authtest.Claims{"sub": name, "exp": time.Now().Add(5 * time.Second).Unix()}), nil
		}}, d.Addr)
	}
	runner, runnerCut := as("runner")
	hosting, hostCut := as("host")
	reviewer, reviewerCut := as("reviewer")

	// Each is cut while it is in the middle of something.
	var calls, questions atomic.Int32
	drain, drained := host(t, hosting, counted(&calls, func() {
		for len(hostCut) > 0 {
			<-hostCut
		}
		wantFailure(t, <-hostCut, "CREDENTIALS_EXPIRED", "")
	}))
	ctx, stop := context.WithCancel(t.Context())
	reviewing := background(func() error {
		return reviewer.Review(ctx, client.Reviewer{Approver: func(context.Context, *client.ApprovalRequest) (client.Decision, error) {
			questions.Add(1)
			wantFailure(t, <-reviewerCut, "CREDENTIALS_EXPIRED", "")
			wantFailure(t, <-runnerCut, "CREDENTIALS_EXPIRED", "")
			return client.Allow(), nil
		}})
	})
	input := reviewed
	input.Observer = inOrder(t)
	must(t, runner.Run(t.Context(), hosted, input, nil))
	if calls.Load() != 1 || questions.Load() != 1 {
		t.Errorf("the tool ran %d times, after %d questions", calls.Load(), questions.Load())
	}
	stop()
	drain()
	must(t, errors.Join(<-reviewing, <-drained))
}

func TestAHostOutlivesItsCertificate(t *testing.T) {
	t.Parallel()
	ca, file := authtest.NewCA(t), authtest.Keys(t)
	file.Append(t, "[[certificate]]\ndns = \"till\"\n"+adminRights)
	cert, key := ca.Server(t)
	d := daemontest.Start(t, modeltest.New(t, pay(5), done("paid 5")), file.Flag(), "--tls-cert="+cert, "--tls-key="+key, "--tls-client-ca="+ca.File)

	as := client.Credentials{CA: ca.File}
	nextCert, nextKey := ca.Issue(t, &x509.Certificate{DNSNames: []string{"till"}})
	as.Cert, as.Key = ca.Issue(t, &x509.Certificate{DNSNames: []string{"till"}, NotAfter: time.Now().Add(3 * time.Second)})
	c, _ := connectAs(t, as, d.Addr)
	renewed := make(chan error, 1)
	renew := sync.OnceFunc(func() { renewed <- errors.Join(os.Rename(nextCert, as.Cert), os.Rename(nextKey, as.Key)) })
	c.OnDisconnect = func(error) { renew() }
	drain, drained := host(t, c, receipt)
	must(t, <-renewed)
	runner, _ := connectAs(t, as, d.Addr)
	must(t, runner.Run(t.Context(), hosted, allowed, nil))
	drain()
	must(t, <-drained)
}

func TestAKeyIsReplacedAndThenRevoked(t *testing.T) {
	t.Parallel()
	till := []identity.Identity{{Tenant: "acme", Name: "till", Roles: []identity.Role{identity.Admin}}}
	d, next := daemontest.StartFor(t, modeltest.New(t, pay(5), done("paid 5")), till), authtest.Keys(t, till...)
	path := filepath.Join(t.TempDir(), "token")
	authtest.Write(t, path, "\ufeff"+d.Credentials.Key("till")+"\r\n")
	c, cut := connectAs(t, client.Credentials{TokenFile: path}, d.Addr)
	_, ended := host(t, c, receipt)

	authtest.Write(t, path, next.Key("till"))
	must(t, os.Rename(next.Path, d.Credentials.Path))
	wantFailure(t, <-cut, "CREDENTIALS_EXPIRED", "")
	must(t, c.Run(t.Context(), hosted, allowed, nil))

	d.Credentials.Replace(t, "")
	wantFailure(t, <-ended, "UNAUTHENTICATED", "not known")
}

func TestAWrongTokenIsNotTriedAgain(t *testing.T) {
	d := daemontest.StartFor(t, modeltest.New(t), nil)
	for token, want := range map[string]string{"kedi_WRONG": "not known", "two words": "not one word", "": "empty"} {
		asked := 0
		c, _ := connectAs(t, client.Credentials{TokenFunc: func(context.Context) (string, error) { asked++; return token, nil }}, d.Addr)
		_, started := c.Start(t.Context(), hosted, allowed)
		errs := []error{
			started,
			c.Run(t.Context(), hosted, allowed, nil),
			c.Host(t.Context(), &client.Toolset{Name: "till", Tools: []*client.Tool{{Name: "pay", Body: receipt}}}),
			c.Review(t.Context(), client.Reviewer{Approver: client.AwaitReviewer}),
		}
		for _, err := range errs {
			wantFailure(t, err, "UNAUTHENTICATED", want)
		}
		if asked != len(errs) {
			t.Errorf("%d calls asked %d times for %q", len(errs), asked, token)
		}
	}
}

// Dial does not connect, so no address here is ever contacted.
func TestWhatDialRefuses(t *testing.T) {
	const secret, remote = "kedi_SECRET", "kedid.invalid:7450"
	for _, c := range []struct{ env, want string }{
		{"TOKEN=" + secret, ""},
		{"TOKEN=" + secret + " SERVER=localhost:1,[::1]:1,127.0.0.2:1", ""},
		{"TOKEN=" + secret + " SERVER=dns:///localhost:1", ""},
		{"SERVER=" + remote, ""},
		{"TOKEN=" + secret + " SERVER=" + remote, "in clear"},
		{"TOKEN=" + secret + " SERVER=localhost.invalid:1", "in clear"},
		{"TOKEN=" + secret + " SERVER=127.0.0.1:1," + remote, remote + " in clear"},
		{"TOKEN_FILE=token TLS=off SERVER=" + remote, "in clear"},
		{"TOKEN=" + secret + " TLS=yes SERVER=" + remote, ""},
		{"TOKEN=" + secret + " PLAINTEXT=1 SERVER=" + remote, ""},
		{"TLS=ture", "KEDI_TLS must be true or false"},
		{"TOKEN=" + secret + " TOKEN_FILE=token", "only one"},
		{"KEY=" + secret, "belongs in KEDI_TOKEN"},
		{"CERT=client.go KEY=" + secret, "cannot read the client certificate's key"},
		{"CA=client.go", "no certificate"},
	} {
		t.Run(c.env, func(t *testing.T) {
			for setting := range strings.FieldsSeq(c.env) {
				name, value, _ := strings.Cut(setting, "=")
				t.Setenv("KEDI_"+name, value)
			}
			switch dialled, err := client.Dial(""); {
			case err == nil && c.want == "":
				must(t, dialled.Close())
			case err == nil || c.want == "" || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), secret):
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}
