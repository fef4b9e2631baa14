package interp

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/kedid/kedid/internal/approval"
	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/value"
)

// configure applies a directive to the state of b. It is direct unless a profile holds it.
func (b *block) configure(stmt syntax.Stmt, direct bool) error {
	switch s := stmt.(type) {
	case *syntax.Instructions:
		text, err := b.render(s.Text)
		b.state.SetInstructions(text)
		return err
	case *syntax.Use:
		return b.use(s)
	case *syntax.Output:
		t, err := b.resolve(s.Type)
		b.state.Output = t
		return err
	case *syntax.Directive:
		return b.directive(s, direct)
	default:
		return fault.New(fault.Unsupported, "this statement is not supported")
	}
}

func (b *block) directive(d *syntax.Directive, direct bool) (err error) {
	state := &b.state
	switch d.Name {
	case "model":
		state.Model, err = b.word(d.Value)
	case "fallback":
		state.Fallbacks, err = b.words(d.Value)
	case "effort":
		return apply(state.SetEffort)(b.word(d.Value))
	case "adapter":
		return apply(state.SetAdapter)(b.word(d.Value))
	case "requires":
		return apply(func(names []string) error { return state.Require(names...) })(b.words(d.Value))
	case "approval":
		state.Policy, err = b.policy(d.Value)
	case "mcp":
		return apply(state.AddServer)(b.server(d))
	case "subagent":
		return apply(state.AddChild)(b.child(d.Value))
	case "settings":
		return b.settings(d)
	case "budget":
		return b.budget(d)
	case "hooks":
		return b.hooks(d, direct)
	case "history":
		return b.history(d)
	case "skills", "codemode", "artifacts", "workflow", "max_agents":
		lone := map[string]string{"workflow": "mode", "max_agents": "limit"}[d.Name]
		var options agent.Options
		options, err = b.options(d, cmp.Or(lone, "enabled"))
		state.SetOptions(d.Name, options)
	default:
		err = fault.New(fault.Unsupported, `"> %s:" is not supported`, d.Name)
	}
	return err
}

// apply passes an evaluated setting to set, unless evaluating it failed.
func apply[T any](set func(T) error) func(T, error) error {
	return func(v T, err error) error {
		if err != nil {
			return err
		}
		return set(v)
	}
}

func (b *block) policy(s *syntax.Setting) (*approval.Policy, error) {
	var policy approval.Policy
	if s.Python == nil {
		return &policy, policy.Verdict.UnmarshalText([]byte(s.Plain))
	}
	v, err := b.eval(s.Python)
	if err == nil {
		policy, err = b.Backend.Policy(v)
	}
	return &policy, err
}

func (b *block) server(d *syntax.Directive) (server effect.Server, err error) {
	for _, entry := range d.Entries {
		text := map[string]*string{
			"name": &server.Name, "transport": &server.Transport, "command": &server.Command, "cwd": &server.Dir, "url": &server.URL,
		}[entry.Key.Name]
		if text != nil {
			*text, err = b.word(entry.Value)
		} else {
			err = b.strings(entry, map[string]any{"args": &server.Args, "env": &server.Env, "headers": &server.Headers}[entry.Key.Name])
		}
		if err != nil {
			return server, b.place(err, entry.Value.Pos)
		}
	}
	return server.Normalized()
}

// strings evaluates a key that is a list or a dict of strings.
func (b *block) strings(entry *syntax.Entry, into any) error {
	data, err := b.json(entry.Value)
	if err == nil && (json.Unmarshal(data, into) != nil || holdsNull(data)) {
		err = mistake("TypeError", "%s may hold only strings", entry.Key.Name)
	}
	return err
}

// holdsNull reports whether a list or a dict holds None, which Unmarshal takes for an empty string.
func holdsNull(data json.RawMessage) bool {
	isNull := func(v gjson.Result) bool { return v.Type == gjson.Null }
	return string(data) != "null" && slices.ContainsFunc(gjson.GetBytes(data, "@values").Array(), isNull)
}

func (b *block) child(name *syntax.Setting) (*agent.Profile, error) {
	v, err := b.lookUp(syntax.Ident{Pos: name.Pos, Name: name.Plain})
	if declaration := b.scope.find(declared(name.Plain)); declaration != nil {
		v = declaration.value
	}
	profile, ok := v.(*agent.Profile)
	if !ok && err == nil {
		err = mistake("TypeError", "a subagent is a profile, and %s is not one", name.Plain)
	}
	return profile, err
}

func (b *block) settings(d *syntax.Directive) error {
	options, err := b.options(d, "")
	for _, key := range slices.Sorted(maps.Keys(options)) {
		err = cmp.Or(err, b.state.Set(key, options[key]))
	}
	return err
}

func (b *block) budget(d *syntax.Directive) error {
	budget := new(agent.Budget)
	for _, entry := range d.Entries {
		limit, err := b.count(entry)
		if err != nil {
			return err
		}
		if entry.Key.Name == "request_limit" {
			budget.Requests = &limit
		} else {
			budget.Attempts = &limit
		}
	}
	b.state.AddBudget(budget)
	return nil
}

func (b *block) hooks(d *syntax.Directive, enforced bool) error {
	if d.Value != nil {
		enabled, err := b.toggle(d.Value)
		b.state.EnableHooks(enabled)
		return err
	}
	for _, entry := range d.Entries {
		hooks, err := b.hooksOf(entry, enforced)
		if err != nil {
			return err
		}
		if len(hooks) == 0 {
			b.state.ClearHooks(effect.HookPoint(entry.Key.Name))
		}
		if err := b.state.AddHooks(hooks...); err != nil {
			return err
		}
	}
	return nil
}

func (b *block) hooksOf(entry *syntax.Entry, enforced bool) (hooks []agent.Hook, err error) {
	point := effect.HookPoint(entry.Key.Name)
	var v value.Value
	var handlers []agent.Callable
	if v, err = b.eval(entry.Value.Python); err == nil {
		handlers, err = b.Backend.Hooks(point, v)
	}
	for _, handler := range handlers {
		hooks = append(hooks, agent.Hook{Point: point, Handler: handler, Enforced: enforced})
	}
	return hooks, b.place(err, entry.Value.Pos)
}
