package runs

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/store/storetest"
)

func TestNoDecisionLosesToAnEditThatIsRefused(t *testing.T) {
	storetest.Each(t, func(t *testing.T, database store.Config) {
		a := newReplica(t, database, refunding())
		run, asked := a.pending(requestFor(t, shop(agentSource)))
		a.reach(run, store.Parked)
		a.store.Drain() // Now no replica takes the run, and so none judges the edit.
		invalid := approval.Decision{Allow: true, Edit: []byte(`{"amount":"many"}`)}
		for _, decision := range []approval.Decision{invalid, allow} {
			for tried := false; !tried; tried = must(a.store.Run(t.Context(), run)).State == store.Queued {
				ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
				_, err := a.Decide(ctx, named("eve"), run, asked.ID, decision)
				cancel()
				if err == nil || errors.Is(err, ErrDecided) {
					t.Fatalf("before the edit was judged, %+v gave %v", decision, err)
				}
			}
		}

		a.kill()
		record, err := newReplica(t, database, refunding()).Decide(t.Context(), ada, run, asked.ID, allow)
		if err != nil || record.Decision.Verdict != store.Allowed || record.Decision.Who != "ada" {
			t.Errorf("got %+v, %v", record.Decision, err)
		}
	})
}
