// Package gather decides which of the user's files make up a program, and reads them.
//
// What is gathered may leave the machine, so nothing is taken for merely being near the entry:
// a file travels because the source imports or names it, or because the user asked for it.
package gather

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/syntax"
)

// Options says how much to gather beyond the entry and its modules.
type Options struct {
	// Data adds the files that the source names, and those that match Include.
	Data bool
	// Include holds patterns, such as "data/**/*.csv", relative to the entry's folder.
	Include []string
	// KediHome is the folder whose registry holds the installed packages, if there is one.
	KediHome string
	Limits   limits.Limits
}

// Files are the files of a program.
type Files struct {
	// Dir is the entry's folder, as the user wrote it. Entry and the keys of Content are relative to it.
	Dir     string
	Entry   string
	Content map[string][]byte
	// Paths says where each file is, from the user's working folder.
	Paths map[string]string
	// Skipped says which wanted files were left out, and why.
	Skipped []error
}

// Program gathers the program whose entry is at the given path.
func Program(entry string, options Options) (*Files, error) {
	g := &gatherer{
		Files:  Files{Dir: filepath.Dir(entry), Entry: filepath.Base(entry), Content: map[string][]byte{}, Paths: map[string]string{}},
		limits: options.Limits, kediHome: options.KediHome,
	}
	if err := g.read(g.Entry, func(string) (*os.File, error) { return os.Open(entry) }); err != nil {
		return nil, err
	}
	sources, err := g.modules()
	if err == nil && options.Data {
		err = g.data(sources, options.Include)
	}
	if err != nil {
		return nil, err
	}
	return &g.Files, nil
}

type gatherer struct {
	Files
	limits limits.Limits
	size   int

	kediHome string
}

// modules reads all that the entry imports, and returns the trees of both. Mistakes, such as a
// module that is not there, are the compiler's to report.
func (g *gatherer) modules() ([]*syntax.File, error) {
	var sources []*syntax.File
	for queue := []string{g.Entry}; len(queue) > 0; queue = queue[1:] {
		source, _ := syntax.Parse(queue[0], g.Content[queue[0]], g.limits.Nesting)
		sources = append(sources, source)
		for _, imported := range syntax.Imports(source) {
			name, open := g.find(source.Path, imported.Path)
			if open == nil || g.has(name) {
				continue
			}
			if err := g.read(name, open); err != nil {
				return nil, err
			}
			queue = append(queue, name)
		}
	}
	return sources, nil
}

func (g *gatherer) has(name string) bool {
	_, ok := g.Content[name]
	return ok
}

// local returns the path by which the user knows a file.
func (g *gatherer) local(name string) string { return filepath.Join(g.Dir, filepath.FromSlash(name)) }

// read adds a file, reading no more of it than it takes to see that it does not fit.
func (g *gatherer) read(name string, open func(name string) (*os.File, error)) error {
	if len(g.Content) == g.limits.ProgramFiles {
		return fault.Limit("max-program-files", g.limits.ProgramFiles, "with "+g.local(name)+" the program has too many files")
	}
	if !utf8.ValidString(name) {
		return fmt.Errorf("the name of %q is not UTF-8", g.local(name))
	}
	file, err := open(name)
	if err != nil {
		return g.unreadable(name, err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, int64(g.limits.ProgramBytes-g.size)+1))
	if err != nil {
		return g.unreadable(name, err)
	}
	if g.size += len(content); g.size > g.limits.ProgramBytes {
		return fault.Limit("max-program-bytes", g.limits.ProgramBytes, "with "+g.local(name)+" the program is too large")
	}
	g.Content[name], g.Paths[name] = content, filepath.Clean(file.Name())
	return nil
}

func (g *gatherer) unreadable(name string, err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	return fmt.Errorf("cannot read %s: %w", g.local(name), err)
}
