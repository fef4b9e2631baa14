package server_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/daemon/daemontest"
	"github.com/kedid/kedid/internal/modeltest"
)

// These tests talk to a real daemon through the generated stubs, and write messages in text format.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

type turn = modeltest.Turn

// calls is a turn in which the model calls tools, given as pairs of name and arguments.
func calls(pairs ...string) turn {
	var t turn
	for i := 0; i < len(pairs); i += 2 {
		t.Calls = append(t.Calls, modeltest.Call{Name: pairs[i], Arguments: pairs[i+1]})
	}
	return t
}

// done is a turn in which the model, having seen all of sees, says "done".
func done(sees ...string) turn { return turn{Sees: sees, Text: "done"} }

// using is source that offers tools to the model, and returns what that says.
func using(names ...string) string {
	var source strings.Builder
	for _, name := range names {
		source.WriteString("> use: " + name + "\n")
	}
	return source.String() + "[reply] << Get on with it.\n= <reply>"
}

// A world is a daemon and its model.
type world struct {
	*daemontest.Daemon
	t     *testing.T
	model *modeltest.Server
}

func newWorld(t *testing.T, turns ...turn) *world { return newWorldWith(t, nil, turns...) }

func newWorldWith(t *testing.T, flags []string, turns ...turn) *world {
	t.Helper()
	model := modeltest.New(t, turns...)
	return &world{Daemon: daemontest.Start(t, model, flags...), t: t, model: model}
}

// context ends a test that would otherwise hang.
func (w *world) context() context.Context {
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	w.t.Cleanup(cancel)
	return ctx
}

func message[M any, P interface {
	*M
	proto.Message
}](t testing.TB, text string) P {
	t.Helper()
	m := P(new(M))
	if err := prototext.Unmarshal([]byte(text), m); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return m
}

// query returns a Start whose program's first query is named q, has the given source, and is run.
// The other arguments are further fields of the Program and of the Start.
func query(t testing.TB, source, program, start string) *kediv1.Start {
	t.Helper()
	s := message[kediv1.Start](t, "query: 'q' program {"+program+"} "+start)
	p := s.GetProgram()
	if len(p.Queries) == 0 {
		p.Queries = []*kediv1.Query{{}}
	}
	p.Queries[0].Name, p.Queries[0].Body = "q", &kediv1.Query_Source{Source: source}
	return s
}

// entry returns a Start that runs source as a whole program.
func entry(t testing.TB, source, program, start string) *kediv1.Start {
	t.Helper()
	s := message[kediv1.Start](t, "program { entry: 'main.kedi' files { key: 'main.kedi' } "+program+"} "+start)
	s.GetProgram().Files["main.kedi"] = &kediv1.File{Content: &kediv1.File_Text{Text: source}}
	return s
}

// ephemeral returns a copy of start whose run lives and dies with its call.
func ephemeral(start *kediv1.Start) *kediv1.Start {
	start = proto.CloneOf(start)
	start.Ephemeral = true
	return start
}

func (w *world) invoke(start *kediv1.Start) (*kediv1.InvokeResponse, error) {
	return kediv1.NewRunServiceClient(w.Conn).Invoke(w.context(), &kediv1.InvokeRequest{Start: start})
}

// gives checks that Invoke gives a value.
func (w *world) gives(start *kediv1.Start, want string) {
	w.t.Helper()
	if response, err := w.invoke(start); err != nil || response.Value != want {
		w.t.Errorf("got %s, %v; want %s", response.GetValue(), err, want)
	}
}

// refuses checks that Invoke fails.
func (w *world) refuses(start *kediv1.Start, code codes.Code, reason string, words ...string) *kediv1.Failure {
	w.t.Helper()
	_, err := w.invoke(start)
	return wantStatus(w.t, err, code, reason, words...)
}

func (w *world) compile(start *kediv1.Start) *kediv1.CompileResponse {
	w.t.Helper()
	response, err := kediv1.NewProgramServiceClient(w.Conn).Compile(w.context(), &kediv1.CompileRequest{Program: start.GetProgram()})
	if err != nil {
		w.t.Fatal(err)
	}
	return response
}

// wantStatus checks a status's code, reason and message, and returns its Failure.
func wantStatus(t *testing.T, err error, code codes.Code, reason string, words ...string) *kediv1.Failure {
	t.Helper()
	s := status.Convert(err)
	info, failure := detail[*errdetails.ErrorInfo](err), detail[*kediv1.Failure](err)
	if s.Code() != code || info.GetReason() != reason || failure.GetReason() != reason || codes.Code(failure.GetCode()) != code {
		t.Fatalf("got %v with reason %q, want %v with %q", err, info.GetReason(), code, reason)
	}
	for _, word := range words {
		if !strings.Contains(s.Message(), word) {
			t.Errorf("%q is not in %q", word, s.Message())
		}
	}
	return failure
}

