package store

import (
	"context"
	"slices"
	"sync"
)

// A write passes what it has committed to those who wait for it on this replica, so that they need
// not read it back. All else is a hint, after which they do read.

const (
	// maxNews bounds what a mailbox holds, and maxNewsBytes each item.
	maxNews      = 16
	maxNewsBytes = 64 << 10
)

// A mailbox collects the news of a topic for one goroutine.
type mailbox[T any] struct {
	ready chan struct{}
	stop  func()

	mu   sync.Mutex
	news []T
	// partial is set if there is more to know than news.
	partial bool
}

func (m *mailbox[T]) open(s *Store, topic Topic) {
	m.ready = make(chan struct{}, 1)
	m.stop = s.hub.subscribe(topic, func(h hint) { m.put(h.news) })
}

// Ready has a value when it is time to look again.
func (m *mailbox[T]) Ready() <-chan struct{} { return m.ready }

// Hint makes it Ready, and has the next look go to the database. It is safe for concurrent use.
func (m *mailbox[T]) Hint() { m.put(nil) }

// Close ends the subscription.
func (m *mailbox[T]) Close() { m.stop() }

func (m *mailbox[T]) put(news any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if item, ok := news.(T); ok && !m.partial && len(m.news) < maxNews {
		m.news = append(m.news, item)
	} else {
		m.news, m.partial = nil, true
	}
	signal(m.ready)
}

// take returns all that has happened since it was last called, or nothing if that is not known.
func (m *mailbox[T]) take() (news []T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case <-m.ready:
	default:
	}
	news, m.news, m.partial = m.news, nil, false
	return news
}

// A Tail follows a run's events, for one goroutine.
type Tail struct {
	mailbox[appended]
	tenant Tenant
	run    string
}

// appended is the news of a commit that has events.
type appended struct {
	tenant string
	Feed
}

// Tail subscribes to the EventsTopic of a run, which need not exist yet. It must be closed.
func (tn Tenant) Tail(run string) *Tail {
	t := &Tail{tenant: tn, run: run}
	t.open(tn.store, EventsTopic(run))
	return t
}

// Events is Tenant.Events, but may be behind the database while the Tail is Ready. The events are
// shared, and must not be changed.
func (t *Tail) Events(ctx context.Context, after int64) (Feed, error) {
	feed := Feed{LastEvent: after}
	for _, news := range t.take() {
		if news.tenant != t.tenant.name || news.Events[0].Sequence != feed.LastEvent+1 {
			return t.tenant.Events(ctx, t.run, after)
		}
		feed = Feed{Events: append(feed.Events, news.Events...), State: news.State, LastEvent: news.LastEvent}
	}
	if len(feed.Events) == 0 {
		return t.tenant.Events(ctx, t.run, after)
	}
	return feed, nil
}

// A Listener follows a run's inbox, for one goroutine.
type Listener struct {
	mailbox[answered]
	store *Store
}

// answered is the news of an answer, which came while the run was under a lease.
type answered struct {
	lease Lease
	wait  Wait
}

// Listen subscribes to the InboxTopic of a run. The Listener must be closed.
func (s *Store) Listen(run string) *Listener {
	l := &Listener{store: s}
	l.open(s, InboxTopic(run))
	return l
}

// Inbox is Store.Inbox, but may leave out the answers that it has returned before.
func (l *Listener) Inbox(ctx context.Context, lease Lease) (inbox Inbox, err error) {
	news := l.take()
	if len(news) == 0 || slices.ContainsFunc(news, func(a answered) bool { return a.lease != lease }) {
		if inbox, err = l.store.Inbox(ctx, lease); err != nil {
			l.Hint() // Or news that comes before the next try would pass for all there is.
		}
		return inbox, err
	}
	for _, a := range news {
		inbox.Answered = append(inbox.Answered, a.wait)
	}
	return inbox, nil
}
