package explain

import (
	"regexp"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/syntax"
)

// A reach finds the definitions that some code may come to run, by the names that it mentions.
type reach struct {
	*explainer
	definitions map[string][]syntax.Node
	// since holds the time at which each name was first mentioned. Under "" is that at which all were.
	since map[string]int
	now   int
}

func (x *explainer) newReach(files ...*syntax.File) *reach {
	r := &reach{explainer: x, definitions: map[string][]syntax.Node{}, since: map[string]int{}}
	for _, file := range files {
		file.Walk(func(node syntax.Node) bool {
			if text := defined(node); text != "" {
				r.definitions[text] = append(r.definitions[text], node)
			}
			return true
		})
	}
	return r
}

func defined(node syntax.Node) string {
	switch n := node.(type) {
	case *syntax.Procedure:
		return n.Name.Name
	case *syntax.Profile:
		return n.Name.Name
	case *syntax.Capability:
		return n.Name.Name
	default:
		return ""
	}
}

// add takes in what the nodes mention, and what that does in turn.
func (r *reach) add(pending ...syntax.Node) {
	for ; len(pending) > 0 && r.err == nil; pending = pending[1:] {
		r.mentions(pending[0], true, func(text string) {
			if _, ok := r.since[text]; !ok {
				r.since[text] = r.now
				pending = append(pending, r.definitions[text]...)
			}
		})
	}
}

// reached returns the time from which a definition may run.
func (r *reach) reached(text string) (since int, ok bool) {
	since, ok = r.since[text]
	if all, every := r.since[""]; every && (!ok || all < since) {
		return all, true
	}
	return since, ok
}

var (
	word = regexp.MustCompile(`[\pL\pN\pM_]+`)
	// reflective matches Python that may find a name without spelling it.
	reflective = regexp.MustCompile(`\b(__\w+__|_getframe|inspect|builtins|gc)\b`)
)

// mentions calls found with the names in node, and with "" if it may come by any name.
// Without uses it leaves out those that only directives mention.
func (x *explainer) mentions(node syntax.Node, uses bool, found func(string)) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.Ident:
			found(n.Name)
		case *syntax.Use:
			for _, id := range n.Names {
				if uses {
					found(id.Name)
				}
			}
		case *syntax.Directive:
			if uses && n.Name == "subagent" {
				found(n.Value.Plain)
			}
		case *syntax.Python:
			if n.Simple != nil {
				break
			}
			if facts, known := x.Facts[n]; !known || facts.Open || reflective.MatchString(n.Code) {
				found("")
			}
			// Python reads a name in its compatibility form.
			for _, text := range word.FindAllString(norm.NFKC.String(n.Code), -1) {
				found(text)
			}
			x.spend(len(n.Code) / 64)
		}
		return x.spend(1)
	})
}

// inCode adds to names those that the code of a file mentions.
func (x *explainer) inCode(file *syntax.File, names map[string]bool) {
	file.Walk(func(node syntax.Node) bool {
		x.mentions(node, false, func(text string) { names[text] = true })
		return false
	})
}

func (x *explainer) codeMentionsProfile() bool {
	var profiles []string
	for text, v := range x.Env {
		if _, ok := v.(*agent.Profile); ok {
			profiles = append(profiles, text)
		}
	}
	mentioned := map[string]bool{}
	for files, i := []*syntax.File{x.Root}, 0; i < len(files); i++ {
		x.inCode(files[i], mentioned)
		for _, stmt := range files[i].Body {
			switch s := stmt.(type) {
			case *syntax.Profile:
				profiles = append(profiles, s.Name.Name)
			case *syntax.Import:
				if file, ok := x.Imports[s]; ok && !slices.Contains(files, file) {
					files = append(files, file)
				} else if !ok {
					for n, meanings := range x.builtin(s.Path) {
						if meanings[0].profile != nil {
							profiles = append(profiles, n.text)
						}
					}
				}
			}
		}
	}
	return slices.ContainsFunc(profiles, func(text string) bool { return mentioned[text] || mentioned[""] })
}

// executed returns the parts of a statement that are evaluated when it is reached.
func executed(stmt syntax.Stmt) (parts []syntax.Node) {
	switch s := stmt.(type) {
	case *syntax.Profile, *syntax.Capability, *syntax.Test, *syntax.Eval:
	case *syntax.Procedure:
		for _, param := range s.Params {
			parts = append(parts, param)
		}
		if s.Tool != nil {
			parts = append(parts, s.Tool)
		}
	default:
		parts = append(parts, stmt)
	}
	return parts
}

// has reports whether any of the nodes, outside the procedures in them, passes a test.
func has(nodes []syntax.Node, test func(syntax.Node) bool) bool {
	return slices.ContainsFunc(nodes, func(node syntax.Node) (found bool) {
		syntax.Walk(node, func(node syntax.Node) bool {
			found = found || test(node)
			return !found && defined(node) == ""
		})
		return found
	})
}

// yields reports whether evaluating a node may run a procedure, or wait while one runs.
func yields(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.Python:
		return n.Simple == nil
	case *syntax.Ident, *syntax.Target, *syntax.Template, *syntax.If, *syntax.While, *syntax.For,
		*syntax.Task, *syntax.Await, *syntax.Return, *syntax.Procedure:
		return true
	default:
		return false
	}
}

func returns(node syntax.Node) bool {
	_, ok := node.(*syntax.Return)
	return ok
}
