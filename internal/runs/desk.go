package runs

import (
	"context"
	"crypto/rand"
	"slices"
	"sync/atomic"

	"github.com/kedid/kedid/internal/store"
)

// claimsAtOnce bounds the calls that one transaction claims.
const claimsAtOnce = 256

// A desk finds out which of a durable run's requests are for the caller on one stream. A tool call
// or a hook is, once the store says that the caller's process has claimed it. An approval is
// everyone's while it is open.
type desk struct {
	store    store.Tenant
	scope    store.Scope
	claimant store.Claimant
	// screen is Manager.Screen.
	screen func([]store.Wait) ([]store.Wait, error)
	// claimed is set once the stream may have a claim.
	claimed bool
	// horizon is the run's last event when the stream came, or zero before that is known.
	horizon int64
	// own holds the sequences of the requests that are known to be the caller's.
	own map[int64]bool
	// unsure is set when another stream of the process may have one of its claims.
	unsure atomic.Bool
}

func newDesk(s store.Tenant, run, who, process string, screen func([]store.Wait) ([]store.Wait, error)) *desk {
	claimant := store.Claimant{Who: who, Host: process, Stream: rand.Text()}
	return &desk{store: s, scope: store.Scope{Run: run}, claimant: claimant, screen: screen, own: map[int64]bool{}}
}

// sawStart says that the stream came with its run, whose Started is the first event.
func (d *desk) sawStart() {
	if d != nil {
		d.horizon = 1
	}
}

// sort marks the requests among a feed's events that are not the caller's, which for a nil desk are
// all. It returns those of the caller's whose events came no later than the sequence after.
func (d *desk) sort(ctx context.Context, after int64, feed store.Feed, events []Event) (earlier []Event, err error) {
	switch {
	case d == nil:
	case feed.State.Finished():
		d.claimed = false // The run has no waits any more.
	case feed.State == store.Stalled:
		// The stream is about to end, and could take no result. If the run goes on after all, start over.
		d.horizon = 0
	default:
		if earlier, err = d.collect(ctx, after, feed, events); err != nil {
			return nil, err
		}
	}
	for i, event := range events {
		switch event.Body.(type) {
		case ToolCall, HookCall:
			events[i].ObserveOnly = d == nil || !d.own[event.Sequence]
		case Approval:
			events[i].ObserveOnly = d == nil || feed.State.Finished() || !d.own[event.Sequence] && event.Sequence <= d.horizon
		}
	}
	return earlier, nil
}

func (d *desk) collect(ctx context.Context, after int64, feed store.Feed, events []Event) (earlier []Event, err error) {
	var rows []store.Wait
	claim, reclaim := slices.ContainsFunc(events, forCaller), false
	// A run that has only started has asked nothing yet.
	if d.horizon == 0 && feed.LastEvent > 1 {
		if rows, err = fetch(ctx, func() ([]store.Wait, error) { return d.store.Waits(ctx, d.scope.Run) }); err != nil {
			return nil, err
		}
		reclaim = slices.ContainsFunc(rows, func(w store.Wait) bool { return w.Kind == store.ToolWait || w.Kind == store.HookWait })
		rows = slices.DeleteFunc(rows, func(w store.Wait) bool { return w.Kind != store.ApprovalWait || w.Answer != nil })
	}
	if d.horizon == 0 {
		d.horizon = feed.LastEvent
	}
	if claim || reclaim {
		claimed, err := d.claim(ctx, reclaim)
		if err != nil {
			return nil, err
		}
		rows = append(rows, claimed...)
	}
	if earlier, err = d.take(rows, after); err != nil {
		return nil, err
	}
	missed := slices.ContainsFunc(events, func(e Event) bool { return forCaller(e) && !d.own[e.Sequence] })
	if !missed && (!d.unsure.Swap(false) || !d.claimed) {
		return earlier, nil
	}
	if rows, err = d.strays(ctx); err != nil {
		return nil, err
	}
	more, err := d.take(rows, after)
	return append(earlier, more...), err
}

// take makes rows the caller's. It returns the new ones whose events came no later than the sequence after.
func (d *desk) take(rows []store.Wait, after int64) (earlier []Event, err error) {
	for _, row := range rows {
		record, err := decode[waitRecord](row.Payload)
		if err != nil {
			return nil, err
		}
		if record.Sequence <= after && !d.own[record.Sequence] {
			earlier = append(earlier, Event{Time: row.CreateTime, Body: record.Request.body()})
		}
		d.own[record.Sequence] = true
	}
	return earlier, nil
}

// strays claims all again if another stream of the process has a claim.
func (d *desk) strays(ctx context.Context) ([]store.Wait, error) {
	rows, err := fetch(ctx, func() ([]store.Wait, error) { return d.store.Claimed(ctx, d.claimant, d.scope) })
	if err != nil || !d.claimant.Lacks(rows) {
		return nil, err
	}
	return d.claim(ctx, true)
}

func forCaller(e Event) bool {
	call, isCall := e.Body.(ToolCall)
	_, isHook := e.Body.(HookCall)
	return isHook || isCall && call.Toolset == ""
}

// claim takes all that is unclaimed, and with again, what the process has had before.
func (d *desk) claim(ctx context.Context, again bool) (rows []store.Wait, err error) {
	d.claimed = true
	err = persist(ctx, func() (err error) {
		if again {
			if rows, err = d.store.Reclaim(ctx, d.claimant, d.scope); err != nil {
				return err
			}
		}
		again = true // A claim that fails may still have been made.
		for {
			more, err := d.store.Claim(ctx, d.claimant, d.scope, claimsAtOnce)
			if err != nil {
				return err
			}
			permitted, err := d.screen(more)
			if rows = append(rows, permitted...); err != nil || len(more) < claimsAtOnce {
				return err
			}
		}
	})
	return rows, err
}

// detach starts the grace of what the stream has claimed. If ctx ends first, the replica's end does.
func (d *desk) detach(ctx context.Context) {
	_ = persist(ctx, func() error { return d.store.Detach(ctx, d.claimant) })
}