func detail[D any](err error) (found D) {
	for _, d := range status.Convert(err).Details() {
		if d, ok := d.(D); ok {
			return d
		}
	}
	return found
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// A call is the client's end of Run. It checks that events are numbered without gaps, and fails the
// test if the run asks for anything other than what the test awaits.
type call struct {
	kediv1.RunService_RunClient
	t        *testing.T
	events   []*kediv1.Event
	sequence int64
	// attached lets a request come with no number.
	attached bool
}

func (w *world) open(ctx context.Context) *call {
	w.t.Helper()
	stream, err := kediv1.NewRunServiceClient(w.Conn).Run(ctx)
	if err != nil {
		w.t.Fatal(err)
	}
	return &call{RunService_RunClient: stream, t: w.t}
}

func (w *world) run(start *kediv1.Start) *call {
	w.t.Helper()
	return w.open(w.context()).start(start)
}

func (c *call) start(start *kediv1.Start) *call {
	c.t.Helper()
	c.send(&kediv1.RunRequest{Kind: &kediv1.RunRequest_Start{Start: start}})
	return c
}

func (c *call) send(request *kediv1.RunRequest) {
	c.t.Helper()
	if err := c.Send(request); err != nil {
		c.t.Fatal(err)
	}
}

// say sends a RunRequest in text format, in which ID stands for id.
func (c *call) say(text, id string) {
	c.t.Helper()
	c.send(message[kediv1.RunRequest](c.t, strings.ReplaceAll(text, "{ID", "{id: '"+id+"'")))
}

// reply answers a tool call with fields of a ToolResult.
func (c *call) reply(to *kediv1.ToolCall, outcome string) {
	c.t.Helper()
	result := message[kediv1.ToolResult](c.t, outcome)
	result.Id, result.Attempt = to.Id, to.Attempt
	c.send(&kediv1.RunRequest{Kind: &kediv1.RunRequest_ToolResult{ToolResult: result}})
}

// decide answers an approval request with fields of an ApprovalDecision.
func (c *call) decide(request *kediv1.ApprovalRequest, decision string) {
	c.t.Helper()
	c.say("approval_decision {ID "+decision+"}", request.Id)
}

// await reads up to the next event for which get returns something.
func await[M any](c *call, get func(*kediv1.Event) *M) *M {
	c.t.Helper()
	for {
		e, err := c.Recv()
		if err != nil {
			c.t.Fatalf("awaiting a %T: %v", new(M), err)
		}
		c.events = append(c.events, e)
		again := c.attached && e.Sequence == 0
		if e.GetTextDelta() == nil && e.GetAnswerIgnored() == nil && !again {
			if c.sequence++; e.Sequence != c.sequence {
				c.t.Fatalf("event %d is %v", c.sequence, e)
			}
		} else if e.Sequence != 0 {
			c.t.Fatalf("%v has a number", e)
		}
		if m := get(e); m != nil {
			return m
		}
		if e.ObserveOnly {
			continue
		}
		switch e.Kind.(type) {
		case *kediv1.Event_ToolCall, *kediv1.Event_ApprovalRequest, *kediv1.Event_HookRequest, *kediv1.Event_Result, *kediv1.Event_Failure:
			c.t.Fatalf("awaiting a %T, got %v", new(M), e)
		}
	}
}

func (c *call) tool() *kediv1.ToolCall {
	c.t.Helper()
	return await(c, func(e *kediv1.Event) *kediv1.ToolCall {
		if e.ObserveOnly {
			return nil
		}
		return e.GetToolCall()
	})
}

func (c *call) hook() *kediv1.HookRequest {
	c.t.Helper()
	return await(c, (*kediv1.Event).GetHookRequest)
}

func (c *call) approval() *kediv1.ApprovalRequest {
	c.t.Helper()
	return await(c, (*kediv1.Event).GetApprovalRequest)
}

// gives checks that the run ends with a value.
func (c *call) gives(want string) *kediv1.Result {
	c.t.Helper()
	result := await(c, (*kediv1.Event).GetResult)
	if result.Value != want {
		c.t.Errorf("the result is %s, want %s", result.Value, want)
	}
	if _, err := c.Recv(); !errors.Is(err, io.EOF) {
		c.t.Errorf("after the result: %v", err)
	}
	return result
}

// fails checks that the run ends with a failure, and the stream with its status.
func (c *call) fails(code codes.Code, reason string, words ...string) *kediv1.Failure {
	c.t.Helper()
	failure := await(c, (*kediv1.Event).GetFailure)
	_, err := c.Recv()
	if inStatus := wantStatus(c.t, err, code, reason, words...); !inStatus.Truncated {
		wantEqual(c.t, inStatus, failure)
	}
	return failure
}

// refused checks that the stream ends with a status, and with no last event.
func (c *call) refused(code codes.Code, reason string, words ...string) {
	c.t.Helper()
	e, err := c.Recv()
	for ; err == nil; e, err = c.Recv() {
		if c.sequence = max(c.sequence, e.Sequence); e.GetResult() != nil || e.GetFailure() != nil {
			c.t.Fatalf("the run has ended with %v", e)
		}
	}
	wantStatus(c.t, err, code, reason, words...)
}

// seen returns what get finds in the events so far.
func seen[M any](c *call, get func(*kediv1.Event) *M) (found []*M) {
	for _, e := range c.events {
		if m := get(e); m != nil {
			found = append(found, m)
		}
	}
	return found
}
