package client_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/internal/modeltest"
)

func deciding(decide func(*client.ApprovalRequest) client.Decision) client.Input {
	return client.Input{Query: "q", Approver: func(_ context.Context, request *client.ApprovalRequest) (client.Decision, error) {
		return decide(request), nil
	}}
}

var unpaid = modeltest.Turn{SeesNot: []string{"paid"}, Text: "Done."}

func TestDecisions(t *testing.T) {
	for name, test := range map[string]struct {
		decision client.Decision
		then     modeltest.Turn
	}{
		"allow": {client.Allow(), done("paid 500")},
		"edit":  {client.Edit(payment{Cents: 70}), done("paid 70")},
		"deny":  {client.Deny("too dear"), modeltest.Turn{Sees: []string{"too dear"}, SeesNot: unpaid.SeesNot, Text: "Done."}},
		"zero":  {client.Decision{}, unpaid},
	} {
		t.Run(name, func(t *testing.T) {
			input := deciding(func(request *client.ApprovalRequest) client.Decision {
				var in payment
				if err := request.Decode(&in); err != nil || in.Cents != 500 || request.Tool != "pay" || request.Risk != client.Mutating {
					t.Errorf("got %+v, %v", request, err)
				}
				return test.decision
			})
			must(t, dial(t, pay(500), test.then).Run(t.Context(), paying(client.Tool{Body: receipt}), input, nil))
		})
	}
}

func TestWithoutApproverAskDenies(t *testing.T) {
	must(t, dial(t, pay(5), unpaid).Run(t.Context(), paying(client.Tool{Body: receipt, AlwaysAsk: true}), allowed, nil))
}

func TestApproverLeavesTheProgramsPolicy(t *testing.T) {
	program := paying(client.Tool{Body: receipt})
	program.Defaults.Approval = client.PolicyDeny
	input := deciding(func(*client.ApprovalRequest) client.Decision { return client.Allow() })
	must(t, dial(t, pay(5), unpaid).Run(t.Context(), program, input, nil))
}

func TestRefusedEdit(t *testing.T) {
	input := deciding(func(request *client.ApprovalRequest) client.Decision {
		if len(request.Refusals) == 0 {
			return client.Edit(payment{Cents: -1})
		}
		if r := request.Refusals[0]; string(r.Edit) != `{"cents":-1}` || !strings.Contains(r.Reason, "cents") {
			t.Errorf("got refusal %s", r)
		}
		return client.Edit(payment{Cents: 1})
	})
	must(t, dial(t, pay(500), done("paid 1")).Run(t.Context(), paying(client.Tool{Body: receipt}), input, nil))
}

func TestApproverThatFails(t *testing.T) {
	errAway := errors.New("out to lunch")
	for message, input := range map[string]client.Input{
		"repeated an edit": deciding(func(r *client.ApprovalRequest) client.Decision {
			return client.Edit(payment{Cents: -int64(len(r.Refusals) % 2)})
		}),
		"panic: oops": deciding(func(*client.ApprovalRequest) client.Decision { panic("oops") }),
		"out to lunch": {Query: "q", Approver: func(context.Context, *client.ApprovalRequest) (client.Decision, error) {
			return client.Allow(), errAway
		}},
	} {
		t.Run(message, func(t *testing.T) {
			wantFailure(t, dial(t, pay(5)).Run(t.Context(), paying(client.Tool{Body: receipt}), input, nil), "CANCELLED", message)
		})
	}
}

func TestExpiredRequestDenies(t *testing.T) {
	input := client.Input{Query: "q", ApprovalTimeout: 10 * time.Millisecond, Ephemeral: true}
	withdrawn := modeltest.NewHold()
	input.Approver = func(ctx context.Context, _ *client.ApprovalRequest) (client.Decision, error) {
		<-ctx.Done()
		withdrawn.Release()
		return client.Allow(), ctx.Err()
	}
	last := unpaid
	last.Hold = withdrawn
	must(t, dial(t, pay(5), last).Run(t.Context(), paying(client.Tool{Body: receipt}), input, nil))
}

func TestCapabilityAndHooks(t *testing.T) {
	var result string
	till := &client.Capability{
		Name:         "till",
		Instructions: "Pay promptly.",
		Tools:        []*client.Tool{{Name: "pay", Body: receipt}},
		Approval:     client.PolicyAllow,
		Hooks: client.Hooks{
			PreToolUse: func(_ context.Context, request *client.HookRequest) (client.Decision, error) {
				if strings.Contains(request.Arguments, "900") {
					return client.Deny("over budget"), nil
				}
				return client.Edit(payment{Cents: 6}), nil
			},
			PostToolUse: func(_ context.Context, request *client.HookRequest) error {
				result = request.Result
				return nil
			},
		},
	}
	program := &client.Program{Queries: []client.Query{{
		Name:   "q",
		Source: "> use: shop\n[reply] << Settle up.\n= <reply>",
		Env:    client.Env{"shop": &client.Capability{Name: "shop", Capabilities: []*client.Capability{till}}, "till": till},
		Options: client.Options{Approval: client.PolicyDeny, Hooks: client.Hooks{
			UserPromptSubmit: func(_ context.Context, request *client.HookRequest) (client.Decision, error) {
				return client.Edit(request.Content + " Be brief."), nil
			},
		}},
	}}}
	c := dial(t, pay(5, 900), done("Pay promptly.", "Be brief.", "paid 6", "over budget"))
	must(t, c.Run(t.Context(), program, client.Input{Query: "q"}, nil))
	if result != `"paid 6"` {
		t.Errorf("the hook saw the result %s", result)
	}
}

func TestHookThatFails(t *testing.T) {
	errAudit := errors.New("the audit log is full")
	program := paying(client.Tool{Body: receipt})
	program.Defaults.Hooks.PostToolUse = func(context.Context, *client.HookRequest) error { return errAudit }
	if err := dial(t, pay(5)).Run(t.Context(), program, allowed, nil); !errors.Is(err, errAudit) {
		t.Errorf("got %v, want the hook's error", err)
	}
}

func TestSubagent(t *testing.T) {
	clerk := &client.Profile{Name: "clerk", Description: "Pays bills.", Options: client.Options{
		Instructions: new("You are the clerk."),
		Tools:        []*client.Tool{{Name: "pay", Body: receipt}},
	}}
	program := &client.Program{Queries: []client.Query{{
		Name:   "q",
		Source: "> use: boss\n[reply] << Settle up.\n= <reply>",
		Env:    client.Env{"boss": &client.Profile{Name: "boss", Subagents: []*client.Profile{clerk}}},
	}}}
	c := dial(t,
		modeltest.Turn{Calls: []modeltest.Call{{Name: "delegate_task", Arguments: `{"subagent": "clerk", "task": "Pay."}`}}},
		pay(5), done("You are the clerk.", "paid 5"), done(),
	)
	input := deciding(func(request *client.ApprovalRequest) client.Decision {
		if request.Tool == "pay" && request.Agent != "clerk" {
			t.Errorf("the call is said to be of %q", request.Agent)
		}
		return client.Allow()
	})
	must(t, c.Run(t.Context(), program, input, nil))
}
