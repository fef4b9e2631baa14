package fair

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
)

const limit = 80

func fill(p *Pool, tenant string) (n int) {
	for ; p.Admits(tenant, limit); n++ {
		p.Add(tenant, 1)
	}
	return n
}

func TestSharesEvenOutAsAFloodsPlacesComeFree(t *testing.T) {
	var p Pool
	if n := fill(&p, "flood"); n != limit {
		t.Fatalf("a tenant on its own got %d places, want %d", n, limit)
	}
	if n := fill(&p, "late"); n != limit/8 {
		t.Fatalf("a newcomer got %d places, want %d", n, limit/8)
	}
	for range limit {
		p.Add("flood", -1)
		fill(&p, "flood") // It always asks first.
		fill(&p, "late")
	}
	if p.held["flood"] != p.held["late"] || p.Total() > limit+limit/8 {
		t.Errorf("the tenants hold %v, want as many each", p.held)
	}
}

func TestWaitingTenantsTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewSemaphore(1)
		if err := s.Acquire(t.Context(), "a"); err != nil {
			t.Fatal(err)
		}
		var served []string
		for _, tenant := range []string{"a", "a", "a", "b", "b", "c"} {
			go func() {
				if s.Acquire(t.Context(), tenant) == nil {
					served = append(served, tenant)
					s.Release(tenant)
				}
			}()
			synctest.Wait()
		}
		s.Release("a")
		synctest.Wait()
		if want := []string{"a", "b", "c", "a", "b", "a"}; !slices.Equal(served, want) {
			t.Errorf("served %v, want %v", served, want)
		}
	})
}

func TestAWaiterThatGivesUpKeepsNoPlace(t *testing.T) {
	s := NewSemaphore(1)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := s.Acquire(t.Context(), "a"); err != nil {
		t.Fatal(err)
	}
	if err := s.Acquire(ended, "b"); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want a cancellation", err)
	}
	if s.Release("a"); s.places.Total() != 0 || len(s.waiting) != 0 {
		t.Errorf("%d places are held and %d tenants wait, want none", s.places.Total(), len(s.waiting))
	}
}
