package value

import (
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kedid/kedid/internal/engine/fault"
)

const (
	// MaxDepth bounds the nesting of a value that is written or checked.
	MaxDepth = 1000
	// maxTextDepth is the language's own bound on a text form.
	maxTextDepth = 64
)

// Text returns the form in which v is inserted into text: a scalar bare, and a list or dict as JSON.
// Sets, records, bytes, durations and a lone None have none.
func Text(v Value, maxBytes int) (string, error) {
	e := encoder{writer: writer{maxBytes: maxBytes}, text: true}
	switch v.(type) {
	case nil:
		e.refuse("None")
	case string, Decimal, Date, Time, DateTime, UUID:
		e.write(e.scalar(v))
	default:
		e.value(v)
	}
	return string(e.out), e.err
}

// JSON returns v as compact JSON, in Pydantic's forms. NaN, infinities and opaque values have none.
func JSON(v Value, maxBytes int) (json.RawMessage, error) {
	e := encoder{writer: writer{out: make([]byte, 0, 64), maxBytes: maxBytes}}
	e.value(v)
	return e.out, e.err
}

// A writer gathers text up to a limit. Its first error discards the text and ends all work.
type writer struct {
	out      []byte
	maxBytes int
	err      error
}

func (w *writer) write(parts ...string) {
	for _, part := range parts {
		if len(part) > w.maxBytes-len(w.out) {
			w.overflow()
		}
		if w.err == nil {
			w.out = append(w.out, part...)
		}
	}
}

func (w *writer) overflow() {
	w.fail(fault.Limit("max-value-bytes", w.maxBytes, "a value is too large"))
}

func (w *writer) fail(err error) {
	if w.err == nil {
		w.out, w.err = nil, err
	}
}

// TooDeep returns the error for a value nested beyond MaxDepth.
func TooDeep() *fault.Error {
	return fault.Limit("max-value-depth", MaxDepth, "a value is nested too deeply")
}

type encoder struct {
	writer
	text bool // whether only values with a text form are allowed
	path Path
}

func (e *encoder) refuse(what string) {
	form, at := "JSON", ""
	if e.text {
		form = "text"
	}
	if len(e.path) > 0 {
		at = " at " + e.path.String()
	}
	e.fail(fault.New(fault.InvalidValue, "%s%s has no %s form", what, at, form))
}

func (e *encoder) value(v Value) {
	if e.text {
		switch v.(type) {
		case Bytes, Duration, *Set, *Record:
			e.refuse("a value of type " + TypeName(v))
			return
		}
	}
	switch v := v.(type) {
	case nil:
		e.write("null")
	case bool, *big.Int, float64:
		e.write(e.scalar(v))
	case Number:
		e.write(string(v))
	case *List:
		e.array(v.Items)
	case *Set:
		e.array(v.items.list)
	case *Dict:
		e.dict(v)
	case *Record:
		e.record(v)
	default:
		e.quote(e.scalar(v))
	}
}

// scalar returns the text of v, without quotes.
func (e *encoder) scalar(v Value) string {
	switch v := v.(type) {
	case string:
		return v
	case Bytes:
		return string(v)
	case bool:
		return strconv.FormatBool(v)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			e.refuse("a float that is not finite")
		}
		return strings.Replace(formatFloat(v, 1e-5), "e-0", "e-", 1)
	case Decimal:
		if !v.Finite() {
			e.refuse("a Decimal that is not finite")
		}
		return v.String()
	case *big.Int, Date, Time, DateTime, Duration, UUID:
		return v.(interface{ String() string }).String()
	default:
		e.refuse("a value of type " + TypeName(v))
		return ""
	}
}

func (e *encoder) quote(text string) {
	if e.err != nil {
		return
	}
	var err error
	if e.out, err = jsontext.AppendQuote(e.out, text); err != nil {
		e.refuse("text that is not UTF-8")
	} else if len(e.out) > e.maxBytes {
		e.overflow()
	}
}

// open begins a container, unless it lies too deep.
func (e *encoder) open(bracket string) {
	switch {
	case e.text && len(e.path) >= maxTextDepth:
		e.refuse("a container inside " + strconv.Itoa(maxTextDepth) + " others")
	case len(e.path) >= MaxDepth:
		e.fail(TooDeep())
	}
	e.write(bracket)
}

func (e *encoder) item(step any, v Value) {
	e.path = append(e.path, step)
	e.value(v)
	e.path = e.path[:len(e.path)-1]
}

func (e *encoder) array(items []Value) {
	e.open("[")
	for i := 0; i < len(items) && e.err == nil; i++ {
		e.separate()
		e.item(i, items[i])
	}
	e.write("]")
}

// record writes the fields of r that are not absent, and then its extra keys.
func (e *encoder) record(r *Record) {
	e.open("{")
	for i := 0; i < len(r.Fields) && e.err == nil; i++ {
		if r.Absent == nil || !r.Absent[i] {
			e.member(r.Class.FieldName(i), r.Fields[i])
		}
	}
	for i := 0; i < r.Extra.Len() && e.err == nil; i++ {
		e.member(e.key(r.Extra.keys.list[i]), r.Extra.values[i])
	}
	e.write("}")
}

// dict writes d. Keys that are mixed, so not all of type str, may collide once written.
func (e *encoder) dict(d *Dict) {
	mixed := slices.ContainsFunc(d.keys.list, func(k Value) bool { _, isStr := k.(string); return !isStr })
	if mixed && e.text {
		e.refuse("a dict with keys other than str")
	}
	e.open("{")
	var seen Set
	for i := 0; i < d.Len() && e.err == nil; i++ {
		key := d.keys.list[i]
		if mixed {
			if key = e.key(key); seen.Has(key) {
				e.refuse("a dict with two keys that are written alike")
			}
			seen.Add(key)
		}
		e.member(key, d.values[i])
	}
	e.write("}")
}

// member writes v under name, which is a str.
func (e *encoder) member(name, v Value) {
	e.separate()
	e.quote(name.(string))
	e.write(":")
	e.item(name, v)
}

// separate writes a comma, unless a container has just begun.
func (e *encoder) separate() {
	if n := len(e.out); n > 0 && e.out[n-1] != '[' && e.out[n-1] != '{' {
		e.write(",")
	}
}

func (e *encoder) key(v Value) string {
	switch v.(type) {
	case nil, float64:
		return scalarRepr(v)
	default:
		return e.scalar(v)
	}
}

// formatFloat writes the shortest digits that read back as f, with an exponent below small and from 1e16.
func formatFloat(f, small float64) string {
	if size := math.Abs(f); size != 0 && (size < small || size >= 1e16) {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
