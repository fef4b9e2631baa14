package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/explain"
	"github.com/kedid/kedid/internal/engine/model"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
)

// Review returns p's warnings, and those of what the models of its calls cannot enforce or will
// refuse. The named model is a run's default. Only schemas that are known without a run are covered.
func (p *Program) Review(ctx context.Context, reviewer model.Reviewer, name string) (diag.List, error) {
	r := &review{Program: p, reviewer: reviewer, model: name, room: 4 * p.config.Limits.ProgramBytes, told: map[string]bool{}}
	for _, query := range slices.Sorted(maps.Keys(p.roots)) {
		explained, err := p.Explain(ctx, query)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		r.root, r.files = p.roots[query], map[string]*reviewedFile{}
		for i := 0; err == nil && i < len(explained.Calls) && r.room > 0; i++ {
			call := explained.Calls[i]
			r.agents(call.Pos, r.output(call), call.Agents)
		}
		if err != nil || r.room <= 0 {
			r.warn(diag.Pos{File: r.root.file.Path}, "", "the program is too large for all its schemas to be checked against the model")
			break
		}
	}
	warnings := slices.Concat(p.Warnings, r.warnings)
	warnings.Sort()
	return warnings, nil
}

type review struct {
	*Program
	reviewer model.Reviewer
	model    string
	// room is the bytes of schemas that may yet be made or reviewed.
	room int

	root     *root
	files    map[string]*reviewedFile
	warnings diag.List
	told     map[string]bool
}

// A reviewedFile has what the top level of a file defines.
type reviewedFile struct {
	*staticTypes
	procedures map[string]*syntax.Procedure
}

func (r *review) file(path string) *reviewedFile {
	if r.files[path] == nil {
		file := cmp.Or(r.sources.parsed[path], r.root.file)
		f := &reviewedFile{newStaticTypes(&root{Query: r.root.Query, file: file}, r.config.Limits), map[string]*syntax.Procedure{}}
		for _, stmt := range file.Body {
			if p, ok := stmt.(*syntax.Procedure); ok {
				f.procedures[p.Name.Name] = p
			}
		}
		r.files[path] = f
	}
	return r.files[path]
}

// schema describes those of the fields whose types are known, or is nil if none is.
func (r *review) schema(fields []types.Field) json.RawMessage {
	fields = slices.DeleteFunc(fields, func(f types.Field) bool { return !f.Type.Native() })
	if len(fields) == 0 || r.room <= 0 {
		return nil
	}
	data, err := types.Schema(types.NewRecord("Answer", fields...))
	if r.room -= len(data); err != nil {
		r.room -= r.config.Limits.ProgramBytes
	}
	return data
}

func (r *review) output(call explain.Call) json.RawMessage {
	var fields []types.Field
	for _, target := range call.Targets {
		fields = append(fields, types.Field{Name: target.Name, Type: r.file(call.Pos.File).resolve(target.Type)})
	}
	return r.schema(fields)
}

func (r *review) agents(pos diag.Pos, output json.RawMessage, agents []explain.Agent) {
	for _, a := range agents {
		r.agents(pos, nil, a.Subagents)
		request := model.Request{Output: output}
		size := 1 + len(output)
		for _, tool := range a.Tools {
			if f := r.file(pos.File); tool.Kind == "procedure" && f.procedures[tool.Name] != nil {
				tool.Parameters = r.schema(f.record(types.NewRecord(tool.Name), f.procedures[tool.Name].Params, true).Fields)
			}
			request.Tools = append(request.Tools, model.Tool{Name: tool.Name, Parameters: tool.Parameters})
			size += 64 + len(tool.Parameters)
		}
		names := append([]string{cmp.Or(a.Model.Text, r.model)}, a.Fallbacks...)
		if a.Model.Uncertain && a.Model.Text != "" {
			names = names[1:]
		}
		for _, request.Model = range names {
			if r.room -= size; r.room <= 0 {
				return
			}
			for _, caveat := range r.reviewer.Review(&request) {
				if caveat.Tool == "" {
					r.warn(pos, pos.Place(), fmt.Sprintf("%.200s %s", request.Model, caveat.Text))
				} else { // Once, at the first call that offers it.
					r.warn(pos, "", fmt.Sprintf("for the tool %.80q, %.200s %s", caveat.Tool, request.Model, caveat.Text))
				}
			}
		}
	}
}

// warn gives a message once within a scope.
func (r *review) warn(pos diag.Pos, scope, message string) {
	if !r.told[scope+message] && !r.warnings.Full() {
		r.told[scope+message] = true
		r.warnings.Add(diag.Diagnostic{Pos: pos, Code: "provider", Message: message, Source: r.sources.line(pos), Warning: true})
	}
}
