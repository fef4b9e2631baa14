package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/modeltest"
)

func wantCalls(t *testing.T, d diary, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, d.lines("call ")); diff != "" {
		t.Errorf("the server's calls (-want +got):\n%s", diff)
	}
}

// wantGone checks that n processes were started, and that none is left but as a zombie for init.
func wantGone(t *testing.T, d diary, n int) {
	t.Helper()
	pids := d.lines("pid ")
	if len(pids) != n {
		t.Errorf("the processes are %v, want %d", pids, n)
	}
	for _, pid := range pids {
		if !eventually(func() bool {
			state, _ := os.ReadFile("/proc/" + pid + "/stat")
			return strings.Contains(string(state), ") Z ") || exec.Command("sh", "-c", "kill -0 "+pid).Run() != nil
		}) {
			t.Errorf("process %s is still running", pid)
		}
	}
}

func TestToolsAreListedAndCalledWithNothingLost(t *testing.T) {
	overEveryTransport(t, func(t *testing.T, entry object, d diary) {
		const arguments = `{"z":"é","a":12345678901234567890,"n":9007199254740993}`
		first := call("echo", arguments)
		first.Tools = []string{"album", "die", "echo", "environment", "fail", "hang", "refuse"}
		first.SchemaHas = []string{`"maximum":12345678901234567891`, `"properties":{"z":`}
		newWorld(t, entry).succeeds(shop(), first, done(`{"z":`+arguments+`,"a":1}`))
		wantCalls(t, d, "echo "+arguments)
	})
}

func TestErrorsAndEveryKindOfContentReachTheModel(t *testing.T) {
	overEveryTransport(t, func(t *testing.T, entry object, _ diary) {
		newWorld(t, entry).succeeds(shop(), call("fail", ""), call("refuse", ""), call("album", ""), done(
			"no such shelf", "not on Sundays",
			"Two cats.\n[image, not shown: image/png]\n[link to cats://tom: Tom]\n[resource cats://notes]\nBoth purr."))
	})
}

func TestACallWithNoAnswerIsUnknownAndIsNotSentAgain(t *testing.T) {
	for tool, flag := range map[string]string{"hang": "--max-mcp-call=500ms", "die": "--max-mcp-call=5m"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			overEveryTransport(t, func(t *testing.T, entry object, d diary) {
				newWorld(t, entry, flag).fails(shop(), "OUTCOME_UNKNOWN", tool, call(tool, ""))
				d.await("call ", 1)
				wantCalls(t, d, tool+" {}")
			})
		})
	}
}

func TestAnHTTPErrorAfterACallLeavesItsOutcomeUnknown(t *testing.T) {
	d := newDiary(t)
	server := newServer(d, nil)
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true})
	var sent atomic.Int32
	url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") != "tools/call" {
			handler.ServeHTTP(w, r)
			return
		}
		sent.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	}))
	newWorld(t, object{"url": url}).fails(shop(), "OUTCOME_UNKNOWN", "echo", call("echo", ""))
	if sent.Load() != 1 {
		t.Errorf("the call was sent %d times", sent.Load())
	}
}

func TestAServersWordOnRiskIsNotTaken(t *testing.T) {
	d := newDiary(t)
	w, start := newWorld(t, stdio("plain", d)), shop()
	start.Approval = kediv1.Policy_POLICY_UNSPECIFIED
	w.succeeds(start, call("echo", ""), done("no policy allows this mutating call"))

	start = shop()
	start.Ceiling = &kediv1.Ceiling{Mutating: kediv1.Policy_POLICY_ALLOW}
	w.succeeds(start, call("echo", `{"z":"app/.env.local"}`), call("echo", `{"a":"many"}`), call("echo", `{"z":"app/env"}`),
		done("was denied", "The arguments are not valid"))
	wantCalls(t, d, `echo {"z":"app/env"}`)
}

func TestAProcessHasOnlyItsOwnEnvironment(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "the-daemons-key")
	entry := stdio("plain", newDiary(t))
	entry["env"] = object{"SHELF": "top"}
	last := done("SHELF=top", "PATH="+os.Getenv("PATH"))
	last.SeesNot = []string{"the-daemons-key"}
	newWorld(t, entry).succeeds(shop(), call("environment", ""), last)
}

func TestAProcessEndsWithItsCall(t *testing.T) {
	t.Parallel()
	d, hold, start := newDiary(t), modeltest.NewHold(), shop()
	w := newWorld(t, stdio("plain", d))
	start.GetProgram().Queries[0].Options = nil
	start.GetProgram().Queries[0].Body = &kediv1.Query_Source{Source: `
@first():
  > mcp:
    name: shop
  [reply] << First.
  = <reply>

[answer] = <first()>
[reply] << Second.
= <reply>`}
	ended := make(chan error)
	go func() { ended <- w.invoke(t.Context(), start, done("First."), turn{Text: "done", Hold: hold}) }()
	select {
	case <-hold.Reached():
	case err := <-ended:
		t.Fatal(err)
	}
	wantGone(t, d, 1)
	hold.Release()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

func TestAStubbornProcessAndItsChildEndWithTheRunOrTheDaemon(t *testing.T) {
	for name, end := range map[string]func(*world, context.CancelFunc){
		"run":    func(_ *world, cancel context.CancelFunc) { cancel() },
		"daemon": func(w *world, _ context.CancelFunc) { w.daemon.Stop() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, hold := newDiary(t), modeltest.NewHold()
			w := newWorld(t, stdio("stubborn", d), "--drain=0s")
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			ended := make(chan error, 1)
			go func() { ended <- w.invoke(ctx, shop(), turn{Hold: hold}) }()
			select {
			case <-hold.Reached():
			case err := <-ended:
				t.Fatal(err)
			}
			end(w, cancel)
			wantGone(t, d, 2)
		})
	}
}

