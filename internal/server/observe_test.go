package server_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"github.com/kedid/kedid/client"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/modeltest"
	"github.com/kedid/kedid/internal/telemetry/telemetrytest"
)

const (
	metricsOn = "--metrics=127.0.0.1:0"

	callersTrace, callersSpan = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	sampledParent             = "00-" + callersTrace + "-" + callersSpan + "-01"
)

func (w *world) under(parent string) context.Context {
	return metadata.AppendToOutgoingContext(w.context(), "traceparent", parent, "tracestate", "shop=1")
}

// page gets a path from the daemon's --metrics.
func (w *world) page(path string) (status int, body string) {
	w.t.Helper()
	w.eventually("the daemon serves", func() bool { return w.Log.FilterMessage("serving").Len() > 0 })
	address := w.Log.FilterMessage("serving").All()[0].ContextMap()["metrics"]
	response := must(http.Get(fmt.Sprint("http://", address, path)))(w.t)
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body))(w.t))
}

// wantMetrics waits until each series, added up over the daemons, has its value.
func wantMetrics(want map[string]float64, worlds ...*world) {
	w := worlds[0]
	w.t.Helper()
	for series, value := range want {
		w.eventually(fmt.Sprint(series, " is ", value), func() bool {
			var sum float64
			for _, w := range worlds {
				_, page := w.page("/metrics")
				for line := range strings.Lines(page) {
					if number, found := strings.CutPrefix(line, series+" "); found {
						sum += must(strconv.ParseFloat(strings.TrimSpace(number), 64))(w.t)
					}
				}
			}
			if sum > value && strings.Contains(series, "_total") {
				w.t.Fatalf("%s is %v, want %v", series, sum, value)
			}
			return sum == value
		})
	}
}

// wantSpans stops the daemons, so that no span is still to come, and returns the spans by name.
func wantSpans(collector *telemetrytest.Collector, outline []string, worlds ...*world) map[string]telemetrytest.Span {
	w := worlds[0]
	w.t.Helper()
	w.eventually("the spans have arrived", func() bool { return len(collector.Spans()) >= len(outline) })
	for _, w := range worlds {
		w.Stop()
	}
	wantEqual(w.t, telemetrytest.Outline(collector.Spans()), slices.Sorted(slices.Values(outline)))
	named := map[string]telemetrytest.Span{}
	for _, s := range collector.Spans() {
		named[s.Name] = s
	}
	return named
}

func wantAttributes(t *testing.T, s telemetrytest.Span, pairs ...string) {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		if got := s.Attributes[pair[0]]; got != pair[1] {
			t.Errorf("in %s, %s is %q, want %q", s.Name, pair[0], got, pair[1])
		}
	}
}

// approvedCall is the outline of a run in which the model makes one call that needs approval.
var approvedCall = []string{
	callersSpan + " > invoke_workflow q",
	"invoke_workflow q > invoke_agent",
	"invoke_agent > chat scripted",
	"invoke_agent > approve t",
	"invoke_agent > execute_tool t",
	"invoke_agent > chat scripted",
}

var approvedCallMetrics = map[string]float64{
	`kedid_runs_ended_total{outcome="succeeded",reason="",tenant="default"}`:                 1,
	`kedid_model_requests_total{model="openai-chat:scripted",outcome="succeeded",reason=""}`: 2,
	`kedid_model_tokens_total{model="openai-chat:scripted",tenant="default",type="input"}`:   2 * modeltest.InputTokens,
	`kedid_tool_calls_total{outcome="succeeded",reason="",tool="t"}`:                         1,
	`kedid_approval_wait_seconds_count{outcome="allowed"}`:                                   1,
	`kedid_runs_active`: 0,
}

