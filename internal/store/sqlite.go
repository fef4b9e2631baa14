package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const sqlitePageSize = 4096

var sqliteDialect = dialect{
	goose:   goose.DialectSQLite3,
	ddl:     strings.NewReplacer("BYTEA", "BLOB", "/* WITHOUT ROWID */", "WITHOUT ROWID"),
	writers: 1,
	clock:   "CAST(unixepoch('subsec') * 1000000 AS INTEGER)",
	// Statements are short, and one that can be cancelled costs a goroutine.
	bound: func(context.Context) (context.Context, context.CancelFunc) { return context.Background(), func() {} },
	unavailable: func(err error) bool {
		switch sqliteCode(err) {
		case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED,
			sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_READONLY:
			return true
		}
		return false
	},
	rolledBack: func(err error) bool { return sqliteCode(err) == sqlite3.SQLITE_FULL },
}

// sqliteCode returns an error's primary result code, or zero.
func sqliteCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

func (s *Store) openSQLite(ctx context.Context) error {
	s.dialect = &sqliteDialect
	if s.config.Dir == "" {
		return errors.New("the store needs a data folder or a database URL")
	}
	dir, err := filepath.Abs(s.config.Dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("making the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "kedid.lock"))
	if locked, err := lock.TryLock(); err != nil {
		return fmt.Errorf("locking the data folder: %w", err)
	} else if !locked {
		return fmt.Errorf("%w %s", ErrLocked, dir)
	}
	s.closers = append(s.closers, lock)

	// SQLite would let anyone read a file that it made. Its other files get this one's mode.
	path := filepath.Join(dir, "kedid.db")
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	file.Close()

	synchronous := "synchronous(NORMAL)"
	if s.config.SyncEveryCommit {
		synchronous = "synchronous(FULL)"
	}
	pragmas := []string{
		"journal_mode(WAL)", synchronous, "fullfsync(ON)", "temp_store(MEMORY)",
		"cache_size(-2048)", "wal_autocheckpoint(4096)", "journal_size_limit(67108864)",
	}
	if s.config.MaxBytes > 0 {
		pragmas = append(pragmas, fmt.Sprintf("max_page_count(%d)", max(1, s.config.MaxBytes/sqlitePageSize)))
	}
	// With one connection for all writes, River's too, they queue in Go and never find the file locked.
	s.writes = s.pool(sqliteConnector(path, pragmas...), 1)
	s.reads = s.pool(sqliteConnector(path, "query_only(ON)"), 4)
	s.driver = riversqlite.New(s.writes)
	if err := s.migrate(ctx, s.writes, s.driver); err != nil {
		return err
	}
	// Whoever had the folder before is gone.
	_, err = s.writes.ExecContext(ctx, `DELETE FROM replicas; DELETE FROM hosts; DELETE FROM river_leader`)
	return err
}

// A cachingConnector opens connections that prepare each statement once, as pgx's do.
type cachingConnector string

func sqliteConnector(path string, pragmas ...string) cachingConnector {
	query := url.Values{"_txlock": {"immediate"}, "_busy_timeout": {"5000"}, "_pragma": pragmas}
	return cachingConnector((&url.URL{Scheme: "file", Path: filepath.ToSlash(path), RawQuery: query.Encode()}).String())
}

func (cachingConnector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c cachingConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.Driver().Open(string(c))
	if err != nil {
		return nil, err
	}
	return &cachingConn{sqliteConn: conn.(sqliteConn), statements: map[string]sqliteStmt{}}, nil
}

type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.SessionResetter
	driver.Validator
}

type sqliteStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// maxStatements is far above the number of fixed statements. Only lists' filters make more.
const maxStatements = 512

// A cachingConn must not run a statement while rows of an earlier one are open.
type cachingConn struct {
	sqliteConn
	statements map[string]sqliteStmt
}

func (c *cachingConn) statement(query string) (sqliteStmt, error) {
	if stmt, ok := c.statements[query]; ok {
		return stmt, nil
	}
	if len(c.statements) == maxStatements {
		c.forget()
	}
	stmt, err := c.Prepare(query)
	if err != nil {
		return nil, err
	}
	c.statements[query] = stmt.(sqliteStmt)
	return c.statements[query], nil
}

func (c *cachingConn) forget() {
	for _, stmt := range c.statements {
		stmt.Close()
	}
	clear(c.statements)
}

func (c *cachingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	stmt, err := c.statement(query)
	if err != nil {
		return nil, err
	}
	return stmt.ExecContext(ctx, args)
}

func (c *cachingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	stmt, err := c.statement(query)
	if err != nil {
		return nil, err
	}
	return stmt.QueryContext(ctx, args)
}

func (c *cachingConn) Close() error {
	c.forget()
	return c.sqliteConn.Close()
}
