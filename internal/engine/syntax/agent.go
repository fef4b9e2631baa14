package syntax

import "github.com/kedid/kedid/internal/engine/diag"

func (p *parser) use(pos diag.Pos, c context) *Use {
	use := &Use{Pos: pos}
	item := func() {
		quoted := p.accept("`")
		use.Names = append(use.Names, p.name("the name of a tool, a profile or a capability"))
		if quoted {
			p.expect("`", "after the name")
		}
		if p.accept(",") {
			p.failf(p.pos(), "syntax", `to use several names, list them under "> use:", one a line`)
		}
		p.endLine()
	}
	if p.space(); p.atEnd() {
		p.body(c.width, item)
	} else {
		item()
	}
	return use
}

func (p *parser) instructions(c context) *Text {
	if p.space(); !p.atEnd() {
		return p.text(instructions)
	}
	if !p.hasBody(c.width) {
		panic(bailout{})
	}
	p.open()
	b := p.newText(instructions)
	p.segments(b)
	for p.peek() > c.width {
		p.nextRow(b)
	}
	return b.finish()
}

// profile parses a profile or, as kind says, a capability.
func (p *parser) profile(pos diag.Pos, c context, kind string) *Profile {
	p.onlyAtTop(pos, c, "> "+kind+":")
	inside := context{width: c.width, holder: kind}
	profile := &Profile{Pos: pos}
	p.header(inside, func() { profile.Name = p.label("the name of the " + kind) })
	profile.Doc = p.docstring()
	profile.Body = p.block(inside)
	seen := nameSet{}
	for _, member := range profile.Body {
		switch member := member.(type) {
		case *Output:
			p.once(seen, Ident{Pos: member.Pos, Name: "output"}, "directive")
		case *Directive:
			if member.Name == "workflow" {
				p.once(seen, Ident{Pos: member.Pos, Name: member.Name}, "directive")
			}
		}
	}
	return profile
}

func (p *parser) task(pos diag.Pos, c context) *Task {
	task := &Task{Pos: pos, Binder: p.binder(), Child: p.label("the name of a subagent")}
	task.Text = p.soleTemplate(c, "task", prompt).Text
	return task
}

func (p *parser) optionalBinder() *Ident {
	if p.accept(":") {
		return nil
	}
	return new(p.binder())
}

func (p *parser) await(pos diag.Pos) *Await {
	await := &Await{Pos: pos, Binder: p.optionalBinder(), Task: p.name("the name of a task")}
	p.endLine()
	return await
}

func (p *parser) send(pos diag.Pos, c context, interrupt bool) *Send {
	send := &Send{Pos: pos, Interrupt: interrupt, Binder: p.optionalBinder(), Task: p.label("the name of a task")}
	owner := "send"
	if interrupt {
		owner = "interrupt"
	}
	send.Text = p.soleTemplate(c, owner, message).Text
	return send
}

func (p *parser) taskGroup(pos diag.Pos, c context) *TaskGroup {
	p.endLine()
	group := &TaskGroup{Pos: pos}
	p.body(c.width, func() {
		inside := context{width: p.width, procedure: c.procedure, process: true}
		pos := p.pos()
		p.member(`a "> task_group:" holds only "> await" lines, each with an optional "> process:"`, "await")
		arm := p.await(pos)
		group.Arms = append(group.Arms, arm)
		if p.sequel(inside, "process") {
			arm.Process = p.block(inside)
		}
	})
	return group
}
