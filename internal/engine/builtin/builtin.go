// Package builtin holds the modules that any program can import.
package builtin

import (
	_ "embed"
	"maps"
	"slices"
	"strings"

	"github.com/kedid/kedid/internal/engine/check"
	"github.com/kedid/kedid/internal/engine/interp"
	"github.com/kedid/kedid/internal/engine/value"
	"github.com/kedid/kedid/internal/engine/workspace"
)

// A Module is built in. It is either Source, which is compiled as any other file is, or Names.
type Module struct {
	Source []byte
	Names  map[string]check.Name
}

//go:embed helpers.kedi
var helpers []byte

var modules = map[string]Module{
	"filesystem": {Names: filesystemNames()},
	"errors":     {Names: pythonNames("ModuleNotInstalledError", "")},
	"require":    {Names: pythonNames("", "require")},
	"media":      {Names: pythonNames("Media Image Audio Video Document", "image audio video document save")},
	"helpers":    {Source: helpers},
}

func pythonNames(classes, functions string) map[string]check.Name {
	names := map[string]check.Name{}
	for name := range strings.FieldsSeq(classes) {
		names[name] = check.Name{Kind: check.Type, Python: true}
	}
	for name := range strings.FieldsSeq(functions) {
		names[name] = check.Name{Kind: check.Value, Python: true}
	}
	return names
}

// Find returns the module that an import names.
func Find(name string) (Module, bool) {
	m, ok := modules[name]
	return m, ok
}

// Names lists the modules.
func Names() []string { return slices.Sorted(maps.Keys(modules)) }

// Omitted says why a module that other implementations of Kedi have is missing, or returns "".
func Omitted(name string) string {
	switch name {
	case "sandbox":
		return `it needs the Monty interpreter; "> codemode:" runs a model's code`
	case "this", "wordle":
		return "it is a demonstration"
	default:
		return ""
	}
}

// A Run gives one run the values of the modules that are not Source.
type Run struct {
	*interp.Interpreter
	// Open is called when the run first touches a file.
	Open func() (*workspace.Workspace, error)
	// Downloads lets media be loaded from URLs.
	Downloads bool

	files  *workspace.Workspace
	loaded map[string]map[string]value.Value
}

// A pythonBackend holds the modules whose values are Python's.
type pythonBackend interface {
	Module(name string) (map[string]value.Value, error)
}

// Exports returns the values of a module, which are the same however often it is imported.
func (r *Run) Exports(name string) (exports map[string]value.Value, err error) {
	if exports, ok := r.loaded[name]; ok {
		return exports, nil
	}
	if name == "filesystem" {
		exports = r.filesystem()
	} else if exports, err = r.Backend.(pythonBackend).Module(name); err != nil {
		return nil, err
	}
	if r.loaded == nil {
		r.loaded = map[string]map[string]value.Value{}
	}
	r.loaded[name] = exports
	return exports, nil
}

func (r *Run) workspace() (_ *workspace.Workspace, err error) {
	if r.files == nil {
		r.files, err = r.Open()
	}
	return r.files, err
}

// Close ends the run's use of files.
func (r *Run) Close() {
	if r.files != nil {
		_ = r.files.Close() // Every write was checked as it was made.
	}
}
