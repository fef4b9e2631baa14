package server_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// shop registers the tool t, and shopWith gives that further fields.
var shop = shopWith("")

func shopWith(fields string) string {
	return `tools { name: "t" parameters { name: "n" type: "int" default_value: "1" } ` + fields + `} `
}

// shared is the part of a program that takes t from toolsets/shop.
func shared(fields string) string {
	return `tools { name: "t" toolset: "toolsets/shop" ` + fields + `} defaults { tools: "t" } `
}

func TestAToolsetCompilesWithItsHostsDownAndItsCallsWait(t *testing.T) {
	const orders = `tools { name: "t" description: "Finds an order." risk: RISK_READ_ONLY parameters { name: "order" type: "Order" } returns: "list[Line]" }
		types { name: "Order" fields { name: "id" constraints { min_length: 2 } } } types { name: "Line" fields { name: "price" type: "int" } }`
	turns := []turn{calls("t", `{"order": {"id": "x"}}`), calls("t", `{"order": {"id": "A1"}}`), done(`"price":3`)}
	onEachStore(t, quick, turns, func(t *testing.T, a, b, _ *world) {
		start := query(t, using("t"), shared(""), `subject: "ada"`)
		if mistake := a.compile(start).Diagnostics[0]; !strings.Contains(mistake.Message, "no host has registered toolsets/shop") {
			t.Errorf("the mistake is %v", mistake)
		}
		b.host(orders).hangUp()
		wantEqual(t, len(a.toolHosts(0).Types), 2)
		wantEqual(t, a.compile(start).Ok, true)

		name := a.detach(start)
		wait := a.reaches(name, kediv1.Run_STATE_PARKED).Waits[0]
		if wait.Toolset != "toolsets/shop" || wait.ProcessId != "" {
			t.Errorf("the wait is %v", wait)
		}
		h := b.host(orders)
		call := h.call()
		if call.Arguments != `{"order":{"id":"A1"}}` || call.Run != name || call.Subject != "ada" || call.Toolset != "toolsets/shop" || call.Id != wait.Id {
			t.Errorf("the call is %v", call)
		}
		h.reply(call, `value: '[{"price": 3}]'`)
		a.ends(name, `"done"`)
	})
}

func TestAProgramCannotLowerOrReshapeAToolsetsTool(t *testing.T) {
	w := newWorld(t)
	w.host(shopWith("risk: RISK_SENSITIVE always_ask: true"))
	c := w.run(query(t, "> approval: allow\n"+callT, shared(readOnly+allow), ""))
	wantEqual(t, c.approval().Risk, kediv1.Risk_RISK_SENSITIVE)

	for _, fields := range []string{"idempotent: true", `parameters { name: "x" }`, `returns: "int"`, `parameters_schema: "{}"`} {
		w.run(query(t, callT, shared(fields), "")).fails(codes.InvalidArgument, "INVALID_REQUEST", "host defines")
	}
	w.run(query(t, "= x", `tools { name: "u" toolset: "toolsets/shop" }`, "")).fails(codes.InvalidArgument, "INVALID_PROGRAM", `no tool "u"`)
	w.refuses(query(t, callT, shared(""), ""), codes.InvalidArgument, "INVALID_REQUEST", "ephemeral", "toolset")
}

func TestAProgramsTypesDoNotReplaceAToolsets(t *testing.T) {
	const amount = `types { name: "Amount" alias: "int" constraints { le: "100" } } `
	w := newWorld(t)
	h := w.host(amount + `tools { name: "t" risk: RISK_READ_ONLY parameters { name: "n" type: "Amount | Literal['Amount']" } returns: "Decimal" }`)
	for _, own := range []string{amount, `types { name: "Amount" alias: "int" } types { name: "Amount_2" } `} {
		if _, err := w.watch(w.detach(query(t, "= <t(`500`)>", shared("")+own, "")), 0); err == nil || !strings.Contains(err.Error(), "100") {
			t.Errorf("500 gave %v", err)
		}
		name := w.detach(query(t, "= <t(Amount)>", shared("")+own, ""))
		h.reply(h.call(), `value: '"1.5"'`)
		w.ends(name, `"1.5"`)
	}
	w.run(query(t, "= x", shared("")+`types { name: "Decimal" }`, "")).fails(codes.InvalidArgument, "INVALID_PROGRAM", "Decimal")
}

