package server_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/daemon"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/modeltest"
	"github.com/kedid/kedid/internal/pgtest"
)

// callT calls a tool directly, and so under the ceilings alone.
const (
	callT    = "= <t()>"
	askFirst = "ceiling { mutating: POLICY_ASK } "
	forbid   = "ceiling {} "
)

func TestADetachedRunIsKeptAndWatchedFromAnySequence(t *testing.T) {
	onEachStore(t, nil, []turn{done()}, func(t *testing.T, a, b, _ *world) {
		name := a.detach(query(t, "> show: <x>\n"+using(), `queries { parameters { name: "x" } }`,
			`arguments: '{"x":"hi"}' subject: "ada" labels { key: "k" value: "v" }`))
		all := must(b.watch(name, 0))(t)
		for after := range len(all) + 1 {
			wantEqual(t, append(all[:after:after], must(b.watch(name, int64(after)))(t)...), all)
		}
		wantStatus(t, errorOf(b.watch(name, int64(len(all)+1))), codes.OutOfRange, "OUT_OF_RANGE")

		run := b.get(name)
		if run.CreateTime == nil || run.EndTime.AsTime().Before(run.CreateTime.AsTime()) {
			t.Errorf("the run is %v", run)
		}
		run.CreateTime, run.UpdateTime, run.EndTime = nil, nil, nil
		wantEqual(t, run, message[kediv1.Run](t, fmt.Sprintf(`name: %q state: STATE_SUCCEEDED query: "q" arguments: '{"x":"hi"}' value: '"done"'
			caller: "anonymous" subject: "ada" labels { key: "k" value: "v" } usage { requests: 1 input_tokens: 10 output_tokens: 5 } last_sequence: %d`, name, len(all))))

		must(b.runs().DeleteRun(b.context(), &kediv1.DeleteRunRequest{Name: name}))(t)
		wantStatus(t, errorOf(a.watch(name, 0)), codes.NotFound, "NOT_FOUND", name)
	})
}

func TestAFailedRunEndsEveryWatchWithItsStatus(t *testing.T) {
	w := newWorld(t)
	c := w.run(query(t, callT, tool(""), forbid))
	failure := c.fails(codes.PermissionDenied, "DENIED")
	run := w.get(c.name())
	wantEqual(t, run.State, kediv1.Run_STATE_FAILED)
	wantEqual(t, run.Failure, failure)
	for _, after := range []int64{0, run.LastSequence} {
		wantEqual(t, wantStatus(t, errorOf(w.watch(run.Name, after)), codes.PermissionDenied, "DENIED"), failure)
	}
}

func TestAWatcherOnAnyReplicaGetsDeltas(t *testing.T) {
	onEachStore(t, nil, []turn{{Text: "Hello there."}}, func(t *testing.T, a, b, _ *world) {
		c := a.run(query(t, "> show: <t()>\n"+using(), tool(readOnly), "text_deltas: true"))
		call := c.tool()
		stream := must(b.runs().WatchRun(b.context(), &kediv1.WatchRunRequest{Name: c.name(), TextDeltas: true}))(t)
		must(stream.Recv())(t)
		c.reply(call, ok)
		// The stored message may overtake deltas from another replica, but never leaves a hole in them.
		var deltas strings.Builder
		for e := new(kediv1.Event); e.GetModelMessage() == nil; e = must(stream.Recv())(t) {
			deltas.WriteString(e.GetTextDelta().GetText())
		}
		if whole, text := "Hello there.", deltas.String(); !strings.HasPrefix(whole, text) || a == b && text == "" {
			t.Errorf("the deltas are %q", text)
		}
	})
}

