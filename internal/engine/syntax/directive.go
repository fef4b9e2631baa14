package syntax

import (
	"maps"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/engine/diag"
)

// A place is a set of the kinds of block in which a directive may stand.
type place int

const (
	inCode place = 1 << iota
	inProfile
	inCapability

	inAgent  = inCode | inProfile
	anywhere = inCode | inProfile | inCapability
)

// structured lists the directives that have a node of their own. The others are in shapes.
var structured = map[string]place{
	"if": anywhere, "else": anywhere, "use": anywhere, "instructions": anywhere, "output": inProfile,
	"loop": inCode, "map": inCode, "show": inCode, "import": inCode, "export": inCode,
	"profile": inCode, "capability": inCode, "optimize": inCode, "evolve": inCode, "auto": inCode,
	"task": inCode, "await": inCode, "task_group": inCode, "process": inCode, "send": inCode, "interrupt": inCode,
}

// directive parses what follows ">".
func (p *parser) directive(pos diag.Pos, c context) Stmt {
	name := p.name("the name of a directive")
	p.admit(name, c)
	switch name.Name {
	case "loop":
		return p.loop(pos, c)
	case "task":
		return p.task(pos, c)
	case "await":
		return p.await(pos)
	case "send", "interrupt":
		return p.send(pos, c, name.Name == "interrupt")
	}
	p.expect(":", "after "+name.Name)
	switch name.Name {
	case "if":
		return p.branch(pos, c)
	case "show":
		return &Show{Pos: pos, Value: p.expr(shown)}
	case "import":
		return p.importing(pos, c)
	case "export":
		return p.exporting(pos, c)
	case "use":
		return p.use(pos, c)
	case "instructions":
		return &Instructions{Pos: pos, Text: p.instructions(c)}
	case "profile":
		return p.profile(pos, c, name.Name)
	case "capability":
		return (*Capability)(p.profile(pos, c, name.Name))
	case "output":
		output := &Output{Pos: pos, Type: p.annotation()}
		p.endLine()
		return output
	case "task_group":
		return p.taskGroup(pos, c)
	case "optimize", "evolve":
		return p.optimize(pos, c, name.Name)
	case "auto":
		p.skipBody(c.width)
		return &Auto{Pos: pos}
	}
	return p.setting(pos, c, name)
}

// admit abandons a directive that is unknown, or cannot stand where it does.
func (p *parser) admit(name Ident, c context) {
	switch name.Name {
	case "system":
		p.failf(name.Pos, "unknown-directive", `"> system:" has been renamed; write "> instructions:"`)
	case "elif":
		p.failf(name.Pos, "unknown-directive", `there is no "> elif:"; put an "> if:" under "> else:"`)
	case "else":
		p.failf(name.Pos, "misplaced", `"> else:" must directly follow the body of an "> if:", at the same indentation`)
	case "map":
		p.failf(name.Pos, "misplaced", `"> map:" must directly follow the body of a "> loop [name]:", at the same indentation`)
	case "process":
		p.failf(name.Pos, "misplaced", `"> process:" must directly follow an "> await" in a "> task_group:"`)
	case "case":
		p.failf(name.Pos, "misplaced", `"> case:" belongs in a "@test:"`)
	case "data", "test_data", "metric":
		p.failf(name.Pos, "misplaced", `"> %s:" belongs in an "@eval:"`, name.Name)
	}
	switch allowed := structured[name.Name] | shapes[name.Name].in; {
	case allowed == 0:
		known := slices.AppendSeq(slices.Collect(maps.Keys(structured)), maps.Keys(shapes))
		p.failf(name.Pos, "unknown-directive", "unknown directive %q%s", name.Name, diag.Suggest(name.Name, known))
	case c.holder == "profile" && allowed&inProfile == 0, c.holder == "capability" && allowed&inCapability == 0:
		p.failf(name.Pos, "misplaced", `a %s cannot hold "> %s:"`, c.holder, name.Name)
	case c.holder == "" && allowed&inCode == 0:
		holder := map[place]string{inProfile: "profile", inCapability: "capability", inProfile | inCapability: "profile or a capability"}
		p.failf(name.Pos, "misplaced", `"> %s:" belongs in a %s`, name.Name, holder[allowed])
	}
}

// label parses the `name:` that ends a header.
func (p *parser) label(what string) Ident {
	name := p.name(what)
	p.expect(":", "after "+what)
	p.endLine()
	return name
}

// sequel parses the header of the directive that continues a statement, such as `> else:`, and
// reports whether there is one.
func (p *parser) sequel(c context, name string) bool {
	if p.peek() != c.width {
		return false
	}
	rest, ok := strings.CutPrefix(p.upcoming(), ">")
	if !ok || leadingWord(strings.TrimLeft(rest, blanks)) != name {
		return false
	}
	p.open()
	p.try(func() {
		p.take(">")
		p.accept(name)
		p.expect(":", "after "+name)
		p.endLine()
	})
	return true
}

