package explain

import (
	"maps"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/interp"
	"github.com/kedid/kedid/internal/engine/syntax"
)

// A block is the setting in which statements run. A nested block is a copy.
type block struct {
	scope     *scope
	procedure string
	variants  []*variant
}

// A procedureAt is a procedure with the block that defines it.
type procedureAt struct {
	node *syntax.Procedure
	block
}

// module explains the top level of a file, once.
func (x *explainer) module(file *syntax.File, around *scope, selection interp.Selection) *module {
	if m, ok := x.modules[file]; ok {
		return m
	}
	m := &module{path: file.Path, prelude: map[string]*meaning{}}
	m.scope, x.modules[file], x.files = newScope(around, m), m, append(x.files, file)
	if file.Prelude != nil {
		facts, known := x.Facts[file.Prelude]
		m.open = !known || facts.Open
		for _, text := range facts.Binds {
			m.prelude[text] = nil
		}
	}
	x.declare(m.scope, file.Body)
	for _, stmt := range file.Body {
		if p, ok := stmt.(*syntax.Procedure); ok {
			m.settled[p.Name.Name] = true
		}
	}
	m.export(file)
	x.topLevel(file, m, selection)
	return m
}

// topLevel also finds the procedures that may be called before their definitions are reached.
// Such a call has the configuration of that moment, and none of the directives in between.
func (x *explainer) topLevel(file *syntax.File, m *module, selection interp.Selection) {
	b, r := &block{scope: m.scope, variants: []*variant{x.start}}, x.newReach(file)
	var moments [][]*variant
	pass := func(parts []syntax.Node, variants []*variant, guarded bool) {
		r.now = len(moments)
		r.add(parts...)
		// A module that returns early still exports its procedures.
		if _, all := r.since[""]; !all && file != x.Root && has(parts, returns) {
			r.since[""] = r.now
		}
		if guarded || has(parts, yields) {
			moments = append(moments, variants)
		}
		x.run = append(x.run, parts...)
	}
	for _, stmt := range file.Body {
		if _, hoisted := stmt.(*syntax.Record); hoisted {
			pass(executed(stmt), b.variants, false)
		}
	}

	var follow func([]syntax.Stmt)
	follow = func(body []syntax.Stmt) {
		for _, stmt := range body {
			if !selection(stmt) || x.err != nil {
				continue
			}
			if s, ok := stmt.(*syntax.Optimize); ok {
				follow(s.Body)
				continue
			}
			before, evaluated := b.variants, x.evaluated
			x.statement(b, stmt)
			if p, ok := stmt.(*syntax.Procedure); ok && x.err == nil {
				if since, reached := r.reached(p.Name.Name); reached {
					x.calledEarly(&x.pending[len(x.pending)-1], moments[since:])
				}
			}
			pass(executed(stmt), before, x.evaluated > evaluated)
		}
	}
	follow(file.Body)
}

func (x *explainer) calledEarly(p *procedureAt, moments [][]*variant) {
	var early []*variant
	for _, variants := range moments {
		for _, v := range variants {
			if x.spend(1) && len(early) <= maxVariants && !slices.Contains(early, v) && !slices.Contains(p.variants, v) {
				early = append(early, v)
			}
		}
	}
	early = x.fork(early, p.node.Pos, func(v *variant) { v.assume(p.node.Name.Name + " is called before its definition is reached") })
	p.variants = slices.Concat(p.variants, early)
}

// procedures explains the bodies of those that were met. For one query, it keeps to what that may call.
func (x *explainer) procedures() {
	var r *reach
	if x.Procedure != "" {
		r = x.newReach(x.files...)
		r.add(append(x.run, &syntax.Ident{Name: x.Procedure})...)
	}
	for ; len(x.pending) > 0 && x.err == nil; x.pending = x.pending[1:] {
		p := x.pending[0]
		if r != nil {
			if _, reached := r.reached(p.node.Name.Name); !reached {
				continue
			}
		}
		b := &block{scope: newScope(p.scope, p.scope.module), procedure: p.node.Name.Name}
		for _, param := range p.node.Params {
			b.scope.bind(name{text: param.Name}, &meaning{pos: param.Pos, variable: true})
			b.scope.settled[param.Name] = true
		}
		x.declare(b.scope, p.node.Body)
		b.variants = x.fork(p.variants, p.node.Pos, func(v *variant) {
			_, capabilities := v.state.Size()
			v.inherited = x.Python && capabilities > 0
			if v.state.Model == "" {
				v.model.Holder, v.model.Uncertain = "unless the calling code has another", true
			}
		})
		x.statements(b, p.node.Body)
	}
}

