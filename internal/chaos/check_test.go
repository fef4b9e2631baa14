package chaos

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// sound returns the history of a refund that Ada allows just ahead of Bob's denial, and whose host reconnects once.
func sound() *History {
	const run, approval, arguments = "runs/r", "runs/r/approvals/a", `{"cents": 5}`
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	call := &kediv1.ToolCall{Id: "r:1", Attempt: 1, Run: run, Tool: "refund", Arguments: arguments, Risk: kediv1.Risk_RISK_MUTATING}
	events := []*kediv1.Event{
		{Sequence: 1, Kind: &kediv1.Event_Started{Started: &kediv1.Started{Run: run}}},
		{Sequence: 2, Kind: &kediv1.Event_Shown{Shown: &kediv1.Shown{Text: "opened"}}},
		{Sequence: 3, Kind: &kediv1.Event_ToolCall{ToolCall: call}},
		{Sequence: 4, Kind: &kediv1.Event_Result{Result: &kediv1.Result{Value: `"receipt-1"`}}},
	}
	return &History{
		Orders: []*Order{{RequestID: "order-1", Run: run, Shows: []string{"opened"}, Told: `"receipt-1"`}},
		Decisions: []Decision{
			{approval, "ada", kediv1.Approval_STATE_ALLOWED, `{"cents":5}`, at(1)},
			{approval, "bob", kediv1.Approval_STATE_DENIED, arguments, at(1)},
		},
		Replies:    []Reply{{approval, "ada", true, "ada"}, {approval, "bob", false, "ada"}},
		Claims:     map[Attempt][]string{{"r:1", 1}: {"host"}},
		Deliveries: []Delivery{{proto.CloneOf(call), "host", 1, at(2)}, {proto.CloneOf(call), "host", 2, at(3)}},
		Executions: []Execution{{run, "refund", "receipt-1"}},
		Recorded:   map[Attempt]time.Time{{"r:1", 1}: at(4)},
		Feeds:      []*Feed{{run, 0, slices.Clone(events[:2])}, {run, 2, slices.Clone(events[2:])}},
		Approvals: []*kediv1.Approval{{
			Name: approval, State: kediv1.Approval_STATE_ALLOWED, Decider: "ada",
			Request: &kediv1.ApprovalRequest{ToolCallId: "r:1", Tool: "refund", Arguments: arguments},
		}},
		Runs: []*Run{{Events: events, Run: &kediv1.Run{
			Name: run, RequestId: "order-1", State: kediv1.Run_STATE_SUCCEEDED, Value: `"receipt-1"`, LastSequence: 4, EndTime: timestamppb.New(at(5)),
		}}},
	}
}

func fail(h *History, state kediv1.Run_State, reason string) {
	run := h.Runs[0]
	run.State, run.Value, run.Failure, h.Orders[0].Told = state, "", &kediv1.Failure{Reason: reason}, reason
	run.Events[3].Kind = &kediv1.Event_Failure{Failure: run.Failure}
}

func loseOutcome(h *History) {
	fail(h, kediv1.Run_STATE_FAILED, "OUTCOME_UNKNOWN")
	clear(h.Recorded)
}

func TestSoundHistoriesPass(t *testing.T) {
	for name, change := range map[string]func(*History){
		"success":         func(*History) {},
		"unknown outcome": loseOutcome,
		"cancel":          func(h *History) { fail(h, kediv1.Run_STATE_CANCELLED, "CANCELLED"); h.Orders[0].Cancelled = true },
		"edit": func(h *History) {
			a := h.Approvals[0]
			a.State, a.EditedArguments, a.Request.Arguments = kediv1.Approval_STATE_EDITED, a.Request.Arguments, `{"cents": 9}`
			h.Decisions[0].State = a.State
		},
	} {
		h := sound()
		change(h)
		if objections := Check(h); len(objections) > 0 {
			t.Errorf("%s: %v", name, objections)
		}
	}
}

