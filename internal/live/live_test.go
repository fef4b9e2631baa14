//go:build live

package live

import (
	"context"
	"errors"
	"flag"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/daemon"
)

var (
	models    = flag.String("model", "", "the models to test, as provider:name with commas between")
	maxTokens = flag.Int("max-tokens", 4000, "the most tokens of one reply, reasoning included")
)

func TestModels(t *testing.T) {
	for model := range strings.SplitSeq(*models, ",") {
		t.Run(model, func(t *testing.T) {
			c := connect(t, model)
			t.Run("typed capture", func(t *testing.T) { typedCapture(t, c) })
			t.Run("approved tool call", func(t *testing.T) { approvedToolCall(t, c) })
			t.Run("truncation", func(t *testing.T) { truncation(t, c) })
		})
	}
}

// connect starts a daemon whose providers come from the environment.
func connect(t *testing.T, model string) *client.Client {
	t.Helper()
	config, err := daemon.Parse([]string{"--data", t.TempDir(), "--model", model})
	if err != nil {
		t.Fatal(err)
	}
	d, err := daemon.New(config, zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel)))
	if err != nil {
		t.Fatal(err)
	}
	listener, err := daemon.Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error)
	go func() { served <- d.Serve(t.Context(), listener) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})

	c, err := client.Dial(listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func typedCapture(t *testing.T, c *client.Client) {
	type Person struct {
		Name string `json:"name" jsonschema:"pattern=[A-Z]"`
		Age  int    `json:"age" jsonschema:"minimum=0,maximum=150"`
	}
	program := &client.Program{
		Types: []*client.Type{client.TypeOf[Person]()},
		Queries: []client.Query{{
			Name:    "extract",
			Source:  ">> Save Maria, who is 34 years old, as [person: Person].\n= `person`",
			Returns: "Person",
			Options: client.Options{Settings: map[string]any{"temperature": 0, "max_tokens": *maxTokens}},
		}},
	}

	var got Person
	var deltas strings.Builder
	err := c.Run(t.Context(), program, client.Input{
		Query:      "extract",
		TextDeltas: true,
		Observer:   func(e *kediv1.Event) { deltas.WriteString(e.GetTextDelta().GetText()) },
	}, &got)
	t.Logf("the model wrote %q", &deltas)
	if err != nil {
		t.Fatal(err)
	}
	if want := (Person{"Maria", 34}); got != want || !strings.Contains(deltas.String(), "34") {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func approvedToolCall(t *testing.T, c *client.Client) {
	type Refund struct {
		Order   string `json:"order"`
		Dollars int    `json:"dollars"`
	}
	type Receipt struct {
		Number int `json:"receipt_number"`
	}
	var asked, paid []Refund
	refund := &client.Tool{
		Name: "refund", Description: "Refund an order.",
		Body: client.Func(func(_ context.Context, r Refund) (Receipt, error) {
			paid = append(paid, r)
			return Receipt{7315}, nil
		}),
	}
	program := &client.Program{Queries: []client.Query{{
		Name:    "settle",
		Source:  "> use: refund\n[reply] << Refund 40 dollars on order A-17.\n= <reply>",
		Returns: "str",
		Options: client.Options{
			Tools: []*client.Tool{refund},
			// Left to choose, the smallest models make up an answer and call nothing.
			Settings: map[string]any{"tool_choice": "required", "parallel_tool_calls": false, "temperature": 0, "max_tokens": *maxTokens},
		},
	}}}

	var reply string
	err := c.Run(t.Context(), program, client.Input{
		Query: "settle",
		Approver: func(_ context.Context, request *client.ApprovalRequest) (client.Decision, error) {
			var r Refund
			err := request.Decode(&r)
			asked = append(asked, r)
			return client.Edit(Refund{r.Order, 25}), err
		},
		Observer: func(e *kediv1.Event) { t.Log(e) },
	}, &reply)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]Refund{{"A-17", 40}}, asked); diff != "" {
		t.Errorf("put to the approver (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([]Refund{{"A-17", 25}}, paid); diff != "" {
		t.Errorf("paid (-want +got):\n%s", diff)
	}
	// Only the tool's result can have told the model this.
	if !strings.Contains(reply, "7315") {
		t.Errorf("the reply %q lacks the number of the receipt", reply)
	}
}

func truncation(t *testing.T, c *client.Client) {
	program := &client.Program{Queries: []client.Query{{
		Name:    "tell",
		Source:  "[story] << Tell a long story about a lighthouse.\n= <story>",
		Returns: "str",
		Options: client.Options{Settings: map[string]any{"temperature": 0, "max_tokens": 16}},
	}}}
	for _, deltas := range []bool{false, true} {
		var story string
		err := c.Run(t.Context(), program, client.Input{Query: "tell", TextDeltas: deltas}, &story)
		if e, ok := errors.AsType[*client.Error](err); !ok || e.Reason != "MODEL_TRUNCATED" {
			t.Errorf("with deltas %t, got %q, %v", deltas, story, err)
		}
	}
}