func (x *explainer) statements(b *block, body []syntax.Stmt) {
	for _, stmt := range body {
		x.statement(b, stmt)
	}
}

func (x *explainer) nested(b block, body []syntax.Stmt) { x.statements(&b, body) }

func (x *explainer) statement(b *block, stmt syntax.Stmt) {
	if !x.spend(1) {
		return
	}
	switch s := stmt.(type) {
	case *syntax.Directive, *syntax.Instructions, *syntax.Use:
		b.variants = x.fork(b.variants, s.Position(), func(v *variant) { x.newPatch(v).configure(b.scope, "", s) })
	case *syntax.Procedure:
		x.pending = append(x.pending, procedureAt{s, *b})
	case *syntax.Template:
		x.prompt(b, "template", s.Pos, s.Text, s.Text.Captures()...)
	case *syntax.Invoke:
		x.prompt(b, "invoke", s.Pos, s.Text, s.Target)
	case *syntax.Task:
		x.arguments(b, s.Text)
		x.record(b, "task", s.Pos, x.task(b.variants, s.Child.Name))
	case *syntax.If:
		x.condition(b, s.Cond)
		x.nested(*b, s.Then)
		x.nested(*b, s.Else)
	case *syntax.While:
		x.condition(b, s.Cond)
		x.nested(*b, s.Body)
	case *syntax.For:
		x.nested(*b, s.Body)
		x.nested(*b, s.Map)
	case *syntax.TaskGroup:
		for _, arm := range s.Arms {
			x.nested(*b, arm.Process)
		}
	case *syntax.Optimize:
		x.statements(b, s.Body)
	case *syntax.Declare, *syntax.Update, *syntax.Return, *syntax.Show:
		x.completions(b, s)
	}
}

func (x *explainer) condition(b *block, cond syntax.Expr) {
	if claim, ok := cond.(*syntax.Text); ok {
		x.prompt(b, "claim", claim.Pos, claim)
	}
}

func (x *explainer) prompt(b *block, kind string, pos diag.Pos, text *syntax.Text, targets ...*syntax.Target) {
	x.arguments(b, text)
	x.record(b, kind, pos, x.agents(b.variants, nil, 0), targets...)
}

func (x *explainer) arguments(b *block, text *syntax.Text) {
	for _, segment := range text.Segments {
		x.completions(b, segment)
	}
}

// completions finds the texts with captures, which are templates wherever they stand.
func (x *explainer) completions(b *block, node syntax.Node) {
	syntax.Walk(node, func(node syntax.Node) bool {
		if text, ok := node.(*syntax.Text); ok && len(text.Captures()) > 0 {
			x.record(b, "template", text.Pos, x.agents(b.variants, nil, 0), text.Captures()...)
		}
		return x.err == nil
	})
}

func (x *explainer) record(b *block, kind string, pos diag.Pos, agents []Agent, targets ...*syntax.Target) {
	x.grow(kind, pos.File, b.procedure)
	x.calls = append(x.calls, Call{Pos: pos, Kind: kind, Procedure: b.procedure, Targets: targets, Agents: agents})
}

// direct lists the tools of clients and built-in modules that code mentions.
func (x *explainer) direct() (tools []Tool) {
	found := map[*agent.Tool]bool{}
	for _, file := range x.files {
		mentioned := map[string]bool{}
		x.inCode(file, mentioned)
		for s := x.modules[file].scope; s != nil; s = s.outer {
			for n, meanings := range s.names {
				for _, m := range meanings {
					if m.tool != nil && x.kinds[m.tool] != "procedure" && (mentioned[n.text] || mentioned[""]) {
						found[m.tool] = true
					}
				}
			}
		}
	}
	for _, tool := range slices.SortedFunc(maps.Keys(found), func(a, b *agent.Tool) int { return strings.Compare(a.Name, b.Name) }) {
		tools = append(tools, x.judged(x.tool(tool), true))
	}
	return tools
}
