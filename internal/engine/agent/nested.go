package agent

import (
	"encoding/json"
	"errors"

	"github.com/kedid/kedid/internal/engine/fault"
)

// A NestedCall is a call of a tool by code that the model wrote. It passes every step that the
// model's own call would, but its result is not admitted, as the model will not see it.
type NestedCall struct{ t toolCall }

// Nest prepares a call of offer, to be run in the current task.
func (c *Call) Nest(offer *Offer) *NestedCall {
	return &NestedCall{toolCall{Call: c, id: c.Tasks.NewID(), offer: offer}}
}

// Run makes the call. An error that is no *Correction fails the model's call too, once the body of
// the tool that runs the code has returned it.
func (n *NestedCall) Run(arguments json.RawMessage) (json.RawMessage, error) {
	result, err := n.t.run([]*Offer{n.t.offer}, n.Name(), string(arguments), false)
	n.t.report(n.Name(), err)
	if _, told := errors.AsType[*Correction](err); err != nil && !told {
		err = nestedFailure{fault.From(err)}
	}
	return result, err
}

// Name is that of the tool.
func (n *NestedCall) Name() string { return n.t.offer.Name }

// Entered reports whether the tool's body has begun.
func (n *NestedCall) Entered() bool { return n.t.entered }

// Edit returns the arguments with which the call ran, if an approver changed them.
func (n *NestedCall) Edit() json.RawMessage {
	if !n.t.edited || !n.t.entered {
		return nil
	}
	return n.t.arguments
}

// A nestedFailure has been judged once, and must not pass for a failure of the tool that ran the code.
type nestedFailure struct{ cause error }

func (f nestedFailure) Error() string { return f.cause.Error() }
func (f nestedFailure) Unwrap() error { return f.cause }
