package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/kedid/kedid/client"
)

// A Receipt is the typed result of every run.
type Receipt struct {
	Order string `json:"order"`
	Cents int    `json:"cents" jsonschema:"minimum=0"`
}

type orderArguments struct {
	Order string `json:"order"`
}

// orderTotal is the tool: the order A-7 comes to 700 cents.
func orderTotal(_ context.Context, in orderArguments) (int, error) {
	n, err := strconv.Atoi(strings.TrimPrefix(in.Order, "A-"))
	return 100 * n, err
}

// An agent makes one run.
type agent func(ctx context.Context, order string) (Receipt, error)

// check makes the nth run, and fails unless its answer is right.
func (a agent) check(ctx context.Context, n int) error {
	want := Receipt{fmt.Sprint("A-", n), 100 * n}
	got, err := a(ctx, want.Order)
	if err == nil && got != want {
		return fmt.Errorf("got %+v, want %+v", got, want)
	}
	return err
}

// A workload is a way to run the query on kedid.
type workload struct {
	Durable  bool `help:"Store the runs."`
	Approval bool `help:"Make the tool mutating, and approve each call."`
	Python   bool `help:"Give the program a Python prelude."`
}

const (
	query   = "> use: order_total\n>> Find the total of order <order>. The receipt is [receipt: Receipt].\n"
	prelude = "```\ndef tidy(order: str) -> str:\n    return order.strip().upper()\n```\n"
)

func (w workload) agent(c *client.Client) agent {
	tool := &client.Tool{Name: "order_total", Description: "The total of an order, in cents.", Body: client.Func(orderTotal), Risk: client.ReadOnly}
	program := &client.Program{
		Types:    []*client.Type{client.TypeOf[Receipt]()},
		Defaults: client.Options{Tools: []*client.Tool{tool}},
		Queries:  []client.Query{{Name: "q", Parameters: []client.Parameter{{Name: "order"}}, Returns: "Receipt", Source: query + "= `receipt`"}},
	}
	input := client.Input{Query: "q", Ephemeral: !w.Durable}
	if w.Approval {
		tool.Risk = client.Mutating
		input.Approver = func(context.Context, *client.ApprovalRequest) (client.Decision, error) { return client.Allow(), nil }
	}
	if w.Python {
		source := prelude + strings.Replace(query, "<order>", "<`tidy(args.order)`>", 1) + "= `receipt`"
		program.Queries, program.Entry, program.Files = nil, "main.kedi", map[string][]byte{"main.kedi": []byte(source)}
		input.Query = ""
	}
	return func(ctx context.Context, order string) (receipt Receipt, err error) {
		input := input
		input.Arguments = orderArguments{order}
		err = c.Run(ctx, program, input, &receipt)
		return receipt, err
	}
}
