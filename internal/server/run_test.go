package server_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/engine/python/pyenv"
	"github.com/kedid/kedid/internal/modeltest"
)

func TestEventsTellTheStoryOfARun(t *testing.T) {
	c := newWorld(t, turn{Text: "Hello there."}).run(entry(t, "> show: starting\n[reply] << Greet <`args.name`>.\n= <reply>", "", `arguments: '{"name": "Ada"}'`))
	c.gives(`"Hello there."`)
	var story []string
	for _, e := range c.events {
		story = append(story, kindOf(e))
	}
	wantEqual(t, story, []string{"started", "shown", "call_status", "model_usage", "model_message", "call_status", "result"})
	wantEqual(t, c.events[1].GetShown().GetText(), "starting")
	wantEqual(t, c.events[2].GetCallStatus().GetPosition(), &kediv1.Position{File: "main.kedi", Line: 2, Column: 1})
	wantEqual(t, c.events[4].GetModelMessage(), &kediv1.ModelMessage{CallId: c.events[2].GetCallStatus().GetCallId(), Text: "Hello there.", IsFinal: true})
}

func TestAQuietCallerHearsOnlyOfRequestsAndOfTheEnds(t *testing.T) {
	w := newWorld(t, turn{Text: "Hello there.", Repeat: true})
	for _, kind := range []string{"ephemeral: true", `request_id: "r"`} {
		c := w.run(query(t, "> show: <t()>\n"+using(), tool(readOnly), "quiet: true "+kind))
		var story []string
		for e, err := c.Recv(); err == nil; e, err = c.Recv() {
			if call := e.GetToolCall(); call != nil {
				c.reply(call, ok)
			}
			story = append(story, fmt.Sprint(e.Sequence, " ", kindOf(e)))
		}
		wantEqual(t, story, []string{"1 started", "2 tool_call", "8 result"})
	}
	// Being quiet is the stream's choice: the same start hears all on another.
	again := w.run(query(t, "> show: <t()>\n"+using(), tool(readOnly), `request_id: "r"`))
	again.gives(`"Hello there."`)
	wantEqual(t, len(again.events), 8)
}

func kindOf(e *kediv1.Event) string {
	return string(e.ProtoReflect().WhichOneof(e.ProtoReflect().Descriptor().Oneofs().Get(0)).Name())
}

func TestDeltasNameTheirRequestAndAttempt(t *testing.T) {
	busy := turn{Status: http.StatusServiceUnavailable, Header: http.Header{"Retry-After-Ms": {"1"}}}
	c := newWorld(t, busy, turn{Text: "Hello there."}).run(query(t, using(), "", "text_deltas: true"))
	wantEqual(t, c.gives(`"Hello there."`).Usage.Requests, int64(2))
	used := seen(c, (*kediv1.Event).GetModelUsage)[0]
	var text strings.Builder
	for _, delta := range seen(c, (*kediv1.Event).GetTextDelta) {
		if delta.ModelRequestId != used.ModelRequestId || delta.CallId != used.CallId || delta.Attempt != 2 {
			t.Errorf("%v is not of %v", delta, used)
		}
		text.WriteString(delta.Text)
	}
	wantEqual(t, text.String(), "Hello there.")
}

func TestAStartsModelLiesBetweenDefaultsAndOptions(t *testing.T) {
	w := newWorld(t, turn{Text: "done", Repeat: true})
	const defaults, start = `defaults { model: "openai-chat:defaults" }`, `model: "openai-chat:start"`
	w.gives(query(t, using(), defaults, ""), `"done"`)
	w.gives(query(t, using(), defaults, start), `"done"`)
	w.gives(query(t, using(), defaults+`queries { options { model: "openai-chat:query" } }`, start), `"done"`)
	for i, want := range []string{"defaults", "start", "query"} {
		wantEqual(t, w.model.Requests()[i].Model, want)
	}
	w.refuses(query(t, using(), "", `model: "scripted:replies.json"`), codes.FailedPrecondition, "UNKNOWN_MODEL")
}

func TestTestsRunInsteadOfTheEntry(t *testing.T) {
	pyenv.ForTest(t)
	source := "@same(word):\n  = <word>\n@test: same:\n  > case: holds:\n    `print('checking')`\n= never"
	c := newWorldWith(t, []string{"--unsafe-python"}).run(entry(t, source, "", "tests: true ephemeral: true"))
	wantEqual(t, strings.TrimSpace(await(c, (*kediv1.Event).GetPrinted).Text), "checking")
	if report := await(c, (*kediv1.Event).GetResult).Value; !strings.Contains(report, `"holds"`) {
		t.Errorf("the report is %s", report)
	}
}

