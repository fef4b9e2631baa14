package workspace

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/kedid/kedid/internal/engine/limits"
)

// A User is the person whose own program is being run, on their own files.
type User struct {
	// WorkDir is the working directory. If it is empty, the process's is meant.
	WorkDir string
	// Home and KediHome may be empty, if there are no such folders.
	Home, KediHome string
	// Unconfined lets paths lead out of WorkDir.
	Unconfined bool
}

// Own returns the workspace of a user's real files.
func Own(user User, meter *limits.Meter) (*Workspace, error) {
	d := new(disk)
	root, err := filepath.Abs(user.WorkDir)
	if err == nil {
		root, err = d.resolve(root)
	}
	if err != nil {
		return nil, failure(user.WorkDir, err)
	}
	w := &Workspace{store: d, meter: meter, root: root, fence: root, kept: []string{root}}
	if home, err := d.resolve(user.Home); err == nil {
		w.kept = append(w.kept, home)
	}
	if user.Unconfined {
		w.fence = "/"
	}
	if d.root, err = os.OpenRoot(w.fence); err != nil {
		return nil, failure(w.fence, err)
	}
	return w, nil
}

// A disk works through an os.Root, so that a link made after a path was resolved cannot lead out.
type disk struct{ root *os.Root }

const maxLinks = 40

// resolve differs from filepath.EvalSymlinks in taking a path that is about to be made.
func (*disk) resolve(path string) (string, error) {
	resolved, links := "/", 0
	for path != "" {
		var step string
		step, path, _ = strings.Cut(path, "/")
		next := filepath.Join(resolved, step)
		target, err := os.Readlink(next)
		if err != nil {
			resolved = next // It is no link. Whatever else is wrong shows when it is used.
			continue
		}
		if links++; links > maxLinks {
			return "", syscall.ELOOP
		}
		if path = target + "/" + path; filepath.IsAbs(target) {
			resolved = "/"
		}
	}
	return resolved, nil
}

func (d *disk) local(path string) string {
	return filepath.Join(".", strings.TrimPrefix(path, d.root.Name()))
}

func (d *disk) stat(path string) (Info, error) {
	info, err := d.root.Stat(d.local(path))
	if err != nil {
		return Info{}, err
	}
	return Info{IsFile: info.Mode().IsRegular(), IsDir: info.IsDir(), Size: info.Size(), Modified: info.ModTime()}, nil
}

func (d *disk) open(path string) (io.ReadCloser, error) { return d.root.Open(d.local(path)) }

func (d *disk) list(path string) ([]string, error) {
	folder, err := d.root.OpenFile(d.local(path), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.Readdirnames(-1)
}

func (d *disk) write(path string, data []byte, appending bool) error {
	mode := os.O_TRUNC
	if appending {
		mode = os.O_APPEND
	}
	file, err := d.root.OpenFile(d.local(path), os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

func (d *disk) mkdirAll(path string) error  { return d.root.MkdirAll(d.local(path), 0o777) }
func (d *disk) removeAll(path string) error { return d.root.RemoveAll(d.local(path)) }
func (d *disk) close() error                { return d.root.Close() }
