package syntax

import (
	"strings"
	"unicode/utf8"

	"github.com/kedid/kedid/internal/engine/diag"
)

// A textKind says which segments a text may hold.
type textKind struct {
	name                        string
	captures, references, calls bool
}

var (
	prompt       = &textKind{name: "a prompt", captures: true, references: true, calls: true}
	invoke       = &textKind{name: `a prompt after "<<"`, references: true, calls: true}
	claim        = &textKind{name: "a claim", references: true, calls: true}
	message      = &textKind{name: "a message to a task", references: true, calls: true}
	rightSide    = &textKind{name: "a value", captures: true, calls: true}
	shown        = &textKind{name: "shown text", calls: true}
	argument     = &textKind{name: "an argument", calls: true}
	instructions = &textKind{name: "instructions"}
)

// Captures returns the captures of t, in order.
func (t *Text) Captures() []*Target {
	var captures []*Target
	for _, segment := range t.Segments {
		if target, ok := segment.(*Target); ok {
			captures = append(captures, target)
		}
	}
	return captures
}

// LoneInsert returns the operand of a text that is one insert, which may pass its value as it is.
// It returns nil for any other expression.
func LoneInsert(e Expr) Operand {
	if text, ok := e.(*Text); ok && len(text.Segments) == 1 {
		if insert, ok := text.Segments[0].(*Insert); ok {
			return insert.Operand
		}
	}
	return nil
}

// A textBuilder gathers one text. It holds unescaped space back until something follows it on the
// same row, which is how rows come to be trimmed.
type textBuilder struct {
	kind *textKind
	text *Text

	charsPos      diag.Pos
	value, marked strings.Builder
	held          string
	midRow        bool

	bare     *Python // the last Python written without angle brackets
	captured nameSet
	faulty   bool // a segment on this row did not parse, so its remains are no new mistake
}

func (p *parser) newText(kind *textKind) *textBuilder {
	p.space()
	return &textBuilder{kind: kind, text: &Text{Pos: p.pos()}}
}

func (b *textBuilder) write(pos diag.Pos, value, marked string) {
	if b.value.Len() == 0 {
		b.charsPos = pos
	}
	if b.midRow {
		b.value.WriteString(b.held)
		b.marked.WriteString(b.held)
	}
	b.value.WriteString(value)
	b.marked.WriteString(marked)
	b.held, b.midRow = "", true
}

func (b *textBuilder) add(segment Segment) {
	b.write(segment.Position(), "", "")
	b.flush()
	b.text.Segments = append(b.text.Segments, segment)
}

func (b *textBuilder) flush() {
	if b.value.Len() > 0 {
		b.text.Segments = append(b.text.Segments, &Chars{Pos: b.charsPos, Value: b.value.String(), Marked: b.marked.String()})
		b.value.Reset()
		b.marked.Reset()
	}
}

func (b *textBuilder) finish() *Text {
	b.flush()
	return b.text
}

// finishExpr is finish, except that Python alone in its backticks is not text.
func (b *textBuilder) finishExpr() Expr {
	if b.flush(); b.bare != nil && len(b.text.Segments) == 1 {
		return b.bare
	}
	return b.text
}

func (p *parser) text(kind *textKind) *Text {
	b := p.newText(kind)
	p.firstRow(b)
	return b.finish()
}

func (p *parser) expr(kind *textKind) Expr {
	b := p.newText(kind)
	p.firstRow(b)
	return b.finishExpr()
}

func (p *parser) firstRow(b *textBuilder) {
	if p.atEnd() {
		p.errorf(p.pos(), "syntax", "expected %s, found the end of the line", b.kind.name)
	}
	p.segments(b)
}

// nextRow opens the next line and adds it to b, with the blank lines before it.
func (p *parser) nextRow(b *textBuilder) {
	breaks := strings.Repeat("\n", 1+p.skipped)
	b.held = ""
	b.write(p.pos(), breaks, breaks)
	b.midRow, b.faulty = false, false
	p.open()
	p.segments(b)
}

// rows parses what follows ">>" on a line of the given indentation, and the rows that continue it.
func (p *parser) rows(kind *textKind, width int) *Text {
	b := p.newText(kind)
	p.firstRow(b)
	for previous := width; p.peek() >= width && isRow(p.upcoming()); {
		if next := p.peek(); next != width && next != previous {
			p.errorf(p.upcomingPos(), "indentation", "the rows of a prompt have the same indentation as its \">>\"")
		}
		previous = p.peek()
		p.nextRow(b)
	}
	return b.finish()
}

// isRow reports whether line, under a template, continues it.
func isRow(line string) bool {
	switch line[0] {
	case '>', '@', '=':
		return false
	case '~':
		return strings.HasPrefix(line, "~~")
	case '[':
		rest := afterTarget(line)
		return rest == "" || opensWithReference(rest)
	case '`':
		if strings.HasPrefix(line, fence) {
			return false
		}
		end := closing(line)
		return end < 0 || !isEnd(line[end+1:]) || !isStatement(line[1:end])
	}
	return true
}

func opensWithReference(s string) bool {
	s, ok := strings.CutPrefix(s, "<<")
	name := leadingName(s)
	s = s[len(name):]
	return ok && name != "" && (strings.HasPrefix(s, ">>") || strings.HasPrefix(s, "(") && strings.Contains(s, ")>>"))
}

