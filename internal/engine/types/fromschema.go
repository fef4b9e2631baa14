package types

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/value"
)

// maxDefaultGrowth is how many times its own size the copies of defaults in a schema may take.
const maxDefaultGrowth = 64

// FromSchema returns the type that a JSON Schema describes. If that is a record, it is called name.
//
// An object that declares properties is a record, and so is a bare {"type": "object"} at the top; any other
// is a dict. A record drops undeclared keys unless additionalProperties says to refuse or keep them.
// A keyword that validates but cannot be enforced is refused by name. The error is a *fault.Error with no place.
func FromSchema(name string, schema []byte, maxNesting int) (*Type, error) {
	root, err := value.ParseVerbatim(schema, maxNesting)
	if err != nil {
		return nil, err
	}
	r := &schemaReader{judge: judge{json: true}, root: root, maxNesting: maxNesting, types: map[*value.Dict]*Type{}}
	t := r.read(root, place{name: name, top: true})
	// Fields are read last, so that a record exists before anything in it refers to it.
	for i := 0; i < len(r.records) && r.err == nil; i++ {
		r.readFields(r.records[i])
	}
	// Innermost first, so that a default can leave out fields that have defaults of their own.
	// It gets copies of those, and so could double with each level.
	room := maxDefaultGrowth * len(schema)
	r.pay = func(bytes int) error {
		if room -= bytes; room < 0 {
			return fault.New(fault.Program, "the defaults of this JSON Schema grow too large once they are filled in")
		}
		return nil
	}
	for _, record := range slices.Backward(r.records) {
		r.readDefaults(record)
	}
	if r.err != nil {
		return nil, r.err
	}
	return t, nil
}

// A schemaReader stops at its first error, after which it returns Any for everything.
type schemaReader struct {
	judge      // of enums and defaults; its budget and error are the reader's
	root       value.Value
	maxNesting int
	nesting    int
	types      map[*value.Dict]*Type // nil while being read
	records    []pendingRecord
}

// A place is where a schema stands, and what to call it if it is a record.
type place struct {
	parent *place
	key    string
	name   string
	top    bool
}

func (p place) child(key string) place { return place{parent: &p, key: key, name: p.name} }

func (p place) String() string {
	var keys []string
	for at := &p; at.parent != nil; at = at.parent {
		keys = append(keys, at.key)
	}
	slices.Reverse(keys)
	return strconv.Quote(fault.Clip(strings.Join(append([]string{"#"}, keys...), "/"), maxStringBytes))
}

func (r *schemaReader) fail(at place, format string, args ...any) *Type {
	if r.err == nil {
		r.err = fault.New(fault.Program, "JSON Schema at %s: %s", at, fmt.Sprintf(format, args...))
	}
	return Any
}

// get returns the value of a keyword, which must be a T if it is there.
func get[T any](r *schemaReader, s *value.Dict, at place, keyword string) (T, bool) {
	v, present := s.Get(keyword)
	typed, ok := v.(T)
	if present && !ok && v != nil {
		r.fail(at, "%q cannot be %s", keyword, describeJSON(v))
	}
	return typed, ok
}

func has(s *value.Dict, keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool {
		_, ok := s.Get(keyword)
		return ok
	})
}

func without(s *value.Dict, keywords ...string) *value.Dict {
	rest := &value.Dict{}
	for key, v := range s.All() {
		if !slices.Contains(keywords, key.(string)) {
			rest.Set(key, v)
		}
	}
	return rest
}

// never is the type of the schema false.
var never = NewLiteral()

// stepsPerKeyword prices reading schemas in the judge's steps. Merging can read a keyword many times.
const stepsPerKeyword = 16

