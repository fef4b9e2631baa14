package storetest_test

import (
	"crypto/rand"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/store/storetest"
)

func TestWaitIsReadBackAsGiven(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		odd, long := "a\x00\xff", ""
		for range 400 {
			long += rand.Text()
		}
		want := store.Wait{
			ID: long, Kind: store.ToolWait, Key: long + odd, Attempt: 2, Target: odd, Toolset: odd, Schema: odd, File: odd, Line: 3, Column: 4,
			Payload: []byte(odd), LastError: odd, CreateTime: time.UnixMicro(5), DueTime: time.UnixMicro(6), Claimant: store.Claimant{Host: odd, Stream: odd},
		}
		lease := r.create(store.NewRun{Subject: "ann", Labels: map[string]string{"k": "v"}, First: &store.Commit{Open: []store.Wait{want}}})
		want.Tenant, want.Run, want.Subject, want.Labels = storetest.Tenant, lease.Run, "ann", map[string]string{"k": "v"}
		equal(t, r.waits(lease.Run), []store.Wait{want})

		a := store.Answering{Run: lease.Run, Kind: store.ToolWait, Key: want.Key, Attempt: 1, Host: odd, Answer: store.Answer{Payload: []byte("done")}}
		is(t, third(r.Answer(t.Context(), a)), store.ErrNotFound)
		a.Attempt, a.Host = 0, "another"
		is(t, third(r.Answer(t.Context(), a)), store.ErrNotFound)
		a.Host = odd
		answered := r.answer(a)
		equal(t, answered.Answer, &store.Answer{Cause: store.Given, Payload: []byte("done")}, anyTime)
		inbox, err := r.Inbox(t.Context(), lease)
		ok(t, err)
		equal(t, inbox.Answered, []store.Wait{answered})

		r.commit(store.Commit{Lease: lease, Number: 3, Close: []string{long, "unknown"}})
		is(t, third(r.Answer(t.Context(), a)), store.ErrNotFound)
	})
}

func TestFirstDecisionWins(t *testing.T) {
	pairs(t, func(t *testing.T, a, b *replica) {
		for range 10 {
			lease := a.waiting(store.Parked, ask("1"))
			waits, won := make([]store.Wait, 4), make([]bool, 4)
			race(t, 4, func(i int) (err error) {
				who := fmt.Sprint(i)
				waits[i], won[i], err = []*replica{a, b}[i%2].Answer(t.Context(), store.Answering{
					Run: lease.Run, Kind: store.ApprovalWait, Key: "approval",
					Answer: store.Answer{Payload: []byte(who)}, Decision: store.Decision{Verdict: store.Allowed, Who: who},
				})
				return err
			})
			winner := slices.Index(won, true)
			equal(t, slices.Contains(won[winner+1:], true), false)
			for _, w := range waits {
				equal(t, string(w.Answer.Payload), fmt.Sprint(winner))
			}
			record, err := a.Approval(t.Context(), lease.Run, "approval")
			ok(t, err)
			equal(t, record.Decision.Who, fmt.Sprint(winner))
			equal(t, receive(t, []*replica{a, b}[winner%2].resumed), next(lease))
			equal(t, len(a.resumed)+len(b.resumed), 0)
		}
	})
}

func TestParkingLosesNoAnswer(t *testing.T) {
	pairs(t, func(t *testing.T, a, b *replica) {
		for range 100 {
			lease := a.waiting(store.Running, call("1"))
			var state store.State
			race(t, 2, func(i int) (err error) {
				if i == 0 {
					return third(b.Answer(t.Context(), store.Answering{Run: lease.Run, ID: "1"}))
				}
				state, err = a.Commit(t.Context(), store.Commit{Lease: lease, Number: 2, State: store.Parked, Events: events("x")})
				return err
			})
			if state == store.Parked {
				lease = receive(t, b.resumed)
			}
			replay, err := a.Load(t.Context(), lease)
			ok(t, err)
			equal(t, []any{replay.Run.LastEvent, replay.Waits[0].Answer != nil, len(b.resumed)}, []any{int64(1), true, 0})
		}
	})
}