func TestACallerThatCannotAnswerIsToldToUseRun(t *testing.T) {
	for name, start := range map[string]*kediv1.Start{
		"tool":     query(t, using("t"), tool(readOnly+"retries: 3"), ""),
		"approval": query(t, using("t"), tool(""), ask),
		"hook":     query(t, using("t"), tool("")+`queries { options { hooks { name: "h" point: HOOK_POINT_PRE_TOOL_USE } } }`, ""),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, calls("t", "{}"), calls("t", "{}"))
			failure := w.refuses(start, codes.FailedPrecondition, "CALLER_CANNOT_ANSWER", name, "use Run")
			wantEqual(t, failure.Usage.GetRequests(), int64(1))

			c := w.run(ephemeral(start))
			await(c, func(e *kediv1.Event) *kediv1.Event {
				if e.GetToolCall() == nil && e.GetApprovalRequest() == nil && e.GetHookRequest() == nil {
					return nil
				}
				return e
			})
			_ = c.CloseSend()
			c.fails(codes.FailedPrecondition, "CALLER_CANNOT_ANSWER", name)
		})
	}
}

func TestAHalfClosedStreamStillGetsItsResult(t *testing.T) {
	w := newWorld(t, done(), calls("t", "{}"), done("ok"))
	c := w.run(query(t, using(), "", ""))
	_ = c.CloseSend()
	c.gives(`"done"`)

	c = w.run(query(t, using("t"), tool(readOnly), ""))
	c.reply(c.tool(), ok)
	_ = c.CloseSend()
	c.gives(`"done"`)
}

func TestCancelEndsARunAndItsModelRequest(t *testing.T) {
	hold := modeltest.NewHold()
	c := newWorld(t, turn{Hold: hold, Text: "late"}).run(query(t, using(), "", ""))
	<-hold.Reached()
	c.say(`cancel { reason: "changed my mind" }`, "")
	c.fails(codes.Canceled, "CANCELLED", "changed my mind")
	<-hold.Abandoned()
}

func TestARunEndsAtItsTimeoutOrDeadline(t *testing.T) {
	w := newWorld(t, turn{Hold: modeltest.NewHold(), Text: "late", Repeat: true})
	w.run(query(t, using(), "", "timeout { nanos: 50000000 }")).fails(codes.DeadlineExceeded, "DEADLINE_EXCEEDED")
	w.refuses(query(t, using(), "", "timeout { nanos: 1 }"), codes.DeadlineExceeded, "DEADLINE_EXCEEDED", "timeout")

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := kediv1.NewRunServiceClient(w.Conn).Invoke(ctx, &kediv1.InvokeRequest{Start: query(t, using(), "", "")})
	wantEqual(t, status.Code(err), codes.DeadlineExceeded)
}

func TestLiveRunsAreCapped(t *testing.T) {
	w, start := newWorldWith(t, []string{"--max-runs=1"}), query(t, "= <t()>", tool(readOnly), "ephemeral: true")
	first := w.run(start)
	call := first.tool()
	wantEqual(t, w.run(start).fails(codes.ResourceExhausted, "OVERLOADED").Limit, "max-runs")
	first.reply(call, ok)
	first.gives(`"ok"`)
	w.gives(query(t, "= free", "", ""), `"free"`)
}

func TestClientsThatVanishOrNeverAnswerLeaveNothingBehind(t *testing.T) {
	w := newWorldWith(t, []string{"--max-start-wait=100ms", "--max-reader-stall=100ms"})
	w.gives(query(t, "= warm", "", ""), `"warm"`)
	deaf := &world{t: t, Daemon: new(*w.Daemon)}
	deaf.Conn = w.Dial(t, grpc.WithStaticStreamWindowSize(64<<10))
	deaf.gives(query(t, "= warm", "", ""), `"warm"`)
	before := goleak.IgnoreCurrent()

	// Some cancel, and some lose their connection, while they are asked for something.
	ctx, cancel := context.WithCancel(w.context())
	w.open(ctx).start(query(t, "= <t()>", tool(readOnly), "ephemeral: true")).tool()
	w.open(ctx)
	cancel()
	gone := &world{t: t, Daemon: new(*w.Daemon)}
	gone.Conn = w.Dial(t)
	gone.run(query(t, "= <t()>", tool("always_ask: true"), "ephemeral: true")).approval()
	_ = gone.Conn.Close()

	// One never starts, one never answers, and one never reads.
	wantEqual(t, w.open(w.context()).fails(codes.ResourceExhausted, "LIMIT_EXCEEDED").Limit, "max-start-wait")
	mute := w.run(query(t, "= <t()>", tool("timeout { nanos: 1000000 }"), "ephemeral: true"))
	mute.tool()
	mute.fails(codes.Aborted, "OUTCOME_UNKNOWN")
	flood := deaf.run(query(t, strings.Repeat("> show: "+"<x>\n", 20)+"= end", `queries { parameters { name: "x" } }`,
		fmt.Sprintf(`ephemeral: true arguments: '{"x": "%s"}'`, strings.Repeat("x", 1<<20))))
	for w.Log.FilterMessage("finished call").FilterFieldKey("run").Len() < 6 {
		time.Sleep(10 * time.Millisecond)
	}
	var err error
	for err == nil {
		_, err = flood.Recv()
	}
	wantStatus(t, err, codes.ResourceExhausted, "LIMIT_EXCEEDED", "max-reader-stall")
	if err := goleak.Find(before); err != nil {
		// River starts its own goroutines at random times.
		for _, goroutine := range strings.Split(err.Error(), "Goroutine ")[1:] {
			if !strings.Contains(goroutine, "created by github.com/riverqueue/") {
				t.Errorf("left behind: %s", goroutine)
			}
		}
	}
}

