//go:build mcp

package mcp_test

import (
	"bufio"
	"flag"
	"io"
	"net/netip"
	"os/exec"
	"strings"
	"testing"
)

var everything = flag.String("everything", "", "index.js of npm's @modelcontextprotocol/server-everything")

// startReference starts the reference server for a transport over HTTP, and returns its URL.
func startReference(t *testing.T, transport string) string {
	server := exec.CommandContext(t.Context(), "node", "--require", "./testdata/loopback.cjs", *everything, transport)
	server.Env = []string{}
	stdout, err := server.StdoutPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if bound, ok := strings.CutPrefix(lines.Text(), "bound "); ok {
			if address, err := netip.ParseAddrPort(bound); err != nil || !address.Addr().IsLoopback() {
				t.Fatalf("the server listens on %s", bound)
			}
			go func() { _, _ = io.Copy(io.Discard, stdout) }()
			return "http://" + bound
		}
	}
	t.Fatal("the server did not start")
	return ""
}

func TestTheReferenceServerWorks(t *testing.T) {
	for name, entry := range map[string]func(*testing.T) object{
		"stdio": func(*testing.T) object { return object{"command": "node", "args": []string{*everything, "stdio"}} },
		"http":  func(t *testing.T) object { return object{"url": startReference(t, "streamableHttp") + "/mcp"} },
		"sse":   func(t *testing.T) object { return object{"type": "sse", "url": startReference(t, "sse") + "/sse"} },
	} {
		t.Run(name, func(t *testing.T) {
			newWorld(t, entry(t)).succeeds(shop(),
				call("echo", `{"message": "Merhaba"}`),
				call("get-sum", `{"a": 2}`),
				call("get-sum", `{"a": 2, "b": 40}`),
				call("get-structured-content", `{"location": "Chicago"}`),
				call("get-tiny-image", ""),
				call("get-resource-links", `{"count": 1}`),
				call("get-resource-reference", `{"resourceId": -1}`),
				call("trigger-long-running-operation", `{"duration": 0.2, "steps": 2}`),
				done("Echo: Merhaba", "The arguments are not valid: b", "is 42", `{"temperature":`, "[image, not shown: image/png]",
					"[link to demo://", "The tool failed: ", "operation completed"))
		})
	}
}
