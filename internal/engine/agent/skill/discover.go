package skill

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kedid/kedid/internal/engine/agent"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/workspace"
)

const maxBytes = 256 << 10

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*$`)

// A catalog is the outcome of one search.
type catalog struct {
	// names lists the skills on offer, and roots says where each is.
	names []string
	roots map[string]string
	// flaws says why an entry is not a skill.
	flaws map[string]string
}

// roots lists the folders that may hold skills, first choice first.
func (p *Provider) roots(s settings) (roots []string) {
	if s.registry && p.KediHome != "" {
		roots = append(roots, filepath.Join(p.KediHome, "registry", "skills"))
	}
	roots = append(roots, filepath.Join(p.expand(s.cwd), ".agents", "skills"))
	if p.Home != "" {
		roots = append(roots, filepath.Join(p.Home, ".agents", "skills"))
	}
	return roots
}

func (p *Provider) expand(path string) string {
	switch {
	case p.Home != "" && (path == "~" || strings.HasPrefix(path, "~/")):
		return filepath.Join(p.Home, path[1:])
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	default:
		return filepath.Join(p.Dir, path)
	}
}

func (p *Provider) discover(s settings) (catalog, error) {
	excluded := map[string]bool{}
	for _, path := range s.exclude {
		excluded[p.expand(path)] = true
	}
	c := catalog{roots: map[string]string{}, flaws: map[string]string{}}
	for _, root := range p.roots(s) {
		if excluded[root] || len(c.roots) > 0 && !s.merge {
			continue
		}
		// A root that is not there, or cannot be read, has no skills.
		if err := p.search(root, excluded, c); err != nil && fault.From(err).Fatal() {
			return c, err
		}
	}
	c.names = slices.AppendSeq([]string{}, maps.Keys(c.roots))
	slices.Sort(c.names)
	c.names = c.names[:min(len(c.names), s.max)]
	return c, nil
}

func (p *Provider) search(root string, excluded map[string]bool, c catalog) error {
	folder, err := p.Folder(root)
	if err != nil {
		return err
	}
	defer folder.Close()
	names, err := folder.List(".")
	for _, name := range names {
		if !validName.MatchString(name) || c.roots[name] != "" || excluded[filepath.Join(root, name)] {
			continue
		}
		switch _, err := read(folder, name); {
		case err == nil:
			c.roots[name] = root
		case fault.From(err).Fatal():
			return err
		default:
			c.flaws[name] = fault.From(err).Detail()
		}
	}
	return err
}

func read(root *workspace.Workspace, name string) (string, error) {
	data, err := root.Read(name+"/SKILL.md", maxBytes)
	if err == nil && !utf8.Valid(data) {
		err = workspace.Errorf("UnicodeError", "its SKILL.md is not UTF-8 text")
	}
	return string(data), err
}

// text returns a skill, or tells the model why it cannot.
func (p *Provider) text(c catalog, name string) (string, error) {
	if !slices.Contains(c.names, name) {
		if flaw, ok := c.flaws[name]; ok {
			return "", agent.Correctf("The skill %s cannot be read: %s", name, flaw)
		}
		return "", agent.Correctf("There is no skill named %.100q%s", name, diag.Suggest(name, c.names))
	}
	root, err := p.Folder(c.roots[name])
	if err != nil {
		return "", err
	}
	defer root.Close()
	return read(root, name)
}