func (r *schemaReader) read(schema value.Value, at place) *Type {
	s, ok := schema.(*value.Dict)
	switch {
	case schema == true || r.err != nil:
		return Any
	case schema == false:
		return never
	case !ok:
		return r.fail(at, "a schema cannot be %s", describeJSON(schema))
	}
	if t, met := r.types[s]; met {
		if t == nil {
			return r.fail(at, `"$ref" may lead back to itself only through an object's "properties"`)
		}
		return t
	}
	if r.nesting >= r.maxNesting {
		r.err = fault.Limit("max-nesting", r.maxNesting, "a JSON Schema is nested too deeply")
	}
	if !r.spend(stepsPerKeyword * (1 + s.Len())) {
		return Any
	}
	r.types[s] = nil
	r.nesting++
	t := r.readKeywords(s, at)
	r.nesting--
	if nullable, _ := get[bool](r, s, at, "nullable"); nullable {
		t = r.unite([]*Type{t, None})
	}
	if description, _ := get[string](r, s, at, "description"); description != "" {
		t = Describe(t, description)
	}
	r.types[s] = t
	return t
}

var (
	unenforceable = []string{
		"not", "if", "contains", "prefixItems", "dependencies", "dependentRequired", "dependentSchemas",
		"unevaluatedItems", "unevaluatedProperties", "$dynamicRef", "$recursiveRef",
	}
	// typeKeywords holds, for each JSON type, the keywords that apply to it alone.
	typeKeywords = []struct {
		name     string
		keywords []string
	}{
		{"object", []string{"properties", "required", "additionalProperties", "patternProperties", "propertyNames", "minProperties", "maxProperties"}},
		{"array", []string{"items", "uniqueItems", "minItems", "maxItems"}},
		{"string", []string{"minLength", "maxLength", "pattern", "format"}},
		{"number", []string{"minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf"}},
	}
	// validating holds every keyword that is not a mere annotation.
	validating = func() []string {
		all := append([]string{"$ref", "allOf", "anyOf", "oneOf", "enum", "const", "type"}, unenforceable...)
		for _, group := range typeKeywords {
			all = append(all, group.keywords...)
		}
		return all
	}()
)

func (r *schemaReader) readKeywords(s *value.Dict, at place) *Type {
	// Zod writes "no value" this way.
	if not, _ := s.Get("not"); is[*value.Dict](not) && not.(*value.Dict).Len() == 0 {
		return never
	}
	for _, keyword := range unenforceable {
		if has(s, keyword) {
			return r.fail(at, "%q is not supported", keyword)
		}
	}
	switch {
	case has(s, "$ref"):
		target, there := r.follow(s, at)
		return r.read(r.both(without(s, "$ref"), target, at, "$ref"), there)
	case has(s, "allOf"):
		var all value.Value = without(s, "allOf")
		for _, part := range r.alternatives(s, at, "allOf") {
			all = r.both(all, part, at, "allOf")
		}
		return r.read(all, at)
	case has(s, "anyOf"):
		return r.readUnion(s, at, "anyOf")
	case has(s, "oneOf"):
		return r.readUnion(s, at, "oneOf")
	case has(s, "enum", "const"):
		return r.readEnum(s, at)
	default:
		return r.readTypes(s, at)
	}
}

// follow returns the schema that the $ref of s points to, and its place.
func (r *schemaReader) follow(s *value.Dict, at place) (value.Value, place) {
	ref, _ := get[string](r, s, at, "$ref")
	fragment, local := strings.CutPrefix(ref, "#")
	fragment, err := url.PathUnescape(fragment)
	pointer := jsontext.Pointer(fragment)
	if !local || err != nil || !pointer.IsValid() {
		r.fail(at, `"$ref" must point into this schema, as "#/$defs/Name" does, and %s does not`, sample(ref, true))
		return true, at
	}
	r.spend(len(ref))
	target, there := r.root, place{name: at.name}
	for token := range pointer.Tokens() {
		var found bool
		switch parent := target.(type) {
		case *value.Dict:
			target, found = parent.Get(token)
		case *value.List:
			i, err := strconv.Atoi(token)
			if found = err == nil && 0 <= i && i < len(parent.Items); found {
				target = parent.Items[i]
			}
		}
		if !found {
			r.fail(at, `"$ref" points to %s, which is not there`, sample(ref, true))
			return true, at
		}
		there = there.child(token)
	}
	if there.top = at.top; !at.top {
		there.name = cmp.Or(there.key, at.name)
	}
	return target, there
}

