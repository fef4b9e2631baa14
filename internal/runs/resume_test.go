package runs

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"github.com/pelletier/go-toml/v2"

	"github.com/kedid/kedid/internal/adapters"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/enginetest"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/modeltest"
	"github.com/kedid/kedid/internal/store"
	"github.com/kedid/kedid/internal/store/storetest"
	"github.com/kedid/kedid/internal/telemetry"
)

// A relay is a model whose every turn answers once, so that asking again for a reply which is in the
// journal fails the test. Only a reply that a stopped run had not recorded is given again.
type relay struct {
	model.Provider
	mu         sync.Mutex
	sent, lost []*flight
}

var workerFolder = regexp.MustCompile(`kedid-python-\d+/\w+`)

type flight struct {
	request string
	reply   func() (*model.Reply, error)
}

func (r *relay) Generate(ctx context.Context, request *model.Request, _ func(string)) (*model.Reply, error) {
	f := &flight{workerFolder.ReplaceAllString(string(must(json.Marshal(request))), ""), sync.OnceValues(func() (*model.Reply, error) {
		return r.Provider.Generate(context.WithoutCancel(ctx), request, nil)
	})}
	r.mu.Lock()
	if i := slices.IndexFunc(r.lost, func(lost *flight) bool { return lost.request == f.request }); i >= 0 {
		f = r.lost[i]
		r.lost = slices.Delete(r.lost, i, i+1)
	} else {
		r.sent = append(r.sent, f)
	}
	r.mu.Unlock()
	return f.reply()
}

// stopped is told the journal of a run that has no request under way.
func (r *relay) stopped(journal [][]byte) {
	r.lost = slices.Clone(r.sent)
	for _, data := range journal {
		recorded := encode(must(decode[entryRecord](data)).completionRecord)
		if i := slices.IndexFunc(r.lost, func(f *flight) bool {
			reply, err := f.reply()
			return slices.Equal(recorded, encode(recordCompletion(effect.Completion{Reply: reply, Err: err})))
		}); i >= 0 {
			r.lost = slices.Delete(r.lost, i, i+1)
		}
	}
}

// A trial is a program, and the world that it runs in.
type trial struct {
	request   Request
	turns     []modeltest.Turn
	connect   func(context.Context, effect.Server) (Connection, error)
	telemetry telemetry.Config
}

// A stopping says where a trial is stopped.
type stopping int

const (
	never stopping = iota
	afterEachCommit
	afterEachEntry // and after each commit
)

// run plays the caller of a trial, and returns its events. Each stop drops the run's Manager, and gives
// the run to a new one.
func (c trial) run(t *testing.T, s *store.Store, when stopping) (events []string, stops int) {
	models := must(adapters.New(adapters.Config{Getenv: modeltest.New(t, c.turns...).Getenv}))
	defer models.Close()
	provider := &relay{Provider: models}
	config := configured(Config{Store: s, Models: provider, DefaultModel: modeltest.Model, Connect: c.connect, Telemetry: c.telemetry})

	var resumptions sync.WaitGroup
	var fresh func(commits int64) *Manager
	fresh = func(commits int64) *Manager {
		m := NewManager(config)
		m.probe = func(x *execution) {
			x.mu.Lock()
			unsaved := len(x.batch.entries) > 0
			x.mu.Unlock()
			if when == afterEachEntry && unsaved {
				x.flush()
			}
			// To stop during a call of an MCP server is to lose its outcome, which is another test.
			calling := slices.ContainsFunc(must(s.Tenant(ada.Tenant).Waits(t.Context(), x.id)), func(w store.Wait) bool { return w.Claimant.Host == s.Replica() })
			if when == never || x.holder.commits == commits || calling || m.life.Err() != nil {
				return
			}
			m.end(errLeft)
			stops++
			resumptions.Go(func() {
				m.holders.Wait()
				provider.stopped(must(s.Load(t.Context(), x.holder.lease)).Entries)
				h := fresh(x.holder.commits).newHolder(ada.Tenant, x.id, false)
				h.lease, h.commits = x.holder.lease, x.holder.commits
				h.hold(nil)
			})
		}
		return m
	}
	first := fresh(1)
	run, err := first.Start(t.Context(), c.request)
	if err != nil {
		return []string{err.Error()}, 0
	}

	front := &replica{NewManager(config), t, storetest.WithTenant(s)}
	caller := front.attach(run.ID, Reading{Process: "p"})
	for e, ok := caller.take(); ok; e, ok = caller.take() {
		switch body := e.Body.(type) {
		case ModelUsage:
			continue // A reply that was lost has been paid for too.
		case Result:
			// A dict that parallel calls fill has its keys in the order of their replies.
			e.Body = Result{Value: must(jsontext.AppendFormat(nil, body.Value, jsontext.ReorderRawObjects(true)))}
		case Failure:
			e.Body = Failure{Err: body.Err}
		case ToolCall:
			front.serve(run.ID, "p", body, fmt.Sprintf("%q", body.Tool+" done"))
		case Approval:
			front.decide(run.ID, body.ID, allow)
			e.Body = Approval{Approval: body.Approval}
		case HookCall:
			must(front.AnswerHook(t.Context(), ada, Call{Run: run.ID, ID: body.ID, Process: "p"}, effect.HookDecision{Action: "continue"}, nil))
			body.Event.Seconds = 0
			e.Body = body
		}
		events = append(events, string(encode(recordEvent(e.Body))))
	}
	if fault.Has(caller.err, Stalled) || !must(s.Tenant(ada.Tenant).Run(t.Context(), run.ID)).State.Finished() {
		t.Fatalf("after %d stops: %v", stops, caller.err)
	}
	first.holders.Wait()
	resumptions.Wait()
	return events, stops
}

