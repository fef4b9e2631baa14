// Package storetest runs tests on both kinds of database. Its own tests are the store's contract.
package storetest

import (
	"testing"

	"github.com/kedid/kedid/internal/pgtest"
	"github.com/kedid/kedid/internal/store"
)

// Each runs test on a SQLite database that is migrated already, and on an empty PostgreSQL one.
func Each(t *testing.T, test func(*testing.T, store.Config)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, store.Config{Dir: Dir(t)}) })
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

// Tenant is the one whose part a Store has.
const Tenant = "acme"

// A Store has the methods of both a store and a tenant, for the tests that need only one tenant.
type Store struct {
	*store.Store
	store.Tenant
}

// WithTenant returns s together with its Tenant.
func WithTenant(s *store.Store) Store { return Store{s, s.Tenant(Tenant)} }

// Watch is the same in both.
func (s Store) Watch(topics ...store.Topic) (hints <-chan struct{}, stop func()) {
	return s.Store.Watch(topics...)
}
