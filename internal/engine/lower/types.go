package lower

import (
	"errors"
	"fmt"

	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
)

// A type that has been reported stands as Any, so that one mistake gives one diagnostic.

func (w *lowerer) lowerType(place string, d define.Type) *types.Type {
	if !syntax.IsName(d.Name) || d.Name == "args" {
		w.errorf(place, "%.80q cannot name a type", d.Name)
	}
	var t *types.Type
	switch {
	case d.Schema != nil:
		t = w.schema(place+".json_schema", d.Name, d.Schema)
	case d.Message != "":
		t = w.message(place, d)
	case d.Alias != "":
		t = w.annotation(place+".alias", d.Alias)
	default:
		record := types.NewRecord(d.Name)
		w.unfilled = append(w.unfilled, func() { record.Fields = w.fields(place+".fields", d.Fields) })
		t = record
	}
	return w.refine(place, t, d.Constraints, d.Description)
}

// fillRecords comes after every type has been named, so that records may contain each other.
// Defaults are read last, as they need their types whole.
func (w *lowerer) fillRecords() {
	for i := 0; i < len(w.unfilled); i++ { // Filling a record adds the reading of its defaults.
		w.unfilled[i]()
	}
	w.unfilled = nil
}

func (w *lowerer) fields(place string, definitions []define.Field) []types.Field {
	fields := make([]types.Field, len(definitions))
	seen := make(map[string]bool, len(definitions))
	for i, d := range definitions {
		place, field := fmt.Sprintf("%s[%s]", place, d.Name), &fields[i]
		if seen[d.Name] {
			w.errorf(place, "%q is given twice", d.Name)
		}
		seen[d.Name] = true
		field.Name, field.HasDefault, field.Optional = d.Name, d.Default != nil, d.Optional && d.Default == nil
		field.Type = w.refine(place, w.annotation(place+".type", d.Type), d.Constraints, d.Description)
		if field.HasDefault {
			w.unfilled = append(w.unfilled, func() {
				if w.spent() {
					return
				}
				var err error
				field.Default, err = types.DecodeFor(&w.meter, d.Default, field.Type, types.Strict)
				w.failed(place+".default", err)
			})
		}
	}
	return fields
}

// parameters returns the record that a call's arguments must make.
func (w *lowerer) parameters(place, name string, definitions []define.Field) *types.Type {
	record := types.NewRecord(name, w.fields(place+".parameters", definitions)...)
	record.Closed = true
	w.fillRecords()
	return record
}

func (w *lowerer) refine(place string, t *types.Type, constraints *types.Constraints, description string) *types.Type {
	// Constraints cannot fit a type that is Any only because it was wrong.
	if constraints != nil && (t != types.Any || !w.diagnostics.Failed()) {
		constrained, err := types.Constrain(t, *constraints)
		if w.failed(place+".constraints", err) {
			return types.Any
		}
		t = constrained
	}
	if description != "" {
		t = types.Describe(t, description)
	}
	return t
}

func (w *lowerer) schema(place, name string, schema []byte) *types.Type {
	t, err := types.FromSchema(name, schema, w.limits.Nesting)
	if w.failed(place, err) {
		return types.Any
	}
	return t
}

func (w *lowerer) message(place string, d define.Type) *types.Type {
	t, err := w.messages.Type(d.Descriptors, d.Message)
	if w.failed(place+".message", err) {
		return types.Any
	}
	return t
}

func (w *lowerer) annotation(place, text string) *types.Type {
	if text == "" {
		return types.Str
	}
	expr, diagnostics := syntax.ParseType(place, text, w.limits.Nesting)
	if w.diagnostics.Add(diagnostics...); diagnostics.Failed() {
		return types.Any
	}
	t, err := types.Resolve(expr, resolver{w, place})
	if w.failed(place, err) {
		return types.Any
	}
	return t
}

// A resolver gives the annotations in definitions their names: every defined type, injected or not.
type resolver struct {
	w     *lowerer
	place string
}

// Source gets these two from Python's library, which a definition cannot import.
var libraryTypes = map[string]*types.Type{"Decimal": types.Decimal, "UUID": types.UUID}

var errPython = errors.New("a definition cannot hold Python; give constraints in its constraints field")

func (r resolver) Named(id syntax.Ident) (*types.Type, error) {
	if _, defined := r.w.types.definitions[id.Name]; !defined {
		return libraryTypes[id.Name], nil
	}
	if t, ok := r.w.types.get(r.place, id.Name); ok {
		return t, nil
	}
	return types.Any, nil
}

func (r resolver) Names() []string {
	if r.w.diagnostics.Full() {
		return nil
	}
	return append([]string{"Decimal", "UUID"}, r.w.types.names...)
}

func (resolver) Computed(*syntax.Python) (*types.Type, error) { return nil, errPython }

func (resolver) Annotate(*types.Type, *syntax.Python) (*types.Type, error) { return nil, errPython }

func (resolver) Foreign(name string, _ []*types.Type) (*types.Type, error) {
	return nil, fmt.Errorf("values of the type %s cannot travel as JSON", name)
}
