package store

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
)

// The statements that each run makes have no RETURNING. For one that has, SQLite builds a temporary
// table and copies each page that it changes, which costs more than a SELECT beforehand.

// A session runs statements until one fails. It keeps that error, which outranks whatever its user
// concludes, and from then on finds no rows. So the code that uses it need not check each step.
type session struct {
	ctx context.Context //nolint:containedctx // a session lasts for one call, like an sql.Tx
	db  interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	}
	err error
}

func (q *session) check(err error) bool {
	if q.err == nil {
		q.err = err
	}
	return q.err == nil
}

// convert leaves values as they are, since a change may be run again.
func convert(values []any, f func(any) any) []any {
	converted := make([]any, len(values))
	for i, v := range values {
		converted[i] = f(v)
	}
	return converted
}

// exec reports whether a statement changed any row.
func (q *session) exec(query string, args ...any) bool {
	if q.err != nil {
		return false
	}
	result, err := q.db.ExecContext(q.ctx, query, convert(args, toColumn)...)
	if !q.check(err) {
		return false
	}
	n, err := result.RowsAffected()
	return q.check(err) && n > 0
}

// A row is one of a query's results. Calling it reads its columns.
type row func(dest ...any)

// rows ranges over a query's results. The loop must not use the session.
func (q *session) rows(query string, args ...any) func(yield func(row) bool) {
	return func(yield func(row) bool) {
		if q.err != nil {
			return
		}
		rows, err := q.db.QueryContext(q.ctx, query, convert(args, toColumn)...)
		if !q.check(err) {
			return
		}
		scan := func(dest ...any) { q.check(rows.Scan(convert(dest, fromColumn)...)) }
		for q.err == nil && rows.Next() {
			if !yield(scan) {
				break
			}
		}
		q.check(rows.Close())
		q.check(rows.Err())
	}
}

// get returns a function that reads a query's one result, and reports whether there was one.
func (q *session) get(query string, args ...any) func(dest ...any) bool {
	return func(dest ...any) (found bool) {
		for scan := range q.rows(query, args...) {
			scan(dest...)
			found = true
		}
		return found && q.err == nil
	}
}

// all returns a query's results, each as read makes it.
func all[T any](q *session, read func(row) T, query string, args ...any) []T {
	var items []T
	for scan := range q.rows(query, args...) {
		items = append(items, read(scan))
	}
	return items
}

// one is all for a query with at most one result.
func one[T any](q *session, read func(row) T, query string, args ...any) (item T, err error) {
	items := all(q, read, query, args...)
	if len(items) == 0 {
		return item, ErrNotFound
	}
	return items[0], nil
}

func scanString(scan row) (s string) {
	scan(&s)
	return s
}

// read runs f outside any transaction, so that it holds no lock.
func read[T any](ctx context.Context, s *Store, f func(*session) (T, error)) (T, error) {
	var zero T
	if s.writer.isClosed() {
		return zero, errClosed
	}
	bounded, cancel := s.dialect.bound(ctx)
	defer cancel()
	q := &session{ctx: bounded, db: s.reads}
	result, err := f(q)
	switch {
	case ctx.Err() != nil:
		return zero, ctx.Err()
	case q.err != nil:
		return zero, s.classify(q.err)
	case err != nil:
		return zero, err
	}
	return result, nil
}

// classify marks an error from the database with ErrUnavailable, if time may cure it.
func (s *Store) classify(err error) error {
	if err != nil && s.dialect.unavailable(err) {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return err
}

// params collects the arguments of a query whose text varies.
type params []any

// add returns the placeholders for values, with commas between.
func (p *params) add(values ...any) string {
	marks := make([]string, len(values))
	for i, v := range values {
		*p = append(*p, v)
		marks[i] = "$" + strconv.Itoa(len(*p))
	}
	return strings.Join(marks, ", ")
}

func anys[T any](values []T) []any {
	boxed := make([]any, len(values))
	for i, v := range values {
		boxed[i] = v
	}
	return boxed
}
