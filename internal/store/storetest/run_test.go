package storetest_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kedid/kedid/internal/store"
)

func TestRunIsReadBackAsGiven(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		for _, text := range []string{"plain", "nul\x00", "\xff\xfe", "\x01marked", "'); --", strings.Repeat("\xff", store.MaxName)} {
			made, lease, err := r.CreateRun(t.Context(), store.NewRun{
				ID: store.NewID(), RequestID: text, RequestDigest: text, Source: store.Source{Digest: text, Bytes: []byte(text)},
				Program: text, Revision: 3, Query: text, Subject: text, Labels: map[string]string{text: text, "": ""},
				Conversation: text, Spec: []byte(text), First: &store.Commit{Entries: blobs("a"), Events: events("b", "c"), Usage: []byte(text)},
			})
			ok(t, err)
			equal(t, lease, store.Lease{Run: made.ID, Epoch: 1})
			equal(t, r.run(made.ID), made)
			equal(t, made.Subject, text)
			stored, err := r.Source(t.Context(), text)
			ok(t, err)
			equal(t, string(stored), text)

			listed, _, err := r.Runs(t.Context(), store.RunFilter{Subject: text, Labels: made.Labels}, store.Page{})
			ok(t, err)
			made.Spec = nil
			equal(t, listed, []store.Run{made})
		}
		is(t, second(r.Run(t.Context(), "no\x00ne")), store.ErrNotFound)
		is(t, third(r.CreateRun(t.Context(), store.NewRun{ID: "a", Subject: strings.Repeat("x", store.MaxName+1)})), store.ErrInvalid)
	})
}

func TestRequestMakesOneRun(t *testing.T) {
	pairs(t, func(t *testing.T, a, b *replica) {
		request := func(digest string) store.NewRun {
			return store.NewRun{ID: store.NewID(), RequestID: "r", RequestDigest: digest, Source: source, Conversation: "chat"}
		}
		runs, leases := make([]store.Run, 8), make([]store.Lease, 8)
		race(t, 8, func(i int) (err error) {
			runs[i], leases[i], err = []*replica{a, b}[i%2].CreateRun(t.Context(), request("same"))
			return err
		})
		leases = slices.DeleteFunc(leases, func(l store.Lease) bool { return l == store.Lease{} })
		equal(t, len(leases), 1)
		for _, run := range runs {
			equal(t, run.ID, leases[0].Run)
		}
		is(t, third(a.CreateRun(t.Context(), request("other"))), store.ErrRequestReused)
		is(t, second(a.RunByRequest(t.Context(), "r", "other")), store.ErrRequestReused)
		is(t, second(a.RunByRequest(t.Context(), "", "")), store.ErrNotFound)

		again, lease, err := a.CreateRun(t.Context(), store.NewRun{ID: runs[0].ID, Source: source})
		ok(t, err)
		equal(t, again, a.run(runs[0].ID))
		equal(t, lease, store.Lease{})
	})
}

func TestListRuns(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		var made []string
		for i := range 12 {
			made = append(made, r.create(store.NewRun{
				Subject: fmt.Sprint("user", i%2), Labels: map[string]string{"third": fmt.Sprint(i % 3), "half": fmt.Sprint(i / 6)},
				First: &store.Commit{State: []store.State{store.Running, store.Parked, store.Failed, store.Succeeded}[i%4]},
			}).Run)
		}
		for _, c := range []struct {
			filter store.RunFilter
			want   []int
		}{
			{store.RunFilter{}, []int{11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0}},
			{store.RunFilter{States: []store.State{store.Parked, store.Failed, store.Parked}}, []int{10, 9, 6, 5, 2, 1}},
			{store.RunFilter{Subject: "user1"}, []int{11, 9, 7, 5, 3, 1}},
			{store.RunFilter{Labels: map[string]string{"third": "0"}}, []int{9, 6, 3, 0}},
			{store.RunFilter{Labels: map[string]string{"third": "0", "half": "1"}}, []int{9, 6}},
			{store.RunFilter{Labels: map[string]string{"third": "0"}, Subject: "user1", States: []store.State{store.Parked}}, []int{9}},
			{store.RunFilter{Labels: map[string]string{"third0": ""}}, nil},
		} {
			got := pages(t, func(p store.Page) ([]store.Run, string, error) { return r.Runs(t.Context(), c.filter, p) })
			equal(t, project(got, func(run store.Run) int { return slices.Index(made, run.ID) }), c.want)
		}
		is(t, third(r.Runs(t.Context(), store.RunFilter{}, store.Page{Token: "nonsense"})), store.ErrInvalid)
		is(t, third(r.Runs(t.Context(), store.RunFilter{States: []store.State{"it's"}}, store.Page{})), store.ErrInvalid)
	})
}

