package server_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/auth/authtest"
	"github.com/kedid/kedid/internal/identity"
)

func member(tenant, name string, roles ...identity.Role) identity.Identity {
	return identity.Identity{Tenant: tenant, Name: name, Roles: roles}
}

// with returns the world as another connection sees it.
func (w *world) with(options ...grpc.DialOption) *world {
	d := *w.Daemon
	d.Conn = w.Dial(w.t, options...)
	return &world{Daemon: &d, t: w.t, model: w.model}
}

// inTwoTenants runs a test with an admin of each of two tenants, who have the same name.
func inTwoTenants(t *testing.T, turns []turn, test func(t *testing.T, acme, globex *world)) {
	keys := authtest.Keys(t, member("acme", "ada", identity.Admin), member("globex", "ada", identity.Admin))
	onEachStore(t, []string{keys.Flag()}, turns, func(t *testing.T, a, b, _ *world) {
		test(t, a.with(keys.As("acme/ada")), b.with(keys.As("globex/ada")))
	})
}

func TestTenantsHaveTheirOwnRequestIDsConversationsAndLists(t *testing.T) {
	turns := []turn{{When: "the plan", Text: "noted"}, {When: "Get on", SeesNot: []string{"the plan", "noted"}, Text: "done"}}
	inTwoTenants(t, turns, func(t *testing.T, acme, globex *world) {
		const same = `conversation: "conversations/c" subject: "s" labels { key: "k" value: "v" } `
		acme.gives(query(t, "[reply] << Note the plan.\n= <reply>", "", same+`request_id: "first"`), `"noted"`)
		open := query(t, callT, tool(""), askFirst+same+`request_id: "second"`)
		theirs := acme.detach(open)

		// The ID is free, the conversation has no open turn, and its history is empty.
		first := must(globex.invoke(query(t, using(), "", same+`request_id: "first"`)))(t).Run
		second := globex.detach(open)
		if second == theirs {
			t.Errorf("the same start in two tenants gave one run")
		}
		pending := globex.review("").pending()
		acme.review("").pending()

		token := must(acme.runs().ListRuns(acme.context(), &kediv1.ListRunsRequest{PageSize: 1}))(t).NextPageToken
		for filter, want := range map[string][]string{
			`subject: "s"`:                   {second, first},
			`labels { key: "k" value: "v" }`: {second, first},
			`states: STATE_SUCCEEDED`:        {first},
			`page_token: "` + token + `"`:    nil,
		} {
			var names []string
			for _, run := range must(globex.runs().ListRuns(globex.context(), message[kediv1.ListRunsRequest](t, filter)))(t).Runs {
				names = append(names, run.Name)
			}
			wantEqual(t, names, want)
		}
		for filter, want := range map[string][]*kediv1.Approval{
			`subject: "s"`:                   {pending},
			`labels { key: "k" value: "v" }`: {pending},
			`run: "` + theirs + `"`:          nil,
		} {
			listed := must(globex.approvals().ListApprovals(globex.context(), message[kediv1.ListApprovalsRequest](t, filter)))(t)
			wantEqual(t, listed.Approvals, want)
		}
	})
}

func TestAHostServesOnlyItsTenant(t *testing.T) {
	inTwoTenants(t, nil, func(t *testing.T, acme, globex *world) {
		const same = `process_id: "p" `
		start := query(t, callT, shared(""), "")
		ours := acme.host(shop + same)
		name := acme.detach(start)
		call := ours.call()

		// A host that comes back is sent its open calls first, and this one has none.
		theirs := globex.host(shop + same)
		theirs.answer(call, `value: '"wrong"'`)
		next(theirs, (*kediv1.HostResponse).GetAnswerIgnored)
		other := globex.detach(start)
		wantEqual(t, theirs.call().Run, other)
		acme.toolHosts(1)

		// Nor does its definition count as part of a rollout.
		globex.host(shopWith("always_ask: true"))
		ours.reply(call, ok)
		acme.ends(name, `"ok"`)
		name = acme.detach(start)
		wantEqual(t, ours.call().Run, name)
	})
}

func TestAReviewerHearsAndDecidesOnlyInTheirTenant(t *testing.T) {
	inTwoTenants(t, nil, func(t *testing.T, acme, globex *world) {
		r := globex.review("")
		hear(r, (*kediv1.ReviewResponse).GetCaughtUp)
		start := query(t, callT, tool(""), askFirst)
		request := acme.run(start).approval()

		outcome := r.decide(request.Name, "action: ACTION_ALLOW")
		if outcome.Refusal.GetReason() != "NOT_FOUND" || outcome.Approval != nil {
			t.Errorf("the outcome is %v", outcome)
		}
		caller := globex.run(start)
		own := caller.approval()
		wantEqual(t, r.pending().Name, own.Name)

		caller.decide(request, "action: ACTION_ALLOW")
		wantEqual(t, await(caller, (*kediv1.Event).GetAnswerIgnored), &kediv1.AnswerIgnored{Id: request.Id})
		wantEqual(t, acme.approval(request.Name).State, kediv1.Approval_STATE_PENDING)
	})
}

