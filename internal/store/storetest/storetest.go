// Package storetest runs tests on both kinds of database. Its own tests are the store's contract.
package storetest

import (
	"testing"

	"github.com/kedid/kedid/internal/pgtest"
	"github.com/kedid/kedid/internal/store"
)

// Each runs test on an empty SQLite database, and on an empty PostgreSQL one.
func Each(t *testing.T, test func(*testing.T, store.Config)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, store.Config{Dir: t.TempDir()}) })
	t.Run("postgres", func(t *testing.T) { test(t, store.Config{URL: pgtest.Database(t)}) })
}

// Open returns a store that is closed when the test ends, unless it has been already.
func Open(t testing.TB, config store.Config) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Errorf("closing the store: %v", err)
		}
	})
	return s
}
