package lower

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/interp"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// interrupts are the classes that stop a process rather than report an error. They are never retried.
var interrupts = []string{"BaseException", "KeyboardInterrupt", "SystemExit", "GeneratorExit", "CancelledError"}

func (w *lowerer) lowerTool(place string, d define.Tool) *interp.ClientTool {
	client := &interp.ClientTool{Parameters: w.parameters(place, d.Name, d.Parameters), Returns: types.Any}
	if d.Schema != nil {
		client.Parameters = w.schemaParameters(place, d)
	}
	if d.ParametersType != "" {
		client.Parameters = w.recordParameters(place+".parameters_type", d)
	}
	if d.Returns != "" {
		client.Returns = w.annotation(place+".returns", d.Returns)
	}
	if d.Retries < 0 {
		w.errorf(place+".retries", "must not be negative")
	}
	for _, class := range d.RetryOn {
		if slices.Contains(interrupts, class) {
			w.errorf(place+".retry_on", "%s is not an Exception, and is never retried", class)
		}
	}
	source := approval.Source{Remote: true, Toolset: d.Toolset, Declared: cmp.Or(d.HostsRisk, new(d.Risk))}
	client.Tool = &agent.Tool{
		Name: d.Name, Description: d.Description, Parameters: w.toolSchema(place+".parameters", client.Parameters),
		Validate: agent.Validator(client.Parameters, w.limits),
		Body:     &clientTool{name: d.Name, source: source, schema: d.SchemaID, timeout: d.Timeout, returns: client.Returns},
		Source:   source,
		Risk:     d.Risk, Policy: d.Approval, AlwaysAsk: d.AlwaysAsk,
		Retries: d.Retries, RetryOn: d.RetryOn, Idempotent: d.Idempotent, Sequential: d.Sequential,
	}
	return client
}

// toolSchema counts what it writes, since each tool's schema has its own copy of every record in it.
// A program that has been refused needs none.
func (w *lowerer) toolSchema(place string, parameters *types.Type) json.RawMessage {
	if w.diagnostics.Failed() {
		return nil
	}
	schema, err := types.Schema(parameters)
	w.failed(place, cmp.Or(err, w.meter.Work(len(schema))))
	return schema
}

// schemaParameters refuses unknown arguments, unless the schema says what they may be.
func (w *lowerer) schemaParameters(place string, d define.Tool) *types.Type {
	place += ".parameters_schema"
	t := w.schema(place, d.Name, d.Schema)
	switch {
	case t.Kind == types.KindRecord:
		t.Closed = t.Extra == nil
		return t
	case t.Kind == types.KindDict:
		record := types.NewRecord(d.Name)
		record.Extra = t.Elem
		return record
	case t != types.Any || !w.diagnostics.Failed():
		w.errorf(place, "the arguments of a tool are an object, not %v", t)
	}
	return types.NewRecord(d.Name)
}

// recordParameters takes the fields of a record, and refuses unknown arguments unless it keeps them.
func (w *lowerer) recordParameters(place string, d define.Tool) *types.Type {
	t := w.annotation(place, d.ParametersType)
	if t.Kind != types.KindRecord {
		if t != types.Any || !w.diagnostics.Failed() {
			w.errorf(place, "the arguments of a tool are a record, not %v", t)
		}
		return types.NewRecord(d.Name)
	}
	record := types.NewRecord(d.Name, t.Fields...)
	record.Closed, record.Extra, record.Rule = t.Extra == nil, t.Extra, t.Rule
	return types.Describe(record, t.Description)
}

// A clientTool is the body of a tool that the client hosts.
type clientTool struct {
	name, schema string
	source       approval.Source
	timeout      time.Duration
	returns      *types.Type
}

func (t *clientTool) Call(call agent.Invocation) (json.RawMessage, error) {
	done, err := call.Runtime.Tasks.Do(&effect.ToolCall{
		ID: call.ID, Attempt: call.Attempt, Tool: t.name, Arguments: call.Input, Risk: call.Risk, Timeout: t.timeout,
		Toolset: t.source.Toolset, Declared: t.source.Declared, Schema: t.schema, Approver: call.Approver,
	})
	if failure, ok := errors.AsType[*fault.Error](err); ok && failure.Reason == fault.ToolFailed {
		return nil, t.raised(*failure)
	}
	if err != nil {
		return nil, err
	}
	meter := call.Runtime.Meter
	result, err := types.DecodeFor(meter, done.Result, t.returns, types.Strict)
	if f, ok := errors.AsType[*fault.Error](err); ok && f.Limit == "max-run-bytes" {
		return nil, err // That is the run's own doing, and no fault of this result.
	}
	if err != nil {
		return nil, fault.New(fault.InvalidResult, "the result of the tool %q does not meet its type, %v: %v", t.name, t.returns, err)
	}
	if t.returns == types.Any {
		return done.Result, nil // As it is, so that no number loses a digit.
	}
	return value.JSON(result, meter.ValueBytes)
}

// raised completes a client's error with the ancestors that Python would give its classes, so that
// a client in another language need name only the nearest.
func (*clientTool) raised(f fault.Error) error {
	if len(f.Classes) == 0 {
		return &f
	}
	f.Message = f.Classes[0] + ": " + f.Detail()
	classes := slices.Clone(f.Classes)
	for _, class := range f.Classes {
		classes = append(classes, fault.Ancestry(class)...)
	}
	if !slices.ContainsFunc(interrupts[1:], func(class string) bool { return f.Matches(class) }) {
		classes = append(classes, "Exception")
	}
	f.Classes = nil
	for _, class := range classes {
		if !f.Matches(class) {
			f.Classes = append(f.Classes, class)
		}
	}
	return &f
}

// A clientHook is a hook that the client hosts.
type clientHook struct {
	name    string
	timeout time.Duration
}

func (h clientHook) Call(call agent.Invocation) (json.RawMessage, error) {
	done, err := call.Runtime.Tasks.Do(&effect.HookCall{Hook: h.name, Event: call.Input, Timeout: h.timeout})
	if errors.Is(err, effect.ErrTimeout) {
		return nil, fault.New(fault.NoAnswer, "the hook %q did not answer in time", h.name)
	}
	return done.Result, err
}

func clientHooks(definitions []define.Hook, enforced bool) (hooks []agent.Hook) {
	for _, d := range definitions {
		handler := clientHook{name: cmp.Or(d.Name, string(d.Point)), timeout: d.Timeout}
		hooks = append(hooks, agent.Hook{Point: d.Point, Handler: handler, Enforced: enforced, Client: true})
	}
	return hooks
}
