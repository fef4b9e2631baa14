package contract

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/daemon/daemontest"
)

// prefixes reach a target of each adapter through a daemon's environment.
var prefixes = map[string]target{"openai-chat": chatLocal, "azure-responses": gptAzure, "anthropic": opus, "google": gemini3}

// Getenv leads every provider to s.
func (s *server) Getenv(name string) string {
	switch {
	case name == "OPENAI_BASE_URL":
		return s.url + "/v1"
	case strings.HasSuffix(name, "_BASE_URL"), name == "AZURE_OPENAI_ENDPOINT":
		return s.url
	case strings.HasSuffix(name, "_API_KEY"):
		return key
	default:
		return ""
	}
}

// A shop is a client of a real daemon, whose model is simulated. Paying is risky, and looking is not.
type shop struct {
	*server
	daemon *daemontest.Daemon
	client *client.Client
	input  client.Input

	pay, look *client.Tool
	// during runs within each payment.
	during func()
	log    sync.Mutex
	done   []string
}

type order struct {
	Z int64 `json:"z"`
}

// everyAdapter runs a test for each, on a daemon of its own.
func everyAdapter(t *testing.T, turns []turn, test func(*testing.T, *shop)) {
	for prefix, g := range prefixes {
		t.Run(prefix, func(t *testing.T) {
			t.Parallel()
			s := &shop{server: g.serve(t, turns...), during: func() {}}
			s.daemon = daemontest.Start(t, s.server)
			s.client = client.New(s.daemon.Dial(t))
			s.input = client.Input{Query: "ask", Model: prefix + ":" + g.model, TextDeltas: true, Approval: client.PolicyAllow}
			s.pay, s.look = s.tool("pay", client.Mutating), s.tool("look", client.ReadOnly)
			test(t, s)
		})
	}
}

func (s *shop) tool(name string, risk client.Risk) *client.Tool {
	return &client.Tool{Name: name, Risk: risk, Body: client.Func(func(_ context.Context, o order) (string, error) {
		s.log.Lock()
		s.done = append(s.done, fmt.Sprint(name, " ", o.Z))
		s.log.Unlock()
		if name == "pay" {
			s.during()
		}
		return fmt.Sprint(name, " went through for ", o.Z), nil
	})}
}

func (s *shop) program(answer string) *client.Program {
	return &client.Program{Queries: []client.Query{{
		Name: "ask", Source: "> use: pay\n> use: look\n>> Settle it: [z: " + answer + "].\n= `z`", Returns: answer,
		Options: client.Options{Tools: []*client.Tool{s.pay, s.look}},
	}}}
}

func (s *shop) run(program *client.Program) (string, error) {
	var result json.RawMessage
	err := s.client.Run(s.t.Context(), program, s.input, &result)
	return string(result), err
}

// succeeds runs the program, which must give 1, and checks what the tools did.
func (s *shop) succeeds(program *client.Program, done ...string) {
	s.t.Helper()
	if got, err := s.run(program); got != "1" {
		s.t.Fatalf("got %s, %v", got, err)
	}
	s.did(done...)
}

func (s *shop) did(want ...string) {
	s.t.Helper()
	s.log.Lock()
	defer s.log.Unlock()
	if got := slices.Sorted(slices.Values(s.done)); !slices.Equal(got, want) {
		s.t.Errorf("the tools did %q, want %q", got, want)
	}
}

// approve has every risky call put to decide.
func (s *shop) approve(decide client.Approver) {
	s.input.Approval, s.input.Approver = client.PolicyAsk, decide
}

func editTo(z int64) client.Approver {
	return func(context.Context, *client.ApprovalRequest) (client.Decision, error) {
		return client.Edit(order{z}), nil
	}
}

var (
	pays    = calling("pay", `{"z":40}`)
	answers = turn{output: `{"z":1}`}
)

func TestTheModelLearnsOfAnEdit(t *testing.T) {
	everyAdapter(t, []turn{pays, answers}, func(t *testing.T, s *shop) {
		s.approve(editTo(25))
		s.succeeds(s.program("int"), "pay 25")
		if sent := s.request(1); !strings.Contains(sent.results[0], `{"z":25}`) || sent.thoughts != 1 {
			t.Errorf("the model was told %q, with %d thoughts", sent.results, sent.thoughts)
		}
	})
}

