package store

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"sync"
)

// A Topic is something to be told about, on any replica. Being told is only a hint to look again:
// subscribe first, then read. Hints follow the commit, may be spurious, and go to every subscriber
// after a time in which some may have been lost.
type Topic string

// EventsTopic is told when a run has new events, its holder gives it another state, or it is deleted.
func EventsTopic(run string) Topic { return Topic("e" + run) }

// InboxTopic is told when a Running run gets an answer or a Cancel, or its lease may be lost.
func InboxTopic(run string) Topic { return Topic("i" + run) }

// CallerTopic is told when a wait that a run's caller has claimed loses its stream.
func CallerTopic(run string) Topic { return Topic("c" + run) }

// ToolsetTopic is told when a toolset has a call to claim.
func (tn Tenant) ToolsetTopic(toolset string) Topic { return toolsetTopic(tn.name, toolset) }

// HostTopic is told when a wait that a host has claimed ends without its answer, and when a
// toolset's call loses its stream.
func (tn Tenant) HostTopic(host string) Topic { return hostTopic(tn.name, host) }

// DeltasTopic is for Publish. The store itself tells it nothing.
func DeltasTopic(run string) Topic { return Topic("d" + run) }

// SubscribeApprovals is Subscribe for the making and changing of the tenant's approvals. f gets the
// run whose approvals to look at again, or nothing if that could be any.
func (tn Tenant) SubscribeApprovals(f func(run string)) (stop func()) {
	return tn.store.Subscribe(approvalsTopic(tn.name), func(run []byte) { f(string(run)) })
}

func toolsetTopic(tenant, toolset string) Topic { return "t" + Topic(pack(tenant, toolset)) }
func hostTopic(tenant, host string) Topic       { return "h" + Topic(pack(tenant, host)) }
func approvalsTopic(tenant string) Topic        { return "a" + Topic(tenant) }

// MaxMessage is the most bytes in a message that reaches other replicas.
const MaxMessage = 4096

// Subscribe calls f with nil for each hint, and with each published message, until stop is called.
// f may be called concurrently and just after stop. It must not block, or call the Store.
func (s *Store) Subscribe(topic Topic, f func(message []byte)) (stop func()) {
	return s.hub.subscribe(topic, func(h hint) { f(h.message) })
}

func (h *hub) subscribe(topic Topic, f func(hint)) (stop func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.subscribers == nil {
		h.subscribers = map[Topic]map[*subscriber]struct{}{}
	}
	if h.subscribers[topic] == nil {
		h.subscribers[topic] = map[*subscriber]struct{}{}
	}
	sub := &subscriber{f}
	h.subscribers[topic][sub] = struct{}{}
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if delete(h.subscribers[topic], sub); len(h.subscribers[topic]) == 0 {
			delete(h.subscribers, topic)
		}
	}
}

// Watch is Subscribe with a channel, in which the hints for all the topics collapse into one.
func (s *Store) Watch(topics ...Topic) (hints <-chan struct{}, stop func()) {
	c := make(chan struct{}, 1)
	stops := make([]func(), len(topics))
	for i, topic := range topics {
		stops[i] = s.Subscribe(topic, func([]byte) { signal(c) })
	}
	return c, func() {
		for _, stop := range stops {
			stop()
		}
	}
}

// Publish sends a message, which must not change afterwards, to a topic's subscribers. It returns
// at once. Messages keep their order, but may be lost on the way to other replicas.
func (s *Store) Publish(topic Topic, message []byte) {
	s.hub.publish(hint{topic: topic, message: message})
}

// everyTopic reaches all subscribers.
const everyTopic Topic = "*"

type subscriber struct{ tell func(hint) }

// A hub knows this replica's subscribers.
type hub struct {
	relay *relay // nil if there are no other replicas

	mu          sync.RWMutex
	subscribers map[Topic]map[*subscriber]struct{}
}

// A hint is what subscribers are told.
type hint struct {
	topic Topic
	// message may say what it is about, so that they need not look at everything.
	message []byte
	// news is for a mailbox on this replica.
	news any
}

// publishAll leaves out repeats, and keeps the order of each topic's news.
func (h *hub) publishAll(hints []hint) {
	order := func(a, b hint) int { return cmp.Or(cmp.Compare(a.topic, b.topic), bytes.Compare(a.message, b.message)) }
	slices.SortStableFunc(hints, order)
	for _, hint := range slices.CompactFunc(hints, func(a, b hint) bool { return a.news == nil && b.news == nil && order(a, b) == 0 }) {
		h.publish(hint)
	}
}

func (h *hub) publish(hint hint) {
	if h.relay != nil {
		h.relay.add(hint.topic, hint.message)
	}
	h.deliver(hint)
}

func (h *hub) deliver(hint hint) {
	if len(hint.message) == 0 {
		hint.message = nil
	}
	// Subscribers are told outside the lock, since they may take one that is held around a stop.
	h.mu.RLock()
	told := slices.Collect(maps.Keys(h.subscribers[hint.topic]))
	if hint.topic == everyTopic {
		for _, subscribers := range h.subscribers {
			told = slices.AppendSeq(told, maps.Keys(subscribers))
		}
	}
	h.mu.RUnlock()
	for _, sub := range told {
		sub.tell(hint)
	}
}
