package telemetry

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/model"
)

// About is what is known of a run from its start.
type About struct {
	ID, Tenant string
	// Program, Query and Conversation may be empty.
	Program, Query, Conversation string
	Arguments                    json.RawMessage
	Start                        time.Time
	Trace                        Trace
}

// A Run records one run. Its methods are safe for concurrent use, but for Call and CancelCalls. A nil Run records nothing.
type Run struct {
	config *Config
	about  About
	// own is the run's span, and traced says whether this replica exports that and its children.
	own    trace.SpanContext
	traced bool
	// calls holds those that are under way.
	calls map[effect.ID]openCall
}

type openCall struct {
	effect.CallStatus
	start time.Time
}

// Traced reports whether the run's spans are exported.
func (r *Run) Traced() bool { return r != nil && r.traced }

// CancelCalls ends the calls that are under way.
func (r *Run) CancelCalls() (reports []Report) {
	for _, call := range r.calls {
		call.State = effect.CallCancelled
		reports = append(reports, r.Call(call.CallStatus, time.Now()))
	}
	return reports
}

// Call notes that a call began or ended at the given time.
func (r *Run) Call(status effect.CallStatus, at time.Time) Report {
	if !r.Traced() {
		return nil
	}
	if status.State == effect.CallStarted {
		if r.calls == nil {
			r.calls = map[effect.ID]openCall{}
		}
		r.calls[status.Call] = openCall{status, at}
		return nil
	}
	s := r.span(semconv.GenAIOperationNameInvokeAgent, status.Agent, status.Parent, r.calls[status.Call].start, status.Pos)
	delete(r.calls, status.Call)
	s.self = r.callSpan(status.Call)
	s.addName(semconv.GenAIAgentNameKey, status.Agent)
	switch status.State {
	case effect.CallFailed:
		s.failure = "CALL_FAILED"
	case effect.CallCancelled:
		s.failure = string(fault.Cancelled)
	}
	return func() { r.config.Tracer.export(s) }
}

// Forbidden notes a call that the operator's rules have denied.
func (r *Run) Forbidden() Report {
	if r == nil || r.config.Metrics == nil {
		return nil
	}
	m := r.config.Metrics
	return m.forbidden.WithLabelValues(m.tenants.label(r.about.Tenant)).Inc
}

// Model records a request to a model, which has just ended. It is never replayed, and so needs no Report.
func (r *Run) Model(e effect.Effect, request *effect.Generate, start time.Time, reply *model.Reply, used model.Usage, err error) {
	if r == nil {
		return
	}
	provider, name := r.config.Identify(request.Request.Model)
	if Reason(err) == string(fault.UnknownModel) {
		provider, name = "", ""
	}
	r.config.Metrics.modelRequest(r.about.Tenant, provider, name, time.Since(start), used, err)
	if !r.traced {
		return
	}
	s := r.span(semconv.GenAIOperationNameChat, name, e.Call, start, e.Pos)
	s.kind = trace.SpanKindClient
	s.addName(semconv.GenAIProviderNameKey, providerName(provider))
	s.addName(semconv.GenAIRequestModelKey, name)
	s.add(attemptKey.Int(request.Attempt))
	s.add(tokens(used)...)
	if r.fail(&s, err); r.config.RecordContent {
		s.add(exchange(request.Request, reply)...)
	}
	r.config.Tracer.export(s)
}

// ToolTrace returns the trace in which a tool's host is to go on, or nil if there is none.
func (r *Run) ToolTrace(call *effect.ToolCall) map[string]string {
	switch {
	case r == nil:
		return nil
	case r.traced:
		return carry(r.toolSpan(call))
	default:
		return carry(parse(cmp.Or(r.about.Trace.Own, r.about.Trace.Parent), r.about.Trace.State))
	}
}

// Effect notes that a tool call, a hook or an approval has ended. It ignores other effects.
func (r *Run) Effect(e effect.Effect, start time.Time, c effect.Completion) Report {
	if r == nil {
		return nil
	}
	var (
		s     span
		err   = c.Err // A closure that held c would move it to the heap, also for a nil Run.
		count = func() {}
	)
	// An answer may have waited for a replica to wake the run.
	took := max(cmp.Or(c.Time, time.Now()).Sub(start), 0)
	switch request := e.Request.(type) {
	case *effect.ToolCall:
		count = func() { r.config.Metrics.toolCall(request.Tool, took, err) }
		if r.traced {
			s = r.toolCall(e, request, start, c)
		}
	case *effect.Approval:
		outcome := approvalOutcome(c)
		count = func() { r.config.Metrics.approval(outcome, took) }
		if r.traced {
			s = r.ownSpan("approve", request.Request.Tool, e.Call, start, e.Pos)
			s.addName(semconv.GenAIToolNameKey, request.Request.Tool)
			s.add(outcomeKey.String(outcome))
		}
	case *effect.HookCall:
		if r.traced {
			s = r.ownSpan("hook", request.Hook, e.Call, start, e.Pos)
		}
	default:
		return nil
	}
	return func() {
		if count(); r.traced {
			s.end = start.Add(took)
			r.fail(&s, err)
			r.config.Tracer.export(s)
		}
	}
}

