package strict

import "strings"

// resolve returns the schema that s refers to within root, or nil.
func resolve(root, s *object) *object {
	ref := member[string](s, "$ref")
	if ref == "#" {
		return root
	}
	name, local := strings.CutPrefix(ref, "#/$defs/")
	if defs := member[*object](root, "$defs"); local && defs != nil {
		return member[*object](defs, name)
	}
	return nil
}

// A property is one of a record's. The zero value is none.
type property struct {
	record *object
	name   string
}

// loops returns the properties that hold a reference which closes a loop. Every loop has one.
func loops(root *object) map[property]bool {
	closing := map[property]bool{}
	inside := map[*object]bool{} // False once a definition has been left.
	var walk func(v any, within property)
	enter := func(definition *object) {
		if _, seen := inside[definition]; !seen && definition != nil {
			inside[definition] = true
			walk(definition, property{})
			inside[definition] = false
		}
	}
	walk = func(v any, within property) {
		switch v := v.(type) {
		case []any:
			for _, item := range v {
				walk(item, within)
			}
		case *object:
			if target := resolve(root, v); inside[target] {
				closing[within] = true
			} else {
				enter(target)
			}
			for _, keyword := range []string{"items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"} {
				walk(v.values[keyword], within)
			}
			if properties := member[*object](v, "properties"); properties != nil {
				for _, name := range properties.names {
					walk(properties.values[name], property{v, name})
				}
			}
		}
	}
	enter(root)
	return closing
}
