package exchange

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/kedid/kedid/internal/adapters/httpcall"
	"github.com/kedid/kedid/internal/engine/fault"
)

// A problem is a server's account of a failure. The APIs agree on little more than its message.
type problem struct {
	Message, Type string
	Code          any // A name, or an HTTP status.
	Details       json.RawMessage
}

// parseProblem reads {"error": {...}}, {"error": "..."}, the inner object alone, or plain text.
func parseProblem(body []byte) problem {
	var outer struct {
		problem
		Error json.RawMessage
	}
	// Whatever has another form is left empty.
	_ = json.Unmarshal(body, &outer)
	_ = json.Unmarshal(outer.Error, &outer.problem)
	_ = json.Unmarshal(outer.Error, &outer.Message)
	outer.Message = cmp.Or(outer.Message, string(body))
	return outer.problem
}

func (p problem) is(names ...string) bool {
	code, _ := p.Code.(string)
	return slices.Contains(names, p.Type) || slices.Contains(names, code)
}

func (p problem) details(word string) bool { return strings.Contains(string(p.Details), word) }

// badKey recognises Google's answer to one, which has the status 400.
func (p problem) badKey() bool { return p.details("API_KEY_INVALID") }

// retryDelay reads Google's, which sends no Retry-After.
func (p problem) retryDelay() (wait time.Duration) {
	var details []struct{ RetryDelay string }
	_ = json.Unmarshal(p.Details, &details) // Others' details have other forms.
	for _, detail := range details {
		delay, _ := time.ParseDuration(detail.RetryDelay)
		wait = max(wait, min(delay, httpcall.LongestWait))
	}
	return wait
}

// reason returns what p says of itself, or else the given reason.
func (p problem) reason(otherwise fault.Reason) fault.Reason {
	const spendLimit = "enforced_spend_limit_reached"
	switch {
	case p.is("insufficient_quota", spendLimit), p.details(spendLimit), p.details("PerDay"):
		return fault.ModelFailed // A 429, but waiting a little brings no money.
	case p.is("content_filter", "content_policy_violation", "image_content_policy_violation", "bio_policy", "misalignment_policy_violation"):
		return fault.ModelRefused
	default:
		return otherwise
	}
}

// Failed is the failure for an error that came with the status 200, after the request was accepted.
func (x *Exchange) Failed(body []byte) error {
	p, reason := parseProblem(body), fault.ModelUnavailable
	if status, ok := p.Code.(float64); ok && status >= 400 && status < 600 {
		reason = httpcall.Reason(int(status), nil)
	} else if p.is("invalid_request_error", "invalid_prompt", "invalid_image", "context_length_exceeded", "authentication_error", "permission_error", "billing_error") {
		reason = fault.ModelFailed
	}
	return Failf(p.reason(reason), "the server failed while replying: %s", x.Quote(p.Message))
}
