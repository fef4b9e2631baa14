package client_test

import (
	"context"
	"fmt"
	"log"

	"github.com/kedid/kedid/client"
)

func Example() {
	type Refund struct {
		Order string `json:"order"`
		Cents int    `json:"cents" jsonschema:"minimum=1"`
	}
	type Outcome struct {
		Cents int    `json:"cents"`
		Reply string `json:"reply" jsonschema_description:"What to tell the customer."`
	}
	refund := func(_ context.Context, r Refund) (string, error) {
		return fmt.Sprintf("refunded %d cents of %s", r.Cents, r.Order), nil
	}
	atMost20 := func(_ context.Context, request *client.ApprovalRequest) (client.Decision, error) {
		var r Refund
		err := request.Decode(&r)
		return client.Edit(Refund{r.Order, min(r.Cents, 2000)}), err
	}
	program := &client.Program{Types: []*client.Type{client.TypeOf[Outcome]()}, Queries: []client.Query{{
		Name:       "settle",
		Parameters: []client.Parameter{{Name: "ticket"}},
		Source:     "> use: refund\n>> Settle <ticket>. The outcome is [outcome: Outcome].\n= `outcome`",
		Options:    client.Options{Tools: []*client.Tool{{Name: "refund", Body: client.Func(refund)}}},
	}}}

	c, err := client.Dial(address)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	var outcome Outcome
	input := client.Input{Query: "settle", Arguments: map[string]any{"ticket": "A-17: cracked lid"}, Approver: atMost20}
	err = c.Run(context.Background(), program, input, &outcome)
	fmt.Println(outcome, err)
	// Output: {2000 Sorry about the lid.} <nil>
}