func TestRunsAreListedByStateSubjectAndLabels(t *testing.T) {
	w := newWorldWith(t, quick)
	first := w.detach(query(t, "= one", "", `subject: "ada" labels { key: "team" value: "red" }`))
	second := w.detach(query(t, callT, tool(""), askFirst+`subject: "ada" labels { key: "team" value: "blue" }`))
	third := w.detach(query(t, callT, tool(""), forbid+`subject: "bob" labels { key: "team" value: "red" }`))
	w.ends(first, `"one"`)
	w.reaches(second, kediv1.Run_STATE_PARKED)
	w.reaches(third, kediv1.Run_STATE_FAILED)
	for filter, want := range map[string][]string{
		``:                                     {third, second, first},
		`subject: "ada"`:                       {second, first},
		`labels { key: "team" value: "red" }`:  {third, first},
		`states: [STATE_PARKED, STATE_FAILED]`: {third, second},
		`subject: "bob" states: STATE_PARKED`:  nil,
	} {
		var names []string
		for request := message[kediv1.ListRunsRequest](t, filter+" page_size: 2"); ; {
			page := must(w.runs().ListRuns(w.context(), request))(t)
			for _, run := range page.Runs {
				names = append(names, run.Name)
				if run.Value != "" || run.Waits != nil || (run.Failure.GetReason() == "DENIED") != (run.Name == third) {
					t.Errorf("the list has %v", run)
				}
			}
			if request.PageToken = page.NextPageToken; request.PageToken == "" {
				break
			}
		}
		wantEqual(t, names, want)
	}
	wantStatus(t, errorOf(w.runs().ListRuns(w.context(), &kediv1.ListRunsRequest{PageToken: "?"})), codes.InvalidArgument, "INVALID_REQUEST", "token")
}

func TestGetRunExplainsWhatARunWaitsFor(t *testing.T) {
	onEachStore(t, []string{"--park-grace=1h"}, nil, func(t *testing.T, a, b, _ *world) {
		c := a.run(entry(t, "> show: first\n"+callT, `tools { name: "t" risk: RISK_READ_ONLY retries: 1 } defaults { tools: "t" }`, `process_id: "p1"`))
		c.reply(c.tool(), `error { message: "no route" class_name: "OSError" }`)
		call := c.tool()
		run := b.get(c.name())
		if run.State != kediv1.Run_STATE_RUNNING || run.Replica == "" || len(run.Waits) != 1 {
			t.Fatalf("the run is %v", run)
		}
		wait := run.Waits[0]
		if wait.Id != call.Id || wait.Kind != kediv1.Wait_KIND_TOOL || wait.Target != "t" || wait.Attempt != 2 || wait.ProcessId != "p1" ||
			wait.Position.GetLine() != 2 || wait.SourceLine != callT || !strings.Contains(wait.LastError, "no route") ||
			wait.Age.AsDuration() <= 0 || !wait.DueTime.AsTime().After(wait.CreateTime.AsTime()) {
			t.Errorf("the wait is %v", wait)
		}
	})
}

func TestOnlyACancelCancels(t *testing.T) {
	onEachStore(t, quick, nil, func(t *testing.T, a, b, _ *world) {
		ctx, hangUp := context.WithCancel(a.context())
		c := a.open(ctx).start(query(t, callT, tool(""), askFirst))
		request := c.approval()
		hangUp()
		name := c.name()
		b.reaches(name, kediv1.Run_STATE_PARKED)
		wantStatus(t, errorOf(b.runs().DeleteRun(b.context(), &kediv1.DeleteRunRequest{Name: name})), codes.FailedPrecondition, "WRONG_STATE", "parked")
		wantStatus(t, errorOf(b.runs().RetryRun(b.context(), &kediv1.RetryRunRequest{Name: name})), codes.FailedPrecondition, "WRONG_STATE", "stalled")

		for _, reason := range []string{"too late", "again"} {
			must(b.runs().CancelRun(b.context(), &kediv1.CancelRunRequest{Name: name, Reason: reason}))(t)
			wantStatus(t, errorOf(a.watch(name, 0)), codes.Canceled, "CANCELLED", "too late")
		}
		wantEqual(t, a.get(name).State, kediv1.Run_STATE_CANCELLED)
		wantEqual(t, a.approval(request.Name).State, kediv1.Approval_STATE_WITHDRAWN)
	})
}

