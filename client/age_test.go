package client_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/modeltest"
)

const shortAge = "--max-connection-age=200ms"

// outlive waits until d has ended two more streams of each method for their age, so that their
// clients have come back at least once.
func outlive(t *testing.T, d *daemontest.Daemon, methods ...string) {
	aged := func(method string) int {
		routine := d.Log.FilterLevelExact(zap.InfoLevel).FilterField(zap.String("reason", "STREAM_AGED"))
		return routine.FilterField(zap.String("grpc.method", method)).Len()
	}
	want := map[string]int{}
	for _, method := range methods {
		want[method] = aged(method) + 2
	}
	deadline := time.Now().Add(time.Minute)
	for _, method := range methods {
		for aged(method) < want[method] {
			if time.Now().After(deadline) {
				t.Errorf("%s streams do not age", method)
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
}

// allowAll reviews until the test ends.
func allowAll(t *testing.T, c *client.Client, during func()) {
	ended := background(func() error {
		return c.Review(t.Context(), client.Reviewer{Approver: func(context.Context, *client.ApprovalRequest) (client.Decision, error) {
			during()
			return client.Allow(), nil
		}})
	})
	t.Cleanup(func() { must(t, <-ended) })
}

func TestCallerHostReviewerAndWatcherRideThroughAgeing(t *testing.T) {
	d := daemontest.Start(t, modeltest.New(t, pay(5), done("paid 5")), shortAge)
	c := connect(t, d.Addr)
	wait := func() { outlive(t, d, "Run", "Host", "Review", "WatchRun") }

	var calls, asked atomic.Int32
	drain, drained := host(t, c, counted(&calls, wait))
	allowAll(t, c, func() { asked.Add(1); wait() })
	input := reviewed
	input.Observer = inOrder(t)
	name, err := c.Start(t.Context(), hosted, input)
	must(t, err)
	watched := background(func() error { return c.Wait(t.Context(), name, nil) })
	must(t, c.Attach(t.Context(), name, hosted, input, nil))
	must(t, <-watched)
	drain()
	must(t, <-drained)
	if calls.Load() != 1 || asked.Load() != 1 {
		t.Errorf("the tool ran %d times after %d questions", calls.Load(), asked.Load())
	}
}

func TestCallersOwnToolOutlivesTheAge(t *testing.T) {
	for name, input := range map[string]client.Input{"durable": allowed, "ephemeral": ephemeral} {
		t.Run(name, func(t *testing.T) {
			d := daemontest.Start(t, modeltest.New(t, pay(5), done("paid 5")), shortAge)
			c := connect(t, d.Addr)
			allowAll(t, c, func() {}) // Its streams show the age of the connection that the run shares.
			var calls atomic.Int32
			must(t, c.Run(t.Context(), paying(client.Tool{Body: counted(&calls, func() { outlive(t, d, "Review") })}), input, nil))
			if calls.Load() != 1 {
				t.Errorf("the tool ran %d times", calls.Load())
			}
		})
	}
}

func TestLongStreamMovesToANewReplica(t *testing.T) {
	replicas := daemontest.Replicas(t, modeltest.New(t), 2, shortAge)
	// This balances connections and not calls, as a Kubernetes Service does.
	var behind atomic.Pointer[daemontest.Daemon]
	behind.Store(replicas[0])
	c := connect(t, "passthrough:///service", grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", behind.Load().Addr)
	}))
	drain, drained := host(t, c, receipt)
	behind.Store(replicas[1])
	outlive(t, replicas[1], "Host")
	drain()
	must(t, <-drained)
}
