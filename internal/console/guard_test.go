package console_test

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/auth/authtest"
	"github.com/kedid/kedid/internal/daemon/daemontest"
)

func TestTheConsoleAnswersOnlyToItsOwnNames(t *testing.T) {
	v := visit(t, daemontest.Start(t, newModel(t), anyPort, "--console-url=https://Kedid.Example:443/"))
	for _, host := range []string{"127.0.0.1:7451", "localhost:8000", "[::1]:7451", "kedid.example", "KEDID.example:443"} {
		v.get("/", "Host", host).is(http.StatusOK, "Inbox")
	}
	for _, host := range []string{"other.example:7451", "localhost.other.example", "127.0.0.1.other.example", "kedid.example.other.example"} {
		for _, path := range []string{"/", "/live/approvals", "/static/console.js"} {
			v.get(path, "Host", host).is(http.StatusMisdirectedRequest, "--console-url")
		}
		v.call("RunService/ListRuns", "{}", "Host", host).is(http.StatusMisdirectedRequest)
	}
}

func TestAnotherSiteCannotDecide(t *testing.T) {
	d := daemontest.Start(t, newModel(t), anyPort, "--console-url=https://kedid.example")
	c, v := openShop(t, d.Conn), visit(t, d)
	approval := ask(t, c, "teapot")
	allow, asJSON := v.decision(approval, "allow"), `{"name": "`+approval.Name+`", "action": "ACTION_ALLOW"}`
	for _, from := range [][]string{
		{"Sec-Fetch-Site", "cross-site"},
		{"Sec-Fetch-Site", "same-site"}, // Such as another port of localhost.
		{"Origin", "http://other.example"},
		{"Origin", "http://127.0.0.1:1"},
		{"Origin", "null"},
	} {
		v.post("/"+approval.Name, allow, from...).is(http.StatusForbidden)
		v.call("ApprovalService/DecideApproval", asJSON, from...).is(http.StatusForbidden)
	}
	// Neither a link nor a form can pass for a decision, even from a browser that names no origin.
	v.get("/"+approval.Name+"?"+allow.Encode()).is(http.StatusOK, "Allow")
	v.call("ApprovalService/DecideApproval", asJSON, "Content-Type", "text/plain").is(http.StatusBadRequest)
	wantState(t, c, approval, kediv1.Approval_STATE_PENDING)

	v.post("/"+approval.Name, allow, "Origin", "https://kedid.example").is(http.StatusOK, "Allowed")
}

func TestAPageCannotBeFramedOrRunAnInlineScript(t *testing.T) {
	v := visit(t, daemontest.Start(t, newModel(t), anyPort))
	for _, path := range []string{"/", "/nowhere", "/static/logo.svg"} {
		policy := v.get(path).Header.Get("Content-Security-Policy")
		if !strings.Contains(policy, "frame-ancestors 'none'") || !strings.Contains(policy, "script-src 'self';") {
			t.Errorf("%s has the policy %q", path, policy)
		}
	}
	v.get("/templates/layout.html").is(http.StatusNotFound)
}

func TestTheConsoleHasTheDaemonsTLS(t *testing.T) {
	file, _ := callers(t)
	ca, roots := authtest.NewCA(t), x509.NewCertPool()
	cert, key := ca.Server(t)
	roots.AppendCertsFromPEM(must(os.ReadFile(ca.File))(t))
	v := visit(t, daemontest.Start(t, newModel(t), anyPort, file.Flag(), "--tls-cert="+cert, "--tls-key="+key))
	v.get("/").is(http.StatusBadRequest, "HTTPS")

	v.site = strings.Replace(v.site, "http", "https", 1)
	v.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}
	defer v.CloseIdleConnections()
	inbox := v.post("/sign-in", url.Values{"key": {file.Key("ada")}}).is(http.StatusOK, "Nothing is waiting")
	if cookie := inbox.Request.Response.Cookies()[0]; inbox.ProtoMajor != 2 || !cookie.Secure || !cookie.HttpOnly || !strings.HasPrefix(cookie.Name, "__Host-") {
		t.Errorf("over %s the cookie is %v", inbox.Proto, cookie)
	}
}
