package check

import (
	"slices"

	"github.com/kedid/kedid/internal/engine/syntax"
)

// A module is a file, the root included.
type module struct {
	prelude     nameSet
	preludeOpen bool
	// agents holds profiles and capabilities, which "> use:" finds even behind a value of their name.
	agents map[string]*binding

	hoisted     map[syntax.Stmt]definition
	definitions []func() // the work of the second pass

	exports     map[string]*binding
	exportsOpen bool // it may export any other name too
}

func (c *checker) module(file *syntax.File, env map[string]Name) *module {
	if m := c.modules[file]; m != nil {
		return m
	}
	m := &module{agents: map[string]*binding{}, hoisted: map[syntax.Stmt]definition{}, exports: map[string]*binding{}}
	c.modules[file] = m
	if file.Prelude != nil {
		c.prelude(m, file.Prelude)
	}
	outside := &scope{module: m}
	for name, given := range env {
		b := &binding{Name: given}
		outside.bindFirst(name, b)
		m.noteAgent(name, b)
	}
	top := outside.own()
	c.hoist(top, file.Body)
	c.statements(top, file.Body)
	for i := 0; i < len(m.definitions); i++ { // a body adds those inside it
		m.definitions[i]()
	}
	c.exports(top, file)
	return m
}

func (c *checker) prelude(m *module, code *syntax.Python) {
	c.needPython(code.Pos)
	facts, known := c.unit.Facts[code]
	m.prelude, m.preludeOpen = nameSet{}, !known || facts.Open
	for _, name := range facts.Binds {
		m.prelude[name] = true
	}
}

func (m *module) noteAgent(name string, b *binding) {
	if b.Kind == Profile || b.Kind == Capability {
		m.agents[name] = either(m.agents[name], b)
	}
}

// hoist binds the definitions that exist before a file's first statement.
func (c *checker) hoist(top *scope, body []syntax.Stmt) {
	for _, s := range body {
		if bad, ok := s.(*syntax.Bad); ok {
			for _, name := range bad.Names {
				top.bindFirst(name, unknown)
			}
		}
		d := c.definition(s)
		if d.binding == nil {
			continue
		}
		top.module.hoisted[s] = d
		top.module.noteAgent(d.name.Name, d.binding)
		top.bindFirst(d.name.Name, d.binding)
		if given := top.parent.now[d.name.Name]; given != nil && d.agent != nil {
			top.bindFirst(d.name.Name, given)
		}
	}
}

// maxImported bounds the names that whole-module imports bind one by one, as files can import
// large modules over and over. Beyond it an import is taken to bind anything.
const maxImported = 500_000

func (c *checker) importing(s *scope, statement *syntax.Import) {
	from := c.source(statement)
	bind := func(name string, b *binding) {
		s.bind(name, b)
		s.module.noteAgent(name, b)
	}
	for _, name := range statement.Names {
		b := from.exports[name.Name]
		if c.bindable(name, "imported") && b == nil && !from.exportsOpen {
			c.errs.notExported(name, statement.Path, from.exports)
		}
		if b == nil {
			b = unknown
		}
		bind(name.Name, b)
	}
	if statement.Names != nil {
		return
	}
	if c.imported += len(from.exports); c.imported > maxImported || from.exportsOpen {
		s.open = true
		return
	}
	for name, b := range from.exports {
		bind(name, b)
	}
}

// source returns the module that an import names.
func (c *checker) source(statement *syntax.Import) *module {
	if file := c.unit.Imports[statement]; file != nil {
		return c.module(file, nil)
	}
	names, resolved := c.unit.Builtin[statement]
	m := &module{exports: map[string]*binding{}, exportsOpen: !resolved}
	for name, given := range names {
		m.exports[name] = &binding{Name: given}
		if given.Python {
			c.needPython(statement.Pos)
		}
	}
	c.noteFields(names)
	return m
}

// exports gathers what a file offers, as it stands when the file has run.
func (c *checker) exports(top *scope, file *syntax.File) {
	m, all := top.module, false
	for _, s := range file.Body {
		switch s := s.(type) {
		case *syntax.Bad:
			m.exportsOpen = m.exportsOpen || slices.Contains(s.Names, "export")
		case *syntax.Export:
			all = all || s.All
			for _, name := range s.Names {
				if top.now[name.Name] == nil && top.parent.now[name.Name] == nil && !top.open {
					c.errs.unknownExport(name, top)
				}
				m.exports[name.Name] = top.final(name.Name)
			}
		}
	}
	if !all {
		return
	}
	m.exportsOpen = m.exportsOpen || top.open
	for name := range top.now {
		if name[0] != '_' {
			m.exports[name] = top.final(name)
		}
	}
}

// final returns what a file's name stands for when it ends, which a return can make it do early.
func (s *scope) final(name string) *binding {
	if b := s.ever[name]; b != nil && !s.open {
		return b
	}
	return unknown
}
