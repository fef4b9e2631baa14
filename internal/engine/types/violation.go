package types

import (
	"strings"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/value"
)

// A Violation is one way in which a value breaks its type.
type Violation struct {
	// Path leads to the part at fault, as in `legs[2].port`. It is empty for the whole value.
	Path    string
	Message string
}

func (v Violation) String() string {
	if v.Path == "" {
		return v.Message
	}
	return v.Path + ": " + v.Message
}

// Violations is the error for a value that breaks its type. It lists the first 20 faults at most.
type Violations []Violation

const maxViolations = 20

func (vs Violations) Error() string {
	lines := make([]string, len(vs))
	for i, v := range vs {
		lines[i] = v.String()
	}
	return strings.Join(lines, "; ")
}

// A problem is a Violation that is not yet worded: most arise in members of unions, and are dropped.
type problem struct {
	at    *step
	below string // the rest of the path, as a Rule gave it
	inKey bool
	got   value.Value

	// One of these says what is wrong.
	want    *Type  // got is not of this type
	strayIn *Shape // got is a key that names no field of this record
	message string

	quoting bool // whether message is to end with got
}

// A step begins a path. Paths grow at the front, and share their tails.
type step struct {
	key  any
	next *step
}

func (j *judge) word(p problem) Violation {
	var path value.Path
	for s := p.at; s != nil; s = s.next {
		path = append(path, s.key)
	}
	message := p.message
	switch {
	case p.want != nil && j.json:
		message = "expected " + p.want.expectation() + ", got " + describeJSON(p.got)
	case p.want != nil:
		message = "expected " + p.want.String() + ", got " + describeValue(p.got, p.want)
	case p.strayIn != nil:
		message = "is not a known key" + p.strayIn.suggest(p.got.(string))
	case p.quoting:
		message += ", got " + sample(p.got, j.json)
	}
	if p.inKey {
		message = "invalid key: " + message
	}
	return Violation{Path: strings.Trim(path.String()+"."+p.below, "."), Message: message}
}

var expectations = map[Kind]string{
	KindAny:       "a value within the range of a float",
	KindNone:      "null",
	KindBool:      "true or false",
	KindInt:       "an integer",
	KindFloat:     "a number",
	KindStr:       "a string",
	KindBytes:     "a string",
	KindDecimal:   "a decimal number",
	KindDate:      `a date such as "2031-03-04"`,
	KindTime:      `a time such as "07:05:00"`,
	KindDateTime:  `a date and time such as "2031-03-04T07:05:00Z"`,
	KindDuration:  `a duration such as "P1DT2H30M"`,
	KindUUID:      "a UUID",
	KindRegex:     "a regular expression",
	KindEmail:     "an email address",
	KindHTTPURL:   "an http or https URL",
	KindFileURL:   "a file URL",
	KindList:      "an array",
	KindSet:       "an array",
	KindFrozenSet: "an array",
	KindDict:      "an object",
	KindRecord:    "an object",
}

// expectation says what JSON t wants, to a reader who has seen only its schema.
func (t *Type) expectation() string {
	const most = 30
	var choices []string
	seen := map[string]bool{"": true}
	add := func(choice string) {
		if !seen[choice] {
			seen[choice] = true
			choices = append(choices, choice)
		}
	}
	t.some(func(t *Type) bool {
		add(expectations[t.Kind])
		for _, literal := range t.Literals[:min(len(t.Literals), most+1)] {
			add(sample(literal, true))
		}
		return len(choices) > most
	})
	if len(choices) > most {
		choices = append(choices[:most], "another that the schema lists")
	}
	switch last := len(choices) - 1; last {
	case -1:
		return "no value here"
	case 0:
		return choices[0]
	default:
		return strings.Join(choices[:last], ", ") + " or " + choices[last]
	}
}

func describeJSON(v value.Value) string {
	switch v.(type) {
	case *value.List:
		return "an array"
	case *value.Dict:
		return "an object"
	case string:
		return "the string " + sample(v, true)
	default:
		return sample(v, true)
	}
}

func describeValue(v value.Value, want *Type) string {
	name := fault.Clip(value.TypeName(v), maxStringBytes)
	switch {
	case is[*value.Record](v) && name == want.Name:
		return "another type of that name"
	case v == nil || value.IsContainer(v) || opaque(v) || is[value.Bytes](v):
		return name
	default:
		return name + " " + sample(v, false)
	}
}
