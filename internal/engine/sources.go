package engine

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/engine/builtin"
	"github.com/kedid/kedid/internal/engine/check"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/limits"
	"github.com/kedid/kedid/internal/engine/syntax"
)

const extension = ".kedi"

// sources parses the files of a program as its roots and their imports reach them.
type sources struct {
	files       map[string][]byte
	limits      limits.Limits
	diagnostics diag.List

	parsed  map[string]*syntax.File
	order   []*syntax.File
	imports map[*syntax.Import]*syntax.File
	// builtins holds the imports of built-in modules that have no source.
	builtins map[*syntax.Import]map[string]check.Name
	// opening lists the files whose imports are being followed, to find a cycle.
	opening []string
	checked int
}

func newSources(files map[string][]byte, l limits.Limits) *sources {
	return &sources{
		files: files, limits: l, parsed: map[string]*syntax.File{},
		imports: map[*syntax.Import]*syntax.File{}, builtins: map[*syntax.Import]map[string]check.Name{},
	}
}

// withinLimits refuses a program that is too large, or has a file that could not be placed in a folder.
func withinLimits(p *define.Program, l limits.Limits) error {
	if len(p.Files) > l.ProgramFiles {
		return fault.Limit("max-program-files", l.ProgramFiles, "the program has too many files")
	}
	definitions := *p
	definitions.Files = nil
	var size counter
	_ = json.NewEncoder(&size).Encode(definitions) // What is not JSON is reported when it is lowered.

	var diagnostics diag.List
	for _, name := range slices.Sorted(maps.Keys(p.Files)) {
		size += counter(len(name) + len(p.Files[name]))
		if !fs.ValidPath(name) || name == "." || strings.ContainsAny(name, "\\\x00") {
			diagnostics.Errorf(diag.Pos{File: "files"}, "bad-path", "%.200q is not a relative path with forward slashes and no dot segments", name)
		}
	}
	if int(size) > l.ProgramBytes {
		return fault.Limit("max-program-bytes", l.ProgramBytes, "the program is too large")
	}
	if diagnostics.Failed() {
		return diagnostics
	}
	return nil
}

type counter int

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

// open parses a file of the program, or reports at pos that there is none.
func (s *sources) open(pos diag.Pos, name string) *syntax.File {
	text, ok := s.files[name]
	if !ok {
		s.diagnostics.Errorf(pos, "unknown-file", "the program has no file %.200q%s", name, diag.Suggest(name, slices.Collect(maps.Keys(s.files))))
		return nil
	}
	return s.parse(name, text)
}

func (s *sources) openQuery(q define.Query) *syntax.File {
	place := diag.Pos{File: fmt.Sprintf("queries[%s]", q.Name)}
	switch {
	case q.File != "":
		return s.open(place, q.File)
	case strings.TrimSpace(q.Source) == "":
		s.diagnostics.Errorf(place, "empty-query", "a query needs source, or a file")
		return nil
	case s.files[place.File] != nil:
		s.diagnostics.Errorf(place, "bad-path", "a file has the name that this query's source goes by")
		return nil
	default:
		return s.parse(place.File, []byte(q.Source))
	}
}

func (s *sources) parse(name string, text []byte) *syntax.File {
	if file, ok := s.parsed[name]; ok {
		return file
	}
	file, diagnostics := syntax.Parse(name, text, s.limits.Nesting)
	s.diagnostics.Add(diagnostics...)
	s.parsed[name], s.order = file, append(s.order, file)

	s.opening = append(s.opening, name)
	for _, imp := range syntax.Imports(file) {
		s.resolve(name, imp)
	}
	s.opening = s.opening[:len(s.opening)-1]
	return file
}

// resolve follows an import to the first that exists of: a file beside the importer, a built-in
// module, and an installed package's file.
func (s *sources) resolve(importer string, imp *syntax.Import) {
	local, installed := path.Join(path.Dir(importer), imp.Path)+extension, define.PackageFile(imp.Path)
	_, isLocal := s.files[local]
	_, isInstalled := s.files[installed]
	switch module, isBuiltin := builtin.Find(imp.Path); {
	case isLocal:
		s.follow(imp, local)
	case isBuiltin && module.Source != nil:
		s.imports[imp] = s.parse("<built-in>/"+imp.Path+extension, module.Source)
	case isBuiltin:
		s.builtins[imp] = module.Names
	case isInstalled:
		s.follow(imp, installed)
	case builtin.Omitted(imp.Path) != "":
		s.diagnostics.Errorf(imp.Pos, "unsupported", "the module %s is not supported: %s", imp.Path, builtin.Omitted(imp.Path))
	case !s.diagnostics.Full():
		known := append(s.modulesBeside(importer), builtin.Names()...)
		s.diagnostics.Errorf(imp.Pos, "unknown-module", "unknown module %q%s", imp.Path, diag.Suggest(imp.Path, known))
	}
}

func (s *sources) follow(imp *syntax.Import, name string) {
	if i := slices.Index(s.opening, name); i >= 0 {
		s.diagnostics.Errorf(imp.Pos, "import-cycle", "a cycle of imports: %s imports %s", strings.Join(s.opening[i:], " imports "), name)
		return
	}
	s.imports[imp] = s.parse(name, s.files[name])
}

// modulesBeside lists what a file could import.
func (s *sources) modulesBeside(file string) (paths []string) {
	folder, _ := path.Split(file)
	for name := range s.files {
		if strings.HasPrefix(name, folder) && strings.HasSuffix(name, extension) {
			paths = append(paths, name[len(folder):len(name)-len(extension)])
		}
	}
	return paths
}

// charge counts what checking a root will read. Modules are checked again for each query that
// imports them, so the size of a program does not by itself bound the work.
func (s *sources) charge(root *syntax.File) error {
	const allowance = 8
	seen := map[*syntax.File]bool{}
	for pending := []*syntax.File{root}; len(pending) > 0; pending = pending[1:] {
		if file := pending[0]; file != nil && !seen[file] {
			seen[file] = true
			s.checked += len(s.files[file.Path])
			for _, imp := range syntax.Imports(file) {
				pending = append(pending, s.imports[imp])
			}
		}
	}
	if s.checked > allowance*s.limits.ProgramBytes {
		return fault.Limit("max-program-bytes", s.limits.ProgramBytes, fmt.Sprintf("the queries together import more than %d times the limit", allowance))
	}
	return nil
}

// fragments lists all the Python in the files that were parsed.
func (s *sources) fragments() (all []*syntax.Python) {
	for _, file := range s.order {
		file.Walk(func(node syntax.Node) bool {
			if code, ok := node.(*syntax.Python); ok {
				all = append(all, code)
			}
			return true
		})
	}
	return all
}

// line returns the source line at pos, if there is one.
func (s *sources) line(pos diag.Pos) string {
	if file := s.parsed[pos.File]; file != nil && 0 < pos.Line && pos.Line <= len(file.Lines) {
		return file.Lines[pos.Line-1]
	}
	return ""
}
