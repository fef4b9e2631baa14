package types

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/value"
)

// Native reports whether Go alone can judge t: no foreign type or opaque default occurs in it.
func (t *Type) Native() bool {
	if t.Shape == nil && t.Elem == nil && t.Members == nil {
		return t.Kind != KindForeign
	}
	// A loop may ask again and again, and a record may be huge: so each record is gone through once.
	for part := range reach(t, (*Type).arguments) {
		if part.Kind == KindForeign || part.Shape != nil && !part.native() {
			return false
		}
	}
	return true
}

// arguments returns the types that t is made of, short of a record's fields.
func (t *Type) arguments() []*Type {
	return slices.DeleteFunc(append([]*Type{t.Key, t.Elem}, t.Members...), func(part *Type) bool { return part == nil })
}

func (s *Shape) native() bool {
	s.nativeOnce.Do(func() { s.isNative = allNative(s) })
	return s.isNative
}

func allNative(s *Shape) bool {
	for part := range reach[any](s, components) {
		switch part := part.(type) {
		case *Type:
			if part.Kind == KindForeign {
				return false
			}
		case defaultValue:
			if opaque(part.Value) {
				return false
			}
		}
	}
	return true
}

// A defaultValue is a default or a part of one, which may itself be a *Type.
type defaultValue struct{ value.Value }

// components returns what a *Type, *Shape or defaultValue is made of.
func components(of any) (parts []any) {
	addDefault := func(v value.Value) {
		if opaque(v) {
			v = struct{}{} // as the real one may not be comparable
		}
		parts = append(parts, defaultValue{v})
	}
	switch of := of.(type) {
	case *Type:
		for _, part := range of.arguments() {
			parts = append(parts, part)
		}
		if of.Shape != nil {
			parts = append(parts, of.Shape)
		}
	case *Shape:
		for _, f := range of.Fields {
			parts = append(parts, f.Type)
			addDefault(f.Default)
		}
		if of.Extra != nil {
			parts = append(parts, of.Extra)
		}
	case defaultValue:
		for _, item := range contents(of.Value) {
			addDefault(item)
		}
	}
	return parts
}

func opaque(v value.Value) bool { return !value.Hashable(v) && !value.IsContainer(v) }

// contents returns the values directly inside v.
func contents(v value.Value) (items []value.Value) {
	switch v := v.(type) {
	case *value.List:
		return v.Items
	case *value.Set:
		return slices.Collect(v.All())
	case *value.Dict:
		for key, item := range v.All() {
			items = append(items, key, item)
		}
	case *value.Record:
		return slices.Concat(v.Fields, contents(v.Extra))
	}
	return items
}

// reach yields start and all that next leads to, once each. It does not recurse, as types can chain far.
func reach[T comparable](start T, next func(T) []T) iter.Seq[T] {
	return func(yield func(T) bool) {
		queue, seen := []T{start}, map[T]bool{start: true}
		for ; len(queue) > 0 && yield(queue[0]); queue = queue[1:] {
			for _, node := range next(queue[0]) {
				if !seen[node] {
					seen[node] = true
					queue = append(queue, node)
				}
			}
		}
	}
}

// some reports whether t, or if it is a union any of its members, meets test.
func (t *Type) some(test func(*Type) bool) bool {
	if t.Kind != KindUnion {
		return test(t)
	}
	for member := range reach(t, func(t *Type) []*Type { return t.Members }) {
		if member.Kind != KindUnion && test(member) {
			return true
		}
	}
	return false
}

// AcceptsText reports whether any str could pass Check. It is false for a foreign type.
func (t *Type) AcceptsText() bool {
	return t.some(func(t *Type) bool {
		return t.Kind == KindAny || t.Kind.textual() || slices.ContainsFunc(t.Literals, is[string])
	})
}

func is[T any](v value.Value) bool {
	_, ok := v.(T)
	return ok
}

// textual reports whether the values of k are strs.
func (k Kind) textual() bool {
	return k == KindStr || k == KindRegex || k == KindEmail || k == KindHTTPURL || k == KindFileURL
}

func (k Kind) numeric() bool { return k == KindInt || k == KindFloat || k == KindDecimal }

func (k Kind) temporal() bool {
	return k == KindDate || k == KindTime || k == KindDateTime || k == KindDuration
}

// maxStringBytes is roughly where String gives up: types that share parts can be exponentially long.
const maxStringBytes = 1000

// String returns t as an annotation, without descriptions and constraints. A very long one is cut short.
func (t *Type) String() string {
	var b strings.Builder
	t.write(&b)
	return b.String()
}

var containerNames = map[Kind]string{KindList: "list", KindSet: "set", KindFrozenSet: "frozenset", KindDict: "dict"}

func (t *Type) write(b *strings.Builder) {
	join := func(open, between, end string, n int, item func(i int)) {
		b.WriteString(open)
		for i := range n {
			if i > 0 {
				b.WriteString(between)
			}
			if b.Len() > maxStringBytes {
				b.WriteString("...")
				break
			}
			item(i)
		}
		b.WriteString(end)
	}
	switch {
	case t.Kind == KindUnion:
		join("", " | ", "", len(t.Members), func(i int) { t.Members[i].write(b) })
	case t.Kind == KindLiteral:
		join("Literal[", ", ", "]", len(t.Literals), func(i int) { b.WriteString(sample(t.Literals[i], false)) })
	case t.Elem == nil:
		b.WriteString(fault.Clip(t.Name, maxStringBytes))
	case t.Elem == Any && (t.Key == nil || t.Key == Any):
		b.WriteString(containerNames[t.Kind])
	case t.Key == nil:
		join(containerNames[t.Kind]+"[", "", "]", 1, func(int) { t.Elem.write(b) })
	default:
		join("dict[", ", ", "]", 2, func(i int) { []*Type{t.Key, t.Elem}[i].write(b) })
	}
}

// sample writes a scalar briefly and safely for a message, in JSON's spelling or else in Kedi's.
func sample(v value.Value, asJSON bool) string {
	const longest, room = 80, 1 << 16
	if text, ok := v.(string); ok {
		return strconv.Quote(fault.Clip(text, longest))
	}
	if n, ok := v.(value.Number); ok {
		return fault.Clip(string(n), longest)
	}
	if asJSON {
		if text, err := value.JSON(v, room); err == nil {
			return fault.Clip(string(text), longest)
		}
	}
	if text, err := value.Str(v, room); err == nil {
		return fault.Clip(text, longest)
	}
	return value.TypeName(v)
}
