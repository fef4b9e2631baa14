package console

import (
	"fmt"
	"html/template"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Text from a program, model, tool or caller passes through "line" or "text" wherever it is shown.
var templateFuncs = template.FuncMap{
	"line":      func(s string) template.HTML { return visible(s, false) },
	"text":      func(s string) template.HTML { return visible(s, true) },
	"escaped":   escapeJSON,
	"path":      pathOf,
	"id":        lastPart,
	"short":     short,
	"word":      word,
	"capital":   capital,
	"count":     humanize.Comma,
	"elapsed":   elapsed,
	"sentence":  sentence,
	"signedOut": func(err error) bool { return status.Code(err) == codes.Unauthenticated },
	"value":     valueOf,
	"add":       func(a, b int64) int64 { return a + b },
	"place":     place,
	"source":    source,
}

// visible returns s as HTML in which nothing hides, and which cannot reorder the text around it.
// A hidden character becomes its code point in a <mark>, which no text can imitate, as it could
// a backslash escape. Lines and tabs are kept if multiline is set.
func visible(s string, multiline bool) template.HTML {
	var b strings.Builder
	b.WriteString(`<bdi dir="ltr">`)
	for {
		at := strings.IndexFunc(s, func(r rune) bool { return hidden(r) && (!multiline || r != '\n' && r != '\t') })
		if at < 0 {
			return template.HTML(b.String() + template.HTMLEscapeString(s) + "</bdi>")
		}
		r, size := utf8.DecodeRuneInString(s[at:])
		fmt.Fprintf(&b, "%s<mark>%U</mark>", template.HTMLEscapeString(s[:at]), r)
		s = s[at+size:]
	}
}

// hidden reports whether r is drawn as nothing, as a space that it is not, or by moving others.
func hidden(r rune) bool {
	const brailleBlank, objectReplacement = '\u2800', '\ufffc'
	if ' ' <= r && r <= '~' {
		return false
	}
	return !unicode.IsGraphic(r) || r == brailleBlank || r == objectReplacement ||
		unicode.In(r, unicode.Zs, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// escapeJSON escapes the hidden characters in a JSON text, whose value stays the same. It is for
// places that can hold no markup.
func escapeJSON(text string) string {
	var b strings.Builder
	for _, r := range text {
		// Below the space, JSON has only the white space between its tokens.
		if r < ' ' || !hidden(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// lastPart returns the ID at the end of a resource's name.
func lastPart(name string) string { return name[strings.LastIndex(name, "/")+1:] }

// short returns the end of a run's ID, which is where those of one moment differ.
func short(name string) string {
	id := lastPart(name)
	return id[max(0, len(id)-8):]
}

// word turns the name of an enum's value, such as RISK_READ_ONLY, into "read-only".
func word(value fmt.Stringer) string {
	_, name, _ := strings.Cut(value.String(), "_")
	return strings.ToLower(strings.ReplaceAll(name, "_", "-"))
}

func capital(s string) string {
	r, size := utf8.DecodeRuneInString(s)
	if size == 0 {
		return s
	}
	return string(unicode.ToUpper(r)) + s[size:]
}

// elapsed gives a duration to two units at most.
func elapsed(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Second:
		return fmt.Sprintf("%d ms", max(d, 0).Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d < time.Hour:
		return fmt.Sprintf("%d min %d s", d/time.Minute, d%time.Minute/time.Second)
	case d < day:
		return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
	default:
		return fmt.Sprintf("%d d %d h", d/day, d%day/time.Hour)
	}
}
