package review

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/store/storetest"
)

// A metered store counts the approvals that are listed, and can lose its hints.
type metered struct {
	store.Tenant
	listed atomic.Int64
	deaf   atomic.Bool
	hint   func(run string)
}

func (m *metered) SubscribeApprovals(f func(string)) func() {
	m.hint = f
	return m.Tenant.SubscribeApprovals(func(run string) {
		if !m.deaf.Load() {
			f(run)
		}
	})
}

func (m *metered) Approvals(ctx context.Context, filter store.ApprovalFilter, page store.Page) ([]store.Approval, string, error) {
	approvals, next, err := m.Tenant.Approvals(ctx, filter, page)
	m.listed.Add(int64(len(approvals)))
	return approvals, next, err
}

// news is a Reviewer that passes on each approval's run and verdict.
type news chan string

func (n news) Changed(a store.Approval) error {
	n <- a.Run + " " + string(a.Decision.Verdict)
	return nil
}
func (n news) CaughtUp() error { n <- "caught up"; return nil }

func (n news) expect(t *testing.T, want string) {
	t.Helper()
	select {
	case got := <-n:
		if got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	case <-time.After(time.Minute):
		t.Fatalf("%q never came", want)
	}
}

func ask(t *testing.T, s store.Tenant) string {
	t.Helper()
	run, _, err := s.CreateRun(t.Context(), store.NewRun{
		ID: store.NewID(), Source: store.Source{Digest: "digest"},
		First: &store.Commit{Open: []store.Wait{{ID: "1", Kind: store.ApprovalWait, Key: "approval"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return run.ID
}

func deny(t *testing.T, s store.Tenant, run string) {
	t.Helper()
	if _, _, err := s.Answer(t.Context(), store.Answering{Run: run, ID: "1", Decision: store.Decision{Verdict: store.Denied}}); err != nil {
		t.Fatal(err)
	}
}

func TestAChangeCostsTheSameHoweverManyWait(t *testing.T) {
	storetest.Each(t, func(t *testing.T, config store.Config) {
		s := &metered{Tenant: storetest.Open(t, config).Tenant(storetest.Tenant)}
		backlog := make([]string, 20)
		for i := range backlog {
			backlog[i] = ask(t, s.Tenant)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		heard, ended := make(news, 100), make(chan error, 1)
		go func() { ended <- Follow(ctx, s, store.ApprovalFilter{}, heard) }()
		for _, run := range backlog {
			heard.expect(t, run+" pending")
		}
		heard.expect(t, "caught up")

		s.listed.Store(0)
		run := ask(t, s.Tenant)
		heard.expect(t, run+" pending")
		deny(t, s.Tenant, backlog[0])
		heard.expect(t, backlog[0]+" denied")
		if listed := s.listed.Load(); listed != 1 {
			t.Errorf("two changes listed %d approvals, want 1", listed)
		}

		// The store follows any loss of hints with one that names no run.
		s.deaf.Store(true)
		run = ask(t, s.Tenant)
		deny(t, s.Tenant, backlog[1])
		s.hint(everyRun)
		heard.expect(t, run+" pending")
		heard.expect(t, backlog[1]+" denied")

		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("the feed ended with %v", err)
		}
	})
}

func TestAFeedThatFallsFarBehindLooksAtEverything(t *testing.T) {
	c := newChanges()
	for i := range maxChanges + 2 {
		c.add(strconv.Itoa(i))
	}
	if runs := c.take(); !slices.Equal(runs, []string{everyRun}) {
		t.Errorf("%d runs are left to look at", len(runs))
	}
	for _, run := range []string{"b", "a", "b"} {
		c.add(run)
	}
	if runs := c.take(); !slices.Equal(runs, []string{"a", "b"}) {
		t.Errorf("the runs to look at are %q", runs)
	}
}
