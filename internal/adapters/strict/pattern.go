package strict

import "strings"

// anchorPatterns makes each pattern in the schema v span the whole string, and reports whether any
// changed. A JSON Schema's pattern may match anywhere, but llama.cpp refuses one without ^ and $.
func anchorPatterns(v any) (changed bool) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			changed = anchorPatterns(item) || changed
		}
	case *object:
		if pattern, ok := v.values["pattern"].(string); ok && anchored(pattern) != pattern {
			v.set("pattern", anchored(pattern))
			changed = true
		}
		for _, keyword := range []string{"items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"} {
			changed = anchorPatterns(v.values[keyword]) || changed
		}
		for _, keyword := range []string{"properties", "$defs"} {
			if named := member[*object](v, keyword); named != nil {
				for _, schema := range named.values {
					changed = anchorPatterns(schema) || changed
				}
			}
		}
	}
	return changed
}

// anchored pads each outermost alternative of a pattern at the ends that it leaves open.
func anchored(pattern string) string {
	var alternatives []string
	start, depth, inClass, endAnchor := 0, 0, false, -1
	cut := func(end int) {
		text, closed := strings.CutPrefix(pattern[start:end], "^")
		if !closed {
			text = ".*" + text
		}
		if endAnchor >= start && endAnchor == end-1 {
			text = text[:len(text)-1]
		} else {
			text += ".*"
		}
		alternatives, start = append(alternatives, text), end+1
	}
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == '$':
			endAnchor = i
		case c == '|' && depth == 0:
			cut(i)
		}
	}
	cut(len(pattern))
	if len(alternatives) == 1 {
		return "^" + alternatives[0] + "$"
	}
	return "^(" + strings.Join(alternatives, "|") + ")$"
}
