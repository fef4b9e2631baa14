package server_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// A reviewer is the client's end of Review.
type reviewer struct {
	kediv1.ApprovalService_ReviewClient
	t *testing.T
	// skipped holds what has come before it was awaited.
	skipped []*kediv1.ReviewResponse
}

func (w *world) review(filter string) *reviewer {
	w.t.Helper()
	r := &reviewer{ApprovalService_ReviewClient: must(w.approvals().Review(w.context()))(w.t), t: w.t}
	r.say("start {" + filter + "}")
	return r
}

func (r *reviewer) say(text string) {
	r.t.Helper()
	if err := r.Send(message[kediv1.ReviewRequest](r.t, text)); err != nil {
		r.t.Fatal(err)
	}
}

// hear returns the first message not yet heard in which get finds something.
func hear[M any](r *reviewer, get func(*kediv1.ReviewResponse) *M) *M {
	r.t.Helper()
	for i := 0; ; i++ {
		if i == len(r.skipped) {
			r.skipped = append(r.skipped, must(r.Recv())(r.t))
		}
		if m := get(r.skipped[i]); m != nil {
			r.skipped[i] = nil
			return m
		}
	}
}

func (r *reviewer) pending() *kediv1.Approval {
	r.t.Helper()
	return hear(r, (*kediv1.ReviewResponse).GetPending)
}

func (r *reviewer) decide(name, decision string) *kediv1.DecisionOutcome {
	r.t.Helper()
	r.say(fmt.Sprintf("decide { name: %q %s }", name, decision))
	return hear(r, (*kediv1.ReviewResponse).GetOutcome)
}

func (w *world) approval(name string) *kediv1.Approval {
	w.t.Helper()
	return must(w.approvals().GetApproval(w.context(), &kediv1.GetApprovalRequest{Name: name}))(w.t)
}

func (w *world) decide(name, decision string) (*kediv1.Approval, error) {
	return w.approvals().DecideApproval(w.context(), message[kediv1.DecideApprovalRequest](w.t, fmt.Sprintf("name: %q %s", name, decision)))
}

func TestACallerAHostAndAReviewerMeet(t *testing.T) {
	for _, grace := range []string{"20ms", "1h"} {
		t.Run(grace, func(t *testing.T) {
			turns := []turn{calls("t", `{"n": 900}`), done("ok", `"n":50`)}
			onEachStore(t, []string{"--park-grace=" + grace}, turns, func(t *testing.T, a, b, c *world) {
				h, r := b.host(shop), c.review("")
				hear(r, (*kediv1.ReviewResponse).GetCaughtUp)
				caller := a.run(query(t, using("t"), shared(""), ask+`subject: "ada"`))
				request, pending := caller.approval(), r.pending()
				wantEqual(t, pending.Request, request)
				if grace != "1h" {
					a.reaches(caller.name(), kediv1.Run_STATE_PARKED)
				}

				outcome := r.decide(pending.Name, `action: ACTION_EDIT arguments: '{"n":50}' reason: "less" decider: "grace"`)
				wantEqual(t, await(caller, (*kediv1.Event).GetWithdrawn), &kediv1.Withdrawn{Id: request.Id, Cause: kediv1.Withdrawn_CAUSE_DECIDED})
				call := h.call()
				wantEqual(t, call.Arguments, `{"n":50}`)
				h.reply(call, ok)
				caller.gives(`"done"`)

				record := b.approval(pending.Name)
				if record.State != kediv1.Approval_STATE_EDITED || record.Decider != "grace" || record.Reason != "less" ||
					record.Request.Arguments != `{"n":900}` || record.EditedArguments != `{"n":50}` || record.DecideTime.AsTime().Before(record.CreateTime.AsTime()) {
					t.Errorf("the record is %v", record)
				}
				wantEqual(t, outcome, &kediv1.DecisionOutcome{Name: pending.Name, Approval: record})
				wantEqual(t, hear(r, (*kediv1.ReviewResponse).GetClosed), record)
			})
		})
	}
}