func TestEachCheckerObjects(t *testing.T) {
	tested := map[string]bool{}
	for _, c := range []struct {
		checker, flaw, want string
		spoil               func(*History)
	}{
		{"NoRunLost", "vanished", "has 0 stored runs", func(h *History) { h.Runs = nil }},
		{"NoRunLost", "started twice", "has 2 stored runs", func(h *History) { h.Runs = append(h.Runs, h.Runs[0]) }},
		{"NoRunLost", "never woken", "is STATE_PARKED", func(h *History) { h.Runs[0].State = kediv1.Run_STATE_PARKED }},
		{"NoRunLost", "failed", "is STATE_FAILED", func(h *History) { fail(h, kediv1.Run_STATE_FAILED, "INTERNAL") }},
		{"NoRunLost", "cancelled by nobody", "is STATE_CANCELLED", func(h *History) { fail(h, kediv1.Run_STATE_CANCELLED, "CANCELLED") }},
		{"NoRunLost", "unknown though never claimed", "unknown outcome", func(h *History) { loseOutcome(h); clear(h.Claims) }},
		{"NoRunLost", "unknown though answered", "unknown outcome", func(h *History) { fail(h, kediv1.Run_STATE_FAILED, "OUTCOME_UNKNOWN") }},
		{"NoRunLost", "caller left waiting", `was told ""`, func(h *History) { h.Orders[0].Told = "" }},

		{"ResultsKept", "sibling lost", "its tools gave", func(h *History) { h.Executions = append(h.Executions, Execution{"runs/r", "credit", "receipt-2"}) }},
		{"ResultsKept", "result made up", "its tools gave []", func(h *History) { h.Executions = nil }},

		{"RunOnce", "ran twice", "ran 2 times", func(h *History) { h.Executions = append(h.Executions, h.Executions[0]) }},
		{"RunOnce", "second attempt", "2 calls or attempts", func(h *History) { h.Deliveries[1].Attempt = 2 }},
		{"RunOnce", "second ID", "2 calls or attempts", func(h *History) { h.Deliveries[1].Id = "r:2" }},
		{"RunOnce", "second process", "went to other", func(h *History) { h.Deliveries[1].Process = "other" }},
		{"RunOnce", "claimed twice", "was claimed by", func(h *History) { h.Claims[Attempt{"r:1", 1}] = []string{"host", "host"} }},
		{"RunOnce", "same stream", "twice on one stream", func(h *History) { h.Deliveries[1].Stream = 1 }},
		{"RunOnce", "after its result", "after its result", func(h *History) { h.Deliveries[1].Time = time.Unix(9, 0) }},

		{"Approved", "never asked", "has 0 approvals", func(h *History) { h.Approvals = nil }},
		{"Approved", "denied", "before anyone allowed", func(h *History) { h.Approvals[0].Decider = "bob" }},
		{"Approved", "allowed afterwards", "before anyone allowed", func(h *History) { h.Decisions[0].Time = time.Unix(9, 0) }},
		{"Approved", "other arguments", "but ada approved", func(h *History) { h.Deliveries[1].Arguments = `{"cents": 6}` }},
		{"Approved", "other tool", "but ada approved", func(h *History) { h.Deliveries[1].Tool = "credit" }},

		{"DecidedOnce", "two counted", "counted beside", func(h *History) { h.Replies[1].Counted = true }},
		{"DecidedOnce", "loser misinformed", "its record names", func(h *History) { h.Replies[1].Winner = "eve" }},
		{"DecidedOnce", "record altered", "nobody decided", func(h *History) { h.Approvals[0].State = kediv1.Approval_STATE_DENIED }},
		{"DecidedOnce", "left pending", "nobody decided", func(h *History) { h.Approvals[0].State = kediv1.Approval_STATE_PENDING }},

		{"Gapless", "gap", "event 3 in place of 2", func(h *History) { h.Feeds[1].After = 1 }},
		{"Gapless", "repeat", "event 1 in place of 2", func(h *History) { h.Feeds[0].Events[1] = h.Feeds[0].Events[0] }},
		{"Gapless", "rewritten", "not the stored one", func(h *History) { h.Feeds[0].Events[1] = &kediv1.Event{Sequence: 2} }},
		{"Gapless", "events after the end", "its last is number 6", func(h *History) { h.Runs[0].LastSequence = 6 }},
		{"Gapless", "no start", "has no start", func(h *History) { h.Runs[0].Events[0].Kind = nil }},
		{"Gapless", "two endings", "not how it ended", func(h *History) { h.Runs[0].Value = `"receipt-2"` }},

		{"NoRepeats", "told again", "repeats", func(h *History) { h.Runs[0].Events[1].Kind = h.Runs[0].Events[2].Kind }},
		{"NoRepeats", "line left out", "showed []", func(h *History) { h.Runs[0].Events[1].Kind = nil }},
	} {
		h := sound()
		c.spoil(h)
		if got := strings.Join(Check(h)[c.checker], "\n"); !strings.Contains(got, c.want) {
			t.Errorf("%s, %s: got %q, want %q", c.checker, c.flaw, got, c.want)
		}
		tested[c.checker] = true
	}
	for name := range checkers {
		if !tested[name] {
			t.Errorf("%s has no flaw to find", name)
		}
	}
}