// both returns a schema that demands all that a and b do. It is b itself if a only annotates.
func (r *schemaReader) both(a, b value.Value, at place, keyword string) value.Value {
	first, firstOK := a.(*value.Dict)
	second, secondOK := b.(*value.Dict)
	switch {
	case a == true || b == false || firstOK && !has(first, validating...):
		return b
	case b == true || !firstOK:
		return a
	case !secondOK || !r.spend(stepsPerKeyword*(first.Len()+second.Len())):
		return b
	}
	// These read one another, so they cannot come from different schemas.
	layout := []string{"properties", "additionalProperties", "patternProperties"}
	if has(first, layout...) && has(second, layout...) {
		r.fail(at, "%q is not supported where both sides describe an object's properties", keyword)
	}
	merged := merge(second, without(first, "description", "nullable"))
	for _, key := range validating {
		mine, ok := first.Get(key)
		theirs, clash := second.Get(key)
		switch {
		case !ok || !clash || mine == theirs:
		case key == "required":
			all := slices.Concat(contents(mine), contents(theirs))
			r.spend(len(all))
			merged.Set(key, &value.List{Items: all})
		default:
			r.fail(at, "%q is not supported where both sides set %q", keyword, key)
		}
	}
	return merged
}

func (r *schemaReader) alternatives(s *value.Dict, at place, keyword string) []value.Value {
	list, ok := get[*value.List](r, s, at, keyword)
	if !ok || len(list.Items) == 0 {
		r.fail(at, "%q must list something", keyword)
		return nil
	}
	if !r.spend(len(list.Items)) {
		return nil
	}
	return list.Items
}

func (r *schemaReader) readUnion(s *value.Dict, at place, keyword string) *Type {
	rest := without(s, keyword)
	var members []*Type
	for i, alternative := range r.alternatives(s, at, keyword) {
		there := at.child(keyword).child(strconv.Itoa(i))
		members = append(members, r.read(r.both(rest, alternative, at, keyword), there))
	}
	if keyword == "oneOf" && len(members) > 1 {
		return &Type{Kind: KindUnion, Members: members, exclusive: true}
	}
	return r.unite(members)
}

func (r *schemaReader) unite(members []*Type) *Type {
	members = slices.DeleteFunc(members, func(t *Type) bool { return t == never })
	for _, member := range members {
		r.spend(stepsPerKey * len(member.Members))
	}
	if len(members) == 0 || r.err != nil {
		return never
	}
	return NewUnion(members...)
}

// readEnum keeps the listed values that the other keywords allow.
func (r *schemaReader) readEnum(s *value.Dict, at place) *Type {
	keyword := "const"
	only, ok := s.Get(keyword)
	choices := []value.Value{only}
	if !ok {
		keyword = "enum"
		choices = r.alternatives(s, at, keyword)
	}
	rest := r.read(without(s, keyword), at)
	var literals []value.Value
	for _, choice := range choices {
		if value.IsContainer(choice) {
			return r.fail(at, "%q is not supported with %s among its values", keyword, describeJSON(choice))
		}
		// To JSON Schema, 1.0 is the integer 1.
		if n, ok := choice.(value.Number); ok && !n.Integer() {
			if whole, ok := wholeNumber(n); ok {
				choice = value.Number(whole.String())
			}
		}
		if allowed, plain := r.value(choice, rest), r.anything(choice); !allowed.failed() && !plain.failed() {
			literals = append(literals, plain.value)
		}
	}
	if len(literals) == 0 {
		return r.fail(at, "no value of %q meets the keywords beside it", keyword)
	}
	return NewLiteral(literals...)
}
