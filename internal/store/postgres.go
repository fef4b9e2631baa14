package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
)

const (
	// postgresTimeout bounds a read or a transaction, when the server does not answer at all.
	postgresTimeout = 15 * time.Second
	// migrationLock is "kedid" in ASCII.
	migrationLock = 0x6b65646964
	// applicationPrefix and a replica's ID name its connections.
	applicationPrefix = "kedid "
)

var postgresDialect = dialect{
	goose:      goose.DialectPostgres,
	ddl:        strings.NewReplacer(" TEXT", ` TEXT COLLATE "C"`),
	shared:     true,
	writers:    4,
	clock:      "(extract(epoch FROM now()) * 1000000)::bigint",
	forUpdate:  " FOR UPDATE",
	skipLocked: " FOR UPDATE SKIP LOCKED",
	bound: func(ctx context.Context) (context.Context, context.CancelFunc) {
		return context.WithTimeout(ctx, postgresTimeout)
	},
	unavailable: func(err error) bool {
		// The classes: connection, transaction state, rollback, resources, lock not available, intervention, system.
		if hasCode(err, "08", "25", "40", "53", "55P03", "57", "58") {
			return true
		}
		_, connecting := errors.AsType[*pgconn.ConnectError](err)
		_, network := errors.AsType[net.Error](err)
		return connecting || network || pgconn.SafeToRetry(err) || slices.ContainsFunc(
			[]error{io.EOF, io.ErrUnexpectedEOF, driver.ErrBadConn, sql.ErrTxDone, sql.ErrConnDone, pgconn.ErrConnClosed},
			func(target error) bool { return errors.Is(err, target) })
	},
	// A deadlock, or a full disk.
	rolledBack: func(err error) bool { return hasCode(err, "40P01", "53100") },
}

func hasCode(err error, prefixes ...string) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(e.Code, prefix) })
}

func (s *Store) openPostgres(ctx context.Context) error {
	s.dialect = &postgresDialect
	base, err := pgx.ParseConfig(s.config.URL)
	if err != nil {
		return err
	}
	if base.ConnectTimeout == 0 {
		base.ConnectTimeout = 5 * time.Second
	}
	with := func(settings map[string]string) pgx.ConnConfig {
		config := base.Copy()
		config.RuntimeParams["application_name"] = applicationPrefix + s.replica
		maps.Copy(config.RuntimeParams, settings)
		return *config
	}

	// The lock lasts as long as the one connection, which the server ends if this process freezes.
	migrations := stdlib.OpenDB(with(map[string]string{"idle_session_timeout": "30s", "idle_in_transaction_session_timeout": "30s"}))
	migrations.SetMaxOpenConns(1)
	if _, err = migrations.ExecContext(ctx, `SELECT pg_advisory_lock($1)`, migrationLock); err == nil {
		err = s.migrate(ctx, migrations, riverdatabasesql.New(migrations))
	}
	if err := errors.Join(err, migrations.Close()); err != nil {
		return err
	}

	working := stdlib.GetConnector(with(map[string]string{
		"default_transaction_isolation": "read committed",
		// A frozen replica loses its locks before it is taken for dead.
		"idle_in_transaction_session_timeout": "3s",
		"statement_timeout":                   "10s",
		// A plan that was made while a table was small must still be good once it has grown.
		"enable_seqscan": "off",
		// Nor may it fetch and sort all of a label's runs, in the belief that they are few.
		"enable_bitmapscan": "off",
		"jit":               "off",
	}))
	s.writes = s.pool(working, s.dialect.writers)
	s.reads = s.pool(working, 6)
	s.beats = s.pool(working, 1)
	s.driver = riverdatabasesql.New(s.pool(working, 2))
	return s.startRelay(ctx, with(map[string]string{"synchronous_commit": "off"}))
}
