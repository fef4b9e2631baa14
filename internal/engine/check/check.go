// Package check finds the mistakes in a program that take names and types to see, before any model
// is paid for, and tells whether the program needs Python.
//
// It reports only what is certain to fail. Wherever a name could stand for several things, or
// Python could have bound it, the checker knows nothing about it and accepts every use.
//
// There are three passes. The first follows the statements of a file in order. The second takes
// the definitions that the first has met, whose bodies run later and so see every name that the
// scopes around them ever bind. The last judges arguments and attributes, once all signatures and
// fields are known.
package check

import (
	"cmp"

	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
)

// A Kind says what a name stands for.
type Kind int

// The kinds.
const (
	Value Kind = iota
	Type
	Procedure
	Tool
	Profile
	Capability
)

func (k Kind) String() string {
	return [...]string{"value", "type", "procedure", "tool", "profile", "capability"}[k]
}

// A Name describes something that is defined outside the source.
type Name struct {
	Kind      Kind
	Parameter bool
	// Python marks an export that only Python has, so that importing its module needs Python.
	Python bool
	// Type is the type itself for Kind Type, and otherwise a value's contract. It may be nil.
	Type *types.Type
}

// Facts are what a Python worker has found in a fragment.
type Facts struct {
	// Reads are the global names that the fragment reads.
	Reads []syntax.Ident
	// Binds are the names that a prelude binds. Open says that it may bind others too.
	Binds []string
	Open  bool
}

// A Unit is a file with all that it can reach.
type Unit struct {
	Root *syntax.File
	// Imports holds every resolved import of every file, and has no cycle. One that is neither here
	// nor in Builtin has been reported, and is taken to bind anything.
	Imports map[*syntax.Import]*syntax.File
	// Builtin holds the imports of built-in modules, with their exports.
	Builtin map[*syntax.Import]map[string]Name
	// Env is what the client gave the root. Modules do not see it.
	Env map[string]Name
	// Unregistered names the tools that the client declared but did not register.
	Unregistered []string
	// Facts may lack any fragment. A prelude without them is taken to bind anything.
	Facts map[*syntax.Python]Facts
}

// A Result is what Check has found.
type Result struct {
	// Diagnostics are in order of place, and have no Source.
	Diagnostics diag.List
	// Python is the first place that needs Python, or nil if none does.
	Python *diag.Pos
}

// Check checks a unit. Its files may be those of a parse that failed.
func Check(u *Unit) Result {
	c := &checker{unit: u, modules: map[*syntax.File]*module{}, fields: nameSet{}, noted: map[any]bool{}, children: nameSet{}}
	c.errs.unregistered = nameSet{}
	for _, name := range u.Unregistered {
		c.errs.unregistered[name] = true
	}
	c.noteFields(u.Env)
	c.module(u.Root, u.Env)
	for _, judge := range c.last {
		judge()
	}
	c.cycles()
	c.errs.list.Sort()
	return Result{Diagnostics: c.errs.list, Python: c.python}
}

type nameSet = map[string]bool

type checker struct {
	unit    *Unit
	errs    mistakes
	python  *diag.Pos
	modules map[*syntax.File]*module
	last    []func() // the work of the last pass

	imported int          // names bound by imports so far
	captured nameSet      // by the text being read, so far
	fields   nameSet      // of all record types
	noted    map[any]bool // the types and shapes whose fields are there

	agents   []*agent
	children nameSet // the names after every "> subagent:"
	// foreignAgents says that a profile or capability in use may come from outside the source.
	foreignAgents bool
}

// needPython notes a place that needs Python. Places in the root come first.
func (c *checker) needPython(pos diag.Pos) {
	if c.python == nil || c.compare(pos, *c.python) < 0 {
		c.python = &pos
	}
}

func (c *checker) compare(a, b diag.Pos) int {
	rank := func(p diag.Pos) int {
		if p.File == c.unit.Root.Path {
			return 0
		}
		return 1
	}
	return cmp.Or(rank(a)-rank(b), cmp.Compare(a.File, b.File), a.Line-b.Line, a.Col-b.Col)
}
