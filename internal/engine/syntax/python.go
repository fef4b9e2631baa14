package syntax

import (
	"strings"

	"github.com/kedid/kedid/internal/engine/diag"
)

// python parses the inline Python whose opening backtick is at the cursor.
func (p *parser) python(form Form) *Python {
	pos, start := p.pos(), p.at
	end := closing(p.rest())
	if end < 0 {
		p.at = len(p.line)
		p.failf(pos, "unclosed", "this backtick is not closed on its line; write \\` for the character itself")
	}
	code := strings.Trim(p.rest()[1:end], blanks)
	if code == "" {
		p.at = len(p.line) - len(strings.TrimLeft(p.rest()[end:], "`"))
		p.failf(pos, "syntax", "there is no Python between these backticks")
	}
	p.at += strings.Index(p.rest()[1:], code[:1]) + 1
	python := &Python{Pos: p.pos(), Form: form, Code: strings.ReplaceAll(code, "\\`", "`")}
	python.Simple = parseSimple(python.Code, python.Pos)
	p.at = start + end + 1
	return python
}

// fence parses the block whose opening backticks are at the cursor.
func (p *parser) fence(form Form) *Python {
	pos := p.pos()
	p.at += len(fence)
	if !isEnd(p.rest()) {
		p.errorf(p.pos(), "syntax", "nothing may follow the backticks that open a fence, not even the name of a language")
	}
	oneLine := strings.Contains(p.rest(), fence) && !isEnd(p.rest())
	p.at = len(p.line)
	if oneLine {
		return &Python{Pos: pos, Form: form}
	}
	lines, closed := p.linesUntil(fence)
	if !closed {
		p.errorf(pos, "unclosed", "this fence is never closed; end it with a line that holds only ```")
		return &Python{Pos: pos, Form: form}
	}
	code, margin := dedent(lines)
	return &Python{Pos: diag.Pos{File: p.path, Line: pos.Line + 1, Col: margin + 1}, Form: form, Code: code}
}

// isKeyword reports whether Python reserves name.
func isKeyword(name string) bool {
	switch name {
	case "False", "None", "True", "and", "as", "await", "else", "in", "is", "lambda", "not", "or":
		return true
	}
	return opensStatement(name)
}

func opensStatement(word string) bool {
	switch word {
	case "assert", "async", "break", "class", "continue", "def", "del", "elif", "except", "finally", "for",
		"from", "global", "if", "import", "nonlocal", "pass", "raise", "return", "try", "while", "with", "yield":
		return true
	}
	return false
}

// isStatement reports whether one line of Python is a statement rather than an expression. It need
// only be right about valid Python: a statement opens with a keyword, or has an assignment, an
// annotation or a semicolon outside all brackets, strings and parameters of lambdas.
func isStatement(code string) bool {
	code = strings.TrimLeft(code, blanks)
	if opensStatement(leadingWord(code)) {
		return true
	}
	brackets, lambdas := 0, 0
	for code != "" && code[0] != '#' {
		token := pythonToken(code)
		code = code[len(token):]
		switch token {
		case "(", "[", "{":
			brackets++
		case ")", "]", "}":
			brackets--
		}
		switch {
		case brackets > 0:
		case token == "lambda":
			lambdas++
		case token == ":" && lambdas > 0:
			lambdas--
		case token == ":", token == ";", token == "=" && lambdas == 0:
			return true
		}
	}
	return false
}

// pythonToken returns the word, string, comparison or single byte that opens code.
func pythonToken(code string) string {
	if word := leadingWord(code); word != "" {
		return word
	}
	for _, operator := range [...]string{"==", "!=", "<=", ">=", "<<", ">>"} {
		if strings.HasPrefix(code, operator) {
			return operator
		}
	}
	if code[0] != '"' && code[0] != '\'' {
		return code[:1]
	}
	quote := code[:1]
	if strings.HasPrefix(code, `"""`) || strings.HasPrefix(code, "'''") {
		quote = code[:3]
	}
	for i := len(quote); i < len(code); i++ {
		if code[i] == '\\' {
			i++
		} else if strings.HasPrefix(code[i:], quote) {
			return code[:i+len(quote)]
		}
	}
	return code
}
