package types

import (
	"slices"

	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/value"
)

func (j *judge) list(v value.Value, t *Type) verdict {
	list, ok := v.(*value.List)
	if !ok {
		return mismatch(v, t)
	}
	out := &value.List{Items: make([]value.Value, 0, min(len(list.Items), maxViolations))}
	result := verdict{value: out, fit: exact}
	for i, item := range list.Items {
		if out.Items = append(out.Items, result.include(i, j.value(item, t.Elem))); result.full() {
			break
		}
	}
	return result
}

// stepsPerKey is the cost of hashing and storing a key or a set's item, beyond its weight.
const stepsPerKey = 4

func (j *judge) set(v value.Value, t *Type) verdict {
	out := &value.Set{Frozen: t.Kind == KindFrozenSet}
	result := verdict{value: out, fit: exact}
	if set, ok := v.(*value.Set); j.json && is[*value.List](v) {
		result.fit = widened
	} else if !ok || set.Frozen != out.Frozen {
		return mismatch(v, t)
	}
	for i, item := range contents(v) {
		part := j.value(item, t.Elem)
		if !part.failed() && !value.Hashable(part.value) {
			part = refusal("a set cannot hold a value of type " + value.TypeName(part.value))
		}
		if item := result.include(i, part); !result.failed() && j.spend(stepsPerKey) {
			out.Add(item)
		} else if result.full() {
			break
		}
	}
	return result
}

func (j *judge) dict(v value.Value, t *Type) verdict {
	dict, ok := v.(*value.Dict)
	if !ok {
		return mismatch(v, t)
	}
	out := &value.Dict{}
	result := verdict{value: out, fit: exact}
	for key, item := range dict.All() {
		j.inKey = j.json
		keyVerdict := j.value(key, t.Key)
		j.inKey = false
		if keyVerdict.failed() {
			p := keyVerdict.problems[0]
			p.inKey = true
			keyVerdict.problems = []problem{p}
		}
		at := keyStep(key)
		key, item := result.include(at, keyVerdict), result.include(at, j.value(item, t.Elem))
		if !result.failed() && j.spend(stepsPerKey) {
			out.Set(key, item)
		} else if result.full() {
			break
		}
	}
	return result
}

// keyStep returns the step of a path that leads under key.
func keyStep(key value.Value) any {
	if is[string](key) {
		return key
	}
	return otherKey{key}
}

type otherKey struct{ key value.Value }

func (k otherKey) String() string {
	if value.IsContainer(k.key) {
		return value.TypeName(k.key)
	}
	return sample(k.key, false)
}

func (j *judge) record(v value.Value, t *Type) verdict {
	if record, ok := v.(*value.Record); ok {
		if class, ok := record.Class.(*Type); ok && class.Shape == t.Shape {
			return verdict{value: v, fit: exact}
		}
	}
	object, ok := v.(*value.Dict)
	if !ok || !j.json || !j.spend(len(t.Fields)) {
		return mismatch(v, t)
	}
	out := &value.Record{Class: t, Fields: make([]value.Value, len(t.Fields))}
	result := verdict{value: out, fit: widened, records: true}
	for i, f := range t.Fields {
		switch item, ok := f.in(object); {
		case ok:
			out.Fields[i] = result.include(f.Name, j.value(item, f.Type))
			result.fields++
		case f.HasDefault:
			out.Fields[i] = j.copyDefault(f.Default)
		case f.Optional:
			if out.Absent == nil {
				out.Absent = make([]bool, len(t.Fields))
			}
			out.Absent[i] = true
		default:
			result.include(f.Name, missing)
		}
		if result.full() {
			return result
		}
	}
	if t.Closed || t.Extra != nil {
		j.otherKeys(object, t, out, &result)
	}
	return result
}

// in finds the value of f in a JSON object.
func (f Field) in(object *value.Dict) (value.Value, bool) {
	item, ok := object.Get(f.Name)
	if !ok && f.Alias != "" {
		return object.Get(f.Alias)
	}
	return item, ok
}

// aliased reports whether a field takes its value from that key of object.
func (s *Shape) aliased(object *value.Dict, key string) bool {
	return slices.ContainsFunc(s.Fields, func(f Field) bool { return f.Alias == key && key != "" && !has(object, f.Name) })
}

var missing = refusal("is required, but missing")

// otherKeys refuses or keeps the keys of object that name no field.
func (j *judge) otherKeys(object *value.Dict, t *Type, out *value.Record, result *verdict) {
	for key, item := range object.All() {
		if result.full() || !j.spend(weight(key)) {
			return
		}
		name := key.(string)
		if _, declared := t.FieldIndex(name); declared || t.Rule != nil && j.spend(len(t.Fields)/8) && t.aliased(object, name) {
			continue
		}
		if t.Extra == nil {
			result.include(name, verdict{problems: []problem{{got: name, strayIn: t.Shape}}})
			continue
		}
		if out.Extra == nil {
			out.Extra = &value.Dict{}
		}
		j.spend(stepsPerKey)
		out.Extra.Set(name, result.include(name, j.value(item, t.Extra)))
	}
}

func (s *Shape) suggest(name string) string {
	names := make([]string, len(s.Fields))
	for i, f := range s.Fields {
		names[i] = f.Name
	}
	return diag.Suggest(name, names)
}

// bytesPerPart is about what each step of a copy takes in memory.
const bytesPerPart = 16

// copyDefault pays for the copy, as a short reply can ask for a large default many times.
func (j *judge) copyDefault(v value.Value) value.Value {
	if !value.IsContainer(v) {
		return v
	}
	inner := func(v value.Value) []value.Value {
		items := contents(v)
		if steps := stepsPerKey + len(items); j.spend(steps) && j.pay != nil {
			j.err = j.pay(steps * bytesPerPart)
		}
		return slices.DeleteFunc(slices.Clone(items), func(item value.Value) bool { return !value.IsContainer(item) })
	}
	for range reach(v, inner) {
		if j.err != nil {
			return nil
		}
	}
	return value.Copy(v)
}

// union chooses as Pydantic does: between records, the one given more fields; otherwise the best fit;
// and between equals the leftmost.
func (j *judge) union(v value.Value, t *Type) verdict {
	j.unions++
	defer func() { j.unions-- }()
	var best, nearest verdict
	matches := 0
	for _, member := range t.Members {
		result := j.value(v, member)
		switch {
		case j.err != nil:
			return mismatch(v, t)
		case result.failed():
			if !result.superficial() && (!nearest.failed() || result.distance() < nearest.distance()) {
				nearest = result
			}
			continue
		case result.fit == exact && !result.records && !t.exclusive:
			return result
		case result.records && best.records && result.fields != best.fields:
			if result.fields > best.fields {
				best = result
			}
		case result.fit > best.fit:
			best = result
		}
		if result.fit > coerced {
			matches++
		}
	}
	switch {
	case t.exclusive && matches > 1:
		return refusal("matches several of the alternatives, but must match exactly one")
	case best.fit != unfit:
		return best
	case nearest.failed():
		return nearest
	default:
		return mismatch(v, t)
	}
}

// distance says how unlikely it is that the value was meant for the member that it failed.
// A wrong literal in a field of its own is most likely the tag of another member.
func (v *verdict) distance() int {
	n := len(v.problems)
	for _, p := range v.problems {
		if p.want != nil && p.want.Kind == KindLiteral && p.at != nil && p.at.next == nil {
			n += maxViolations
		}
	}
	return n
}
