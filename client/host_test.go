package client_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/kedid/kedid/client"
)

var hosted = paying(client.Tool{Toolset: "till"})

// host serves the toolset of hosted. The function that it returns drains the host.
func host(t *testing.T, c *client.Client, body client.Body) (drain func(), ended <-chan error) {
	t.Helper()
	ctx, drain := context.WithCancel(t.Context())
	ready := make(chan struct{})
	ended = background(func() error {
		return c.Host(ctx, &client.Toolset{Name: "till", Tools: []*client.Tool{{Name: "pay", Body: body}}, Ready: func() { close(ready) }})
	})
	select {
	case <-ready:
	case err := <-ended:
		t.Fatal(err)
	}
	return drain, ended
}

func TestHostSurvivesTheLossOfAnyMessage(t *testing.T) {
	var cut cutter
	d := start(t, forever()...)
	c, hosting := connect(t, d.Addr), connect(t, d.Addr, cut.option())
	input := deciding(func(*client.ApprovalRequest) client.Decision { return client.Edit(payment{Cents: 70}) })
	for n := range int32(6) { // Register, Registered, ToolCall, ToolResult, AnswerRecorded and Drain.
		var calls atomic.Int32
		cut.arm(n + 1)
		drain, ended := host(t, hosting, counted(&calls, func() {}))
		must(t, c.Run(t.Context(), hosted, input, nil))
		drain()
		must(t, <-ended)
		if calls.Load() != 1 || !cut.fired() {
			t.Fatalf("losing message %d gave %d calls; it was lost: %v", n+1, calls.Load(), cut.fired())
		}
	}
}

func TestDrainingHostFinishesItsCallOverARestart(t *testing.T) {
	d := start(t, pay(5), done("paid 5"))
	c := connect(t, d.Addr)
	var calls atomic.Int32
	pause := make(chan struct{})
	drain, drained := host(t, c, counted(&calls, func() { pause <- struct{}{}; <-pause }))
	if sets := all(t, c.ListToolsets(t.Context())); len(sets) != 1 || len(sets[0].Hosts) != 1 {
		t.Errorf("got toolsets %v", sets)
	}
	name, err := c.Start(t.Context(), hosted, allowed)
	must(t, err)
	<-pause
	drain()
	d.Restart(t)
	pause <- struct{}{}
	must(t, <-drained)
	must(t, c.Wait(t.Context(), name, nil))
	if calls.Load() != 1 {
		t.Errorf("the tool ran %d times", calls.Load())
	}
}

func TestHostedCallIsCancelledWithItsRun(t *testing.T) {
	c := dial(t, pay(5))
	called, stopped := make(chan string), make(chan struct{})
	drain, drained := host(t, c, client.Func(func(ctx context.Context, _ payment) (string, error) {
		called <- client.ToolCallFrom(ctx).Run
		<-ctx.Done()
		close(stopped)
		return "", ctx.Err()
	}))
	ended := background(func() error { return c.Run(t.Context(), hosted, allowed, nil) })
	_, err := c.CancelRun(t.Context(), <-called, "no longer needed")
	must(t, err)
	<-stopped
	wantFailure(t, <-ended, "CANCELLED", "no longer needed")
	drain()
	must(t, <-drained)
}

func TestHostThatIsRefused(t *testing.T) {
	err := dial(t).Host(t.Context(), &client.Toolset{Name: "no good", Tools: []*client.Tool{{Name: "pay", Body: receipt}}})
	wantFailure(t, err, "INVALID_REQUEST", "toolset")
}