func TestHostsShareCallsWithinTheirCapacities(t *testing.T) {
	onEachStore(t, quick, nil, func(t *testing.T, a, b, c *world) {
		small, large := b.host(shop+"capacity: 1"), c.host(shop+"capacity: 2")
		names := map[string]bool{}
		for range 4 {
			names[a.detach(query(t, callT, shared(""), ""))] = true
		}
		first, second, third := small.call(), large.call(), large.call()
		for _, call := range []*kediv1.ToolCall{first, second, third} {
			delete(names, call.Run)
		}
		wantEqual(t, len(names), 1)
		for name := range names {
			wantEqual(t, a.reaches(name, kediv1.Run_STATE_PARKED).Waits[0].ProcessId, "")
		}

		large.answer(first, ok)
		next(large, (*kediv1.HostResponse).GetAnswerIgnored)
		small.reply(first, ok)
		wantEqual(t, names[small.call().Run], true)
		a.ends(first.Run, `"ok"`)
	})
}

func TestACallThatNoHostTookIsAPlainTimeout(t *testing.T) {
	w := newWorld(t)
	w.host(shop).hangUp()
	w.toolHosts(0)
	_, err := w.watch(w.detach(query(t, callT, shared("timeout { nanos: 20000000 }"), "")), 0)
	wantEqual(t, wantStatus(t, err, codes.Aborted, "TOOL_FAILED").Classes[0], "TimeoutError")
}

func TestAHostHearsOfCallsThatEndWithoutIt(t *testing.T) {
	onEachStore(t, quick, nil, func(t *testing.T, a, b, _ *world) {
		h := b.host(shop)
		name := a.detach(query(t, callT, shared(""), ""))
		call := h.call()
		must(a.runs().CancelRun(a.context(), &kediv1.CancelRunRequest{Name: name}))(t)
		wantEqual(t, next(h, (*kediv1.HostResponse).GetWithdrawn), &kediv1.Withdrawn{Id: call.Id, Attempt: 1, Cause: kediv1.Withdrawn_CAUSE_ABANDONED})
		h.answer(call, ok)
		next(h, (*kediv1.HostResponse).GetAnswerIgnored)

		name = a.detach(query(t, callT, shared("timeout { seconds: 1 }"), ""))
		h.call()
		wantEqual(t, next(h, (*kediv1.HostResponse).GetWithdrawn).Cause, kediv1.Withdrawn_CAUSE_TIMED_OUT)
		wantStatus(t, errorOf(a.watch(name, 0)), codes.Aborted, "OUTCOME_UNKNOWN")
	})
}

func TestADrainingHostFinishesItsCallsAndTakesNoMore(t *testing.T) {
	w := newWorld(t)
	leaving := w.host(shop)
	w.detach(query(t, callT, shared(""), ""))
	call := leaving.call()
	leaving.say("drain {}")
	leaving.say(`tool_result { id: "marker" value: "1" }`)
	next(leaving, (*kediv1.HostResponse).GetAnswerIgnored)

	name := w.detach(query(t, callT, shared(""), ""))
	wantEqual(t, w.host(shop).call().Run, name)
	leaving.reply(call, ok)
	if response, err := leaving.Recv(); !errors.Is(err, io.EOF) {
		t.Errorf("after the last result: %v, %v", response, err)
	}
}

func TestAHostIsGoneOnlyOnceItHasBeenAwayForTheGrace(t *testing.T) {
	const grace = 500 * time.Millisecond
	onEachStore(t, []string{"--park-grace=20ms", "--heartbeat=300ms", "--host-grace=" + grace.String()}, nil, func(t *testing.T, a, b, c *world) {
		h := b.host(shop + `process_id: "p1"`)
		name := a.detach(query(t, callT, shared(""), ""))
		call := h.call()
		h.hangUp()
		h = c.host(shop + `process_id: "p1"`)
		wantEqual(t, h.call(), call)
		time.Sleep(2 * grace)
		h.reply(call, ok)
		a.ends(name, `"ok"`)

		name = a.detach(query(t, callT, shared(""), ""))
		h.call()
		h.hangUp()
		other := b.host(shop)
		wantStatus(t, errorOf(a.watch(name, 0)), codes.Aborted, "OUTCOME_UNKNOWN")
		name = a.detach(query(t, callT, shared(""), ""))
		wantEqual(t, other.call().Run, name) // It was never sent the lost one.
	})
}