func TestAServerThatNeverOpensFailsTheCall(t *testing.T) {
	t.Parallel()
	d := newDiary(t)
	newWorld(t, stdio("silent", d), "--max-mcp-open=1s").fails(shop(), "TOOL_FAILED", "max-mcp-open")
	wantGone(t, d, 1)

	released := make(chan struct{})
	defer close(released)
	url := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-released }))
	for _, transport := range []string{"http", "sse"} {
		newWorld(t, object{"type": transport, "url": url}, "--max-mcp-open=100ms").fails(shop(), "TOOL_FAILED", "max-mcp-open")
	}
}

func TestWhyAnOperatorsServerFailedIsOnlyInTheLog(t *testing.T) {
	w := newWorld(t, stdio("broken", newDiary(t)))
	if message := w.fails(shop(), "TOOL_FAILED", `"shop" did not open`); strings.Contains(message, "s3cret") {
		t.Errorf("the caller was told %q", message)
	}
	if log := fmt.Sprint(w.daemon.Log.FilterMessageSnippet("MCP").All()); !strings.Contains(log, "exit status 3); it wrote: bad token s3cret") {
		t.Errorf("the log has %s", log)
	}
}

func TestOpenServersAreLimited(t *testing.T) {
	w, hold := newWorld(t, stdio("plain", newDiary(t)), "--max-mcp-connections=1"), modeltest.NewHold()
	ended := make(chan error)
	go func() { ended <- w.invoke(t.Context(), shop(), turn{Text: "done", Hold: hold}) }()
	<-hold.Reached()
	w.fails(shop(), "LIMIT_EXCEEDED", "max-mcp-connections")
	hold.Release()
	if err := <-ended; err != nil {
		t.Error(err)
	}
	w.succeeds(shop(), done())
}

func TestAListOfToolsMustEnd(t *testing.T) {
	for name, page := range map[string]func(n int) *sdk.ListToolsResult{
		"a loop":     func(int) *sdk.ListToolsResult { return &sdk.ListToolsResult{NextCursor: "again"} },
		"many pages": func(n int) *sdk.ListToolsResult { return &sdk.ListToolsResult{NextCursor: fmt.Sprint(n)} },
		"many tools": func(int) *sdk.ListToolsResult {
			var page sdk.ListToolsResult
			for i := range 1025 {
				page.Tools = append(page.Tools, &sdk.Tool{Name: fmt.Sprint("t", i), InputSchema: json.RawMessage(`{"type":"object"}`)})
			}
			return &page
		},
	} {
		server := newServer(newDiary(t), nil)
		var pages atomic.Int32
		server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
			return func(ctx context.Context, method string, r sdk.Request) (sdk.Result, error) {
				if method == "tools/list" {
					return page(int(pages.Add(1))), nil
				}
				return next(ctx, method, r)
			}
		})
		w := newWorld(t, object{"url": listen(t, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))})
		w.fails(shop(), "TOOL_FAILED", "did not open")
		if log := fmt.Sprint(w.daemon.Log.FilterMessageSnippet("MCP").All()); !strings.Contains(log, "more than 1024") {
			t.Errorf("%s: the log has %s", name, log)
		}
	}
}

func TestHeadersGoToTheServerAndNowhereElse(t *testing.T) {
	server := newServer(newDiary(t), nil)
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil)
	elsewhere := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a request went to another server") }))
	url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer s3cret":
			t.Errorf("a %s came without the operator's header", r.Method)
		case r.Method == http.MethodDelete && r.Header.Get("Mcp-Protocol-Version") == "":
			t.Error("a request came without the protocol's version")
		case r.URL.Path == "/moved":
			http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
		case r.URL.Path == "/sse":
			fmt.Fprintf(w, "event: endpoint\ndata: %s\n\n", elsewhere)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
			return
		default:
			handler.ServeHTTP(w, r)
		}
	}))
	headers := object{"Authorization": "Bearer s3cret"}
	newWorld(t, object{"url": url, "headers": headers}).succeeds(asking(&kediv1.McpServer{Url: url}), call("album", ""), done("Two cats."))
	newWorld(t, object{"url": url + "/moved", "headers": headers}).fails(shop(), "TOOL_FAILED", "did not open")
	newWorld(t, object{"url": url + "/sse", "type": "sse", "headers": headers}).fails(shop(), "TOOL_FAILED", "did not open")
	for range server.Sessions() {
		t.Error("a session was left open")
	}
}