func TestACallerReattachesAndOnlyItsProcessGetsItsCall(t *testing.T) {
	onEachStore(t, quick, nil, func(t *testing.T, a, b, other *world) {
		ctx, hangUp := context.WithCancel(a.context())
		c := a.open(ctx).start(query(t, callT, tool(""), `process_id: "p1"`))
		call := c.tool()
		hangUp()
		a.reaches(c.name(), kediv1.Run_STATE_PARKED)

		stranger := other.attach(c.name(), 0, "p2")
		await(stranger, func(e *kediv1.Event) *kediv1.Event {
			if e.ObserveOnly && e.GetToolCall() != nil {
				return e
			}
			return nil
		})
		stranger.reply(call, `value: '"forged"'`)
		await(stranger, (*kediv1.Event).GetAnswerIgnored)

		back := b.attach(c.name(), c.sequence, "p1")
		wantEqual(t, back.tool(), call)
		back.reply(call, ok)
		back.gives(`"ok"`)
		stranger.gives(`"ok"`)
	})
}

func TestRequestsWaitForACallerToAttach(t *testing.T) {
	onEachStore(t, quick, nil, func(t *testing.T, a, b, _ *world) {
		name := a.detach(query(t, callT, tool(""), askFirst))
		last := a.reaches(name, kediv1.Run_STATE_PARKED).LastSequence
		c := b.attach(name, last, "")
		c.decide(c.approval(), "action: ACTION_ALLOW")
		c.reply(c.tool(), ok)
		c.gives(`"ok"`)

		b.attach("runs/none", 0, "").refused(codes.NotFound, "NOT_FOUND", "runs/none")
		b.attach(name, 99, "").refused(codes.OutOfRange, "OUT_OF_RANGE")
	})
}

func TestARunOutlivesItsDaemon(t *testing.T) {
	w := newWorld(t, calls("t", "{}"), done("ok"))
	c := w.run(query(t, using("t"), tool(""), ask+`process_id: "p1"`))
	name, request := "", c.approval()
	restart := func() {
		name = cmp.Or(name, c.name())
		w.Restart(t)
		c.refused(codes.Unavailable, "DAEMON_STOPPING")
		c = w.attach(name, c.sequence, "p1")
	}
	restart()
	wantEqual(t, c.approval(), request)
	c.decide(request, "action: ACTION_ALLOW")
	call := c.tool()
	restart()
	wantEqual(t, c.tool(), call)
	c.reply(call, ok)
	wantEqual(t, c.gives(`"done"`).Usage.Requests, int64(2))
}

func TestAStalledRunSaysWhyAndCanBeRetried(t *testing.T) {
	data := "--data=" + t.TempDir()
	w := newWorldWith(t, []string{data})
	c := w.run(entry(t, callT, tool("")+`files { key: "note.txt" }`, askFirst))
	request := c.approval()
	w.Stop()

	// This daemon cannot compile what the first one accepted.
	w = newWorldWith(t, []string{data, "--max-program-files=1"})
	must(w.decide(request.Name, "action: ACTION_ALLOW"))(t)
	wantStatus(t, errorOf(w.watch(c.name(), 0)), codes.FailedPrecondition, "RUN_STALLED", "max-program-files")
	wantEqual(t, w.reaches(c.name(), kediv1.Run_STATE_STALLED).Failure.GetLimit(), "max-program-files")
	w.Stop()

	w = newWorldWith(t, []string{data})
	must(w.runs().RetryRun(w.context(), &kediv1.RetryRunRequest{Name: c.name()}))(t)
	c = w.attach(c.name(), 0, "")
	c.reply(c.tool(), ok)
	c.gives(`"ok"`)
}