func TestAnEphemeralRunIsTracedFromItsCallerToItsTool(t *testing.T) {
	collector := telemetrytest.Collect(t)
	t.Setenv("OTEL_SERVICE_NAME", "agents")
	w := newWorldWith(t, []string{metricsOn}, calls("t", "{}"), done())
	c := w.open(w.under(sampledParent)).start(query(t, using("t"), tool(ask), "ephemeral: true"))
	c.decide(c.approval(), "action: ACTION_ALLOW")
	call := c.tool()
	wantMetrics(map[string]float64{`kedid_runs_active`: 1, `kedid_rpcs_active{method="/kedi.v1.RunService/Run"}`: 1}, w)
	c.reply(call, ok)
	c.gives(`"done"`)

	wantMetrics(approvedCallMetrics, w)
	wantMetrics(map[string]float64{`kedid_rpcs_total{code="OK",method="/kedi.v1.RunService/Run"}`: 1}, w)
	spans := wantSpans(collector, approvedCall, w)
	wantEqual(t, call.TraceContext, map[string]string{"traceparent": "00-" + callersTrace + "-" + spans["execute_tool t"].ID + "-01", "tracestate": "shop=1"})
	wantAttributes(t, spans["chat scripted"], "service.name", "agents", "kedi.run", c.name(), "gen_ai.operation.name", "chat",
		"gen_ai.provider.name", "openai", "gen_ai.request.model", "scripted", "gen_ai.usage.input_tokens", "10", "gen_ai.usage.output_tokens", "5")
	wantAttributes(t, spans["approve t"], "kedi.outcome", "allowed")
	line := w.Log.FilterFieldKey("run").All()[0].ContextMap()
	wantEqual(t, []any{line["run"], line["tenant"], line["caller"], line["trace"]}, []any{c.name(), "default", "anonymous", callersTrace})
}

func TestADurableRunIsOneTraceThoughItParksAndMoves(t *testing.T) {
	collector := telemetrytest.Collect(t)
	all := replicas(t, 3, append([]string{metricsOn}, quick...), calls("t", "{}"), done())
	a, b, c := all[0], all[1], all[2]
	h := c.host(shop)
	name := must(a.runs().StartRun(a.under(sampledParent), &kediv1.StartRunRequest{Start: query(t, using("t"), shared(ask), "")}))(t).Name
	a.reaches(name, kediv1.Run_STATE_PARKED)
	wantMetrics(map[string]float64{`kedid_runs_stored{state="parked"}`: 1, `kedid_approvals_pending`: 1}, c)
	must(b.decide(b.review("").pending().Name, "action: ACTION_ALLOW"))(t)
	call := h.call()
	a.reaches(name, kediv1.Run_STATE_PARKED)
	h.reply(call, ok)
	a.ends(name, `"done"`)

	wantMetrics(approvedCallMetrics, all...)
	spans := wantSpans(collector, approvedCall, all...)
	wantEqual(t, call.TraceContext["traceparent"], "00-"+callersTrace+"-"+spans["execute_tool t"].ID+"-01")
	root := spans["invoke_workflow q"]
	for _, s := range collector.Spans() {
		if s.Trace != callersTrace || s.Start < root.Start || s.End > root.End {
			t.Errorf("%v is not within %v", s, root)
		}
	}
	var ends [][]any
	for _, w := range all {
		for _, entry := range w.Log.FilterMessage("a run has ended").All() {
			line := entry.ContextMap()
			ends = append(ends, []any{line["run"], line["tenant"], line["caller"], line["trace"], line["outcome"], line["input_tokens"]})
		}
	}
	wantEqual(t, ends, [][]any{{name, "default", "anonymous", callersTrace, "succeeded", int64(20)}})
}

func TestARunThatIsCancelledEndsItsSpans(t *testing.T) {
	for mode, grace := range map[string]string{"ephemeral": "1h", "running": "1h", "parked": "20ms"} {
		t.Run(mode, func(t *testing.T) {
			collector := telemetrytest.Collect(t)
			w := newWorldWith(t, []string{metricsOn, "--park-grace=" + grace}, turn{Text: "done"}, calls("t", "{}"))
			c := w.run(query(t, "> use: t\n[first] << Begin.\n[second] << Go on from <first>.\n= <second>", tool(ask), fmt.Sprint("ephemeral: ", mode == "ephemeral")))
			if c.approval(); mode == "parked" {
				w.reaches(c.name(), kediv1.Run_STATE_PARKED)
			}
			c.say("cancel {}", "")
			c.fails(codes.Canceled, "CANCELLED")
			wantMetrics(map[string]float64{`kedid_approval_wait_seconds_count{outcome="withdrawn"}`: 1}, w)
			wantSpans(collector, []string{
				" > invoke_workflow q CANCELLED",
				"invoke_workflow q > invoke_agent",
				"invoke_agent > chat scripted",
				"invoke_workflow q > invoke_agent CANCELLED",
				"invoke_agent > chat scripted",
				"invoke_agent > approve t CANCELLED",
			}, w)
		})
	}
}

