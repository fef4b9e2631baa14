package strict

import (
	"regexp"
	"strings"
)

// portable matches the patterns that llama.cpp, and so Ollama, can make into a grammar. It refuses
// one without ^ and $, drops the whole grammar at a \w, and lets a dot run past the closing quote.
var (
	portable = regexp.MustCompile(`^\^(?:[\w @:/#,{}*+?|()-]|\\[d.+*?()|$]|\[[\w .@:/#+%-]+\])*\$$`)
	plainer  = strings.NewReplacer(`\d`, "[0-9]", "(?:", "(")
)

// simplifyPatterns moves each pattern in the schema v that is not portable to the description, and
// reports whether there was one.
func simplifyPatterns(v any) (moved bool) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			moved = simplifyPatterns(item) || moved
		}
	case *object:
		if pattern, ok := v.values["pattern"].(string); ok {
			if plain := plainer.Replace(pattern); portable.MatchString(pattern) && !strings.Contains(plain, "(?") {
				v.set("pattern", plain)
			} else {
				moved = true
				v.remove("pattern")
				v.set("description", strings.TrimSpace(member[string](v, "description")+" "+note("pattern", pattern)))
			}
		}
		for _, keyword := range []string{"items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"} {
			moved = simplifyPatterns(v.values[keyword]) || moved
		}
		for _, keyword := range []string{"properties", "$defs"} {
			if named := member[*object](v, keyword); named != nil {
				for _, schema := range named.values {
					moved = simplifyPatterns(schema) || moved
				}
			}
		}
	}
	return moved
}
