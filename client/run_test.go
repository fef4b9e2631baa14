package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/modeltest"
)

type payment struct {
	Cents int64 `json:"cents" jsonschema:"minimum=1"`
}

// paying returns a program whose query "q" lets the model call tool, which it names "pay".
func paying(tool client.Tool) *client.Program {
	tool.Name = "pay"
	return &client.Program{Queries: []client.Query{{
		Name:    "q",
		Source:  "> use: pay\n[reply] << Settle up.\n= <reply>",
		Options: client.Options{Tools: []*client.Tool{&tool}},
	}}}
}

// pay is a turn in which the model asks for some payments.
func pay(cents ...int64) modeltest.Turn {
	var turn modeltest.Turn
	for _, c := range cents {
		turn.Calls = append(turn.Calls, modeltest.Call{Name: "pay", Arguments: fmt.Sprintf(`{"cents": %d}`, c)})
	}
	return turn
}

// done is the model's last turn, which must see the given texts.
func done(sees ...string) modeltest.Turn { return modeltest.Turn{Sees: sees, Text: "Done."} }

var (
	allowed = client.Input{Query: "q", Approval: client.PolicyAllow}
	// A request of a durable run that times out at once may never be sent. One of this input's always is.
	ephemeral = client.Input{Query: "q", Approval: client.PolicyAllow, Ephemeral: true}
	receipt   = client.Func(func(_ context.Context, in payment) (string, error) { return fmt.Sprintf("paid %d", in.Cents), nil })
)

