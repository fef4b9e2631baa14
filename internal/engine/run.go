package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/agent/mcp"
	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/backend/native"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/interp"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/python"
	"github.com/kedid/kedid/internal/engine/task"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// Input is all that a run depends on, besides its program and the completions of its effects.
type Input struct {
	// Query is a defined query or a top-level procedure of the entry. If empty, the entry runs.
	Query string
	// Tests runs the entry's test suites instead. The result is then a Report.
	Tests bool
	// Arguments is a JSON object, or nil. The entry reads it as `args`.
	Arguments json.RawMessage

	// Model and Approval lie above the program's defaults, and below a query's options and the source.
	Model    string
	Approval *approval.Policy
	Ceilings []approval.Ceiling

	// Conversation, if set, turns history on and begins it. The run adds its own turns.
	Conversation *Conversation

	// Limits and Parallel, unless zero, take the place of the Engine's, so that a run which is
	// replayed keeps those that it began with.
	Limits   limits.Limits
	Parallel int

	// Start and Seed are the run's clock and its randomness.
	Start time.Time
	Seed  uint64
}

// A Conversation is carried from run to run, whatever their models and tools.
type Conversation = agent.Stored

// A Turn is one successful call of a Conversation.
type Turn = agent.Turn

// A run is a Program being run once.
type run struct {
	*Program
	*interp.Interpreter
	root  *root
	input Input
}

// Run runs p and returns its result as JSON. Its error is a *fault.Error.
func (p *Program) Run(ctx context.Context, host effect.Host, input Input) (result json.RawMessage, err error) {
	root, err := p.rootOf(input.Query)
	if err == nil {
		result, err = p.newRun(ctx, host, root, &input).play(ctx)
	}
	if err != nil {
		return nil, p.locate(err, nil)
	}
	return result, nil
}

func (p *Program) newRun(ctx context.Context, host effect.Host, root *root, input *Input) *run {
	if len(input.Arguments) == 0 {
		input.Arguments = json.RawMessage("{}")
	}
	bounds := cmp.Or(input.Limits, p.config.Limits)
	tasks := task.New(ctx, host, input.Start, bounds.Tasks)
	runtime := &agent.Runtime{
		Tasks:    tasks,
		Meter:    &limits.Meter{Limits: bounds, Clock: tasks.Now},
		Rand:     rand.New(rand.NewPCG(input.Seed, 0)), //nolint:gosec // For jitter, which replay must repeat.
		Ceilings: input.Ceilings,
		Model:    cmp.Or(root.Options.Model, input.Model, root.State.Model),
		Parallel: cmp.Or(input.Parallel, p.config.Parallel),
		Stored:   input.Conversation,
	}
	runtime.Connect = func(server effect.Server) ([]*agent.Tool, func(), error) { return mcp.Connect(runtime, server) }
	r := &run{Program: p, root: root, input: *input, Interpreter: &interp.Interpreter{Runtime: runtime, Imports: p.sources.imports}}
	// The state names no model, so that a procedure takes its caller's before the default.
	r.State = root.State
	r.State.Model, r.State.Policy = "", cmp.Or(root.Options.Approval, input.Approval, root.State.Policy)
	r.State.History.Enabled = r.State.History.Enabled || input.Conversation != nil
	return r
}

func (r *run) play(ctx context.Context) (result json.RawMessage, err error) {
	env, err := r.environment()
	if err != nil {
		return nil, err
	}
	modules := r.modules()
	defer modules.Close()
	r.Builtin = modules.Exports
	if r.Backend, err = r.startBackend(ctx, modules); err != nil {
		return nil, r.locate(err, r.root.python)
	}
	defer r.Backend.Close() // The outcome of the run stands, however its worker ends.
	if b, ok := r.Backend.(*python.Backend); ok && r.config.Dir == "" {
		r.Folder = b.Root()
	}
	r.provide(r.skills())

	err = r.Tasks.Run(func() (err error) {
		result, err = r.main(env)
		return err
	})
	return result, err
}

func (p *Program) rootOf(query string) (*root, error) {
	if root, ok := p.roots[query]; ok {
		return root, nil
	}
	names := make([]string, len(p.Queries))
	for i, signature := range p.Queries {
		names[i] = signature.Name
	}
	switch {
	case slices.Contains(names, query):
		return p.roots[""], nil
	case query != "":
		return nil, fault.New(fault.UnknownQuery, "unknown query %.80q%s", query, diag.Suggest(query, names))
	default:
		return nil, fault.New(fault.UnknownQuery, "the program has no entry, so name one of its queries: %.500s", strings.Join(names, ", "))
	}
}

