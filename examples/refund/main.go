// Refund shows kedid's main job. A model settles a complaint with tools that run in this process,
// its refund waits for approval, and its answer comes back as a Go struct.
//
// So as to need no setting up, the demo starts a daemon of its own, on a loopback port.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"unicode"

	"golang.org/x/term"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

const complaint = "The teapot in order A-17 arrived in pieces. I would like my money back."

const source = `
> use: look_up_order
> use: refund_order
>> A customer writes: <complaint>
Look up the order, and if it arrived damaged, refund what was paid. The outcome is [resolution: Resolution].
= ` + "`resolution`"

// A Resolution is how a complaint ended.
type Resolution struct {
	Refunded bool   `json:"refunded" jsonschema_description:"Whether refund_order succeeded."`
	Reply    string `json:"reply" jsonschema:"minLength=1" jsonschema_description:"What to tell the customer."`
}

func main() {
	model := flag.String("model", "", "a real model, such as openai-chat:gpt-4.1 or ollama:qwen3")
	flag.Parse()

	approver := byRule(os.Stdout)
	if term.IsTerminal(int(os.Stdin.Fd())) {
		approver = byPerson(os.Stdin, os.Stdout)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := demo(ctx, os.Stdout, *model, approver)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "refund:", visible(err.Error()))
		os.Exit(1)
	}
}

func demo(ctx context.Context, out io.Writer, model string, approver client.Approver) error {
	address, stop, err := startDaemon()
	if err != nil {
		return err
	}
	defer stop()
	fmt.Fprintf(out, "A kedid daemon is listening on %s.\n", address)
	if model == "" {
		fmt.Fprintln(out, "The model's replies are scripted; pass --model (or make demo MODEL=...) for a real one.")
	} else {
		fmt.Fprintf(out, "The model is %s.\n", model)
	}
	fmt.Fprintf(out, "\nComplaint: %q\n", complaint)

	c, err := client.Dial(address)
	if err != nil {
		return err
	}
	defer c.Close()

	order := &Order{Item: "teapot", PaidCents: 4200}
	shop := &shop{orders: map[string]*Order{"A-17": order}}
	program := &client.Program{
		Types: []*client.Type{client.TypeOf[Resolution]()},
		Queries: []client.Query{{
			Name:       "settle",
			Parameters: []client.Parameter{{Name: "complaint"}},
			Source:     source,
			Returns:    "Resolution",
			Options:    client.Options{Tools: shop.tools()},
		}},
	}
	var resolution Resolution
	err = c.Run(ctx, program, client.Input{
		Query:     "settle",
		Arguments: map[string]string{"complaint": complaint},
		Model:     cmp.Or(model, scriptedModel),
		Approver:  approver,
		Observer:  func(event *kediv1.Event) { narrate(out, event) },
	}, &resolution)
	if err != nil {
		return err
	}

	fmt.Fprintf(out, "\nRefunded:  %t\nReply:     %q\n", resolution.Refunded, resolution.Reply)
	fmt.Fprintf(out, "Books:     %d of %d cents refunded\n", order.RefundedCents, order.PaidCents)
	return nil
}

func narrate(out io.Writer, event *kediv1.Event) {
	if request := event.GetApprovalRequest(); request != nil {
		fmt.Fprintf(out, "  approval  %s %s is %s, so it waits\n", request.Tool, visible(request.Arguments), client.Risk(request.Risk))
	}
	if call := event.GetToolCall(); call != nil {
		fmt.Fprintf(out, "  tool      %s %s runs in this process\n", call.Tool, visible(call.Arguments))
	}
}

// visible keeps what a model or a provider wrote from steering the terminal.
func visible(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
