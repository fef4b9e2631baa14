package client

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// A definition is a Program as the daemon takes it, and the functions that stay behind.
// A Program always gives the same message, so that the daemon finds it in its cache.
type definition struct {
	program *kediv1.Program
	stored  string
	bodies  map[string]Body
	hooks   map[string]hook

	seen map[any]bool
	errs []error
}

func define(p *Program) (*definition, error) {
	d := &definition{
		program: &kediv1.Program{Entry: p.Entry, Files: map[string]*kediv1.File{}},
		stored:  qualify("programs/", p.Stored),
		bodies:  map[string]Body{},
		hooks:   map[string]hook{},
		seen:    map[any]bool{},
	}
	for name, data := range p.Files {
		d.program.Files[name] = &kediv1.File{Content: &kediv1.File_Data{Data: data}}
	}
	each(p.Types, d.typ)
	d.program.Defaults = d.options(p.Defaults)
	d.program.Env = d.env(p.Env)
	d.program.Queries = each(p.Queries, d.query)
	return d, errors.Join(d.errs...)
}

func each[From, To any](from []From, convert func(From) To) []To {
	to := make([]To, len(from))
	for i, v := range from {
		to[i] = convert(v)
	}
	return to
}

func (d *definition) failf(format string, args ...any) {
	d.errs = append(d.errs, fmt.Errorf(format, args...))
}

// first reports whether a definition is met for the first time.
func (d *definition) first(pointer any) bool {
	seen := d.seen[pointer]
	d.seen[pointer] = true
	return !seen
}

func (d *definition) json(what string, v any) string {
	text, err := encode(v)
	if err != nil {
		d.failf("%s: %w", what, err)
	}
	return text
}

func (d *definition) query(q Query) *kediv1.Query {
	query := &kediv1.Query{
		Name:        q.Name,
		Description: q.Description,
		Body:        &kediv1.Query_Source{Source: q.Source},
		Parameters:  each(q.Parameters, d.parameter),
		Returns:     q.Returns,
		Options:     d.options(q.Options),
		Env:         d.env(q.Env),
	}
	if q.File != "" {
		query.Body = &kediv1.Query_File{File: q.File}
		if q.Source != "" {
			d.failf("query %s has both a Source and a File", q.Name)
		}
	}
	return query
}

func (d *definition) parameter(p Parameter) *kediv1.Field {
	field := &kediv1.Field{Name: p.Name, Description: p.Description, Type: p.Type, Constraints: p.Constraints}
	if p.Default != nil {
		field.DefaultValue = d.json("the default of "+p.Name, p.Default)
	}
	return field
}

func (d *definition) options(o Options) *kediv1.Options {
	options := &kediv1.Options{
		Model:        o.Model,
		Adapter:      o.Adapter,
		Effort:       o.Effort,
		Instructions: o.Instructions,
		Requires:     o.Requires,
		Tools:        each(o.Tools, d.tool),
		McpServers:   o.MCPServers,
		Approval:     o.Approval,
		Hooks:        d.hookList(o.Hooks),
		Skills:       o.Skills,
		Artifacts:    o.Artifacts,
	}
	if o.Settings != nil {
		options.Settings = d.json("settings", o.Settings)
	}
	return options
}

func (d *definition) env(env Env) map[string]*kediv1.Binding {
	bindings := make(map[string]*kediv1.Binding, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		binding := &kediv1.Binding{}
		switch v := env[name].(type) {
		case *Type:
			binding.Target = &kediv1.Binding_Type{Type: d.typ(v)}
		case *Tool:
			binding.Target = &kediv1.Binding_Tool{Tool: d.tool(v)}
		case *Capability:
			binding.Target = &kediv1.Binding_Capability{Capability: d.capability(v)}
		case *Profile:
			binding.Target = &kediv1.Binding_Profile{Profile: d.profile(v)}
		case Type, Tool, Capability, Profile:
			d.failf("env %s: a %T must be given by pointer", name, v)
		default:
			binding.Target = &kediv1.Binding_Value{Value: d.json("env "+name, v)}
		}
		bindings[name] = binding
	}
	return bindings
}