func TestSiblingsAndReasoningOutlastAnApprovalAndARestart(t *testing.T) {
	everyAdapter(t, []turn{calling("look", `{"z":1}`, "pay", `{"z":40}`, "look", `{"z":2}`), answers}, func(t *testing.T, s *shop) {
		asked, restarted := make(chan struct{}, 1), make(chan struct{})
		s.approve(func(ctx context.Context, r *client.ApprovalRequest) (client.Decision, error) {
			select {
			case asked <- struct{}{}:
			default:
			}
			<-restarted
			return editTo(25)(ctx, r)
		})
		var restart sync.WaitGroup
		restart.Go(func() {
			defer close(restarted)
			select {
			case <-asked:
				s.daemon.Restart(t)
			case <-t.Context().Done():
			}
		})
		t.Cleanup(restart.Wait)

		s.succeeds(s.program("int"), "look 1", "look 2", "pay 25")
		sent := s.request(1)
		for i, want := range []string{"look went through for 1", "pay went through for 25", "look went through for 2"} {
			if !strings.Contains(sent.results[i], want) || sent.thoughts != 1 {
				t.Errorf("the model was told %q, with %d thoughts", sent.results, sent.thoughts)
			}
		}
	})
}

func TestAStoredConversationKeepsItsReasoning(t *testing.T) {
	everyAdapter(t, []turn{pays, answers, answers}, func(t *testing.T, s *shop) {
		s.input.Conversation = "chat"
		s.succeeds(s.program("int"), "pay 40")
		s.daemon.Restart(t)
		s.client = client.New(s.daemon.Dial(t))
		s.succeeds(s.program("int"), "pay 40")
		if got := s.request(2).thoughts; got != 2 {
			t.Errorf("%d thoughts came back", got)
		}
	})
}

func TestReasoningOutlastsALoad(t *testing.T) {
	digest := sha256.Sum256([]byte("till"))
	loads := calling("load_capability", fmt.Sprintf(`{"id":"kedi_till_%x"}`, digest[:6]))
	everyAdapter(t, []turn{loads, pays, answers}, func(t *testing.T, s *shop) {
		s.approve(editTo(25))
		s.succeeds(&client.Program{
			Env:     client.Env{"till": &client.Capability{Name: "till", Identity: "till", Instructions: "Count twice.", Tools: []*client.Tool{s.pay}, Defer: true}},
			Queries: []client.Query{{Name: "ask", Source: "> use: till\n>> Settle it: [z: int].\n= `z`", Returns: "int"}},
		}, "pay 25")
		if first, last := s.request(0), s.request(2); slices.Contains(first.tools, "pay") || last.thoughts != 2 || last.system != first.system {
			t.Errorf("offered %q at first, and ended with %s", first.tools, last.body.Raw)
		}
	})
}

func TestOverlappingDecisionsRunAToolOnce(t *testing.T) {
	everyAdapter(t, []turn{pays, answers}, func(t *testing.T, s *shop) {
		outcomes := make(chan error, 4)
		s.approve(func(ctx context.Context, r *client.ApprovalRequest) (client.Decision, error) {
			for range cap(outcomes) {
				go func() {
					_, err := s.client.Decide(t.Context(), r.Name, client.Allow())
					outcomes <- err
				}()
			}
			return client.AwaitReviewer(ctx, r)
		})
		s.succeeds(s.program("int"), "pay 40")
		for range cap(outcomes) {
			if err := <-outcomes; err != nil && !errors.As(err, new(*client.DecidedError)) {
				t.Error(err)
			}
		}
	})
}

// Nothing makes a host look more dead than a daemon that restarts while its tool is at work.
func TestASlowToolIsNotCalledAgain(t *testing.T) {
	everyAdapter(t, []turn{pays, answers}, func(t *testing.T, s *shop) {
		s.during = sync.OnceFunc(func() { s.daemon.Restart(t) })
		s.succeeds(s.program("int"), "pay 40")
	})
}

