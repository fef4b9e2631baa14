package native

import (
	"math/big"
	"slices"

	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// Eval fails as Python would, so that a program cannot tell which back end it has.
func (n native) Eval(code *syntax.Python, scope backend.Scope) (value.Value, error) {
	if code.Simple == nil {
		return nil, needsPython("this expression")
	}
	return n.eval(code.Simple, scope)
}

func (n native) eval(expr syntax.Simple, scope backend.Scope) (value.Value, error) {
	const node = 16 // bytes that a list or dict spends on an item
	if err := n.meter.Work(node); err != nil {
		return nil, err
	}
	switch e := expr.(type) {
	case *syntax.Constant:
		return e.Value, nil
	case *syntax.Ident:
		return lookUp(e.Name, scope)
	case *syntax.Attribute:
		of, err := n.eval(e.Of, scope)
		if err != nil {
			return nil, err
		}
		return n.Field(of, e.Name)
	case *syntax.Index:
		of, err := n.eval(e.Of, scope)
		if err != nil {
			return nil, err
		}
		return n.index(of, e.Key.Value)
	case *syntax.List:
		list := &value.List{Items: make([]value.Value, len(e.Items))}
		for i, item := range e.Items {
			var err error
			if list.Items[i], err = n.eval(item, scope); err != nil {
				return nil, err
			}
		}
		return list, nil
	case *syntax.Dict:
		return n.dict(e, scope)
	default:
		return nil, needsPython("this expression")
	}
}

func lookUp(name string, scope backend.Scope) (value.Value, error) {
	if v, ok, err := scope.Lookup(name); ok || err != nil {
		return v, err
	}
	if t, ok := types.Builtin(name); ok {
		return t, nil
	}
	return nil, fault.New(fault.Program, "NameError: name '%s' is not defined", name).Raising("NameError")
}

func (n native) dict(e *syntax.Dict, scope backend.Scope) (value.Value, error) {
	dict := new(value.Dict)
	for i := range e.Keys {
		key, err := n.eval(e.Keys[i], scope)
		if err != nil {
			return nil, err
		}
		if !value.Hashable(key) {
			return nil, typeError("unhashable type: %q", value.TypeName(key))
		}
		item, err := n.eval(e.Values[i], scope)
		if err != nil {
			return nil, err
		}
		dict.Set(key, item)
	}
	return dict, nil
}

func (native) Field(of value.Value, name string) (value.Value, error) {
	switch of := of.(type) {
	case backend.Args:
		return of[name], nil
	case *value.Record:
		if field, ok := of.Get(name); ok {
			return field, nil
		}
	}
	return nil, fault.New(fault.Program, "AttributeError: '%s' object has no attribute '%s'", value.TypeName(of), name).Raising("AttributeError")
}

func (n native) index(of, key value.Value) (value.Value, error) {
	switch of := of.(type) {
	case *value.Dict:
		if item, ok := of.Get(key); ok {
			return item, nil
		}
		text, _ := n.JSON(key) // A key is a constant, which has a JSON form.
		return nil, fault.New(fault.Program, "KeyError: %.200s", text).Raising("KeyError", "LookupError")
	case *value.List, string, value.Bytes:
		items, err := n.items(of)
		if err != nil {
			return nil, err
		}
		return itemAt(items, key, value.TypeName(of))
	default:
		return nil, typeError("%q object is not subscriptable", value.TypeName(of))
	}
}

func itemAt(items []value.Value, key value.Value, kind string) (value.Value, error) {
	if flag, ok := key.(bool); ok {
		key = big.NewInt(map[bool]int64{true: 1}[flag])
	}
	position, ok := key.(*big.Int)
	if !ok {
		return nil, typeError("%s indices must be integers, not %s", kind, value.TypeName(key))
	}
	i, length := position.Int64(), int64(len(items))
	if !position.IsInt64() || i < -length || i >= length {
		return nil, fault.New(fault.Program, "IndexError: %s index out of range", kind).Raising("IndexError", "LookupError")
	}
	return items[(i+length)%length], nil
}

// items returns what Python would get by iterating over v.
func (n native) items(v value.Value) (items []value.Value, err error) {
	switch v := v.(type) {
	case *value.List:
		return v.Items, nil
	case *value.Set:
		items = slices.Collect(v.All())
	case *value.Dict:
		for key := range v.All() {
			items = append(items, key)
		}
	case string:
		for _, r := range v {
			items = append(items, string(r))
		}
	case value.Bytes:
		for i := range len(v) {
			items = append(items, big.NewInt(int64(v[i])))
		}
	default:
		return nil, typeError("%q object is not iterable", value.TypeName(v))
	}
	return items, n.meter.Work(8 * len(items))
}

func (n native) Iterate(v value.Value) (backend.Iterator, error) {
	items, err := n.items(v)
	return &iterator{items}, err
}

// An iterator can hold its items, as nothing on this back end changes a container.
type iterator struct{ rest []value.Value }

func (it *iterator) Next() (item value.Value, ok bool, err error) {
	if len(it.rest) == 0 {
		return nil, false, nil
	}
	item, it.rest = it.rest[0], it.rest[1:]
	return item, true, nil
}

func (*iterator) Close() error { return nil }
