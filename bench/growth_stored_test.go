package main

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/pgtest"
	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/store/storetest"
)

const (
	storedRuns = 5000
	// rareRuns are the oldest, so that a walk of the wrong index passes all the others first.
	rareRuns = 10
	pageSize = 50
)

type labels = map[string]string

var (
	succeeded, failed = []kediv1.Run_State{kediv1.Run_STATE_SUCCEEDED}, []kediv1.Run_State{kediv1.Run_STATE_FAILED}

	// lists has each filter with what is common and what is rare, and each pair of a common with a rare.
	lists = []struct {
		name   string
		filter client.RunFilter
		want   int
	}{
		{"all", client.RunFilter{}, pageSize},
		{"state", client.RunFilter{States: succeeded}, pageSize},
		{"subject", client.RunFilter{Subject: "common"}, pageSize},
		{"label", client.RunFilter{Labels: labels{"app": "shop"}}, pageSize},
		{"state+subject+label", client.RunFilter{States: succeeded, Subject: "common", Labels: labels{"app": "shop"}}, pageSize},
		{"rare-state", client.RunFilter{States: failed}, rareRuns},
		{"rare-subject", client.RunFilter{Subject: "rare"}, rareRuns},
		{"rare-label", client.RunFilter{Labels: labels{"ticket": "rare"}}, rareRuns},
		{"rare-state+subject", client.RunFilter{States: failed, Subject: "common"}, rareRuns},
		{"rare-state+label", client.RunFilter{States: failed, Labels: labels{"app": "shop"}}, rareRuns},
		{"rare-subject+state", client.RunFilter{States: succeeded, Subject: "rare"}, rareRuns},
		{"rare-subject+label", client.RunFilter{Subject: "rare", Labels: labels{"app": "shop"}}, rareRuns},
		{"rare-label+state", client.RunFilter{States: succeeded, Labels: labels{"ticket": "rare"}}, rareRuns},
		{"rare-label+subject", client.RunFilter{Subject: "common", Labels: labels{"ticket": "rare"}}, rareRuns},
		{"rare-label+label", client.RunFilter{Labels: labels{"app": "shop", "ticket": "rare"}}, rareRuns},
	}
)

// storedRuns measures the time that passes, since PostgreSQL's work is not this process's.
func (t *growthTable) storedRuns(b *testing.B) {
	for _, database := range []string{"sqlite", "postgres"} {
		b.Run(database, func(b *testing.B) {
			clients := map[int]*client.Client{}
			for _, n := range []int{storedRuns, 10 * storedRuns} {
				config := store.Config{Dir: b.TempDir()}
				flag := "--data=" + config.Dir
				if database == "postgres" {
					config = store.Config{URL: pgtest.Database(b)}
					flag = "--database=" + config.URL
				}
				fill(b, config, n)
				clients[n] = connect(b, modelHandler(0), flag)
			}
			for _, list := range lists {
				t.compare(b, "list/"+list.name, storedRuns, constant, func(_ *testing.B, n int) job {
					return timed(func(b *testing.B) error { return firstPage(b, clients[n], list.filter, list.want) })
				})
			}
			t.compare(b, "run", storedRuns, constant, func(_ *testing.B, n int) job {
				a := workload{Durable: true}.agent(clients[n])
				return timed(func(b *testing.B) error { return a.check(b.Context(), 7) })
			})
		})
	}
}

// timed gives the fastest of several tries. Each is so short that any wait for a processor would swamp it.
func timed(work func(*testing.B) error) job {
	return func(b *testing.B) float64 {
		seconds := make([]float64, 25)
		for i := range seconds {
			start := time.Now()
			must(b, work(b))
			seconds[i] = time.Since(start).Seconds()
		}
		return slices.Min(seconds)
	}
}

func firstPage(b *testing.B, c *client.Client, filter client.RunFilter, want int) error {
	got := 0
	for _, err := range c.ListRuns(b.Context(), filter) {
		if got++; err != nil || got == pageSize && want == pageSize {
			return err
		}
	}
	if got != want {
		return fmt.Errorf("%d runs are listed, want %d", got, want)
	}
	return nil
}

// fill stores n runs that have ended.
func fill(b *testing.B, config store.Config, n int) {
	s := storetest.Open(b, config)
	var group errgroup.Group
	group.SetLimit(4 * concurrency)
	for i := range n {
		payload := make([]byte, 200)
		run := store.NewRun{
			ID: store.NewID(), RequestID: store.NewID(), Source: store.Source{Digest: "w1", Bytes: payload}, Spec: payload,
			Subject: "common", Labels: labels{"app": "shop", "ticket": fmt.Sprint(i)},
			First: &store.Commit{State: store.Succeeded, Events: []store.Event{{Payload: payload}}},
		}
		switch i / rareRuns {
		case 0:
			run.First.State = store.Failed
		case 1:
			run.Subject = "rare"
		case 2:
			run.Labels["ticket"] = "rare"
		}
		group.Go(func() error {
			_, _, err := s.Tenant(identity.Anyone().Tenant).CreateRun(b.Context(), run)
			return err
		})
	}
	must(b, group.Wait())
	must(b, s.Close())
}