func TestASchemaDoesNotSilenceTools(t *testing.T) {
	everyAdapter(t, []turn{pays, answers}, func(_ *testing.T, s *shop) { s.succeeds(s.program("int"), "pay 40") })
}

func TestAStreamThatDiesIsTriedAgain(t *testing.T) {
	busy := turn{status: http.StatusTooManyRequests, header: http.Header{"Retry-After-Ms": {"1"}}}
	dies := turn{calls: pays.calls, ending: stopsMidway}
	everyAdapter(t, []turn{dies, busy, answers}, func(t *testing.T, s *shop) {
		s.succeeds(s.program("int"))
		if s.request(2).body.Raw != s.request(0).body.Raw {
			t.Errorf("the request became %s", s.request(2).body.Raw)
		}
	})
}

func TestABadElementIsCorrectedAndNotDropped(t *testing.T) {
	everyAdapter(t, []turn{{output: `{"z":[1,"many",3]}`}, {output: `{"z":[1,2,3]}`}}, func(t *testing.T, s *shop) {
		if got, err := s.run(s.program("list[int]")); got != "[1,2,3]" || s.request(1).thoughts != 1 {
			t.Errorf("got %s, %v", got, err)
		}
	})
}

func TestTangledCallsStayApart(t *testing.T) {
	tangled := calling("pay", `{"z":1}`, "pay", `{"z":2}`, "look", `{"z":3}`)
	tangled.tangled = true
	everyAdapter(t, []turn{tangled, answers}, func(_ *testing.T, s *shop) { s.succeeds(s.program("int"), "look 3", "pay 1", "pay 2") })
}

func TestArgumentsCutOffAreNotASyntaxError(t *testing.T) {
	cut := calling("look", `{"z":1}`, "pay", `{"z":4`)
	cut.ending = truncated
	everyAdapter(t, []turn{cut}, func(t *testing.T, s *shop) {
		_, err := s.run(s.program("int"))
		if e, ok := errors.AsType[*client.Error](err); !ok || e.Reason != "MODEL_TRUNCATED" {
			t.Errorf("got %v", err)
		}
		s.did()
	})
}

func TestMalformedArgumentsRunNothing(t *testing.T) {
	everyAdapter(t, []turn{calling("pay", `{"z":4`), pays, answers}, func(_ *testing.T, s *shop) { s.succeeds(s.program("int"), "pay 40") })
}

func TestLargeIntegersKeepTheirDigits(t *testing.T) {
	const large = "9007199254740993"
	everyAdapter(t, []turn{calling("pay", `{"z":`+large+`}`), {output: `{"z":` + large + `}`}}, func(t *testing.T, s *shop) {
		var usage *kediv1.Usage
		s.input.Observer = func(e *kediv1.Event) { usage = cmp.Or(e.GetModelUsage().GetUsage(), usage) }
		if got, err := s.run(s.program("int")); got != large || strings.Count(s.request(1).body.Raw, large) != 2 {
			t.Errorf("got %s, %v, after %s", got, err, s.request(1).body.Raw)
		}
		s.did("pay " + large)
		if usage.GetInputTokens() != inputTokens || usage.GetCachedTokens() != cachedTokens || usage.GetOutputTokens() != outputTokens {
			t.Errorf("the usage is %v", usage)
		}
	})
}

func TestPrefixes(t *testing.T) {
	for prefix, g := range map[string]target{
		"openai": responsesLocal, "openai-responses": responsesLocal, "azure": chatAzure, "google-gla": gemini2,
		"openrouter": {protocol: chat{}, model: "acme/large:free"},
	} {
		s := &shop{server: g.serve(t, answers), input: client.Input{Query: "ask", Model: prefix + ":" + g.model, Ephemeral: true}}
		s.client = client.New(daemontest.Start(t, s.server).Conn)
		s.pay, s.look = s.tool("pay", client.Mutating), s.tool("look", client.ReadOnly)
		s.succeeds(s.program("int"))
	}
}