func TestTimerWakesOnlyItsOwnParking(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		due := time.Now().Add(500 * time.Millisecond)
		answered := r.create(store.NewRun{First: &store.Commit{State: store.Parked, WakeTime: due, Open: []store.Wait{call("1")}}})
		r.answer(store.Answering{Run: answered.Run, ID: "1"})
		equal(t, r.commit(store.Commit{Lease: receive(t, r.resumed), Number: 1, Close: []string{"1"}, State: store.Parked}), store.Parked)
		r.create(store.NewRun{First: &store.Commit{State: store.Parked, WakeTime: due.Add(time.Hour)}})

		due = due.Add(500 * time.Millisecond)
		timed := r.create(store.NewRun{First: &store.Commit{State: store.Parked, WakeTime: due}})
		equal(t, receive(t, r.resumed), next(timed))
		// SQLite's jobs are timed to the millisecond.
		if early := time.Until(due); early > time.Millisecond {
			t.Errorf("woken %v early", early)
		}
	})
}

func TestFullReplicaQueuesAWake(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		lease := r.waiting(store.Parked, call("1"))
		r.full.Store(true)
		r.answer(store.Answering{Run: lease.Run, ID: "1"})
		time.Sleep(1500 * time.Millisecond) // for the job to be put back
		equal(t, r.run(lease.Run).State, store.Queued)
		r.full.Store(false)
		equal(t, receive(t, r.resumed), next(lease))
	})
}

func TestEachCallIsClaimedOnce(t *testing.T) {
	pairs(t, func(t *testing.T, a, b *replica) {
		hints := b.watch(b.ToolsetTopic("billing"))
		var want []string
		for i := range 40 {
			want = append(want, fmt.Sprintf("%02d", i))
			a.waiting(store.Parked, sharedCall(want[i]))
		}
		receive(t, hints)
		other, late := sharedCall("other"), sharedCall("late")
		other.Schema, late.DueTime = "v2", time.Now()
		lease := a.waiting(store.Running, other, late, sharedCall("answered"), call("caller's"), ask("approval"))
		a.answer(store.Answering{Run: lease.Run, ID: "answered", Answer: store.Answer{Cause: store.TimedOut}})

		got := make([][]string, 6)
		race(t, len(got), func(i int) error {
			for {
				waits, err := []*replica{a, b}[i%2].Claim(t.Context(), store.Claimant{Host: fmt.Sprint(i)}, billing, 3)
				if len(waits) > 3 {
					return fmt.Errorf("claimed %d", len(waits))
				}
				if got[i] = append(got[i], ids(waits)...); len(waits) == 0 {
					return err
				}
			}
		})
		equal(t, slices.Sorted(slices.Values(slices.Concat(got...))), want)

		race(t, len(got), func(i int) error {
			waits, err := []*replica{a, b}[i%2].Claim(t.Context(), store.Claimant{Host: fmt.Sprint(i)}, store.Scope{Run: lease.Run}, 10)
			got[i] = ids(waits)
			return err
		})
		equal(t, slices.Concat(got...), []string{"caller's"})
	})
}

func TestTimeOutTellsWhetherACallWasSent(t *testing.T) {
	pairs(t, func(t *testing.T, a, b *replica) {
		for range 50 {
			lease := a.waiting(store.Running, sharedCall("1"))
			var claimed []store.Wait
			var ended store.Wait
			race(t, 2, func(i int) (err error) {
				if i == 0 {
					claimed, err = b.Claim(t.Context(), store.Claimant{Host: "h"}, billing, 1)
				} else {
					ended, _, err = a.Answer(t.Context(), store.Answering{Run: lease.Run, ID: "1", Answer: store.Answer{Cause: store.TimedOut}})
				}
				return err
			})
			equal(t, ended.Claimant.Host != "", len(claimed) == 1)
		}
	})
}

func TestHostComesBackOrIsGone(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, config store.Config) {
		config.Heartbeat, config.HostGrace = 100*time.Millisecond, 2*time.Second
		r := start(t, config)
		old, back, gone := store.Claimant{Host: "h", Stream: "1"}, store.Claimant{Host: "h", Stream: "2"}, store.Claimant{Host: "g", Stream: "3"}
		var leases []store.Lease
		for _, c := range []store.Claimant{old, gone} {
			leases = append(leases, r.waiting(store.Parked, sharedCall("1")))
			ok(t, second(r.Claim(t.Context(), c, billing, 1)))
		}
		ok(t, r.Detach(t.Context(), old))
		waits, err := r.Reclaim(t.Context(), back, billing)
		ok(t, err)
		equal(t, project(waits, func(w store.Wait) []any { return []any{w.Run, w.Claimant} }), [][]any{{leases[0].Run, back}})
		ok(t, r.Detach(t.Context(), old))
		ok(t, r.Detach(t.Context(), gone))

		equal(t, receive(t, r.resumed), next(leases[1]))
		equal(t, r.waits(leases[1].Run)[0].Answer.Cause, store.HostGone)
		waits, err = r.Claimed(t.Context(), store.Claimant{Host: "h"}, billing)
		ok(t, err)
		equal(t, ids(waits), []string{"1"})
	})
}

