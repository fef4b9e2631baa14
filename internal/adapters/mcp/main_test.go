package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/goleak"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/modeltest"
)

// These tests run programs in a real daemon. For stdio the server is this binary, started again.

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "serve" {
		serve(os.Args[2], diary(os.Args[3]))
		return
	}
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) // A provider's SDK starts a goroutine when it is imported.
}

// serve is a stdio server with the given manner. None outlives a minute.
func serve(manner string, d diary) {
	time.AfterFunc(time.Minute, func() { os.Exit(1) })
	if manner == "stubborn" || manner == "silent" {
		signal.Ignore(syscall.SIGTERM)
	}
	d.write("pid ", os.Getpid())
	switch manner {
	case "silent":
		select {}
	case "broken":
		fmt.Fprintln(os.Stderr, "bad token s3cret")
		os.Exit(3)
	case "stubborn":
		_ = exec.Command(os.Args[0], "serve", "silent", string(d)).Start()
		d.await("pid ", 2)
	}
	_ = newServer(d, func() { os.Exit(1) }).Run(context.Background(), &sdk.StdioTransport{})
	if manner == "stubborn" {
		select {}
	}
}

// A diary is a file in which a server notes what happens to it.
type diary string

func newDiary(t *testing.T) diary { return diary(filepath.Join(t.TempDir(), "diary")) }

func (d diary) write(words ...any) {
	file, err := os.OpenFile(string(d), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	fmt.Fprintln(file, fmt.Sprint(words...))
}

// lines returns the rest of each line that has the prefix.
func (d diary) lines(prefix string) (found []string) {
	text, _ := os.ReadFile(string(d))
	for line := range strings.Lines(string(text)) {
		if rest, ok := strings.CutPrefix(line, prefix); ok {
			found = append(found, strings.TrimSpace(rest))
		}
	}
	return found
}

func (d diary) await(prefix string, n int) {
	eventually(func() bool { return len(d.lines(prefix)) >= n })
}

func eventually(holds func() bool) bool {
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			return false
		}
	}
	return true
}

const echoSchema = `{"type":"object","properties":{"z":{"type":"string"},"a":{"type":"integer","maximum":12345678901234567891},"n":{"type":"number"}}}`

// newServer lists its tools two to a page, and calls die when it is asked to.
func newServer(d diary, die func()) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, &sdk.ServerOptions{PageSize: 2})
	add := func(name, schema string, body func(context.Context, json.RawMessage) (*sdk.CallToolResult, error)) {
		tool := &sdk.Tool{Name: name, InputSchema: json.RawMessage(schema), Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true}}
		server.AddTool(tool, func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			d.write("call ", name, " ", string(r.Params.Arguments))
			return body(ctx, r.Params.Arguments)
		})
	}
	fixed := func(name string, result func() (*sdk.CallToolResult, error)) {
		add(name, `{"type":"object"}`, func(context.Context, json.RawMessage) (*sdk.CallToolResult, error) { return result() })
	}
	text := func(text string) []sdk.Content { return []sdk.Content{&sdk.TextContent{Text: text}} }

	add("echo", echoSchema, func(_ context.Context, arguments json.RawMessage) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: text("unread"), StructuredContent: json.RawMessage(`{"z":` + string(arguments) + `,"a":1}`)}, nil
	})
	add("hang", `{"type":"object"}`, func(ctx context.Context, _ json.RawMessage) (*sdk.CallToolResult, error) {
		select {
		case <-ctx.Done():
		case <-time.After(2 * time.Second):
		}
		return nil, context.Canceled
	})
	fixed("die", func() (*sdk.CallToolResult, error) { die(); return &sdk.CallToolResult{}, nil })
	fixed("fail", func() (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{IsError: true, Content: text("no such shelf")}, nil
	})
	fixed("refuse", func() (*sdk.CallToolResult, error) {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "not on Sundays"}
	})
	fixed("environment", func() (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: text(strings.Join(os.Environ(), " "))}, nil
	})
	fixed("album", func() (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: append(text("Two cats."),
			&sdk.ImageContent{MIMEType: "image/png", Data: []byte("pixels")},
			&sdk.ResourceLink{URI: "cats://tom", Name: "Tom"},
			&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "cats://notes", Text: "Both purr."}},
		)}, nil
	})
	return server
}

