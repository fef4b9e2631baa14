//go:build java

// Package java tests the Java example, which `make test-java` compiles first.
package java

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/modeltest"
)

func triage(t *testing.T, d *daemontest.Daemon) (string, error) {
	java := exec.CommandContext(t.Context(), "java", "-cp", "target/classes:target/dependency/*", "Main", "I was charged twice!")
	java.Env = append(java.Environ(), "KEDI_SERVER="+d.Addr)
	out, err := java.CombinedOutput()
	return string(out), err
}

func TestTypedInvoke(t *testing.T) {
	out, err := triage(t, daemontest.Start(t, modeltest.New(t), "--script=triage=../triage.toml", "--model=scripted:triage"))
	if want := "Triage[team=billing, urgent=true, summary=The customer was charged twice.]\n"; err != nil || !strings.HasSuffix(out, want) {
		t.Errorf("got %q, %v; want %q", out, err, want)
	}
}

func TestBrokenConstraintNeverReachesJava(t *testing.T) {
	rambling := `{"filing": {"team": "billing", "urgent": true, "summary": "` + strings.Repeat("x", 201) + `"}}`
	out, err := triage(t, daemontest.Start(t, modeltest.New(t, modeltest.Turn{Output: rambling, Repeat: true})))
	if err == nil || !strings.Contains(out, "ABORTED") || !strings.Contains(out, "summary") || strings.Contains(out, "Triage[") {
		t.Errorf("got %q, %v", out, err)
	}
}
