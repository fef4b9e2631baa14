package gather

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kedid/kedid/internal/engine/builtin"
	"github.com/kedid/kedid/internal/engine/define"
)

// An opener opens the file that a program knows by name.
type opener = func(name string) (*os.File, error)

// find looks for a module as the compiler will. It returns no opener if there is no file to send.
func (g *gatherer) find(importer, module string) (name string, open opener) {
	name = path.Join(path.Dir(importer), module+".kedi")
	if open = g.opener(name); open != nil {
		return name, open
	}
	if _, ok := builtin.Find(module); ok {
		return "", nil
	}
	name = define.PackageFile(module)
	return name, g.opener(name)
}

func (g *gatherer) opener(name string) opener {
	if !filepath.IsLocal(name) {
		return nil
	}
	if installed, ok := strings.CutPrefix(name, define.PackagesFolder); ok {
		return g.packageOpener(installed)
	}
	if !isFile(os.Stat(g.local(name))) {
		return nil
	}
	return func(string) (*os.File, error) { return os.Open(g.local(name)) }
}

// sourceField is the one line of a package's manifest that an import needs.
var sourceField = regexp.MustCompile(`(?m)^[ \t]+source:[ \t]*([^#\r\n]*[^#\s])`)

// packageOpener takes a package's name and a path in its source. Neither can lead out of the package.
func (g *gatherer) packageOpener(name string) opener {
	if g.kediHome == "" {
		return nil
	}
	pkg, file, _ := strings.Cut(name, "/")
	root, err := os.OpenRoot(filepath.Join(g.kediHome, "registry", pkg))
	if err != nil {
		return nil
	}
	defer root.Close()
	manifest, _ := root.ReadFile("package.kedi") // With none, the folder is not a package.
	source := sourceField.FindSubmatch(manifest)
	if source == nil {
		return nil
	}
	if file = path.Join(string(source[1]), file); !isFile(root.Stat(file)) {
		return nil
	}
	return func(string) (*os.File, error) { return os.OpenInRoot(root.Name(), file) }
}

func isFile(info fs.FileInfo, err error) bool { return err == nil && info.Mode().IsRegular() }
