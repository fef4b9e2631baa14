package syntax

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/kedid/kedid/internal/engine/diag"
)

// Parse parses one file. It goes on after a mistake, to report as many as it can, and the File
// holds whatever could be understood.
func Parse(path string, src []byte, maxNesting int) (*File, diag.List) {
	p := &parser{path: path, maxNesting: maxNesting}
	file := &File{Path: path}
	if p.decode(src) {
		if p.peek() == 0 && strings.HasPrefix(p.upcoming(), fence) {
			p.open()
			file.Prelude = p.fence(Prelude)
		}
		file.Body = p.statements(context{width: endOfFile, top: true})
	}
	file.Lines = p.lines
	for i := range p.errs {
		p.errs[i].Source = p.lines[p.errs[i].Line-1]
	}
	p.errs.Sort()
	return file, p.errs
}

// ParseType parses an annotation that is not part of a file. All its positions are place.
func ParseType(place, text string, maxNesting int) (Type, diag.List) {
	p := &parser{path: place, lines: splitLines(text), maxNesting: maxNesting, inHeader: true, unplaced: true}
	var parsed Type
	p.try(func() {
		t := p.annotation()
		p.endLine()
		parsed = t
	})
	return parsed, p.errs
}

// decode splits src into lines, and reports whether it is text.
func (p *parser) decode(src []byte) bool {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(src))
	p.lines = splitLines(strings.ToValidUTF8(text, string(utf8.RuneError)))
	if err == nil && utf8.ValidString(text) {
		return true
	}
	pos := diag.Pos{File: p.path, Line: 1, Col: 1}
	text = lineEnds.Replace(text)
	for i, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)) {
			break
		}
		if pos.Col++; r == '\n' {
			pos.Line, pos.Col = pos.Line+1, 1
		}
	}
	p.errorf(pos, "encoding", "this file is not valid UTF-8; save it as UTF-8")
	return false
}

// lineEnds takes a lone CR for the end of a line, as Python does.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func splitLines(text string) []string {
	return strings.Split(strings.TrimSuffix(lineEnds.Replace(text), "\n"), "\n")
}

// A context says where a statement stands, which decides what it may be.
type context struct {
	width     int    // the indentation of the line being parsed, or of the header that owns a body
	top       bool   // directly in the file
	direct    bool   // directly in a procedure's body
	procedure bool   // inside a procedure
	process   bool   // inside `> process:`, with no procedure in between
	holder    string // "profile" or "capability" inside one
}

// inner is the context of a branch or loop body.
func (c context) inner() context {
	c.top, c.direct = false, false
	return c
}

// body calls item on each line of the body of the header just read, with that line open.
// If item fails, the body goes on after whatever was indented under that line.
func (p *parser) body(outer int, item func()) {
	if !p.hasBody(outer) {
		return
	}
	width := p.peek()
	p.nested(func() {
		p.eachLine(outer, width, func() {
			if own := p.width; !p.try(item) {
				p.skipBody(own)
			}
		})
	})
}

func (p *parser) hasBody(outer int) bool {
	if p.peek() > outer {
		return true
	}
	p.errorf(p.pos(), "indentation", "expected an indented body after this line")
	return false
}

// eachLine opens each line that is indented deeper than outer, and expects it at width.
func (p *parser) eachLine(outer, width int, item func()) {
	for previous := width; p.peek() > outer && !p.errs.Full(); {
		before := p.width
		p.open()
		switch p.width {
		case width, previous: // a run of lines that are all off by the same is one mistake
		default:
			p.misindented(before)
		}
		previous = p.width
		item()
	}
}

func (p *parser) misindented(before int) {
	if p.width < before {
		p.errorf(p.pos(), "indentation", "this line's indentation matches no enclosing block")
	} else {
		p.errorf(p.pos(), "indentation", "this line is indented, but the line before it opens no block")
	}
}

// block parses the statements under the header just read.
func (p *parser) block(c context) (body []Stmt) {
	if p.hasBody(c.width) {
		p.nested(func() { body = p.statements(c) })
	}
	return body
}

func (p *parser) statements(c context) (body []Stmt) {
	width := p.peek()
	if c.top {
		width = 0
	}
	returned := false
	p.eachLine(c.width, width, func() {
		c.width = p.width
		pos := p.pos()
		var s Stmt
		if !p.try(func() { s = p.statement(c) }) {
			s = p.abandon(pos, c.width)
		}
		switch s.(type) {
		case *Export, *Test, *Eval, *Bad:
		default:
			if returned {
				p.errorf(pos, "unreachable", "this statement can never run, as it follows a return")
			}
			returned = !returned && returns(s)
		}
		body = append(body, s)
	})
	return body
}

// returns reports whether s always ends in a return.
func returns(s Stmt) bool {
	switch s := s.(type) {
	case *Return:
		return true
	case *If:
		return len(s.Then) > 0 && len(s.Else) > 0 && returns(s.Then[len(s.Then)-1]) && returns(s.Else[len(s.Else)-1])
	}
	return false
}
