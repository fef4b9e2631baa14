package syntax

import (
	"slices"

	"github.com/kedid/kedid/internal/engine/diag"
)

// member parses the start of a nested directive, which must be one of names, as rule tells the author.
func (p *parser) member(rule string, names ...string) Ident {
	pos := p.pos()
	opened := p.take(">")
	p.space()
	if name := leadingName(p.rest()); !opened || !slices.Contains(names, name) {
		p.failf(pos, "misplaced", "%s%s", rule, diag.Suggest(name, names))
	}
	return p.name("a directive")
}

func (p *parser) test(pos diag.Pos, c context) *Test {
	test := &Test{Pos: pos, Name: p.label("the name of the suite")}
	seen := nameSet{}
	p.body(c.width, func() {
		width := p.width
		p.member(`a "@test:" holds only "> case:" blocks`, "case")
		p.expect(":", "after case")
		name := p.label("the name of the case")
		p.once(seen, name, "case")
		var code *Python
		p.body(width, func() {
			switch {
			case code != nil || !p.sees("`"):
				p.failf(p.pos(), "syntax", "a case holds exactly one piece of Python")
			case p.sees(fence):
				code = p.fence(Fence)
			default:
				code = p.python(Statement)
				p.endLine()
			}
			test.Cases = append(test.Cases, &Case{Ident: name, Code: code})
		})
	})
	return test
}

func (p *parser) eval(pos diag.Pos, c context) *Eval {
	eval := &Eval{Pos: pos, Name: p.label("the name of the suite")}
	seen := map[string]nameSet{"data": {}, "test_data": {}, "metric": {}}
	p.body(c.width, func() {
		width := p.width
		kind := p.member(`an "@eval:" holds only "> data:", "> test_data:" and "> metric:"`, "data", "test_data", "metric")
		p.expect(":", "after "+kind.Name)
		part := &EvalPart{Kind: kind.Name, Ident: p.name("a name")}
		if part.Kind == "metric" && len(seen[part.Kind]) > 0 {
			p.failf(kind.Pos, "duplicate", `an "@eval:" has only one metric`)
		}
		p.once(seen[part.Kind], part.Ident, "dataset")
		if part.Kind == "metric" && p.accept("(") {
			part.Dataset = new(p.name("the name of a dataset"))
			p.expect(")", "after the name of the dataset")
		}
		p.expect(":", "to end the header")
		p.endLine()
		p.body(width, func() {
			if pos := p.pos(); part.Value != nil || !p.take("=") {
				p.failf(pos, "syntax", `"> %s:" holds exactly one return, which starts with "="`, part.Kind)
			}
			part.Value = p.value()
			eval.Parts = append(eval.Parts, part)
		})
	})
	return eval
}
