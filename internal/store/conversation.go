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
func (tn Tenant) Conversation(ctx context.Context, name string) (Conversation, error) {
	return read(ctx, tn.store, func(q *session) (Conversation, error) {
		c := Conversation{Name: name}
		var last int64
		if !q.get(`SELECT open_run, last_turn, create_time, update_time FROM conversations WHERE tenant = $1 AND name = $2`, tn.name, name)(&c.OpenRun, &last, &c.CreateTime, &c.UpdateTime) {
			return c, ErrNotFound
		}
		c.Turns = all(q, func(scan row) (t Turn) { scan(&t.Run, &t.Payload, &t.Time); return t },
			`SELECT run, payload, create_time FROM turns WHERE tenant = $1 AND conversation = $2 AND number <= $3 ORDER BY number`, tn.name, name, last)
		return c, nil
	})
}

// DeleteConversation removes a conversation. It fails with ErrNotFound or an *OpenTurnError.
func (tn Tenant) DeleteConversation(ctx context.Context, name string) error {
	return tn.store.write(ctx, "", func(t *tx) error {
		var open string
		if !t.get(`SELECT open_run FROM conversations WHERE tenant = $1 AND name = $2`+t.dialect.forUpdate, tn.name, name)(&open) {
			return ErrNotFound
		}
		if open != "" {
			return &OpenTurnError{Conversation: name, Run: open}
		}
		t.exec(`DELETE FROM conversations WHERE tenant = $1 AND name = $2`, tn.name, name)
		t.exec(`DELETE FROM turns WHERE tenant = $1 AND conversation = $2`, tn.name, name)
		return nil
	})
}

// openTurn gives a conversation's turn to run, if it has a conversation.
func (t *tx) openTurn(tenant, conversation, run string) error {
	if conversation == "" {
		return nil
	}
	var open string
	t.get(`INSERT INTO conversations (tenant, name, open_run, create_time, update_time) VALUES ($1, $2, $3, $4, $4)
		ON CONFLICT (tenant, name) DO UPDATE SET open_run = coalesce(nullif(conversations.open_run, ''), $3)
		RETURNING open_run`, tenant, conversation, run, now())(&open)
	if open != run {
		return &OpenTurnError{Conversation: conversation, Run: open}
	}
	return nil
}

// endTurn is for the commit that finishes a run.
func (t *tx) endTurn(tenant, conversation string, c *Commit) {
	switch {
	case conversation == "":
	case c.State != Succeeded || len(c.Turn) == 0:
		t.exec(`UPDATE conversations SET open_run = '' WHERE tenant = $1 AND name = $2`, tenant, conversation)
	default:
		var number int64
		t.get(`UPDATE conversations SET open_run = '', last_turn = last_turn + 1, update_time = $3
			WHERE tenant = $1 AND name = $2 RETURNING last_turn`, tenant, conversation, now())(&number)
		t.exec(`INSERT INTO turns (tenant, conversation, number, run, create_time, payload) VALUES ($1, $2, $3, $4, $5, $6)`,
			tenant, conversation, number, c.Lease.Run, now(), c.Turn)
	}
}
