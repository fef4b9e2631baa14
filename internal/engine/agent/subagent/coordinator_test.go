package subagent_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/agent/subagent"
	"github.com/kedid/kedid/internal/engine/backend/native"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/engine/task"
)

// A meteredHost says that each reply took a hundred tokens.
type meteredHost struct{ *host }

func (h meteredHost) Next(ctx context.Context) (effect.Completion, error) {
	done, err := h.host.Next(ctx)
	if done.Reply != nil {
		done.Reply.Usage = &model.Usage{Input: 60, Output: 40}
	}
	return done, err
}

// callUnder makes one call of an agent whose only subagent is hand.
func callUnder(t *testing.T, l limits.Subagents, h *host) error {
	t.Helper()
	r := &agent.Runtime{Tasks: task.New(t.Context(), meteredHost{h}, time.Time{}, 100), Meter: &limits.Meter{Limits: limits.Default()}, Parallel: 1}
	r.Meter.Subagents = l
	r.Providers = []agent.Provider{subagent.New(r, native.New(r.Meter), nil)}
	var state agent.State
	if err := state.AddChild(&agent.Profile{Name: "hand", Apply: func(*agent.State) error { return nil }}); err != nil {
		t.Fatal(err)
	}
	return r.Tasks.Run(func() error {
		_, err := r.Call(state, func() (agent.Prompt, error) { return agent.Prompt{Text: "Go."}, nil })
		return err
	})
}

func TestTokenLimitAndRecovery(t *testing.T) {
	script := func() *host { return &host{Turns: []turn{delegate("x"), say("y"), say("done")}} }
	tight := limits.Default().Subagents
	tight.Tokens = 100
	equal(t, callUnder(t, tight, script()), nil)

	tight.Tokens = 99
	holds(t, fmt.Sprint(callUnder(t, tight, script())), "99 tokens")

	tight.Recover = true
	equal(t, callUnder(t, tight, script()), nil)
	holds(t, fmt.Sprint(callUnder(t, tight, &host{Turns: []turn{delegate("x", background), say("y"), say("done")}})), "without waiting")
}
