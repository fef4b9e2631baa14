package mcp_test

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/adapters/mcp"
	"github.com/kedid/kedid/internal/daemon"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/modeltest"
)

func getenv(name string) string { return map[string]string{"TOKEN": "s3cret"}[name] }

func TestAListIsReadAsOtherClientsSaveIt(t *testing.T) {
	got, err := mcp.ReadList(write(t, "\ufeff"+strings.ReplaceAll(`{"theme": "dark", "mcpServers": {
		"files": {"command": "npx", "args": ["-y", "$HOME"], "env": {"KEY": "${TOKEN}"}, "autoApprove": []},
		"web": {"type": "streamable-http", "url": "https://mcp.example/", "headers": {"Authorization": "Bearer ${TOKEN}"}},
		"old": {"transport": "sse", "url": "https://mcp.example/sse"},
		"off": {"command": "${UNSET}", "disabled": true}
	}}`, "\n", "\r\n")), getenv)
	want := map[string]effect.Server{
		"files": {Name: "files", Transport: "stdio", Command: "npx", Args: []string{"-y", "$HOME"}, Env: map[string]string{"KEY": "s3cret"}},
		"web":   {Name: "web", Transport: "http", URL: "https://mcp.example/", Headers: map[string]string{"Authorization": "Bearer s3cret"}},
		"old":   {Name: "old", Transport: "sse", URL: "https://mcp.example/sse"},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestAMistakeInTheListIsNamedWithoutItsSecrets(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"mcpServers\": {\"s3cret\",}}":                         "line 2",
		`{"servers": {}}`:                                           `"mcpServers"`,
		`{"mcpServers": {"a": {"env": {"K": "s3cret"}}}}`:           `server "a": it needs a "command"`,
		`{"mcpServers": {"a": {"type": "ws", "url": "s3cret"}}}`:    "stdio, http or sse",
		`{"mcpServers": {"a": {"url": "ftp://s3cret"}}}`:            "http or https",
		`{"mcpServers": {"a": {"command": "${MISSING}"}}}`:          "${MISSING} is not set",
		`{"mcpServers": {"a": {"command": "x", "args": "s3cret"}}}`: "args",
	} {
		_, err := mcp.ReadList(write(t, text), getenv)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "--mcp-config") || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestAProgramCanOnlyNameOrRepeatAListedServer(t *testing.T) {
	d := newDiary(t)
	entry, args := stdio("plain", d), []string{"serve", "plain", string(d)}
	entry["env"] = object{"TOKEN": "s3cret"}
	w := newWorld(t, entry)
	for _, server := range []*kediv1.McpServer{
		{Name: "shoq"},
		{Command: os.Args[0], Args: append(args[:3:3], "s3cret")},
		{Name: "shop", Command: os.Args[0], Args: []string{"serve", "stubborn", string(d)}},
		{Command: os.Args[0], Args: args, Env: map[string]string{"TOKEN": "s3cret"}},
		{Command: os.Args[0], Args: args, Cwd: t.TempDir()},
		{Name: "shop", Url: listen(t, nil) + "/?key=s3cret"},
	} {
		if message := w.fails(asking(server), "DENIED", "--mcp-config"); strings.Contains(message, "s3cret") {
			t.Errorf("the refusal is %q", message)
		}
	}
	wantGone(t, d, 0)
	w.succeeds(asking(&kediv1.McpServer{Command: os.Args[0], Args: args}), call("environment", ""), done("TOKEN=s3cret"))
}

func TestAUsersOwnProgramMayUseAnyServerUnlessSandboxed(t *testing.T) {
	local := func(sandbox string) *world {
		w := &world{t: t, model: modeltest.New(t)}
		for _, setting := range append(w.model.Env(), "KEDI_MODEL="+modeltest.Model, "KEDI_SANDBOX="+sandbox) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
		}
		d, err := daemon.StartLocal(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = d.Close() })
		w.conn = d.Conn
		return w
	}
	server := func(manner string) *kediv1.Start {
		return asking(&kediv1.McpServer{Command: os.Args[0], Args: []string{"serve", manner, string(newDiary(t))}})
	}
	w := local("0")
	w.succeeds(server("plain"), call("album", ""), done("Two cats."))
	w.fails(server("broken"), "TOOL_FAILED", "it wrote: bad token")
	w.fails(asking(&kediv1.McpServer{Command: "no-such-server"}), "TOOL_FAILED", "executable file not found")
	local("1").fails(server("plain"), "DENIED", "KEDI_MCP_CONFIG")
}
