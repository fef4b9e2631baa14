package agent

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

const (
	defaultRetries = 2
	firstBackoff   = 500 * time.Millisecond
	// maxBackoff is the longest wait for a provider. Past it, failing or falling back serves better.
	maxBackoff = 30 * time.Second
)

// request gets the model's next turn.
func (c *Call) request(offers []*Offer, output *Output) (model.Message, error) {
	if c.requests++; c.requests > c.Meter.CallRequests {
		return model.Message{}, fault.Limit("max-call-requests", c.Meter.CallRequests, "the model gave no answer in the requests that one call may make")
	}
	if err := c.processHistory(); err != nil {
		return model.Message{}, err
	}
	request, err := c.compose(offers, output)
	if err != nil {
		return model.Message{}, err
	}

	reply, err := c.generate(request)
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return model.Message{}, fault.New(failure.Reason, "%s", failure.Message)
	}
	if err != nil {
		return model.Message{}, err
	}
	size := len(reply.Message.Text)
	for _, call := range reply.Message.Calls {
		size += len(call.Arguments)
	}
	return reply.Message, cmp.Or(c.Meter.Value(size), c.State.chargeTokens(reply.Usage))
}

func (c *Call) compose(offers []*Offer, output *Output) (*model.Request, error) {
	request := &model.Request{
		Instructions: c.system,
		Messages:     slices.Concat(c.lane.messages(), c.messages),
		Effort:       c.State.effort,
		Settings:     c.State.providerSettings(),
	}
	if output != nil {
		request.Output = output.Schema
	}
	for _, offer := range offers {
		tool, err := c.Describe(offer.Tool)
		if err != nil {
			return nil, err
		}
		request.Tools = append(request.Tools, tool)
	}
	return request, nil
}

// generate is the one layer that retries a request: first on the same model, then on each fallback.
// A call stays with the fallback that answered.
func (c *Call) generate(request *model.Request) (*model.Reply, error) {
	retries := 0
	for attempt := 1; ; attempt++ {
		if err := cmp.Or(c.Meter.Request(), c.State.charge(requests)); err != nil {
			return nil, err
		}
		sent := *request
		sent.Model = cmp.Or(c.State.Model, c.Model)
		done, err := c.Tasks.Do(&effect.Generate{Call: c.ID, Attempt: attempt, Request: &sent, Prompt: &c.asked})
		failure, ok := errors.AsType[*model.Error](err)
		if !ok || failure.Reason != fault.ModelUnavailable {
			return done.Reply, err
		}

		wait := cmp.Or(failure.RetryAfter, c.backoff(retries))
		switch {
		case retries < c.State.Count("request_retries", defaultRetries) && wait <= maxBackoff:
			retries++
			if _, err := c.Tasks.Do(&effect.Timer{Duration: wait}); err != nil {
				return nil, err
			}
		case len(c.State.Fallbacks) > 0:
			retries = 0
			c.State.Model, c.State.Fallbacks = c.State.Fallbacks[0], c.State.Fallbacks[1:]
		default:
			return nil, failure
		}
	}
}

// backoff doubles with each retry, less a random quarter so that runs do not return in step.
func (c *Call) backoff(retries int) time.Duration {
	wait := firstBackoff << min(retries, 4)
	return wait - time.Duration(c.Rand.Int64N(int64(wait/4)))
}
