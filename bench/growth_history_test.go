package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

var callsWanted = regexp.MustCompile(`Make (\d+) calls`)

// looping is a model that calls the tool as often as the prompt says. It then answers with the number
// of its own messages in the request, which shows that the whole history was sent.
func looping(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	made := bytes.Count(body, []byte(`"role":"assistant"`))
	finish, message := "stop", fmt.Sprintf(`"content":"%d"`, made)
	if wanted, _ := strconv.Atoi(string(callsWanted.FindSubmatch(body)[1])); made < wanted {
		finish, message = call(fmt.Sprint("call_", made), "order_total", fmt.Sprintf(`{"order":"A-%d"}`, made))
	}
	respond(w, finish, message)
}

// loop makes a durable run of so many tool calls, and checks the model's count.
func loop(ctx context.Context, c *client.Client, calls, want int, ending string, input client.Input) error {
	program := withEntry(fmt.Sprintf("> use: order_total\n[count] << Make %d calls.\n%s= <count>\n", calls, ending))
	program.Defaults.Tools = append(program.Defaults.Tools, &client.Tool{Name: "refund", Body: client.Func(orderTotal), AlwaysAsk: true})
	var got string
	err := c.Run(ctx, program, input, &got)
	if err == nil && got != strconv.Itoa(want) {
		return fmt.Errorf("the model saw %s of its messages, want %d", got, want)
	}
	return err
}

func (t *growthTable) histories(b *testing.B) {
	c := connect(b, http.HandlerFunc(looping), "--max-call-requests=1000", "--park-grace=200ms")

	// Each request carries the whole history, so it is the step that must grow tenfold, and not the loop.
	t.compare(b, "step-of-a-tool-loop", 20, linear, func(_ *testing.B, n int) job {
		return func(b *testing.B) float64 {
			return cpuOf(b, func() error { return loop(b.Context(), c, n, n, "", client.Input{}) }) / float64(n)
		}
	})

	// After the loop the run parks at an approval. What counts is from the decision to the result.
	t.compare(b, "replay-of-a-tool-loop", 20, linear, func(_ *testing.B, n int) job {
		return func(b *testing.B) float64 {
			var name string
			decided := make(chan float64, 1)
			must(b, loop(b.Context(), c, n, n, "[cents] = <refund(A-1)>\n", client.Input{
				Observer: func(e *kediv1.Event) {
					if started := e.GetStarted(); started != nil {
						name = started.Run
					}
				},
				Approver: func(ctx context.Context, _ *client.ApprovalRequest) (client.Decision, error) {
					err := awaitParked(ctx, c, name)
					runtime.GC()
					decided <- cpuNow(b)
					return client.Allow(), err
				},
			}))
			if len(decided) == 0 {
				b.Fatal("the run asked for no approval")
			}
			return cpuNow(b) - <-decided
		}
	})

	t.compare(b, "turn-of-a-conversation", 100, linear, func(b *testing.B, n int) job {
		turns := 0
		add := func(b *testing.B, more int) (err error) {
			for end := turns + more; turns < end && err == nil; turns++ {
				err = loop(b.Context(), c, 0, turns, "", client.Input{Conversation: fmt.Sprint("chat-", n)})
			}
			return err
		}
		must(b, add(b, n))
		return func(b *testing.B) float64 {
			must(b, add(b, n/100-1)) // The one stays ten times as long as the other.
			return cpuOf(b, func() error { return add(b, 1) })
		}
	})
}

func awaitParked(ctx context.Context, c *client.Client, name string) error {
	for ; ; time.Sleep(50 * time.Millisecond) {
		if run, err := c.GetRun(ctx, name); err != nil || run.State == kediv1.Run_STATE_PARKED {
			return err
		}
	}
}