func collision(name string) *fault.Error {
	return fault.New(fault.Program, "the parameter %q has the name of a registered tool; rename one of them", name).Raising("KediExecutionError")
}

// environment checks the arguments, before anything is started for the run, and returns the names
// that its root file is given. Its values are still Go's.
func (r *run) environment() (map[string]value.Value, error) {
	if r.root.Collision != "" {
		return nil, collision(r.root.Collision)
	}
	if err := r.Meter.Value(len(r.input.Arguments)); err != nil {
		return nil, err
	}
	parameters := cmp.Or(r.root.Parameters, anyArguments)
	arguments, err := types.DecodeFor(r.Meter, r.input.Arguments, parameters, types.Lax)
	if violations, ok := errors.AsType[types.Violations](err); ok {
		return nil, fault.New(fault.InvalidArguments, "the arguments are not valid: %v", violations)
	}
	if err != nil {
		return nil, err
	}

	env := make(map[string]value.Value, len(r.root.Env))
	r.Args = backend.Args{}
	switch arguments := arguments.(type) {
	case *value.Record:
		for i, field := range parameters.Fields {
			env[field.Name] = arguments.Fields[i]
		}
	case *value.Dict:
		for key, v := range arguments.All() {
			name := strings.ReplaceAll(key.(string), "-", "_")
			if _, repeated := r.Args[name]; !repeated {
				r.Args[name] = v
			}
		}
	}
	for name, v := range r.root.Env {
		if data, ok := v.(json.RawMessage); ok {
			if v, err = value.Parse(data, r.Meter.Nesting); err != nil {
				return nil, err
			}
		}
		env[name] = v
	}
	return env, nil
}

var anyArguments = types.NewDict(types.Str, types.Any)

func (r *run) startBackend(ctx context.Context, media python.MediaFiles) (backend.Backend, error) {
	switch {
	case r.root.python == nil && !r.config.ForcePython && !r.input.Tests:
		return native.New(r.Meter), nil
	case r.config.Python == nil:
		return nil, noPython()
	default:
		return r.config.Python.Start(ctx, python.Run{
			Tasks: r.Tasks, Meter: r.Meter, Files: r.sources.files, Dir: r.config.Dir, Seed: r.input.Seed, Media: media,
		})
	}
}

// main is the first task of the run.
func (r *run) main(env map[string]value.Value) (json.RawMessage, error) {
	if err := cmp.Or(r.adopt(env), r.adopt(r.Args)); err != nil {
		return nil, err
	}
	if r.input.Tests {
		return r.test(env)
	}
	_, defined := r.roots[r.input.Query]
	selection := interp.Everything
	if !defined {
		selection = interp.Declarations
	}
	module, err := r.Interpreter.Run(r.root.file, env, selection)
	if err != nil {
		return nil, err
	}
	if !defined {
		if module.Result, err = module.Call(r.input.Query, r.input.Arguments); err != nil {
			return nil, err
		}
	}
	result, err := r.encode(module.Result)
	if err != nil {
		return nil, r.locate(err, &module.End)
	}
	return result, nil
}

// adopt hands the containers among values to the back end, in an order that replay can repeat.
func (r *run) adopt(values map[string]value.Value) (err error) {
	var names []string
	for name, v := range values {
		if value.IsContainer(v) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		if values[name], err = r.Backend.Adopt(values[name]); err != nil {
			return err
		}
	}
	return nil
}

// encode writes the result as JSON. Go checks that against the query's type, whatever made it.
func (r *run) encode(result value.Value) (json.RawMessage, error) {
	data, err := r.Backend.JSON(result)
	if err != nil || r.root.Returns == nil {
		return data, err
	}
	checked, err := types.DecodeFor(r.Meter, data, r.root.Returns, types.Strict)
	if violations, ok := errors.AsType[types.Violations](err); ok {
		return nil, fault.New(fault.InvalidValue, "the result does not meet the query's type, %v: %v", r.root.Returns, violations)
	}
	if err != nil {
		return nil, err
	}
	return value.JSON(checked, r.Meter.ValueBytes)
}