func TestTheFirstDecisionWinsAndTheOthersLearnOfIt(t *testing.T) {
	onEachStore(t, quick, nil, func(t *testing.T, a, b, c *world) {
		caller := a.run(query(t, callT, tool(""), askFirst))
		request := caller.approval()
		errs := make([]error, 6)
		var deciders sync.WaitGroup
		for i := range errs {
			deciders.Go(func() {
				_, errs[i] = []*world{a, b, c}[i%3].decide(request.Name, fmt.Sprintf(`action: ACTION_EDIT arguments: '{"n":%d}' decider: "%d"`, i, i))
			})
		}
		deciders.Wait()
		winner := b.approval(request.Name).Decider
		for i, err := range errs {
			if fmt.Sprint(i) != winner {
				wantStatus(t, err, codes.FailedPrecondition, "ALREADY_DECIDED", "edited")
				wantEqual(t, detail[*kediv1.Approval](err).GetDecider(), winner)
			} else if err != nil {
				t.Errorf("the winner got %v", err)
			}
		}
		call := caller.tool()
		wantEqual(t, call.Arguments, `{"n":`+winner+`}`)
		caller.decide(request, "action: ACTION_DENY")
		wantEqual(t, await(caller, (*kediv1.Event).GetAnswerIgnored).Approval.GetDecider(), winner)
		caller.reply(call, ok)
		caller.gives(`"ok"`)

		late := c.review("").decide(request.Name, "action: ACTION_DENY")
		if late.Refusal.GetReason() != "ALREADY_DECIDED" || late.Approval.GetDecider() != winner {
			t.Errorf("the outcome is %v", late)
		}
	})
}

func TestAnInvalidEditIsRefusedToItsDecider(t *testing.T) {
	onEachStore(t, quick, nil, func(t *testing.T, a, b, _ *world) {
		name := a.detach(query(t, callT, tool(""), askFirst))
		pending := b.review("").pending()
		for edit, cause := range map[string]string{`{"n": "lots"}`: "int", `{"n": `: "JSON", ``: "JSON", `{"other": 1}`: "other"} {
			a.reaches(name, kediv1.Run_STATE_PARKED)
			wantStatus(t, errorOf(b.decide(pending.Name, "action: ACTION_EDIT arguments: '"+edit+"'")), codes.InvalidArgument, "INVALID_EDIT", cause)
			if now := a.approval(pending.Name); now.State != kediv1.Approval_STATE_PENDING || now.Decider != "" {
				t.Errorf("after %s the approval is %v", edit, now)
			}
		}
		wantStatus(t, errorOf(b.decide(pending.Name, "")), codes.InvalidArgument, "INVALID_REQUEST", "action")
		wantStatus(t, errorOf(b.decide(name+"/approvals/none", "action: ACTION_ALLOW")), codes.NotFound, "NOT_FOUND", "approvals/none")

		wantEqual(t, must(b.decide(pending.Name, `action: ACTION_DENY reason: "no"`))(t).State, kediv1.Approval_STATE_DENIED)
		wantStatus(t, errorOf(a.watch(name, 0)), codes.PermissionDenied, "DENIED")
	})
}

func TestApprovalsAreListedAndReviewedByFilter(t *testing.T) {
	w := newWorldWith(t, quick)
	var names []string
	for _, start := range []string{`subject: "ada"`, `subject: "bob" labels { key: "k" value: "v" }`, "approval_timeout { nanos: 1000000 }"} {
		names = append(names, w.detach(query(t, callT, tool(""), askFirst+start)))
		w.eventually("the run has asked", func() bool { return w.get(names[len(names)-1]).LastSequence > 1 })
	}
	w.reaches(names[2], kediv1.Run_STATE_FAILED)
	for filter, want := range map[string][]string{
		``:                               names[:2],
		`subject: "ada"`:                 names[:1],
		`labels { key: "k" value: "v" }`: names[1:2],
		`run: "` + names[2] + `"`:        nil,
		`show_closed: true`:              names,
	} {
		var listed, reviewed []string
		for _, a := range must(w.approvals().ListApprovals(w.context(), message[kediv1.ListApprovalsRequest](t, filter)))(t).Approvals {
			listed = append(listed, a.Request.Run)
			wantEqual(t, a.State == kediv1.Approval_STATE_EXPIRED, a.Request.Run == names[2])
		}
		wantEqual(t, listed, want)
		if strings.HasPrefix(filter, "show") {
			continue
		}
		r := w.review(filter)
		for m := must(r.Recv())(t); m.GetCaughtUp() == nil; m = must(r.Recv())(t) {
			reviewed = append(reviewed, m.GetPending().GetRequest().GetRun())
		}
		wantEqual(t, reviewed, want)
	}

	r := w.review(`subject: "nobody"`)
	hear(r, (*kediv1.ReviewResponse).GetCaughtUp)
	w.Stop()
	wantStatus(t, errorOf(r.Recv()), codes.Unavailable, "DAEMON_STOPPING")
}
