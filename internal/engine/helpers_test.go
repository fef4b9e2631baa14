package engine_test

import (
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/fault"
)

var (
	say  = enginetest.Say
	call = enginetest.Call

	allow = &approval.Policy{Verdict: approval.Allow}
	ask   = &approval.Policy{Verdict: approval.Ask}
	deny  = &approval.Policy{Verdict: approval.Deny}
)

func turns(all ...enginetest.Turn) *enginetest.Host { return &enginetest.Host{Turns: all} }

// kedi lets a raw string hold a program, by writing ' for a backtick.
func kedi(source string) string { return strings.ReplaceAll(source, "'", "`") }

// onBothBackEnds runs a test on Go's values, with no Python to fall back on, and then in Python.
func onBothBackEnds(t *testing.T, test func(*testing.T, engine.Config)) {
	t.Helper()
	native, python := enginetest.Config(), enginetest.Config()
	native.Python, python.ForcePython = nil, true
	t.Run("go", func(t *testing.T) { test(t, native) })
	t.Run("python", func(t *testing.T) { test(t, python) })
}

// withTools returns source as a program that registers client tools, which host answers with "done".
func withTools(host *enginetest.Host, source string, tools ...define.Tool) *define.Program {
	p := enginetest.Source(kedi(source))
	p.Tools = tools
	if host.Tools == nil {
		host.Tools = map[string]func(*effect.ToolCall) (string, error){}
	}
	for _, tool := range tools {
		p.Defaults.Tools = append(p.Defaults.Tools, tool.Name)
		if host.Tools[tool.Name] == nil {
			host.Tools[tool.Name] = func(*effect.ToolCall) (string, error) { return `"done"`, nil }
		}
	}
	return p
}

func toolsCalled(host *enginetest.Host) (names []string) {
	for _, c := range enginetest.Started[*effect.ToolCall](host) {
		names = append(names, c.Tool)
	}
	return names
}

func expectResult(t *testing.T, got string, err error, want string) {
	t.Helper()
	if err != nil || got != want {
		t.Fatalf("got %s, %v; want %s", got, err, want)
	}
}

func expectFault(t *testing.T, err error, reason fault.Reason, words ...string) {
	t.Helper()
	if !fault.Has(err, reason) {
		t.Fatalf("got %v; want a fault of reason %s", err, reason)
	}
	expectWords(t, err.Error(), words...)
}

func expectWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q lacks %q", text, word)
		}
	}
}
