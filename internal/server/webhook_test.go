package server_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"google.golang.org/grpc/codes"

	"github.com/kedid/kedid/internal/auth/authtest"
)

const (
	oldSecret = "whsec_b2xkb2xkb2xkb2xkb2xkb2xkb2xkb2xkb2xk"
	newSecret = "bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3bmV3"
)

// A receiver is the operator's end of the webhook.
type receiver struct {
	flags      []string
	secrets    string
	status     atomic.Int32
	deliveries chan delivery
}

type delivery struct {
	header http.Header
	body   []byte
}

func newReceiver(t *testing.T) *receiver {
	r := &receiver{secrets: filepath.Join(t.TempDir(), "secret"), deliveries: make(chan delivery, 64)}
	authtest.Write(t, r.secrets, "\ufeff"+oldSecret+"\r\n")
	r.status.Store(http.StatusNoContent)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body) // A part would fail to verify.
		w.WriteHeader(int(r.status.Load()))
		r.deliveries <- delivery{request.Header, body}
	}))
	t.Cleanup(server.Close)
	r.flags = []string{"--webhook-url=" + server.URL + "/hook?token=hush", "--webhook-secret-file=" + r.secrets}
	return r
}

// next returns a delivery's ID and data, once the scheme's own library has verified it.
func (r *receiver) next(t *testing.T, secret string) (id string, data map[string]any) {
	t.Helper()
	select {
	case d := <-r.deliveries:
		var notice struct {
			Type string
			Data map[string]any
		}
		if err := must(standard.NewWebhook(secret))(t).Verify(d.body, d.header); err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(d.body, &notice); err != nil || notice.Type != "approval.pending" {
			t.Fatalf("%v in %s", err, d.body)
		}
		return d.header.Get("Webhook-Id"), notice.Data
	case <-time.After(time.Minute):
		t.Fatal("no notice came")
		return "", nil
	}
}

func TestANoticeIsSignedAndTriedAgain(t *testing.T) {
	o := newOffice(t, overFiveHundred)
	r := newReceiver(t)
	onEachStore(t, o.flags(append(r.flags, "--console=127.0.0.1:0", "--console-url=https://kedid.example")...), nil, func(t *testing.T, a, _, _ *world) {
		r.status.Store(http.StatusBadGateway)
		c := a.with(o.As("ada")).run(query(t, payNineHundred, tool(""), `subject: "s" labels { key: "k" value: "v" }`))
		request := c.waitsForOthers()
		id, data := r.next(t, oldSecret)
		wantEqual(t, data, map[string]any{
			"name": request.Name, "url": "https://kedid.example/" + request.Name, "tenant": "acme", "run": c.name(), "caller": "ada",
			"subject": "s", "labels": map[string]any{"k": "v"}, "tool": "t", "risk": "mutating",
			"rules":       []any{map[string]any{"name": "large", "description": "refunds over 500 need someone from finance"}},
			"expire_time": request.ExpireTime.AsTime().Truncate(time.Microsecond).Format(time.RFC3339Nano),
		})
		r.status.Store(http.StatusOK)
		again, same := r.next(t, oldSecret)
		wantEqual(t, again, id)
		wantEqual(t, same, data)
	})
}

func TestThereIsOneNoticeForEachRequestThatIsPending(t *testing.T) {
	o, r := newOffice(t, neverNineThousand), newReceiver(t)
	ada := newWorldWith(t, o.flags(r.flags...)).with(o.As("ada"))
	first := ada.run(query(t, callT, tool(""), askFirst)).approval()
	id, _ := r.next(t, oldSecret)
	_, err := ada.decide(first.Name, `action: ACTION_EDIT arguments: '{"n": "x"}'`)
	wantStatus(t, err, codes.InvalidArgument, "INVALID_EDIT")
	ada.run(query(t, "= <t(`9000`)>", tool(""), "")).fails(codes.PermissionDenied, "DENIED")

	second := ada.run(query(t, callT, tool(""), askFirst)).approval()
	if other, data := r.next(t, oldSecret); other == id || data["name"] != second.Name {
		t.Errorf("after the notice %s came %s, of %v", id, other, data)
	}
}

func TestANoticeOutlastsItsDaemonAndItsSecret(t *testing.T) {
	r := newReceiver(t)
	r.status.Store(http.StatusServiceUnavailable)
	w := newWorldWith(t, append(r.flags, "--webhook-content"))
	w.detach(query(t, payNineHundred, tool(""), askFirst))
	id, _ := r.next(t, oldSecret)
	w.eventually("the failure is logged", func() bool { return w.Log.FilterMessageSnippet("not delivered").Len() > 0 })
	w.Stop()
	for _, entry := range w.Log.All() {
		if logged := must(json.Marshal(entry.ContextMap()))(t); strings.Contains(entry.Message+string(logged), "hush") {
			t.Errorf("the URL is in %v", entry)
		}
	}
	for len(r.deliveries) > 0 {
		<-r.deliveries
	}

	authtest.Write(t, r.secrets, oldSecret+"\n"+newSecret+"\n")
	r.status.Store(http.StatusOK)
	w.Restart(t)
	again, data := r.next(t, newSecret)
	wantEqual(t, again, id)
	wantEqual(t, data["arguments"], map[string]any{"n": 900.0})
}
