package runs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/identity"
	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/store/storetest"
)

// The tests of durable runs use a real store, the real engine and real Python.

// patience is long, since it passes only in a test that has failed.
const patience = 2 * time.Minute

// errorLog shows the panics that a run recovers from.
var errorLog = zap.Must(zap.NewDevelopment(zap.IncreaseLevel(zap.ErrorLevel)))

// ada starts the tests' runs, and answers them.
var ada = named("ada")

func named(name string) identity.Identity {
	return identity.Identity{Tenant: storetest.Tenant, Name: name, Roles: []identity.Role{identity.Admin}}
}

type modelFunc func(context.Context, *model.Request, func(string)) (*model.Reply, error)

func (f modelFunc) Generate(ctx context.Context, r *model.Request, onDelta func(string)) (*model.Reply, error) {
	return f(ctx, r, onDelta)
}

func reply(turn enginetest.Turn) *model.Reply {
	return &model.Reply{Message: model.Message{Role: model.Assistant, Text: turn.Text, Calls: turn.Calls}, Usage: &model.Usage{Input: 10, Output: 5}}
}

// calling is a model that makes the given calls, and then answers with their results.
func calling(pairs ...string) modelFunc {
	return func(_ context.Context, r *model.Request, _ func(string)) (*model.Reply, error) {
		last := r.Messages[len(r.Messages)-1]
		if last.Role != model.Tools {
			return reply(enginetest.Call(pairs...)), nil
		}
		var text strings.Builder
		for _, result := range last.Results {
			text.WriteString(result.Text + ";")
		}
		return reply(enginetest.Say(text.String())), nil
	}
}

// shop is a program with a harmless tool and a risky one, which needs approval.
func shop(source string) *define.Program {
	p := enginetest.Source(source)
	amount := []define.Field{{Name: "amount", Type: "int"}}
	p.Tools = []define.Tool{{Name: "look", Risk: approval.ReadOnly}, {Name: "refund", Parameters: amount}}
	p.Defaults = define.Options{Tools: []string{"look", "refund"}, Approval: &approval.Policy{Verdict: approval.Ask}}
	return p
}

const (
	agentSource = "> use: look\n> use: refund\n[answer] << Serve the customer.\n= <answer>\n"
	refundFive  = `{"amount":5}`
)

// configured completes the configuration of a Manager.
func configured(c Config) Config {
	c.Engine = cmp.Or(c.Engine, engine.New(enginetest.Config()))
	c.MaxQueuedRuns = 1000
	c.Log, c.MaxRuns, c.MaxValueBytes, c.CacheBytes = errorLog, cmp.Or(c.MaxRuns, 100), 1<<20, 1<<20
	if c.Define == nil {
		c.Define = defineStored
	}
	return c
}

// sources holds the tests' programs by their stored bytes.
var sources sync.Map

func defineStored(data []byte) (*define.Program, error) {
	source, _ := sources.Load(string(data))
	return source.(*define.Program), nil
}

func requestFor(t testing.TB, p *define.Program) Request {
	t.Helper()
	data := must(json.Marshal(p))
	sources.Store(string(data), p)
	return Request{Spec: Spec{
		Origin: Origin{Caller: ada},
		Source: Source{Digest: sha256.Sum256(data), Size: len(data), Bytes: data, Define: func() *define.Program { return p }},
	}}
}

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

// A replica is a Manager on a store of its own.
type replica struct {
	*Manager
	t     testing.TB
	store storetest.Store
}

func newReplica(t testing.TB, database store.Config, config Config) *replica {
	t.Helper()
	config.Store = storetest.Open(t, database)
	r := &replica{NewManager(configured(config)), t, storetest.WithTenant(config.Store)}
	if err := r.store.Start(t.Context(), r); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.kill)
	return r
}

// kill stops r with no more commits.
func (r *replica) kill() {
	r.end(errLeft)
	r.Drain(r.life)
	_ = r.store.Close() // Its own cleanup reports a failure.
}

func (r *replica) begin(request Request) string {
	r.t.Helper()
	run, err := r.Start(r.t.Context(), request)
	if err != nil {
		r.t.Fatal(err)
	}
	return run.ID
}

// reach waits until a run is in a state.
func (r *replica) reach(id string, state store.State) store.Run {
	r.t.Helper()
	run, err := r.await(r.t.Context(), r.store.Tenant, id, time.After(patience), func(run store.Run) (bool, error) {
		return run.State == state || run.State.Finished(), nil
	})
	if err != nil || run.State != state {
		r.t.Fatalf("the run is %s, want %s: %v, %s", run.State, state, err, run.Status)
	}
	return run
}

func (r *replica) decide(run string, id effect.ID, decision approval.Decision) {
	r.t.Helper()
	if _, err := r.Decide(r.t.Context(), ada, run, id, decision); err != nil {
		r.t.Fatal(err)
	}
}

func (r *replica) serve(run, process string, call ToolCall, result string) bool {
	r.t.Helper()
	taken, err := r.AnswerTool(r.t.Context(), ada, Call{run, call.ID, call.Attempt, process}, []byte(result), nil)
	if err != nil {
		r.t.Fatal(err)
	}
	return taken
}

var allow = approval.Decision{Allow: true}

// A stream is a Reader whose events a test takes one by one.
type stream struct {
	t      testing.TB
	events chan Event
	hangUp func()
	// last is the sequence of the last event taken. The rest is set once events is closed.
	last   int64
	result Result
	err    error
}

func (r *replica) attach(run string, reading Reading) *stream {
	return follow(r.t, must(r.Read(ada, run, reading)))
}

func follow(t testing.TB, reader *Reader) *stream {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	s := &stream{t: t, events: make(chan Event), last: reader.after}
	s.hangUp = func() {
		cancel()
		for range s.events { //nolint:revive // They are dropped.
		}
	}
	t.Cleanup(s.hangUp)
	go func() {
		defer close(s.events)
		defer reader.Close()
		s.result, s.err = reader.Follow(ctx, func(e Event) error {
			s.events <- e
			return nil
		})
	}()
	return s
}

// take returns the next event, and fails the test on a gap or a repeat.
func (s *stream) take() (Event, bool) {
	e, ok := <-s.events
	if e.Sequence != 0 {
		if s.last++; e.Sequence != s.last {
			s.t.Errorf("event %d has the number %d", s.last, e.Sequence)
		}
	}
	return e, ok
}

// next skips to the next body of type B that is not only to be observed.
func next[B any](s *stream) B {
	s.t.Helper()
	for {
		e, ok := s.take()
		if !ok {
			s.t.Fatalf("the stream ended before a %T: %s, %v", *new(B), s.result.Value, s.err)
		}
		if body, ok := e.Body.(B); ok && !e.ObserveOnly {
			return body
		}
	}
}

// finish reads to the end, and fails the test if the caller is given another tool call.
func (s *stream) finish() (string, error) {
	s.t.Helper()
	for e, ok := s.take(); ok; e, ok = s.take() {
		if call, ok := e.Body.(ToolCall); ok && !e.ObserveOnly {
			s.t.Errorf("the caller was given %+v", call)
		}
	}
	return string(s.result.Value), s.err
}

func (s *stream) expect(want string) {
	s.t.Helper()
	if got, err := s.finish(); got != want || err != nil {
		s.t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