// segments adds the rest of the line to b or, in an argument, all up to its end.
func (p *parser) segments(b *textBuilder) {
	special := " \t\\~<>[]`#"
	if b.kind == argument {
		special += ",)"
	}
	for !p.atEnd() && !p.errs.Full() {
		rest := p.rest()
		switch rest[0] {
		case ' ', '\t':
			p.space()
			b.held = rest[:len(rest)-len(p.rest())]
		case '\\':
			p.escape(b)
		case '~':
			b.write(p.pos(), "~", "~")
			p.at++
			p.take("~")
		case '<', '[', '`':
			if b.kind == argument {
				p.segment(b)
			} else if !p.try(func() { p.segment(b) }) {
				b.faulty = true
			}
		case '>', ']':
			if !b.faulty {
				p.errorf(p.pos(), "syntax", `%q closes nothing; write \%s for the character itself`, rest[:1], rest[:1])
			}
			b.faulty = true
			p.at++
		default:
			n := strings.IndexAny(rest, special)
			if n == 0 {
				return
			} else if n < 0 {
				n = len(rest)
			}
			b.write(p.pos(), rest[:n], rest[:n])
			p.at += n
		}
	}
}

func (p *parser) escape(b *textBuilder) {
	pos := p.pos()
	p.at++
	if strings.TrimLeft(p.rest(), blanks) == "" {
		if p.next == len(p.lines) {
			p.errorf(pos, "escape", `this backslash joins the next line, but there is none; write \\ for the character itself`)
			return
		}
		p.open()
		b.held = " "
		return
	}
	r, size := utf8.DecodeRuneInString(p.rest())
	p.at += size
	switch value := unescape(r); value {
	case "":
		p.errorf(pos, "escape", `unknown escape: a backslash before %q; write \\ for a backslash itself`, string(r))
	case "[", "]":
		b.write(pos, value, `\`+value)
	default:
		b.write(pos, value, value)
	}
}

// unescape returns what a backslash before r stands for, or "".
func unescape(r rune) string {
	switch r {
	case 'n':
		return "\n"
	case 't':
		return "\t"
	case 's':
		return " "
	case '<', '>', '[', ']', '(', ')', ',', '=', '@', '#', '~', '`', '\\':
		return string(r)
	}
	return ""
}

// segment parses the segment that the bracket or backtick at the cursor opens.
func (p *parser) segment(b *textBuilder) {
	pos := p.pos()
	switch {
	case p.sees("["):
		p.capture(b)
	case p.sees("`"):
		b.bare = p.python(Expression)
		if b.kind == claim {
			p.errorf(pos, "syntax", "end a Python condition with \":\", or write <`...`> to insert a value into a claim")
		}
		b.add(&Insert{Pos: pos, Operand: b.bare})
	case b.kind == instructions && p.take("<``>"):
		b.write(pos, "<``>", "<``>")
	case p.take("<<"):
		operand := p.operand(b.kind, pos, "<<", ">>")
		if !b.kind.references {
			p.errorf(pos, "misplaced", "%s cannot hold a reference; only a prompt or a claim has attachments", b.kind.name)
		}
		b.add(&Reference{Pos: pos, Operand: operand})
	default:
		p.at++
		b.add(&Insert{Pos: pos, Operand: p.operand(b.kind, pos, "<", ">")})
	}
}

func (p *parser) capture(b *textBuilder) {
	pos := p.pos()
	target := p.openTarget()
	if !b.kind.captures {
		p.closeTarget(target)
		p.errorf(pos, "misplaced", `%s cannot capture %q; write \[ and \] for the characters themselves`, b.kind.name, target.Name)
		return
	}
	b.add(target)
	if !p.try(func() { p.closeTarget(target) }) {
		// Keep the name, with a type that suits every use, so that those are not reported too.
		target.Type = &Named{Ident: Ident{Pos: pos, Name: "Any"}}
		panic(bailout{})
	}
	if b.captured == nil {
		b.captured = nameSet{}
	}
	p.once(b.captured, target.Ident, "capture")
}

// operand parses what stands between angle brackets, and the closing ones.
func (p *parser) operand(kind *textKind, pos diag.Pos, opener, closer string) (operand Operand) {
	switch {
	case opener == "<" && p.sees("`"):
		operand = p.python(Expression)
	case leadingName(p.rest()) == "":
		p.failf(pos, "syntax", `expected a name after %q, found %s; write \< for the character itself`, opener, p.found())
	default:
		name := p.name("a name")
		operand = &name
		if p.take("(") {
			if !kind.calls {
				p.errorf(pos, "misplaced", "%s cannot call %q; bind its result to a name first", kind.name, name.Name)
			}
			operand = p.call(name)
		} else if p.sees(".") || p.sees("[") {
			p.at += strings.IndexByte(p.rest(), '>') + 1 // an index is not to be taken for a capture
			p.failf(pos, "syntax", "only a plain name fits in %s...%s; for a part of %q, write <`...`>", opener, closer, name.Name)
		}
	}
	if !p.take(closer) {
		p.failf(pos, "unclosed", `this %q is not closed: expected %q, found %s; write \< for the character itself`, opener, closer, p.found())
	}
	return operand
}

func (p *parser) call(name Ident) *Call {
	call := &Call{Pos: name.Pos, Func: name}
	if p.accept(")") {
		return call
	}
	p.nested(func() {
		for more := true; more; more = p.take(",") {
			b := p.newText(argument)
			if p.sees(",") || p.sees(")") {
				p.expected("an argument")
			}
			p.segments(b)
			call.Args = append(call.Args, b.finishExpr())
		}
	})
	p.expect(")", "to close the call of "+name.Name)
	return call
}
