package console

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kedid/kedid/internal/engine/types"
)

// maxFields bounds a form. An object whose members would pass it is edited as JSON.
const maxFields = 200

// The controls by which a value is edited.
const (
	groupControl  = "group"
	textControl   = "text"
	numberControl = "number"
	choiceControl = "choice"
	jsonControl   = "json"
)

// A form edits a call's arguments, with the controls that their schema suggests. A value whose
// control is left alone keeps its JSON text, so nothing is lost on the way through a browser.
type form struct {
	// Base is the JSON that the controls began with. The same base always gives the same controls.
	Base string
	Root *field

	defs   *node
	fields int
}

// A field is the control of one value.
type field struct {
	ID, Key, Control string
	Description      string
	// Hints say what the schema asks of the value.
	Hints    []string
	Required bool
	// Text is what the control holds. For a choice it is an index into Choices.
	Text           string
	Nullable, Null bool
	Choices        []*node
	Fields         []*field
	Errors         []string

	// path is as in a types.Violation.
	path string
	// value is nil for a member that is absent, and so is fallback if it has no default.
	value, fallback *node
}

// formOf returns nil if arguments is.
func formOf(c card, arguments *node) *form {
	if arguments == nil {
		return nil
	}
	schema, _ := parse(c.GetRequest().GetParametersSchema()) // With no schema, all is edited as JSON.
	f := &form{Base: arguments.JSON, defs: schema.member("$defs")}
	f.Root = f.field("", "arguments", schema, arguments)
	f.Root.Required = true
	return f
}

func (f *form) field(path, key string, declared, value *node) *field {
	schema, nullable := f.resolve(declared)
	f.fields++
	field := &field{
		ID: "f" + strconv.Itoa(f.fields), Key: key, Control: jsonControl, path: path, value: value,
		Description: cmp.Or(declared.member("description"), schema.member("description")).text(),
		Hints:       hints(schema),
		fallback:    declared.member("default"),
	}
	kind, choices := schema.member("type").text(), schema.member("enum").children()
	if kind == "boolean" && choices == nil {
		choices = []*node{{JSON: "true"}, {JSON: "false"}}
	}
	chosen := slices.IndexFunc(choices, func(choice *node) bool { return value != nil && len(changes("", choice, value)) == 0 })
	blank := value == nil || nullable && value.is('n')
	properties := schema.member("properties")

	switch {
	case value.is('{') && !nullable && len(properties.children()) > 0 && f.fields+len(properties.Children)+len(value.Children) <= maxFields:
		field.Control, field.Fields = groupControl, f.members(path, schema, value)
		return field
	case len(choices) > 0 && (chosen >= 0 || blank):
		field.Control, field.Choices = choiceControl, choices
		if chosen >= 0 {
			field.Text = strconv.Itoa(chosen)
		}
	case (kind == "integer" || kind == "number") && (value.is('0') || blank):
		if field.Control = numberControl; !blank {
			field.Text = value.JSON
		}
	case kind == "string" && (value.is('"') && typable(value.Text) || blank):
		field.Control, field.Text = textControl, value.text()
	default:
		if value != nil {
			field.Text = indented(value.JSON)
		}
		return field
	}
	field.Nullable, field.Null = nullable, value.is('n')
	return field
}

// members returns a field for each property in the schema, and then for any other member.
func (f *form) members(path string, schema, object *node) (fields []*field) {
	properties, required := schema.member("properties"), schema.member("required").children()
	add := func(key string) {
		field := f.field(strings.TrimPrefix(path+"."+key, "."), key, properties.member(key), object.member(key))
		field.Required = slices.ContainsFunc(required, func(name *node) bool { return name.Text == key })
		fields = append(fields, field)
	}
	for _, property := range properties.Children {
		add(property.Key)
	}
	for _, member := range object.Children {
		if properties.member(member.Key) == nil {
			add(member.Key)
		}
	}
	return fields
}

// resolve sees through a union with null, and then through a reference.
func (f *form) resolve(schema *node) (_ *node, nullable bool) {
	if members := schema.member("anyOf").children(); len(members) == 2 {
		if null := slices.IndexFunc(members, func(m *node) bool { return m.member("type").text() == "null" }); null >= 0 {
			schema, nullable = members[1-null], true
		}
	}
	if name, ok := strings.CutPrefix(schema.member("$ref").text(), "#/$defs/"); ok {
		schema = f.defs.member(name)
	}
	return schema, nullable
}

