package proctest

import (
	"regexp"
	"testing"
	"time"
)

var serving = regexp.MustCompile(`"serving".*?"(127\.0\.0\.1:\d+)"`)

// StartDaemon starts a kedid that serves only its API, on a free port unless the flags name one.
// It returns once that is served, with the address.
func StartDaemon(t testing.TB, kedid string, env []string, flags ...string) (*Process, string) {
	t.Helper()
	env = append([]string{"KEDI_LISTEN=127.0.0.1:0", "KEDI_CONSOLE=off", "KEDI_METRICS=off"}, env...)
	p := Start(t, "kedid", env, append([]string{kedid}, flags...)...)
	for deadline := time.After(patience); ; {
		if match := serving.FindStringSubmatch(p.Stderr()); match != nil {
			return p, match[1]
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-p.exited:
			t.Fatalf("kedid has ended: %v", p.cmd.ProcessState)
		case <-deadline:
			t.Fatalf("kedid does not serve after %v", patience)
		}
	}
}
