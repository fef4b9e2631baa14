package server_test

import (
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

const payNineHundred = "= <t(`900`)>"

func TestOnlyWhoSatisfiesEveryRuleMayAnswer(t *testing.T) {
	o := newOffice(t, overFiveHundred+fourEyes)
	onEachStore(t, o.flags(quick...), nil, func(t *testing.T, a, b, c *world) {
		// Fred is in finance, but it is his run. His ceiling and the tool's owner want to be asked too.
		fred := a.with(o.As("fred"))
		caller := fred.run(query(t, payNineHundred, tool("always_ask: true"), askFirst))
		request := caller.waitsForOthers()
		wantEqual(t, request.Rules, []*kediv1.Rule{
			{Name: "large", Description: "refunds over 500 need someone from finance", Verdict: kediv1.Policy_POLICY_ASK},
			{Name: "four-eyes", Description: "no one approves their own run"},
		})

		for _, answer := range []string{allowIt + ` decider: "grace"`, "action: ACTION_DENY", `action: ACTION_EDIT arguments: '{"n": 1}'`} {
			caller.decide(request, answer)
			wantEqual(t, await(caller, (*kediv1.Event).GetAnswerIgnored).Refusal.GetReason(), "PERMISSION_DENIED")
			for name, rule := range map[string]string{"fred": "own run", "sam": "from finance", "root": "from finance"} {
				_, err := b.with(o.As(name)).decide(request.Name, answer)
				wantStatus(t, err, codes.PermissionDenied, "PERMISSION_DENIED", rule)
			}
			wantEqual(t, c.with(o.As("sam")).review("").decide(request.Name, answer).Refusal.GetReason(), "PERMISSION_DENIED")
		}
		admin := b.with(o.As("root")).attach(caller.name(), 0, "other")
		admin.decide(admin.waitsForOthers(), allowIt)
		wantEqual(t, await(admin, (*kediv1.Event).GetAnswerIgnored).Refusal.GetReason(), "PERMISSION_DENIED")
		if err := admin.CloseSend(); err != nil {
			t.Fatal(err)
		}
		wantEqual(t, fred.record(caller.name()), []string{"STATE_PENDING [large four-eyes]"})

		wantEqual(t, must(c.with(o.As("grace")).decide(request.Name, "action: ACTION_DENY reason: 'too much'"))(t).Decider, "grace")
		caller.fails(codes.PermissionDenied, "DENIED", "too much")
	})
}

func TestACallerWhomTheRulesPermitAnswersOnRun(t *testing.T) {
	o := newOffice(t, overFiveHundred)
	c := newWorldWith(t, o.flags()).with(o.As("fred")).run(query(t, payNineHundred, tool(""), ""))
	request := c.approval()
	wantEqual(t, c.events[len(c.events)-1].ObserveOnly, false)
	c.decide(request, allowIt)
	c.reply(c.tool(), ok)
	c.gives(`"ok"`)
}

func TestAnAskThatNamesNoDeciderNeedsAnApprover(t *testing.T) {
	o := newOffice(t, `default = "ask"`)
	w := newWorldWith(t, o.flags())
	c := w.with(o.As("fred")).run(query(t, callT, tool(readOnly), ""))
	must(w.with(o.As("root")).decide(c.waitsForOthers().Name, allowIt))(t)
	c.reply(c.tool(), ok)
	c.gives(`"ok"`)
}

func TestWithoutCredentialsNoOneCanClaimToBeSomeoneElse(t *testing.T) {
	w := newWorldWith(t, []string{"--rules=" + newOffice(t, fourEyes).rules})
	request := w.run(query(t, callT, tool(""), askFirst)).waitsForOthers()
	_, err := w.decide(request.Name, allowIt+` decider: "grace"`)
	wantStatus(t, err, codes.PermissionDenied, "PERMISSION_DENIED", "own run")
	wantEqual(t, w.Log.FilterMessageSnippet("without --credentials").Len(), 1)
}

func TestAnEditIsPutToTheRulesAgain(t *testing.T) {
	o := newOffice(t, overFiveHundred+neverNineThousand)
	w := newWorldWith(t, o.flags(quick...))
	ada, grace := w.with(o.As("ada")), w.with(o.As("grace"))
	edit := func(n string) string { return `action: ACTION_EDIT arguments: '{"n": ` + n + `}'` }

	// Ada may approve a small refund. When she makes it a large one, finance is asked.
	c := ada.run(query(t, callT, tool(""), askFirst))
	c.decide(c.approval(), edit("900"))
	second := c.waitsForOthers()
	wantEqual(t, second.Arguments, `{"n":900}`)
	_, err := grace.decide(second.Name, edit(`"lots"`))
	wantStatus(t, err, codes.InvalidArgument, "INVALID_EDIT")
	c.waitsForOthers()
	_, err = ada.decide(second.Name, allowIt)
	wantStatus(t, err, codes.PermissionDenied, "PERMISSION_DENIED")
	// Grace needs no one else for her own edit.
	must(grace.decide(second.Name, edit("800")))(t)
	sent := c.tool()
	wantEqual(t, sent.Arguments, `{"n":800}`)
	c.reply(sent, ok)
	c.gives(`"ok"`)
	wantEqual(t, ada.record(c.name()), []string{"STATE_EDITED [] ada", "STATE_EDITED [large] grace"})

	c = ada.run(query(t, payNineHundred, tool(""), ""))
	must(grace.decide(c.waitsForOthers().Name, edit("9000")))(t)
	c.fails(codes.PermissionDenied, "DENIED", "huge")
	wantEqual(t, ada.record(c.name()), []string{"STATE_EDITED [large] grace", "STATE_FORBIDDEN [huge]"})
}

func TestAnEphemeralRunCannotWaitForWhomTheRulesWant(t *testing.T) {
	o := newOffice(t, overFiveHundred+"[approval.staff]\ndecider = \"'finance' in decider.groups\"")
	w := newWorldWith(t, o.flags())
	grace, small := w.with(o.As("grace")), ephemeral(query(t, callT, tool(""), askFirst))
	grace.run(ephemeral(query(t, payNineHundred, tool(""), ""))).fails(codes.PermissionDenied, "DENIED", "large", "ephemeral")
	w.with(o.As("ada")).run(small).fails(codes.PermissionDenied, "DENIED", "staff", "ephemeral")

	c := grace.run(small)
	c.decide(c.approval(), allowIt)
	c.reply(c.tool(), ok)
	c.gives(`"ok"`)
}

func TestADurableInvokeWaitsForAnOperatorsAsk(t *testing.T) {
	o := newOffice(t, overFiveHundred)
	w := newWorldWith(t, o.flags())
	h, ada, grace := w.with(o.As("till")).host(shop), w.with(o.As("ada")), w.with(o.As("grace"))
	start, ended := query(t, payNineHundred, shared(""), `request_id: "once"`), make(chan struct{})
	go func() {
		defer close(ended)
		ada.gives(start, `"ok"`)
	}()
	pending := grace.review("").pending()
	wantEqual(t, pending.Request.Toolset, "toolsets/shop")
	must(grace.decide(pending.Name, allowIt))(t)
	h.reply(h.call(), ok)
	<-ended
}

func TestARequestEndsAtTheShortestTimeThatItIsGiven(t *testing.T) {
	o := newOffice(t, overFiveHundred+"approval_timeout = '720h'\n[call.now]\nwhen = 'arguments.n == 501'\nverdict = 'ask'\napproval_timeout = '1ms'")
	ada := newWorldWith(t, o.flags()).with(o.As("ada"))
	for start, want := range map[string]time.Duration{"": 720 * time.Hour, "approval_timeout { seconds: 7200 }": 2 * time.Hour} {
		request := ada.run(query(t, payNineHundred, tool(""), start)).waitsForOthers()
		wantEqual(t, time.Until(request.ExpireTime.AsTime()).Round(time.Hour), want)
	}
	name := ada.detach(query(t, "= <t(`501`)>", tool(""), ""))
	ada.reaches(name, kediv1.Run_STATE_FAILED)
	wantEqual(t, ada.record(name), []string{"STATE_EXPIRED [large now]"})
}

func TestApprovalsAreListedByWhenTheyClosed(t *testing.T) {
	o := newOffice(t, overFiveHundred+neverNineThousand)
	onEachStore(t, o.flags(), nil, func(t *testing.T, a, _, _ *world) {
		ada := a.with(o.As("ada"))
		ada.run(query(t, payNineHundred, tool(""), "")).waitsForOthers()
		ada.run(query(t, "= <t(`9000`)>", tool(""), "")).fails(codes.PermissionDenied, "DENIED")
		list := func(since, before *timestamppb.Timestamp) []*kediv1.Approval {
			request := &kediv1.ListApprovalsRequest{ShowClosed: true, ClosedSince: since, ClosedBefore: before}
			return must(ada.approvals().ListApprovals(ada.context(), request))(t).Approvals
		}
		closed := list(nil, nil)[1:]
		at := closed[0].DecideTime
		later := timestamppb.New(at.AsTime().Add(time.Microsecond))
		wantEqual(t, list(at, nil), closed)
		wantEqual(t, list(nil, later), closed)
		wantEqual(t, len(list(later, nil))+len(list(nil, at)), 0)
	})
}

func TestWithoutCredentialsADeciderIsAnonymousWhateverNameTheyGive(t *testing.T) {
	w := newWorldWith(t, []string{fileFlag(t, "rules", "[call.all]\nverdict = 'ask'\n"+fourEyes+"when = 'arguments.n > 500'")})
	reviewer := w.review("")
	w.detach(query(t, "= <t(`501`)>", tool(""), ""))
	_, err := w.decide(reviewer.pending().Name, allowIt+` decider: "grace"`)
	wantStatus(t, err, codes.PermissionDenied, "PERMISSION_DENIED", "does not let anonymous answer")

	run := w.detach(query(t, "= <t(`1`)>", tool(""), ""))
	must(w.decide(reviewer.pending().Name, allowIt))(t)
	caller := w.attach(run, 0, "p")
	caller.reply(caller.tool(), ok)
	w.ends(run, `"ok"`)
}
