package python

import (
	"cmp"
	"encoding/json"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

type toolDescription struct {
	Name, Description string
	// Risk is nil if none was declared.
	Risk       *approval.Risk
	Retries    uint32
	RetryOn    []string `json:"retry_on"`
	Sequential bool
	Policy     *policyDescription
	// Schema is that of the function's parameters. GivenSchema is a ToolSpec's, and replaces it.
	Schema, GivenSchema jsonObject

	Body                 int
	Parameters, Resolver *int
}

// A jsonObject is nil for null.
type jsonObject json.RawMessage

func (o *jsonObject) UnmarshalJSON(data []byte) error {
	v, err := value.ParseVerbatim(data, value.MaxDepth)
	if _, ok := v.(*value.Dict); ok {
		*o = append((*o)[:0], data...)
	}
	return err
}

// A body is a single attempt at a Python function, with no retries of its own.
type body struct {
	b              *Backend
	fn, parameters value.Value
}

func (t body) Call(in agent.Invocation) (json.RawMessage, error) {
	return t.b.doJSON("run tool", t.fn, t.parameters, string(in.Input), string(in.ID))
}

func (b *Backend) lowerTool(h *handle) (*agent.Tool, error) {
	var d toolDescription
	refs, err := b.describe("tool", h, &d)
	if err != nil {
		return nil, err
	}
	var tool *agent.Tool
	var parameters value.Value
	if fn, ok := refs.get(d.Body).(backend.Function); ok {
		tool, err = restated(fn, &d)
	} else if d.Parameters != nil {
		parameters = refs.get(*d.Parameters)
		tool, err = b.pythonTool(body{b, refs.get(d.Body), parameters}, &d)
	} else {
		err = b.misanswered("tool")
	}
	if err != nil {
		return nil, err
	}

	tool.Policy = cmp.Or(tool.Policy, b.policy(d.Policy, refs))
	if d.Resolver != nil {
		tool.Classify = b.classifier(refs.get(*d.Resolver), parameters, tool.Classify)
	}
	return tool, nil
}

func (b *Backend) pythonTool(code body, d *toolDescription) (*agent.Tool, error) {
	tool := &agent.Tool{
		Name: d.Name, Description: d.Description, Parameters: json.RawMessage(d.Schema), Body: code,
		Retries: int(d.Retries), RetryOn: d.RetryOn, Sequential: d.Sequential,
	}
	if d.Risk != nil {
		tool.Risk = *d.Risk
	}
	given := types.Any
	if d.GivenSchema != nil {
		var err error
		if given, err = types.FromSchema(d.Name, d.GivenSchema, b.Meter.Nesting); err != nil {
			return nil, err
		}
		tool.Parameters = json.RawMessage(d.GivenSchema)
	}
	if tool.Parameters == nil {
		return nil, b.misanswered("tool")
	}

	tool.Validate = func(arguments json.RawMessage) (json.RawMessage, error) {
		v, err := types.Decode(arguments, given, types.Lax, b.Meter.Nesting)
		if err == nil && given != types.Any {
			arguments, err = value.JSON(v, b.Meter.ValueBytes)
		}
		if err != nil {
			return nil, err
		}
		return b.doJSON("validate", code.parameters, string(arguments))
	}
	return tool, nil
}

// restated returns the tool of a procedure or a client, as a ToolSpec or @kedi.tool presents it.
// Its owner's word stands: a program can raise its risk, but neither lower it nor add retries.
func restated(fn backend.Function, d *toolDescription) (*agent.Tool, error) {
	original, err := fn.Tool()
	if err != nil {
		return nil, err
	}
	if d.GivenSchema != nil || d.Retries > 0 {
		return nil, fault.New(fault.Program, "%s is not a Python function, so Python cannot set its schema or retries", original.Name)
	}
	tool, signature := *original, fn.Signature()
	tool.Sequential = tool.Sequential || d.Sequential
	if d.Name != signature.Name {
		tool.Name = d.Name
	}
	tool.Description = cmp.Or(d.Description, tool.Description)
	if signature.Client && (tool.Name != original.Name || tool.Description != original.Description) {
		return nil, fault.New(fault.Program, "%s is a client's tool, so Python cannot change its name or description", original.Name)
	}
	if d.Risk != nil {
		tool.Risk = max(tool.Risk, *d.Risk)
	}
	return &tool, nil
}

type classify = func(arguments json.RawMessage) (approval.Risk, error)

// classifier returns the higher of the risks that a resolver and the tool's earlier one find.
func (b *Backend) classifier(resolver, parameters value.Value, earlier classify) classify {
	return func(arguments json.RawMessage) (risk approval.Risk, err error) {
		name, err := one[string](b, "classify", resolver, parameters, string(arguments))
		if err != nil {
			return risk, err
		}
		if risk.UnmarshalText([]byte(name)) != nil {
			return risk, b.misanswered("classify")
		}
		if earlier == nil {
			return risk, nil
		}
		other, err := earlier(arguments)
		return max(risk, other), err
	}
}
