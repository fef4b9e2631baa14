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
	return read(ctx, s, func(q *session) (Conversation, error) {
		c := Conversation{Name: name}
		var last int64
		if !q.get(`SELECT open_run, last_turn, create_time, update_time FROM conversations WHERE name = $1`, name)(&c.OpenRun, &last, &c.CreateTime, &c.UpdateTime) {
			return c, ErrNotFound
		}
		c.Turns = all(q, func(scan row) (t Turn) { scan(&t.Run, &t.Payload, &t.Time); return t },
			`SELECT run, payload, create_time FROM turns WHERE conversation = $1 AND number <= $2 ORDER BY number`, name, last)
		return c, nil
	})
}

// DeleteConversation removes a conversation. It fails with ErrNotFound or an *OpenTurnError.
func (s *Store) DeleteConversation(ctx context.Context, name string) error {
	return s.write(ctx, "", func(t *tx) error {
		var open string
		if !t.get(`SELECT open_run FROM conversations WHERE name = $1`+t.dialect.forUpdate, name)(&open) {
			return ErrNotFound
		}
		if open != "" {
			return &OpenTurnError{Conversation: name, Run: open}
		}
		t.exec(`DELETE FROM conversations WHERE name = $1`, name)
		t.exec(`DELETE FROM turns WHERE conversation = $1`, name)
		return nil
	})
}

// openTurn gives a conversation's turn to run, if it has a conversation.
func (t *tx) openTurn(conversation, run string) error {
	if conversation == "" {
		return nil
	}
	var open string
	t.get(`INSERT INTO conversations (name, open_run, create_time, update_time) VALUES ($1, $2, $3, $3)
		ON CONFLICT (name) DO UPDATE SET open_run = coalesce(nullif(conversations.open_run, ''), $2)
		RETURNING open_run`, conversation, run, now())(&open)
	if open != run {
		return &OpenTurnError{Conversation: conversation, Run: open}
	}
	return nil
}

// endTurn is for the commit that finishes a run.
func (t *tx) endTurn(conversation string, c *Commit) {
	switch {
	case conversation == "":
	case c.State != Succeeded || len(c.Turn) == 0:
		t.exec(`UPDATE conversations SET open_run = '' WHERE name = $1`, conversation)
	default:
		var number int64
		t.get(`UPDATE conversations SET open_run = '', last_turn = last_turn + 1, update_time = $2
			WHERE name = $1 RETURNING last_turn`, conversation, now())(&number)
		t.exec(`INSERT INTO turns (conversation, number, run, create_time, payload) VALUES ($1, $2, $3, $4, $5)`,
			conversation, number, c.Lease.Run, now(), c.Turn)
	}
}
