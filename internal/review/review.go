// Package review follows the approvals that wait for a decision, on whichever replicas their runs are.
package review

import (
	"context"
	"errors"
	"time"

	"github.com/kedid/kedid/internal/store"
)

const (
	// rest is how many times as long as a look took a feed waits before the next. The store says
	// only that something has changed, so this bounds a feed's cost however large the backlog is.
	rest = 9
	// retryDelay is the wait for a store that is away.
	retryDelay = 500 * time.Millisecond
)

// A Reviewer is told about approvals, one call at a time. An error ends the feed.
type Reviewer interface {
	// Changed gets each approval that is pending, oldest first, and gets it again once it is not.
	Changed(store.Approval) error
	// CaughtUp follows those that were pending at the start.
	CaughtUp() error
}

// Follow tells reviewer about the approvals that match filter, until ctx ends. Once it has caught
// up, it outlasts an outage of the store.
func Follow(ctx context.Context, s store.Tenant, filter store.ApprovalFilter, reviewer Reviewer) error {
	hints, stop := s.Watch(s.ApprovalsTopic())
	defer stop()
	filter.Verdicts = []store.Verdict{store.Pending}
	f := feed{store: s, filter: filter, reviewer: reviewer, pending: map[key]int{}}
	if err := f.look(ctx); err != nil {
		return err
	}
	if err := reviewer.CaughtUp(); err != nil {
		return err
	}
	for {
		select {
		case <-hints:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if err := f.update(ctx); err != nil {
			return err
		}
	}
}

type key struct{ run, id string }

type feed struct {
	store    store.Tenant
	filter   store.ApprovalFilter
	reviewer Reviewer

	// pending holds what the reviewer takes to be pending, with the number of the look that last found it.
	pending map[key]int
	looks   int
	// listing is how long the last look spent on lists.
	listing time.Duration
}

// update looks until it succeeds, and then rests.
func (f *feed) update(ctx context.Context) error {
	for {
		err := f.look(ctx)
		if err == nil {
			return sleep(ctx, rest*f.listing)
		}
		if !errors.Is(err, store.ErrUnavailable) {
			return err
		}
		if err := sleep(ctx, retryDelay); err != nil {
			return err
		}
	}
}

// look tells the reviewer how the store differs from what it knows.
func (f *feed) look(ctx context.Context) error {
	f.looks++
	f.listing = 0
	for page, more := (store.Page{Size: 1000}), true; more; more = page.Token != "" {
		began := time.Now()
		approvals, next, err := f.store.Approvals(ctx, f.filter, page)
		if err != nil {
			return err
		}
		f.listing += time.Since(began)
		page.Token = next
		for _, a := range approvals {
			if err := f.found(a); err != nil {
				return err
			}
		}
	}
	for k, look := range f.pending {
		if look != f.looks {
			if err := f.missed(ctx, k); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *feed) found(a store.Approval) error {
	k := key{a.Run, a.ID}
	_, known := f.pending[k]
	if f.pending[k] = f.looks; known {
		return nil
	}
	return f.reviewer.Changed(a)
}

func (f *feed) missed(ctx context.Context, k key) error {
	a, err := f.store.Approval(ctx, k.run, k.id)
	switch {
	case errors.Is(err, store.ErrNotFound): // Its run has been deleted already.
		a = store.Approval{Run: k.run, ID: k.id, Decision: store.Decision{Verdict: store.Withdrawn}}
	case err != nil:
		return err
	case a.Decision.Verdict == store.Pending: // An edit has been refused.
		return nil
	}
	delete(f.pending, k)
	return f.reviewer.Changed(a)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
