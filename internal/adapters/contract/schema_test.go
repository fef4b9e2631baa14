package contract

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// A subset is the JSON Schema that a provider takes where it enforces one.
type subset struct {
	keywords, formats string
	closed, required  bool
	// recursion is "any", "none", or "optional" for that through properties that are not required.
	recursion string
}

const (
	structure     = "type properties required additionalProperties items anyOf enum $ref $defs description "
	commonFormats = "date-time time date duration email hostname ipv4 ipv6 uuid"
)

var (
	openAISubset = subset{
		structure + "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems pattern format", commonFormats, true, true, "any",
	}
	azureSubset     = subset{structure, "", true, true, "any"}
	anthropicSubset = subset{structure + "const minItems pattern format", commonFormats + " uri", true, false, "none"}
	geminiSubset    = subset{structure + "title prefixItems minItems maxItems minimum maximum oneOf format", "date-time date time", false, false, "optional"}

	toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
)

func resolve(root, s gjson.Result) gjson.Result {
	if ref := s.Map()["$ref"].Str; ref != "#" {
		return root.Map()["$defs"].Map()[strings.TrimPrefix(ref, "#/$defs/")]
	}
	return root
}

// check refuses a schema outside the subset, and counts its optional properties and unions.
func (u subset) check(root gjson.Result) (optional, unions int) {
	require(root.Get("type").Str == "object", "the root of a schema must be an object")
	// A reference is within a loop that nothing optional breaks if it is in path from firm on.
	var walk func(s gjson.Result, path []string, firm int)
	walk = func(s gjson.Result, path []string, firm int) {
		only(s, u.keywords)
		members := s.Map()
		if ref, ok := members["$ref"]; ok {
			require(len(members) == 1 && resolve(root, s).Exists(), "a $ref must stand alone, and resolve")
			if at := slices.Index(path, ref.Str); at >= 0 {
				require(u.recursion == "any" || u.recursion == "optional" && at < firm, "%s is recursive", ref)
			} else {
				walk(resolve(root, s), append(path, ref.Str), firm)
			}
			return
		}
		format := members["format"]
		require(!format.Exists() || slices.Contains(strings.Fields(u.formats), format.Str), "unknown format %s", format)
		require(!strings.Contains(members["pattern"].Str, "(?="), "a pattern may not look ahead")
		require(u.recursion != "none" || members["minItems"].Int() <= 1, "minItems must be 0 or 1")
		require(!u.closed || members["type"].Exists() || members["anyOf"].Exists(), "a schema must have a type")
		require(!u.closed || members["type"].Str != "object" || members["additionalProperties"].Raw == "false", "an object must be closed")
		if members["anyOf"].Exists() || members["type"].IsArray() {
			unions++
		}
		for name, property := range members["properties"].Map() {
			if slices.ContainsFunc(members["required"].Array(), func(r gjson.Result) bool { return r.Str == name }) {
				walk(property, path, firm)
				continue
			}
			require(!u.required, "the property %s must be required", name)
			optional++
			walk(property, path, len(path))
		}
		for _, keyword := range []string{"items", "prefixItems", "additionalProperties", "anyOf", "oneOf"} {
			for _, inner := range members[keyword].Array() {
				if inner.IsObject() {
					walk(inner, path, firm)
				}
			}
		}
	}
	walk(root, []string{"#"}, 0)
	return optional, unions
}

// instance writes what a model that is held to the schema might: null wherever it may, no optional
// scalar, one item to a shallow list, and the least number.
func instance(root, s gjson.Result, depth int) string {
	members := s.Map()
	list := func(items []gjson.Result) (written []string) {
		for _, item := range items {
			written = append(written, instance(root, item, depth+1))
		}
		return written
	}
	switch kind := members["type"].Str; {
	case members["$ref"].Exists():
		return instance(root, resolve(root, s), depth)
	case members["anyOf"].Exists() || members["oneOf"].Exists():
		options := append(members["anyOf"].Array(), members["oneOf"].Array()...)
		return instance(root, options[len(options)-1], depth)
	case members["const"].Exists():
		return members["const"].Raw
	case members["enum"].Exists():
		return members["enum"].Array()[0].Raw
	case members["prefixItems"].Exists():
		return "[" + strings.Join(list(members["prefixItems"].Array()), ",") + "]"
	case kind == "array" && depth > 2:
		return "[]"
	case kind == "array":
		return "[" + instance(root, members["items"], depth+1) + "]"
	case members["additionalProperties"].IsObject():
		return `{"text":` + instance(root, members["additionalProperties"], depth+1) + "}"
	case kind == "object":
		var written []string
		members["properties"].ForEach(func(name, property gjson.Result) bool {
			if strings.Contains(members["required"].Raw, name.Raw) || property.Get("type").Str == "array" {
				written = append(written, name.Raw+":"+instance(root, property, depth+1))
			}
			return true
		})
		return "{" + strings.Join(written, ",") + "}"
	case kind == "string":
		return `"text"`
	case kind == "integer":
		return fmt.Sprint(1)
	default:
		return "null"
	}
}