func TestAProcessTakesOverWhatItsOldStreamWasGiven(t *testing.T) {
	onEachStore(t, quick, nil, func(t *testing.T, a, b, c *world) {
		// The new stream is full, so the second call goes to the old one, which its process has given up.
		current := b.host(shop + `process_id: "p1" capacity: 1`)
		a.detach(query(t, callT, shared(""), ""))
		current.call()
		old := c.host(shop + `process_id: "p1" capacity: 2`)
		old.call()
		name := a.detach(query(t, callT, shared(""), ""))
		lost := old.call()
		old.hangUp()

		wantEqual(t, current.call(), lost)
		current.reply(lost, ok)
		a.ends(name, `"ok"`)
	})
}

func TestAHostKeepsItsCallOverARestart(t *testing.T) {
	w := newWorld(t)
	h := w.host(shop + `process_id: "p1"`)
	name := w.detach(query(t, callT, shared(""), ""))
	call := h.call()
	w.Restart(t)
	wantStatus(t, errorOf(h.Recv()), codes.Unavailable, "DAEMON_STOPPING")
	h = w.host(shop + `process_id: "p1"`)
	wantEqual(t, h.call(), call)
	h.reply(call, ok)
	w.ends(name, `"ok"`)
}

func TestDuringARolloutACallGoesToAHostThatMatches(t *testing.T) {
	onEachStore(t, quick, nil, func(t *testing.T, a, b, c *world) {
		// The runs wait at a tool of their caller's, so that they begin under one registration and call under another.
		const pause = `tools { name: "pause" risk: RISK_READ_ONLY } queries { options { tools: "pause" } }`
		begin := func() (resume func() *call) {
			run := a.run(query(t, "> show: <pause()>\n"+callT, shared("")+pause, ""))
			paused := run.tool()
			return func() *call { run.reply(paused, ok); return run }
		}
		old := b.host(shopWith("risk: RISK_SENSITIVE"))
		before := begin()
		fresh := c.host(`tools { name: "t" risk: RISK_READ_ONLY parameters { name: "m" default_value: '"new"' } }`)
		during := begin()
		hosts := a.toolHosts(2).Hosts
		wantEqual(t, []bool{hosts[0].Outdated, hosts[1].Outdated}, []bool{false, true})

		before()
		wantEqual(t, old.call().Arguments, `{"n":1}`)
		during()
		call := fresh.call()
		wantEqual(t, call.Arguments, `{"m":"new"}`)
		wantEqual(t, call.Risk, kediv1.Risk_RISK_SENSITIVE)
	})
}

func TestAHostGetsNoCallMadeWithLessCareThanItAsks(t *testing.T) {
	w := newWorldWith(t, quick)
	w.host(shopWith(readOnly)).hangUp()
	w.toolHosts(0)
	name := w.detach(query(t, callT, shared(""), ""))
	w.reaches(name, kediv1.Run_STATE_PARKED)

	strict := w.host(shopWith("always_ask: true"))
	strict.say("drain {}")
	if response, err := strict.Recv(); !errors.Is(err, io.EOF) {
		t.Errorf("the strict host got %v, %v", response, err)
	}
	wantEqual(t, w.host(shopWith(readOnly+`description: "Reworded."`)).call().Run, name)
}

func TestABadRegistrationIsRefused(t *testing.T) {
	w := newWorldWith(t, []string{"--max-start-wait=100ms"})
	wantStatus(t, errorOf(w.register(shopWith(`returns: "Nope"`)).Recv()), codes.InvalidArgument, "INVALID_PROGRAM", "Nope")
	wantStatus(t, errorOf(w.register(shop+shop).Recv()), codes.InvalidArgument, "INVALID_PROGRAM", "twice")
	wantStatus(t, errorOf(w.register(shopWith(allow)).Recv()), codes.InvalidArgument, "INVALID_REQUEST", "approval")
	wantStatus(t, errorOf(must(w.tools().Host(w.context()))(t).Recv()), codes.ResourceExhausted, "LIMIT_EXCEEDED", "max-start-wait")
	wantEqual(t, len(must(w.tools().ListToolsets(w.context(), &kediv1.ListToolsetsRequest{}))(t).Toolsets), 0)

	h := w.host(shop)
	h.say("register { toolset: 'toolsets/shop' " + shop + "}")
	wantStatus(t, errorOf(h.Recv()), codes.InvalidArgument, "INVALID_REQUEST", "first message")
}