var hintedKeywords = [][2]string{
	{"type", ""}, {"format", ""},
	{"minimum", "at least "}, {"exclusiveMinimum", "above "}, {"maximum", "at most "}, {"exclusiveMaximum", "below "},
	{"multipleOf", "a multiple of "}, {"minLength", "length at least "}, {"maxLength", "length at most "},
	{"minItems", "length at least "}, {"maxItems", "length at most "}, {"pattern", "matching "},
}

func hints(schema *node) (found []string) {
	for _, keyword := range hintedKeywords {
		if n := schema.member(keyword[0]); n != nil {
			found = append(found, keyword[1]+cmp.Or(n.Text, n.JSON))
		}
	}
	return found
}

// typable reports whether a text box would show all of s. Any other string is edited as JSON,
// where its hidden characters are escapes.
func typable(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r != '\n' && hidden(r) })
}

func indented(text string) string {
	v := jsontext.Value(text)
	_ = v.Indent(jsontext.WithIndent("  ")) // What cannot be indented stays as it is.
	return escapeJSON(string(v))
}

// Rows is how tall the control is.
func (f *field) Rows() int { return min(strings.Count(f.Text, "\n")+1+len(f.Text)/80, 16) }

// read fills the controls with what was submitted, and returns the arguments that they then hold.
// If one holds no value, ok is false and its Errors say why.
func (f *form) read(submitted func(name string) string) (arguments string, ok bool) {
	return f.Root.read(submitted)
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

// read returns no text for a member that is left out.
func (f *field) read(submitted func(name string) string) (json string, ok bool) {
	if f.Control == groupControl {
		return f.readMembers(submitted)
	}
	before, wasNull := f.Text, f.Null
	f.Text, f.Null = submitted(f.ID), f.Nullable && submitted(f.ID+"-null") != ""
	trimmed := strings.TrimSpace(f.Text)
	switch {
	case f.Null:
		return "null", true
	case f.Text == before && !wasNull && f.value == nil:
		return "", true
	case f.Text == before && !wasNull:
		return f.value.JSON, true
	case f.Control == textControl:
		return quoted(f.Text), true
	case trimmed == "" && f.Required:
		return f.fail("a value is needed")
	case trimmed == "" && f.fallback != nil: // The run would fill it in, so the preview must.
		return f.fallback.JSON, true
	case trimmed == "":
		return "", true
	case f.Control == numberControl && !jsonNumber.MatchString(trimmed):
		return f.fail("write a number such as 1200 or -0.5, with no separators or unit")
	case f.Control == choiceControl:
		if i, err := strconv.Atoi(trimmed); err == nil && 0 <= i && i < len(f.Choices) {
			return f.Choices[i].JSON, true
		}
		return f.fail("choose one of the values")
	}
	v := jsontext.Value(trimmed)
	if err := v.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)); err != nil {
		return f.fail("this is not JSON: " + strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	return string(v), true
}

func (f *field) readMembers(submitted func(name string) string) (json string, ok bool) {
	var members []string
	ok = true
	for _, member := range f.Fields {
		json, valid := member.read(submitted)
		if ok = ok && valid; json != "" {
			members = append(members, quoted(member.Key)+":"+json)
		}
	}
	return "{" + strings.Join(members, ",") + "}", ok
}

func (f *field) fail(message string) (json string, ok bool) {
	f.Errors = append(f.Errors, capital(message))
	return "", false
}

func quoted(s string) string {
	text, _ := jsontext.AppendQuote(nil, s) // It fails only for what is not UTF-8, which no control holds.
	return string(text)
}

// blame gives a violation to the innermost field that holds its place.
func (f *field) blame(v types.Violation) {
	for _, member := range f.Fields {
		if rest, ok := strings.CutPrefix(v.Path, member.path); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			member.blame(v)
			return
		}
	}
	if v.Path == f.path {
		f.fail(v.Message)
	} else {
		f.Errors = append(f.Errors, v.String())
	}
}
