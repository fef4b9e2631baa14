package console_test

import (
	"context"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/auth/authtest"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/modeltest"
)

// These tests use the console of a real daemon over HTTP. Its one program settles complaints with
// the tools of a shop, and the complaint picks the call that the model makes.

var calls = map[string]modeltest.Call{
	"teapot": {Name: "refund_order", Arguments: `{"order": "A-1742", "cents": 64900, "method": "card", "ledger": 9007199254740993,
		"reason": "The photos show that the tea set arrived broken, and the order is within its 30 days."}`},
	"parcel": {Name: "send_email", Arguments: `{"to": "mira@example.com", "body": "Hello Mira,\nYour parcel left us today.",
		"reason": "The customer asked where the parcel is."}`},
	"markup": {Name: "send_email", Arguments: `{"to": "billing\u202emoc.elpmaxe@\u200b", "body": "</textarea><script>alert(1)</script><img src=x onerror=alert(2)>",
		"reason": "<script>alert(3)</script>\u202eevil"}`},
	"essay": {Name: "send_email", Arguments: `{"to": "mira@example.com", "body": "` + strings.Repeat("word ", 500) + `last"}`},
}

func newModel(t *testing.T) *modeltest.Server {
	model := modeltest.New(t,
		modeltest.Turn{When: "receipt", Output: `{"outcome": "It is done, and the customer has been told."}`, Repeat: true},
		modeltest.Turn{When: "was denied", Output: `{"outcome": "It was refused."}`, Repeat: true},
	)
	for complaint, call := range calls {
		model.Add(modeltest.Turn{When: "writes: " + complaint, Calls: []modeltest.Call{call}, Repeat: true})
	}
	return model
}

type refund struct {
	Order  string `json:"order"`
	Cents  int    `json:"cents" jsonschema:"minimum=1" jsonschema_description:"How much to pay back."`
	Method string `json:"method" jsonschema:"enum=card,enum=voucher"`
	Ledger int64  `json:"ledger"`
}

type email struct {
	To   string `json:"to"`
	Body string `json:"body"`
}

func receipt[In any]() client.Body {
	return client.Func(func(_ context.Context, in In) (map[string]In, error) { return map[string]In{"receipt": in}, nil })
}

// openShop stores the program, and hosts its tools until the test ends.
func openShop(t *testing.T, conn grpc.ClientConnInterface) *client.Client {
	t.Helper()
	c, ready, done := client.New(conn), make(chan struct{}), make(chan error, 1)
	go func() {
		done <- c.Host(t.Context(), &client.Toolset{Name: "shop", Ready: func() { close(ready) }, Tools: []*client.Tool{
			{Name: "refund_order", Description: "Pay a customer back.", Risk: client.Sensitive, Body: receipt[refund]()},
			{Name: "send_email", Description: "Write to a customer.", Body: receipt[email]()},
		}})
	}()
	select {
	case <-ready:
		t.Cleanup(func() { <-done })
	case err := <-done:
		t.Fatal(err)
	}
	must(c.CreateProgram(t.Context(), "support", support))(t)
	return c
}

var support = &client.Program{Queries: []client.Query{{
	Name:       "settle",
	Parameters: []client.Parameter{{Name: "complaint"}},
	Source:     "> use: refund_order\n> use: send_email\n>> A customer writes: <complaint>\nSettle it: [outcome]\n= <outcome>",
	Options: client.Options{
		Tools:    []*client.Tool{{Name: "refund_order", Toolset: "shop"}, {Name: "send_email", Toolset: "shop"}},
		Approval: client.PolicyAsk,
		Settings: map[string]any{"tool_reason": "enabled"},
	},
}}}

// ask starts a run, and returns the approval that it waits for.
func ask(t *testing.T, c *client.Client, complaint string) *kediv1.Approval {
	t.Helper()
	run := must(c.Start(t.Context(), support, client.Input{Query: "settle", Arguments: map[string]string{"complaint": complaint}}))(t)
	for event, err := range c.Watch(t.Context(), run, 0) {
		if request := must(event, err)(t).GetApprovalRequest(); request != nil {
			return must(c.GetApproval(t.Context(), request.Name))(t)
		}
	}
	t.Fatalf("the run did not ask: %v", c.Wait(t.Context(), run, nil))
	return nil
}