func TestHostHearsOfAWithdrawal(t *testing.T) {
	pairs(t, func(t *testing.T, a, b *replica) {
		lease := a.waiting(store.Running, call("1"), call("2"))
		ok(t, second(b.Claim(t.Context(), store.Claimant{Host: "h"}, store.Scope{Run: lease.Run}, 2)))
		hints := b.watch(b.HostTopic("h"))
		a.commit(store.Commit{Lease: lease, Number: 2, Close: []string{"1"}})
		receive(t, hints)
		waits, err := b.Claimed(t.Context(), store.Claimant{Host: "h"}, store.Scope{Run: lease.Run})
		ok(t, err)
		equal(t, ids(waits), []string{"2"})
	})
}

func TestApprovalRecord(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		hints := make(chan string, 100)
		defer r.SubscribeApprovals(func(run string) { hints <- run })()
		lease := r.waiting(store.Running, ask("1"))
		equal(t, receive(t, hints), lease.Run)
		check := func(want store.Decision) {
			t.Helper()
			got, err := r.Approval(t.Context(), lease.Run, "approval")
			ok(t, err)
			equal(t, got, store.Approval{Run: lease.Run, Caller: r.run(lease.Run).Caller, ID: "approval", Tool: "refund", Arguments: ask("").Arguments, Decision: want}, anyTime)
			equal(t, got.Decision.Time.IsZero(), want.Verdict == store.Pending)
		}
		is(t, third(r.Answer(t.Context(), store.Answering{Run: lease.Run, ID: "1"})), store.ErrInvalid)
		check(store.Decision{Verdict: store.Pending})

		edit := store.Decision{Verdict: store.Edited, Who: "ann", Reason: "less\x00", Arguments: []byte(`{"sum":1}`)}
		r.answer(store.Answering{Run: lease.Run, ID: "1", Decision: edit})
		r.commit(store.Commit{Lease: lease, Number: 2, Close: []string{"1"}})
		check(edit)

		r.commit(store.Commit{Lease: lease, Number: 3, Open: []store.Wait{ask("2")}})
		check(store.Decision{Verdict: store.Pending})
		r.answer(store.Answering{Run: lease.Run, ID: "2", Answer: store.Answer{Cause: store.TimedOut}})
		check(store.Decision{Verdict: store.Expired})

		r.commit(store.Commit{Lease: lease, Number: 4, Close: []string{"2"}, Open: []store.Wait{ask("3")}})
		r.commit(store.Commit{Lease: lease, Number: 5, State: store.Cancelled})
		check(store.Decision{Verdict: store.Withdrawn})
	})
}

func TestListApprovals(t *testing.T) {
	each(t, func(t *testing.T, r *replica) {
		var runs []string
		for i := range 6 {
			w := ask("1")
			w.Target, w.Payload = fmt.Sprint("tool", i%3), make([]byte, i%2*(5<<20))
			runs = append(runs, r.create(store.NewRun{
				Subject: fmt.Sprint("user", i%2), Labels: map[string]string{"half": fmt.Sprint(i / 3)}, First: &store.Commit{Open: []store.Wait{w}},
			}).Run)
		}
		r.answer(store.Answering{Run: runs[2], ID: "1", Decision: store.Decision{Verdict: store.Denied}})
		for _, c := range []struct {
			filter store.ApprovalFilter
			want   []int
		}{
			{store.ApprovalFilter{}, []int{0, 1, 2, 3, 4, 5}},
			{store.ApprovalFilter{Verdicts: []store.Verdict{store.Pending}, Subject: "user0"}, []int{0, 4}},
			{store.ApprovalFilter{Verdicts: []store.Verdict{store.Allowed, store.Denied}}, []int{2}},
			{store.ApprovalFilter{Tool: "tool1", Labels: map[string]string{"half": "1"}}, []int{4}},
			{store.ApprovalFilter{Run: runs[0]}, []int{0}},
		} {
			got := pages(t, func(p store.Page) ([]store.Approval, string, error) { return r.Approvals(t.Context(), c.filter, p) })
			equal(t, project(got, func(a store.Approval) int { return slices.Index(runs, a.Run) }), c.want)
		}
	})
}
