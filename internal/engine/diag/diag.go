// Package diag describes what is wrong with a program, and where.
package diag

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Pos is a place in a program. Lines and columns count from 1, columns in code points.
// A definition that has no source text has only a File, such as "tools[refund].parameters[amount]".
type Pos struct {
	File      string
	Line, Col int
}

// Position lets a syntax node report its place by embedding a Pos.
func (p Pos) Position() Pos { return p }

// Place formats p as editors expect it. It is not String, which every node would inherit.
func (p Pos) Place() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, max(p.Col, 1))
}

// A Diagnostic is one mistake in a program.
type Diagnostic struct {
	Pos
	// Code names the kind of mistake for tools, in kebab case: "unknown-name".
	Code    string
	Message string
	// Source is the line at Pos, if there is one.
	Source string
	// Warning marks a likely mistake that does not stop the program from running.
	Warning bool
}

// String formats d with its source line and a caret.
func (d Diagnostic) String() string {
	message := d.Message
	if d.Warning {
		message = "warning: " + message
	}
	return d.Place() + ": " + message + Excerpt(d.Source, d.Col)
}

// Excerpt returns two further lines for a message: source, and a caret under its column col.
func Excerpt(source string, col int) string {
	if source == "" {
		return ""
	}
	// A prompt can be one very long line, so show only what surrounds the caret.
	const reach = 80
	line := []rune(source)
	at := min(max(col-1, 0), len(line))
	from, to := max(at-reach, 0), min(at+reach, len(line))
	margin := strings.Map(func(r rune) rune {
		if r == '\t' {
			return r
		}
		return ' '
	}, string(line[from:at]))
	return "\n  " + string(line[from:to]) + "\n  " + margin + "^"
}

// maxListed bounds a List, as a file that is not Kedi at all has a mistake on every line.
const maxListed = 100

// A List collects diagnostics. One that holds more than warnings is an error.
type List []Diagnostic

// Errorf adds a mistake that stops the program from running.
func (l *List) Errorf(pos Pos, code, format string, args ...any) {
	l.Add(Diagnostic{Pos: pos, Code: code, Message: fmt.Sprintf(format, args...)})
}

// Warnf adds a warning.
func (l *List) Warnf(pos Pos, code, format string, args ...any) {
	l.Add(Diagnostic{Pos: pos, Code: code, Message: fmt.Sprintf(format, args...), Warning: true})
}

// Add adds those of ds that are new and fit. Warnings never crowd out the first error.
func (l *List) Add(ds ...Diagnostic) {
	for _, d := range ds {
		fits := !l.Full() || !d.Warning && !l.Failed()
		if fits && !slices.Contains(*l, d) {
			*l = append(*l, d)
		}
	}
}

// Full reports whether further diagnostics are dropped, so that costly ones need not be prepared.
func (l List) Full() bool { return len(l) >= maxListed }

// Failed reports whether l holds more than warnings.
func (l List) Failed() bool {
	return slices.ContainsFunc(l, func(d Diagnostic) bool { return !d.Warning })
}

// Sort orders l by place.
func (l List) Sort() {
	slices.SortStableFunc(l, func(a, b Diagnostic) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Col, b.Col))
	})
}

func (l List) Error() string {
	lines := make([]string, len(l))
	for i, d := range l {
		lines[i] = d.String()
	}
	return strings.Join(lines, "\n")
}
