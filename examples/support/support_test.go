//go:build clients

// Package support runs the example as its README does. `make test-clients` builds the parts.
package support

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kedid/kedid/internal/proctest"
)

var (
	kedid  = os.Getenv("KEDID_BINARY")
	kedi   = filepath.Join(filepath.Dir(kedid), "kedi")
	python = os.Getenv("KEDID_PYTHON")
)

// makeKeys returns the path of a credentials file, and the key of each name in it.
func makeKeys(t *testing.T) (string, map[string]string) {
	keys, entries := map[string]string{}, ""
	for name, roles := range map[string]string{"shop": "host", "sam": "runner,approver", "grace": "approver"} {
		lines, _ := proctest.Start(t, "kedi keys", nil, kedi, "keys", "new", name, "--role", roles, "--json").Wait()
		var made struct{ Key, Entry string }
		if err := json.Unmarshal([]byte(strings.Join(lines, "")), &made); err != nil {
			t.Fatal(err)
		}
		keys[name], entries = made.Key, entries+made.Entry
	}
	path := filepath.Join(t.TempDir(), "credentials.toml")
	if err := os.WriteFile(path, []byte(entries), 0o600); err != nil {
		t.Fatal(err)
	}
	return path, keys
}

func TestASecondPersonDecides(t *testing.T) {
	credentials, keys := makeKeys(t)
	flags := []string{
		"--data", t.TempDir(), "--credentials", credentials, "--rules", "rules.toml",
		"--script", "support=replies.toml", "--model", "scripted:support",
	}
	daemon, address := proctest.StartDaemon(t, kedid, nil, flags...)
	as := func(name string, command ...string) *proctest.Process {
		return proctest.Start(t, name, []string{"KEDI_SERVER=" + address, "KEDI_TOKEN=" + keys[name]}, command...)
	}
	decide := func(name string, wantCode int, args ...string) string {
		t.Helper()
		p := as(name, append([]string{kedi, "approvals"}, args...)...)
		if _, code := p.Wait(); code != wantCode {
			t.Fatalf("%s: kedi approvals %s exits with %d, want %d", name, args, code, wantCode)
		}
		return p.Stderr()
	}
	complain := func() (caller *proctest.Process, approval string) {
		caller = as("sam", "node", "dist/caller.js", "ada", "The teapot of order A-17 has a cracked lid.")
		return caller, strings.TrimPrefix(caller.Line(), "waiting for ")
	}
	shop := as("shop", python, "shop.py")
	shop.Expect("hosting toolsets/shop")

	caller, approval := complain()
	decide("grace", 0, "deny", approval, "--reason", "no photo")
	caller.Expect(`{"refunded":false,"reply":"We are sorry, but cannot refund this order."}`)
	caller.ExpectExit()

	caller, approval = complain()
	if refusal := decide("sam", 1, "allow", approval); !strings.Contains(refusal, "no one approves their own run") {
		t.Errorf("Sam is told %q, which does not name the rule", refusal)
	}
	daemon.Signal(syscall.SIGTERM)
	daemon.ExpectExit()
	proctest.StartDaemon(t, kedid, nil, append(flags, "--listen", address)...)
	decide("grace", 0, "edit", approval, "--arguments", `{"order": "A-17", "cents": 1500}`)
	shop.Expect("refunded 1500 cents of A-17 for ada")
	caller.Expect(`{"refunded":true,"reply":"We are sorry, and have refunded part of the price."}`)
	caller.ExpectExit()

	shop.Signal(syscall.SIGTERM)
	shop.ExpectExit()
}
