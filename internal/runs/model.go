package runs

import (
	"cmp"
	"context"
	"errors"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/model"
)

// attempt names a try of a model request. It needs the run's lock.
func (r *Run) attempt(id effect.ID, request *effect.Generate) Attempt {
	if r.requests == nil {
		r.requests = map[effect.ID]effect.ID{}
	}
	// A call makes one request at a time, which goes by the ID of its first attempt.
	if request.Attempt <= 1 {
		r.requests[request.Call] = id
	}
	return Attempt{Call: request.Call, Request: r.requests[request.Call], Number: request.Attempt}
}

// generate puts a request to the provider. It needs the run's lock.
func (r *Run) generate(p *pending, request *effect.Generate) {
	attempt := r.attempt(p.ID, request)
	request.Request.Model = cmp.Or(request.Request.Model, r.model)
	r.usage.Requests++

	var onDelta func(string)
	if r.spec.Deltas {
		onDelta = func(text string) { r.events.offer(Delta{Attempt: attempt, Text: text}) }
	}
	r.work(p, func(ctx context.Context) effect.Completion {
		reply, err := r.manager.config.Models.Generate(ctx, request.Request, onDelta)
		if err == nil {
			r.charge(attempt, request.Request.Model, reply.Usage)
		} else if failure, ok := errors.AsType[*model.Error](err); ok && failure.Usage != nil {
			r.charge(attempt, request.Request.Model, failure.Usage)
		}
		return effect.Completion{Reply: reply, Err: err}
	})
}

// charge counts an attempt's tokens, even if nothing waits for its reply any more.
func (r *Run) charge(attempt Attempt, name string, tokens *model.Usage) {
	used := Usage{Requests: 1}
	if tokens != nil {
		used.Usage = *tokens
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.usage.Input += used.Input
	r.usage.Cached += used.Cached
	r.usage.Output += used.Output
	r.events.add(ModelUsage{Attempt: attempt, Model: name, Usage: used})
}
