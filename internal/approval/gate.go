package approval

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/kedid/kedid/internal/identity"
)

// maxRounds ends a quarrel between handlers that keep undoing each other's edits.
const maxRounds = 17

// A Gate stands before one tool call.
type Gate struct {
	Ceilings Ceilings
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
	// Approver is the person who agreed to Arguments, if one did.
	Approver *identity.Identity
	// Forbidden is the request, with the Rules that deny it, if the operator's do.
	Forbidden *Request
}

// Pass decides a call.
//
// Each party consents to exact arguments, so an edit voids the consent of all but its author, and
// the gate goes round again until everyone has agreed to the same ones. A person is asked last
// and once for all who want one asked, and so never about a call that would be denied anyway.
// The last round consults no one, so the ceilings have the last word however long the others took.
func (g *Gate) Pass(request Request) (Outcome, error) {
	p := passage{Gate: g, request: request, consents: make([]json.RawMessage, len(g.Policies)+1)}
	for range maxRounds {
		p.consulted = false
		decision, err := p.round()
		switch now := p.request; {
		case err != nil:
			return Outcome{}, err
		case !decision.Allow:
			return Outcome{Reason: decision.Reason, Forbidden: p.forbidden}, nil
		case !p.consulted:
			edited := !bytes.Equal(now.Arguments, request.Arguments)
			return Outcome{Allowed: true, Arguments: now.Arguments, Risk: now.Risk, Edited: edited, Reason: p.reason, Approver: p.approver()}, nil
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
	// person is whoever answered last.
	person identity.Identity
	// consulted is set if this round has put the request to anyone.
	consulted bool
	reason    string
	forbidden *Request
}

// approver returns the person who has agreed to the present arguments, or nil.
func (p *passage) approver() *identity.Identity {
	if !p.agrees(len(p.Policies)) {
		return nil
	}
	return new(p.person)
}

func (p *passage) agrees(party int) bool {
	return p.consents[party] != nil && bytes.Equal(p.consents[party], p.request.Arguments)
}

// round puts the request to every party, and stops at the first denial or edit.
func (p *passage) round() (Decision, error) {
	request := p.request
	request.Approver = p.approver()
	ruling := p.Ceilings.Limit(request)
	verdict := ruling.Verdict
	if verdict <= Deny {
		if request.Rules = ruling.Rules; len(request.Rules) > 0 {
			p.forbidden = new(request)
		}
		return Decision{Reason: ruling.Reason()}, nil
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
		return p.askPerson(ruling)
	}
	return Decision{Allow: true}, nil
}

// askPerson keeps the request open until the answer is a denial or has valid arguments.
func (p *passage) askPerson(ruling Ruling) (Decision, error) {
	party := len(p.Policies)
	if ruling.Unfit { // As when an edit has brought the call under another rule.
		p.consents[party] = nil
	}
	var refused *EditError
	for {
		decision, err := p.consult(party, func(r Request) (Decision, error) {
			r.Rules = ruling.Rules
			decision, err := p.Ask(r, refused)
			p.person, p.consents[party] = decision.Decider, nil
			return decision, err
		})
		if !errors.As(err, &refused) {
			return decision, err
		}
	}
}

// consult gets one party's decision on the present arguments, and applies its edit.
func (p *passage) consult(party int, decide func(Request) (Decision, error)) (Decision, error) {
	if p.agrees(party) {
		return Decision{Allow: true}, nil
	}
	p.consulted = true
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
