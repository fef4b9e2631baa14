package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kedid/kedid/internal/engine/backend/native"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
)

// A Signature says how to call a query.
type Signature struct {
	Name, Description string
	// Parameters and Result are JSON Schemas, or nil where only a run can tell.
	Parameters, Result json.RawMessage
}

func (p *Program) signatures(source *define.Program, diagnostics *diag.List) (all []Signature) {
	// Records are written out in each schema that uses them, so a small program can have huge ones.
	room := p.config.Limits.ProgramBytes
	schema := func(t *types.Type) (json.RawMessage, error) {
		if t == nil || room <= 0 || !t.Native() {
			return nil, nil
		}
		data, err := types.Schema(t)
		if room -= len(data); err != nil {
			room -= p.config.Limits.ProgramBytes / 8
		}
		return data, err
	}
	for _, query := range source.Queries {
		root := p.roots[query.Name]
		if root == nil {
			continue
		}
		parameters, parametersErr := schema(root.Parameters)
		result, resultErr := schema(root.Returns)
		if err := errors.Join(parametersErr, resultErr); err != nil {
			diagnostics.Errorf(diag.Pos{File: fmt.Sprintf("queries[%s]", query.Name)}, "bad-definition", "%s", fault.From(err).Message)
		}
		if root.Collision != "" {
			diagnostics.Warnf(diag.Pos{File: fmt.Sprintf("queries[%s]", query.Name)}, "collision", "%s", collision(root.Collision).Message)
		}
		all = append(all, Signature{query.Name, query.Description, parameters, result})
	}

	entry := p.roots[""]
	if entry == nil || diagnostics.Failed() {
		return all
	}
	static := newStaticTypes(entry, p.config.Limits)
	listed := map[string]bool{}
	var procedures []Signature
	for _, stmt := range slices.Backward(entry.file.Body) { // Of two with one name, the later stands.
		if s, ok := stmt.(*syntax.Procedure); ok && p.roots[s.Name.Name] == nil && !listed[s.Name.Name] {
			listed[s.Name.Name] = true
			parameters, _ := schema(static.record(types.NewRecord(s.Name.Name), s.Params, true))
			result, _ := schema(static.resolve(s.Returns))
			procedures = append(procedures, Signature{s.Name.Name, s.Doc, parameters, result})
		}
	}
	slices.Reverse(procedures)
	return append(all, procedures...)
}

// staticTypes resolves the annotations of a file as far as that can be done without running it.
// What it cannot tell is foreign, and so has no schema.
type staticTypes struct {
	named map[string]*types.Type
	meter *limits.Meter
}

var unknowable = types.NewForeign("unknown", nil)

func newStaticTypes(root *root, l limits.Limits) *staticTypes {
	s := &staticTypes{named: map[string]*types.Type{}, meter: &limits.Meter{Limits: l}}
	for name, v := range root.Env {
		if t, ok := v.(*types.Type); ok {
			s.named[name] = t
		}
	}
	records := map[string]*syntax.Record{}
	for _, stmt := range root.file.Body {
		if record, ok := stmt.(*syntax.Record); ok {
			records[record.Name.Name], s.named[record.Name.Name] = record, types.NewRecord(record.Name.Name)
		}
	}
	for name, record := range records {
		s.record(s.named[name], record.Fields, false)
	}
	return s
}

func (s *staticTypes) record(t *types.Type, fields []*syntax.Field, closed bool) *types.Type {
	t.Closed = closed
	for _, f := range fields {
		field := types.Field{Name: f.Name, Type: s.resolve(f.Type)}
		if f.Default != nil {
			field.Default, field.HasDefault = native.Literal(f.Default.Code, s.meter)
			field.Optional = !field.HasDefault
		}
		t.Fields = append(t.Fields, field)
	}
	return t
}

func (s *staticTypes) resolve(annotation syntax.Type) *types.Type {
	if t, err := types.Resolve(annotation, s); err == nil {
		return t
	}
	return unknowable
}

func (s *staticTypes) Named(id syntax.Ident) (*types.Type, error) { return s.named[id.Name], nil }
func (*staticTypes) Names() []string                              { return nil }
func (*staticTypes) Computed(*syntax.Python) (*types.Type, error) { return unknowable, nil }

func (*staticTypes) Annotate(*types.Type, *syntax.Python) (*types.Type, error) {
	return unknowable, nil
}

func (*staticTypes) Foreign(string, []*types.Type) (*types.Type, error) { return unknowable, nil }