// check compares a run that is stopped with one that is not, and returns the last event.
func (c trial) check(t *testing.T, s *store.Store, when stopping) (last string) {
	want, _ := c.run(t, s, never)
	got, stops := c.run(t, s, when)
	if last = want[len(want)-1]; stops == 0 && len(want) > 1 {
		t.Errorf("the run was never stopped, and ended with %s", last)
	}
	// Parallel calls end in any order.
	slices.Sort(want)
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("after %d stops, the events differ (-want +got):\n%s", stops, diff)
	}
	return last
}

// The cases of mcp.toml start their own servers, which no durable run may. The next test has one.
func TestConformanceCasesResumeAfterEachEntry(t *testing.T) {
	s := storetest.Open(t, sqlite(t))
	for _, name := range []string{"language", "agents", "corners", "features"} {
		var file struct {
			Case []struct {
				Name, Program string
				Files, Args   map[string]string
				Turn          []modeltest.Turn
			}
		}
		if err := toml.Unmarshal(must(os.ReadFile("../conformance/testdata/"+name+".toml")), &file); err != nil {
			t.Fatal(err)
		}
		for _, c := range file.Case {
			if len(c.Turn) == 0 {
				continue
			}
			t.Run(name+"/"+c.Name, func(t *testing.T) {
				t.Parallel()
				program := enginetest.Source(c.Program)
				for path, text := range c.Files {
					program.Files[path] = []byte(text)
				}
				request := requestFor(t, program)
				if c.Args != nil {
					request.Input.Arguments = must(json.Marshal(c.Args))
				}
				trial{request: request, turns: c.Turn}.check(t, s, afterEachEntry)
			})
		}
	}
}

// A notesServer is an MCP server that counts its calls.
type notesServer struct{ calls *atomic.Int64 }

func (notesServer) Server() string      { return "notes" }
func (notesServer) Tools() []model.Tool { return []model.Tool{{Name: "note"}} }
func (notesServer) Close() error        { return nil }

func (s notesServer) Call(context.Context, string, json.RawMessage) (json.RawMessage, error) {
	s.calls.Add(1)
	return json.RawMessage(`"noted"`), nil
}

func TestRunsWithClientsAndServersResume(t *testing.T) {
	calls := func(when string, pairs ...string) modeltest.Turn {
		turn := modeltest.Turn{When: when}
		for pair := range slices.Chunk(pairs, 2) {
			turn.Calls = append(turn.Calls, modeltest.Call{Name: pair[0], Arguments: pair[1]})
		}
		return turn
	}
	hooked := shop(agentSource)
	hooked.Defaults.Hooks = []define.Hook{{Point: effect.UserPromptSubmit}, {Point: effect.PreToolUse}, {Point: effect.PostToolUse}}

	for name, c := range map[string]struct {
		program *define.Program
		turns   []modeltest.Turn
		notes   int64
	}{
		"siblings, an approval, hooks and a correction": {program: hooked, turns: []modeltest.Turn{
			calls("", "look", "{}", "refund", refundFive, "refund", `{"amount":"many"}`),
			{Sees: []string{"look done", "refund done", "not valid"}, Text: "fine"},
		}},
		"Python with its folder, the clock and randomness in a prompt": {
			program: shop("```\nimport random, time\nmark = f'{__file__} {random.random()} {time.time()}'\nprint('begun')\n```\n" +
				"[seen] = `look()`\n[answer] << Read <mark>.\n[again] = `look()`\n= <answer>\n"),
			turns: []modeltest.Turn{{Text: "fine"}},
		},
		"a subagent": {
			program: shop("> profile: clerk:\n  > use: refund\n  > approval: ask\n\n> profile: lead:\n  > subagent: clerk\n\n> use: lead\n[answer] << Have it refunded.\n= <answer>\n"),
			turns: []modeltest.Turn{
				calls("Have it refunded", "delegate_task", `{"subagent":"clerk","task":"Refund five."}`),
				calls("Refund five", "refund", refundFive),
				{When: "refund done", Text: "refunded"},
				{When: "refunded", Text: "fine"},
			},
		},
		"an MCP server": {
			program: shop("> mcp:\n  name: notes\n[answer] << Take notes.\n= <answer>\n"), notes: 2,
			turns: []modeltest.Turn{calls("", "note", "{}"), calls("", "note", `{"more":true}`), {Sees: []string{"noted"}, Text: "fine"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			storetest.Each(t, func(t *testing.T, database store.Config) {
				s := storetest.Open(t, database)
				for _, when := range []stopping{afterEachCommit, afterEachEntry} {
					var notes atomic.Int64
					connect := func(context.Context, effect.Server) (Connection, error) { return notesServer{&notes}, nil }
					if last := (trial{request: requestFor(t, c.program), turns: c.turns, connect: connect}).check(t, s, when); !strings.Contains(last, `"value":"\"fine\""`) {
						t.Errorf("the run ended with %s", last)
					}
					if notes.Load() != 2*c.notes {
						t.Errorf("two runs called the server %d times, want %d each", notes.Load(), c.notes)
					}
				}
			})
		})
	}
}
