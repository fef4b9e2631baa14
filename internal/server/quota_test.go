package server_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/auth/authtest"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/modeltest"
)

// fileFlag returns a flag that names a new file with the given text.
func fileFlag(t *testing.T, flag, text string) string {
	path := filepath.Join(t.TempDir(), flag+".toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return "--" + flag + "=" + path
}

// neighbours returns one daemon as each of two tenants sees it.
func neighbours(t *testing.T, model *modeltest.Server, flags ...string) (acme, globex *world) {
	keys := authtest.Keys(t, member("acme", "ada", identity.Admin), member("globex", "ada", identity.Admin))
	w := &world{Daemon: daemontest.Start(t, model, append(flags, keys.Flag(), metricsOn)...), t: t, model: model}
	return w.with(keys.As("acme/ada")), w.with(keys.As("globex/ada"))
}

// wantRetry checks a refusal that says when to try again, and returns that.
func wantRetry(t *testing.T, err error, reason, limit string) time.Duration {
	t.Helper()
	failure := wantStatus(t, err, codes.ResourceExhausted, reason, limit)
	delay := detail[*errdetails.RetryInfo](err).GetRetryDelay().AsDuration()
	if failure.Limit != limit || delay <= 0 || delay != failure.RetryDelay.AsDuration() {
		t.Errorf("the failure is %v, and the RetryInfo says %v", failure, delay)
	}
	return delay
}

func (w *world) startRun(start *kediv1.Start) error {
	return errorOf(w.runs().StartRun(w.context(), &kediv1.StartRunRequest{Start: start}))
}

// refusedOrNot waits until a trivial run is refused, or is not.
func (w *world) refusedOrNot(refused bool) (err error) {
	w.t.Helper()
	w.eventually(fmt.Sprint("refused is ", refused), func() bool {
		_, err = w.invoke(query(w.t, "= hi", "", ""))
		return (err != nil) == refused
	})
	return err
}

func TestATenantsRateBindsStartsAndCompilesButNoOtherTenant(t *testing.T) {
	acme, globex := neighbours(t, modeltest.New(t), fileFlag(t, "quotas", "[tenants.acme]\nrate = 0.001\nburst = 3"))
	start, once := query(t, "= hi", "", ""), query(t, "= hi", "", `request_id: "once"`)
	acme.compile(start)
	acme.gives(start, `"hi"`)
	name := acme.detach(once)

	if delay := wantRetry(t, errorOf(acme.invoke(start)), "QUOTA_EXCEEDED", "rate"); delay < 10*time.Minute || delay > 1000*time.Second {
		t.Errorf("the delay is %v, want a little under 1000 s", delay)
	}
	wantRetry(t, acme.startRun(start), "QUOTA_EXCEEDED", "rate")
	wantRetry(t, errorOf(acme.push("p", start)), "QUOTA_EXCEEDED", "rate")
	wantEqual(t, acme.run(start).fails(codes.ResourceExhausted, "QUOTA_EXCEEDED").RetryDelay != nil, true)

	wantEqual(t, acme.detach(once), name)
	acme.ends(name, `"hi"`)
	for range 5 {
		globex.gives(start, `"hi"`)
	}
	wantMetrics(map[string]float64{`kedid_refusals_total{limit="rate",tenant="acme"}`: 4}, acme)
}

func TestLiveRunsCountOverTheCluster(t *testing.T) {
	flags := append([]string{fileFlag(t, "quotas", "[default]\nlive_runs = 2"), "--heartbeat=300ms"}, quick...)
	onEachStore(t, flags, nil, func(t *testing.T, a, b, c *world) {
		waits := query(t, callT, tool(readOnly), "")
		live := b.run(ephemeral(waits))
		call := live.tool()
		parked := a.detach(waits)
		a.reaches(parked, kediv1.Run_STATE_PARKED)
		wantRetry(t, c.refusedOrNot(true), "QUOTA_EXCEEDED", "live_runs")

		live.reply(call, ok)
		live.gives(`"ok"`)
		_ = c.refusedOrNot(false)
		c.eventually("a second run is stored", func() bool { return c.startRun(waits) == nil })
		wantRetry(t, a.refusedOrNot(true), "QUOTA_EXCEEDED", "live_runs")
		must(b.runs().CancelRun(b.context(), &kediv1.CancelRunRequest{Name: parked}))(t)
		_ = a.refusedOrNot(false)
	})
}

func TestARunThatHasEndedLeavesItsPlaceAtOnce(t *testing.T) {
	w := newWorldWith(t, []string{fileFlag(t, "quotas", "[default]\nlive_runs = 1"), "--heartbeat=1h"})
	for i := range 10 {
		w.gives(query(t, "= hi", "", ""), `"hi"`)
		w.refuses(query(t, "= <nothing>", "", fmt.Sprintf(`request_id: "bad-%d"`, i)), codes.InvalidArgument, "INVALID_PROGRAM")
		for range 2 {
			w.gives(query(t, "= hi", "", fmt.Sprintf(`request_id: "good-%d"`, i)), `"hi"`)
		}
	}
	w.detach(query(t, callT, tool(readOnly), ""))
	wantRetry(t, errorOf(w.invoke(query(t, "= hi", "", ""))), "QUOTA_EXCEEDED", "live_runs")
}

func TestTokensCountOverTheClusterAndOutlastARestart(t *testing.T) {
	const century = `period = "876000h"` // so that none ends during the test
	flags := []string{fileFlag(t, "quotas", "[default]\ntokens = 20\n"+century), "--heartbeat=300ms"}
	onEachStore(t, flags, []turn{done(), calls("t", "{}"), done()}, func(t *testing.T, a, b, c *world) {
		a.gives(query(t, using(), "", ""), `"done"`)
		// This passes the quota with its first request, and may still make its second.
		run := b.run(query(t, using("t"), tool(readOnly), ""))
		call := run.tool()
		if delay := wantRetry(t, c.refusedOrNot(true), "QUOTA_EXCEEDED", "tokens"); delay < time.Hour {
			t.Errorf("the delay is %v, want the rest of the period", delay)
		}
		run.reply(call, ok)
		run.gives(`"done"`)

		c.Restart(t)
		wantRetry(t, errorOf(c.invoke(query(t, "= hi", "", ""))), "QUOTA_EXCEEDED", "tokens")
	})
}

func TestAFloodIsShedWhileItsRunsFinishAndOthersAreServed(t *testing.T) {
	acme, globex := neighbours(t, modeltest.New(t), "--max-runs=8", "--max-queued-runs=2", "--park-grace=20ms")
	waits, trivial := query(t, callT, tool(readOnly), "ephemeral: true"), query(t, "= hi", "", "")
	h := globex.host(shopWith(readOnly))
	parked := globex.detach(query(t, callT, shared(""), ""))
	globex.reaches(parked, kediv1.Run_STATE_PARKED)
	wantMetrics(map[string]float64{"kedid_runs_active": 0}, acme)

	flood := map[*call]*kediv1.ToolCall{}
	for range 8 {
		c := acme.run(waits)
		flood[c] = c.tool()
	}
	wantRetry(t, errorOf(acme.invoke(trivial)), "OVERLOADED", "max-runs")
	queued := []string{acme.detach(trivial), acme.detach(trivial)}
	wantRetry(t, acme.startRun(trivial), "OVERLOADED", "max-queued-runs")

	globex.gives(trivial, `"hi"`)
	globex.ends(globex.detach(trivial), `"hi"`)
	h.reply(h.call(), ok)
	globex.ends(parked, `"ok"`)

	wantEqual(t, acme.get(queued[0]).State, kediv1.Run_STATE_QUEUED)
	for c, call := range flood {
		c.reply(call, ok)
		c.gives(`"ok"`)
	}
	for _, name := range queued {
		acme.ends(name, `"hi"`)
	}
}

func TestTenantsTakeTurnsAtAProvider(t *testing.T) {
	hold := modeltest.NewHold()
	model := modeltest.New(t, turn{Text: "done", Hold: hold, Repeat: true})
	models := fmt.Sprintf("[providers.narrow]\napi = 'openai-chat'\nurl = %q\nconcurrency = 1\n", model.URL)
	acme, globex := neighbours(t, model, fileFlag(t, "models", models), "--model=narrow:m")
	const flood = 8
	var ends []func()
	for i, w := range append(slices.Repeat([]*world{acme}, flood), globex) {
		name := w.detach(query(t, fmt.Sprintf("[reply] << Number %d.\n= <reply>", i), "", ""))
		w.eventually("the run asks the model", func() bool { return len(w.get(name).Waits) > 0 })
		ends = append(ends, func() { w.ends(name, `"done"`) })
	}
	hold.Release()
	for _, end := range ends {
		end()
	}
	last := fmt.Sprintf("Number %d.", flood)
	if at := slices.IndexFunc(model.Requests(), func(r modeltest.Request) bool { return strings.Contains(r.Text, last) }); at < 0 || at > flood/2 {
		t.Errorf("the second tenant's request was number %d of %d", at+1, flood+1)
	}
}

func TestARunThatFindsNoPythonWorkerMayBeTriedAgain(t *testing.T) {
	w := newWorldWith(t, []string{"--max-python-workers=1"})
	start := query(t, "= `t().upper()`", tool(readOnly), "ephemeral: true")
	first := w.run(start)
	call := first.tool()
	wantRetry(t, errorOf(w.invoke(start)), "OVERLOADED", "max-python-workers")
	wantRetry(t, w.startRun(query(t, "= `'not compiled yet'.upper()`", "", "")), "OVERLOADED", "max-python-workers")
	first.reply(call, ok)
	first.gives(`"OK"`)
}

func TestATenantThatHasSpentItsRateCanStillHostItsRunsCalls(t *testing.T) {
	acme, _ := neighbours(t, modeltest.New(t), fileFlag(t, "quotas", "[tenants.acme]\nrate = 0.001\nburst = 1"))
	first, start := acme.host(shop+`process_id: "p"`), query(t, callT, shared(""), "")
	run := acme.detach(start)
	first.call()
	first.hangUp()
	wantRetry(t, acme.startRun(start), "QUOTA_EXCEEDED", "rate")

	back := acme.host(shop + `process_id: "p"`)
	back.reply(back.call(), ok)
	acme.ends(run, `"ok"`)
}
