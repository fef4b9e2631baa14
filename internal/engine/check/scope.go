package check

import (
	"maps"
	"slices"

	"github.com/kedid/kedid/internal/engine/syntax"
)

// A binding is what is certain about a name.
type binding struct {
	Name
	signature *signature // of a procedure in the source
	agent     *agent     // of a profile or capability in the source
}

// unknown binds a name that could stand for anything.
var unknown = &binding{}

// either returns what is certain about a name that may be bound as a or as b. One may be nil.
func either(a, b *binding) *binding {
	switch {
	case a == nil:
		return b
	case b == nil || *a == *b:
		return a
	}
	return unknown
}

// A scope belongs to a file, a call, a branch or an iteration.
type scope struct {
	parent *scope
	module *module
	call   *call
	// late marks a scope whose code runs at some time after its place in its parent.
	late bool
	// open marks a scope in which any name may have been bound.
	open bool
	// looping says that the definitions in this scope may be left from an earlier iteration.
	looping bool

	now    map[string]*binding // at the statement being checked
	ever   map[string]*binding // at any time
	always nameSet             // bound from the start
}

// A call is a run of a procedure, of a file, or of a "> process:". It owns the definitions in it.
type call struct {
	scope     *scope
	procedure *signature // or nil
}

func (s *scope) block() *scope {
	return &scope{parent: s, module: s.module, call: s.call, looping: s.looping}
}

// own returns a scope inside s that keeps its definitions to itself.
func (s *scope) own() *scope {
	inner := &scope{parent: s, module: s.module}
	inner.call = &call{scope: inner}
	return inner
}

// later returns a scope for code that is defined in s, and runs at any time.
func (s *scope) later() *scope {
	inner := s.own()
	inner.late = true
	return inner
}

func (s *scope) bind(name string, b *binding) {
	if s.now == nil {
		s.now, s.ever = map[string]*binding{}, map[string]*binding{}
	}
	s.now[name] = b
	s.ever[name] = either(s.ever[name], b)
}

// bindFirst binds a name before the first statement. Of several such bindings, any may hold.
func (s *scope) bindFirst(name string, b *binding) {
	if s.always == nil {
		s.always = nameSet{}
	}
	s.always[name] = true
	s.bind(name, either(s.now[name], b))
}

// define binds a procedure or a type, which outlives any block up to the enclosing call.
func (s *scope) define(name string, b *binding) {
	if s != s.call.scope {
		b = either(s.lookup(name), b) // the block may not run
		if isBuiltin(name) {
			b = unknown
		}
	}
	for ; s != s.call.scope; s = s.parent {
		if s.now[name] != nil {
			s.bind(name, unknown)
		}
	}
	s.bind(name, b)
}

// lookup returns what name stands for, or nil if it is unbound or built in.
func (s *scope) lookup(name string) *binding {
	var found *binding
	late, module := false, s.module
	for ; s != nil; s = s.parent {
		switch {
		case s.open:
			return unknown
		case !late && s.now[name] != nil:
			return s.now[name]
		case late:
			// Until this scope has bound the name, those further out show through.
			if found = either(found, s.ever[name]); s.always[name] {
				return found
			}
		}
		late = late || s.late
	}
	if module.preludeOpen || module.prelude[name] {
		return unknown
	}
	return found
}

// maxCandidates bounds the names that a mistaken one is compared with. Nobody writes more by hand.
const maxCandidates = 2000

// visible returns the bound names that pass keep, to suggest one of.
func (s *scope) visible(keep func(*binding) bool) []string {
	if len(s.module.prelude) > maxCandidates {
		return nil
	}
	names := slices.Collect(maps.Keys(s.module.prelude))
	for late := false; s != nil; s = s.parent {
		bound := s.now
		if late {
			bound = s.ever
		}
		if len(names)+len(bound) > maxCandidates {
			return nil
		}
		for name, b := range bound {
			if keep(b) {
				names = append(names, name)
			}
		}
		late = late || s.late
	}
	return names
}

func anything(*binding) bool { return true }

// definitions calls found with the name of each procedure and type that body gives to its call.
func definitions(body []syntax.Stmt, found func(name string)) {
	for _, s := range body {
		syntax.Walk(s, func(n syntax.Node) bool {
			switch n := n.(type) {
			case *syntax.Procedure:
				found(n.Name.Name)
			case *syntax.Record:
				found(n.Name.Name)
			case *syntax.If, *syntax.While, *syntax.For, *syntax.Optimize:
				return true
			}
			return false
		})
	}
}
