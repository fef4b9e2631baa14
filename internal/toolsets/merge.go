package toolsets

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/store"
)

// Prefix makes a toolset's ID its name.
const Prefix = "toolsets/"

// Used reports whether p has a tool of a toolset.
func Used(p *kediv1.Program) bool {
	return slices.ContainsFunc(p.GetTools(), func(tool *kediv1.Tool) bool { return tool.Toolset != "" })
}

// Serving is how a tool of a merged program is served.
type Serving struct {
	// Toolset and Schema are IDs.
	Toolset, Schema string
	// Risk is the hosts' own word.
	Risk kediv1.Risk
}

// Served reads a tool of a merged program.
func Served(tool *kediv1.Tool) Serving {
	toolset, rest, _ := strings.Cut(strings.TrimPrefix(tool.Toolset, Prefix), "@")
	schema, risk, _ := strings.Cut(rest, "@")
	return Serving{toolset, schema, kediv1.Risk(kediv1.Risk_value[risk])}
}

// Merge returns p with today's definitions of the tools that it takes from toolsets, and the types
// that those use. The result needs no registration to compile. Mistakes in p are a diag.List.
func (r *Registry) Merge(ctx context.Context, p *kediv1.Program) (*kediv1.Program, error) {
	m := merger{Program: proto.CloneOf(p), types: map[string]*kediv1.Type{}}
	for _, t := range m.Types {
		m.types[t.Name] = t
	}
	wanted := map[string][]*kediv1.Tool{}
	for _, tool := range m.Tools {
		if tool.Toolset != "" {
			wanted[tool.Toolset] = append(wanted[tool.Toolset], tool)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		definitions, err := r.definitions(ctx, strings.TrimPrefix(name, Prefix))
		switch {
		case errors.Is(err, store.ErrNotFound):
			m.errorf(wanted[name][0], "no host has registered %s", name)
			return nil, m.mistakes
		case err != nil:
			return nil, err
		}
		if err := m.merge(wanted[name], definitions); err != nil {
			return nil, err
		}
	}
	if m.mistakes.Failed() {
		return nil, m.mistakes
	}
	return m.Program, nil
}

// definitions returns those of a toolset that are in force, the latest first.
func (r *Registry) definitions(ctx context.Context, toolset string) ([]definition, error) {
	stored, err := r.store.Toolset(ctx, toolset)
	if err != nil {
		return nil, err
	}
	definitions := make([]definition, len(stored.Definitions))
	for i, d := range stored.Definitions {
		m, err := decode(d.Payload)
		if err != nil {
			return nil, err
		}
		definitions[i] = define(m)
	}
	return definitions, nil
}

type merger struct {
	*kediv1.Program
	types    map[string]*kediv1.Type
	mistakes diag.List
}

func (m *merger) errorf(tool *kediv1.Tool, format string, args ...any) {
	m.mistakes.Errorf(diag.Pos{File: fmt.Sprintf("tools[%s].toolset", tool.Name)}, "bad-definition", format, args...)
}

// merge completes the tools of one toolset, each from the latest definition that has it.
func (m *merger) merge(tools []*kediv1.Tool, definitions []definition) error {
	taken := make([][]*kediv1.Tool, len(definitions))
	for _, tool := range tools {
		i := slices.IndexFunc(definitions, func(d definition) bool { return d.tools[tool.Name] != nil })
		if i < 0 {
			if !m.mistakes.Full() {
				known := slices.Sorted(maps.Keys(definitions[0].tools))
				m.errorf(tool, "%s has no tool %.80q%s", tool.Toolset, tool.Name, diag.Suggest(tool.Name, known))
			}
			continue
		}
		if err := complete(tool, definitions[i:]); err != nil {
			return err
		}
		taken[i] = append(taken[i], tool)
	}
	for i, d := range definitions {
		m.addTypes(taken[i], d)
	}
	return nil
}

// complete fills a tool in from the first definition, under the strictest terms of them all.
func complete(tool *kediv1.Tool, definitions []definition) error {
	registered := definitions[0].tools[tool.Name]
	hosts := termsOf(registered)
	for _, d := range definitions[1:] {
		if earlier, ok := d.tools[tool.Name]; ok {
			hosts = hosts.and(termsOf(earlier))
		}
	}
	t := hosts.and(terms{risk: tool.Risk, alwaysAsk: tool.AlwaysAsk, idempotent: true})
	shape, err := definitions[0].shape(registered)
	if err != nil {
		return err
	}
	registered = proto.CloneOf(registered)
	tool.Toolset += "@" + schemaID(shape, t) + "@" + hosts.risk.String()
	tool.Risk, tool.AlwaysAsk, tool.Idempotent = t.risk, t.alwaysAsk, t.idempotent
	tool.Parameters, tool.ParametersSchema, tool.ParametersType = registered.Parameters, registered.ParametersSchema, registered.ParametersType
	tool.Returns = registered.Returns
	tool.Sequential = tool.Sequential || registered.Sequential
	tool.Description = cmp.Or(tool.Description, registered.Description)
	tool.Retries = cmp.Or(tool.Retries, registered.Retries)
	tool.RetryOn = cmp.Or(tool.RetryOn, registered.RetryOn)
	tool.Timeout = cmp.Or(tool.Timeout, registered.Timeout)
	return nil
}

// addTypes adds the types that tools use. The program may share them but never redefine them, so
// if it has a different one under any of their names, they all take other names.
func (m *merger) addTypes(tools []*kediv1.Tool, d definition) {
	types, builtin := d.uses(tools...)
	for _, name := range builtin {
		if m.types[name] != nil {
			m.errorf(tools[0], "the type %q hides a built-in one that the toolset uses", name)
		}
	}
	if slices.ContainsFunc(types, m.clashes) {
		m.rename(tools, types)
	}
	for _, t := range types {
		if m.types[t.Name] == nil {
			t.Inject = new(false)
			m.Types, m.types[t.Name] = append(m.Types, t), t
		}
	}
}

func (m *merger) clashes(t *kediv1.Type) bool {
	other, taken := m.types[t.Name]
	if !taken {
		return false
	}
	t.Inject = other.Inject
	return !proto.Equal(t, other)
}

func (m *merger) rename(tools []*kediv1.Tool, types []*kediv1.Type) {
	names := make(map[string]string, len(types))
	number := 1
	for _, t := range types {
		name := t.Name
		for ok := false; !ok; ok = m.types[t.Name] == nil {
			number++
			t.Name = fmt.Sprintf("%s_%d", name, number)
		}
		names[name] = t.Name
	}
	for _, annotation := range annotations(tools, types) {
		*annotation = token.ReplaceAllStringFunc(*annotation, func(word string) string { return cmp.Or(names[word], word) })
	}
}
