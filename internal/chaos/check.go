package chaos

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// objectf reports a broken promise.
type objectf func(format string, args ...any)

var checkers = map[string]func(*History, objectf){
	"NoRunLost":   checkNoRunLost,
	"ResultsKept": checkResultsKept,
	"RunOnce":     checkRunOnce,
	"Approved":    checkApproved,
	"DecidedOnce": checkDecidedOnce,
	"Gapless":     checkGapless,
	"NoRepeats":   checkNoRepeats,
}

// Check returns the objections to a history, by the name of the checker that has them.
func Check(h *History) map[string][]string {
	objections := map[string][]string{}
	for name, check := range checkers {
		check(h, func(format string, args ...any) {
			objections[name] = append(objections[name], fmt.Sprintf(format, args...))
		})
	}
	return objections
}

// checkNoRunLost finds that each order made one run, which ended as its caller was told, and in a
// way that its history permits.
func checkNoRunLost(h *History, object objectf) {
	runs := groupBy(h.Runs, func(r *Run) string { return r.RequestId })
	for _, order := range h.Orders {
		made := runs[order.RequestID]
		if len(made) != 1 || made[0].Name != order.Run {
			object("%s was accepted as %q, and has %d stored runs", order.RequestID, order.Run, len(made))
			continue
		}
		run := made[0]
		switch {
		case run.State == kediv1.Run_STATE_SUCCEEDED:
		case run.State == kediv1.Run_STATE_CANCELLED && order.Cancelled:
		case run.State == kediv1.Run_STATE_FAILED && run.Failure.GetReason() == "OUTCOME_UNKNOWN":
			if !slices.ContainsFunc(run.Events, func(e *kediv1.Event) bool { return h.inDoubt(e.GetToolCall()) }) {
				object("%s has an unknown outcome, but no risky call that was claimed and not answered", run.Name)
			}
		default:
			object("%s is %v, with the failure {%v} and the waits %v", run.Name, run.State, run.Failure, run.Waits)
			continue
		}
		if stored := ending(run.Value, run.Failure); order.Told != stored {
			object("%s ended with %q, but its caller was told %q", run.Name, stored, order.Told)
		}
	}
}

func (h *History) inDoubt(call *kediv1.ToolCall) bool {
	attempt := Attempt{call.GetId(), call.GetAttempt()}
	_, recorded := h.Recorded[attempt]
	return risky(call) && len(h.Claims[attempt]) > 0 && !recorded
}

var receipt = regexp.MustCompile(`receipt-\d+`)

// checkResultsKept finds that a run which succeeded knew the result of each risky call that ran, and
// of no other. Its model repeats all that the tools have said.
func checkResultsKept(h *History, object objectf) {
	executions := groupBy(h.Executions, func(e Execution) string { return e.Run })
	for _, run := range h.Runs {
		var given []string
		for _, e := range executions[run.Name] {
			given = append(given, e.Receipt)
		}
		known := receipt.FindAllString(run.Value, -1)
		slices.Sort(given)
		slices.Sort(known)
		if run.State == kediv1.Run_STATE_SUCCEEDED && !slices.Equal(given, known) {
			object("%s knows the results %q, but its tools gave %q", run.Name, known, given)
		}
	}
}

// checkRunOnce finds that no risky call ran twice, or could have in a client that keeps to the
// protocol. An attempt goes to the one process that has claimed it, and goes again only on a new
// stream while its result is owed. A run calls each risky tool once, so two IDs are a repeat too.
func checkRunOnce(h *History, object objectf) {
	type use struct{ run, tool string }
	for use, executions := range groupBy(h.Executions, func(e Execution) use { return use{e.Run, e.Tool} }) {
		if len(executions) > 1 {
			object("%s of %s ran %d times", use.tool, use.run, len(executions))
		}
	}
	for use, deliveries := range groupBy(h.Deliveries, func(d Delivery) use { return use{d.Run, d.Tool} }) {
		if attempts := len(groupBy(deliveries, Delivery.attempt)); attempts > 1 && risky(deliveries[0].ToolCall) {
			object("%s of %s was sent as %d calls or attempts", use.tool, use.run, attempts)
		}
	}
	for attempt, deliveries := range groupBy(h.Deliveries, Delivery.attempt) {
		streams := map[int64]bool{}
		for _, d := range deliveries {
			switch recorded, ok := h.Recorded[attempt]; {
			case !slices.Equal(h.Claims[attempt], []string{d.Process}):
				object("%s %v went to %s, and was claimed by %q", d.Tool, attempt, d.Process, h.Claims[attempt])
			case streams[d.Stream]:
				object("%s %v was sent twice on one stream", d.Tool, attempt)
			case ok && d.Time.After(recorded):
				object("%s %v was sent after its result was acknowledged", d.Tool, attempt)
			}
			streams[d.Stream] = true
		}
	}
}

