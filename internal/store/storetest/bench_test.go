package storetest_test

import (
	"context"
	"testing"

	"github.com/kedid/kedid/internal/pgtest"
	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/store/storetest"
)

func eachStore(b *testing.B, bench func(*testing.B, storetest.Store)) {
	b.Run("sqlite", func(b *testing.B) { bench(b, storetest.WithTenant(storetest.Open(b, store.Config{Dir: b.TempDir()}))) })
	b.Run("postgres", func(b *testing.B) {
		bench(b, storetest.WithTenant(storetest.Open(b, store.Config{URL: pgtest.Database(b)})))
	})
}

func inParallel(b *testing.B, f func() error) {
	b.SetParallelism(32)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := f(); err != nil {
				b.Error(err)
			}
		}
	})
}

// shortRun makes the writes of a run with two model requests and a tool call between them.
func shortRun(ctx context.Context, s storetest.Store) error {
	payload := make([]byte, 500)
	entries, events := [][]byte{payload}, []store.Event{{Payload: payload}}
	claimed := call("1")
	claimed.Claimant = host("ann").Claimant
	_, lease, err := s.CreateRun(ctx, store.NewRun{ID: store.NewID(), Source: source, Spec: payload, First: &store.Commit{Events: events}})
	for _, c := range []store.Commit{
		{Lease: lease, Number: 2, Entries: entries, Events: events, Open: []store.Wait{claimed}},
		{Lease: lease, Number: 3, Entries: entries, Events: events, Close: []string{"1"}},
		{Lease: lease, Number: 4, Entries: entries, Events: events, State: store.Succeeded, Outcome: payload},
	} {
		if err == nil {
			_, err = s.Commit(ctx, c)
		}
	}
	return err
}

func BenchmarkRun(b *testing.B) {
	eachStore(b, func(b *testing.B, s storetest.Store) {
		b.Run("alone", func(b *testing.B) {
			for b.Loop() {
				ok(b, shortRun(b.Context(), s))
			}
		})
		b.Run("together", func(b *testing.B) { inParallel(b, func() error { return shortRun(b.Context(), s) }) })
	})
}

// BenchmarkList looks for one old run among many. Each filter should cost no more than none.
func BenchmarkList(b *testing.B) {
	eachStore(b, func(b *testing.B, s storetest.Store) {
		add := func(word string, state store.State) error {
			return third(s.CreateRun(b.Context(), store.NewRun{
				ID: store.NewID(), Source: source, Subject: word, Labels: map[string]string{"k": word}, First: &store.Commit{State: state},
			}))
		}
		ok(b, add("rare", store.Stalled))
		for range 20_000 {
			ok(b, add("common", store.Succeeded))
		}
		for name, filter := range map[string]store.RunFilter{
			"none":          {},
			"state":         {States: []store.State{store.Stalled, store.Succeeded}},
			"subject":       {Subject: "rare"},
			"label":         {Labels: map[string]string{"k": "rare"}},
			"label-common":  {Labels: map[string]string{"k": "common"}},
			"label+state":   {Labels: map[string]string{"k": "rare"}, States: []store.State{store.Succeeded}},
			"state+label":   {Labels: map[string]string{"k": "common"}, States: []store.State{store.Stalled}},
			"subject+state": {Subject: "rare", States: []store.State{store.Succeeded}},
		} {
			b.Run("by="+name, func(b *testing.B) {
				for b.Loop() {
					ok(b, third(s.Runs(b.Context(), filter, store.Page{})))
				}
			})
		}
	})
}