func (p *parser) branch(pos diag.Pos, c context) *If {
	branch := &If{Pos: pos, Cond: p.condition()}
	if _, isClaim := branch.Cond.(*Text); isClaim && c.holder != "" {
		p.errorf(branch.Cond.Position(), "misplaced", "a condition in a %s is Python, followed by \":\"", c.holder)
	}
	branch.Then = p.block(c.inner())
	if p.sequel(c, "else") {
		branch.Else = p.block(c.inner())
	}
	return branch
}

func (p *parser) condition() Expr {
	if p.space(); p.sees("`") {
		end := closing(p.rest())
		rest, colon := strings.CutPrefix(strings.TrimLeft(p.rest()[end+1:], blanks), ":")
		if colon && isEnd(rest) && !holdsOnly(p.rest()[1:end], "") {
			return p.python(Expression)
		}
	}
	b := p.newText(claim)
	p.firstRow(b)
	if b.bare == nil && strings.HasSuffix(b.value.String(), ":") {
		p.errorf(b.text.Pos, "syntax", "a claim does not end with \":\", and a Python condition goes in backticks")
	}
	return b.finish()
}

func (p *parser) loop(pos diag.Pos, c context) Stmt {
	if p.accept(":") {
		return &While{Pos: pos, Cond: p.condition(), Body: p.block(c.inner())}
	}
	loop := &For{Pos: pos}
	parsed := p.try(func() {
		p.header(c.inner(), func() {
			loop.Binder = p.binder()
			if p.space(); !p.sees("`") {
				p.expected("the items to loop over, in backticks")
			}
			loop.Items = p.python(Expression)
			p.expect(":", "after the items")
			p.endLine()
		})
		loop.Body = p.block(c.inner())
	})
	if p.sequel(c, "map") {
		loop.Map = p.block(c.inner())
	}
	if !parsed {
		panic(bailout{})
	}
	return loop
}

// binder parses `[name]:`.
func (p *parser) binder() Ident {
	p.expect("[", "before the name to bind")
	name := p.name("the name to bind")
	p.expect("]", "after the name, which takes no type here")
	p.expect(":", `after "]"`)
	return name
}

func (p *parser) importing(pos diag.Pos, c context) *Import {
	p.onlyAtTop(pos, c, "> import:")
	p.space()
	start, path := p.pos(), p.rest()
	if end := strings.IndexAny(path, " \t:#"); end >= 0 {
		path = path[:end]
	}
	if slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool { return !IsName(part) }) {
		p.failf(start, "bad-name", `%.80q is not a module's path, which is names joined by "/", without ".kedi"`, path)
	}
	p.at += len(path)
	selective := p.accept(":")
	p.endLine()
	if !selective {
		return &Import{Pos: pos, Path: path}
	}
	names, seen := p.names(c), nameSet{}
	for _, name := range names {
		p.once(seen, name, "name")
	}
	return &Import{Pos: pos, Path: path, Names: names}
}

func (p *parser) exporting(pos diag.Pos, c context) *Export {
	p.onlyAtTop(pos, c, "> export:")
	if p.accept("*") {
		p.endLine()
		return &Export{Pos: pos, All: true}
	}
	if !p.atEnd() {
		p.expected(`"*", or an indented list of names`)
	}
	return &Export{Pos: pos, Names: p.names(c)}
}

// names parses a body of one name a line.
func (p *parser) names(c context) (names []Ident) {
	p.body(c.width, func() {
		names = append(names, p.name("a name"))
		p.endLine()
	})
	return names
}

func (p *parser) optimize(pos diag.Pos, c context, name string) *Optimize {
	optimize := &Optimize{Pos: pos, Label: p.label("a label")}
	if name == "evolve" {
		optimize.Body = p.block(c.inner())
		return optimize
	}
	if !c.procedure {
		p.errorf(pos, "misplaced", `"> optimize:" belongs in a procedure`)
	}
	optimize.Body = []Stmt{p.soleTemplate(c, name, prompt)}
	return optimize
}

// soleTemplate parses a body that is one template.
func (p *parser) soleTemplate(c context, owner string, kind *textKind) (template *Template) {
	p.body(c.width, func() {
		pos := p.pos()
		if template != nil || !p.take(">>") {
			p.errorf(pos, "syntax", `"> %s:" holds exactly one prompt, which starts with ">>"`, owner)
			if template != nil || !isRow(p.rest()) {
				panic(bailout{})
			}
		}
		template = &Template{Pos: pos, Text: p.rows(kind, p.width)}
	})
	if template == nil {
		panic(bailout{})
	}
	return template
}
