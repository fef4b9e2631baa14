package agent

import (
	"crypto/sha256"
	"encoding/json"

	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/engine/task"
)

// History says whether calls see the earlier ones.
type History struct {
	Enabled bool
}

// A Conversation is the turns that calls with history share. The zero value is empty.
type Conversation struct {
	lanes map[[sha256.Size]byte]*lane
	// turn lets one call in at a time, in the order they came.
	turn *task.Semaphore
}

// A lane is the part of a conversation that one configuration has seen. A nil lane holds nothing.
type lane struct{ groups []group }

// A group is one successful call, from its prompt to its answer.
type group struct {
	messages []model.Message
	loads    loads
}

// enter waits for the calls that came earlier.
func (c *Conversation) enter(s *task.Scheduler) (leave func(), err error) {
	if c.turn == nil {
		c.turn = task.NewSemaphore(1)
	}
	if err := c.turn.Acquire(s); err != nil {
		return nil, err
	}
	return c.turn.Release, nil
}

// lane picks the lane of a call: turns made with another model, or other tools, would mislead it.
func (c *Conversation) lane(call *Call) *lane {
	contract := []any{call.State.Model, call.State.settings, call.State.servers}
	for _, offer := range call.Roster.Tools {
		contract = append(contract, offer.Name, offer.Description, string(offer.Parameters))
	}
	data, _ := json.Marshal(contract) // It holds strings, and settings that were checked when set.
	key := sha256.Sum256(data)
	if c.lanes[key] == nil {
		c.lanes = with(c.lanes, key, new(lane))
	}
	return c.lanes[key]
}

func (l *lane) messages() (all []model.Message) {
	if l != nil {
		for _, g := range l.groups {
			all = append(all, g.messages...)
		}
	}
	return all
}

func (l *lane) loads() (all loads) {
	if l != nil {
		for _, g := range l.groups {
			all.add(g.loads)
		}
	}
	return all
}

func (l *lane) commit(c *Call) {
	if l != nil {
		l.groups = append(l.groups, group{c.messages, c.loader.told})
	}
}
