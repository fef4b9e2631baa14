package agent

import (
	"errors"
	"slices"

	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/engine/task"
	"github.com/kedid/kedid/internal/engine/types"
)

// A Call is one template, invoke, claim or subagent's task: a loop of requests and tool calls.
type Call struct {
	*Runtime
	ID     effect.ID
	State  State
	Roster *Roster

	outer    *site
	loader   *loader
	toolsets []*Toolset
	lane     *lane
	system   string
	asked    effect.Prompt
	// messages is this call's part of the conversation.
	messages []model.Message

	requests, hookEvents int
	// corrections counts each tool name's corrections since its last success.
	corrections map[string]int
}

// Call makes a call in the current task, and returns the text of its answer.
//
// The prompt may wait for other calls. It is asked for only once the call has its place in the
// conversation, so that turns keep the order of their statements.
func (r *Runtime) Call(state State, prompt func() (Prompt, error)) (string, error) {
	c := &Call{Runtime: r, ID: r.Tasks.NewID(), State: state, outer: r.site()}
	if state.History.Enabled {
		leave, err := c.outer.conversation.enter(r.Tasks)
		if err != nil {
			return "", err
		}
		defer leave()
	}
	p, err := prompt()
	if err != nil {
		return "", err
	}
	if err := c.outer.slots.Acquire(r.Tasks); err != nil {
		return "", err
	}
	defer c.outer.slots.Release()

	inner := *c.outer
	inner.state, inner.call = &c.State, c
	inner.slots, inner.conversation = task.NewSemaphore(r.Parallel), new(Conversation)
	defer r.sites.Set(r.Tasks, &inner)()
	defer r.Tasks.Within(c.ID)()

	c.report(effect.CallStarted)
	answer, err := c.run(p)
	switch {
	case err == nil:
		c.report(effect.CallSucceeded)
	case fault.Has(err, fault.Cancelled):
		c.report(effect.CallCancelled)
	default:
		c.report(effect.CallFailed)
	}
	return answer, err
}

func (c *Call) run(p Prompt) (string, error) {
	defer c.close()
	if err := c.open(); err != nil {
		return "", err
	}
	text, err := c.promptHooks(p.userText())
	if err != nil {
		return "", err
	}
	c.system = c.systemText(p)
	c.asked = effect.Prompt{Text: string(c.placeless([]byte(p.Text))), Blanks: p.Blanks, Attachments: p.Attachments}
	c.messages = []model.Message{{Role: model.User, Text: text, Attachments: p.Attachments}}

	for repaired := false; ; {
		offers, err := c.offers()
		if err != nil {
			return "", err
		}
		reply, err := c.request(offers, p.Output)
		if err != nil {
			return "", err
		}
		c.messages = append(c.messages, reply)

		if len(reply.Calls) > 0 {
			c.say(reply.Text, false)
			results, err := c.callTools(offers, reply.Calls)
			if err != nil {
				return "", err
			}
			c.messages = append(c.messages, model.Message{Role: model.Tools, Results: results})
			continue
		}

		err = c.accept(reply.Text, p.Output, &repaired)
		if correction, ok := errors.AsType[*Correction](err); ok {
			c.messages = append(c.messages, model.Message{Role: model.User, Text: correction.Text})
			continue
		}
		if err != nil {
			return "", err
		}
		c.lane.commit(c)
		if p.Output == nil {
			c.say(reply.Text, true)
		}
		return reply.Text, nil
	}
}

// open prepares all that must be right before a request is paid for.
func (c *Call) open() (err error) {
	if err := c.State.meetRequirements(); err != nil {
		return err
	}
	if c.Roster, err = NewRoster(&c.State, c.Meter, c.connect); err != nil {
		return err
	}
	if err := c.checkReasons(); err != nil {
		return err
	}
	if c.State.History.Enabled {
		c.lane = c.outer.conversation.lane(c)
	}
	c.loader = newLoader(&c.State, c.lane.loads())
	if toolset := c.loader.toolset(); toolset != nil {
		c.toolsets = append(c.toolsets, toolset)
	}
	for _, provider := range c.Providers {
		toolset, err := provider.Open(c)
		if err != nil {
			return err
		}
		if toolset != nil {
			c.toolsets = append(c.toolsets, toolset)
		}
	}
	return nil
}

func (c *Call) connect(server effect.Server) ([]*Tool, error) {
	if c.Connect == nil {
		return nil, fault.New(fault.Unsupported, "MCP servers are not supported")
	}
	tools, disconnect, err := c.Connect(server)
	if err == nil {
		c.toolsets = append(c.toolsets, &Toolset{Close: disconnect})
	}
	return tools, err
}

func (c *Call) close() {
	for _, toolset := range slices.Backward(c.toolsets) {
		if toolset.Close != nil {
			toolset.Close()
		}
	}
}

// offers returns the tools for the next request.
func (c *Call) offers() ([]*Offer, error) {
	offers := slices.DeleteFunc(slices.Clone(c.Roster.Tools), func(o *Offer) bool { return !c.Available(&o.Grant) })
	for _, toolset := range c.toolsets {
		if toolset.Offer != nil {
			offers = toolset.Offer(offers)
		}
	}
	// A withheld tool may not take a runtime tool's name either, or loading it would fail the call.
	taken := make(map[string]*Offer, len(offers))
	for _, offer := range slices.Concat(c.Roster.Tools, offers) {
		if other, ok := taken[offer.Name]; ok && other != offer {
			return nil, fault.New(fault.Program, "a tool cannot be named %q here: the runtime offers one of that name", offer.Name)
		}
		taken[offer.Name] = offer
	}
	return offers, nil
}

// Available reports whether the model has what it was granted, or must first load a capability.
func (c *Call) Available(g *Grant) bool {
	return g.Direct || slices.ContainsFunc(g.contributors, c.loader.isActive)
}

// accept judges an answer. An invalid one gets a single repair.
func (c *Call) accept(answer string, output *Output, repaired *bool) error {
	for _, toolset := range c.toolsets {
		if toolset.Settle != nil {
			if err := toolset.Settle(); err != nil {
				return err
			}
		}
	}
	if output == nil {
		return nil
	}
	err := c.checkAnswer(output, answer)
	violations, invalid := errors.AsType[types.Violations](err)
	switch {
	case !invalid:
		return err
	case *repaired:
		return fault.New(fault.InvalidReply, "the model's answer was still invalid after a repair: %v", violations)
	default:
		*repaired = true
		return Correctf("That answer is not valid: %v\nAnswer again, in the form required.", violations)
	}
}

func (c *Call) say(text string, final bool) {
	if text != "" {
		c.Tasks.Emit(effect.Message{Call: c.ID, Text: text, Final: final})
	}
}

func (c *Call) report(state effect.CallState) {
	c.Tasks.Emit(effect.CallStatus{
		Call: c.ID, Parent: c.parent(), Agent: c.outer.lineage.agent, Pos: c.Tasks.Current().Pos, State: state,
	})
}

func (c *Call) parent() effect.ID {
	if c.outer.call == nil {
		return ""
	}
	return c.outer.call.ID
}
