package artifact

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/kedid/kedid/internal/engine/agent"
)

// A payload is a value as it is measured and read: a string as itself, and any other as compact JSON.
type payload struct {
	text   string
	isJSON bool
}

func newPayload(data json.RawMessage) (p payload, err error) {
	if bytes.HasPrefix(bytes.TrimSpace(data), []byte(`"`)) {
		err = json.Unmarshal(data, &p.text)
		return p, err
	}
	var compact bytes.Buffer
	err = json.Compact(&compact, data)
	return payload{compact.String(), true}, err
}

func (p payload) value() any {
	if p.isJSON {
		return json.RawMessage(p.text)
	}
	return p.text
}

func (p payload) mediaType() string {
	if p.isJSON {
		return "application/json"
	}
	return "text/plain; charset=utf-8"
}

// shape returns the Python type of p, and a few words on its form.
func (p payload) shape() (logicalType, summary string) {
	if !p.isJSON {
		return "str", fmt.Sprintf("text of %d lines", strings.Count(strings.TrimSuffix(p.text, "\n"), "\n")+1)
	}
	v := gjson.Parse(p.text)
	var keys []string
	count := 0
	v.ForEach(func(key, _ gjson.Result) bool {
		if count++; count <= 10 {
			keys = append(keys, fmt.Sprintf("%.40s", key.Str))
		}
		return true
	})
	switch {
	case v.IsArray():
		return "list", fmt.Sprintf("list of %d items", count)
	case v.IsObject():
		return "dict", fmt.Sprintf("object of %d keys, first %s", count, strings.Join(keys, ", "))
	case v.IsBool():
		return "bool", "one value"
	case v.Type == gjson.Null:
		return "NoneType", "one value"
	case strings.ContainsAny(p.text, ".eE"):
		return "float", "one value"
	default:
		return "int", "one value"
	}
}

// at returns the part of p that a JSON Pointer names.
func (p payload) at(path string) (payload, error) {
	pointer := jsontext.Pointer(path)
	switch {
	case !p.isJSON:
		return p, agent.Correctf("This artifact is text, and has no paths.")
	case !pointer.IsValid():
		return p, agent.Correctf("path must be a JSON Pointer, such as /rows/0/name.")
	}
	v := gjson.Parse(p.text)
	for token := range pointer.Tokens() {
		var child gjson.Result
		if v.IsArray() || v.IsObject() {
			v.ForEach(func(key, item gjson.Result) bool {
				if v.IsObject() && key.Str == token || v.IsArray() && strconv.Itoa(int(key.Num)) == token {
					child = item
				}
				return !child.Exists()
			})
		}
		if v = child; !v.Exists() {
			return p, agent.Correctf("There is nothing at %.200q: %.100q is missing.", path, token)
		}
	}
	if v.Type == gjson.String {
		return payload{text: v.Str}, nil
	}
	return payload{v.Raw, true}, nil
}

// stride is the distance between the marks of a document.
const stride = 1024

// A document is a payload whose characters can be reached without counting from its start.
type document struct {
	payload
	chars int
	// marks holds the byte offset of every stride'th character.
	marks []int
}

func newDocument(p payload) document {
	d := document{payload: p}
	for offset := range p.text {
		if d.chars%stride == 0 {
			d.marks = append(d.marks, offset)
		}
		d.chars++
	}
	return d
}

// slice returns the characters from start up to end, as far as there are any.
func (d *document) slice(start, end int) string { return d.text[d.offset(start):d.offset(end)] }

func (d *document) offset(char int) int {
	if char >= d.chars {
		return len(d.text)
	}
	char = max(char, 0)
	offset := d.marks[char/stride]
	for range char % stride {
		_, size := utf8.DecodeRuneInString(d.text[offset:])
		offset += size
	}
	return offset
}

// fitting returns a count, up to chars, whose excerpt can go before a model with some words around it.
func fitting(chars int, excerpt func(chars int) string) int {
	for chars = min(chars, maxInline); ; chars = chars * 3 / 4 {
		if quoted, _ := agent.Marshal(excerpt(chars)); len(quoted) <= maxInline-4000 {
			return chars
		}
	}
}