// checkApproved finds that each risky call was sent after the decision on its record, and with
// exactly the arguments that the decider saw or wrote.
func checkApproved(h *History, object objectf) {
	approvals := groupBy(h.Approvals, func(a *kediv1.Approval) string { return a.Request.GetToolCallId() })
	decisions := groupBy(h.Decisions, func(d Decision) string { return d.Decider })
	for _, d := range h.Deliveries {
		if !risky(d.ToolCall) {
			continue
		}
		if len(approvals[d.Id]) != 1 {
			object("%s %s was sent, and has %d approvals", d.Tool, d.Id, len(approvals[d.Id]))
			continue
		}
		approval := approvals[d.Id][0]
		switch made := decisions[approval.Decider]; {
		case len(made) == 0 || made[0].State == kediv1.Approval_STATE_DENIED || made[0].Time.After(d.Time):
			object("%s %s was sent before anyone allowed it; its approval is %v", d.Tool, d.Id, approval.State)
		case approval.Request.Tool != d.Tool || !sameJSON(made[0].Arguments, d.Arguments):
			object("%s %s was sent with %s, but %s approved %s %s",
				d.Tool, d.Id, d.Arguments, approval.Decider, approval.Request.Tool, made[0].Arguments)
		}
	}
}

// checkDecidedOnce finds that an approval's record is a decision that someone made, and that
// everyone who was told of a winner was told of that one.
func checkDecidedOnce(h *History, object objectf) {
	decisions := groupBy(h.Decisions, func(d Decision) string { return d.Approval })
	winners := map[string]string{}
	for _, a := range h.Approvals {
		winners[a.Name] = a.Decider
		arguments := a.Request.GetArguments()
		if a.State == kediv1.Approval_STATE_EDITED {
			arguments = a.EditedArguments
		}
		made := slices.ContainsFunc(decisions[a.Name], func(d Decision) bool {
			return d.Decider == a.Decider && d.State == a.State && sameJSON(d.Arguments, arguments)
		})
		if !made && a.State != kediv1.Approval_STATE_WITHDRAWN {
			object("%s is %v by %q with %s, which nobody decided", a.Name, a.State, a.Decider, arguments)
		}
	}
	counted := map[string]bool{}
	for _, r := range h.Replies {
		switch winner := winners[r.Approval]; {
		case r.Winner != winner:
			object("%s was told that %q had decided %s, but its record names %q", r.Decider, r.Winner, r.Approval, winner)
		case r.Counted && (counted[r.Approval] || r.Decider != winner):
			object("the decision of %s on %s counted beside that of %s", r.Decider, r.Approval, winner)
		}
		counted[r.Approval] = counted[r.Approval] || r.Counted
	}
}

// checkGapless finds that a run's events count from its start to its one ending, and that each
// stream carried a stretch of exactly those.
func checkGapless(h *History, object objectf) {
	logs := map[string][]*kediv1.Event{}
	for _, run := range h.Runs {
		if logs[run.Name] = run.Events; run.EndTime == nil {
			continue
		}
		n := len(run.Events)
		switch {
		case n < 2 || int64(n) != run.LastSequence:
			object("%s has %d events up to its ending, but its last is number %d", run.Name, n, run.LastSequence)
		case run.Events[0].GetStarted() == nil:
			object("%s has no start", run.Name)
		case ending(run.Events[n-1].GetResult().GetValue(), run.Events[n-1].GetFailure()) != ending(run.Value, run.Failure):
			object("the last event of %s is not how it ended", run.Name)
		}
	}
	for _, feed := range h.Feeds {
		log := logs[feed.Run]
		for i, event := range feed.Events {
			want := feed.After + int64(i) + 1
			if event.Sequence != want {
				object("a stream of %s carried event %d in place of %d", feed.Run, event.Sequence, want)
				break
			}
			if len(log) > 0 && (want > int64(len(log)) || content(event) != content(log[want-1])) {
				object("a stream of %s carried an event %d that is not the stored one", feed.Run, want)
				break
			}
		}
	}
}

// checkNoRepeats finds that no replay told anything again under a new number, or left out a line.
func checkNoRepeats(h *History, object objectf) {
	orders := groupBy(h.Orders, func(o *Order) string { return o.Run })
	for _, run := range h.Runs {
		var shown []string
		told := map[string]bool{}
		for _, e := range run.Events {
			// A model may be paid twice for one request, and each refused edit opens its request again.
			recurs := e.GetModelUsage() != nil || e.GetApprovalRequest().GetEditError() != "" ||
				e.GetWithdrawn().GetCause() == kediv1.Withdrawn_CAUSE_DECIDED
			if told[content(e)] && !recurs {
				object("%s repeats {%v}", run.Name, e)
			}
			if told[content(e)] = true; e.GetShown() != nil {
				shown = append(shown, strings.TrimSpace(e.GetShown().Text))
			}
		}
		for _, order := range orders[run.Name] {
			if run.State == kediv1.Run_STATE_SUCCEEDED && !slices.Equal(shown, order.Shows) {
				object("%s showed %q, and not %q", run.Name, shown, order.Shows)
			}
		}
	}
}

// content is what an event says, whenever and to whomever.
func content(e *kediv1.Event) string {
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(&kediv1.Event{Kind: e.Kind}) // It came off the wire.
	return string(data)
}

func sameJSON(a, b string) bool {
	var x, y any
	return json.Unmarshal([]byte(a), &x) == nil && json.Unmarshal([]byte(b), &y) == nil && reflect.DeepEqual(x, y)
}
