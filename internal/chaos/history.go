// Package chaos checks kedid's promises against the history of a cluster under faults.
//
// Its tests run three kedid processes on one PostgreSQL, keep runs flowing through them, strike
// them with seeded faults, and record what every client said and heard. The checkers then read
// that history, and nothing else.
package chaos

import (
	"time"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// A History is what happened. Each list is in the order of its recording.
type History struct {
	Orders     []*Order
	Deliveries []Delivery
	Executions []Execution
	// Recorded holds the calls whose results the daemon has acknowledged, and when.
	Recorded  map[Attempt]time.Time
	Decisions []Decision
	Replies   []Reply
	Feeds     []*Feed

	// The rest is read once all is quiet.
	Runs      []*Run
	Approvals []*kediv1.Approval
	// Claims holds the processes that the database has ever named as having a call.
	Claims map[Attempt][]string
}

// An Order is a request for a run, which is repeated until the daemon accepts it.
type Order struct {
	RequestID string
	// Run is empty if it was never accepted.
	Run string
	// Shows is the lines that its program shows.
	Shows []string
	// Cancelled is set if a cancel was sent, whether or not it arrived.
	Cancelled bool
	// Told is the ending that the caller heard of: a value, or a failure's reason. Empty is none.
	Told string
}

// An Attempt names one attempt at a tool call.
type Attempt struct {
	Call   string
	Number int32
}

// A Delivery is a ToolCall as it came off the wire, before the client could drop it as a repeat.
type Delivery struct {
	*kediv1.ToolCall
	Process string
	Stream  int64
	Time    time.Time
}

// An Execution is a run of a risky tool's body. No two have the same Receipt, which is their result.
type Execution struct {
	Run, Tool, Receipt string
}

// A Decision is what an approver chose. No two have the same Decider.
type Decision struct {
	Approval, Decider string
	State             kediv1.Approval_State
	// Arguments are those that the approver was shown, or its edit.
	Arguments string
	Time      time.Time
}

// A Reply is the daemon's word on a decision: that it counted, or that Winner's had.
type Reply struct {
	Approval, Decider string
	Counted           bool
	Winner            string
}

// A Feed is the numbered events that one stream carried, having asked for those after After.
type Feed struct {
	Run    string
	After  int64
	Events []*kediv1.Event
}

// A Run is a run as it is stored.
type Run struct {
	*kediv1.Run
	// Events is empty unless the run has ended.
	Events []*kediv1.Event
}

func (d Delivery) attempt() Attempt { return Attempt{d.Id, d.Attempt} }

func risky(call *kediv1.ToolCall) bool {
	return call != nil && call.Risk != kediv1.Risk_RISK_READ_ONLY
}

// ending returns a value, or a failure's reason, as in Order.Told.
func ending(value string, failure *kediv1.Failure) string {
	if failure != nil {
		return failure.Reason
	}
	return value
}

func groupBy[T any, K comparable](items []T, key func(T) K) map[K][]T {
	groups := map[K][]T{}
	for _, item := range items {
		groups[key(item)] = append(groups[key(item)], item)
	}
	return groups
}
