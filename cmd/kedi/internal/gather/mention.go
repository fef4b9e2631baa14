package gather

import (
	"path"
	"regexp"
	"strings"

	"github.com/kedid/kedid/internal/engine/syntax"
)

// A wish is a path that may or may not exist, and what to take if it does.
type wish struct {
	path string
	kind kind
}

type kind int

const (
	fileOrFolder kind = iota
	fileOnly
	pythonPackage // only the Python in a folder
)

// A mention is a wish, and the file that made it.
type mention struct {
	wish
	by string
}

// kediMentions returns what might be paths in Kedi source. Comments name nothing.
func kediMentions(source *syntax.File) []mention {
	var found []mention
	add := func(name string, kind kind) { found = append(found, mention{wish{name, kind}, source.Path}) }
	value := func(e syntax.Expr) {
		if text, ok := e.(*syntax.Text); ok && len(text.Segments) == 1 {
			if chars, ok := text.Segments[0].(*syntax.Chars); ok {
				add(chars.Value, fileOrFolder)
			}
		}
	}
	source.Walk(func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Python:
			found = append(found, pythonMentions(source.Path, node.Code)...)
		case *syntax.Declare:
			value(node.Value)
		case *syntax.Update:
			value(node.Value)
		case *syntax.Call:
			for _, arg := range node.Args {
				value(arg)
			}
		case *syntax.Chars:
			// A prompt may tell a model to read "notes.txt", but "the logs" or "never .env" ask for nothing.
			for _, word := range word.FindAllString(node.Value, -1) {
				if word = strings.TrimRight(word, "."); path.Ext(word) != "" && !hidden(word) {
					add(word, fileOnly)
				}
			}
		case *syntax.Directive:
			if node.Name == "skills" {
				add(".agents/skills", fileOrFolder)
				for _, entry := range node.Entries {
					if entry.Key.Name == "cwd" {
						add(path.Join(entry.Value.Plain, ".agents/skills"), fileOrFolder)
					}
				}
			}
		}
		return true
	})
	return found
}

func hidden(name string) bool { return strings.Contains("/"+path.Clean(name), "/.") }

var (
	word = regexp.MustCompile(`[\pL\pN_./-]+`)

	// pythonToken matches a comment or a string, whose prefix and body are its groups.
	pythonToken = regexp.MustCompile(`(?s)#[^\n]*|(\w*)(?:` +
		`"""((?:\\.|[^\\])*?)"""|'''((?:\\.|[^\\])*?)'''|` +
		`"((?:\\.|[^\\"\n])*)"|'((?:\\.|[^\\'\n])*)')`)
	pythonImport = regexp.MustCompile(`(?m)(?:^|[;:])[ \t]*(?:from[ \t]+\.?([\pL\pN_.]+)[ \t]+import\b|import[ \t]+([^;\n]+))`)
)

// pythonMentions returns the strings and the imports of Python code.
func pythonMentions(by, code string) []mention {
	var found []mention
	add := func(name string, kind kind) { found = append(found, mention{wish{name, kind}, by}) }

	for _, token := range pythonToken.FindAllStringSubmatch(code, -1) {
		prefix, body := token[1], strings.Join(token[2:], "")
		fixed, fields, formatted := strings.Cut(body, "{")
		switch {
		case formatted && strings.ContainsAny(prefix, "fF"):
			// f"logs/{day}.txt" names its folder, and the code between braces may name more.
			add(path.Dir(fixed), fileOrFolder)
			found = append(found, pythonMentions(by, fields)...)
		case body != "":
			add(body, fileOrFolder)
		}
	}

	for _, statement := range pythonImport.FindAllStringSubmatch(pythonToken.ReplaceAllString(code, ""), -1) {
		for module := range strings.SplitSeq(statement[1]+statement[2], ",") {
			module, _, _ = strings.Cut(strings.TrimSpace(module), " ")
			top, _, _ := strings.Cut(module, ".")
			add(top+".py", fileOnly)
			add(top, pythonPackage)
		}
	}
	return found
}
