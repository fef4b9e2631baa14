package types

// NativePart returns a type that asks of JSON all that Go can judge of t, and leaves the rest open.
// It serves only to refuse: the values that it gives are not those of t.
func NativePart(t *Type) *Type {
	parts, shapes := map[*Type]*Type{}, map[*Shape]*Shape{}
	for part := range reach[any](t, components) {
		switch part := part.(type) {
		case *Type:
			parts[part] = new(*part)
		case *Shape:
			shapes[part] = &Shape{Closed: part.Closed, Rule: part.Rule}
		}
	}
	for shape, copied := range shapes {
		copied.Extra = parts[shape.Extra]
		for _, f := range shape.Fields {
			copied.Fields = append(copied.Fields, Field{Name: f.Name, Alias: f.Alias, Type: parts[f.Type], Optional: !f.Required()})
		}
	}
	foreign := func(t *Type) bool { return t.Kind == KindForeign }
	for part, copied := range parts {
		copied.Key, copied.Elem, copied.Shape, copied.Members = parts[part.Key], parts[part.Elem], shapes[part.Shape], nil
		for _, member := range part.Members {
			copied.Members = append(copied.Members, parts[member])
		}
		switch {
		case foreign(part):
			*copied = *Any
		case (part.Kind == KindSet || part.Kind == KindFrozenSet) && part.Elem.some(foreign):
			*copied = *NewList(copied.Elem) // Only Python can tell which of the items are equal.
		}
	}
	return parts[t]
}
