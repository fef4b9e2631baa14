package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivermigrate"
)

// A migration's version is its place among the files. Each must leave the schema fit for the release
// before, which may still be running. One that does not suit older ones raises schema_floor.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

// migrate brings the schema up to date. The caller keeps other processes from doing the same.
func (s *Store) migrate(ctx context.Context, db *sql.DB, driver riverdriver.Driver[*sql.Tx]) error {
	migrations, err := s.dialect.migrations()
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(s.dialect.goose, db, nil,
		goose.WithGoMigrations(migrations...), goose.WithDisableGlobalRegistry(true), goose.WithTableName("schema_versions"))
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrating the database: %w", err)
	}

	var floor int
	if err := db.QueryRowContext(ctx, `SELECT version FROM schema_floor`).Scan(&floor); err != nil {
		return err
	}
	if floor > len(migrations) {
		return fmt.Errorf("%w: one that knows version %d, and this one knows %d", ErrSchemaTooNew, floor, len(migrations))
	}

	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: s.riverLog()})
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return fmt.Errorf("migrating the job queue: %w", err)
	}
	return nil
}

func (d *dialect) migrations() ([]*goose.Migration, error) {
	names, err := fs.Glob(migrationFiles, "migrations/*.sql")
	if err != nil {
		return nil, err
	}
	migrations := make([]*goose.Migration, len(names))
	for i, name := range names {
		up := func(ctx context.Context, tx *sql.Tx) error {
			text, err := migrationFiles.ReadFile(name)
			if err == nil {
				_, err = tx.ExecContext(ctx, d.ddl.Replace(string(text)))
			}
			return err
		}
		migrations[i] = goose.NewGoMigration(int64(i+1), &goose.GoFunc{RunTx: up}, nil)
	}
	return migrations, nil
}