func TestARunIsItsCallersToDrive(t *testing.T) {
	keys := authtest.Keys(t, member("acme", "ada", identity.Runner), member("acme", "bob", identity.Runner, identity.Host),
		member("acme", "grace", identity.Approver), member("acme", "root", identity.Admin))
	w := newWorldWith(t, []string{keys.Flag()})
	ada, bob, grace, root := w.with(keys.As("ada")), w.with(keys.As("bob")), w.with(keys.As("grace")), w.with(keys.As("root"))
	start := query(t, "= <t()> <t()> <t()>", tool(""), askFirst+`request_id: "r" process_id: "p"`)
	caller := ada.run(start)
	request := caller.approval()
	name := caller.name()
	wantEqual(t, request.Caller, "ada")
	wantEqual(t, ada.run(ephemeral(query(t, callT, tool(""), askFirst))).approval().Caller, "ada")

	// Another runner sees the run, and can do nothing to it.
	wantEqual(t, bob.get(name).Caller, "ada")
	wantEqual(t, bob.approval(request.Name).Request, request)
	bob.attach(name, 0, "p").refused(codes.PermissionDenied, "PERMISSION_DENIED", "ada started", "attach")
	bob.run(start).fails(codes.AlreadyExists, "REQUEST_ID_REUSED")
	for _, err := range []error{
		errorOf(bob.runs().CancelRun(bob.context(), &kediv1.CancelRunRequest{Name: name})),
		errorOf(bob.runs().RetryRun(bob.context(), &kediv1.RetryRunRequest{Name: name})),
		errorOf(bob.decide(request.Name, `action: ACTION_ALLOW decider: "ada"`)),
	} {
		wantStatus(t, err, codes.PermissionDenied, "PERMISSION_DENIED", "ada started")
	}

	// However a decision comes, its record names whom the credentials do.
	const allow = `action: ACTION_ALLOW decider: "the board"`
	caller.decide(request, allow)
	call := caller.tool()
	wantEqual(t, grace.approval(request.Name).Decider, "ada")

	// A process ID is no credential.
	h := bob.host(shop + `process_id: "p"`)
	h.answer(call, ok)
	next(h, (*kediv1.HostResponse).GetAnswerIgnored)
	caller.reply(call, ok)

	wantEqual(t, must(grace.decide(caller.approval().Name, allow))(t).Decider, "grace")
	caller.reply(caller.tool(), ok)
	request = caller.approval()
	if err := caller.CloseSend(); err != nil {
		t.Fatal(err)
	}
	taken := root.attach(name, caller.sequence, "")
	wantEqual(t, taken.approval().Caller, "ada")
	wantEqual(t, grace.review("").decide(request.Name, allow).Approval.GetDecider(), "grace")
	wantEqual(t, must(root.runs().CancelRun(root.context(), &kediv1.CancelRunRequest{Name: name}))(t).State, kediv1.Run_STATE_CANCELLED)
}

func TestStreamsEndWithTheirTokenAndTheRunGoesOn(t *testing.T) {
	issuer, keys := authtest.NewIssuer(t), authtest.Keys(t)
	keys.Append(t, issuer.Entry("sso")+"\n[[issuer.grant]]\nsubject = 'ada'\ntenant = 'acme'\nroles = ['admin']\n")
	w := newWorldWith(t, []string{keys.Flag()})
	lasting := func(d time.Duration) *world {
		return w.with(authtest.Bearer(issuer.Token(authtest.Claims{"sub": "ada", "exp": time.Now().Add(d).Unix()})))
	}
	ada := lasting(time.Hour)
	name := ada.detach(query(t, callT, tool(""), askFirst))
	pending := ada.review("").pending()

	// Each stream is read to its end. One whose token ran out before it began is tried again with a longer.
	var streams sync.WaitGroup
	for kind, follow := range map[string]func(context.Context, *world) error{
		"Run": func(ctx context.Context, w *world) error {
			return converse(ctx, w.runs().Run, message[kediv1.RunRequest](t, fmt.Sprintf("attach { run: %q }", name)))
		},
		"an ephemeral Run": func(ctx context.Context, w *world) error {
			start := &kediv1.RunRequest_Start{Start: ephemeral(query(t, callT, tool(""), askFirst))}
			return converse(ctx, w.runs().Run, &kediv1.RunRequest{Kind: start})
		},
		"WatchRun": func(ctx context.Context, w *world) error {
			stream, err := w.runs().WatchRun(ctx, &kediv1.WatchRunRequest{Name: name})
			for err == nil {
				_, err = stream.Recv()
			}
			return err
		},
		"Host": func(ctx context.Context, w *world) error {
			return converse(ctx, w.tools().Host, message[kediv1.HostRequest](t, `register { toolset: "toolsets/shop" `+shop+"}"))
		},
		"Review": func(ctx context.Context, w *world) error {
			return converse(ctx, w.approvals().Review, message[kediv1.ReviewRequest](t, "start {}"))
		},
	} {
		streams.Go(func() {
			for life := 2 * time.Second; ; life *= 2 {
				err := follow(w.context(), lasting(life))
				if reason := detail[*errdetails.ErrorInfo](err).GetReason(); reason == "UNAUTHENTICATED" && life < 30*time.Second {
					continue
				} else if reason != "CREDENTIALS_EXPIRED" || status.Code(err) != codes.Unauthenticated {
					t.Errorf("%s ended with %v", kind, err)
				}
				return
			}
		})
	}
	streams.Wait()

	caller := ada.attach(name, 0, "")
	request := caller.approval()
	wantEqual(t, request.Name, pending.Name)
	caller.decide(request, "action: ACTION_ALLOW")
	caller.reply(caller.tool(), ok)
	caller.gives(`"ok"`)
}

// converse opens a stream, sends one message, and returns how the stream ends.
func converse[Out, In any](ctx context.Context, open func(context.Context, ...grpc.CallOption) (grpc.BidiStreamingClient[Out, In], error), first *Out) error {
	stream, err := open(ctx)
	if err == nil {
		_ = stream.Send(first) // If this fails, the status says why.
	}
	for err == nil {
		_, err = stream.Recv()
	}
	return err
}
