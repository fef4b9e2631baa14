// Package lower checks the definitions that a client sent, and turns them into the engine's own
// values. What it makes holds no state of a run, so runs share it.
package lower

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/interp"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/message"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// A Query is what surrounds one root file: the entry, or the source of a defined query.
type Query struct {
	// Parameters is nil for the entry, whose arguments are `args`. Returns is nil if anything goes.
	Parameters, Returns *types.Type
	// Env holds every name that the source is given, but for the arguments: each a *types.Type,
	// *interp.ClientTool, *agent.Capability, *agent.Profile, or a value as json.RawMessage.
	Env map[string]any
	// Unregistered names the tools that the program defines and this query cannot use.
	Unregistered []string
	// Collision names a parameter that has the name of a registered tool, if one has.
	Collision string
	// State has the program's defaults under the query's own Options.
	State   agent.State
	Options define.Options
}

// maxDefinitions bounds each kind of definition, and each env, since every query has a copy of them.
const maxDefinitions = 1024

// bytesPerEntry is about what a query spends on its copy of a name or a hook.
const bytesPerEntry = 32

// Program lowers the definitions of p. It returns a Query for each of p's, and under "" the entry's,
// and about how many bytes those take beyond the size of p.
func Program(p *define.Program, l limits.Limits) (_ map[string]*Query, growth int, _ diag.List) {
	w := &lowerer{program: p, limits: l, meter: limits.Meter{Limits: l}}
	if max(len(p.Types), len(p.Tools), len(p.Capabilities), len(p.Profiles), len(p.Queries), len(p.Env)) > maxDefinitions {
		w.errorf("program", "has more than %d definitions of one kind", maxDefinitions)
		return nil, 0, w.diagnostics
	}
	w.types = newTable(w, "type", "types", p.Types, func(d define.Type) string { return d.Name }, w.lowerType)
	w.tools = newTable(w, "tool", "tools", p.Tools, func(d define.Tool) string { return d.Name }, w.lowerTool)
	w.capabilities = newTable(w, "capability", "capabilities", p.Capabilities, func(d define.Capability) string { return d.Name }, w.lowerCapability)
	w.profiles = newTable(w, "profile", "profiles", p.Profiles, func(d define.Profile) string { return d.Name }, w.lowerProfile)
	queries := newTable(w, "query", "queries", p.Queries, func(d define.Query) string { return d.Name }, w.lowerQuery)

	w.types.lowerAll()
	w.fillRecords()
	w.tools.lowerAll()
	w.capabilities.lowerAll()
	w.profiles.lowerAll()

	w.defaults = w.patch("defaults", p.Defaults, true)
	w.registered = w.register("defaults.tools", p.Defaults.Tools)
	w.env = w.bindings("env", p.Env)
	queries.lowerAll()
	queries.lowered[""] = w.surround(define.Query{}, "defaults")
	growth = w.meter.Bytes()
	for _, q := range queries.lowered {
		growth += bytesPerEntry * (len(q.Env) + len(q.Unregistered) + len(p.Defaults.Hooks))
	}
	return queries.lowered, growth, w.diagnostics
}

type lowerer struct {
	program     *define.Program
	limits      limits.Limits
	diagnostics diag.List
	// meter allows the work of one run to all that can outgrow its definition: defaults, the schemas
	// of tools, and the trials of capabilities and profiles.
	meter limits.Meter

	types        *table[define.Type, *types.Type]
	tools        *table[define.Tool, *interp.ClientTool]
	capabilities *table[define.Capability, *agent.Capability]
	profiles     *table[define.Profile, *agent.Profile]
	messages     message.Catalog
	// unfilled holds the records that have been named and still lack their fields.
	unfilled []func()

	// The layers that all queries share.
	defaults        func(*agent.State) error
	registered, env map[string]any
}

// errorf reports a mistake at a place such as "tools[refund].parameters[amount]".
func (w *lowerer) errorf(place, format string, args ...any) {
	w.diagnostics.Errorf(diag.Pos{File: place}, "bad-definition", format, args...)
}

// failed reports err, if there is one.
func (w *lowerer) failed(place string, err error) bool {
	if err != nil {
		w.errorf(place, "%s", fault.From(err).Message)
	}
	return err != nil
}

// spent reports whether the meter has refused the program, for which one diagnostic will do.
func (w *lowerer) spent() bool { return w.meter.Work(0) != nil }

func (w *lowerer) lowerQuery(place string, d define.Query) *Query {
	q := w.surround(d, place)
	q.Parameters = w.parameters(place, d.Name, d.Parameters)
	if d.Returns != "" {
		q.Returns = w.annotation(place+".returns", d.Returns)
	}
	for _, parameter := range d.Parameters {
		if !syntax.IsName(parameter.Name) || parameter.Name == "args" {
			w.errorf(place+".parameters", "%.80q cannot name a parameter", parameter.Name)
		}
		if slices.Contains(w.program.Defaults.Tools, parameter.Name) || slices.Contains(d.Options.Tools, parameter.Name) {
			q.Collision = parameter.Name
		}
	}
	return q
}

// surround layers the environment and the configuration of a query, each later layer winning.
func (w *lowerer) surround(d define.Query, place string) *Query {
	q := &Query{Env: maps.Clone(w.registered), Options: d.Options}
	maps.Copy(q.Env, w.register(place+".options.tools", d.Options.Tools))
	for _, t := range w.program.Types {
		if lowered, ok := w.types.lowered[t.Name]; ok && !t.Hidden {
			q.Env[t.Name] = lowered
		}
	}
	maps.Copy(q.Env, w.env)
	maps.Copy(q.Env, w.bindings(place+".env", d.Env))
	for _, tool := range w.program.Tools {
		if _, ok := q.Env[tool.Name]; !ok {
			q.Unregistered = append(q.Unregistered, tool.Name)
		}
	}
	if !w.failed("defaults", w.defaults(&q.State)) {
		w.failed(place+".options", w.patch(place+".options", d.Options, true)(&q.State))
	}
	return q
}

func (w *lowerer) register(place string, names []string) map[string]any {
	tools := make(map[string]any, len(names))
	for _, name := range names {
		if _, twice := tools[name]; twice {
			w.errorf(place, "the tool %q is registered twice", name)
		}
		if tool, ok := w.tools.get(place, name); ok {
			tools[name] = tool
		}
	}
	return tools
}

func (w *lowerer) bindings(place string, env map[string]define.Binding) map[string]any {
	bound := make(map[string]any, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		place, binding := fmt.Sprintf("%s[%s]", place, name), env[name]
		var v any
		ok := false
		switch {
		case !syntax.IsName(name) || name == "args":
			w.errorf(place, "%.80q cannot be a name in source", name)
		case binding.Type != "":
			v, ok = w.annotation(place, binding.Type), true
		case binding.Tool != "":
			v, ok = w.tools.get(place, binding.Tool)
		case binding.Capability != "":
			v, ok = w.capabilities.get(place, binding.Capability)
		case binding.Profile != "":
			v, ok = w.profiles.get(place, binding.Profile)
		default:
			v, ok = binding.Value, w.isJSON(place, binding.Value)
		}
		if ok {
			bound[name] = v
		}
	}
	return bound
}

func (w *lowerer) isJSON(place string, data json.RawMessage) bool {
	_, err := value.Parse(data, w.limits.Nesting)
	return !w.failed(place, err)
}
