package store

import (
	"cmp"
	"context"
	"database/sql"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// maxGroup bounds the writes in one transaction, and so how long it holds its locks.
const maxGroup = 64

// A tx is a transaction that several writes share.
type tx struct {
	session
	*Store
	sql *sql.Tx

	hints   []hint
	granted []grant
	after   []func()
}

// tell hints at a topic once the transaction has ended.
func (t *tx) tell(topic Topic) { t.hints = append(t.hints, hint{topic: topic}) }

// tellNews is tell, with what has happened, which is size bytes long.
func (t *tx) tellNews(topic Topic, news any, size int) {
	if size > maxNewsBytes {
		news = nil
	}
	t.hints = append(t.hints, hint{topic: topic, news: news})
}

// tellReviewers hints that an approval of a run has been made or has changed.
func (t *tx) tellReviewers(tenant, run string) {
	t.hints = append(t.hints, hint{topic: approvalsTopic(tenant), message: []byte(run)})
}

// A change is one write. It may be run again if its transaction fails. It may refuse, by returning an
// error, only if it leaves the database as it found it: the others in its transaction go on.
type change struct {
	// key names the row that it locks first, usually a run. Groups take these locks in one order, and
	// the changes with no key come last.
	key   string
	apply func(*tx) error
	made  time.Time

	taken atomic.Bool // by a writer, or by a caller that gives up
	err   error
	done  chan struct{}
}

// A writer puts the changes that arrive during one transaction into the next.
type writer struct {
	changes chan *change
	running sync.WaitGroup
	lag     atomic.Int64

	mu     sync.RWMutex
	closed bool
}

func (s *Store) startWriters() {
	s.writer.changes = make(chan *change, 16*maxGroup)
	for range s.dialect.writers {
		s.writer.running.Go(func() {
			for first := range s.writer.changes {
				group := s.writer.gather(first)
				s.commitGroup(group)
				for _, c := range group {
					close(c.done)
				}
			}
		})
	}
}

func (w *writer) gather(c *change) (group []*change) {
	// A send wakes the writer ahead of all that was ready to run, and much of that has a change too.
	runtime.Gosched()
	for c != nil {
		if c.taken.CompareAndSwap(false, true) {
			group = append(group, c)
		}
		if c = nil; len(group) < maxGroup {
			select {
			case c = <-w.changes:
			default:
			}
		}
	}
	var lag time.Duration
	if len(group) == maxGroup {
		lag = time.Since(group[maxGroup-1].made)
	}
	w.lag.Store(int64(lag))
	slices.SortStableFunc(group, func(a, b *change) int { return cmp.Compare(b.key, a.key) })
	return group
}

// Lag is how long writes wait for room in a transaction. It is zero for a database that is slow but keeps up.
func (s *Store) Lag() time.Duration { return time.Duration(s.writer.lag.Load()) }

func (w *writer) submit(ctx context.Context, c *change) error {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.closed {
		return errClosed
	}
	select {
	case w.changes <- c:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *writer) isClosed() bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.closed
}

func (w *writer) close() {
	w.mu.Lock()
	w.closed = true
	close(w.changes)
	w.mu.Unlock()
	w.running.Wait()
}

// write makes a change, and waits until it is committed.
func (s *Store) write(ctx context.Context, key string, apply func(*tx) error) error {
	c := &change{key: key, apply: apply, made: time.Now(), done: make(chan struct{})}
	if err := cmp.Or(ctx.Err(), checkNames(key)); err != nil {
		return err
	}
	if err := s.writer.submit(ctx, c); err != nil {
		return err
	}
	select {
	case <-c.done:
	case <-ctx.Done():
		if c.taken.CompareAndSwap(false, true) {
			return ctx.Err()
		}
		<-c.done
	}
	return c.err
}

// written is write for a change with a result.
func written[T any](ctx context.Context, s *Store, key string, apply func(*tx) (T, error)) (T, error) {
	var result, zero T
	if err := s.write(ctx, key, func(t *tx) (err error) { result, err = apply(t); return err }); err != nil {
		return zero, err
	}
	return result, nil
}

// commitGroup sets each change's err.
func (s *Store) commitGroup(group []*change) {
	if len(group) == 0 {
		return
	}
	start := time.Now()
	err := s.transact(group)
	if s.config.Committed != nil {
		s.config.Committed(len(group), time.Since(start), err)
	}
	if err == nil {
		return
	}
	if len(group) > 1 && (!s.dialect.unavailable(err) || s.dialect.rolledBack(err)) {
		// One of them may be at fault, or too large for the space that is left.
		for c := range slices.Chunk(group, 1) {
			s.commitGroup(c)
		}
		return
	}
	for _, c := range group {
		c.err = s.classify(err)
	}
}

func (s *Store) transact(group []*change) error {
	ctx, cancel := s.dialect.bound(context.Background())
	defer cancel()
	sqlTx, err := s.writes.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	t := &tx{session: session{ctx: ctx, db: sqlTx}, Store: s, sql: sqlTx}
	for _, c := range group {
		if c.err = c.apply(t); t.err != nil {
			_ = sqlTx.Rollback() // fails if the database has done so itself
			return t.err
		}
	}
	if err := sqlTx.Commit(); err != nil {
		// It may have been made all the same, and only the database knows.
		for i := range t.hints {
			t.hints[i].news = nil
		}
		s.hub.publishAll(t.hints)
		s.giveUp(t.granted)
		return err
	}
	s.hub.publishAll(t.hints)
	for _, f := range t.after {
		f()
	}
	return nil
}
