package approval

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
)

// maxEdits ends a quarrel between handlers that keep undoing each other's edits.
const maxEdits = 16

// A Gate stands before one tool call.
type Gate struct {
	Ceilings []Ceiling
	// Policies are those of the agent's ancestors, root first, and then the local one.
	// A read-only call passes them unasked.
	Policies []Policy
	// Examine validates edited arguments and classifies them. It refuses them with an *EditError.
	Examine func(edit json.RawMessage) (arguments json.RawMessage, risk Risk, err error)
	// Ask puts a request to a person. If refused is set, that person's last edit was invalid.
	Ask func(r Request, refused *EditError) (Decision, error)
}

// An EditError says why edited arguments do not fit the tool.
type EditError struct{ Message string }

func (e *EditError) Error() string { return e.Message }

// An Outcome is the gate's last word.
type Outcome struct {
	Allowed bool
	// Arguments are the only ones with which the call may run.
	Arguments json.RawMessage
	Risk      Risk
	Edited    bool
	Reason    string
}

// Pass decides a call.
//
// Each party consents to exact arguments, so an edit voids the consent of all but its author, and
// the gate goes round again until everyone has agreed to the same ones. A person is asked last
// and once for all who want one asked, and so never about a call that would be denied anyway.
func (g *Gate) Pass(request Request) (Outcome, error) {
	p := passage{Gate: g, request: request, consents: make([]json.RawMessage, len(g.Policies)+1)}
	for range maxEdits {
		before := p.request.Arguments
		decision, err := p.round()
		if err != nil {
			return Outcome{}, err
		}
		if !decision.Allow {
			return Outcome{Reason: decision.Reason}, nil
		}
		if bytes.Equal(before, p.request.Arguments) {
			edited := !bytes.Equal(before, request.Arguments)
			return Outcome{Allowed: true, Arguments: before, Risk: p.request.Risk, Edited: edited, Reason: p.reason}, nil
		}
	}
	return Outcome{Reason: "its approvers could not agree on the arguments"}, nil
}

// A passage is one call on its way through a Gate.
type passage struct {
	*Gate
	request Request
	// consents holds the arguments that each policy has agreed to, and last the person.
	consents []json.RawMessage
	reason   string
}

// round puts the request to every party, and stops at the first denial or edit.
func (p *passage) round() (Decision, error) {
	verdict := Allow
	for _, ceiling := range p.Ceilings {
		verdict = min(verdict, ceiling.Limit(p.request))
	}
	if verdict <= Deny {
		return Decision{Reason: "the call is beyond what this run is permitted"}, nil
	}
	arguments := p.request.Arguments
	for i, policy := range p.Policies {
		switch {
		case p.request.Risk == ReadOnly:
		case policy.Handler != nil:
			decision, err := p.consult(i, policy.Handler.Decide)
			if err != nil || !decision.Allow || !bytes.Equal(arguments, p.request.Arguments) {
				return decision, err
			}
		case policy.Verdict == Ask:
			verdict = Ask
		case policy.Verdict != Allow:
			return Decision{Reason: fmt.Sprintf("no policy allows this %s call", p.request.Risk)}, nil
		}
	}
	if verdict == Ask {
		return p.askPerson()
	}
	return Decision{Allow: true}, nil
}

// askPerson keeps the request open until the answer is a denial or has valid arguments.
func (p *passage) askPerson() (Decision, error) {
	var refused *EditError
	for {
		decision, err := p.consult(len(p.Policies), func(r Request) (Decision, error) { return p.Ask(r, refused) })
		if !errors.As(err, &refused) {
			return decision, err
		}
	}
}

// consult gets one party's decision on the present arguments, and applies its edit.
func (p *passage) consult(party int, decide func(Request) (Decision, error)) (Decision, error) {
	if p.consents[party] != nil && bytes.Equal(p.consents[party], p.request.Arguments) {
		return Decision{Allow: true}, nil
	}
	decision, err := decide(p.request)
	if err != nil || !decision.Allow {
		return decision, err
	}
	p.reason = cmp.Or(decision.Reason, p.reason)
	if decision.Edit != nil {
		arguments, risk, err := p.Examine(decision.Edit)
		if err != nil {
			return Decision{}, err
		}
		rose := risk > p.request.Risk
		p.request.Arguments, p.request.Risk = arguments, risk
		if rose {
			return decision, nil // The author agreed to a lesser risk, and is asked again.
		}
	}
	p.consents[party] = p.request.Arguments
	return decision, nil
}
