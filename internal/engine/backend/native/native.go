// Package native is the back end for programs that need no Python. Their values are those of
// package value, and their backticks hold only what syntax.Simple can.
package native

import (
	"encoding/json"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// New returns a back end that counts its work on meter.
func New(meter *limits.Meter) backend.Backend { return native{meter} }

type native struct{ meter *limits.Meter }

func typeError(format string, args ...any) error {
	return fault.New(fault.Program, "TypeError: "+format, args...).Raising("TypeError")
}

// needsPython is for what the compiler should have sent to the other back end.
func needsPython(what string) error { return fault.New(fault.Unsupported, "%s needs Python", what) }

func (native) Prelude(_, _ string) (value.Value, bool, error) { return nil, false, nil }

func (native) Call(fn value.Value, _ []value.Value) (value.Value, error) {
	return nil, typeError("%q object is not callable", value.TypeName(fn))
}

func (native) Adopt(v value.Value) (value.Value, error) { return v, nil }

func (n native) Copy(v value.Value) (value.Value, error) {
	if err := n.weigh(v, types.Any, true); err != nil {
		return nil, err
	}
	return value.Copy(v), nil
}

func (native) Type(v value.Value) (*types.Type, error) {
	if v == nil {
		return types.None, nil
	}
	t, _ := v.(*types.Type)
	return t, nil
}

func (native) Foreign(name string, _ []*types.Type) (*types.Type, error) {
	return nil, needsPython("the type " + name)
}

func (native) Annotate(t *types.Type, metadata value.Value) (*types.Type, error) {
	if description, ok := metadata.(string); ok {
		return types.Describe(t, description), nil
	}
	return nil, needsPython("this metadata")
}

func (n native) Check(v value.Value, t *types.Type) (value.Value, error) {
	if err := n.weigh(v, t, false); err != nil {
		return nil, err
	}
	return types.Check(v, t)
}

// weigh charges the run for going through v, so that a loop cannot do that without end. Unless
// whole is set, it goes only as deep as a check against t would.
func (n native) weigh(v value.Value, t *types.Type, whole bool) error {
	if t == types.Str || t.Kind == types.KindAny && !whole {
		return nil
	}
	const word = 8
	depth := levels(t)
	for layer := []value.Value{v}; len(layer) > 0 && (whole || depth >= 0); depth-- {
		var next []value.Value
		for _, v := range layer {
			before := len(next)
			if whole || depth > 0 {
				next = appendParts(next, v, whole)
			}
			text, _ := v.(string)
			if err := n.meter.Work(len(text)/word + word*(len(next)-before)); err != nil {
				return err
			}
		}
		layer = next
	}
	return nil
}

// levels counts the containers that t nests.
func levels(t *types.Type) (deepest int) {
	if t.Elem != nil {
		return 1 + levels(t.Elem)
	}
	for _, member := range t.Members {
		deepest = max(deepest, levels(member))
	}
	return deepest
}

func appendParts(parts []value.Value, v value.Value, records bool) []value.Value {
	switch v := v.(type) {
	case *value.List:
		return append(parts, v.Items...)
	case *value.Set:
		for item := range v.All() {
			parts = append(parts, item)
		}
	case *value.Dict:
		for key, item := range v.All() {
			parts = append(parts, key, item)
		}
	case *value.Record:
		if records {
			return append(parts, v.Fields...)
		}
	}
	return parts
}

func (n native) Decode(data json.RawMessage, t *types.Type, mode types.Mode) (value.Value, error) {
	return types.DecodeFor(n.meter, data, t, mode)
}

func (native) Schema(t *types.Type) (json.RawMessage, error) { return types.Schema(t) }

func (n native) Text(v value.Value) (string, error) { return value.Text(v, n.meter.ValueBytes) }
func (n native) Str(v value.Value) (string, error)  { return value.Str(v, n.meter.ValueBytes) }

func (n native) JSON(v value.Value) (json.RawMessage, error) {
	return value.JSON(v, n.meter.ValueBytes)
}

func (n native) Part(v value.Value) (backend.Parted, error) {
	data, err := n.JSON(v)
	return backend.Parted{Around: []string{string(data)}}, err
}

func (native) Usable(value.Value) (*agent.Tool, *agent.Capability, error) { return nil, nil, nil }

func (native) Policy(value.Value) (approval.Policy, error) {
	return approval.Policy{}, needsPython("an approval handler")
}

func (native) Hooks(effect.HookPoint, value.Value) ([]agent.Callable, error) {
	return nil, needsPython("a hook")
}

func (native) Processor(value.Value, bool) (agent.Callable, error) {
	return nil, needsPython("a history processor")
}

func (native) Returned(effect.ID, value.Value) error { return nil }

func (native) Exception(value.Value) (string, error) { return "", nil }

func (native) Close() error { return nil }