func TestAStoppingReplicaHandsItsRunsOver(t *testing.T) {
	hold := modeltest.NewHold()
	w := replicas(t, 2, []string{"--heartbeat=1h", "--drain=10ms"}, turn{Hold: hold, Text: "lost"}, done())
	name := w[0].detach(query(t, using(), "", ""))
	<-hold.Reached()
	w[0].Stop()
	w[1].ends(name, `"done"`)
}

func TestARequestIDStartsOneRun(t *testing.T) {
	onEachStore(t, nil, []turn{done()}, func(t *testing.T, a, b, c *world) {
		start := func(more string) *kediv1.Start { return query(t, using(), "", `request_id: "r1" `+more) }
		name := a.detach(start(""))
		wantEqual(t, b.detach(start(`process_id: "other"`)), name)
		wantEqual(t, must(c.invoke(start("")))(t).Run, name)
		again := b.run(start(""))
		again.gives(`"done"`)
		wantEqual(t, again.name(), name)
		c.refuses(start(`subject: "other"`), codes.AlreadyExists, "REQUEST_ID_REUSED")
	})
}

func TestInvokeIsKeptOnlyWithARequestID(t *testing.T) {
	w := newWorld(t)
	name := must(w.invoke(query(t, "= x", "", "")))(t).Run
	wantStatus(t, errorOf(w.runs().GetRun(w.context(), &kediv1.GetRunRequest{Name: name})), codes.NotFound, "NOT_FOUND")
	w.refuses(query(t, callT, tool(readOnly), `request_id: "r"`), codes.FailedPrecondition, "CALLER_CANNOT_ANSWER")
	w.refuses(query(t, "= x", "", `conversation: "conversations/c"`), codes.InvalidArgument, "INVALID_REQUEST", "request_id")
	w.refuses(query(t, "= x", "", `request_id: "r" ephemeral: true`), codes.InvalidArgument, "INVALID_REQUEST", "ephemeral")
}

func TestAConversationTakesOneTurnAtATime(t *testing.T) {
	hold := modeltest.NewHold()
	turns := []turn{{When: "Ada", Hold: hold, Text: "Noted."}, {Sees: []string{"I am Ada", "Noted."}, Text: "Ada."}}
	w := replicas(t, 2, nil, turns...)
	const name = "conversations/c"
	say := func(text string) *kediv1.Start {
		return query(t, "[reply] << "+text+"\n= <reply>", "", `conversation: "`+name+`"`)
	}
	get := func() (*kediv1.Conversation, error) {
		return w[1].runs().GetConversation(w[1].context(), &kediv1.GetConversationRequest{Name: name})
	}
	remove := func() error {
		return errorOf(w[1].runs().DeleteConversation(w[1].context(), &kediv1.DeleteConversationRequest{Name: name}))
	}

	first := w[0].detach(say("I am Ada."))
	w[1].run(say("Who am I?")).fails(codes.FailedPrecondition, "CONVERSATION_BUSY", first)
	wantStatus(t, remove(), codes.FailedPrecondition, "CONVERSATION_BUSY", first)
	wantEqual(t, must(get())(t).OpenRun, first)
	hold.Release()
	w[1].ends(first, `"Noted."`)
	w[1].run(say("Who am I?")).gives(`"Ada."`)

	kept := must(get())(t)
	if kept.OpenRun != "" || kept.TurnCount != 2 || kept.Turns[0].Run != first || !strings.Contains(kept.Turns[1].Messages[0].Text, "Who am I?") {
		t.Errorf("the conversation is %v", kept)
	}
	if err := remove(); err != nil {
		t.Fatal(err)
	}
	wantStatus(t, errorOf(get()), codes.NotFound, "NOT_FOUND")
}