// callers returns credentials with a key for each of a few, and an issuer whose group "finance" may approve.
func callers(t *testing.T) (*authtest.Credentials, *authtest.Issuer) {
	file := authtest.Keys(t,
		identity.Identity{Tenant: "acme", Name: "helpdesk", Roles: []identity.Role{identity.Author, identity.Runner, identity.Host}},
		identity.Identity{Tenant: "acme", Name: "ada", Roles: []identity.Role{identity.Approver}, Groups: []string{"finance"}},
		identity.Identity{Tenant: "acme", Name: "linus", Roles: []identity.Role{identity.Approver}},
		identity.Identity{Tenant: "acme", Name: "writer", Roles: []identity.Role{identity.Author}},
		identity.Identity{Tenant: "globex", Name: "stranger", Roles: []identity.Role{identity.Admin}},
	)
	issuer := authtest.NewIssuer(t)
	file.Append(t, issuer.Entry("sso")+"[[issuer.grant]]\ngroup = \"finance\"\ntenant = \"acme\"\nroles = [\"approver\"]\ngroups = [\"finance\"]\n")
	return file, issuer
}

const anyPort = "--console=127.0.0.1:0"

// addressOf returns the address of a daemon's console.
func addressOf(t *testing.T, d *daemontest.Daemon) string {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if entries := d.Log.FilterMessage("serving the console").All(); len(entries) > 0 {
			return entries[0].ContextMap()["console"].(string)
		}
	}
	t.Fatal("the daemon serves no console")
	return ""
}

// A visitor keeps cookies and follows redirects, as a browser does.
type visitor struct {
	*http.Client
	t    *testing.T
	site string
}

func visit(t *testing.T, d *daemontest.Daemon) *visitor {
	t.Helper()
	return &visitor{&http.Client{Jar: must(cookiejar.New(nil))(t), Timeout: time.Minute}, t, "http://" + addressOf(t, d)}
}

// An answer is a response that has been read.
type answer struct {
	*http.Response
	t    *testing.T
	text string
}

// do takes headers as pairs of name and value.
func (v *visitor) do(method, path, body string, headers ...string) answer {
	v.t.Helper()
	request := must(http.NewRequestWithContext(v.t.Context(), method, v.site+path, strings.NewReader(body)))(v.t)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response := must(v.Do(request))(v.t)
	defer func() { _ = response.Body.Close() }()
	return answer{response, v.t, string(must(io.ReadAll(response.Body))(v.t))}
}

func (v *visitor) get(path string, headers ...string) answer {
	v.t.Helper()
	return v.do(http.MethodGet, path, "", headers...)
}

func (v *visitor) post(path string, form url.Values, headers ...string) answer {
	v.t.Helper()
	return v.do(http.MethodPost, path, form.Encode(), append(headers, "Content-Type", "application/x-www-form-urlencoded")...)
}

func (v *visitor) signIn(key string) *visitor {
	v.t.Helper()
	v.post("/sign-in", url.Values{"key": {key}, "next": {"/toolsets"}}).is(http.StatusOK, "Sign out")
	return v
}

// decision returns the form that an approval's page would send.
func (v *visitor) decision(approval *kediv1.Approval, action string) url.Values {
	v.t.Helper()
	return url.Values{"shown": {v.get("/" + approval.Name).input("shown")}, "decision": {action}}
}

// is checks the status, and that the body holds each of the texts.
func (a answer) is(status int, texts ...string) answer {
	a.t.Helper()
	if a.StatusCode != status {
		a.t.Fatalf("%s %s gave %d, want %d:\n%s", a.Request.Method, a.Request.URL, a.StatusCode, status, a.text)
	}
	for _, text := range texts {
		if !strings.Contains(a.text, text) {
			a.t.Fatalf("%s %s lacks %q:\n%s", a.Request.Method, a.Request.URL, text, a.text)
		}
	}
	return a
}

func (a answer) lacks(texts ...string) {
	a.t.Helper()
	for _, text := range texts {
		if strings.Contains(a.text, text) {
			a.t.Errorf("%s %s holds %q", a.Request.Method, a.Request.URL, text)
		}
	}
}

// input returns the value of a hidden input.
func (a answer) input(name string) string {
	a.t.Helper()
	found := regexp.MustCompile(`name="` + name + `" value="([^"]*)"`).FindStringSubmatch(a.text)
	if found == nil {
		a.t.Fatalf("%s has no input %q:\n%s", a.Request.URL, name, a.text)
	}
	return html.UnescapeString(found[1])
}

func wantState(t *testing.T, c *client.Client, approval *kediv1.Approval, state kediv1.Approval_State) *kediv1.Approval {
	t.Helper()
	now := must(c.GetApproval(t.Context(), approval.Name))(t)
	if now.State != state {
		t.Fatalf("the approval is %v, want %v", now.State, state)
	}
	return now
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}
