package console_test

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc/metadata"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/auth/authtest"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/modeltest"
	"github.com/kedid/kedid/internal/server"
)

func (v *visitor) call(method, body string, headers ...string) answer {
	v.t.Helper()
	return v.do(http.MethodPost, "/api/kedi.v1."+method, body, append([]string{"Content-Type", "application/json"}, headers...)...)
}

const invoke = `{"start": {"query": "count", "program": {"queries": [{"name": "count", "returns": "int", "source": ">> Count: [n: int]\n= ` + "`n`" + `"}]}}}`

func TestJSONReachesAUnaryCall(t *testing.T) {
	v := visit(t, daemontest.Start(t, modeltest.New(t, modeltest.Turn{Output: `{"n": 9007199254740993}`}), anyPort))
	var response struct{ Value string }
	got := v.call("RunService/Invoke", invoke, "Content-Type", "application/json; charset=utf-8").is(http.StatusOK)
	if err := json.Unmarshal([]byte(got.text), &response); err != nil || response.Value != "9007199254740993" {
		t.Errorf("got %s, %v", got.text, err)
	}
	v.call("RunService/ListRuns", "\ufeff{\"page_size\": 1}\r\n").is(http.StatusOK)
}

func TestTheLogHasTheVisitorsAddressAndNoClaimedOne(t *testing.T) {
	d := daemontest.Start(t, newModel(t), anyPort)
	v, claimed := visit(t, d), "192.0.2.1:1"
	v.get("/programs", server.PeerHeader, claimed).is(http.StatusOK)
	v.call("RunService/ListRuns", "{}", server.PeerHeader, claimed).is(http.StatusOK)
	ctx := metadata.AppendToOutgoingContext(t.Context(), server.PeerHeader, claimed)
	must(kediv1.NewToolServiceClient(d.Conn).ListToolsets(ctx, &kediv1.ListToolsetsRequest{}))(t)

	entries := d.Log.FilterMessage("finished call").All()
	for _, entry := range entries {
		if peer := entry.ContextMap()["peer.address"].(string); !strings.HasPrefix(peer, "127.0.0.1:") {
			t.Errorf("the peer of %v is %s", entry.ContextMap()["grpc.method"], peer)
		}
	}
	if len(entries) != 3 {
		t.Errorf("%d calls were logged, want 3", len(entries))
	}
}

func TestJSONRefusalsNameTheirCause(t *testing.T) {
	v := visit(t, daemontest.Start(t, newModel(t), anyPort))
	v.call("RunService/Invoke", strings.Replace(invoke, "Count:", "<topc>", 1)).is(http.StatusBadRequest, "topc", `"INVALID_PROGRAM"`)
	v.call("RunService/Invoke", `{"start": {"cieling": {}}}`).is(http.StatusBadRequest, "cieling")
	v.call("RunService/Invoke", `{"start": `).is(http.StatusBadRequest, "invalid_argument")
	v.call("RunService/Invoke", `{}`).is(http.StatusBadRequest, "start")
	v.call("RunService/Invoke", `{"start": {"program": {"tools": [`+strings.Repeat("{},", 200_000)+`{}]}}}`).is(http.StatusBadRequest, "JSON tokens")
	v.call("RunService/GetRun", `{"name": "runs/none"}`).is(http.StatusNotFound, "runs/none")
	v.call("RunService/WatchRun", `{}`).is(http.StatusNotFound, "not a unary call")
	v.get("/api/kedi.v1.RunService/ListRuns").is(http.StatusBadRequest, "POST")
}

func TestJSONSaysWhenToRetry(t *testing.T) {
	quotas := filepath.Join(t.TempDir(), "quotas.toml")
	authtest.Write(t, quotas, "[default]\nrate = 0.001")
	v := visit(t, daemontest.Start(t, newModel(t), anyPort, "--quotas="+quotas))
	const compile = `{"program": {"queries": [{"name": "q", "source": "= hi"}]}}`
	v.call("ProgramService/Compile", compile).is(http.StatusOK)
	header := v.call("ProgramService/Compile", compile).is(http.StatusTooManyRequests, "QUOTA_EXCEEDED").Header
	if seconds, _ := strconv.Atoi(header.Get("Retry-After")); seconds < 600 || seconds > 1001 {
		t.Errorf("the headers are %v", header)
	}
}

func TestJSONTakesABearerTokenAndNoSession(t *testing.T) {
	file, _ := callers(t)
	d := daemontest.Start(t, newModel(t), anyPort, file.Flag())
	c, v := openShop(t, d.Dial(t, file.As("helpdesk"))), visit(t, d).signIn(file.Key("ada"))
	approval := ask(t, c, "teapot")
	decide := func(headers ...string) answer {
		return v.call("ApprovalService/DecideApproval", `{"name": "`+approval.Name+`", "action": "ACTION_DENY", "decider": "someone"}`, headers...)
	}
	decide().is(http.StatusUnauthorized)
	decide("Authorization", "Bearer wrong").is(http.StatusUnauthorized)
	decide("Authorization", "Bearer "+file.Key("writer")).is(http.StatusForbidden, "needs the role")
	decide("Authorization", "Bearer "+file.Key("stranger")).is(http.StatusNotFound)
	// No browser adds a token by itself, so a service may use any name for the daemon.
	decide("Authorization", "Bearer "+file.Key("linus"), "Host", "kedid.shop.svc:7451").is(http.StatusOK, "STATE_DENIED")
	if got := wantState(t, c, approval, kediv1.Approval_STATE_DENIED).Decider; got != "linus" {
		t.Errorf("the decider is %q", got)
	}
}
