package server

import (
	"strings"
	"unicode/utf8"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
	"github.com/kedid/kedid/internal/engine/diag"
)

// These keep a failure with all its diagnostics and frames well inside a message.
const (
	lineBytes    = 4 << 10
	messageBytes = 64 << 10
)

// text makes s fit for a string field. One stray byte from a file, a model or Python would
// otherwise fail the whole message.
func text[S ~string | ~[]byte](s S) string {
	if converted := string(s); utf8.ValidString(converted) {
		return converted
	}
	return strings.ToValidUTF8(string(s), "\uFFFD")
}

// clip is text, cut to at most n bytes.
func clip(s string, n int) string {
	const mark = "…"
	if s = text(s); len(s) <= n {
		return s
	}
	return strings.ToValidUTF8(s[:n-len(mark)], "") + mark
}

func position(p diag.Pos) *kediv1.Position {
	if p.File == "" {
		return nil
	}
	return &kediv1.Position{File: clip(p.File, lineBytes), Line: int32(p.Line), Column: int32(p.Col)}
}

func diagnostics(list diag.List) []*kediv1.Diagnostic {
	return each(list, func(d diag.Diagnostic) *kediv1.Diagnostic {
		d.File, d.Message = clip(d.File, lineBytes), clip(d.Message, lineBytes)
		severity := kediv1.Diagnostic_SEVERITY_ERROR
		if d.Warning {
			severity = kediv1.Diagnostic_SEVERITY_WARNING
		}
		return &kediv1.Diagnostic{
			Position:   position(d.Pos),
			Code:       d.Code,
			Message:    d.Message,
			SourceLine: clip(d.Source, lineBytes),
			Severity:   severity,
			Rendered:   text(d.String()),
		}
	})
}

// each converts a list. An empty one gives nil.
func each[From, To any](list []From, convert func(From) To) []To {
	if len(list) == 0 {
		return nil
	}
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}
