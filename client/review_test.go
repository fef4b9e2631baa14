package client_test

import (
	"context"
	"errors"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/auth/authtest"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/modeltest"
)

var reviewed = client.Input{Query: "q", Approver: client.AwaitReviewer}

func TestReviewOverARestart(t *testing.T) {
	d := start(t, pay(500), done("paid 70"))
	c := connect(t, d.Addr)
	ctx, stop := context.WithCancel(t.Context())
	var asked atomic.Int32
	pause, closed := make(chan struct{}), make(chan *kediv1.Approval, 1)
	reviewing := background(func() error {
		return c.Review(ctx, client.Reviewer{
			Closed: func(approval *kediv1.Approval) { closed <- approval },
			Approver: func(_ context.Context, request *client.ApprovalRequest) (client.Decision, error) {
				if asked.Add(1); len(request.Refusals) > 0 {
					return client.Edit(payment{Cents: 70}).By("ada").Because("half is fair"), nil
				}
				pause <- struct{}{}
				<-pause
				return client.Edit(payment{Cents: -1}), nil
			},
		})
	})
	ended := background(func() error { return c.Run(t.Context(), paying(client.Tool{Body: receipt}), reviewed, nil) })
	<-pause
	d.Restart(t)
	pause <- struct{}{}
	must(t, <-ended)
	if a := <-closed; a.State != kediv1.Approval_STATE_EDITED || a.Decider != "ada" || a.Reason != "half is fair" || asked.Load() != 2 {
		t.Errorf("got %v after %d questions", a, asked.Load())
	}
	stop()
	must(t, <-reviewing)
}

func TestAReviewerIsToldOfARefusal(t *testing.T) {
	rules := filepath.Join(t.TempDir(), "rules.toml")
	authtest.Write(t, rules, "[approval.four-eyes]\ndecider = 'decider.name != caller.name'")
	ada := identity.Identity{Tenant: "acme", Name: "ada", Roles: []identity.Role{identity.Admin}}
	c := client.New(daemontest.StartFor(t, modeltest.New(t, pay(5)), []identity.Identity{ada}, "--rules="+rules).As(t, "ada"))
	_, err := c.Start(t.Context(), paying(client.Tool{Body: receipt}), reviewed)
	must(t, err)

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var refusal error
	must(t, c.Review(ctx, client.Reviewer{
		Approver: func(_ context.Context, request *client.ApprovalRequest) (client.Decision, error) {
			if request.Caller != "ada" {
				t.Errorf("the caller is %q", request.Caller)
			}
			return client.Allow(), nil
		},
		Refused: func(_ *kediv1.Approval, err error) { refusal = err; stop() },
	}))
	wantFailure(t, refusal, "PERMISSION_DENIED", "four-eyes")
	if pending := all(t, c.ListApprovals(t.Context(), client.ApprovalFilter{})); len(pending) != 1 {
		t.Errorf("pending: %v", pending)
	}
}

func TestFirstDecisionWins(t *testing.T) {
	c := dial(t, pay(5), unpaid)
	run, err := c.Start(t.Context(), paying(client.Tool{Body: receipt}), reviewed)
	must(t, err)

	errAway := errors.New("out to lunch")
	err = c.Review(t.Context(), client.Reviewer{Approver: func(context.Context, *client.ApprovalRequest) (client.Decision, error) {
		return client.Allow(), errAway
	}})
	pending := all(t, c.ListApprovals(t.Context(), client.ApprovalFilter{Run: run}))
	if !errors.Is(err, errAway) || len(pending) != 1 {
		t.Fatalf("a reviewer that failed gave %v, and left %v", err, pending)
	}

	ctx, stop := context.WithCancel(t.Context())
	asked, withdrawn := make(chan struct{}), make(chan struct{})
	slow := background(func() error {
		return c.Review(ctx, client.Reviewer{Approver: func(ctx context.Context, _ *client.ApprovalRequest) (client.Decision, error) {
			close(asked)
			<-ctx.Done()
			close(withdrawn)
			return client.Allow(), ctx.Err()
		}})
	})
	<-asked
	_, err = c.Decide(t.Context(), pending[0].Name, client.Deny("too dear").By("ada"))
	must(t, err)
	<-withdrawn
	stop()
	must(t, <-slow)

	_, err = c.Decide(t.Context(), pending[0].Name, client.Allow())
	wantFailure(t, err, "ALREADY_DECIDED", "already denied by ada: too dear")
	if late, ok := errors.AsType[*client.DecidedError](err); !ok || late.Approval.State != kediv1.Approval_STATE_DENIED {
		t.Errorf("got %#v", err)
	}
	must(t, c.Wait(t.Context(), run, nil))
}

func TestEphemeralRunHasNoReviewer(t *testing.T) {
	input := reviewed
	input.Ephemeral = true
	must(t, dial(t, pay(5), unpaid).Run(t.Context(), paying(client.Tool{Body: receipt}), input, nil))
}
