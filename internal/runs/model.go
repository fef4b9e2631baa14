package runs

import (
	"cmp"
	"context"
	"errors"
	"time"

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
		start := time.Now()
		reply, err := r.manager.config.Models.Generate(ctx, request.Request, onDelta)
		var used model.Usage
		if err == nil {
			used = r.charge(attempt, request.Request.Model, reply.Usage)
		} else if failure, ok := errors.AsType[*model.Error](err); ok && failure.Usage != nil {
			used = r.charge(attempt, request.Request.Model, failure.Usage)
		}
		r.observed.Model(p.Effect, request, start, reply, used, err)
		return effect.Completion{Reply: reply, Err: err}
	})
}

// charge counts and returns an attempt's tokens, even if nothing waits for its reply any more.
func (r *Run) charge(attempt Attempt, name string, tokens *model.Usage) model.Usage {
	used := Usage{Requests: 1}
	if tokens != nil {
		used.Usage = *tokens
	}
	r.manager.config.Quotas.Charge(r.tenantName(), used.Input+used.Output)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.usage.Input += used.Input
	r.usage.Cached += used.Cached
	r.usage.Output += used.Output
	r.events.add(ModelUsage{Attempt: attempt, Model: name, Usage: used})
	return used.Usage
}
