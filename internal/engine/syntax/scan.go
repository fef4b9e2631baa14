package syntax

import (
	"strings"
	"unicode/utf8"

	"github.com/kedid/kedid/internal/engine/diag"
)

// What a character means in Kedi depends on where it stands, so there is no token stream: the
// parser reads characters from one line at a time, and decides itself when to open the next.

const (
	blanks       = " \t"
	blockComment = "###"
	fence        = "```"
	tabWidth     = 4
	endOfFile    = -1 // the indentation after the last line, which closes every block
)

type parser struct {
	path       string
	lines      []string
	maxNesting int
	unplaced   bool // the text is not a file, so its lines and columns would mean nothing
	errs       diag.List

	next    int    // index of the first line not yet opened
	skipped int    // blank lines passed since the open line
	row     int    // number of the open line
	line    string // its text
	width   int    // its indentation
	at      int    // offset of the cursor in it

	// The last place whose column was counted, so that a long line is not counted again and again.
	countedAt, countedCol int

	depth    int
	inHeader bool // inside a header's parentheses, where a line break is only space
}

// peek passes over blank and comment lines, and returns the indentation of the line after them.
func (p *parser) peek() int {
	for p.skipRemarks() {
		p.readBlockComment()
	}
	if p.next == len(p.lines) {
		return endOfFile
	}
	return indentation(p.lines[p.next])
}

// skipRemarks passes over blank lines and line comments, and reports whether a block comment follows.
func (p *parser) skipRemarks() bool {
	for ; p.next < len(p.lines); p.next++ {
		switch content := p.upcoming(); {
		case content == "":
			p.skipped++
		case content[0] != '#':
			return false
		case holdsOnly(content, blockComment):
			return true
		}
	}
	return false
}

func (p *parser) readBlockComment() []string {
	opening := p.upcomingPos()
	p.next++
	body, closed := p.linesUntil(blockComment)
	if !closed {
		p.errorf(opening, "unclosed", "this block comment is never closed; end it with a line that holds only ###")
	}
	return body
}

// linesUntil takes lines as they are, up to and without one that holds only the delimiter.
func (p *parser) linesUntil(delimiter string) (body []string, closed bool) {
	first := p.next
	for ; p.next < len(p.lines); p.next++ {
		if holdsOnly(p.lines[p.next], delimiter) {
			p.next++
			return p.lines[first : p.next-1], true
		}
	}
	return p.lines[first:], false
}

// upcoming returns the next line without its indentation.
func (p *parser) upcoming() string { return strings.TrimLeft(p.lines[p.next], blanks) }

func (p *parser) upcomingPos() diag.Pos {
	if p.unplaced {
		return diag.Pos{File: p.path}
	}
	return diag.Pos{File: p.path, Line: p.next + 1, Col: len(p.lines[p.next]) - len(p.upcoming()) + 1}
}

// open puts the cursor on the first character of the next line.
func (p *parser) open() {
	p.line = p.lines[p.next]
	p.at = len(p.line) - len(p.upcoming())
	p.width = indentation(p.line)
	p.next++
	p.row = p.next
	p.skipped, p.countedAt, p.countedCol = 0, 0, 0
}

func (p *parser) rest() string { return p.line[p.at:] }

func (p *parser) pos() diag.Pos {
	if p.unplaced {
		return diag.Pos{File: p.path}
	}
	if p.at < p.countedAt {
		p.countedCol -= utf8.RuneCountInString(p.line[p.at:p.countedAt])
	} else {
		p.countedCol += utf8.RuneCountInString(p.line[p.countedAt:p.at])
	}
	p.countedAt = p.at
	return diag.Pos{File: p.path, Line: p.row, Col: p.countedCol + 1}
}

// atEnd reports whether nothing but a comment is left of the line.
func (p *parser) atEnd() bool { return p.at == len(p.line) || p.line[p.at] == '#' }

func (p *parser) space() {
	p.at = len(p.line) - len(strings.TrimLeft(p.rest(), blanks))
	if p.inHeader && p.atEnd() && p.peek() != endOfFile {
		p.open()
	}
}

// sees reports whether s is at the cursor.
func (p *parser) sees(s string) bool { return strings.HasPrefix(p.rest(), s) }

// take consumes s if it is at the cursor.
func (p *parser) take(s string) bool {
	if !p.sees(s) {
		return false
	}
	p.at += len(s)
	return true
}

// accept consumes s if it is the next thing after any space.
func (p *parser) accept(s string) bool {
	p.space()
	return p.take(s)
}

func (p *parser) expect(s, why string) {
	if !p.accept(s) {
		p.expected(`"` + s + `" ` + why)
	}
}

func (p *parser) endLine() {
	if p.space(); !p.atEnd() {
		p.expected("the end of the line")
	}
}

func (p *parser) name(what string) Ident {
	p.space()
	name := Ident{Pos: p.pos(), Name: leadingName(p.rest())}
	if name.Name == "" {
		p.expected(what)
	}
	p.at += len(name.Name)
	return name
}

// IsName reports whether s has the form of a name.
func IsName(s string) bool { return s != "" && leadingName(s) == s }

func leadingName(s string) string {
	if s == "" || isDigit(s[0]) {
		return ""
	}
	return leadingWord(s)
}

func leadingWord(s string) string {
	n := 0
	for n < len(s) && (s[n] == '_' || isDigit(s[n]) || 'a' <= s[n]|0x20 && s[n]|0x20 <= 'z') {
		n++
	}
	return s[:n]
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func holdsOnly(line, s string) bool { return strings.Trim(line, blanks) == s }

// isEnd reports whether s is blank or a comment.
func isEnd(s string) bool {
	s = strings.TrimLeft(s, blanks)
	return s == "" || s[0] == '#'
}

// closing returns the offset of the unescaped quote or backtick that matches s[0], or -1.
func closing(s string) int {
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case s[0]:
			return i
		}
	}
	return -1
}

func indentation(line string) int {
	margin := line[:len(line)-len(strings.TrimLeft(line, blanks))]
	return len(margin) + (tabWidth-1)*strings.Count(margin, "\t")
}

// dedent joins lines without their common indentation, and says how many characters that was.
func dedent(lines []string) (text string, removed int) {
	common := -1
	for _, line := range lines {
		if content := strings.TrimLeft(line, blanks); content != "" && (common < 0 || indentation(line) < common) {
			common, removed = indentation(line), len(line)-len(content)
		}
	}
	var b strings.Builder
	for i, line := range lines {
		if i > 0 {
			b.WriteByte('\n')
		}
		width := 0
		for ; width < common && line != ""; line = line[1:] {
			width += indentation(line[:1])
		}
		if line != "" && common >= 0 {
			b.WriteString(strings.Repeat(" ", width-common)) // what is left of a tab
			b.WriteString(line)
		}
	}
	return b.String(), removed
}
