package python

import (
	"context"
	"encoding/json"
	"time"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/task"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// A Backend is a backend.Backend whose values live in a worker.
type Backend struct {
	Run
	codec
	ctx    context.Context //nolint:containedctx // A Backend lasts for one run, and the methods of its interface take no context.
	engine *Engine
	worker conn

	greeting      *greeting // nil once it has been sent
	operations    int
	nesting       task.Local[int]
	printed       int
	withheldBytes int
	broken        error
	// waited is how long the worker has taken since the run's clock came to read clock.
	waited time.Duration
	clock  time.Time

	// fragments are those that the worker has compiled, and files holds their files.
	fragments map[*syntax.Python]*fragment
	files     map[string]bool
	preludes  map[string]bool

	tools        map[*handle]*agent.Tool
	capabilities map[*handle]*agent.Capability
}

var _ backend.Backend = (*Backend)(nil)

// A conn is a *worker.Worker.
type conn interface {
	Send(frame []byte) error
	Receive(ctx context.Context) ([]byte, error)
	Root() string
	Close() error
}

func newBackend(ctx context.Context, e *Engine, w conn, run Run) *Backend {
	return &Backend{
		Run: run, codec: newCodec(), ctx: ctx, engine: e, worker: w,
		fragments: map[*syntax.Python]*fragment{}, files: map[string]bool{}, preludes: map[string]bool{},
		tools: map[*handle]*agent.Tool{}, capabilities: map[*handle]*agent.Capability{},
	}
}

// Root returns the folder in which Python finds the program's files.
func (b *Backend) Root() string { return b.worker.Root() }

// Close ends the worker.
func (b *Backend) Close() error { return b.worker.Close() }

// Call calls a Python object.
func (b *Backend) Call(fn value.Value, args []value.Value) (value.Value, error) {
	return one[value.Value](b, "call", append([]value.Value{fn}, args...)...)
}

// Iterate starts on the items of v.
func (b *Backend) Iterate(v value.Value) (backend.Iterator, error) {
	items, err := one[value.Value](b, "iterate", v)
	if err != nil {
		return nil, err
	}
	return iterator{b, items}, nil
}

type iterator struct {
	b     *Backend
	items value.Value
}

func (it iterator) Next() (item value.Value, ok bool, err error) {
	results, err := it.b.do("next", it.items)
	item, ok = at(results, 0)
	return item, ok, err
}

func (it iterator) Close() error {
	_, err := it.b.do("close", it.items)
	return err
}

// Field returns an attribute of record.
func (b *Backend) Field(record value.Value, name string) (value.Value, error) {
	if field, ok := b.handles.withheldField(record, name); ok {
		return field, nil
	}
	return one[value.Value](b, "field", record, name)
}

// Adopt makes a Python object of a container or record, and leaves any other value as it is.
func (b *Backend) Adopt(v value.Value) (value.Value, error) {
	if !value.IsContainer(v) {
		return v, nil
	}
	return one[value.Value](b, "adopt", v)
}

// Copy returns a deep copy.
func (b *Backend) Copy(v value.Value) (value.Value, error) {
	if isScalar(v) {
		return v, nil
	}
	return one[value.Value](b, "copy", v)
}

// Text returns the form in which v is inserted into text.
func (b *Backend) Text(v value.Value) (string, error) {
	if isScalar(v) {
		return value.Text(v, b.Meter.ValueBytes)
	}
	return one[string](b, "text", v)
}

// Str returns Python's str(v).
func (b *Backend) Str(v value.Value) (string, error) {
	if isScalar(v) {
		return value.Str(v, b.Meter.ValueBytes)
	}
	return one[string](b, "str", v)
}

// JSON returns v as compact JSON.
func (b *Backend) JSON(v value.Value) (json.RawMessage, error) {
	if isScalar(v) {
		return value.JSON(v, b.Meter.ValueBytes)
	}
	if whole := withheld(v); whole != nil {
		// This fails on a part that has a handle of its own.
		if data, err := value.JSON(whole, b.Meter.ValueBytes); err == nil {
			return data, b.Meter.Value(len(data))
		}
	}
	return b.doJSON("json", v)
}

// Type returns the type that v is, or nil.
func (b *Backend) Type(v value.Value) (*types.Type, error) {
	switch v := v.(type) {
	case nil:
		return types.None, nil
	case *types.Type:
		return v, nil
	case *handle:
		if v.typ == nil {
			result, err := one[value.Value](b, "type", v)
			name, isType := result.(string)
			if !isType {
				return nil, err
			}
			v.typ = types.NewForeign(fault.Clip(name, maxName), v)
		}
		return v.typ, nil
	default:
		return nil, nil //nolint:nilnil // It is no error for a value not to be a type.
	}
}

// Foreign returns a built-in type that only Python has.
func (b *Backend) Foreign(name string, args []*types.Type) (*types.Type, error) {
	return b.makeType("foreign", append([]value.Value{name}, annotations(args)...)...)
}

// Annotate returns Annotated[t, metadata].
func (b *Backend) Annotate(t *types.Type, metadata value.Value) (*types.Type, error) {
	if text, ok := metadata.(string); ok {
		return types.Describe(t, text), nil
	}
	return b.makeType("annotate", annotation{t}, metadata)
}

func (b *Backend) makeType(op string, args ...value.Value) (*types.Type, error) {
	v, err := one[value.Value](b, op, args...)
	if err != nil {
		return nil, err
	}
	t, err := b.Type(v)
	if t == nil && err == nil {
		return nil, b.misanswered(op)
	}
	return t, err
}

// Check holds v strictly to t.
func (b *Backend) Check(v value.Value, t *types.Type) (value.Value, error) {
	switch {
	case t.Kind == types.KindAny:
		return b.Adopt(v)
	case isScalar(v) && t.Native():
		return types.Check(v, t)
	case isWithheldAs(v, t):
		return v, nil
	}
	checked, err := one[value.Value](b, "check", v, annotation{t})
	if err == nil && t.Kind != types.KindForeign && isScalar(checked) && t.Native() {
		return types.Check(checked, t) // The worker has turned, say, an enum member into its str.
	}
	return checked, err
}

// Decode reads JSON as a value of t.
func (b *Backend) Decode(data json.RawMessage, t *types.Type, mode types.Mode) (value.Value, error) {
	if !t.Native() {
		// The worker is not trusted to judge the parts that Go can, such as a client's types.
		if _, err := types.DecodeFor(b.Meter, data, types.NativePart(t), mode); err != nil {
			return nil, err
		}
		return one[value.Value](b, "decode", string(data), annotation{t}, mode == types.Strict)
	}
	before := b.Meter.Bytes()
	v, err := types.DecodeFor(b.Meter, data, t, mode)
	if err != nil {
		return nil, err
	}
	if defaults := b.Meter.Bytes() - before; value.IsContainer(v) && b.mayWithhold(len(data)+defaults) {
		return b.handles.withhold(v), nil
	}
	return b.Adopt(v)
}

// Schema returns the JSON Schema of t.
func (b *Backend) Schema(t *types.Type) (json.RawMessage, error) {
	if t.Native() {
		return types.Schema(t)
	}
	schema, err := b.doJSON("schema", annotation{t})
	if err == nil && schema[0] != '{' {
		return nil, b.misanswered("schema")
	}
	return schema, err
}
