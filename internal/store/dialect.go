package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"strings"

	"github.com/pressly/goose/v3"
)

// A dialect is all in which the databases differ, once they are open.
type dialect struct {
	goose goose.Dialect
	// ddl adapts the text of a migration.
	ddl *strings.Replacer
	// shared says that other replicas may use the database.
	shared bool
	// writers is how many transactions a replica runs at once.
	writers int
	// clock is an expression for the database's time.
	clock string
	// forUpdate and skipLocked end a SELECT that locks its rows.
	forUpdate, skipLocked string

	// bound returns the context for one read or one transaction.
	bound func(context.Context) (context.Context, context.CancelFunc)
	// unavailable reports whether time may cure an error.
	unavailable func(error) bool
	// rolledBack reports whether such an error surely undid its transaction, and a smaller may succeed at once.
	rolledBack func(error) bool
}

// pool returns a pool that is closed with the store.
func (s *Store) pool(connector driver.Connector, size int) *sql.DB {
	db := sql.OpenDB(connector)
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	s.closers = append(s.closers, db)
	return db
}
