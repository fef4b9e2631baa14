package syntax

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/kedid/kedid/internal/engine/diag"
)

// bailout is the panic that abandons a construct whose mistake has been reported. try stops it.
type bailout struct{}

// errorf reports a mistake after which parsing can go on as it was.
func (p *parser) errorf(pos diag.Pos, code, format string, args ...any) {
	if !p.errs.Full() {
		p.errs.Errorf(pos, code, format, args...)
	}
}

// failf reports a mistake and abandons the construct that holds it.
func (p *parser) failf(pos diag.Pos, code, format string, args ...any) {
	p.errorf(pos, code, format, args...)
	panic(bailout{})
}

func (p *parser) expected(what string) {
	p.failf(p.pos(), "syntax", "expected %s, found %s", what, p.found())
}

func (p *parser) found() string {
	if p.atEnd() {
		return "the end of the line"
	}
	if word := leadingWord(p.rest()); word != "" {
		return fmt.Sprintf("%.40q", word)
	}
	r, _ := utf8.DecodeRuneInString(p.rest())
	return fmt.Sprintf("%q", string(r))
}

// try runs parse and reports whether it came to its end.
func (p *parser) try(parse func()) (ok bool) {
	depth, inHeader := p.depth, p.inHeader
	defer func() {
		p.depth, p.inHeader = depth, inHeader
		if r := recover(); r != nil && r != (bailout{}) {
			panic(r)
		}
	}()
	parse()
	return true
}

// nested runs parse one level deeper. All of the parser's recursion passes through here.
func (p *parser) nested(parse func()) {
	if p.depth >= p.maxNesting {
		pos := p.pos()
		p.at = len(p.line) // the rest of the line is too deep as well
		p.failf(pos, "limit", "this is nested more than %d deep (max-nesting)", p.maxNesting)
	}
	p.depth++
	parse()
	p.depth--
}

// skipBody passes over the rest of a construct that is not parsed: all that is indented deeper
// than width, fences, and the line that closes a header's parentheses.
func (p *parser) skipBody(width int) {
	for {
		if strings.HasSuffix(strings.TrimRight(p.rest(), blanks), fence) {
			p.linesUntil(fence)
		}
		p.at = len(p.line)
		if next := p.peek(); next < width || next == width && p.upcoming()[0] != ')' {
			return
		}
		p.open()
	}
}

// abandon recovers from a statement that began at pos, with the given indentation.
func (p *parser) abandon(pos diag.Pos, width int) *Bad {
	bad := &Bad{Pos: pos}
	for rest := p.lines[pos.Line-1]; rest != ""; {
		word := leadingWord(rest)
		if IsName(word) {
			bad.Names = append(bad.Names, word)
		}
		rest = rest[max(len(word), 1):]
	}
	ranOn := p.row > pos.Line && p.width <= width && holdsOnly(p.line[:p.at], "") && !p.sees(")")
	if ranOn {
		// A header was left open and ran into the next statement, which deserves its own turn.
		p.next = p.row - 1
	} else {
		p.skipBody(width)
	}
	return bad
}
