package strict

import (
	"slices"
	"strconv"
	"strings"
)

// maxSteps bounds the work of following unions and references, which may loop or fan out.
const maxSteps = 50_000

// A shape is all that may stand at one place in a value, with unions and references followed.
type shape struct {
	nullable bool
	partial  bool // Some object may lack properties.
	array    *layout
	objects  map[string]*layout // By signature: a strict object always has all its properties.
}

// A layout says how one object or array on the wire is restored.
type layout struct {
	reshaped bool             // An array stands for a map, or an object for a tuple.
	item     *shape           // Of an array's items, or of a map's values.
	fields   map[string]field // Of an object.
}

type field struct {
	shape     *shape
	omissible bool // Null stands for its absence.
}

func signature(names []string) string {
	return strings.Join(slices.Sorted(slices.Values(names)), "\x00")
}

// layoutOf returns the layout of s, which is filled in when s is rewritten.
func (f *fitter) layoutOf(s *object) *layout {
	if f.layouts[s] == nil {
		f.layouts[s] = &layout{fields: map[string]field{}}
	}
	return f.layouts[s]
}

func (f *fitter) shapeOf(v any) *shape {
	s, _ := v.(*object)
	if f.shapes[s] == nil {
		f.shapes[s] = &shape{objects: map[string]*layout{}}
		f.gather(f.shapes[s], v)
	}
	return f.shapes[s]
}

// gather adds the alternatives of schema v to into.
func (f *fitter) gather(into *shape, v any) {
	s, ok := v.(*object)
	if f.steps++; f.steps > maxSteps {
		f.fail("too many unions and references")
	}
	if !ok || f.failed != "" {
		f.fail(anything)
		return
	}
	if s.has("$ref") {
		f.gather(into, f.target(s))
		return
	}
	if _, options := unionOf(s); options != nil {
		for _, option := range options {
			f.gather(into, option)
		}
		return
	}

	f.steps += (len(enumOf(s)) + len(member[[]any](s, "type"))) / 16
	into.nullable = into.nullable || hasType(s, "null") && (enumOf(s) == nil || slices.Contains(enumOf(s), nil))
	l := f.layoutOf(s)
	addObject := func(names []string) {
		f.steps += len(names) / 16
		key := signature(names)
		f.ambiguous = f.ambiguous || into.objects[key] != nil && into.objects[key] != l
		into.objects[key] = l
		// One that may leave properties out has no signature to tell it from others.
		into.partial = into.partial || f.dialect.optional && len(member[[]any](s, "required")) < len(names) && !l.reshaped
		f.ambiguous = f.ambiguous || into.partial && len(into.objects) > 1
	}
	switch properties := member[*object](s, "properties"); {
	case hasType(s, "object") && properties != nil:
		addObject(properties.names)
	case hasType(s, "array") && s.has("prefixItems"):
		l.reshaped = true
		addObject(positions(len(member[[]any](s, "prefixItems"))))
	case hasType(s, "object"), hasType(s, "array"):
		l.reshaped = hasType(s, "object")
		f.ambiguous = f.ambiguous || into.array != nil && into.array != l
		into.array = l
	}
}

func positions(n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return names
}

func (s *shape) restore(v any) any {
	switch v := v.(type) {
	case []any:
		if s.array != nil {
			return s.array.restoreArray(v)
		}
	case *object:
		if l := s.objects[signature(v.names)]; l != nil {
			return l.restoreObject(v)
		}
		// A server that enforces nothing lets the model leave properties out.
		if len(s.objects) == 1 {
			for _, l := range s.objects {
				if !l.reshaped {
					return l.restoreObject(v)
				}
			}
		}
	}
	return v
}

func (l *layout) restoreArray(items []any) any {
	if !l.reshaped {
		for i, item := range items {
			items[i] = l.item.restore(item)
		}
		return items
	}
	entries := newObject()
	for _, item := range items {
		pair, ok := item.(*object)
		if !ok || len(pair.names) != 2 || !pair.has("value") {
			return items
		}
		key, ok := pair.values["key"].(string)
		if !ok || entries.has(key) {
			return items // Not a map, and validation will say so. Choosing one value would hide the other.
		}
		entries.set(key, pair.values["value"])
	}
	for key, v := range entries.values {
		entries.values[key] = l.item.restore(v)
	}
	return entries
}

func (l *layout) restoreObject(o *object) any {
	if l.reshaped {
		items := []any{}
		for _, name := range positions(len(l.fields)) {
			items = append(items, l.fields[name].shape.restore(o.values[name]))
		}
		return items
	}
	restored := newObject()
	for _, name := range o.names {
		switch f, declared := l.fields[name]; {
		case !declared:
			restored.set(name, o.values[name])
		case !f.omissible || o.values[name] != nil:
			restored.set(name, f.shape.restore(o.values[name]))
		}
	}
	return restored
}
