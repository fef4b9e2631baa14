package store

import (
	"context"
	"time"
)

// A Conversation is a chat that goes on across runs. It is kept until it is deleted.
type Conversation struct {
	Name string
	// OpenRun is the run whose turn is open, if one is. Turns cannot change until it ends.
	OpenRun                string
	Turns                  []Turn
	CreateTime, UpdateTime time.Time
}

// A Turn is what a run that succeeded added to its conversation.
type Turn struct {
	Run     string
	Payload []byte
	Time    time.Time
}

// Conversation returns a conversation with its turns in order, or ErrNotFound.
func (s *Store) Conversation(ctx context.Context, name string) (Conversation, error) {
	return Conversation{}, errUnbuilt
}

// DeleteConversation removes a conversation. It fails with ErrNotFound or an *OpenTurnError.
func (s *Store) DeleteConversation(ctx context.Context, name string) error { return errUnbuilt }
