// Package store keeps runs, and all that outlives a process, in SQLite or PostgreSQL.
//
// Each method is one transaction unless it says otherwise, and is safe for concurrent use. Payloads
// are opaque bytes, of which empty and nil are the same; strings may hold any bytes. Times are kept
// to the microsecond. Any method may fail with [ErrUnavailable].
//
// A run is executed under a [Lease]. [Store.CreateRun] returns the first, and every later one is
// given to the [Runner].
package store

import (
	"context"
	"time"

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

	Log *zap.Logger
}

// A Runner executes the runs that are given to this replica. Its methods must return at once, and
// must not call the Store before they do.
type Runner interface {
	// HasRoom reports whether the replica wants another run. If not, the run waits in the queue.
	// Several callers may be told yes before any calls Resume.
	HasRoom() bool
	// Resume takes charge of a run: it must Load it and in the end Commit another state, or Release it.
	// An execution under an earlier lease of the same run may still be winding down.
	Resume(Lease)
}

// A Store is one replica's connection to the database.
type Store struct{}

// Open connects, migrates the schema, and starts the replica's heartbeat. With SQLite it fails with
// ErrLocked if another process has the folder, and queues the runs that its predecessor left.
func Open(ctx context.Context, config Config) (*Store, error) { return nil, errUnbuilt }

// Replica returns this replica's random ID.
func (s *Store) Replica() string { return "" }

// Start begins to give runs to runner: those that are queued, due, or woken through this Store.
// It also starts retention. It may be called once; ctx bounds only the start.
func (s *Store) Start(ctx context.Context, runner Runner) error { return errUnbuilt }

// Drain stops giving runs to the Runner. Those that wake from now on are queued for other replicas.
// A wake that is under way may still call Resume.
func (s *Store) Drain() {}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error { return errUnbuilt }

// Close queues the runs that this replica still holds, without counting a takeover, and disconnects.
func (s *Store) Close() error { return errUnbuilt }
