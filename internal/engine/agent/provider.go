package agent

import (
	"encoding/json"
	"fmt"
)

// A Provider adds a feature to the calls that are configured for it, such as subagents or skills.
// The loop knows features only as this.
type Provider interface {
	// Open returns the feature's part in one call, or nil if it has none.
	Open(*Call) (*Toolset, error)
}

// A Toolset is a Provider's part in one call. Any of its fields may be unset.
type Toolset struct {
	// Guidance goes into the system message, and outlasts a reset of the instructions.
	Guidance string
	// Offer is asked before each request. It gets the tools so far, and returns those to offer.
	Offer func(tools []*Offer) []*Offer
	// Admit may replace the result of a tool before the model sees it.
	// It returns a *Correction to tell the model of a problem; any other error fails the call.
	Admit func(tool *Tool, result json.RawMessage) (json.RawMessage, error)
	// Settle is asked before an answer is accepted. A *Correction sends the model back to work;
	// any other error fails the call.
	Settle func() error
	// Close is called however the call ends.
	Close func()
}

// A Correction is an error that the model is told of, so that the call goes on.
type Correction struct {
	Text string
	// Denial marks a refusal that is no mistake of the model's, and so is not counted against it.
	Denial bool
}

func (c *Correction) Error() string { return c.Text }

// Correctf returns a *Correction for a mistake of the model's.
func Correctf(format string, args ...any) error {
	return &Correction{Text: fmt.Sprintf(format, args...)}
}
