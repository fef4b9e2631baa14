package lower

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/engine/diag"
)

// A table holds the definitions of one kind, and lowers each when it is first needed: so they may
// refer to each other in any order.
type table[Definition, Lowered any] struct {
	w           *lowerer
	kind, field string
	names       []string
	definitions map[string]Definition
	lower       func(place string, d Definition) Lowered

	lowered map[string]Lowered
	// path lists the definitions being lowered, to find a cycle.
	path []string
}

func newTable[D, L any](w *lowerer, kind, field string, definitions []D, name func(D) string, lower func(string, D) L) *table[D, L] {
	t := &table[D, L]{w: w, kind: kind, field: field, lower: lower, definitions: map[string]D{}, lowered: map[string]L{}}
	for i, d := range definitions {
		_, twice := t.definitions[name(d)]
		switch place := fmt.Sprintf("%s[%d]", field, i); {
		case name(d) == "":
			w.errorf(place, "a %s needs a name", kind)
		case twice:
			w.errorf(place, "the %s %q is defined twice", kind, name(d))
		default:
			t.names, t.definitions[name(d)] = append(t.names, name(d)), d
		}
	}
	return t
}

func (t *table[D, L]) lowerAll() {
	for _, name := range t.names {
		t.get(t.field, name)
	}
}

// get returns the named definition, or reports at place why it cannot.
func (t *table[D, L]) get(place, name string) (lowered L, ok bool) {
	if lowered, ok = t.lowered[name]; ok {
		return lowered, true
	}
	d, defined := t.definitions[name]
	switch i := slices.Index(t.path, name); {
	case !defined && t.w.diagnostics.Full():
	case !defined:
		t.w.errorf(place, "unknown %s %.80q%s", t.kind, name, diag.Suggest(name, t.names))
	case i >= 0:
		t.w.errorf(place, "%s form a cycle: %s, %s", t.field, strings.Join(t.path[i:], ", "), name)
	case len(t.path) >= t.w.limits.Nesting:
		t.w.errorf(place, "%s nest too deeply (max-nesting is %d)", t.field, t.w.limits.Nesting)
	default:
		t.path = append(t.path, name)
		t.lowered[name] = t.lower(fmt.Sprintf("%s[%s]", t.field, name), d)
		t.path = t.path[:len(t.path)-1]
		return t.lowered[name], true
	}
	return lowered, false
}

// all returns those of the named definitions that there are.
func (t *table[D, L]) all(place string, names []string) (found []L) {
	if len(names) > maxDefinitions {
		t.w.errorf(place, "lists more than %d %s", maxDefinitions, t.field)
		return nil
	}
	for _, name := range names {
		if lowered, ok := t.get(place, name); ok {
			found = append(found, lowered)
		}
	}
	return found
}
