package value

import (
	"fmt"
	"iter"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Str returns what Python's str() would. An opaque value is shown as its type's name in angle brackets.
func Str(v Value, maxBytes int) (string, error) {
	p := printer{writer: writer{maxBytes: maxBytes}}
	switch v := v.(type) {
	case string:
		p.write(v)
	case Decimal, Date, UUID:
		p.write(fmt.Sprint(v))
	case Time:
		p.write(v.clock(), v.zone())
	case DateTime:
		p.write(v.Date.String(), " ", v.Time.clock(), v.Time.zone())
	case Duration:
		p.write(v.str())
	case *Record:
		p.fields(v, " ")
	default:
		p.repr(v)
	}
	return string(p.out), p.err
}

type printer struct {
	writer
	depth int
}

func (p *printer) repr(v Value) {
	if p.depth > MaxDepth {
		p.fail(TooDeep())
	}
	if p.err != nil {
		return
	}
	p.depth++
	switch v := v.(type) {
	case *List:
		p.items("[", slices.Values(v.Items), "]")
	case *Set:
		switch {
		case v.Len() == 0:
			p.write(TypeName(v), "()")
		case v.Frozen:
			p.items("frozenset({", v.All(), "})")
		default:
			p.items("{", v.All(), "}")
		}
	case *Dict:
		p.write("{")
		separator := ""
		for key, item := range v.All() {
			p.write(separator)
			p.repr(key)
			p.write(": ")
			p.repr(item)
			separator = ", "
		}
		p.write("}")
	case *Record:
		p.write(v.Class.RecordName(), "(")
		p.fields(v, ", ")
		p.write(")")
	default:
		p.write(scalarRepr(v))
	}
	p.depth--
}

func (p *printer) items(open string, items iter.Seq[Value], end string) {
	p.write(open)
	separator := ""
	for item := range items {
		p.write(separator)
		p.repr(item)
		separator = ", "
	}
	p.write(end)
}

func (p *printer) fields(r *Record, between string) {
	separator := ""
	field := func(name string, v Value) {
		p.write(separator, name, "=")
		p.repr(v)
		separator = between
	}
	for i, v := range r.Fields {
		field(r.Class.FieldName(i), v)
	}
	for key, v := range r.Extra.All() {
		field(fmt.Sprint(key), v)
	}
}

func scalarRepr(v Value) string {
	switch v := v.(type) {
	case nil:
		return "None"
	case bool:
		if v {
			return "True"
		}
		return "False"
	case *big.Int:
		return v.String()
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return strings.ToLower(strings.TrimPrefix(fmt.Sprint(v), "+"))
		}
		return formatFloat(v, 1e-4)
	case string:
		return quoteRepr([]rune(v), unicode.MaxRune)
	case Bytes:
		chars := make([]rune, len(v))
		for i := range len(v) {
			chars[i] = rune(v[i])
		}
		return "b" + quoteRepr(chars, unicode.MaxASCII)
	case Decimal, UUID:
		return fmt.Sprintf("%s('%s')", TypeName(v), v)
	case Date:
		return "datetime.date(" + v.arguments() + ")"
	case Time:
		return "datetime.time(" + v.arguments() + ")"
	case DateTime:
		return "datetime.datetime(" + v.Date.arguments() + ", " + v.Time.arguments() + ")"
	case Duration:
		return "datetime.timedelta(" + v.arguments() + ")"
	default:
		return "<" + TypeName(v) + ">"
	}
}

// quoteRepr quotes chars as Python does, escaping any above highest.
func quoteRepr(chars []rune, highest rune) string {
	quote := '\''
	if slices.Contains(chars, '\'') && !slices.Contains(chars, '"') {
		quote = '"'
	}
	var b strings.Builder
	b.WriteRune(quote)
	for _, c := range chars {
		switch {
		case c == quote || c == '\\':
			b.WriteString(`\` + string(c))
		case c == '\n' || c == '\r' || c == '\t':
			b.WriteString(strconv.QuoteRune(c)[1:3])
		case c <= highest && unicode.IsPrint(c):
			b.WriteRune(c)
		case c <= 0xff:
			fmt.Fprintf(&b, `\x%02x`, c)
		case c <= 0xffff:
			fmt.Fprintf(&b, `\u%04x`, c)
		default:
			fmt.Fprintf(&b, `\U%08x`, c)
		}
	}
	b.WriteRune(quote)
	return b.String()
}

func (d Date) arguments() string { return fmt.Sprintf("%d, %d, %d", d.Year, d.Month, d.Day) }

func (t Time) arguments() string {
	text := fmt.Sprintf("%d, %d", t.Hour, t.Minute)
	if t.Second != 0 || t.Microsecond != 0 {
		text += fmt.Sprintf(", %d", t.Second)
	}
	if t.Microsecond != 0 {
		text += fmt.Sprintf(", %d", t.Microsecond)
	}
	if t.Aware {
		text += fmt.Sprintf(", tzinfo=TzInfo(%d)", t.Offset)
	}
	return text
}

// split returns d as a timedelta holds it, with seconds in [0, day).
func (d Duration) split() (days, seconds int64) {
	seconds = (d.Seconds%day + day) % day
	return (d.Seconds - seconds) / day, seconds
}

func (d Duration) arguments() string {
	if d == (Duration{}) {
		return "0"
	}
	days, seconds := d.split()
	var parts []string
	for i, n := range []int64{days, seconds, d.Microseconds} {
		if n != 0 {
			parts = append(parts, fmt.Sprint([]string{"days=", "seconds=", "microseconds="}[i], n))
		}
	}
	return strings.Join(parts, ", ")
}

func (d Duration) str() string {
	days, seconds := d.split()
	text := fmt.Sprintf("%d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	if d.Microseconds != 0 {
		text += fmt.Sprintf(".%06d", d.Microseconds)
	}
	switch days {
	case 0:
		return text
	case 1, -1:
		return fmt.Sprintf("%d day, %s", days, text)
	default:
		return fmt.Sprintf("%d days, %s", days, text)
	}
}
