package builtin

import (
	"encoding/json"
	"errors"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/interp"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
	"github.com/kedid/kedid/internal/engine/workspace"
)

// A function is an operation as a value of one run: a backend.Function, and the body of its own tool.
type function struct {
	*operation
	run  *Run
	tool agent.Tool
}

func (*function) TypeName() string { return "procedure" }

func (f *function) Tool() (*agent.Tool, error) { return &f.tool, nil }

func (f *function) Signature() backend.Signature {
	s := backend.Signature{Name: f.spec.Name, Doc: f.spec.Description}
	for _, field := range f.parameters {
		if s.Params = append(s.Params, field.Name); field.Required() {
			s.Required++
		}
	}
	return s
}

// ParameterType lets a call in text pass a number or a bool as itself.
func (f *function) ParameterType(i int) (*types.Type, error) {
	if i < len(f.parameters) {
		return f.parameters[i].Type, nil
	}
	return nil, nil
}

// Call goes by way of JSON, so that a call from either back end is the same as a model's.
func (f *function) Call(args []value.Value, keywords []string) (value.Value, error) {
	given, err := interp.Match(f.Signature(), args, keywords)
	if err != nil {
		return nil, err
	}
	object := map[string]json.RawMessage{}
	for _, field := range f.parameters {
		v, ok := given[field.Name]
		if !ok {
			v = field.Default
		}
		if object[field.Name], err = f.argument(field, v); err != nil {
			return nil, err
		}
	}
	input, err := agent.Marshal(object)
	if err != nil {
		return nil, err
	}
	result, err := f.perform(input)
	if err != nil {
		return nil, err
	}
	if text, ok := result.(string); ok {
		return text, f.run.Meter.Value(len(text))
	}
	data, err := agent.Marshal(result)
	if err != nil {
		return nil, err
	}
	return f.run.Backend.Decode(data, f.returns, types.Strict)
}

func (f *function) argument(field types.Field, v value.Value) (json.RawMessage, error) {
	checked, err := f.run.Backend.Check(v, field.Type)
	if violations, ok := errors.AsType[types.Violations](err); ok {
		return nil, workspace.Errorf("TypeError", "the argument %s of %s does not meet its type, %v: %v", field.Name, f.spec.Name, field.Type, violations)
	}
	if err != nil {
		return nil, err
	}
	return value.JSON(checked, f.run.Meter.ValueBytes)
}

func (f *function) perform(input json.RawMessage) (any, error) {
	files, a, err := f.prepare(input)
	if err != nil {
		return nil, err
	}
	return f.do(files, a)
}

func (f *function) prepare(input json.RawMessage) (fs files, a arguments, err error) {
	if err := json.Unmarshal(input, &a); err != nil {
		return fs, a, workspace.Errorf("ValueError", "%s was given a number that is too large", f.spec.Name)
	}
	fs.Workspace, err = f.run.workspace()
	fs.meter = f.run.Meter
	return fs, a, err
}

// A body is a function as a model calls it.
type body struct{ *function }

func (b body) Call(call agent.Invocation) (json.RawMessage, error) {
	result, err := b.perform(call.Input)
	// A conflict is a result, so that a model may try again and again without spending its corrections.
	if c, ok := errors.AsType[conflict](err); ok {
		result, err = "Patch rejected; no changes made: "+c.cause.Detail(), nil
	}
	if err != nil {
		return nil, err
	}
	return agent.Marshal(result)
}
