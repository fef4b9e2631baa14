package explain

import (
	"maps"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/backend"
	"github.com/kedid/kedid/internal/engine/builtin"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/interp"
	"github.com/kedid/kedid/internal/engine/syntax"
)

// A meaning is something that a name may stand for. With no tool, profile or capability it is
// a value that only a run can tell.
type meaning struct {
	pos diag.Pos

	tool       *agent.Tool
	profile    *agent.Profile
	capability *agent.Capability
	declared   *capability

	// variable marks a value of Kedi's, as against one of the prelude's.
	variable bool
	// standIn takes an unknown value's place among the tools.
	standIn *agent.Tool
}

type (
	profile struct {
		node *syntax.Profile
		home *scope
	}
	capability struct {
		node *syntax.Capability
		home *scope
	}
)

// A scope belongs to a file or a procedure. Profiles and procedures look names up whenever they
// are run, so a scope holds every meaning that a name ever has in it, in any of its blocks.
type scope struct {
	outer  *scope
	module *module
	names  map[name][]*meaning
	// settled holds the names that are always bound here, and so hide those further out.
	settled map[string]bool
}

// A name lies among the values, or among the declared profiles and capabilities.
type name struct {
	text     string
	declared bool
}

type module struct {
	*scope
	path string
	// prelude has an entry for each name that the prelude binds. If open, it may bind any.
	prelude map[string]*meaning
	open    bool
	exports map[name][]*meaning
}

func newScope(outer *scope, m *module) *scope {
	return &scope{outer: outer, module: m, names: map[name][]*meaning{}, settled: map[string]bool{}}
}

func (s *scope) bind(n name, m *meaning) {
	// Past maxVariants nothing is told apart, and all variables are alike.
	known := s.names[n]
	if len(known) <= maxVariants && !slices.ContainsFunc(known, func(other *meaning) bool { return other == m || other.variable && m.variable }) {
		s.names[n] = append(known, m)
	}
}

// environment is the scope around the root file. Its other entries are data, which cannot be used.
func (x *explainer) environment() *scope {
	s := newScope(nil, nil)
	for text, v := range x.Env {
		switch v := v.(type) {
		case *interp.ClientTool:
			s.bind(name{text: text}, &meaning{tool: v.Tool})
		case *agent.Capability:
			s.bind(name{text: text}, &meaning{capability: v})
		case *agent.Profile:
			s.bind(name{text: text}, &meaning{profile: v})
		default:
			continue
		}
		s.settled[text] = true
	}
	return s
}

// declare binds all that body binds.
func (x *explainer) declare(s *scope, body []syntax.Stmt) {
	variable := func(id *syntax.Ident) {
		if id != nil {
			s.bind(name{text: id.Name}, &meaning{pos: id.Pos, variable: true})
		}
	}
	visit := func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Procedure:
			s.bind(name{text: n.Name.Name}, &meaning{pos: n.Pos, tool: x.procedureTool(n)})
			return false
		case *syntax.Profile:
			p := &agent.Profile{Name: n.Name.Name}
			x.profiles[p] = &profile{n, s}
			s.bind(name{n.Name.Name, true}, &meaning{pos: n.Pos, profile: p})
		case *syntax.Capability:
			s.bind(name{n.Name.Name, true}, &meaning{pos: n.Pos, declared: &capability{n, s}})
		case *syntax.Declare:
			variable(&n.Target.Ident)
		case *syntax.For:
			variable(&n.Binder)
		case *syntax.Target: // A model's answer is data, but the variable may be updated.
			variable(&n.Ident)
		case *syntax.Task:
			variable(&n.Binder)
		case *syntax.Await:
			variable(n.Binder)
		case *syntax.Import:
			x.bindImport(s, n)
		}
		return x.err == nil
	}
	for _, stmt := range body {
		syntax.Walk(stmt, visit)
	}
}

func (x *explainer) bindImport(s *scope, imp *syntax.Import) {
	var exports map[name][]*meaning
	if file, ok := x.Imports[imp]; ok {
		exports = x.module(file, nil, interp.Everything).exports
	} else {
		exports = x.builtin(imp.Path)
	}
	if imp.Names != nil {
		exports = pick(exports, imp.Names)
	}
	for n, meanings := range exports {
		for _, m := range meanings {
			if x.spend(1) {
				s.bind(n, m)
			}
		}
	}
}

func pick(from map[name][]*meaning, ids []syntax.Ident) map[name][]*meaning {
	picked := map[name][]*meaning{}
	for _, id := range ids {
		for _, n := range []name{{id.Name, false}, {id.Name, true}} {
			if meanings, ok := from[n]; ok {
				picked[n] = meanings
			}
		}
	}
	return picked
}

func (m *module) export(file *syntax.File) {
	m.exports = map[name][]*meaning{}
	all := false
	for _, stmt := range file.Body {
		if s, ok := stmt.(*syntax.Export); ok {
			all = all || s.All
			maps.Copy(m.exports, pick(m.names, s.Names))
		}
	}
	for n, meanings := range m.names {
		if all && !strings.HasPrefix(n.text, "_") {
			m.exports[n] = meanings
		}
	}
}

// builtin returns the exports of a module that has no source.
func (x *explainer) builtin(path string) map[name][]*meaning {
	if exports, ok := x.builtins[path]; ok {
		return exports
	}
	module, _ := builtin.Find(path)
	exports := map[name][]*meaning{}
	for text, described := range module.Names {
		m := new(meaning)
		if !described.Python {
			values, _ := x.native.Exports(path) // Only loading Python's can fail.
			m.profile, _ = values[text].(*agent.Profile)
			if f, ok := values[text].(backend.Function); ok {
				m.tool, _ = f.Tool()
				x.kinds[m.tool] = "built-in"
			}
		}
		exports[name{text: text}] = []*meaning{m}
	}
	x.builtins[path] = exports
	return exports
}

// find returns the meanings of n, and whether it is sure to have one of them.
func (s *scope) find(n name) (meanings []*meaning, settled bool) {
	for ; s != nil && !settled; s = s.outer {
		meanings, settled = append(meanings, s.names[n]...), !n.declared && s.settled[n.text]
	}
	return meanings, settled
}

// usable returns what `> use:` may find: a usable value before a declaration.
func (s *scope) usable(text string) []*meaning {
	meanings, settled := s.find(name{text: text})
	if settled && !slices.ContainsFunc(meanings, func(m *meaning) bool { return m.variable }) {
		return meanings
	}
	declared, _ := s.find(name{text, true})
	meanings = append(meanings, declared...)
	if _, bound := s.module.prelude[text]; bound || s.module.open || meanings == nil {
		if s.module.prelude[text] == nil {
			s.module.prelude[text] = new(meaning)
		}
		meanings = append(meanings, s.module.prelude[text])
	}
	return meanings
}

// children returns what `> subagent:` may find: a declaration before any value.
func (s *scope) children(text string) []*meaning {
	declared, _ := s.find(name{text, true})
	values, _ := s.find(name{text: text})
	// One of the file's own is there from the start. One that is imported may not be yet.
	if slices.ContainsFunc(declared, func(m *meaning) bool { return m.pos.File == s.module.path }) {
		values = nil
	}
	return slices.DeleteFunc(append(declared, values...), func(m *meaning) bool { return m.profile == nil && !m.variable })
}
