package gather

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/kedid/kedid/internal/engine/syntax"
)

// A dataFinder reads data through a root, which no link can lead out of.
type dataFinder struct {
	*gatherer
	root *os.Root
	// queue grows as Python files are found, since they name files too.
	queue []mention
	tried map[wish]bool
}

func (g *gatherer) data(sources []*syntax.File, include []string) error {
	root, err := os.OpenRoot(g.Dir)
	if err != nil {
		return g.unreadable(".", err)
	}
	defer root.Close()

	d := &dataFinder{gatherer: g, root: root, tried: map[wish]bool{}}
	for _, source := range sources {
		d.queue = append(d.queue, kediMentions(source)...)
	}
	for _, pattern := range include {
		if err := d.include(pattern); err != nil {
			return fmt.Errorf("--include %s: %w", pattern, err)
		}
	}
	for ; len(d.queue) > 0; d.queue = d.queue[1:] {
		m := d.queue[0]
		// A path may start from the working folder, which is the entry's, or from __file__.
		for _, base := range []string{".", path.Dir(m.by)} {
			if err := d.take(wish{path.Join(base, m.path), m.kind}); err != nil {
				return fmt.Errorf("%s names %q: %w", d.local(m.by), m.path, err)
			}
		}
	}
	return nil
}

func (d *dataFinder) include(pattern string) error {
	if !filepath.IsLocal(pattern) {
		return errors.New("a pattern must be relative to the entry's folder, and stay inside it")
	}
	matches, err := doublestar.Glob(d.root.FS(), path.Clean(pattern), doublestar.WithNoFollow(), doublestar.WithNoHidden())
	if err != nil {
		return err
	}
	if len(matches) == 0 {
		return fmt.Errorf("nothing in %s matches", d.Dir)
	}
	for _, name := range matches {
		if name == "." {
			err = d.folder(wish{name, fileOrFolder})
		} else {
			err = d.take(wish{name, fileOrFolder})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// take adds what w names, if that is anything: most strings in a program are not paths.
func (d *dataFinder) take(w wish) error {
	if w.path == "." || !filepath.IsLocal(w.path) || d.tried[w] || d.has(w.path) {
		return nil
	}
	d.tried[w] = true
	info, err := d.root.Stat(w.path)
	switch {
	case err != nil:
		if _, unconfined := os.Stat(d.local(w.path)); unconfined == nil {
			d.Skipped = append(d.Skipped, fmt.Errorf("%s is not sent: its link does not stay inside the entry's folder", d.local(w.path)))
		}
	case info.IsDir() && w.kind != fileOnly:
		return d.folder(w)
	case info.Mode().IsRegular() && w.kind != pythonPackage:
		if err := d.read(w.path, d.root.Open); err != nil {
			return err
		}
		if path.Ext(w.path) == ".py" {
			d.queue = append(d.queue, pythonMentions(w.path, string(d.Content[w.path]))...)
		}
	}
	return nil
}

// folder adds the files under a folder. To name a folder is not to name what is hidden in it.
func (d *dataFinder) folder(w wish) error {
	return fs.WalkDir(d.root.FS(), w.path, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return d.unreadable(name, err)
		case name == w.path:
			return nil
		case strings.HasPrefix(entry.Name(), ".") || entry.Name() == "__pycache__":
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		case entry.IsDir() || w.kind == pythonPackage && path.Ext(name) != ".py":
			return nil
		default:
			return d.take(wish{name, fileOnly})
		}
	})
}
