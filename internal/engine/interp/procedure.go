package interp

import (
	"cmp"
	"slices"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/effect"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// A procedure is a backend.Function written in Kedi.
type procedure struct {
	node *syntax.Procedure
	// home is the block that defines it. Until its definition is reached that is the module's own,
	// and afterwards a copy, which later directives do not reach.
	home *block

	prepared bool
	defaults []value.Value // for each parameter that has one
	metadata agent.Tool
	tool     *agent.Tool
}

func (*procedure) TypeName() string { return "procedure" }

// reach fixes the configuration of p as it is in b.
func (p *procedure) reach(b *block) error {
	p.home = new(*b)
	return p.prepare()
}

// prepare evaluates what is evaluated once: at the definition, or at a call that precedes it.
func (p *procedure) prepare() error {
	if p.prepared {
		return nil
	}
	defaults := make([]value.Value, len(p.node.Params))
	for i, param := range p.node.Params {
		if param.Default != nil {
			var err error
			if defaults[i], err = p.home.eval(param.Default); err != nil {
				return p.home.place(err, param.Default.Pos)
			}
		}
	}
	if err := p.readMetadata(); err != nil {
		return err
	}
	p.prepared, p.defaults = true, defaults
	return nil
}

// Signature implements backend.Function.
func (p *procedure) Signature() backend.Signature {
	s := backend.Signature{Name: p.node.Name.Name, Doc: p.node.Doc, Defaults: p.defaults}
	for _, param := range p.node.Params {
		s.Params = append(s.Params, param.Name)
		if param.Default == nil {
			s.Required++
		}
	}
	return s
}

// ParameterType implements typedFunction.
func (p *procedure) ParameterType(i int) (*types.Type, error) {
	if i >= len(p.node.Params) {
		return nil, nil
	}
	return p.home.resolve(p.node.Params[i].Type)
}

func (p *procedure) resultType() (*types.Type, error) { return p.home.resolve(p.node.Returns) }

// Call implements backend.Function.
func (p *procedure) Call(args []value.Value, keywords []string) (value.Value, error) {
	return p.call(args, keywords, "")
}

func (p *procedure) call(args []value.Value, keywords []string, toolCall effect.ID) (value.Value, error) {
	in := p.home.Interpreter
	f := &frame{
		procedure: p, caller: in.frames.Get(in.Tasks), from: in.Tasks.Current().Pos,
		scope: &scope{outer: p.home.scope}, toolCall: toolCall,
	}
	if f.caller != nil {
		f.depth = f.caller.depth
	}
	if f.depth++; f.depth > in.Meter.CallDepth {
		return nil, fault.Limit("max-call-depth", in.Meter.CallDepth, "calls of "+p.node.Name.Name+" nest too deeply")
	}

	var returned *result
	err := in.within(f, func() (err error) {
		if err := p.bind(f.scope, args, keywords); err != nil {
			return err
		}
		body := &block{Interpreter: in, frame: f, scope: f.scope, state: in.Inherit(p.home.state)}
		if returned, err = body.run(p.node.Body); returned == nil && err == nil {
			returned, err = p.runOffEnd(f)
		}
		return body.place(err, p.node.Pos)
	})
	if err != nil {
		return nil, err
	}
	return returned.value, nil
}

// bind checks the arguments of a call, and binds them in its scope.
func (p *procedure) bind(into *scope, args []value.Value, keywords []string) error {
	if err := cmp.Or(p.prepare(), p.home.Meter.Work(64*len(p.node.Params))); err != nil {
		return err
	}
	given, err := Match(p.Signature(), args, keywords)
	if err != nil {
		return err
	}
	for i, param := range p.node.Params {
		v, ok := given[param.Name]
		if !ok {
			v = p.defaults[i]
		}
		if ok || param.Type != nil {
			contract, err := p.ParameterType(i)
			if err == nil {
				v, err = p.home.check(v, contract, "the argument %s of %s", param.Name, p.node.Name.Name)
			}
			if err != nil {
				return err
			}
		}
		into.bind(param.Name, binding{value: v, fixed: true})
	}
	return nil
}

// Match gives the arguments of a call their names, as Python would.
func Match(s backend.Signature, args []value.Value, keywords []string) (map[string]value.Value, error) {
	positional := len(args) - len(keywords)
	if positional > len(s.Params) {
		return nil, mistake("TypeError", "%s takes at most %d arguments, and was given %d", s.Name, len(s.Params), positional)
	}
	given := make(map[string]value.Value, len(args))
	for i, name := range slices.Concat(s.Params[:positional], keywords) {
		if _, twice := given[name]; twice {
			return nil, mistake("TypeError", "%s was given the argument %s twice", s.Name, name)
		}
		given[name] = args[i]
	}
	if len(keywords) > 0 {
		sorted := slices.Sorted(slices.Values(s.Params))
		for _, name := range keywords {
			if _, ok := slices.BinarySearch(sorted, name); !ok {
				return nil, mistake("TypeError", "%s has no parameter %.80q%s", s.Name, name, diag.Suggest(name, s.Params))
			}
		}
	}
	for _, name := range s.Params[:s.Required] {
		if _, ok := given[name]; !ok {
			return nil, mistake("TypeError", "%s is missing the argument %s", s.Name, name)
		}
	}
	return given, nil
}

func (p *procedure) runOffEnd(f *frame) (*result, error) {
	if p.node.Returns == nil {
		return &result{""}, nil
	}
	contract, err := p.resultType()
	if err != nil {
		return nil, err
	}
	v, err := p.checkResult(nil, contract, f)
	return &result{v}, err
}

func (p *procedure) checkResult(v value.Value, contract *types.Type, f *frame) (value.Value, error) {
	checked, err := p.home.check(v, contract, "the result of %s", p.node.Name.Name)
	switch {
	case f.toolCall == "":
		return checked, err
	case err == nil:
		v = checked
	case fault.Has(err, fault.InvalidValue):
		fault.From(err).Reason = fault.InvalidResult // The body has run, and is not to be retried.
	default:
		return nil, err
	}
	return checked, cmp.Or(p.home.Backend.Returned(f.toolCall, v), err)
}
