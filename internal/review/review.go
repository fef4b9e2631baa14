// Package review follows the approvals that wait for a decision, on whichever replicas their runs are.
package review

import (
	"context"
	"errors"
	"time"

	"github.com/kedid/kedid/internal/store"
)

// retryDelay is the wait for a store that is away.
const retryDelay = 500 * time.Millisecond

// A Reviewer is told about approvals, one call at a time. An error ends the feed.
type Reviewer interface {
	// Changed gets each approval that is pending, and gets it again once it is not.
	Changed(store.Approval) error
	// CaughtUp follows those that were pending at the start, which come oldest first.
	CaughtUp() error
}

// A Store is the part of a store.Tenant that a feed reads.
type Store interface {
	SubscribeApprovals(func(run string)) (stop func())
	Approvals(context.Context, store.ApprovalFilter, store.Page) ([]store.Approval, string, error)
	Approval(ctx context.Context, run, id string) (store.Approval, error)
}

// Follow tells reviewer about the approvals that match filter, until ctx ends. Once it has caught
// up, it outlasts an outage of the store. A change costs a look at one run, however many wait.
func Follow(ctx context.Context, s Store, filter store.ApprovalFilter, reviewer Reviewer) error {
	changed := newChanges()
	defer s.SubscribeApprovals(func(run string) {
		if filter.Run == everyRun || run == everyRun || run == filter.Run {
			changed.add(run)
		}
	})()
	filter.Verdicts = []store.Verdict{store.Pending}
	f := feed{store: s, filter: filter, reviewer: reviewer, pending: map[string]map[string]int{}}
	if err := f.look(ctx, everyRun); err != nil {
		return err
	}
	if err := reviewer.CaughtUp(); err != nil {
		return err
	}
	for {
		select {
		case <-changed.ready:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		for _, run := range changed.take() {
			if err := f.update(ctx, run); err != nil {
				return err
			}
		}
	}
}

type feed struct {
	store    Store
	filter   store.ApprovalFilter
	reviewer Reviewer

	// pending holds what the reviewer takes to be pending, by run and ID, with the number of the look that last found it.
	pending map[string]map[string]int
	looks   int
}

// update looks until it succeeds.
func (f *feed) update(ctx context.Context, run string) error {
	for {
		if err := f.look(ctx, run); !errors.Is(err, store.ErrUnavailable) {
			return err
		}
		select {
		case <-time.After(retryDelay):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// look tells the reviewer how a run's approvals differ from what it knows.
func (f *feed) look(ctx context.Context, run string) error {
	f.looks++
	filter, known := f.filter, f.pending
	if run != everyRun {
		filter.Run, known = run, map[string]map[string]int{run: f.pending[run]}
	}
	for page, more := (store.Page{Size: 1000}), true; more; more = page.Token != "" {
		approvals, next, err := f.store.Approvals(ctx, filter, page)
		if err != nil {
			return err
		}
		page.Token = next
		for _, a := range approvals {
			if err := f.found(a); err != nil {
				return err
			}
		}
	}
	for run, looks := range known {
		for id, look := range looks {
			if look == f.looks {
				continue
			}
			if err := f.missed(ctx, run, id); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *feed) found(a store.Approval) error {
	if f.pending[a.Run] == nil {
		f.pending[a.Run] = map[string]int{}
	}
	_, known := f.pending[a.Run][a.ID]
	if f.pending[a.Run][a.ID] = f.looks; known {
		return nil
	}
	return f.reviewer.Changed(a)
}

func (f *feed) missed(ctx context.Context, run, id string) error {
	a, err := f.store.Approval(ctx, run, id)
	switch {
	case errors.Is(err, store.ErrNotFound): // Its run has been deleted already.
		a = store.Approval{Run: run, ID: id, Decision: store.Decision{Verdict: store.Withdrawn}}
	case err != nil:
		return err
	case a.Decision.Verdict == store.Pending: // An edit has been refused.
		return nil
	}
	if delete(f.pending[run], id); len(f.pending[run]) == 0 {
		delete(f.pending, run)
	}
	return f.reviewer.Changed(a)
}
