package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"
)

// oldestPostgres is version 14, the first with idle_session_timeout.
const oldestPostgres = 14_00_00

// Check reports why Open would fail to reach the data. Unlike Open it migrates and takes over
// nothing, so it is safe beside a daemon that is running.
func Check(ctx context.Context, config Config) error {
	if config.URL != "" {
		return checkPostgres(ctx, config.URL)
	}
	// Open makes the folder, so what counts is the nearest one that exists.
	dir := filepath.Clean(config.Dir)
	for {
		probe, err := os.CreateTemp(dir, ".check")
		switch parent := filepath.Dir(dir); {
		case err == nil:
			return errors.Join(probe.Close(), os.Remove(probe.Name()))
		case errors.Is(err, fs.ErrNotExist) && parent != dir:
			dir = parent
		default:
			return fmt.Errorf("cannot write in %s: %w", dir, errors.Unwrap(err))
		}
	}
}

func checkPostgres(ctx context.Context, url string) error {
	ctx, cancel := context.WithTimeout(ctx, postgresTimeout)
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var version int
	var mayCreate bool
	err = conn.QueryRow(ctx, `SELECT current_setting('server_version_num')::int,
		coalesce(has_schema_privilege(current_schema(), 'CREATE'), false)`).Scan(&version, &mayCreate)
	switch {
	case err != nil:
		return err
	case version < oldestPostgres:
		return fmt.Errorf("the server is PostgreSQL %d, and must be 14 or later", version/1_00_00)
	case !mayCreate:
		return errors.New("the database's user may not create tables")
	default:
		return nil
	}
}