func TestATraceThatIsNotRecordedStillReachesTheTool(t *testing.T) {
	const unsampled = "00-" + callersTrace + "-" + callersSpan + "-00"
	reaches := func(w *world, parent string) string {
		c := w.open(w.under(parent)).start(query(t, callT, tool(readOnly), ""))
		call := c.tool()
		c.reply(call, ok)
		c.gives(`"ok"`)
		return call.TraceContext["traceparent"]
	}
	untraced := newWorld(t)
	wantEqual(t, reaches(untraced, sampledParent), sampledParent)
	wantEqual(t, reaches(untraced, "00-nonsense"), "")

	collector := telemetrytest.Collect(t)
	w := newWorld(t)
	if got := reaches(w, unsampled); !strings.Contains(got, callersTrace) || !strings.HasSuffix(got, "-00") {
		t.Errorf("the tool is in the trace %q", got)
	}
	wantSpans(collector, nil, w)
}

func TestTheGoClientCarriesATraceBothWays(t *testing.T) {
	collector := telemetrytest.Collect(t)
	w := newWorld(t)
	where := &client.Tool{Name: "t", Risk: client.ReadOnly, Body: client.Func(func(ctx context.Context, _ struct{}) (string, error) {
		return trace.SpanContextFromContext(ctx).SpanID().String(), nil
	})}
	program := &client.Program{Queries: []client.Query{{Name: "q", Source: callT}}, Env: client.Env{"t": where}}
	ctx := propagation.TraceContext{}.Extract(w.context(), propagation.MapCarrier{"traceparent": sampledParent})
	var span string
	if err := client.New(w.Conn).Run(ctx, program, client.Input{Query: "q"}, &span); err != nil {
		t.Fatal(err)
	}
	spans := wantSpans(collector, []string{callersSpan + " > invoke_workflow q", "invoke_workflow q > execute_tool t"}, w)
	wantEqual(t, span, spans["execute_tool t"].ID)
}

func TestContentIsRecordedOnlyIfAskedFor(t *testing.T) {
	const source = "> use: t\n[reply] << MARK-prompt <what>\n= <reply> <t()>"
	for _, mode := range []string{"ephemeral: true", "ephemeral: false"} {
		for _, record := range []bool{false, true} {
			t.Run(fmt.Sprint(mode, " record: ", record), func(t *testing.T) {
				collector := telemetrytest.Collect(t)
				w := newWorldWith(t, []string{metricsOn, "--log-level=debug", fmt.Sprint("--record-content=", record)},
					calls("t", `{"s": "MARK-call"}`), turn{Text: "MARK-reply"}, turn{Status: http.StatusBadRequest, Text: "MARK-provider"})
				start := query(t, source, `queries { parameters { name: "what" } }
					tools { name: "t" parameters { name: "s" default_value: '""' } approval: POLICY_ASK } defaults { tools: "t" }`,
					mode+` arguments: '{"what": "MARK-argument"}' subject: "SECRET-subject" labels { key: "k" value: "SECRET-label" }`)
				c := w.run(start)
				c.decide(c.approval(), `action: ACTION_ALLOW reason: "SECRET-reason"`)
				c.reply(c.tool(), `value: '"MARK-result"'`)
				c.reply(c.tool(), `error { message: "MARK-error" }`)
				c.fails(codes.Aborted, "TOOL_FAILED", "MARK-error")
				w.run(start).fails(codes.Aborted, "MODEL_FAILED")
				w.run(query(t, "= <MARK_source>", "", mode)).fails(codes.InvalidArgument, "INVALID_PROGRAM", "MARK_source")

				wantMetrics(map[string]float64{`kedid_runs_ended_total{outcome="failed",reason="MODEL_FAILED",tenant="default"}`: 1}, w)
				w.eventually("the second run is exported", func() bool {
					return slices.Contains(telemetrytest.Outline(collector.Spans()), " > invoke_workflow q MODEL_FAILED")
				})
				_, metrics := w.page("/metrics")
				w.Stop()
				var log strings.Builder
				for _, entry := range w.Log.All() {
					fmt.Fprintln(&log, entry.Message, entry.ContextMap())
				}

				for name, text := range map[string]string{"metrics": metrics, "traces": collector.Raw(), "log": log.String()} {
					if !strings.Contains(text, "TOOL_FAILED") {
						t.Errorf("no failure is in the %s", name)
					}
					if strings.Contains(text, "SECRET") || strings.Contains(text, "MARK") != (record && name != "metrics") {
						t.Errorf("the %s: %q", name, text)
					}
				}
				for _, kind := range []string{"prompt", "argument", "call", "result", "reply", "error", "provider"} {
					if record && !strings.Contains(collector.Raw(), "MARK-"+kind) {
						t.Errorf("the %s is not in the traces", kind)
					}
				}
			})
		}
	}
}

