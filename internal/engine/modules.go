package engine

import (
	"path"

	"github.com/kedid/kedid/internal/engine/builtin"
	"github.com/kedid/kedid/internal/engine/define"
	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/workspace"
)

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

// modules returns the built-in modules of a run. They open nothing until it is used.
func (r *run) modules() *builtin.Run {
	own := r.config.Dir != ""
	return &builtin.Run{Interpreter: r.Interpreter, Downloads: own, Open: func() (*workspace.Workspace, error) {
		if own {
			return workspace.Own(r.config.User, r.Meter)
		}
		// Python has the program's files in a folder of its own, and makes paths from __file__.
		return workspace.Scratch(r.sources.files, r.Folder, r.Meter, r.Tasks.Now)
	}}
}
