package storetest_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/store/storetest"
)

// patience bounds a wait for something that must happen.
const patience = 30 * time.Second

var source = store.Source{Digest: "digest", Bytes: []byte(">> Say hello.")}

// A replica is a started store, and its Runner.
type replica struct {
	storetest.Store
	t       *testing.T
	resumed chan store.Lease
	full    atomic.Bool
}

func (r *replica) HasRoom(string) bool                { return !r.full.Load() }
func (r *replica) Resume(_ string, lease store.Lease) { r.resumed <- lease }

func start(t *testing.T, config store.Config) *replica {
	t.Helper()
	config.Log = zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel))
	r := &replica{Store: storetest.WithTenant(storetest.Open(t, config)), t: t, resumed: make(chan store.Lease, 1000)}
	ok(t, r.Start(t.Context(), r))
	return r
}

// each runs test on one replica of each kind.
func each(t *testing.T, test func(*testing.T, *replica)) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, config store.Config) { test(t, start(t, config)) })
}

// pairs runs test on two replicas of PostgreSQL, and on the one of SQLite as both.
func pairs(t *testing.T, test func(t *testing.T, a, b *replica)) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, config store.Config) {
		a := start(t, config)
		if config.URL == "" {
			test(t, a, a)
			return
		}
		test(t, a, start(t, config))
	})
}

func (r *replica) create(n store.NewRun) store.Lease {
	r.t.Helper()
	n.ID = store.NewID()
	if n.Source.Digest == "" {
		n.Source = source
	}
	_, lease, err := r.CreateRun(r.t.Context(), n)
	ok(r.t, err)
	return lease
}

// waiting makes a run whose first commit opens waits.
func (r *replica) waiting(state store.State, waits ...store.Wait) store.Lease {
	r.t.Helper()
	return r.create(store.NewRun{First: &store.Commit{State: state, Open: waits}})
}

func (r *replica) commit(c store.Commit) store.State {
	r.t.Helper()
	state, err := r.Commit(r.t.Context(), c)
	ok(r.t, err)
	return state
}

func (r *replica) run(id string) store.Run {
	r.t.Helper()
	run, err := r.Run(r.t.Context(), id)
	ok(r.t, err)
	return run
}

func (r *replica) waits(run string) []store.Wait {
	r.t.Helper()
	waits, err := r.Waits(r.t.Context(), run)
	ok(r.t, err)
	return waits
}

func (r *replica) answer(a store.Answering) store.Wait {
	r.t.Helper()
	wait, won, err := r.Answer(r.t.Context(), a)
	ok(r.t, err)
	equal(r.t, won, true)
	return wait
}

func (r *replica) watch(topic store.Topic) <-chan struct{} {
	hints, stop := r.Watch(topic)
	r.t.Cleanup(stop)
	return hints
}

func next(lease store.Lease) store.Lease { return store.Lease{Run: lease.Run, Epoch: lease.Epoch + 1} }

func call(id string) store.Wait {
	return store.Wait{ID: id, Kind: store.ToolWait, Key: "call " + id, Attempt: 1, Target: "refund"}
}

func sharedCall(id string) store.Wait {
	w := call(id)
	w.Toolset, w.Schema = "billing", "v1"
	return w
}

var billing = store.Scope{Toolset: "billing", Schemas: []string{"v1"}}

func ask(id string) store.Wait {
	return store.Wait{ID: id, Kind: store.ApprovalWait, Key: "approval", Target: "refund", Arguments: []byte(`{"sum":5}`)}
}

func blobs(texts ...string) [][]byte {
	return project(texts, func(s string) []byte { return []byte(s) })
}

func events(texts ...string) []store.Event {
	return project(texts, func(s string) store.Event { return store.Event{Payload: []byte(s)} })
}

func ids(waits []store.Wait) []string {
	return project(waits, func(w store.Wait) string { return w.ID })
}

func project[T, U any](items []T, f func(T) U) (projected []U) {
	for _, item := range items {
		projected = append(projected, f(item))
	}
	return projected
}

// pages reads a whole list, two items at a time.
func pages[T any](t *testing.T, list func(store.Page) ([]T, string, error)) (all []T) {
	t.Helper()
	for page := (store.Page{Size: 2}); ; {
		items, token, err := list(page)
		ok(t, err)
		if len(items) > page.Size || len(items) == 0 && page.Token != "" {
			t.Fatalf("a page has %d items", len(items))
		}
		if all, page.Token = append(all, items...), token; token == "" {
			return all
		}
	}
}

// race calls f n times at once.
func race(t *testing.T, n int, f func(i int) error) {
	t.Helper()
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { errs[i] = f(i) })
	}
	wg.Wait()
	ok(t, errors.Join(errs...))
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func as[E error](t *testing.T, err error, want E) {
	t.Helper()
	got, _ := errors.AsType[E](err)
	equal(t, got, want)
}

func equal[T any](t *testing.T, got, want T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, append(options, cmpopts.EquateEmpty())...); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

var anyTime = cmpopts.IgnoreTypes(time.Time{})

func second[T any](_ T, err error) error        { return err }
func third[T, U any](_ T, _ U, err error) error { return err }

func receive[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return v
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it did not come about")
		}
	}
}
