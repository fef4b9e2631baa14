package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/check"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/interp"
	"github.com/kedid/kedid/internal/engine/lower"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
)

// A Program has been compiled. It never changes, so any number of runs may share it.
type Program struct {
	Warnings diag.List
	// Python is the first place that needs Python, if any does.
	Python *diag.Pos
	// Queries lists the defined queries, and then the entry's top-level procedures.
	Queries []Signature

	config  Config
	sources *sources
	facts   map[*syntax.Python]check.Facts
	// roots holds each defined query by name, and the entry under "".
	roots map[string]*root
	// growth is what lowering has added to the definitions, in bytes.
	growth int
}

// A root is a file at which a run can start.
type root struct {
	*lower.Query
	file *syntax.File
	// python is the first place that needs Python, in the file or what it imports.
	python *diag.Pos
}

// Compile checks a program. Its error is a diag.List of every mistake found, or a *fault.Error.
func (e *Engine) Compile(ctx context.Context, source *define.Program) (*Program, error) {
	if err := withinLimits(source, e.config.Limits); err != nil {
		return nil, err
	}
	p := &Program{config: e.config, sources: newSources(source.Files, e.config.Limits), roots: map[string]*root{}}
	queries, growth, diagnostics := lower.Program(source, e.config.Limits)
	if queries == nil {
		return nil, diagnostics
	}

	var order []*root
	add := func(name string, file *syntax.File) {
		if file != nil && queries[name] != nil && p.roots[name] == nil {
			p.roots[name] = &root{Query: queries[name], file: file}
			order = append(order, p.roots[name])
		}
	}
	if source.Entry != "" {
		add("", p.sources.open(diag.Pos{File: "entry"}, source.Entry))
	}
	for _, query := range source.Queries {
		add(query.Name, p.sources.openQuery(query))
	}
	diagnostics.Add(p.sources.diagnostics...)

	facts, syntaxErrors, pythonErr := p.analyze(ctx)
	diagnostics.Add(syntaxErrors...)
	for _, root := range order {
		if err := cmp.Or(ctx.Err(), p.sources.charge(root.file)); err != nil {
			return nil, err
		}
		result := check.Check(p.unit(root, facts))
		diagnostics.Add(result.Diagnostics...)
		root.python = result.Python
		p.Python = cmp.Or(p.Python, root.python)
	}
	p.Queries = p.signatures(source, &diagnostics)

	for i, d := range diagnostics {
		diagnostics[i].Source = cmp.Or(d.Source, p.sources.line(d.Pos))
	}
	diagnostics.Sort()
	switch {
	case diagnostics.Failed():
		return nil, diagnostics
	case pythonErr != nil && (p.Python != nil || !fault.Has(pythonErr, fault.PythonUnavailable)):
		return nil, p.locate(pythonErr, p.Python)
	}
	p.Warnings, p.facts, p.growth = diagnostics, facts, growth
	return p, nil
}

// analyze has a worker parse the program's Python, if it has any that Go cannot read.
func (p *Program) analyze(ctx context.Context) (map[*syntax.Python]check.Facts, diag.List, error) {
	fragments := p.sources.fragments()
	if !slices.ContainsFunc(fragments, func(code *syntax.Python) bool { return code.Simple == nil }) {
		return nil, nil, nil
	}
	if p.config.Python == nil {
		return nil, nil, noPython()
	}
	return p.config.Python.Analyze(ctx, fragments)
}

func noPython() error {
	return fault.New(fault.PythonUnavailable, "this needs Python, which this daemon does not have")
}

// unit describes a root to the checker.
func (p *Program) unit(root *root, facts map[*syntax.Python]check.Facts) *check.Unit {
	env := map[string]check.Name{}
	if root.Parameters != nil {
		for _, field := range root.Parameters.Fields {
			env[field.Name] = check.Name{Kind: check.Value, Parameter: true, Type: field.Type}
		}
	}
	for name, v := range root.Env {
		switch v := v.(type) {
		case *types.Type:
			env[name] = check.Name{Kind: check.Type, Type: v}
		case *interp.ClientTool:
			env[name] = check.Name{Kind: check.Tool, Type: v.Returns}
		case *agent.Capability:
			env[name] = check.Name{Kind: check.Capability}
		case *agent.Profile:
			env[name] = check.Name{Kind: check.Profile}
		case json.RawMessage:
			env[name] = check.Name{Kind: check.Value, Parameter: true}
		}
	}
	if root.Collision != "" {
		// Such a query compiles, whichever of the two its source means, and fails when it is run.
		env[root.Collision] = check.Name{Kind: check.Value}
	}
	return &check.Unit{
		Root: root.file, Imports: p.sources.imports, Builtin: p.sources.builtins,
		Env: env, Unregistered: root.Unregistered, Facts: facts,
	}
}

// locate completes a failure with a place, if it has none and pos is set, and with its source line.
func (p *Program) locate(err error, pos *diag.Pos) error {
	f := *fault.From(err)
	if f.Pos.File == "" && pos != nil {
		f.Pos = *pos
	}
	f.Source = p.sources.line(f.Pos)
	return &f
}

// Growth returns about how many bytes p holds that the size of its source does not tell of: a short
// type can have a huge schema or default.
func (p *Program) Growth() int {
	growth := p.growth
	for _, signature := range p.Queries {
		growth += len(signature.Parameters) + len(signature.Result)
	}
	return growth
}

// Line returns the line of source at pos, if there is one.
func (p *Program) Line(pos diag.Pos) string { return p.sources.line(pos) }
