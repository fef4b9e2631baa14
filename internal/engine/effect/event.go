package effect

import (
	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/diag"
)

// An Event is something that a run tells its observers. It is one of the types below.
type Event interface{ event() }

type (
	// Shown is the text of a `> show:`.
	Shown struct{ Text string }

	// Printed is what the program's Python wrote to its standard output or error.
	Printed struct{ Text string }

	// CallStatus marks the start or the end of a call: a template, invoke, claim or subagent's task.
	CallStatus struct {
		Call ID
		// Parent is the call that this one runs inside, if any. Agent names a subagent.
		Parent ID
		Agent  string
		Pos    diag.Pos
		State  CallState
	}

	// Message is prose from the model: commentary before tool calls, or a plain answer if Final.
	Message struct {
		Call  ID
		Text  string
		Final bool
	}

	// ToolOutcome is how a tool call of the model's ended, wherever the tool lives.
	ToolOutcome struct {
		Call, ToolCall ID
		Tool           string
		State          ToolState
		// Detail is what the model was told, unless the call succeeded.
		Detail string
	}

	// Forbidden is a call that the operator's rules have denied. It is for the record, under an ID
	// such as an Approval would have had.
	Forbidden struct {
		ID, ToolCall ID
		Request      approval.Request
	}
)

func (Shown) event()       {}
func (Printed) event()     {}
func (CallStatus) event()  {}
func (Message) event()     {}
func (ToolOutcome) event() {}
func (Forbidden) event()   {}

// A CallState is a stage of a call.
type CallState int

// The stages of a call. Their numbers are stored.
const (
	CallStarted CallState = iota + 1
	CallSucceeded
	CallFailed
	CallCancelled
)

// A ToolState is an end of a tool call.
type ToolState int

// The ends of a tool call. Their numbers are stored.
const (
	ToolSucceeded ToolState = iota + 1
	ToolDenied
	// ToolCorrected is a mistake or a failure that went back to the model.
	ToolCorrected
)
