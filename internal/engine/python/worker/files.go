package worker

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/kedid/kedid/internal/engine/fault"
)

// maxFileDepth keeps a few long names from becoming a great many folders.
const maxFileDepth = 32

// furnish gives w the program's files.
func (w *Worker) furnish(spec Spec) (err error) {
	if spec.Dir != "" && !w.zygote.cfg.Sandbox {
		w.root, err = filepath.Abs(spec.Dir)
		return err
	}
	if len(spec.Files) == 0 {
		return nil
	}
	root, err := os.OpenRoot(w.folder)
	if err != nil {
		return unavailable(err)
	}
	defer root.Close()
	for name, data := range spec.Files {
		if !filepath.IsLocal(name) || strings.Count(name, "/") > maxFileDepth {
			return fault.New(fault.Program, "the file %.200q must lie inside the program, at most %d folders deep", name, maxFileDepth)
		}
		if dir := path.Dir(name); dir != "." {
			err = root.MkdirAll(dir, 0o700)
		}
		if err == nil {
			err = root.WriteFile(name, data, 0o600)
		}
		if err != nil {
			return fault.New(fault.Program, "cannot give Python the file %.200q: %v", name, errno(err))
		}
	}
	return nil
}

// errno strips err of the file names in it, which are unquoted.
func errno(err error) error {
	if e, ok := errors.AsType[syscall.Errno](err); ok {
		return e
	}
	return fs.ErrInvalid
}