// typ adds a definition to the program, once, and returns its name. So do the next three.
func (d *definition) typ(t *Type) string {
	if d.first(t) {
		message, err := messageType(t.Message)
		d.errs = append(d.errs, t.err, err)
		d.program.Types = append(d.program.Types, &kediv1.Type{
			Name: t.Name, Description: t.Description, JsonSchema: string(t.Schema), Message: message, Inject: new(!t.Hidden),
		})
	}
	return t.Name
}

func (d *definition) tool(t *Tool) string {
	if !d.first(t) {
		return t.Name
	}
	switch {
	case t.Toolset != "" && t.Body.bind != nil:
		d.failf("tool %s has both a Body and a Toolset", t.Name)
	case t.Toolset == "" && t.Body.bind == nil:
		d.failf("tool %s has no Body", t.Name)
	case t.Body.err != nil:
		d.failf("tool %s: %w", t.Name, t.Body.err)
	}
	tool := &kediv1.Tool{
		Name:             t.Name,
		Description:      t.Description,
		ParametersSchema: t.Body.schema,
		Returns:          t.Returns,
		Risk:             kediv1.Risk(t.Risk),
		Approval:         t.Approval,
		AlwaysAsk:        t.AlwaysAsk,
		Retries:          int32(t.Retries),
		Timeout:          duration(t.Timeout),
		Idempotent:       t.Idempotent,
		Sequential:       t.Sequential,
		Toolset:          qualify("toolsets/", t.Toolset),
	}
	if t.Body.message != nil {
		tool.ParametersType = d.typ(&Type{Name: t.Name + "_parameters", Message: t.Body.message, Hidden: true})
	}
	if t.RetryOn != nil {
		tool.RetryOn = &kediv1.RetryOn{Classes: t.RetryOn}
	}
	d.program.Tools = append(d.program.Tools, tool)
	if t.Toolset == "" {
		d.bodies[t.Name] = t.Body
	}
	return t.Name
}

func (d *definition) capability(c *Capability) string {
	if d.first(c) {
		capability := &kediv1.Capability{
			Name:         c.Name,
			Identity:     c.Identity,
			Description:  c.Description,
			Instructions: c.Instructions,
			Tools:        each(c.Tools, d.tool),
			McpServers:   c.MCPServers,
			Capabilities: each(c.Capabilities, d.capability),
			Subagents:    each(c.Subagents, d.profile),
			Approval:     c.Approval,
			Hooks:        d.hookList(c.Hooks),
			Requires:     c.Requires,
			Defer:        c.Defer,
		}
		d.program.Capabilities = append(d.program.Capabilities, capability)
	}
	return c.Name
}

func (d *definition) profile(p *Profile) string {
	if d.first(p) {
		profile := &kediv1.Profile{
			Name:         p.Name,
			Description:  p.Description,
			Options:      d.options(p.Options),
			Capabilities: each(p.Capabilities, d.capability),
			Subagents:    each(p.Subagents, d.profile),
			MaxAgents:    int32(p.MaxAgents),
			Workflow:     p.Workflow,
			Output:       p.Output,
		}
		d.program.Profiles = append(d.program.Profiles, profile)
	}
	return p.Name
}

func (d *definition) hookList(h Hooks) []*kediv1.Hook {
	var list []*kediv1.Hook
	add := func(point kediv1.HookPoint, f hook) {
		if f != nil {
			name := fmt.Sprintf("%s_%d", strings.ToLower(strings.TrimPrefix(point.String(), "HOOK_POINT_")), len(d.hooks)+1)
			d.hooks[name] = f
			list = append(list, &kediv1.Hook{Name: name, Point: point, Timeout: duration(h.Timeout)})
		}
	}
	add(kediv1.HookPoint_HOOK_POINT_USER_PROMPT_SUBMIT, h.UserPromptSubmit)
	add(kediv1.HookPoint_HOOK_POINT_PRE_TOOL_USE, h.PreToolUse)
	add(kediv1.HookPoint_HOOK_POINT_POST_TOOL_USE, observing(h.PostToolUse))
	add(kediv1.HookPoint_HOOK_POINT_POST_TOOL_USE_FAILURE, observing(h.PostToolUseFailure))
	add(kediv1.HookPoint_HOOK_POINT_POST_TOOL_RESULT_FAILURE, observing(h.PostToolResultFailure))
	return list
}

// duration omits zero, which leaves the daemon's default.
func duration(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}
