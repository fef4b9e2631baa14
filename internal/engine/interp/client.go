package interp

import (
	"encoding/json"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// A ClientTool is a tool that the client hosts, with the types that let program code call it.
type ClientTool struct {
	Tool                *agent.Tool
	Parameters, Returns *types.Type
}

// A clientFunction is a ClientTool as a backend.Function of one run.
type clientFunction struct {
	in     *Interpreter
	client *ClientTool
}

func (*clientFunction) TypeName() string { return "tool" }

func (f *clientFunction) Tool() (*agent.Tool, error) { return f.client.Tool, nil }

func (f *clientFunction) Signature() backend.Signature {
	s := backend.Signature{Name: f.client.Tool.Name, Doc: f.client.Tool.Description, Client: true}
	for i, field := range f.client.Parameters.Fields {
		s.Params = append(s.Params, field.Name)
		if field.Required() && i == s.Required {
			s.Required++
		}
	}
	return s
}

func (f *clientFunction) ParameterType(i int) (*types.Type, error) {
	if fields := f.client.Parameters.Fields; i < len(fields) {
		return fields[i].Type, nil
	}
	return nil, nil
}

func (f *clientFunction) Call(args []value.Value, keywords []string) (value.Value, error) {
	if err := f.in.Meter.Work(64 * len(f.client.Parameters.Fields)); err != nil {
		return nil, err
	}
	given, err := Match(f.Signature(), args, keywords)
	if err != nil {
		return nil, err
	}
	object := make(map[string]json.RawMessage, len(given))
	for _, field := range f.client.Parameters.Fields {
		if v, ok := given[field.Name]; ok {
			if object[field.Name], err = f.in.Backend.JSON(v); err != nil {
				return nil, err
			}
		}
	}
	arguments, err := json.Marshal(object)
	if err == nil {
		err = f.in.Meter.Value(len(arguments))
	}
	if err != nil {
		return nil, err
	}
	result, err := f.in.CallDirectly(f.client.Tool, arguments)
	if err == nil {
		err = f.in.Meter.Value(len(result))
	}
	if err != nil {
		return nil, err
	}
	return f.in.Backend.Decode(result, f.client.Returns, types.Strict)
}
