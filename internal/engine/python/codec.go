package python

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"reflect"
	"slices"
	"weak"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// A codec knows what Go and one worker have told each other.
type codec struct {
	handles handles
	loans   loans
	types   typeTable
	// hosted are the objects of Go's that the worker has seen, by their ID less one.
	hosted    []value.Value
	hostedIDs map[any]int
}

func newCodec() codec {
	return codec{
		handles:   handles{live: map[int]weak.Pointer[handle]{}},
		loans:     loans{open: map[int]value.Value{}},
		types:     typeTable{ids: map[any]int{}},
		hostedIDs: map[any]int{},
	}
}

func (c *codec) decode(ws []wireValue) ([]value.Value, error) {
	values := make([]value.Value, len(ws))
	for i, w := range ws {
		var ok bool
		if values[i], ok = c.decodeOne(w); !ok {
			return nil, malformed(fmt.Sprintf("an impossible value of the kind %.20q", w.Kind))
		}
	}
	return values, nil
}

func (c *codec) decodeOne(w wireValue) (value.Value, bool) {
	switch w.Kind {
	case "handle":
		return c.handles.get(w), true
	case "loan":
		lent, ok := c.loans.open[w.ID]
		return loan{lent}, ok
	case "builtin":
		t, ok := sharedTypes[w.Text]
		return t, ok
	case "type":
		return at(c.types.known, w.ID-1)
	case "function", "args", "profile", "capability", "opaque":
		return at(c.hosted, w.ID-1)
	default:
		return decodeScalar(w)
	}
}

func at[T any](items []T, i int) (item T, ok bool) {
	if i < 0 || i >= len(items) {
		return item, false
	}
	return items[i], true
}

// An encoder writes the values of one frame. Its first error ends its work.
type encoder struct {
	*codec
	// written spares it from following a type that shares parts along every path.
	written map[*types.Type]wireValue
	depth   int
	// parts counts down how many more values may be written.
	parts int
	err   error
}

// encode returns values, and the definitions of the types that the worker lacks for them.
func (c *codec) encode(values []value.Value, maxBytes int) (args, definitions []wireValue, err error) {
	e := encoder{codec: c, parts: maxBytes}
	args = e.all(values...)
	e.layOutRecords()
	if e.parts < 0 {
		return nil, nil, tooLarge(maxBytes)
	}
	if e.err != nil {
		return nil, nil, e.err
	}
	definitions, c.types.unsent = c.types.unsent, nil
	return args, definitions, nil
}

func tooLarge(maxBytes int) error {
	return fault.Limit("max-value-bytes", maxBytes, "a value is too large")
}

func (e *encoder) all(values ...value.Value) []wireValue {
	if e.depth++; e.depth > value.MaxDepth+1 {
		e.err = cmp.Or(e.err, error(value.TooDeep()))
	}
	defer func() { e.depth-- }()
	if e.parts -= len(values); e.parts < 0 || e.err != nil {
		return nil
	}
	ws := make([]wireValue, len(values))
	for i, v := range values {
		ws[i] = e.one(v)
	}
	return ws
}

func (e *encoder) one(v value.Value) wireValue {
	if w, ok := encodeScalar(v); ok {
		e.parts -= len(w.Text) / 2 // Bytes and ints are longer here than they count for.
		return w
	}
	switch v := v.(type) {
	case int:
		return e.one(big.NewInt(int64(v)))
	case *handle:
		if v.withheld != nil {
			e.deliver(v)
		}
		return wireValue{Kind: "handle", ID: v.id}
	case loan:
		return wireValue{Kind: "loan", ID: e.loans.lend(v.lent)}
	case *types.Type:
		return e.typeValue(v)
	case annotation:
		return e.annotation(v.Type)
	case *value.List:
		return wireValue{Kind: "list", Items: e.all(v.Items...)}
	case *value.Set:
		return wireValue{Kind: value.TypeName(v), Items: e.all(slices.Collect(v.All())...)}
	case *value.Dict:
		return wireValue{Kind: "dict", Items: e.all(appendEntries(nil, v)...)}
	case *value.Record:
		return e.record(v)
	default:
		return e.host(v)
	}
}

func appendEntries(flat []value.Value, d *value.Dict) []value.Value {
	for key, item := range d.All() {
		flat = append(flat, key, item)
	}
	return flat
}

func (e *encoder) record(r *value.Record) wireValue {
	t, ok := r.Class.(*types.Type)
	if !ok {
		return e.host(r)
	}
	flat := []value.Value{annotation{bare(t)}}
	for i, field := range r.Fields {
		if r.Absent == nil || !r.Absent[i] {
			flat = append(flat, t.FieldName(i), field)
		}
	}
	return wireValue{Kind: "record", Items: e.all(appendEntries(flat, r.Extra)...)}
}

// host writes an object that stays in Go.
func (e *encoder) host(v value.Value) wireValue {
	key := v
	if r := reflect.ValueOf(v); r.Kind() == reflect.Map {
		key = r.UnsafePointer()
	} else if !r.Comparable() {
		key = new(byte)
	}
	if e.hostedIDs[key] == 0 {
		e.hosted = append(e.hosted, v)
		e.hostedIDs[key] = len(e.hosted)
	}

	w := wireValue{Kind: "opaque", ID: e.hostedIDs[key], Text: value.TypeName(v)}
	var items []value.Value
	switch v := v.(type) {
	case backend.Function:
		signature := v.Signature()
		w.Kind, w.Text = "function", signature.Name
		items = appendStrings([]value.Value{signature.Doc, signature.Required, shownDefaults(signature)}, signature.Params)
	case backend.Args:
		w.Kind = "args"
		for _, name := range slices.Sorted(maps.Keys(v)) {
			items = append(items, name, v[name])
		}
	case *agent.Profile:
		w.Kind, w.Text = "profile", v.Name
	case *agent.Capability:
		w.Kind, w.Text = "capability", v.Name
	case backend.Declaration:
		w.Kind, w.Text = "capability", v.Name()
	}
	w.Items = e.all(items...)
	return w
}

// shownDefaults returns names and defaults in turn. It leaves out Go's own objects, since a function
// may be its own default.
func shownDefaults(s backend.Signature) *value.List {
	var flat value.List
	for i, v := range s.Defaults {
		if _, isHandle := v.(*handle); i >= s.Required && (isHandle || isScalar(v)) {
			flat.Items = append(flat.Items, s.Params[i], v)
		}
	}
	return &flat
}

func appendStrings(values []value.Value, texts []string) []value.Value {
	for _, text := range texts {
		values = append(values, text)
	}
	return values
}

// allOf returns values if each is a T.
func allOf[T any](values []value.Value) ([]T, bool) {
	typed := make([]T, len(values))
	for i, v := range values {
		var ok bool
		if typed[i], ok = v.(T); !ok {
			return nil, false
		}
	}
	return typed, true
}

// counted takes a number and so many values from the front of values.
func counted(values []value.Value) (taken, rest []value.Value, ok bool) {
	first, _ := at(values, 0)
	count, ok := first.(*big.Int)
	if !ok || !count.IsInt64() || !within(count.Int64(), 0, int64(len(values)-1)) {
		return nil, nil, false
	}
	end := 1 + count.Int64()
	return values[1:end], values[end:], true
}
