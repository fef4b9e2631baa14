package interp

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

// A Module is a file that has been run.
type Module struct {
	// Result is the value of its return, or nil. End is the last statement that it reached.
	Result value.Value
	End    diag.Pos

	block   *block
	exports map[string]binding
}

// A Selection picks the top-level statements of a file that are to run.
type Selection func(syntax.Stmt) bool

// Everything runs a file as a program.
func Everything(syntax.Stmt) bool { return true }

// Definitions runs only what defines and configures, as tests need.
func Definitions(stmt syntax.Stmt) bool {
	switch stmt.(type) {
	case *syntax.Procedure, *syntax.Record, *syntax.Profile, *syntax.Capability, *syntax.Import,
		*syntax.Directive, *syntax.Instructions, *syntax.Use:
		return true
	default:
		return false
	}
}

// Declarations adds the top-level variables to Definitions, for calling one procedure from outside.
func Declarations(stmt syntax.Stmt) bool {
	_, declares := stmt.(*syntax.Declare)
	return declares || Definitions(stmt)
}

// Run runs the root file. The names in env lie in a scope around it, and cannot be updated.
func (in *Interpreter) Run(file *syntax.File, env map[string]value.Value, selection Selection) (*Module, error) {
	around := new(scope)
	for name, v := range env {
		if client, ok := v.(*ClientTool); ok {
			v = &clientFunction{in, client}
		}
		around.bind(name, binding{value: v, fixed: true})
	}
	return in.runFile(file, around, selection)
}

func (in *Interpreter) runFile(file *syntax.File, around *scope, selection Selection) (*Module, error) {
	f := &frame{scope: &scope{outer: around}}
	m := &Module{block: &block{Interpreter: in, frame: f, scope: f.scope, state: in.State}}
	err := in.within(f, func() error {
		b := m.block
		if file.Prelude != nil {
			if _, err := b.run([]syntax.Stmt{&syntax.Exec{Pos: file.Prelude.Pos, Code: file.Prelude}}); err != nil {
				return err
			}
		}
		for _, s := range syntax.Imports(file) {
			if _, err := in.exportsOf(s); err != nil {
				return b.place(err, s.Pos)
			}
		}
		if err := b.hoist(file); err != nil {
			return err
		}
		returned, err := b.run(slices.DeleteFunc(slices.Clone(file.Body), func(s syntax.Stmt) bool { return !selection(s) }))
		if m.End = in.Tasks.Current().Pos; returned != nil {
			m.Result = returned.value
		}
		return err
	})
	return m, err
}

// exportsOf returns what an import offers, and runs its module if this is the first time.
func (in *Interpreter) exportsOf(s *syntax.Import) (map[string]binding, error) {
	file, ok := in.Imports[s]
	if !ok {
		values, err := in.Builtin(s.Path)
		exports := make(map[string]binding, len(values))
		for name, v := range values {
			exports[name] = binding{value: v, fixed: true}
		}
		return exports, err
	}
	if m, ok := in.modules[file]; ok {
		return m.exports, nil
	}
	m, err := in.runFile(file, nil, Everything)
	if err != nil {
		return nil, err
	}
	if in.modules == nil {
		in.modules = map[*syntax.File]*Module{}
	}
	in.modules[file] = m
	err = m.export(file)
	return m.exports, err
}

func (m *Module) export(file *syntax.File) error {
	m.exports = map[string]binding{}
	own := m.block.scope.bindings
	for _, stmt := range file.Body {
		s, ok := stmt.(*syntax.Export)
		if !ok {
			continue
		}
		for name, b := range own {
			if s.All && !strings.HasPrefix(strings.TrimPrefix(name, declaredMark), "_") {
				m.exports[name] = *b
			}
		}
		for _, id := range s.Names {
			found := false
			for _, key := range []string{id.Name, declared(id.Name)} {
				if b, ok := own[key]; ok {
					m.exports[key], found = *b, true
				}
			}
			if !found {
				return m.block.place(m.block.unknown(id.Name), id.Pos)
			}
		}
	}
	return nil
}

func (b *block) bindImport(s *syntax.Import) error {
	exports, err := b.exportsOf(s)
	if err != nil {
		return err
	}
	if s.Names == nil {
		for name, export := range exports {
			b.scope.bind(name, export)
		}
		return b.Meter.Work(64 * len(exports))
	}
	for _, id := range s.Names {
		found := false
		for _, key := range []string{id.Name, declared(id.Name)} {
			if export, ok := exports[key]; ok {
				b.scope.bind(key, export)
				found = true
			}
		}
		if !found {
			return b.place(mistake("NameError", "the module %s does not export %q", s.Path, id.Name), id.Pos)
		}
	}
	return nil
}

// Call calls a top-level procedure with the arguments in a JSON object, which are read laxly.
func (m *Module) Call(name string, arguments json.RawMessage) (v value.Value, err error) {
	found, _, err := m.block.Lookup(name)
	p, ok := found.(*procedure)
	if !ok {
		return nil, cmp.Or(err, error(fault.New(fault.UnknownQuery, "%s is not a procedure", name)))
	}
	m.block.Tasks.Current().Pos = p.node.Pos
	parameters, err := p.Parameters()
	if err != nil {
		return nil, m.block.place(err, p.node.Pos)
	}
	args, keywords, err := p.unpack(arguments, parameters, types.Lax)
	if violations, ok := errors.AsType[types.Violations](err); ok {
		return nil, fault.New(fault.InvalidArguments, "the arguments of %s are not valid: %v", name, violations)
	}
	if err != nil {
		return nil, err
	}
	defer m.block.Enter(&m.block.state)()
	return p.Call(args, keywords)
}

// Exec runs a piece of Python, such as a test case, in the scope of m.
func (m *Module) Exec(code *syntax.Python) error {
	b := m.block
	return b.within(b.frame, func() error {
		_, err := b.run([]syntax.Stmt{&syntax.Exec{Pos: code.Pos, Code: code}})
		return err
	})
}