func TestATurnHasItsToolCallsAndTheirResults(t *testing.T) {
	w := newWorld(t, calls("t", `{"n":2}`, "t", `{"n":`), done())
	c := w.run(query(t, "> use: t\n[reply] << Count.\n= <reply>", tool(readOnly), `conversation: "conversations/c"`))
	c.reply(c.tool(), `value: "7"`)
	c.gives(`"done"`)

	got := must(w.runs().GetConversation(w.context(), &kediv1.GetConversationRequest{Name: "conversations/c"}))(t).Turns[0]
	if len(got.Messages) != 4 || len(got.Messages[1].ToolCalls) != 2 || len(got.Messages[2].ToolResults) != 2 {
		t.Fatalf("the turn is %v", got)
	}
	asked, correction := got.Messages[1].ToolCalls, got.Messages[2].ToolResults[1].Text
	if asked[0].Id == asked[1].Id || !strings.Contains(correction, "JSON") {
		t.Errorf("the turn is %v", got)
	}
	wantEqual(t, got, message[kediv1.Turn](t, fmt.Sprintf(`run: %q
		messages { role: ROLE_USER text: "Count." }
		messages { role: ROLE_ASSISTANT tool_calls { id: %[2]q tool: "t" arguments: '{"n":2}' } tool_calls { id: %[3]q tool: "t" arguments: '{"n":' } }
		messages { role: ROLE_TOOLS tool_results { id: %[2]q tool: "t" text: "7" } tool_results { id: %[3]q tool: "t" text: %[4]q failed: true } }
		messages { role: ROLE_ASSISTANT text: "done" }`, c.name(), asked[0].Id, asked[1].Id, correction)))
}

func TestRunsGoOnWhenTheDatabaseIsBack(t *testing.T) {
	database := pgtest.Start(t)
	w := newWorldWith(t, []string{"--database=" + database.Database(t), "--heartbeat=300ms"})
	health := func(want grpc_health_v1.HealthCheckResponse_ServingStatus) {
		w.eventually("the daemon is "+want.String(), func() bool {
			return must(grpc_health_v1.NewHealthClient(w.Conn).Check(w.context(), nil))(t).Status == want
		})
	}
	h := w.host(shop)
	name := w.detach(query(t, callT, shared(""), ""))
	call := h.call()

	if err := database.Stop(); err != nil {
		t.Fatal(err)
	}
	health(grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	w.run(query(t, "= x", "", "")).fails(codes.Unavailable, "STORE_UNAVAILABLE")
	w.gives(query(t, "= ephemeral", "", ""), `"ephemeral"`)
	h.answer(call, ok)

	if err := database.Restart(); err != nil {
		t.Fatal(err)
	}
	health(grpc_health_v1.HealthCheckResponse_SERVING)
	next(h, (*kediv1.HostResponse).GetAnswerRecorded)
	w.ends(name, `"ok"`)
}

func TestADaemonWithNoStoreSaysSo(t *testing.T) {
	local := must(daemon.StartLocal(t.TempDir()))(t)
	defer local.Close()
	w := &world{t: t, Daemon: &daemontest.Daemon{Conn: local.Conn}}
	w.run(query(t, "= x", "", "")).gives(`"x"`)
	for _, err := range []error{
		errorOf(w.runs().StartRun(w.context(), &kediv1.StartRunRequest{Start: query(t, "= x", "", "")})),
		errorOf(w.invoke(query(t, "= x", "", `conversation: "conversations/c"`))),
		errorOf(w.invoke(query(t, callT, shared(""), ""))),
		errorOf(w.invoke(message[kediv1.Start](t, `stored_program: "programs/p"`))),
		errorOf(w.runs().ListRuns(w.context(), &kediv1.ListRunsRequest{})),
		errorOf(w.programs().ListPrograms(w.context(), &kediv1.ListProgramsRequest{})),
		errorOf(w.tools().ListToolsets(w.context(), &kediv1.ListToolsetsRequest{})),
		errorOf(w.approvals().ListApprovals(w.context(), &kediv1.ListApprovalsRequest{})),
		errorOf(w.watch("runs/r", 0)),
	} {
		wantStatus(t, err, codes.FailedPrecondition, "NO_STORE", "kedid")
	}
	w.attach("runs/r", 0, "").refused(codes.FailedPrecondition, "NO_STORE")
}
