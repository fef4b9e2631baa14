package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kedid/kedid/client"
	"github.com/kedid/kedid/cmd/kedi/internal/terminal"
	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
)

// The reasons for which the command fails by itself. All others are the daemon's.
const (
	reasonUsage      = "INVALID_USAGE"
	reasonUnreadable = "UNREADABLE_PROGRAM"
)

// refusal returns err as a failure with the given reason, unless it has one of its own.
func refusal(reason string, err error) *client.Error {
	if e, ok := errors.AsType[*client.Error](err); ok {
		return e
	}
	failure := &kediv1.Failure{Reason: reason, Message: err.Error()}
	if e, ok := errors.AsType[*fault.Error](err); ok {
		failure.Reason, failure.Limit = string(e.Reason), e.Limit
	}
	return &client.Error{Failure: failure}
}

// A place is a position with a path that the user can open. Line is zero if there is none.
type place struct {
	File   string `json:"file,omitempty"`
	Line   int    `json:"line"`
	Column int    `json:"column,omitempty"`
}

func (o *output) place(p *kediv1.Position) place {
	return place{o.path(p.GetFile()), int(p.GetLine()), int(p.GetColumn())}
}

func (p place) String() string {
	if p.Line > 0 && p.Column == 0 {
		return fmt.Sprintf("%s:%d", terminal.Line(p.File), p.Line)
	}
	return diag.Pos{File: terminal.Line(p.File), Line: p.Line, Col: p.Column}.Place()
}

// prefix is what goes before a message about p.
func (p place) prefix() string {
	if p.File == "" {
		return ""
	}
	return p.String() + ": "
}

// excerpt returns source with a caret at p, which moves right as what is before it gets escaped.
func (p place) excerpt(source string) string {
	runes := []rune(source)
	before := string(runes[:min(max(p.Column-1, 0), len(runes))])
	return diag.Excerpt(terminal.Text(source), utf8.RuneCountInString(terminal.Text(before))+1)
}

type diagnostic struct {
	place
	Code     string `json:"code"`
	Message  string `json:"message"`
	Source   string `json:"source,omitempty"`
	Severity string `json:"severity"`
}

func (d diagnostic) mistake() bool { return d.Severity == word(kediv1.Diagnostic_SEVERITY_ERROR) }

func (o *output) diagnostics(from []*kediv1.Diagnostic) []diagnostic {
	to := make([]diagnostic, len(from))
	for i, d := range from {
		to[i] = diagnostic{o.place(d.Position), d.Code, d.Message, d.SourceLine, word(d.Severity)}
	}
	return to
}

func (o *output) warn(diagnostics []diagnostic) {
	for _, d := range diagnostics {
		if !d.mistake() {
			d.Message = d.Severity + ": " + d.Message
		}
		o.screen.Warn(d.prefix() + d.Message + d.excerpt(d.Source))
	}
}

type failure struct {
	Phase   string `json:"phase"`
	Message string `json:"message"`
	place
	Reason      string       `json:"reason"`
	Limit       string       `json:"limit,omitempty"`
	Source      string       `json:"source,omitempty"`
	Stack       []frame      `json:"stack,omitempty"`
	Diagnostics []diagnostic `json:"diagnostics,omitempty"`
}

// A frame is a procedure, and the place from which it was called.
type frame struct {
	Procedure string `json:"procedure"`
	place
}

// compileReasons are those for which a program that has not started cannot be compiled.
var compileReasons = []string{reasonUnreadable, "INVALID_PROGRAM", string(fault.LimitExceeded), string(fault.PythonUnavailable)}

func (o *output) failure(e *client.Error) *failure {
	f := &failure{
		Phase: "run", Message: e.Message, place: o.place(e.Position), Reason: e.Reason, Limit: e.Limit,
		Source: e.SourceLine, Diagnostics: o.diagnostics(e.Diagnostics),
	}
	if !o.started && slices.Contains(compileReasons, e.Reason) {
		f.Phase = "compile"
	}
	for _, caller := range e.Stack {
		f.Stack = append(f.Stack, frame{caller.Procedure, o.place(caller.Caller)})
	}
	var messages []string
	for _, d := range f.Diagnostics {
		if d.mistake() {
			messages = append(messages, d.Message)
		}
	}
	if len(messages) > 0 {
		f.Message = strings.Join(messages, "\n")
	}
	return f
}

// fail tells the user of a failure.
func (o *output) fail(e *client.Error) {
	switch f := o.failure(e); {
	case o.json:
		_ = o.printOutcome(outcome{Error: f}) // It holds only strings and integers.
	case len(f.Diagnostics) > 0:
		o.warn(f.Diagnostics)
	case f.File == "":
		o.screen.Warn("kedi: " + f.Message)
	default:
		o.screen.Warn(f.prefix() + f.Message + f.excerpt(f.Source) + stackTrace(f.Stack))
	}
}

// misused reports flags or a configuration that cannot be used.
func (o *output) misused(err error) error {
	o.fail(refusal(reasonUsage, err))
	return errReported
}

// stackTrace gives each frame a line, and runaway recursion one more.
func stackTrace(stack []frame) string {
	var trace strings.Builder
	for len(stack) > 0 {
		top, n := stack[0], 1
		for n < len(stack) && stack[n] == top {
			n++
		}
		trace.WriteString("\n  in " + top.Procedure)
		if top.File != "" {
			trace.WriteString(", called at " + top.String())
		}
		if n > 1 {
			trace.WriteString(" (" + count(n, "time") + ")")
		}
		stack = stack[n:]
	}
	return trace.String()
}