func TestJournalAndEvents(t *testing.T) {
	pairs(t, func(t *testing.T, a, b *replica) {
		lease := a.create(store.NewRun{Spec: []byte("spec")})
		hints := b.watch(store.EventsTopic(lease.Run))
		at := time.UnixMicro(1_700_000_000_000_001)
		for i, c := range []store.Commit{
			{Events: []store.Event{{Time: at, Payload: []byte("1")}, {Payload: []byte("2")}}},
			{Entries: blobs("a", ""), Usage: []byte("used")},
			{},
			{Entries: blobs("c"), Events: events("3")},
		} {
			c.Lease, c.Number = lease, int64(i+1)
			equal(t, a.commit(c), store.Running)
			equal(t, a.commit(c), store.Running) // as after an unknown outcome
		}
		receive(t, hints)
		replay, err := a.Load(t.Context(), lease)
		ok(t, err)
		equal(t, replay.Entries, blobs("a", "", "c"))
		equal(t, [][]byte{replay.Run.Spec, replay.Run.Usage}, blobs("spec", "used"))

		last := store.Commit{Lease: lease, Number: 5, Events: events("4"), State: store.Succeeded, Outcome: []byte("42")}
		equal(t, a.commit(last), store.Succeeded)
		equal(t, a.commit(last), store.Succeeded)
		is(t, second(a.Commit(t.Context(), store.Commit{Lease: lease, Number: 6})), store.ErrLeaseLost)
		equal(t, string(b.run(lease.Run).Outcome), "42")

		want := events("1", "2", "3", "4")
		for i := range want {
			want[i].Sequence = int64(i + 1)
		}
		want[0].Time = at
		for after := range 6 {
			feed, err := b.Events(t.Context(), lease.Run, int64(after))
			ok(t, err)
			equal(t, feed, store.Feed{Events: want[min(after, 4):], State: store.Succeeded, LastEvent: 4})
		}
	})
}

func TestLargeEventsComeInStretches(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		lease := r.create(store.NewRun{})
		large := []store.Event{{Payload: bytes.Repeat([]byte("x"), 2<<20)}}
		r.commit(store.Commit{Lease: lease, Number: 1, Events: large})
		r.commit(store.Commit{Lease: lease, Number: 2, Events: large})
		for after := range int64(2) {
			feed, err := r.Events(t.Context(), lease.Run, after)
			ok(t, err)
			equal(t, project(feed.Events, func(e store.Event) int64 { return e.Sequence }), []int64{after + 1})
		}
	})
}

func TestOldLeaseIsFenced(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		old := r.create(store.NewRun{})
		ok(t, r.Release(t.Context(), old))
		is(t, second(r.Commit(t.Context(), store.Commit{Lease: old, Number: 1})), store.ErrLeaseLost)
		equal(t, receive(t, r.resumed), next(old))

		is(t, second(r.Commit(t.Context(), store.Commit{Lease: old, Number: 1, Events: events("x"), Open: []store.Wait{call("1")}})), store.ErrLeaseLost)
		is(t, second(r.Load(t.Context(), old)), store.ErrLeaseLost)
		is(t, second(r.Inbox(t.Context(), old)), store.ErrLeaseLost)
		ok(t, r.Release(t.Context(), old))
		run := r.run(old.Run)
		equal(t, []any{run.State, run.LastEvent, run.Takeovers, len(r.waits(old.Run))}, []any{store.Running, int64(0), 0, 0})
	})
}

func TestCommitsShareNoFailure(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		leases := make([]store.Lease, 60)
		for i := range leases {
			leases[i] = r.create(store.NewRun{})
		}
		race(t, len(leases), func(i int) error {
			c := store.Commit{Lease: leases[i], Number: 1, Entries: blobs("entry")}
			switch i % 3 {
			case 1:
				c.Lease.Epoch++
			case 2:
				c.Open = []store.Wait{call("twice"), call("twice")}
			}
			_, err := r.Commit(t.Context(), c)
			if (err == nil) != (i%3 == 0) || errors.Is(err, store.ErrLeaseLost) != (i%3 == 1) || errors.Is(err, store.ErrUnavailable) {
				return fmt.Errorf("commit %d: %w", i, err)
			}
			return nil
		})
		for i, lease := range leases {
			equal(t, r.run(lease.Run).LastEntry == 1, i%3 == 0)
		}
	})
}

