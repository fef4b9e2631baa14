package agent

import "github.com/kedid/kedid/internal/engine/model"

// Stored is a conversation that outlasts a run.
type Stored struct {
	// Earlier holds the turns of other runs, and Added gets those of this one. A history processor
	// changes what the model sees of them, and not what is kept.
	Earlier, Added []Turn
}

// A Turn is one successful call, from its prompt to its answer.
type Turn struct {
	Messages []model.Message
	// These identify the deferred capabilities that the messages load, give the guidance of, and list.
	Loaded, Guided, Listed []string
}

// open returns the conversation of a run's own agent, which is empty if s is nil.
func (s *Stored) open() *Conversation {
	if s == nil {
		return new(Conversation)
	}
	only := &lane{stored: s}
	for _, turn := range s.Earlier {
		only.groups = append(only.groups, group{turn.Messages, loads{turn.Loaded, turn.Guided, turn.Listed}})
	}
	return &Conversation{only: only}
}

func (s *Stored) add(g group) {
	if s != nil {
		s.Added = append(s.Added, Turn{g.messages, g.loads.loaded, g.loads.guided, g.loads.listed})
	}
}
