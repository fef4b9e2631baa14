// Package workspace is the files that a run may work on: its user's own, or a private scratch space.
// The rules for paths are the same for both.
package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/limits"
)

const (
	maxPathBytes = 4096
	maxEntries   = 1000
)

// A Workspace serves one run. Its errors are *fault.Error, of the class that Python would raise.
type Workspace struct {
	store store
	meter *limits.Meter
	// root is where relative paths start. No path may leave fence, and none of kept may be removed.
	root, fence string
	kept        []string
}

// A store holds the files. Only resolve follows links: the other methods take the paths that it gave.
type store interface {
	// resolve returns the clean path that an absolute one leads to, which need not exist.
	resolve(path string) (string, error)
	stat(path string) (Info, error)
	open(path string) (io.ReadCloser, error)
	list(path string) ([]string, error)
	write(path string, data []byte, appending bool) error
	mkdirAll(path string) error
	removeAll(path string) error
	close() error
}

// Info describes a file or a folder.
type Info struct {
	Path          string
	IsFile, IsDir bool
	Size          int64
	Modified      time.Time
}

// Close releases w.
func (w *Workspace) Close() error { return w.store.close() }

// resolve returns the absolute path that name leads to, unless that lies outside the fence.
func (w *Workspace) resolve(name string) (string, error) {
	if len(name) > maxPathBytes || strings.ContainsRune(name, 0) {
		return "", Errorf("ValueError", "%.200q is not a path: one has at most %d bytes, and no NUL", name, maxPathBytes)
	}
	if err := w.meter.Work(len(name) + 64); err != nil {
		return "", err
	}
	path, err := w.store.resolve(w.absolute(name))
	if err != nil {
		return "", failure(name, err)
	}
	if !within(w.fence, path) {
		return "", Errorf("PermissionError", "%.200q is outside the workspace, %s", name, w.fence)
	}
	return path, nil
}

// absolute does not clean name, as what ".." means depends on the links before it.
func (w *Workspace) absolute(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return w.root + string(filepath.Separator) + name
}

func within(folder, path string) bool {
	rel, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(rel)
}

// IsSecret reports whether name is that of a .env file, or leads to one.
func (w *Workspace) IsSecret(name string) bool {
	path, _ := w.resolve(name) // What does not resolve cannot be opened either.
	return IsEnvFile(name) || IsEnvFile(path)
}

// IsEnvFile reports whether path ends in .env or .env.*, which may hold secrets.
func IsEnvFile(path string) bool {
	base := strings.ToLower(filepath.Base(path)) // Some file systems ignore case.
	return base == ".env" || strings.HasPrefix(base, ".env.")
}

// Stat describes what name leads to.
func (w *Workspace) Stat(name string) (Info, error) {
	path, err := w.resolve(name)
	if err != nil {
		return Info{}, err
	}
	info, err := w.store.stat(path)
	info.Path = path
	return info, failure(name, err)
}

// Exists reports whether name leads to anything.
func (w *Workspace) Exists(name string) (bool, error) {
	_, err := w.Stat(name)
	if err != nil && fault.From(err).Matches("FileNotFoundError", "NotADirectoryError") {
		return false, nil
	}
	return err == nil, err
}

// Open opens a regular file. It is for the caller to count what it reads.
func (w *Workspace) Open(name string) (io.ReadCloser, Info, error) {
	info, err := w.Stat(name)
	if err == nil {
		err = info.mustBeFile(name)
	}
	if err != nil {
		return nil, info, err
	}
	file, err := w.store.open(info.Path)
	return file, info, failure(name, err)
}

// mustBeFile keeps out pipes and devices too, which might block for ever.
func (i Info) mustBeFile(name string) error {
	switch {
	case i.IsDir:
		return failure(name, syscall.EISDIR)
	case !i.IsFile:
		return Errorf("OSError", "%.200q is not a regular file", name)
	default:
		return nil
	}
}