func TestCancel(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		cancel := store.Cancel{Who: "ann\x00"}
		live := r.waiting(store.Running, sharedCall("1"))
		hints := r.watch(store.InboxTopic(live.Run))
		ok(t, second(r.CancelRun(t.Context(), live.Run, cancel)))
		ok(t, second(r.CancelRun(t.Context(), live.Run, store.Cancel{Who: "bob"})))
		receive(t, hints)
		inbox, err := r.Inbox(t.Context(), live)
		ok(t, err)
		equal(t, inbox, store.Inbox{Cancel: &cancel})
		equal(t, r.commit(store.Commit{Lease: live, Number: 2, State: store.Parked}), store.Running)
		equal(t, r.commit(store.Commit{Lease: live, Number: 3, State: store.Stalled}), store.Running)
		claimed, err := r.Claim(t.Context(), store.Claimant{Host: "h"}, billing, 1)
		ok(t, err)
		equal(t, claimed, nil)

		for _, state := range []store.State{store.Parked, store.Stalled} {
			lease := r.waiting(state)
			run, err := r.CancelRun(t.Context(), lease.Run, store.Cancel{})
			ok(t, err)
			equal(t, run.Cancel, &store.Cancel{})
			equal(t, receive(t, r.resumed), next(lease))
		}
		run, err := r.CancelRun(t.Context(), r.waiting(store.Succeeded).Run, cancel)
		ok(t, err)
		equal(t, run.Cancel, nil)
		is(t, second(r.CancelRun(t.Context(), "none", cancel)), store.ErrNotFound)
	})
}

func TestRetryAndDelete(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		lease := r.create(store.NewRun{RequestID: "r", Labels: map[string]string{"k": "v"}, First: &store.Commit{
			State: store.Stalled, Status: []byte("diverged"), Events: events("x"), Open: []store.Wait{call("1"), ask("2")},
		}})
		r.answer(store.Answering{Run: lease.Run, ID: "1"})
		as(t, r.DeleteRun(t.Context(), lease.Run), &store.StateError{Run: lease.Run, State: store.Stalled})

		run, err := r.RetryRun(t.Context(), lease.Run)
		ok(t, err)
		equal(t, run.Status, nil)
		equal(t, receive(t, r.resumed), next(lease))
		as(t, second(r.RetryRun(t.Context(), lease.Run)), &store.StateError{Run: lease.Run, State: store.Running})

		r.commit(store.Commit{Lease: next(lease), Number: 1, State: store.Failed})
		equal(t, r.waits(lease.Run), nil)
		ok(t, r.DeleteRun(t.Context(), lease.Run))
		is(t, r.DeleteRun(t.Context(), lease.Run), store.ErrNotFound)
		is(t, second(r.Events(t.Context(), lease.Run, 0)), store.ErrNotFound)
		// Anything that was left would collide.
		_, again, err := r.CreateRun(t.Context(), store.NewRun{ID: lease.Run, RequestID: "r", Labels: run.Labels, First: &store.Commit{Events: events("x")}})
		ok(t, err)
		equal(t, again, lease)
		is(t, second(r.Approval(t.Context(), lease.Run, "approval")), store.ErrNotFound)
	})
}

func TestConversation(t *testing.T) {
	pairs(t, func(t *testing.T, a, b *replica) {
		var want []store.Turn
		for _, state := range []store.State{store.Succeeded, store.Failed, store.Succeeded} {
			leases, errs := make([]store.Lease, 4), make([]error, 4)
			race(t, 4, func(i int) error {
				_, leases[i], errs[i] = []*replica{a, b}[i%2].CreateRun(t.Context(), store.NewRun{ID: store.NewID(), Source: source, Conversation: "chat"})
				return nil
			})
			winner := slices.Index(errs, nil)
			open := &store.OpenTurnError{Conversation: "chat", Run: leases[winner].Run}
			for _, err := range slices.Delete(errs, winner, winner+1) {
				as(t, err, open)
			}
			as(t, a.DeleteConversation(t.Context(), "chat"), open)
			a.commit(store.Commit{Lease: leases[winner], Number: 1, State: state, Turn: []byte(open.Run)})
			if state == store.Succeeded {
				want = append(want, store.Turn{Run: open.Run, Payload: []byte(open.Run)})
			}
		}
		runs, _, err := a.Runs(t.Context(), store.RunFilter{}, store.Page{})
		ok(t, err)
		equal(t, len(runs), 3)
		got, err := b.Conversation(t.Context(), "chat")
		ok(t, err)
		equal(t, got, store.Conversation{Name: "chat", Turns: want}, anyTime)
		ok(t, a.DeleteConversation(t.Context(), "chat"))
		is(t, second(a.Conversation(t.Context(), "chat")), store.ErrNotFound)
		is(t, a.DeleteConversation(t.Context(), "chat"), store.ErrNotFound)
	})
}
