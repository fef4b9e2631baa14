package engine

import (
	"context"
	"time"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/explain"
	"github.com/kedid/kedid/internal/engine/interp"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/task"
)

// Explain tells what the model calls of a run may do. The query is as in an Input.
// It runs nothing, and its error is a *fault.Error.
func (p *Program) Explain(ctx context.Context, query string) (explanation *explain.Explanation, err error) {
	root, err := p.rootOf(query)
	if err != nil {
		return nil, err
	}
	// The runtime has a run's own providers of tools, but no host, no values and none of the user's files.
	runtime := &agent.Runtime{Tasks: task.New(ctx, nil, time.Time{}, 1), Meter: &limits.Meter{Limits: p.config.Limits}}
	r := &run{Program: p, root: root, Interpreter: &interp.Interpreter{Runtime: runtime}}
	r.provide(r.sentSkills())

	unit := &explain.Unit{Root: root.file, Query: root.Query, Imports: p.sources.imports, Facts: p.facts, Python: root.python != nil}
	if _, defined := p.roots[query]; !defined {
		unit.Procedure = query
	}
	err = runtime.Tasks.Run(func() (err error) {
		explanation, err = explain.Explain(unit, runtime)
		return err
	})
	return explanation, err
}
