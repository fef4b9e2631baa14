package storetest_test

import (
	"context"
	"testing"

	"github.com/kedid/kedid/internal/store"
)

func TestATailGivesWhatTheDatabaseHas(t *testing.T) {
	pairs(t, func(t *testing.T, a, b *replica) {
		lease := a.create(store.NewRun{First: &store.Commit{Events: events("before")}})
		near, far, stranger := a.Tail(lease.Run), b.Tail(lease.Run), a.Store.Store.Tenant("other").Tail(lease.Run)
		defer near.Close()
		defer far.Close()
		defer stranger.Close()

		// The first look needs an event that came before the tails, and the third more than they keep.
		after, number := int64(0), int64(1)
		for _, commits := range []int{1, 2, 40, 1} {
			for range commits {
				number++
				a.commit(store.Commit{Lease: lease, Number: number, Events: events("x", "y")})
			}
			want, err := a.Events(t.Context(), lease.Run, after)
			ok(t, err)
			for _, tail := range []*store.Tail{near, far} {
				receive(t, tail.Ready())
				got, err := tail.Events(t.Context(), after)
				ok(t, err)
				equal(t, got, want)
			}
			is(t, second(stranger.Events(t.Context(), after)), store.ErrNotFound)
			after = want.LastEvent
		}

		// A change of state is not lost behind the news before it.
		a.commit(store.Commit{Lease: lease, Number: number + 1, Events: events("z")})
		a.commit(store.Commit{Lease: lease, Number: number + 2, State: store.Stalled})
		got, err := near.Events(t.Context(), after)
		ok(t, err)
		equal(t, []any{got.State, len(got.Events)}, []any{store.Stalled, 1})
	})
}

func TestATailOnTheHoldersReplicaReadsNothing(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		lease := r.create(store.NewRun{})
		tail := r.Tail(lease.Run)
		defer tail.Close()
		r.commit(store.Commit{Lease: lease, Number: 1, Events: []store.Event{{Decoded: "not stored"}}, State: store.Succeeded})
		got, err := tail.Events(t.Context(), 0)
		ok(t, err)
		equal(t, got, store.Feed{Events: []store.Event{{Sequence: 1, Decoded: "not stored"}}, State: store.Succeeded, LastEvent: 1})
	})
}

func TestAListenerMissesNoCancelAndNoLostLease(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		lease := r.waiting(store.Running, call("1"), call("2"), call("3"))
		listener := r.Listen(lease.Run)
		defer listener.Close()

		answered := r.answer(store.Answering{Run: lease.Run, ID: "1"})
		receive(t, listener.Ready())
		inbox, err := listener.Inbox(t.Context(), lease)
		ok(t, err)
		equal(t, inbox, store.Inbox{Answered: []store.Wait{answered}})

		ok(t, r.Release(t.Context(), lease))
		equal(t, receive(t, r.resumed), next(lease))
		r.answer(store.Answering{Run: lease.Run, ID: "2"})
		is(t, second(listener.Inbox(t.Context(), lease)), store.ErrLeaseLost)

		ok(t, second(r.CancelRun(t.Context(), lease.Run, store.Cancel{})))
		r.answer(store.Answering{Run: lease.Run, ID: "3"})
		inbox, err = listener.Inbox(t.Context(), next(lease))
		ok(t, err)
		equal(t, []any{ids(inbox.Answered), inbox.Cancel}, []any{[]string{"1", "2", "3"}, &store.Cancel{}})
	})
}

func TestAListenerWhoseReadFailsStillFindsTheCancel(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		lease := r.waiting(store.Running, call("1"))
		listener := r.Listen(lease.Run)
		defer listener.Close()
		ok(t, second(r.CancelRun(t.Context(), lease.Run, store.Cancel{})))
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		is(t, second(listener.Inbox(ended, lease)), context.Canceled)

		r.answer(store.Answering{Run: lease.Run, ID: "1"})
		inbox, err := listener.Inbox(t.Context(), lease)
		ok(t, err)
		equal(t, inbox.Cancel, &store.Cancel{})
	})
}
