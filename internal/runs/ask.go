package runs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
)

// This file puts requests to the run's caller. All in it needs the run's lock.

const defaultApprovalTimeout = 7 * 24 * time.Hour

// A caller is what a run knows of whoever answers its requests.
type caller struct {
	gone  bool
	asked map[effect.ID]*pending
	// expiries remembers when each approval ends, so that a refused edit buys no more time.
	expiries map[effect.ID]time.Time
}

func (r *Run) askTool(p *pending, call ToolCall) {
	if r.ask(p, call.ID, call) {
		r.after(p, call.Timeout, func() { r.timeOut(p) })
	}
}

func (r *Run) toolCall(request *effect.ToolCall) ToolCall {
	call := ToolCall{ToolCall: *request, Trace: r.observed.ToolTrace(request)}
	call.Timeout = cmp.Or(call.Timeout, defaultTimeout)
	return call
}

func hookCall(id effect.ID, request *effect.HookCall) (HookCall, error) {
	call := HookCall{ID: id, Hook: request.Hook, Timeout: cmp.Or(request.Timeout, defaultTimeout)}
	if err := json.Unmarshal(request.Event, &call.Event); err != nil {
		return call, fmt.Errorf("reading the event for the hook %q: %w", call.Hook, err)
	}
	return call, nil
}

func (r *Run) askHook(p *pending, request *effect.HookCall) {
	call, err := hookCall(p.ID, request)
	if err != nil {
		r.fail(p, err)
		return
	}
	if r.ask(p, call.ID, call) {
		r.after(p, call.Timeout, func() { r.timeOut(p) })
	}
}

func (r *Run) timeOut(p *pending) {
	r.withdraw(p, TimedOut)
	r.fail(p, effect.ErrTimeout)
}

// expired is how an approval ends that no one has answered.
var expired = effect.Completion{Decision: approval.Decision{Reason: "no one approved it in time"}}

func (r *Run) askApproval(p *pending, request effect.Approval) {
	if refusal := r.refusesCaller(request); refusal != nil {
		reason := refusal.Error() + ", and no one else can in an ephemeral run"
		r.complete(p, effect.Completion{Decision: approval.Decision{Reason: reason}})
		return
	}
	expires := r.expiry(request.ID, r.due(&request))
	if r.ask(p, request.ID, Approval{Approval: request, Expires: expires}) {
		r.after(p, time.Until(expires), func() {
			r.withdraw(p, Expired)
			r.complete(p, expired)
		})
	}
}

// due returns when a request would end if it were new: after the shortest time that the run or a rule gives it.
func (r *Run) due(request *effect.Approval) time.Time {
	timeout := r.spec.ApprovalTimeout
	for _, rule := range request.Request.Rules {
		if rule.ApprovalTimeout > 0 && (timeout == 0 || rule.ApprovalTimeout < timeout) {
			timeout = rule.ApprovalTimeout
		}
	}
	return time.Now().Add(cmp.Or(timeout, defaultApprovalTimeout))
}

// expiry returns when an approval ends, which is at the first time that it was given.
func (r *Run) expiry(id effect.ID, due time.Time) time.Time {
	if r.caller.expiries == nil {
		r.caller.expiries = map[effect.ID]time.Time{}
	}
	r.caller.expiries[id] = cmp.Or(r.caller.expiries[id], due)
	return r.caller.expiries[id]
}

// ask sends the request p under the given ID, and reports whether an answer can come.
func (r *Run) ask(p *pending, id effect.ID, event any) bool {
	if r.caller.gone {
		r.fail(p, noAnswer(p))
		return false
	}
	if r.caller.asked == nil {
		r.caller.asked = map[effect.ID]*pending{}
	}
	p.asked, r.caller.asked[id] = id, p
	r.outbox.add(event)
	return true
}

// withdraw tells the caller that p needs no answer, if the caller was asked for one.
func (r *Run) withdraw(p *pending, cause Cause) {
	if p.cause = cause; p.asked == "" {
		return
	}
	notice := Withdrawn{ID: p.asked, Cause: cause}
	if call, ok := p.Request.(*effect.ToolCall); ok {
		notice.Attempt = call.Attempt
	}
	r.events.add(notice)
}

func noAnswer(p *pending) *fault.Error {
	var need string
	switch request := p.Request.(type) {
	case *effect.ToolCall:
		need = fmt.Sprintf("the result of the tool %q", request.Tool)
	case *effect.Approval:
		need = fmt.Sprintf("approval for a call of %q", request.Request.Tool)
	case *effect.HookCall:
		need = fmt.Sprintf("the decision of the hook %q", request.Hook)
	}
	return fault.New(fault.NoAnswer, "the run needs %s, and its caller cannot answer: use Run, and keep the stream open for sending", need)
}
