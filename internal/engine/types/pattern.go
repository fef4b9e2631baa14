package types

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"unicode"
)

const maxPatternBytes = 4096

// A pattern is a regular expression that text must, or if negated must not, contain a match of.
// It is compiled only while a value is judged: compiled, it can be thousands of times its size.
type pattern struct {
	source  string
	size    int // about the number of instructions, to which the cost of a match is proportional
	folds   int // how many wide ranges must have their case folded to compile it
	negated bool
}

const escape = `\\(?:u[[:xdigit:]]{4}|u\{[[:xdigit:]]+\}|U[[:xdigit:]]{8}|.)`

var (
	escapes = regexp.MustCompile(`(?s)` + escape)
	// patternTokens finds escapes, whole classes, the openings of lookarounds, and single characters.
	patternTokens = regexp.MustCompile(`(?s)` + escape + `|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]|\(\?<?[=!]|.`)
	// backtracking matches a token that has no meaning to an engine that runs in linear time.
	backtracking = regexp.MustCompile(`^(?:\(\?<?[=!]|\\[1-9k])$`)
	// Ignoring case costs milliseconds for each range that reaches far beyond ASCII.
	ignoreCase = regexp.MustCompile(`\(\?[msU-]*i[imsU-]*[:)]`)
	wideRange  = regexp.MustCompile(`-(?:[^[:ascii:]]|\\[xuU])|\\[wWS]`)
)

func newPattern(source string) (*pattern, error) {
	if len(source) > maxPatternBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxPatternBytes)
	}
	for _, token := range patternTokens.FindAllString(source, -1) {
		if backtracking.MatchString(token) {
			return nil, fmt.Errorf("lookaround and backreferences, such as %s, are not supported", token)
		}
	}
	// Any other flag checks the syntax as well, and costs nothing.
	cased := ignoreCase.ReplaceAllStringFunc(source, func(flags string) string { return strings.ReplaceAll(flags, "i", "s") })
	tree, err := syntax.Parse(escapes.ReplaceAllStringFunc(cased, codePoint), syntax.Perl)
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	p := &pattern{source: source, size: instructions(tree)}
	if cased != source {
		p.folds = len(wideRange.FindAllStringIndex(source, -1))
	}
	return p, nil
}

// PatternCost checks a regular expression without compiling it. It returns about the number of its
// instructions, and how many wide ranges would have their case folded.
func PatternCost(source string) (size, folds int, err error) {
	p, err := newPattern(source)
	if err != nil {
		return 0, 0, err
	}
	return p.size, p.folds, nil
}

func instructions(re *syntax.Regexp) int {
	n := 1
	if re.Op == syntax.OpLiteral {
		n = len(re.Rune)
	}
	for _, sub := range re.Sub {
		n += instructions(sub)
	}
	return n * max(1, re.Min, re.Max)
}

// newPatterns also takes lookaheads right after a leading ^, as Zod and Pydantic write them
// into schemas for emails and decimals. Each is then a pattern of its own.
func newPatterns(source string) ([]*pattern, error) {
	if len(source) > maxPatternBytes || !strings.HasPrefix(source, "^(?") {
		p, err := newPattern(source)
		return []*pattern{p}, err
	}
	var all []*pattern
	tokens := patternTokens.FindAllString(source[1:], -1)
	for len(tokens) > 0 && (tokens[0] == "(?!" || tokens[0] == "(?=") {
		end := outermost(tokens[1:], ")") + 1
		// After an alternation at the top, a lookahead would bind to the first branch alone.
		if end == 0 || outermost(tokens[end+1:], "|") >= 0 {
			break
		}
		p, err := newPattern("^(?:" + strings.Join(tokens[1:end+1], ""))
		if err != nil {
			return nil, err
		}
		p.negated = tokens[0] == "(?!"
		all, tokens = append(all, p), tokens[end+1:]
	}
	p, err := newPattern("^" + strings.Join(tokens, ""))
	return append(all, p), err
}

// outermost returns the index of the first want that is in no group, or -1.
func outermost(tokens []string, want string) int {
	depth := 0
	for i, token := range tokens {
		switch {
		case depth == 0 && token == want:
			return i
		case token[0] == '(':
			depth++
		case token == ")":
			depth--
		}
	}
	return -1
}

// expanded returns p in Go's syntax, whose own \d, \s and \w know only ASCII.
func (p *pattern) expanded() string {
	body := patternTokens.ReplaceAllStringFunc(p.source, func(token string) string {
		if ranges, ok := unicodeClasses()[token]; ok {
			return "[" + ranges + "]"
		}
		return escapes.ReplaceAllStringFunc(token, func(e string) string {
			if ranges, ok := unicodeClasses()[e]; ok {
				return ranges
			}
			return codePoint(e)
		})
	})
	// The empty group rules out the one-pass matcher, whose tables copy a class for each repetition.
	return "()(?:" + body + ")"
}

// codePoint respells \u and \U escapes for Go, and leaves others as they are.
func codePoint(escape string) string {
	if len(escape) > 2 && (escape[1] == 'u' || escape[1] == 'U') {
		return `\x{` + strings.Trim(escape[2:], "{}") + "}"
	}
	return escape
}

// unicodeClasses maps each class escape to what it stands for between brackets, by Unicode's
// guidelines for regular expressions (UTS #18).
var unicodeClasses = sync.OnceValue(func() map[string]string {
	classes := map[string]string{`\d`: `\p{Nd}`, `\D`: `\P{Nd}`}
	for name, ranges := range map[string]string{
		`\s`: spell(unicode.White_Space),
		`\w`: `\pL\pM\p{Nl}\p{Nd}\p{Pc}` + spell(unicode.Other_Alphabetic) + spell(unicode.Join_Control),
	} {
		for name, class := range map[string]string{name: "[" + ranges + "]", strings.ToUpper(name): "[^" + ranges + "]"} {
			tree, _ := syntax.Parse(class, syntax.Perl)
			var b strings.Builder
			for i := 0; i < len(tree.Rune); i += 2 {
				fmt.Fprintf(&b, `\x{%x}-\x{%x}`, tree.Rune[i], tree.Rune[i+1])
			}
			classes[name] = b.String()
		}
	}
	return classes
})

func spell(table *unicode.RangeTable) string {
	var b strings.Builder
	add := func(lo, hi, stride uint32) {
		for r := lo; r <= hi; r += stride {
			fmt.Fprintf(&b, `\x{%x}`, r)
		}
	}
	for _, r := range table.R16 {
		add(uint32(r.Lo), uint32(r.Hi), uint32(r.Stride))
	}
	for _, r := range table.R32 {
		add(r.Lo, r.Hi, r.Stride)
	}
	return b.String()
}

// validRegex reports whether text is a value of Regex. Nothing here runs it, so it may backtrack.
func validRegex(text string) bool {
	if len(text) > maxPatternBytes {
		return false
	}
	_, err := newPattern(patternTokens.ReplaceAllStringFunc(text, func(token string) string {
		switch {
		case token != `\Z` && !backtracking.MatchString(token):
			return token
		case token[0] == '(':
			return "("
		default:
			return "."
		}
	}))
	return err == nil
}
