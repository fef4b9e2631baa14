package runs

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestCacheKeepsWhatWasLastUsedAndFits(t *testing.T) {
	c := newCache[byte](2 * (100 + entryOverhead))
	var built []byte
	for _, key := range []byte("abacabHHaFF") {
		size, failure := 100, error(nil)
		switch key {
		case 'H':
			size = 1 << 20
		case 'F':
			failure = errors.New("failed")
		}
		got, err := c.get(t.Context(), cacheKey{digest: Digest{key}}, size, func() (byte, error) {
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

func TestTenantsShareNoCompiledProgram(t *testing.T) {
	m, source := NewManager(configured(Config{})), requestFor(t, shop(agentSource)).Source
	compiled := must(m.Compile(t.Context(), "acme", source))
	if must(m.Compile(t.Context(), "acme", source)) != compiled {
		t.Error("a tenant's program was compiled again")
	}
	if must(m.Compile(t.Context(), "globex", source)) == compiled {
		t.Error("one tenant was given another's compiled program")
	}
}

func TestCacheBuildsOnceForAllWhoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, builds := newCache[int](0), 0
		var wg sync.WaitGroup
		for range 10 {
			wg.Go(func() {
				got, _ := c.get(t.Context(), cacheKey{}, 1, func() (int, error) {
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
			c := newCache[int](1 << 20)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			go func() {
				defer func() { _ = recover() }()
				_, _ = c.get(ctx, cacheKey{}, 1, func() (int, error) {
					if <-ctx.Done(); panics {
						panic("build")
					}
					return 0, ctx.Err()
				})
			}()
			synctest.Wait()
			if got, err := c.get(t.Context(), cacheKey{}, 1, func() (int, error) { return 7, nil }); got != 7 || err != nil {
				t.Errorf("panics=%v: got %d, %v", panics, got, err)
			}
		})
	}
}