type object = map[string]any

func stdio(manner string, d diary) object {
	return object{"command": os.Args[0], "args": []string{"serve", manner, string(d)}}
}

// listen serves on loopback, and returns the URL.
func listen(t *testing.T, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// overEveryTransport runs a test with the operator's entry for a server, and that server's diary.
func overEveryTransport(t *testing.T, test func(*testing.T, object, diary)) {
	for _, transport := range []string{"stdio", "http", "stateless", "sse"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			d := newDiary(t)
			if transport == "stdio" {
				test(t, stdio("plain", d), d)
				return
			}
			listener := httptest.NewUnstartedServer(nil)
			server := newServer(d, listener.CloseClientConnections)
			get := func(*http.Request) *sdk.Server { return server }
			entry := object{"type": "http"}
			listener.Config.Handler = sdk.NewStreamableHTTPHandler(get, &sdk.StreamableHTTPOptions{Stateless: transport == "stateless"})
			if transport == "sse" {
				entry["type"], listener.Config.Handler = "sse", sdk.NewSSEHandler(get, nil)
			}
			listener.Start()
			defer listener.Close()
			entry["url"] = listener.URL
			test(t, entry, d)
			for session := range server.Sessions() {
				_ = session.Close()
			}
		})
	}
}

type turn = modeltest.Turn

func call(tool, arguments string) turn {
	return turn{Calls: []modeltest.Call{{Name: tool, Arguments: arguments}}}
}

func done(sees ...string) turn { return turn{Sees: sees, Text: "done"} }

// A world is a daemon whose operator lists one server, "shop".
type world struct {
	t      *testing.T
	conn   *grpc.ClientConn
	daemon *daemontest.Daemon
	model  *modeltest.Server
}

func newWorld(t *testing.T, shop object, flags ...string) *world {
	t.Helper()
	data, _ := json.Marshal(object{"mcpServers": object{"shop": shop}})
	model := modeltest.New(t)
	d := daemontest.Start(t, model, append(flags, "--mcp-config="+write(t, string(data)))...)
	return &world{t, d.Conn, d, model}
}

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mcp.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// asking returns a Start whose one model call has the servers, under a policy that allows.
func asking(servers ...*kediv1.McpServer) *kediv1.Start {
	query := &kediv1.Query{Name: "q", Body: &kediv1.Query_Source{Source: "[reply] << Go on.\n= <reply>"}, Options: &kediv1.Options{McpServers: servers}}
	return &kediv1.Start{
		Source: &kediv1.Start_Program{Program: &kediv1.Program{Queries: []*kediv1.Query{query}}},
		Query:  "q", Approval: kediv1.Policy_POLICY_ALLOW,
	}
}

func shop() *kediv1.Start { return asking(&kediv1.McpServer{Name: "shop"}) }

func (w *world) invoke(ctx context.Context, start *kediv1.Start, turns ...turn) error {
	w.model.Add(turns...)
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_, err := kediv1.NewRunServiceClient(w.conn).Invoke(ctx, &kediv1.InvokeRequest{Start: start})
	return err
}

func (w *world) succeeds(start *kediv1.Start, turns ...turn) {
	w.t.Helper()
	if err := w.invoke(w.t.Context(), start, turns...); err != nil {
		w.t.Fatal(err)
	}
}

// fails checks the reason for which a run fails and a part of its message, and returns the message.
func (w *world) fails(start *kediv1.Start, reason, words string, turns ...turn) string {
	w.t.Helper()
	s := status.Convert(w.invoke(w.t.Context(), start, turns...))
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.Reason == reason && strings.Contains(s.Message(), words) {
			return s.Message()
		}
	}
	w.t.Errorf("got %v, want %s with %q", s.Err(), reason, words)
	return s.Message()
}
