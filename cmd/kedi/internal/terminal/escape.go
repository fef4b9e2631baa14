// Package terminal shows a run to a person, and asks that person about its risky calls.
//
// Models, tools and programs are strangers. Their text passes through Text, Line or JSON, so that
// it cannot move the cursor, retitle the window or reorder what a reader sees.
package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Text escapes control characters and bidirectional controls in s, but keeps its lines and tabs.
func Text(s string) string {
	return replace(strings.ReplaceAll(s, "\r\n", "\n"), goEscape, func(r rune) bool {
		return r != '\n' && r != '\t' && steers(r)
	})
}

// Line escapes all of s that is not plainly visible, so that it is one line and hides nothing.
func Line(s string) string {
	return replace(s, goEscape, func(r rune) bool { return !unicode.IsGraphic(r) })
}

// JSON escapes what Line does, within the strings of a JSON text, whose value stays the same.
func JSON(text []byte) string {
	return replace(string(text), jsonEscape, func(r rune) bool {
		// Below the space, JSON has only the white space between its tokens.
		return r >= ' ' && !unicode.IsGraphic(r)
	})
}

func steers(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// replace also turns bytes that are not UTF-8 into U+FFFD, as some terminals obey those too.
func replace(s string, escape func(rune) string, unsafe func(rune) bool) string {
	var b strings.Builder
	b.Grow(len(s))
	for _, r := range s {
		if unsafe(r) {
			b.WriteString(escape(r))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func goEscape(r rune) string { return strings.Trim(strconv.QuoteRuneToASCII(r), "'") }

func jsonEscape(r rune) string {
	if high, low := utf16.EncodeRune(r); high != unicode.ReplacementChar {
		return fmt.Sprintf(`\u%04x\u%04x`, high, low)
	}
	return fmt.Sprintf(`\u%04x`, r)
}
