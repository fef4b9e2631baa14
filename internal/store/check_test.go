package store_test

import (
	"testing"

	"github.com/kedid/kedid/internal/pgtest"
	"github.com/kedid/kedid/internal/store"
)

func TestCheckTellsWhetherPostgresIsUp(t *testing.T) {
	server := pgtest.Start(t)
	config := store.Config{URL: server.Database(t)}
	if err := store.Check(t.Context(), config); err != nil {
		t.Errorf("with the server up, got %v", err)
	}
	if err := server.Stop(); err != nil {
		t.Fatal(err)
	}
	if err := store.Check(t.Context(), config); err == nil {
		t.Error("with the server down, got no error")
	}
}
