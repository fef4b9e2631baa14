package storetest_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/kedid/kedid/internal/pgtest"
	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/store/storetest"
)

// behind opens a store's database as another program would.
func behind(t *testing.T, config store.Config) *sql.DB {
	t.Helper()
	driver, name := "pgx", config.URL
	if config.URL == "" {
		driver, name = "sqlite", filepath.Join(config.Dir, "kedid.db")
	}
	db, err := sql.Open(driver, name)
	ok(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func TestReplicasMigrateTogether(t *testing.T) {
	t.Parallel()
	config := store.Config{URL: pgtest.Database(t)}
	race(t, 6, func(int) error {
		s, err := store.Open(t.Context(), config)
		if err != nil {
			return err
		}
		return errors.Join(third(s.Tenant(storetest.Tenant).CreateRun(t.Context(), store.NewRun{ID: store.NewID(), Source: source})), s.Close())
	})
}

func TestNewerSchema(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, config store.Config) {
		ok(t, storetest.Open(t, config).Close())
		db := behind(t, config)
		ok(t, second(db.Exec(`ALTER TABLE runs ADD COLUMN region TEXT NOT NULL DEFAULT '';
			INSERT INTO schema_versions (version_id, is_applied) VALUES (1000, true);
			INSERT INTO river_migration (line, version) VALUES ('main', 1000)`)))
		r := start(t, config)
		equal(t, r.run(r.waiting(store.Parked).Run).State, store.Parked)
		ok(t, r.Close())

		ok(t, second(db.Exec(`UPDATE schema_floor SET version = 1000`)))
		is(t, second(store.Open(t.Context(), config)), store.ErrSchemaTooNew)
	})
}

func TestDataFolder(t *testing.T) {
	t.Parallel()
	config := store.Config{Dir: filepath.Join(t.TempDir(), "new", "odd ?#%41 name"), SyncEveryCommit: true}
	s := storetest.Open(t, config)
	is(t, second(store.Open(t.Context(), config)), store.ErrLocked)
	for _, name := range []string{"kedid.db", "kedid.db-wal"} {
		info, err := os.Stat(filepath.Join(config.Dir, name))
		ok(t, err)
		equal(t, info.Mode().Perm(), 0o600)
	}
	ok(t, s.Close())
	is(t, s.Ping(t.Context()), store.ErrClosed)
	is(t, s.Tenant("acme").DeleteRun(t.Context(), "r"), store.ErrClosed)
	ok(t, storetest.Open(t, config).Ping(t.Context()))
}

func TestCloseHandsOver(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, config store.Config) {
		first := start(t, config)
		live, parked := first.waiting(store.Running), first.waiting(store.Parked, call("1"))
		ok(t, first.Register(t.Context(), "billing", "1", []byte("v1"), host("ann")))
		first.Drain()
		first.answer(store.Answering{Run: parked.Run, ID: "1"})
		ok(t, first.Close())
		equal(t, len(first.resumed), 0)

		r := start(t, config)
		resumed := map[store.Lease]bool{receive(t, r.resumed): true, receive(t, r.resumed): true}
		equal(t, resumed, map[store.Lease]bool{next(live): true, next(parked): true})
		equal(t, r.run(live.Run).Takeovers, 0)
		equal(t, r.served(), []string{"v1"})
	})
}