// What has been deleted has no other record.
func TestTheLogNamesWhatACallChanges(t *testing.T) {
	w := newWorld(t)
	start := query(t, "= hi", "", `conversation: "conversations/c"`)
	run := w.detach(start)
	w.ends(run, `"hi"`)
	must(w.push("p", start))(t)
	// It is the attempt that is logged.
	_, _ = w.runs().CancelRun(w.context(), &kediv1.CancelRunRequest{Name: run})
	_, _ = w.runs().RetryRun(w.context(), &kediv1.RetryRunRequest{Name: run})
	must(w.runs().DeleteRun(w.context(), &kediv1.DeleteRunRequest{Name: run}))(t)
	_, _ = w.runs().DeleteConversation(w.context(), &kediv1.DeleteConversationRequest{Name: "conversations/c"})
	must(w.programs().DeleteProgram(w.context(), &kediv1.DeleteProgramRequest{Name: "programs/p"}))(t)

	for method, named := range map[string]zap.Field{
		"CancelRun": zap.String("run", run), "RetryRun": zap.String("run", run), "DeleteRun": zap.String("run", run),
		"CreateProgram": zap.String("program", "programs/p"), "DeleteProgram": zap.String("program", "programs/p"),
		"DeleteConversation": zap.String("conversation", "conversations/c"),
	} {
		if lines := w.Log.FilterField(zap.String("grpc.method", method)); lines.FilterField(named).Len() != 1 {
			t.Errorf("the log of %s is %v", method, lines.All())
		}
	}
}

func TestCallsThatRulesDenyAreCounted(t *testing.T) {
	w := newWorldWith(t, []string{metricsOn, fileFlag(t, "rules", `default = "deny"`)})
	for _, mode := range []string{"ephemeral: true", "ephemeral: false"} {
		w.run(query(t, callT, tool(allow), mode)).fails(codes.PermissionDenied, "DENIED")
	}
	wantMetrics(map[string]float64{`kedid_tool_calls_forbidden_total{tenant="default"}`: 2}, w)
}

func TestADaemonThatIsStoppingIsAliveButNotReady(t *testing.T) {
	w := newWorldWith(t, []string{metricsOn})
	probes := func() []int {
		alive, _ := w.page("/healthz")
		ready, _ := w.page("/readyz")
		return []int{alive, ready}
	}
	wantEqual(t, probes(), []int{http.StatusOK, http.StatusOK})
	c := w.run(query(t, callT, tool(readOnly), "ephemeral: true"))
	call := c.tool()
	w.stopping()
	wantEqual(t, probes(), []int{http.StatusOK, http.StatusServiceUnavailable})
	c.reply(call, ok)
	c.gives(`"ok"`)
}
