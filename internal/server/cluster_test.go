package server_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/modeltest"
)

// quick makes a run park almost as soon as it waits.
var quick = []string{"--park-grace=20ms"}

// onEachStore runs a test with one daemon on SQLite as a, b and c, and again with three replicas.
func onEachStore(t *testing.T, flags []string, turns []turn, test func(t *testing.T, a, b, c *world)) {
	t.Run("sqlite", func(t *testing.T) {
		w := newWorldWith(t, flags, turns...)
		test(t, w, w, w)
	})
	t.Run("replicas", func(t *testing.T) {
		w := replicas(t, 3, flags, turns...)
		test(t, w[0], w[1], w[2])
	})
}

func replicas(t *testing.T, n int, flags []string, turns ...turn) (worlds []*world) {
	t.Helper()
	model := modeltest.New(t, turns...)
	for _, d := range daemontest.Replicas(t, model, n, flags...) {
		worlds = append(worlds, &world{Daemon: d, t: t, model: model})
	}
	return worlds
}

func (w *world) runs() kediv1.RunServiceClient         { return kediv1.NewRunServiceClient(w.Conn) }
func (w *world) programs() kediv1.ProgramServiceClient { return kediv1.NewProgramServiceClient(w.Conn) }
func (w *world) tools() kediv1.ToolServiceClient       { return kediv1.NewToolServiceClient(w.Conn) }
func (w *world) approvals() kediv1.ApprovalServiceClient {
	return kediv1.NewApprovalServiceClient(w.Conn)
}

// must is for the calls that a test takes for granted: must(w.get(...))(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func errorOf[T any](_ T, err error) error { return err }

// eventually waits for a condition that no stream reports.
func (w *world) eventually(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// detach starts a run that has no caller, and returns its name.
func (w *world) detach(start *kediv1.Start) string {
	w.t.Helper()
	return must(w.runs().StartRun(w.context(), &kediv1.StartRunRequest{Start: start}))(w.t).Name
}

func (w *world) get(name string) *kediv1.Run {
	w.t.Helper()
	return must(w.runs().GetRun(w.context(), &kediv1.GetRunRequest{Name: name}))(w.t)
}

// reaches waits until a run is in a state.
func (w *world) reaches(name string, state kediv1.Run_State) (run *kediv1.Run) {
	w.t.Helper()
	w.eventually(name+" is "+state.String(), func() bool { run = w.get(name); return run.State == state })
	return run
}

func (w *world) attach(name string, after int64, process string) *call {
	w.t.Helper()
	c := w.open(w.context())
	c.sequence, c.attached = after, true
	c.send(&kediv1.RunRequest{Kind: &kediv1.RunRequest_Attach{Attach: &kediv1.Attach{Run: name, AfterSequence: after, ProcessId: process}}})
	return c
}

// watch returns a run's events after a sequence, and how the stream ended.
func (w *world) watch(name string, after int64) (events []*kediv1.Event, err error) {
	w.t.Helper()
	stream := must(w.runs().WatchRun(w.context(), &kediv1.WatchRunRequest{Name: name, AfterSequence: after}))(w.t)
	for {
		e, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return events, nil
		} else if err != nil {
			return events, err
		}
		if events = append(events, e); e.Sequence != after+int64(len(events)) {
			w.t.Fatalf("event %d after %d is %v", len(events), after, e)
		}
	}
}

// ends checks that a run ends with a value.
func (w *world) ends(name, want string) {
	w.t.Helper()
	events, err := w.watch(name, 0)
	if err != nil {
		w.t.Fatal(err)
	}
	wantEqual(w.t, events[len(events)-1].GetResult().GetValue(), want)
}

// name returns that of the call's run, once that has started.
func (c *call) name() string { return c.events[0].GetStarted().GetRun() }

// A host is the client's end of Host.
type host struct {
	kediv1.ToolService_HostClient
	t      *testing.T
	hangUp context.CancelFunc
}

// register opens a Host stream for toolsets/shop, given the other fields of its Register.
func (w *world) register(fields string) *host {
	w.t.Helper()
	ctx, cancel := context.WithCancel(w.context())
	h := &host{ToolService_HostClient: must(w.tools().Host(ctx))(w.t), t: w.t, hangUp: cancel}
	h.say("register { toolset: 'toolsets/shop' " + fields + "}")
	return h
}

// host is register, and waits for that to be confirmed.
func (w *world) host(fields string) *host {
	w.t.Helper()
	h := w.register(fields)
	next(h, (*kediv1.HostResponse).GetRegistered)
	return h
}

func (h *host) say(text string) {
	h.t.Helper()
	if err := h.Send(message[kediv1.HostRequest](h.t, text)); err != nil {
		h.t.Fatal(err)
	}
}

// next checks that get finds something in the host's next message.
func next[M any](h *host, get func(*kediv1.HostResponse) *M) *M {
	h.t.Helper()
	response := must(h.Recv())(h.t)
	if get(response) == nil {
		h.t.Fatalf("awaiting a %T, got %v", new(M), response)
	}
	return get(response)
}

func (h *host) call() *kediv1.ToolCall {
	h.t.Helper()
	return next(h, (*kediv1.HostResponse).GetToolCall)
}

// answer sends fields of a ToolResult.
func (h *host) answer(to *kediv1.ToolCall, outcome string) {
	h.t.Helper()
	result := message[kediv1.ToolResult](h.t, outcome)
	result.Id, result.Attempt = to.Id, to.Attempt
	if err := h.Send(&kediv1.HostRequest{Kind: &kediv1.HostRequest_ToolResult{ToolResult: result}}); err != nil {
		h.t.Fatal(err)
	}
}

// reply is answer, and checks that the result is recorded.
func (h *host) reply(to *kediv1.ToolCall, outcome string) {
	h.t.Helper()
	h.answer(to, outcome)
	wantEqual(h.t, next(h, (*kediv1.HostResponse).GetAnswerRecorded), &kediv1.AnswerRecorded{Id: to.Id, Attempt: to.Attempt})
}

// toolHosts waits until toolsets/shop has n hosts, and returns it.
func (w *world) toolHosts(n int) (toolset *kediv1.Toolset) {
	w.t.Helper()
	w.eventually("the toolset has its hosts", func() bool {
		toolset = must(w.tools().ListToolsets(w.context(), &kediv1.ListToolsetsRequest{}))(w.t).Toolsets[0]
		return len(toolset.Hosts) == n
	})
	return toolset
}
