package runs

import (
	"context"
	"errors"
	"sync"
	"time"
)

const (
	// Past lossyBacklog bytes of unsent events, those that may be lost are.
	lossyBacklog = 1 << 20
	// Past fullBacklog the program waits for its reader.
	fullBacklog = 4 << 20
)

var errStalled = errors.New("the reader has stalled")

// An outbox numbers a run's events and holds them until they are sent. Adding one never blocks:
// it is for the program, which is the only source of much data, to wait for room.
// A nil outbox drops everything.
type outbox struct {
	// sender calls deliver. It gets a goroutine whenever there are events, so that a run that waits keeps no stack for it.
	sender func()
	taken  signal
	quiet  bool

	mu              sync.Mutex
	queue           []Event
	backlog         int // the weight of the queue, and of what is being sent
	sequence        int64
	sending, closed bool
}

// add queues a numbered event.
func (o *outbox) add(body any) {
	if o == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.sequence++; !o.quiet || !onlyReports(body) {
		o.enqueue(o.sequence, body)
	}
}

// offer queues an unnumbered event, unless the reader is behind.
func (o *outbox) offer(body any) {
	if o == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.backlog < lossyBacklog {
		o.enqueue(0, body)
	}
}

// end queues the last event.
func (o *outbox) end(body any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sequence++
	o.enqueue(o.sequence, body)
	o.closed = true
}

// discard drops what is queued and all that follows, for a reader that is gone.
func (o *outbox) discard() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue, o.backlog, o.closed = nil, 0, true
	o.taken.raise()
}

func (o *outbox) enqueue(sequence int64, body any) {
	if o.closed {
		return
	}
	o.queue = append(o.queue, Event{Sequence: sequence, Time: time.Now(), Body: body})
	o.backlog += weight(body)
	if !o.sending {
		o.sending = true
		go o.sender()
	}
}

// deliver sends the events in order, until there are none or send fails.
func (o *outbox) deliver(send func(Event) error) error {
	var batch []Event
	for {
		o.mu.Lock()
		batch, o.queue = o.queue, batch[:0]
		o.sending = len(batch) > 0
		o.mu.Unlock()
		if len(batch) == 0 {
			return nil
		}

		for i, event := range batch {
			batch[i] = Event{}
			if err := send(event); err != nil {
				return err
			}
			o.mu.Lock()
			o.backlog -= weight(event.Body)
			o.mu.Unlock()
			o.taken.raise()
		}
	}
}

// await returns once the backlog is at most level. It gives up when ctx ends, and with errStalled
// if no event is taken for as long as patience. Only one goroutine may wait at a time.
func (o *outbox) await(ctx context.Context, level int, patience time.Duration) error {
	if o == nil || o.within(level) {
		return nil
	}
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for !o.within(level) {
		select {
		case <-o.taken:
			timer.Reset(patience)
		case <-timer.C:
			return errStalled
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (o *outbox) within(level int) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.backlog <= level
}

// A signal wakes one waiter, which then looks for what has changed.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
