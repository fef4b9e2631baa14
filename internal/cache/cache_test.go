package cache

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestCacheKeepsWhatWasLastUsedAndFits(t *testing.T) {
	c := New[byte, byte](2 * (100 + entryOverhead))
	var built []byte
	for _, key := range []byte("abacabHHaFF") {
		size, failure := 100, error(nil)
		switch key {
		case 'H':
			size = 1 << 20
		case 'F':
			failure = errors.New("failed")
		}
		got, err := c.Get(t.Context(), "acme", key, size, func() (byte, error) {
			built = append(built, key)
			return key, failure
		})
		if got != key || !errors.Is(err, failure) {
			t.Errorf("%c gave %c, %v", key, got, err)
		}
	}
	if want := "abcbHHFF"; string(built) != want {
		t.Errorf("built %s, want %s", built, want)
	}
}

type grown int

func (g grown) Growth() int { return int(g) }

func TestCacheCountsGrowth(t *testing.T) {
	for growth, want := range map[grown]int{100: 1, 1 << 20: 2} {
		c, builds := New[int, grown](1<<20), 0
		for range 2 {
			_, _ = c.Get(t.Context(), "acme", 0, 1, func() (grown, error) {
				builds++
				return growth, nil
			})
		}
		if builds != want {
			t.Errorf("a value that grew by %d was built %d times, want %d", growth, builds, want)
		}
	}
}

func TestCacheBuildsOnceForAllWhoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, builds := New[int, int](0), 0
		var wg sync.WaitGroup
		for range 10 {
			wg.Go(func() {
				got, _ := c.Get(t.Context(), "acme", 0, 1, func() (int, error) {
					time.Sleep(time.Second)
					builds++
					return builds, nil
				})
				if got != 1 {
					t.Errorf("got build %d", got)
				}
			})
		}
		wg.Wait()
	})
}

func TestCacheOutlivesABuilderThatGivesUpOrPanics(t *testing.T) {
	for _, panics := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			c := New[int, int](1 << 20)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			go func() {
				defer func() { _ = recover() }()
				_, _ = c.Get(ctx, "acme", 0, 1, func() (int, error) {
					if <-ctx.Done(); panics {
						panic("build")
					}
					return 0, ctx.Err()
				})
			}()
			synctest.Wait()
			if got, err := c.Get(t.Context(), "acme", 0, 1, func() (int, error) { return 7, nil }); got != 7 || err != nil {
				t.Errorf("panics=%v: got %d, %v", panics, got, err)
			}
		})
	}
}