func failing(err func(attempt int) error) client.Body {
	return client.Func(func(ctx context.Context, _ payment) (string, error) {
		return "paid", err(client.ToolCallFrom(ctx).Attempt)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantFailure(t *testing.T, err error, reason, message string) *kediv1.Failure {
	t.Helper()
	e, ok := errors.AsType[*client.Error](err)
	if !ok || e.Reason != reason || !strings.Contains(e.Error(), message) {
		t.Fatalf("got %v (%+v), want %s with %q", err, e, reason, message)
	}
	return e.Failure
}

func TestTypedResult(t *testing.T) {
	type Line struct {
		Item string `json:"item" jsonschema_description:"What was sold."`
	}
	type Invoice struct {
		Total *big.Int  `json:"total" jsonschema:"minimum=1"`
		Due   time.Time `json:"due"`
		Lines []Line    `json:"lines"`
		Note  *string   `json:"note"`
		Memo  string    `json:"memo,omitempty"`
	}
	const rest = `, "due": "2031-02-03T04:05:06Z", "lines": [{"item": "tea"}], "note": null}`
	c := dial(t,
		modeltest.Turn{Sees: []string{"Ada", "[]"}, SchemaHas: []string{"What was sold."}, Output: `{"invoice": {"total": 0` + rest + `}`},
		modeltest.Turn{Output: `{"invoice": {"total": 123456789012345678901234567890` + rest + `}`},
	)
	program := &client.Program{
		Types: []*client.Type{client.TypeOf[Invoice]()},
		Queries: []client.Query{{
			Name:       "bill",
			Parameters: []client.Parameter{{Name: "who", Default: "Ada"}, {Name: "extras", Type: "list[str]"}},
			Source:     ">> For <who>, with <extras>, the bill is [invoice: Invoice].\n= `invoice`",
			Returns:    "Invoice",
		}},
	}
	var got Invoice
	must(t, c.Run(t.Context(), program, client.Input{Query: "bill", Arguments: map[string][]string{"extras": nil}}, &got))
	total, _ := new(big.Int).SetString("123456789012345678901234567890", 10)
	want := Invoice{Total: total, Due: time.Date(2031, 2, 3, 4, 5, 6, 0, time.UTC), Lines: []Line{{"tea"}}}
	if diff := cmp.Diff(want, got, cmp.Comparer(func(a, b *big.Int) bool { return a.Cmp(b) == 0 })); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestValuesStayWhole(t *testing.T) {
	// The text makes messages larger than gRPC allows by default.
	text := strings.Repeat("x", 3<<20)
	program := &client.Program{
		Queries: []client.Query{{Name: "q", Parameters: []client.Parameter{{Name: "text"}}, Source: "= `[n, text]`"}},
		Env:     client.Env{"n": uint64(1<<64 - 1), "unused": text},
	}
	var got []any
	must(t, dial(t).Run(t.Context(), program, client.Input{Query: "q", Arguments: map[string]string{"text": text}}, &got))
	if got[0] != json.Number("18446744073709551615") || got[1] != text {
		t.Errorf("got %.80v", got)
	}
}

func TestToolsOverlapAndKnowTheirCall(t *testing.T) {
	var together sync.WaitGroup
	together.Add(3)
	var ids sync.Map
	body := client.Func(func(ctx context.Context, in payment) (int64, error) {
		together.Done()
		together.Wait()
		call := client.ToolCallFrom(ctx)
		if _, twice := ids.LoadOrStore(call.ID, true); twice || call.Attempt != 1 || call.Caller != "anonymous" || call.Subject != "ada" || call.Labels["team"] != "ops" {
			t.Errorf("got call %+v", call)
		}
		return in.Cents + 1, nil
	})
	input := allowed
	input.Subject, input.Labels = "ada", map[string]string{"team": "ops"}
	c := dial(t, pay(110, 220, 1<<53), done("111", "221", "9007199254740993"))
	must(t, c.Run(t.Context(), paying(client.Tool{Body: body}), input, nil))
}

func TestToolErrors(t *testing.T) {
	errBank := errors.New("the bank is shut")
	flaky := func(err error) client.Body {
		return failing(func(attempt int) error {
			if attempt < 3 {
				return err
			}
			return nil
		})
	}
	offline := fmt.Errorf("paying: %w", client.WithClass(errBank, "ConnectionError", "OSError"))
	for name, test := range map[string]struct {
		tool client.Tool
		// The model sees sees, or else the run fails.
		sees, reason, message string
	}{
		"plain":             {tool: client.Tool{Body: flaky(errBank)}, sees: "the bank is shut"},
		"not UTF-8":         {tool: client.Tool{Body: flaky(errors.New("bad \xff" + strings.Repeat("!", 17<<20)))}, sees: "bad "},
		"retried":           {tool: client.Tool{Body: flaky(errBank), Retries: 2}, sees: "paid"},
		"by ancestor":       {tool: client.Tool{Body: flaky(offline), Retries: 2, RetryOn: []string{"OSError"}}, sees: "paid"},
		"by another class":  {tool: client.Tool{Body: flaky(offline), Retries: 2, RetryOn: []string{"KeyError"}}, sees: "the bank is shut"},
		"by no class":       {tool: client.Tool{Body: flaky(offline), Retries: 2, RetryOn: []string{}}, sees: "the bank is shut"},
		"a class that ends": {tool: client.Tool{Body: flaky(client.WithClass(errBank, "Fraud"))}, reason: "TOOL_FAILED", message: "the bank is shut"},
		"panic":             {tool: client.Tool{Body: failing(func(int) error { panic("oops") })}, reason: "TOOL_FAILED", message: "panic: oops"},
		"no JSON": {
			tool:   client.Tool{Retries: 2, Body: client.Func(func(context.Context, payment) (chan int, error) { return nil, nil })},
			reason: "INVALID_TOOL_RESULT", message: "chan int",
		},
		"too large": {
			tool:   client.Tool{Body: client.Func(func(context.Context, payment) (string, error) { return strings.Repeat("x", 17<<20), nil })},
			reason: "INVALID_TOOL_RESULT", message: "16 MiB",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if test.sees != "" {
				must(t, dial(t, pay(5), done(test.sees)).Run(t.Context(), paying(test.tool), allowed, nil))
				return
			}
			err := dial(t, pay(5)).Run(t.Context(), paying(test.tool), allowed, nil)
			wantFailure(t, err, test.reason, test.message)
			if test.message == errBank.Error() && !errors.Is(err, errBank) {
				t.Errorf("%v does not wrap the tool's error", err)
			}
		})
	}
}

func TestWithdrawnCallIsCancelled(t *testing.T) {
	first := make(chan struct{})
	body := client.Func(func(ctx context.Context, _ payment) (string, error) {
		if client.ToolCallFrom(ctx).Attempt == 1 {
			<-ctx.Done()
			close(first)
			return "", ctx.Err()
		}
		<-first
		return "paid", nil
	})
	tool := client.Tool{Body: body, Idempotent: true, Retries: 50, Timeout: 100 * time.Millisecond}
	must(t, dial(t, pay(5), done("paid")).Run(t.Context(), paying(tool), ephemeral, nil))
}

func TestCancel(t *testing.T) {
	errBored := errors.New("bored")
	ctx, cancel := context.WithCancelCause(t.Context())
	var returned atomic.Bool
	body := client.Func(func(ctx context.Context, _ payment) (string, error) {
		cancel(errBored)
		<-ctx.Done()
		returned.Store(true)
		return "", ctx.Err()
	})
	err := dial(t, pay(5)).Run(ctx, paying(client.Tool{Body: body}), allowed, nil)
	wantFailure(t, err, "CANCELLED", "bored")
	if !errors.Is(err, context.Canceled) || !errors.Is(err, errBored) || !returned.Load() {
		t.Errorf("got %v; the tool had returned: %v", err, returned.Load())
	}
}

func TestTimeoutOutlastsADeafTool(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	tool := client.Tool{Timeout: 10 * time.Millisecond, Body: failing(func(int) error { <-release; return nil })}
	wantFailure(t, dial(t, pay(5)).Run(t.Context(), paying(tool), ephemeral, nil), "OUTCOME_UNKNOWN", "pay")
}

func TestDeadline(t *testing.T) {
	c := dial(t, modeltest.Turn{Hold: modeltest.NewHold(), Repeat: true})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	program := paying(client.Tool{Body: receipt})
	for _, err := range []error{
		c.Run(ctx, program, allowed, nil),
		c.Run(t.Context(), program, client.Input{Query: "q", Timeout: 50 * time.Millisecond}, nil),
	} {
		wantFailure(t, err, "DEADLINE_EXCEEDED", "")
		if !errors.Is(err, context.DeadlineExceeded) || status.Code(err) != codes.DeadlineExceeded {
			t.Errorf("%v is not a deadline's error", err)
		}
	}
}

func TestMistakes(t *testing.T) {
	c := dial(t)
	program := &client.Program{Entry: "a.kedi", Files: map[string][]byte{"a.kedi": []byte("> show: <one>\n= <two>\n")}}
	_, compileErr := c.Compile(t.Context(), program, nil)
	for _, err := range []error{compileErr, c.Run(t.Context(), program, client.Input{}, nil)} {
		e := wantFailure(t, err, "INVALID_PROGRAM", "a.kedi:2:4")
		if len(e.Diagnostics) != 2 || e.Position.GetLine() != 1 || !strings.Contains(e.Message, "one") {
			t.Errorf("got %v", e)
		}
	}
}

func TestCompileOptionsCombine(t *testing.T) {
	c := dial(t)
	program := &client.Program{Entry: "a.kedi", Files: map[string][]byte{"a.kedi": []byte("~Tree(kids: list[Tree])\n>> A tree is [tree: Tree].\n")}}
	plain, err := c.Compile(t.Context(), program, nil)
	must(t, err)
	if len(plain.Warnings) > 0 || plain.Explanation != nil {
		t.Errorf("with no options, got %+v", plain)
	}
	both, err := c.Compile(t.Context(), program, &client.CompileOptions{Explain: new(""), Model: new("anthropic:claude-opus-5-5")})
	must(t, err)
	if len(both.Warnings) != 1 || both.Warnings[0].Severity != kediv1.Diagnostic_SEVERITY_WARNING || len(both.Explanation.GetCalls()) != 1 {
		t.Errorf("with both, got %+v", both)
	}
}

func TestResultThatDoesNotFit(t *testing.T) {
	program := &client.Program{Queries: []client.Query{{Name: "q", Source: "= text"}}}
	err := dial(t).Run(t.Context(), program, client.Input{Query: "q"}, new(int))
	if err == nil || !strings.Contains(err.Error(), "the run succeeded, but its result does not fit *int") {
		t.Errorf("got %v", err)
	}
}

func TestObserver(t *testing.T) {
	var sequence int64
	var text string
	input := allowed
	input.TextDeltas = true
	input.Observer = func(event *kediv1.Event) {
		text += event.GetTextDelta().GetText()
		if event.Sequence != 0 {
			if sequence++; event.Sequence != sequence {
				t.Errorf("event %d came in place %d", event.Sequence, sequence)
			}
		}
	}
	must(t, dial(t, pay(5), done()).Run(t.Context(), paying(client.Tool{Body: receipt}), input, nil))
	if text != "Done." || sequence < 5 {
		t.Errorf("saw %d events, and the text %q", sequence, text)
	}
}
