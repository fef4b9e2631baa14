package runs

import (
	"encoding/json"
	"errors"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/store"
)

// This file reads the payloads of what the store returns.

// Details are what a stored run's payloads say. One from a list has only Usage, and a short Failure.
type Details struct {
	Arguments, Value json.RawMessage
	// Failure says why the run failed, was cancelled or stalled.
	Failure *fault.Error
	Usage   Usage
}

// ReadRun returns the details of a run.
func ReadRun(run store.Run) (Details, error) {
	spec, specErr := decode[specRecord](run.Spec)
	progress, progressErr := decode[progressRecord](run.Usage)
	outcome, outcomeErr := decode[outcomeRecord](run.Outcome)
	status, statusErr := decode[*faultRecord](run.Status)
	d := Details{Arguments: raw(spec.Arguments), Value: raw(outcome.Value), Usage: progress.Usage.usage()}
	if outcome.Fault != nil {
		d.Failure = outcome.Fault.fault()
	} else if status != nil {
		d.Failure = status.fault()
	}
	return d, errors.Join(specErr, progressErr, outcomeErr, statusErr)
}

// A Wait is what a stored wait's payload says.
type Wait struct {
	// Request is a ToolCall, an Approval or a HookCall. It is nil for a wait that no client answers.
	Request any
	// Source is the line of the statement that waits.
	Source string
	// Caller names who started the run. It is set only for a call of a toolset's tool.
	Caller string
}

// ReadWait returns the details of a wait.
func ReadWait(w store.Wait) (Wait, error) {
	record, err := decode[waitRecord](w.Payload)
	return Wait{Request: record.Request.body(), Source: record.Source, Caller: record.Caller}, err
}

// ReadApproval returns what an approval asked.
func ReadApproval(a store.Approval) (Approval, error) {
	record, err := decode[waitRecord](a.Payload)
	request, _ := record.Request.body().(Approval)
	return request, err
}

// ReadTurn returns a turn's messages.
func ReadTurn(t store.Turn) ([]model.Message, error) {
	calls, err := decode[[]turnRecord](t.Payload)
	var messages []model.Message
	for _, call := range calls {
		messages = append(messages, call.turn().Messages...)
	}
	return messages, err
}
