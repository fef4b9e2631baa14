package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/kedid/kedid/client"
)

// limitCents is the most that is refunded with no person to ask.
const limitCents = 5000

// byRule allows small refunds, and says what it decided.
func byRule(out io.Writer) client.Approver {
	return func(_ context.Context, request *client.ApprovalRequest) (client.Decision, error) {
		var refund Refund
		if err := request.Decode(&refund); err != nil {
			return client.Decision{}, err
		}
		decision, word := client.Allow(), "allowed"
		if refund.Cents > limitCents {
			decision, word = client.Deny("a refund this large needs a person"), "denied"
		}
		fmt.Fprintf(out, "  decision  %s: with no terminal to ask on, the rule is to allow up to %d cents\n", word, limitCents)
		return decision, nil
	}
}

// byPerson asks on a terminal.
func byPerson(in io.Reader, out io.Writer) client.Approver {
	answers := bufio.NewScanner(in)
	var turn sync.Mutex // A model may ask for several refunds at once.
	return func(_ context.Context, request *client.ApprovalRequest) (client.Decision, error) {
		turn.Lock()
		defer turn.Unlock()

		var refund Refund
		if err := request.Decode(&refund); err != nil {
			return client.Decision{}, err
		}
		fmt.Fprintf(out, "\nRefund %d cents of order %q? Type y, n, or another number of cents: ", refund.Cents, refund.OrderID)
		defer fmt.Fprintln(out)
		for answers.Scan() {
			answer := strings.ToLower(strings.TrimSpace(answers.Text()))
			cents, err := strconv.Atoi(answer)
			switch {
			case answer == "y" || answer == "yes":
				return client.Allow(), nil
			case answer == "n" || answer == "no":
				return client.Deny("the shopkeeper said no"), nil
			case err == nil && cents > 0:
				refund.Cents = cents
				return client.Edit(refund), nil
			}
			fmt.Fprint(out, "Type y, n, or a number above zero: ")
		}
		return client.Deny("the shopkeeper gave no answer"), answers.Err()
	}
}
