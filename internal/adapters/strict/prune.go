package strict

import (
	"maps"
	"slices"
	"strings"
)

// A pruner rewrites a document for an open dialect. Values keep their shape, so nothing is restored.
type pruner struct {
	dialect   *Dialect
	root      *object
	loops     map[property]bool
	described map[string]bool
	failed    string
}

func (d *Dialect) prune(root *object) Schema {
	p := &pruner{dialect: d, root: root, loops: loops(root), described: map[string]bool{}}
	if p.loops[property{}] {
		p.failed = "a type that recurs other than through a field"
	}
	wire := p.schema(root)
	if p.failed != "" {
		// The server would refuse the original.
		wire = newObject("type", "object", "description", "It follows this JSON Schema: "+string(appendJSON(nil, root)))
		return Schema{JSON: appendJSON(nil, wire), Why: p.failed}
	}
	return Schema{JSON: appendJSON(nil, wire), Strict: true, Described: slices.Sorted(maps.Keys(p.described))}
}

// schema rewrites a schema, or a list of them.
func (p *pruner) schema(v any) any {
	switch v := v.(type) {
	case []any:
		pruned := make([]any, len(v))
		for i, item := range v {
			pruned[i] = p.schema(item)
		}
		return pruned
	case *object:
		return p.keywords(v)
	default:
		return v
	}
}

func (p *pruner) keywords(s *object) *object {
	wire := newObject()
	var notes []string
	if description := member[string](s, "description"); description != "" {
		notes = append(notes, description)
	}
	union, options := unionOf(s)
	for _, name := range s.names {
		switch v := s.values[name]; {
		case slices.Contains(ignored, name), name == "discriminator":
		case name == "$ref" && resolve(p.root, s) == nil:
			p.failed = "a reference outside $defs"
		case name == "$ref", name == "type", p.dialect.enforces(name, v):
			wire.set(name, v)
		case name == union:
			wire.set("anyOf", p.schema(options))
		case name == "items", name == "prefixItems", name == "additionalProperties":
			wire.set(name, p.schema(v))
		case (name == "properties" || name == "$defs") && member[*object](s, name) != nil:
			wire.set(name, p.named(member[*object](s, name)))
		case name == "required":
			kept, recursive := p.required(s)
			if wire.set(name, kept); recursive != nil {
				notes, p.described[name] = append(notes, note("also required", recursive)), true
			}
		case (name == "enum" || name == "const") && !slices.ContainsFunc(enumOf(s), unlistable):
			wire.set("enum", enumOf(s))
		default:
			notes = append(notes, note(name, v))
			if !slices.Contains(annotations, name) {
				p.described[name] = true
			}
		}
	}
	if types := typesOf(s); !wire.has("type") && len(types) == 1 {
		wire.set("type", types[0])
	}
	if wire.has("$ref") && (notes != nil || len(wire.names) > 1) { // A reference may have no siblings.
		wire.set("anyOf", []any{newObject("$ref", wire.values["$ref"])})
		wire.remove("$ref")
	}
	if notes != nil {
		wire.set("description", strings.Join(notes, " "))
	}
	return wire
}

func (p *pruner) named(schemas *object) *object {
	pruned := newObject()
	for _, name := range schemas.names {
		pruned.set(name, p.schema(schemas.values[name]))
	}
	return pruned
}

// required sets apart the properties through which s recurs, since only optional ones may.
func (p *pruner) required(s *object) (kept, recursive []any) {
	for _, v := range member[[]any](s, "required") {
		if name, _ := v.(string); p.loops[property{s, name}] {
			recursive = append(recursive, v)
		} else {
			kept = append(kept, v)
		}
	}
	return kept, recursive
}

func unlistable(v any) bool { return typeName(v) != "string" && typeName(v) != "number" }