// Read returns a file of at most limit bytes.
func (w *Workspace) Read(name string, limit int) ([]byte, error) {
	file, info, err := w.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info.Size > int64(limit) {
		return nil, Errorf("ValueError", "%.200q has %d bytes, and the limit is %d", name, info.Size, limit)
	}
	data := make([]byte, info.Size)
	if _, err := io.ReadFull(file, data); err != nil {
		return nil, failure(name, err)
	}
	return data, w.meter.Work(len(data))
}

// List returns the first thousand names in a folder, in order.
func (w *Workspace) List(name string) ([]string, error) {
	path, err := w.resolve(name)
	if err != nil {
		return nil, err
	}
	names, err := w.store.list(path)
	if err != nil {
		return nil, failure(name, err)
	}
	slices.Sort(names)
	return append([]string{}, names[:min(len(names), maxEntries)]...), w.meter.Work(64 * len(names))
}

// Write makes data the content of a file, creating its parents, and returns its path.
func (w *Workspace) Write(name string, data []byte) (string, error) {
	return w.write(name, data, false)
}

// Append is Write, but keeps what the file holds.
func (w *Workspace) Append(name string, data []byte) (string, error) {
	return w.write(name, data, true)
}

func (w *Workspace) write(name string, data []byte, appending bool) (string, error) {
	path, err := w.resolve(name)
	if err != nil {
		return "", err
	}
	if err := w.meter.Work(len(data)); err != nil {
		return "", err
	}
	info, err := w.store.stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = w.store.mkdirAll(filepath.Dir(path))
	} else if err == nil {
		err = info.mustBeFile(name)
	}
	if err == nil {
		err = w.store.write(path, data, appending)
	}
	return path, failure(name, err)
}

// CreateFolder makes a folder and its parents, unless they exist, and returns its path.
func (w *Workspace) CreateFolder(name string) (string, error) {
	path, err := w.resolve(name)
	if err != nil {
		return "", err
	}
	return path, failure(name, w.store.mkdirAll(path))
}

// RemoveFile removes a file, and returns its path.
func (w *Workspace) RemoveFile(name string) (string, error) { return w.remove(name, false) }

// RemoveFolder removes a folder with all that it holds, and returns its path.
func (w *Workspace) RemoveFolder(name string) (string, error) { return w.remove(name, true) }

func (w *Workspace) remove(name string, folder bool) (string, error) {
	info, err := w.Stat(name)
	switch {
	case err != nil:
		return "", err
	case slices.ContainsFunc(w.kept, func(kept string) bool { return within(info.Path, kept) }):
		return "", Errorf("PermissionError", "%.200q is or holds the workspace or the home folder, and cannot be removed", name)
	case folder && !info.IsDir:
		return "", failure(name, syscall.ENOTDIR)
	case !folder && info.IsDir:
		return "", failure(name, syscall.EISDIR)
	}
	// If name is a link, the link goes and not what it leads to.
	dir, base := filepath.Split(strings.TrimRight(name, "/"))
	if base != "." && base != ".." {
		parent, err := w.resolve(dir)
		if err != nil {
			return "", err
		}
		info.Path = filepath.Join(parent, base)
	}
	return info.Path, failure(name, w.store.removeAll(info.Path))
}

// Errorf returns a failure that Python code and retry_on see as the given built-in exception.
func Errorf(class, format string, args ...any) *fault.Error {
	e := fault.New(fault.Program, "%s: %s", class, fmt.Sprintf(format, args...))
	e.Classes = fault.Ancestry(class)
	return e
}

var classes = map[syscall.Errno]string{
	syscall.ENOENT: "FileNotFoundError", syscall.EEXIST: "FileExistsError",
	syscall.EISDIR: "IsADirectoryError", syscall.ENOTDIR: "NotADirectoryError",
	syscall.EACCES: "PermissionError", syscall.EPERM: "PermissionError",
}

// failure words a store's error by the name that the program used.
func failure(name string, err error) error {
	if _, worded := errors.AsType[*fault.Error](err); worded || err == nil {
		return err
	}
	class := "OSError"
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		if err = errno; classes[errno] != "" {
			class = classes[errno]
		}
	}
	return Errorf(class, "%.200q: %v", name, err)
}
