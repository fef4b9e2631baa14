// Driver plays the Go client's part in the scenarios. See ../README.md.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math/big"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/kedid/kedid/client"
)

const source = "> use: refund\n>> Settle <ticket>, up to <limit> cents. The outcome is [outcome: Outcome].\n= `outcome`"

// An Outcome is the result of settle.
type Outcome struct {
	Cents big.Int `json:"cents" jsonschema:"minimum=0"`
	Reply string  `json:"reply"`
}

// A Refund is the arguments of refund.
type Refund struct {
	Order string  `json:"order"`
	Cents big.Int `json:"cents" jsonschema:"minimum=1"`
}

func main() {
	err := drive(os.Args[1], os.Args[2:])
	e, ok := errors.AsType[*client.Error](err)
	switch {
	case ok && len(e.Diagnostics) > 0:
		fmt.Println("error", e.Reason, e.Diagnostics[0].Code)
	case ok:
		fmt.Println("error", e.Reason)
	case err != nil:
		log.Fatal(err)
	}
}

func drive(mode string, args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	c, err := client.Dial(os.Getenv("KEDI_SERVER"))
	if err != nil {
		return err
	}
	defer c.Close()

	tool := &client.Tool{Name: "refund", Body: client.Func(refund)}
	switch mode {
	case "run":
		return settle(ctx, c, tool, approve, args[0], args[1])
	case "start":
		return settle(ctx, c, &client.Tool{Name: "refund", Toolset: "shop"}, client.AwaitReviewer, args[0], args[1])
	case "broken":
		program := &client.Program{Queries: []client.Query{{Name: "broken", Source: ">> Sum up <topc>."}}}
		return c.Run(ctx, program, client.Input{Query: "broken"}, nil)
	case "host":
		return c.Host(ctx, &client.Toolset{Name: "shop", Tools: []*client.Tool{tool}, Ready: func() { fmt.Println("ready") }})
	case "review":
		return c.Review(ctx, client.Reviewer{Approver: approve})
	default:
		return fmt.Errorf("no such mode: %s", mode)
	}
}

func settle(ctx context.Context, c *client.Client, tool *client.Tool, approver client.Approver, ticket, limit string) error {
	program := &client.Program{Types: []*client.Type{client.TypeOf[Outcome]()}, Queries: []client.Query{{
		Name:       "settle",
		Parameters: []client.Parameter{{Name: "ticket"}, {Name: "limit", Type: "int"}},
		Returns:    "Outcome",
		Source:     source,
		Options:    client.Options{Tools: []*client.Tool{tool}},
	}}}
	arguments := map[string]any{"ticket": ticket, "limit": json.Number(limit)}
	var outcome Outcome
	err := c.Run(ctx, program, client.Input{Query: "settle", Arguments: arguments, Subject: "ada", Approver: approver}, &outcome)
	if err == nil {
		fmt.Println("result", &outcome.Cents, outcome.Reply)
	}
	return err
}

func refund(ctx context.Context, r Refund) (*big.Int, error) {
	switch word, rest := ask("call", r.Order, &r.Cents, client.ToolCallFrom(ctx).Subject); word {
	case "return":
		return &r.Cents, nil
	case "fail":
		return nil, errors.New(rest)
	default:
		return nil, client.WithClass(errors.New(rest), "RuntimeError")
	}
}

func approve(_ context.Context, request *client.ApprovalRequest) (client.Decision, error) {
	var r Refund
	if err := request.Decode(&r); err != nil {
		return client.Decision{}, err
	}
	switch word, rest := ask("ask", request.Tool, r.Order, &r.Cents); word {
	case "allow":
		return client.Allow(), nil
	case "edit":
		err := r.Cents.UnmarshalText([]byte(rest))
		return client.Edit(&r), err
	default:
		return client.Deny(rest), nil
	}
}

var answers = bufio.NewScanner(os.Stdin)

// ask returns the first word of a question's answer, and the rest.
func ask(question ...any) (word, rest string) {
	fmt.Println(question...)
	answers.Scan()
	word, rest, _ = strings.Cut(answers.Text(), " ")
	return word, rest
}
