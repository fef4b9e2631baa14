package console_test

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/auth/authtest"
	"github.com/kedid/kedid/internal/daemon/daemontest"
)

func TestAKeySignsIn(t *testing.T) {
	file, _ := callers(t)
	v := visit(t, daemontest.Start(t, newModel(t), anyPort, file.Flag()))
	next := v.get("/runs?state=failed").is(http.StatusOK, "Sign in to kedid").input("next")
	v.get("/live/approvals").is(http.StatusOK, "event: signed-out")
	v.post("/sign-in", url.Values{"key": {"wrong"}}).is(http.StatusUnauthorized, "Sign in to kedid")
	v.post("/sign-in", url.Values{"key": {file.Key("ada")}}, "Sec-Fetch-Site", "cross-site").is(http.StatusForbidden)

	v.post("/sign-in", url.Values{"key": {" " + file.Key("ada") + "\n"}, "next": {next}}).is(http.StatusOK, "No run matches", "ada").lacks(file.Key("ada"))
	v.post("/sign-out", nil)
	v.get("/").is(http.StatusOK, "Sign in to kedid")
}

func TestSigningInLeadsNowhereElse(t *testing.T) {
	file, _ := callers(t)
	v := visit(t, daemontest.Start(t, newModel(t), anyPort, file.Flag()))
	v.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for next, want := range map[string]string{
		"https://other.example/runs": "/runs",
		"//other.example":            "/other.example",
		`/\other.example`:            "/%5Cother.example",
		"/%2Fother.example":          "/other.example",
		"/\t/other.example":          "/",
		"javascript:alert(1)":        "/",
	} {
		if got := v.post("/sign-in", url.Values{"key": {file.Key("ada")}, "next": {next}}).Header.Get("Location"); got != want {
			t.Errorf("%q leads to %q, want %q", next, got, want)
		}
	}
}

func TestASessionEndsWithItsKey(t *testing.T) {
	file, _ := callers(t)
	v := visit(t, daemontest.Start(t, newModel(t), anyPort, file.Flag())).signIn(file.Key("ada"))
	file.Replace(t, "")
	for deadline := time.Now().Add(time.Minute); v.get("/").Request.URL.Path != "/sign-in"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the session has outlived its key")
		}
	}
}

func TestEveryActionGetsTheAPIsChecks(t *testing.T) {
	file, _ := callers(t)
	d := daemontest.Start(t, newModel(t), anyPort, file.Flag())
	c := openShop(t, d.Dial(t, file.As("helpdesk")))
	approval := ask(t, c, "teapot")
	as := func(name string) *visitor { return visit(t, d).signIn(file.Key(name)) }
	page, allow := "/"+approval.Name, as("ada").decision(approval, "allow")

	visit(t, d).post(page, allow).is(http.StatusUnauthorized, "Sign in again")
	for name, status := range map[string]int{"writer": http.StatusForbidden, "stranger": http.StatusNotFound} {
		v := as(name)
		for _, path := range []string{page, page + "/edit", "/" + approval.Request.Run} {
			v.get(path).is(status).lacks("A-1742")
		}
		v.get("/").lacks("A-1742")
		v.post(page, allow).is(status)
	}
	as("writer").get("/live/approvals").is(http.StatusOK, "event: refused").lacks("A-1742")
	wantState(t, c, approval, kediv1.Approval_STATE_PENDING)

	as("ada").post(page, allow).is(http.StatusOK, "Allowed")
	if got := wantState(t, c, approval, kediv1.Approval_STATE_ALLOWED).Decider; got != "ada" {
		t.Errorf("the decider is %q", got)
	}
}

func TestOIDCSignsInAcrossReplicas(t *testing.T) {
	file, issuer := callers(t)
	replicas := daemontest.Replicas(t, newModel(t), 2, anyPort, "--console-url=http://kedid.example", file.Flag())
	c := openShop(t, replicas[0].Dial(t, file.As("helpdesk")))
	approval := ask(t, c, "teapot")

	// Each request for the console's name goes to the replica that did not get the last.
	v, addresses := visit(t, replicas[0]), []string{addressOf(t, replicas[0]), addressOf(t, replicas[1])}
	var requests atomic.Int32
	v.site = "http://kedid.example"
	v.Transport = &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		if address == "kedid.example:80" {
			address = addresses[requests.Add(1)%2]
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}}

	groups := []string{"finance"} // And more than one cookie holds.
	for range 150 {
		groups = append(groups, rand.Text())
	}
	issuer.SignIn(authtest.Claims{"sub": "grace", "groups": groups})
	v.get("/sign-in/oidc?issuer=sso&next=/"+approval.Name).is(http.StatusOK, "sso:grace", "A-1742")
	v.post("/"+approval.Name, v.decision(approval, "allow")).is(http.StatusOK, "Allowed")
	if got := wantState(t, c, approval, kediv1.Approval_STATE_ALLOWED).Decider; got != "sso:grace" {
		t.Errorf("the decider is %q", got)
	}
}

func TestOIDCSignsInNoOneElse(t *testing.T) {
	file, issuer := callers(t)
	d := daemontest.Start(t, newModel(t), anyPort, file.Flag())
	v := visit(t, d)
	const begin = "/sign-in/oidc?issuer=sso"
	v.get("/sign-in/oidc?issuer=other").is(http.StatusUnauthorized, "no such issuer")
	v.get(begin).is(http.StatusUnauthorized, "refused")
	issuer.SignIn(authtest.Claims{"sub": "guest", "groups": []string{"visitors"}})
	v.get(begin).is(http.StatusUnauthorized, "Sign in to kedid")

	// The way back from one browser's login signs in no other, whether or not that has begun its own.
	issuer.SignIn(authtest.Claims{"sub": "grace", "groups": []string{"finance"}})
	halfway := func(v *visitor) string {
		v.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
			if next.URL.Path == "/sign-in/callback" {
				return http.ErrUseLastResponse
			}
			return nil
		}
		return must(v.get(begin).Location())(t).RequestURI()
	}
	first := visit(t, d)
	back := halfway(first)
	v.get(back).is(http.StatusUnauthorized, "another browser")
	halfway(v)
	v.get(back).is(http.StatusUnauthorized, "not begun in this browser")
	v.get("/").is(http.StatusOK, "Sign in to kedid")
	first.get(back).is(http.StatusOK, "sso:grace")
}
