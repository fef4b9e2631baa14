package runs

import (
	"encoding/json"
	"time"

	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/model"
)

// An Event is something that a run tells its caller.
type Event struct {
	// Sequence counts from 1. It is zero for a Delta or an Ignored, which a slow caller may lose.
	Sequence int64
	Time     time.Time
	// Body is an effect.Event, or one of the types below.
	Body any
	// ObserveOnly marks a durable run's request that is not this reader's to carry out.
	ObserveOnly bool
}

type (
	// Started is the first event, unless the run is refused.
	Started struct{ Warnings diag.List }

	// Result is the last event of a run that succeeded.
	Result struct {
		Value json.RawMessage
		Usage Usage
	}

	// Failure is the last event of any other run.
	Failure struct {
		// Err is a *fault.Error, a diag.List, or the error of the context that the run was given.
		Err   error
		Usage Usage
	}

	// ToolCall waits for Run.AnswerTool. Its Timeout is set.
	ToolCall struct {
		effect.ToolCall
		// Trace is where in a trace the tool's work belongs, as W3C's headers. It may be nil.
		Trace map[string]string
	}

	// Approval waits for Run.AnswerApproval.
	Approval struct {
		effect.Approval
		Expires time.Time
	}

	// HookCall waits for Run.AnswerHook.
	HookCall struct {
		ID      effect.ID
		Hook    string
		Event   effect.HookEvent
		Timeout time.Duration
	}

	// Withdrawn says that one of those three waits no more.
	Withdrawn struct {
		ID      effect.ID
		Attempt int
		Cause   Cause
	}

	// Ignored reports an answer that matched no open request, in the caller's own words.
	Ignored struct {
		ID      string
		Attempt int
	}

	// ModelUsage is what an Attempt used.
	ModelUsage struct {
		Attempt
		Model string
		Usage Usage
	}

	// Delta is a piece of a reply's text.
	Delta struct {
		Attempt
		Text string
	}
)

func (f Failure) Error() string { return f.Err.Error() }
func (f Failure) Unwrap() error { return f.Err }

// A Cause is why a request is withdrawn.
type Cause int

// The causes. Their numbers are stored.
const (
	TimedOut Cause = iota + 1
	Expired
	Abandoned
	// Decided is an approval of a durable run that someone has answered.
	Decided
)

// An Attempt is one try of a model request.
type Attempt struct {
	// Request is the same for each Number, which counts from 1.
	Call, Request effect.ID
	Number        int
}

// Usage counts model requests and their tokens.
type Usage struct {
	Requests int64
	model.Usage
}

// onlyReports tells the events that a quiet caller is spared.
func onlyReports(body any) bool {
	switch body.(type) {
	case effect.Shown, effect.Printed, effect.CallStatus, effect.Message, ModelUsage:
		return true
	default:
		return false
	}
}

// weight is about the memory that an event holds while it waits to be sent.
func weight(body any) int {
	const fixed = 256
	switch b := body.(type) {
	case ToolCall:
		return fixed + len(b.Arguments)
	case Approval:
		return fixed + len(b.Request.Arguments) + len(b.Request.Reason) + len(b.EditError)
	case HookCall:
		return fixed + len(b.Event.Content) + len(b.Event.Arguments) + len(b.Event.Result) + len(b.Event.ErrorMessage)
	case Ignored:
		return fixed + len(b.ID)
	case Delta:
		return fixed + len(b.Text)
	case effect.Shown:
		return fixed + len(b.Text)
	case effect.Printed:
		return fixed + len(b.Text)
	case effect.Message:
		return fixed + len(b.Text)
	case effect.ToolOutcome:
		return fixed + len(b.Tool) + len(b.Detail)
	default:
		return fixed
	}
}
