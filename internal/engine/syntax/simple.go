package syntax

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kedid/kedid/internal/engine/diag"
)

const (
	// Anything deeper or longer is left to Python, which has limits of its own.
	maxSimpleDepth = 64
	maxDigits      = 4300
)

// ParseSimple parses code if it is within the subset that needs no Python, and returns nil otherwise.
func ParseSimple(code string) Simple { return parseSimple(code, diag.Pos{}) }

func parseSimple(code string, pos diag.Pos) Simple {
	s := simpleParser{rest: code, pos: pos}
	parsed := s.expr(0)
	if s.space(); s.rest != "" {
		return nil
	}
	return parsed
}

// A simpleParser's methods return nil for all that they do not know, which is never a mistake.
type simpleParser struct {
	rest string
	pos  diag.Pos
}

func (s *simpleParser) advance(n int) {
	if s.pos.Line > 0 {
		s.pos.Col += utf8.RuneCountInString(s.rest[:n])
	}
	s.rest = s.rest[n:]
}

func (s *simpleParser) space() { s.advance(len(s.rest) - len(strings.TrimLeft(s.rest, blanks))) }

func (s *simpleParser) accept(token string) bool {
	if s.space(); !strings.HasPrefix(s.rest, token) {
		return false
	}
	s.advance(len(token))
	return true
}

func (s *simpleParser) expr(depth int) Simple {
	s.space()
	pos := s.pos
	switch {
	case depth > maxSimpleDepth:
		return nil
	case s.accept("["):
		return s.list(pos, depth+1)
	case s.accept("{"):
		return s.dict(pos, depth+1)
	}
	if constant := s.constant(); constant != nil {
		return constant
	}
	return s.path(depth)
}

func (s *simpleParser) list(pos diag.Pos, depth int) Simple {
	list := &List{Pos: pos}
	for !s.accept("]") {
		item := s.expr(depth)
		if item == nil || !s.accept(",") && !strings.HasPrefix(s.rest, "]") {
			return nil
		}
		list.Items = append(list.Items, item)
	}
	return list
}

func (s *simpleParser) dict(pos diag.Pos, depth int) Simple {
	dict := &Dict{Pos: pos}
	for !s.accept("}") {
		key := s.expr(depth)
		switch key.(type) {
		case nil, *List, *Dict:
			return nil
		}
		if !s.accept(":") {
			return nil
		}
		value := s.expr(depth)
		if value == nil || !s.accept(",") && !strings.HasPrefix(s.rest, "}") {
			return nil
		}
		dict.Keys, dict.Values = append(dict.Keys, key), append(dict.Values, value)
	}
	return dict
}

// path parses a name and the attributes and indexes that follow it.
func (s *simpleParser) path(depth int) Simple {
	pos := s.pos
	name := s.name()
	if name == "" {
		return nil
	}
	var path Simple = &Ident{Pos: pos, Name: name}
	for ; depth <= maxSimpleDepth; depth++ {
		switch {
		case s.accept("."):
			if name = s.name(); name == "" {
				return nil
			}
			path = &Attribute{Pos: pos, Of: path, Name: name}
		case s.accept("["):
			key := s.constant()
			if key == nil || !s.accept("]") {
				return nil
			}
			path = &Index{Pos: pos, Of: path, Key: key}
		default:
			return path
		}
	}
	return nil
}

func (s *simpleParser) name() string {
	s.space()
	name := leadingName(s.rest)
	if isKeyword(name) {
		return ""
	}
	s.advance(len(name))
	return name
}

func (s *simpleParser) constant() *Constant {
	s.space()
	value, size := literal(s.rest)
	if size == 0 {
		return nil
	}
	constant := &Constant{Pos: s.pos, Value: value}
	s.advance(size)
	return constant
}

// literal reads the Python literal that opens code. Its size is 0 if there is none.
func literal(code string) (value any, size int) {
	word := leadingName(code)
	switch quoted := code[len(word):]; {
	case word == "None":
		return nil, len(word)
	case word == "True", word == "False":
		return word == "True", len(word)
	case strings.HasPrefix(quoted, `"`) || strings.HasPrefix(quoted, "'"):
		end := closing(quoted)
		if end < 0 || strings.ContainsAny(quoted[:end], "\x00\r\n") {
			return nil, 0
		}
		if word == "r" || word == "R" {
			return quoted[1:end], len(word) + end + 1
		}
		if text, ok := unquote(quoted[1:end]); ok && word == "" {
			return text, end + 1
		}
	case word == "":
		return number(code)
	}
	return nil, 0
}

var (
	numberPattern  = regexp.MustCompile(strings.ReplaceAll(`^[-+]?(?:D\.(?:D)?|\.D|D)(?:[eE][-+]?D)?`, "D", `[0-9](?:_?[0-9])*`))
	leadingZeroInt = regexp.MustCompile(`^[-+]?0[0-9]`)
)

func number(code string) (value any, size int) {
	head := code[:min(len(code), maxDigits)]
	written := numberPattern.FindString(head[:len(head)-len(strings.TrimLeft(head, "0123456789_.eE+-"))])
	digits := strings.ReplaceAll(written, "_", "")
	switch {
	case written == "" || leadingWord(code[len(written):]) != "":
	case strings.ContainsAny(digits, ".eE"):
		if f, err := strconv.ParseFloat(digits, 64); err == nil {
			return f, len(written)
		}
	case !leadingZeroInt.MatchString(digits):
		if n, ok := new(big.Int).SetString(digits, 10); ok {
			return n, len(written)
		}
	}
	return nil, 0
}

// unquote resolves Python's escapes in body, in which no backslash is last. It declines named
// characters and surrogates.
func unquote(body string) (string, bool) {
	var b strings.Builder
	for {
		plain, escape, found := strings.Cut(body, `\`)
		b.WriteString(plain)
		if !found {
			return b.String(), true
		}
		octal := escape[:min(3, len(escape))]
		octal = octal[:len(octal)-len(strings.TrimLeft(octal, "01234567"))]
		switch c := escape[0]; {
		case c == 'N':
			return "", false
		case c == '"', c == '\'':
			b.WriteByte(c)
			body = escape[1:]
		case octal != "":
			code, _ := strconv.ParseInt(octal, 8, 16) // three octal digits always fit
			b.WriteRune(rune(code))
			body = escape[len(octal):]
		case strings.IndexByte(`\abfnrtvxuU`, c) >= 0: // these mean the same in Go
			r, _, tail, err := strconv.UnquoteChar(body[len(plain):], 0)
			if err != nil {
				return "", false
			}
			b.WriteRune(r)
			body = tail
		default:
			b.WriteByte('\\')
			body = escape
		}
	}
}
