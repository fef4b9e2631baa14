package storetest_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/store/storetest"
)

func named(digest string) store.Source { return store.Source{Digest: digest, Bytes: []byte(digest)} }

func TestPrograms(t *testing.T) {
	pairs(t, func(t *testing.T, a, b *replica) {
		race(t, 6, func(i int) error {
			return second([]*replica{a, b}[i%2].PushProgram(t.Context(), "p", named(fmt.Sprint(i)), "ann"))
		})
		revisions := pages(t, func(p store.Page) ([]store.Revision, string, error) { return a.Revisions(t.Context(), "p", p) })
		equal(t, project(revisions, func(r store.Revision) int64 { return r.Number }), []int64{6, 5, 4, 3, 2, 1})
		same, err := a.PushProgram(t.Context(), "p", named(revisions[0].Source), "bob")
		ok(t, err)
		equal(t, same, revisions[0])
		for number, want := range map[int64]store.Revision{0: revisions[0], 2: revisions[4]} {
			got, err := b.Program(t.Context(), "p", number)
			ok(t, err)
			equal(t, got, want)
		}

		for _, name := range []string{"b", "Z", "a-c", "\x00"} {
			ok(t, second(a.PushProgram(t.Context(), name, source, "")))
		}
		ok(t, a.DeleteProgram(t.Context(), "p"))
		is(t, a.DeleteProgram(t.Context(), "p"), store.ErrNotFound)
		is(t, second(a.Program(t.Context(), "p", 0)), store.ErrNotFound)
		programs := pages(t, func(p store.Page) ([]store.Revision, string, error) { return a.Programs(t.Context(), p) })
		equal(t, project(programs, func(r store.Revision) string { return r.Program }), []string{"\x00", "Z", "a-c", "b"})
		again, err := a.PushProgram(t.Context(), "p", named(revisions[0].Source), "")
		ok(t, err)
		equal(t, again.Number, 7)
	})
}

func host(name string) store.Host {
	return store.Host{Claimant: store.Claimant{Host: name, Stream: name}, Capacity: 2}
}

// served describes the toolset billing as its definitions' payloads, each followed by its hosts.
func (r *replica) served() (words []string) {
	r.t.Helper()
	toolset, err := r.Toolset(r.t.Context(), "billing")
	ok(r.t, err)
	for _, d := range toolset.Definitions {
		words = slices.Concat(words, []string{string(d.Payload)}, project(d.Hosts, func(h store.Host) string { return h.Host }))
	}
	return words
}

func TestToolsetRollout(t *testing.T) {
	pairs(t, func(t *testing.T, a, b *replica) {
		is(t, second(a.Toolset(t.Context(), "billing")), store.ErrNotFound)
		ok(t, a.Register(t.Context(), "billing", "1", []byte("v1"), host("ann")))
		ok(t, b.Register(t.Context(), "billing", "1", []byte("v1"), host("bob")))
		ok(t, b.Register(t.Context(), "billing", "2", []byte("v2"), host("cy")))
		equal(t, a.served(), []string{"v2", "cy", "v1", "ann", "bob"})
		ok(t, b.Unregister(t.Context(), host("cy").Claimant))
		ok(t, b.Unregister(t.Context(), host("bob").Claimant))
		equal(t, a.served(), []string{"v1", "ann"})
		ok(t, a.Unregister(t.Context(), host("ann").Claimant))
		equal(t, a.served(), []string{"v2"})

		ok(t, a.Register(t.Context(), "mail", "1", nil, host("di")))
		ok(t, a.Register(t.Context(), "audit", "1", nil, host("ed")))
		toolsets := pages(t, func(p store.Page) ([]store.Toolset, string, error) { return b.Toolsets(t.Context(), p) })
		equal(t, project(toolsets, func(s store.Toolset) string { return s.Name }), []string{"audit", "billing", "mail"})
	})
}

func TestMessagesKeepTheirOrder(t *testing.T) {
	pairs(t, func(t *testing.T, a, b *replica) {
		got := make(chan string, 1000)
		defer b.Subscribe(store.DeltasTopic("r"), func(message []byte) {
			if message != nil {
				got <- string(message)
			}
		})()
		message := func(i int) string { return fmt.Sprintf("\x00%*d", 1+i*i%(store.MaxMessage-1), i) }
		for i := range 100 {
			a.Publish(store.DeltasTopic("other"), []byte("not this"))
			a.Publish(store.DeltasTopic("r"), []byte(message(i)))
		}
		for i := range 100 {
			equal(t, receive(t, got), message(i))
		}
	})
}

func TestRetention(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, config store.Config) {
		config.Retention = 2 * time.Second
		// Retention runs first when the store is started.
		r := &replica{Store: storetest.WithTenant(storetest.Open(t, config)), t: t}
		finish := func(digest string) {
			r.create(store.NewRun{Source: named(digest), First: &store.Commit{State: store.Succeeded}})
		}
		for range 150 {
			finish("old")
		}
		finish("shared")
		finish("pushed")
		ok(t, second(r.PushProgram(t.Context(), "p", named("pushed"), "")))
		parked := r.create(store.NewRun{Source: named("parked"), First: &store.Commit{State: store.Parked}}).Run
		ok(t, r.Register(t.Context(), "billing", "1", []byte("v1"), host("ann")))
		ok(t, r.Unregister(t.Context(), host("ann").Claimant))
		// What another tenant has under the same names neither keeps these nor goes with them.
		other := r.Store.Store.Tenant("globex")
		ok(t, second(other.PushProgram(t.Context(), "p", named("old"), "")))
		ok(t, other.Register(t.Context(), "billing", "2", []byte("v2"), host("bob")))
		time.Sleep(config.Retention)
		recent := r.create(store.NewRun{Source: named("shared"), First: &store.Commit{State: store.Parked}}).Run

		ok(t, r.Start(t.Context(), r))
		eventually(t, func() bool { return errors.Is(second(r.Source(t.Context(), "old")), store.ErrNotFound) })
		runs, _, err := r.Runs(t.Context(), store.RunFilter{}, store.Page{})
		ok(t, err)
		equal(t, project(runs, func(run store.Run) string { return run.ID }), []string{recent, parked})
		equal(t, r.served(), []string{"v1"})
		ok(t, second(other.Source(t.Context(), "old")))
		is(t, second(other.Source(t.Context(), "shared")), store.ErrNotFound)
		finish("old")
		for _, digest := range []string{"shared", "pushed", "parked", "old"} {
			ok(t, second(r.Source(t.Context(), digest)))
		}
	})
}
