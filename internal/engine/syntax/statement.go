package syntax

import (
	"strings"

	"github.com/kedid/kedid/internal/engine/diag"
)

// statement parses the statement on the open line, which its first characters pick.
func (p *parser) statement(c context) Stmt {
	pos := p.pos()
	if c.holder != "" && (!p.sees(">") || p.sees(">>")) {
		p.failf(pos, "misplaced", "a %s holds only directives, which start with \">\"", c.holder)
	}
	switch {
	case p.take(">>"):
		return &Template{Pos: pos, Text: p.rows(prompt, c.width)}
	case p.take(">"):
		return p.directive(pos, c)
	case p.take("@"):
		return p.definition(pos, c)
	case !p.sees("~~") && p.take("~"):
		return p.record(pos)
	case p.take("="):
		if c.process {
			p.errorf(pos, "misplaced", "\"> process:\" cannot return; use \"> show:\", or update a name with \":=\"")
		}
		return &Return{Pos: pos, Value: p.value()}
	case p.sees(fence):
		return &Exec{Pos: pos, Code: p.fence(Fence)}
	case afterTarget(p.rest()) != "":
		return p.binding(pos)
	case p.sees("`"):
		if code := p.python(Statement); isEnd(p.rest()) {
			return &Exec{Pos: pos, Code: code}
		}
	case p.sees("["):
		p.target() // to report what is wrong with it, if that is why the line is no statement
	case p.sees("<"):
		p.failf(pos, "syntax", "text cannot stand alone; to make a call for its effects, write it in backticks")
	}
	p.failf(pos, "syntax", "this line is not a statement; a prompt starts with \">>\"")
	return nil
}

// afterTarget returns what follows the target that opens line, if that starts with "=", ":=" or
// "<<". Otherwise it returns "".
func afterTarget(line string) string {
	if !strings.HasPrefix(line, "[") {
		return ""
	}
	for i, depth := 0, 0; i < len(line) && line[i] != '#'; i++ {
		switch line[i] {
		case '"', '\'', '`':
			end := closing(line[i:])
			if end < 0 {
				return ""
			}
			i += end
		case '[':
			depth++
		case ']':
			if depth--; depth > 0 {
				continue
			}
			rest := strings.TrimLeft(line[i+1:], blanks)
			if strings.HasPrefix(rest, "=") || strings.HasPrefix(rest, ":=") || strings.HasPrefix(rest, "<<") {
				return rest
			}
			return ""
		}
	}
	return ""
}

func (p *parser) binding(pos diag.Pos) Stmt {
	target := p.target()
	switch {
	case p.accept("<<"):
		return &Invoke{Pos: pos, Target: target, Text: p.text(invoke)}
	case p.accept(":="):
		if target.Type != nil {
			p.errorf(target.Type.Position(), "syntax",
				"an update keeps the type of %q; drop the annotation, or declare it anew with \"=\"", target.Name)
		}
		return &Update{Pos: pos, Name: target.Ident, Value: p.value()}
	}
	p.expect("=", "after the name")
	return &Declare{Pos: pos, Target: target, Value: p.value()}
}

// value parses the right side of a binding or a return.
func (p *parser) value() Expr {
	if p.space(); p.sees(fence) {
		return p.fence(Fence)
	}
	return p.expr(rightSide)
}

// definition parses what follows "@": a procedure or a suite.
func (p *parser) definition(pos diag.Pos, c context) Stmt {
	name := p.name("the name of a procedure")
	if (name.Name == "test" || name.Name == "eval") && p.accept(":") {
		p.onlyAtTop(pos, c, "@"+name.Name+":")
		if name.Name == "test" {
			return p.test(pos, c)
		}
		return p.eval(pos, c)
	}
	inside := context{width: c.width, direct: true, procedure: true}
	procedure := &Procedure{Pos: pos, Name: name}
	p.header(inside, func() {
		p.notKeyword(name, "procedure")
		procedure.Params = p.fields("parameter")
		if p.accept("->") {
			procedure.Returns = p.annotation()
		}
		p.expect(":", "to end the header")
		p.endLine()
	})
	procedure.Doc = p.docstring()
	for i, s := range p.block(inside) {
		switch tool, _ := s.(*Directive); {
		case tool == nil || tool.Name != "tool":
			procedure.Body = append(procedure.Body, s)
		case i > 0:
			p.misplacedTool(tool.Pos)
		default:
			procedure.Tool = tool
		}
	}
	return procedure
}

// header parses a line that opens a block of statements. If it is faulty, the block is still
// searched for mistakes before the statement is given up.
func (p *parser) header(inside context, parse func()) {
	row := p.row
	if p.try(parse) {
		return
	}
	if p.row == row && !strings.HasSuffix(strings.TrimRight(p.line, blanks), ",") && p.peek() > inside.width {
		p.block(inside)
		p.at = len(p.line)
	}
	panic(bailout{})
}

// docstring takes the block comment that opens a body, if there is one.
func (p *parser) docstring() string {
	if !p.skipRemarks() {
		return ""
	}
	doc, _ := dedent(p.readBlockComment())
	return strings.TrimSpace(doc)
}

func (p *parser) record(pos diag.Pos) *Record {
	record := &Record{Pos: pos, Name: p.name("the name of a type")}
	p.notKeyword(record.Name, "type")
	record.Fields = p.fields("field")
	p.endLine()
	for _, field := range record.Fields {
		if strings.HasPrefix(field.Name, "_") {
			p.errorf(field.Pos, "bad-name", "field %q cannot start with an underscore", field.Name)
		}
		if field.Default != nil && field.Type == nil {
			p.errorf(field.Pos, "syntax", "field %q has a default, so it needs a type", field.Name)
		}
	}
	return record
}

// fields parses a header's parentheses. kind is "parameter" or "field".
func (p *parser) fields(kind string) (fields []*Field) {
	p.expect("(", "to open the "+kind+"s")
	p.inHeader = true
	seen, defaulted := nameSet{}, false
	for !p.accept(")") {
		field := &Field{Ident: p.name("the name of a " + kind)}
		if p.accept(":") {
			field.Type = p.annotation()
		}
		if p.accept("=") {
			if p.space(); !p.sees("`") {
				p.expected("a default in backticks")
			}
			field.Default, defaulted = p.python(Expression), true
		} else if defaulted {
			p.errorf(field.Pos, "syntax", "required %s %q cannot follow one with a default", kind, field.Name)
		}
		p.notKeyword(field.Ident, kind)
		p.once(seen, field.Ident, kind)
		fields = append(fields, field)
		if !p.accept(",") && !p.sees(")") {
			p.expected(`"," or ")"`)
		}
	}
	p.inHeader = false
	return fields
}

type nameSet map[string]bool

// once adds name to seen, and reports it if it was there.
func (p *parser) once(seen nameSet, name Ident, kind string) {
	if seen[name.Name] {
		p.errorf(name.Pos, "duplicate", "%s %q appears twice", kind, name.Name)
	}
	seen[name.Name] = true
}

func (p *parser) notKeyword(name Ident, kind string) {
	if isKeyword(name.Name) {
		p.errorf(name.Pos, "bad-name", "%q is a Python keyword, so it cannot name a %s", name.Name, kind)
	}
}

func (p *parser) onlyAtTop(pos diag.Pos, c context, what string) {
	if !c.top {
		p.errorf(pos, "misplaced", "%q belongs at the top level of a file", what)
	}
}
