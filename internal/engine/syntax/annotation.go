package syntax

// target parses `[name]` or `[name: type]`.
func (p *parser) target() *Target {
	target := p.openTarget()
	p.closeTarget(target)
	return target
}

func (p *parser) openTarget() *Target {
	p.expect("[", "before the name")
	return &Target{Ident: p.name(`a name after "[" (write \[ for the character itself)`)}
}

func (p *parser) closeTarget(target *Target) {
	if !p.accept(":") {
		p.expect("]", `after the name (write \[ for the character itself)`)
		return
	}
	annotation := p.annotation()
	p.expect("]", "after the type")
	target.Type = annotation
}

func (p *parser) annotation() Type {
	first := p.term()
	if !p.accept("|") {
		return first
	}
	union := &Union{Pos: first.Position(), Members: []Type{first, p.term()}}
	for p.accept("|") {
		union.Members = append(union.Members, p.term())
	}
	return union
}

func (p *parser) term() Type {
	if p.space(); p.sees("`") {
		return p.python(Expression)
	}
	named := &Named{Ident: p.name("a type")}
	if p.sees(".") {
		p.failf(p.pos(), "syntax", "a type with a dot in its name is Python; write it in backticks")
	}
	if p.accept("[") {
		p.nested(func() {
			for more := true; more; more = p.accept(",") && !p.closesNext() {
				named.Args = append(named.Args, p.typeArgument(named.Name == "Literal"))
			}
		})
		p.expect("]", "to close the arguments of "+named.Name)
	}
	return named
}

func (p *parser) closesNext() bool {
	p.space()
	return p.sees("]")
}

func (p *parser) typeArgument(inLiteral bool) Type {
	p.space()
	pos := p.pos()
	value, size := literal(p.rest())
	switch value.(type) {
	case nil, float64:
		if p.sees(`"`) || p.sees("'") {
			p.failf(pos, "syntax", "this string is not closed, or has a faulty escape")
		}
		return p.annotation()
	case string:
	default:
		if !inLiteral {
			return p.annotation()
		}
	}
	p.at += size
	return &Constant{Pos: pos, Value: value}
}
