// Package store keeps runs, and all that outlives a process, in SQLite or PostgreSQL.
//
// Each method is one transaction unless it says otherwise, and is safe for concurrent use. Payloads
// are opaque bytes, of which empty and nil are the same; strings may hold any bytes. Times are kept
// to the microsecond. Any method may fail with [ErrUnavailable].
//
// All that is kept belongs to a [Tenant].
//
// A run is executed under a [Lease]. [Tenant.CreateRun] returns the first, and every later one is
// given to the [Runner].
package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"go.uber.org/zap"
)

// Config says where the data is. Zero values stand for the defaults.
type Config struct {
	// URL names a PostgreSQL database. If it is empty, SQLite is used.
	URL string
	// Dir is SQLite's folder, which is made if need be. One process at a time may use it.
	Dir string
	// SyncEveryCommit makes SQLite's commits survive a power cut, and not only the end of the process.
	SyncEveryCommit bool
	// MaxBytes bounds SQLite's file, which then acts as on a full disk. The default is no bound.
	MaxBytes int64

	// Retention is how long finished runs are kept: 30 days. If negative, they are kept for ever.
	Retention time.Duration
	// Heartbeat is how often a replica shows that it lives: 1 s. After five missed, its runs are taken over.
	Heartbeat time.Duration
	// HostGrace is how long a host that has claimed a wait may stay disconnected: 30 s.
	HostGrace time.Duration

	// Notify, if set, is given each approval that this replica, or another with a Notify, has opened.
	// It is tried until it succeeds or the approval is no longer pending, and may succeed twice.
	Notify func(context.Context, Approval) error

	Log *zap.Logger
	// Committed, if it is set, is told of each transaction that writes: of how many changes, and how it went.
	Committed func(changes int, took time.Duration, err error)
}

// A Runner executes the runs that are given to this replica. Its methods must return at once, and
// must not call the Store before they do.
type Runner interface {
	// HasRoom reports whether the replica wants another run of the tenant's. If not, the run waits in the queue.
	// Several callers may be told yes before any calls Resume.
	HasRoom(tenant string) bool
	// Resume takes charge of a run: it must Load it and in the end Commit another state, or Release it.
	// An execution under an earlier lease of the same run may still be winding down.
	Resume(tenant string, lease Lease)
}

// A Store is one replica's connection to the database.
type Store struct {
	config  Config
	replica string
	dialect *dialect

	reads, writes *sql.DB
	beats         *sql.DB // nil on SQLite
	writer        writer
	hub           hub
	sources       recentSources

	driver   riverdriver.Driver[*sql.Tx]
	jobs     *river.Client[*sql.Tx]
	stopJobs atomic.Pointer[context.CancelFunc]
	runner   atomic.Pointer[Runner] // nil before Start and after Drain

	pulse       pulse
	chores      chores
	untilSearch int // sweeps; only the sweeper uses it

	background, relaying crew
	closers              []io.Closer
	closing              sync.Once
	closeErr             error
}

// Open connects, migrates the schema, and starts the replica's heartbeat. With SQLite it fails with
// ErrLocked if another process has the folder, and queues the runs that its predecessor left.
func Open(ctx context.Context, config Config) (*Store, error) {
	config.Retention = cmp.Or(config.Retention, 30*24*time.Hour)
	config.Heartbeat = cmp.Or(config.Heartbeat, time.Second)
	config.HostGrace = cmp.Or(config.HostGrace, 30*time.Second)
	config.Log = cmp.Or(config.Log, zap.NewNop())
	s := &Store{config: config, replica: strings.ToLower(rand.Text()[:16])}
	if err := s.open(ctx); err != nil {
		return nil, errors.Join(err, s.disconnect())
	}
	if s.dialect.shared {
		s.background.every(config.Heartbeat, s.beat)
	}
	s.background.every(config.Heartbeat, s.sweep)
	return s, nil
}

func (s *Store) open(ctx context.Context) error {
	connect := s.openSQLite
	if s.config.URL != "" {
		connect = s.openPostgres
	}
	if err := connect(ctx); err != nil {
		return s.classify(err)
	}
	if err := s.openQueue(); err != nil {
		return err
	}
	s.startWriters()
	err := s.join(ctx)
	if err == nil && !s.dialect.shared {
		err = s.adoptOrphans(ctx)
	}
	if err != nil {
		s.writer.close()
	}
	return err
}

// Replica returns this replica's random ID.
func (s *Store) Replica() string {
	return s.replica
}

// Start begins to give runs to runner: those that are queued, due, or woken through this Store.
// It also starts retention. It may be called once; ctx bounds only the start.
func (s *Store) Start(ctx context.Context, runner Runner) error {
	s.runner.Store(&runner)
	working, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s.stopJobs.Store(&cancel)
	defer context.AfterFunc(ctx, cancel)()
	return s.classify(s.jobs.Start(working))
}

// Drain stops giving runs to the Runner. Those that wake from now on are queued for other replicas.
// A wake that is under way may still call Resume.
func (s *Store) Drain() {
	s.runner.Store(nil)
	if stop := s.stopJobs.Load(); stop != nil {
		(*stop)()
	}
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	_, err := read(ctx, s, func(q *session) (bool, error) { return q.get(`SELECT version FROM schema_floor`)(new(int)), nil })
	return err
}

// Close queues the runs that this replica still holds, without counting a takeover, and disconnects.
func (s *Store) Close() error {
	s.closing.Do(func() {
		s.Drain()
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		stopErr := s.jobs.Stop(ctx)
		s.background.stop()
		// If the database is away, other replicas take over as they do from the dead.
		if err := errors.Join(stopErr, s.leave(ctx)); err != nil {
			s.config.Log.Warn("could not hand over this replica's runs", zap.Error(err))
		}
		s.writer.close()
		s.closeErr = s.disconnect()
	})
	return s.closeErr
}

const closeTimeout = 10 * time.Second

func (s *Store) disconnect() (err error) {
	s.relaying.stop()
	for _, c := range slices.Backward(s.closers) {
		err = errors.Join(err, c.Close())
	}
	return err
}