func (r *Run) toolCall(e effect.Effect, call *effect.ToolCall, start time.Time, c effect.Completion) span {
	s := r.span(semconv.GenAIOperationNameExecuteTool, call.Tool, e.Call, start, e.Pos)
	s.self = r.toolSpan(call)
	s.addName(semconv.GenAIToolNameKey, call.Tool)
	s.addName(toolsetKey, call.Toolset)
	s.add(semconv.GenAIToolCallID(string(call.ID)), semconv.GenAIToolType("function"), attemptKey.Int(call.Attempt), riskKey.String(call.Risk.String()))
	if r.config.RecordContent {
		s.add(content(semconv.GenAIToolCallArgumentsKey, call.Arguments), content(semconv.GenAIToolCallResultKey, c.Result))
	}
	return s
}

// ErrExpired is, for Effect, an approval that no one has answered in time.
var ErrExpired = errors.New("expired")

func approvalOutcome(c effect.Completion) string {
	switch {
	case errors.Is(c.Err, ErrExpired):
		return "expired"
	case c.Err != nil:
		return "withdrawn"
	case !c.Decision.Allow:
		return "denied"
	case c.Decision.Edit != nil:
		return "edited"
	default:
		return "allowed"
	}
}

// End records the end of the run: with err, or else with value.
func (r *Run) End(value json.RawMessage, used model.Usage, err error) {
	if r == nil {
		return
	}
	r.config.Metrics.runEnded(r.about.Tenant, time.Since(r.about.Start), err)
	if !r.traced {
		return
	}
	a := r.about
	name := strings.Trim(a.Program+"."+a.Query, ".")
	s := r.span(semconv.GenAIOperationNameInvokeWorkflow, name, "", a.Start, diag.Pos{})
	s.self, s.parent, s.kind = r.own, parse(a.Trace.Parent, a.Trace.State), trace.SpanKindServer
	s.addName(semconv.GenAIWorkflowNameKey, name)
	s.add(runInputKey.Int64(used.Input), runOutputKey.Int64(used.Output))
	if r.fail(&s, err); r.config.RecordContent {
		s.add(content(argumentsKey, a.Arguments), content(resultKey, value))
	}
	r.config.Tracer.export(s)
}

// span begins a span of the GenAI conventions, that ends now.
func (r *Run) span(operation attribute.KeyValue, subject string, call effect.ID, start time.Time, at diag.Pos) span {
	s := r.ownSpan(operation.Value.AsString(), subject, call, start, at)
	s.add(operation)
	s.addName(semconv.GenAIConversationIDKey, r.about.Conversation)
	return s
}

// ownSpan is span for an operation that the conventions do not have.
func (r *Run) ownSpan(operation, subject string, call effect.ID, start time.Time, at diag.Pos) span {
	s := span{
		name: strings.TrimSpace(operation + " " + clip(subject, maxNameBytes)), parent: r.callSpan(call), start: start, end: time.Now(),
		attributes: append(make([]attribute.KeyValue, 0, 16), runKey.String("runs/"+r.about.ID), tenantKey.String(r.about.Tenant)),
	}
	if at.Line > 0 {
		s.addName(semconv.CodeFilePathKey, at.File)
		s.add(semconv.CodeLineNumber(at.Line))
	}
	return s
}

func (r *Run) fail(s *span, err error) {
	if s.failure = Reason(err); err != nil && r.config.RecordContent {
		s.detail = clip(err.Error(), maxContentBytes)
	}
}

// callSpan returns the span of a call, or for none, the run's.
func (r *Run) callSpan(call effect.ID) trace.SpanContext {
	if call == "" {
		return r.own
	}
	return r.derive("call " + string(call))
}

func (r *Run) toolSpan(call *effect.ToolCall) trace.SpanContext {
	return r.derive("tool " + string(call.ID) + " " + strconv.Itoa(call.Attempt))
}

// derive gives a place in the run the same span on every replica.
func (r *Run) derive(place string) trace.SpanContext {
	sum := sha256.Sum256([]byte(r.about.ID + " " + place))
	return r.own.WithSpanID(trace.SpanID(sum[:8])).WithRemote(false)
}

// Reason returns the kind of a failure, which is one of a fixed set. It is empty for nil.
func Reason(err error) string {
	if err == nil {
		return ""
	}
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return string(failure.Reason)
	}
	if failure, ok := errors.AsType[*fault.Error](err); ok {
		return string(failure.Reason)
	}
	switch _, mistakes := errors.AsType[diag.List](err); {
	case mistakes:
		return "INVALID_PROGRAM"
	case errors.Is(err, context.Canceled):
		return string(fault.Cancelled)
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, effect.ErrTimeout), errors.Is(err, ErrExpired):
		return string(fault.DeadlineExceeded)
	default:
		return string(fault.Program)
	}
}

// Outcome names how a run, or other work, that returned err has ended.
func Outcome(err error) string {
	switch Reason(err) {
	case "":
		return "succeeded"
	case string(fault.Cancelled):
		return "cancelled"
	default:
		return "failed"
	}
}
