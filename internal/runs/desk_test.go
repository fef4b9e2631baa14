package runs

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/store/storetest"
)

// A replica may go on serving a stream that its process has given up and replaced.
func TestACallerGetsWhatItsOldStreamClaims(t *testing.T) {
	storetest.Each(t, func(t *testing.T, database store.Config) {
		r := newReplica(t, database, refunding())
		run, asked := r.pending(requestFor(t, shop(agentSource)))
		old, scope := store.Claimant{Who: ada.Name, Host: "p", Stream: "old"}, store.Scope{Run: run}
		until := func(what string, done func() bool) {
			t.Helper()
			for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatal("waited for", what)
				}
			}
		}

		// The new stream is held at the approval, so that the old one is first to the call.
		reader := must(r.Read(ada, run, Reading{Process: "p"}))
		defer reader.Close()
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		var calls int
		result, err := reader.Follow(ctx, func(e Event) error {
			switch body := e.Body.(type) {
			case Approval:
				r.decide(run, asked.ID, allow)
				until("the call", func() bool { return len(must(r.store.Claim(ctx, old, scope, 1))) > 0 })
			case ToolCall:
				if calls++; e.ObserveOnly {
					t.Fatal("the caller was told that its call is another's")
				}
				// The old stream takes the call back and ends, which must not start the process's grace.
				must(r.store.Reclaim(ctx, old, scope))
				if err := r.store.Detach(ctx, old); err != nil {
					return err
				}
				go func() {
					onOld := func(w store.Wait) bool { return w.Claimant == old }
					for waits, err := r.store.Waits(ctx, run); err == nil; waits, err = r.store.Waits(ctx, run) {
						if !slices.ContainsFunc(waits, onOld) {
							_, _ = r.AnswerTool(ctx, ada, Call{run, body.ID, body.Attempt, "p"}, []byte("1"), nil) // The result shows it.
							return
						}
						time.Sleep(5 * time.Millisecond)
					}
				}()
			}
			return nil
		})
		if string(result.Value) != `"1;"` || err != nil || calls != 1 {
			t.Errorf("got %s, %v, after %d calls", result.Value, err, calls)
		}
	})
}
