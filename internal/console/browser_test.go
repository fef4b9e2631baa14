//go:build browser

package console_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/kedid/kedid/internal/auth/authtest"
	"github.com/kedid/kedid/internal/daemon/daemontest"
)

const rules = `
[call.large-refund]
description = "Finance approves a refund of over $500."
when = "tool == 'refund_order' && arguments.cents > 50000"
verdict = "ask"
decider = "'finance' in decider.groups"
approval_timeout = "4h"
`

// TestInABrowser sets the stage for browser.test.cjs. `make test-console` installs what that needs.
func TestInABrowser(t *testing.T) {
	file, issuer := callers(t)
	issuer.SignIn(authtest.Claims{"sub": "grace", "groups": []string{"finance"}})
	rulesFile := filepath.Join(t.TempDir(), "rules.toml")
	authtest.Write(t, rulesFile, rules)
	d := daemontest.Start(t, newModel(t), anyPort, file.Flag(), "--rules="+rulesFile)
	openShop(t, d.Dial(t, file.As("helpdesk")))

	node := exec.CommandContext(t.Context(), "node", "--test-reporter=spec", "browser.test.cjs")
	node.Env = append(os.Environ(), "CONSOLE=http://"+addressOf(t, d))
	for _, name := range []string{"helpdesk", "ada", "linus"} {
		node.Env = append(node.Env, "KEY_"+name+"="+file.Key(name))
	}
	node.Stdout, node.Stderr = t.Output(), t.Output()
	if err := node.Run(); err != nil {
		t.Fatal(err)
	}
}