// stopping begins to stop the daemon, and returns once that shows in its health.
func (w *world) stopping() {
	w.t.Helper()
	ctx, cancel := context.WithCancel(w.context())
	defer cancel()
	watch, err := grpc_health_v1.NewHealthClient(w.Conn).Watch(ctx, &grpc_health_v1.HealthCheckRequest{Service: "kedi.v1.RunService"})
	if err != nil {
		w.t.Fatal(err)
	}
	for _, want := range []string{"SERVING", "NOT_SERVING"} {
		if health, err := watch.Recv(); err != nil || health.Status.String() != want {
			w.t.Fatalf("health is %v, %v; want %s", health, err, want)
		}
		go w.Stop()
	}
}

func TestAGracefulStopLetsEphemeralRunsFinish(t *testing.T) {
	w := newWorld(t)
	c := w.run(query(t, "= <t()>", tool(readOnly), "ephemeral: true"))
	call := c.tool()
	w.stopping()
	for {
		// A call that races the stop may still get in.
		if _, err := w.invoke(query(t, "= new", "", "")); err != nil {
			wantEqual(t, status.Code(err), codes.Unavailable)
			break
		}
	}
	c.reply(call, ok)
	c.gives(`"ok"`)
}

func TestTheDrainIsBounded(t *testing.T) {
	w := newWorldWith(t, []string{"--drain=10ms"})
	c := w.run(query(t, "= <t()>", tool("always_ask: true"), "ephemeral: true"))
	c.approval()
	w.open(w.context()) // A stream that never starts must not hold the daemon up either.
	w.Stop()
	c.fails(codes.Unavailable, "DAEMON_STOPPING")
}

func TestReflectionDescribesTheAPIWithItsImports(t *testing.T) {
	w := newWorld(t)
	stream, err := grpc_reflection_v1.NewServerReflectionClient(w.Conn).ServerReflectionInfo(w.context())
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{`file_containing_symbol: "kedi.v1.RunService"`, `file_by_filename: "buf/validate/validate.proto"`} {
		_ = stream.Send(message[grpc_reflection_v1.ServerReflectionRequest](t, text))
		if response, err := stream.Recv(); len(response.GetFileDescriptorResponse().GetFileDescriptorProto()) == 0 {
			t.Errorf("%s: %v, %v", text, response, err)
		}
	}
}

func TestTheLogHoldsNoPromptsOrArguments(t *testing.T) {
	w := newWorldWith(t, []string{"--log-level=debug"}, calls("t", `{"n": 424242}`))
	c := w.run(query(t, "> use: t\n[reply] << A secret <x>.\n= <reply>", tool(readOnly)+`queries { parameters { name: "x" } }`, `arguments: '{"x": "secret"}'`))
	c.reply(c.tool(), `error { message: "secret" class_name: "RuntimeError" }`)
	c.fails(codes.Aborted, "TOOL_FAILED", "secret")

	line := w.Log.FilterMessage("finished call").All()[0].ContextMap()
	if line["reason"] != "TOOL_FAILED" || line["grpc.method"] != "Run" || line["run"] != c.events[0].GetStarted().GetRun() {
		t.Errorf("the call's line is %v", line)
	}
	if all := fmt.Sprint(w.Log.All()); strings.Contains(all, "secret") || strings.Contains(all, "424242") {
		t.Errorf("the log holds %s", all)
	}
}

func TestPythonIsSandboxedUnlessTheOperatorSaysOtherwise(t *testing.T) {
	pyenv.ForTest(t)
	path := filepath.Join(t.TempDir(), "note.txt")
	if err := os.WriteFile(path, []byte("the daemon's own"), 0o600); err != nil {
		t.Fatal(err)
	}
	start := entry(t, fmt.Sprintf("= `open(%q).read()`", path), "", "")
	newWorldWith(t, []string{"--unsafe-python"}).gives(start, `"the daemon's own"`)

	_, err := newWorld(t).invoke(start)
	if failure := detail[*kediv1.Failure](err); failure.GetReason() == "PYTHON_UNAVAILABLE" {
		wantStatus(t, err, codes.FailedPrecondition, "PYTHON_UNAVAILABLE", "--unsafe-python") // This machine has no sandbox.
	} else {
		wantStatus(t, err, codes.Aborted, "PROGRAM_FAILED", "PermissionError")
	}
}
