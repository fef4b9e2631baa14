package quota

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
)

func read(t *testing.T, text string) (Quotas, error) {
	path := filepath.Join(t.TempDir(), "quotas.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

func TestATenantTakesFromTheDefaultWhatItOmits(t *testing.T) {
	const text = `[default]
rate = 10
burst = 50
live_runs = 100
tokens = 1_000_000

[tenants.slow]
rate = 1.5
period = "1h"

[tenants.free]
rate = 0
tokens = 0
`
	for _, text := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		q, err := read(t, text)
		if err != nil {
			t.Fatal(err)
		}
		for tenant, want := range map[string]Limits{
			"other": {Rate: 10, Burst: 50, LiveRuns: 100, Tokens: 1e6, Period: 24 * time.Hour},
			"slow":  {Rate: 1.5, Burst: 2, LiveRuns: 100, Tokens: 1e6, Period: time.Hour},
			"free":  {LiveRuns: 100, Period: 24 * time.Hour},
		} {
			if got := q.of(tenant); got != want {
				t.Errorf("%s has %+v, want %+v", tenant, got, want)
			}
		}
	}
}

func TestAMistakeIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"[default]\nlive_run = 1":     `"live_runs"`,
		"[tenant.acme]\nrate = 1":     `"tenants"`,
		"":                            "sets no quota",
		"rate = 1":                    `unknown key "rate"`,
		"[default]\ntokens = '1M'":    "quotas.toml:2:",
		"[default]\nrate = nan":       "rate must be",
		"[default]\nburst = 5":        "burst needs a rate",
		"[default]\nperiod = '1d'":    `not "1d"`,
		"[tenants.acme]\ntokens = -1": `"acme"`,
	} {
		if _, err := read(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s in it", text, err, want)
		}
	}
}

func TestWaitingAsLongAsARefusalSaysIsEnough(t *testing.T) {
	for quota, limits := range map[string]Limits{
		"rate":   {Rate: 0.3, Burst: 1, Period: time.Hour},
		"tokens": {Tokens: 10, Period: time.Hour},
	} {
		synctest.Test(t, func(t *testing.T) {
			k := NewKeeper(Quotas{Default: limits})
			for range 20 {
				if err := k.Admit("acme"); err != nil {
					t.Fatal(err)
				}
				k.Charge("acme", 10)
				time.Sleep(77 * time.Millisecond)
				refusal, ok := errors.AsType[*fault.Error](k.Admit("acme"))
				if !ok || refusal.Limit != quota {
					t.Fatalf("got %v, want a refusal for %s", refusal, quota)
				}
				time.Sleep(refusal.RetryAfter - 5*time.Millisecond)
				if k.Admit("acme") == nil {
					t.Fatalf("%v was too long for %s", refusal.RetryAfter, quota)
				}
				time.Sleep(5 * time.Millisecond)
			}
		})
	}
}
