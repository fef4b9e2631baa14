package workspace

import (
	"bytes"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/limits"
)

const (
	scratchRoot = "/workspace"
	// entryBytes is what a file or a folder takes of the quota, besides its name and content.
	entryBytes = 256
)

// Scratch returns a private workspace that starts with the given files, which it never changes.
// It lies in memory and reads only the given clock, so a replay finds all as it was.
// A path under alias, if that is set, means the same as one under the workspace's own root.
func Scratch(files map[string][]byte, alias string, meter *limits.Meter, now func() time.Time) (*Workspace, error) {
	s := &scratch{root: &node{entries: map[string]*node{}, modified: now()}, alias: alias, meter: meter, now: now}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		at := path.Join(scratchRoot, name)
		err := s.mkdirAll(path.Dir(at))
		if err == nil {
			err = s.write(at, files[name], false)
		}
		if err != nil {
			return nil, failure(name, err)
		}
	}
	return &Workspace{store: s, meter: meter, root: scratchRoot, fence: scratchRoot, kept: []string{scratchRoot}}, nil
}

type scratch struct {
	root  *node
	alias string
	used  int
	meter *limits.Meter
	now   func() time.Time
}

// A node is a folder if it has a map of entries, and otherwise a file.
type node struct {
	entries  map[string]*node
	data     []byte
	modified time.Time
}

func (s *scratch) resolve(name string) (string, error) {
	if name = path.Clean(name); s.alias != "" && within(s.alias, name) {
		name = path.Join(scratchRoot, name[len(s.alias):])
	}
	return name, nil
}

// find returns the node at a path. With create set, it makes a folder of each step that is missing.
func (s *scratch) find(at string, create bool) (n *node, err error) {
	n = s.root
	for step := range strings.FieldsFuncSeq(strings.TrimPrefix(at, scratchRoot), func(r rune) bool { return r == '/' }) {
		switch next := n.entries[step]; {
		case n.entries == nil:
			return nil, syscall.ENOTDIR
		case next != nil:
			n = next
		case !create:
			return nil, syscall.ENOENT
		default:
			if n, err = s.add(n, step, map[string]*node{}); err != nil {
				return nil, err
			}
		}
	}
	return n, nil
}

func (s *scratch) add(folder *node, name string, entries map[string]*node) (*node, error) {
	if err := s.grow(entryBytes + len(name)); err != nil {
		return nil, err
	}
	folder.modified = s.now()
	n := &node{entries: entries, modified: folder.modified}
	folder.entries[strings.Clone(name)] = n // Or the key would keep the whole path alive.
	return n, s.meter.Work(entryBytes)
}

func (s *scratch) grow(by int) error {
	if s.used+by > s.meter.ScratchBytes {
		return fault.Limit("max-scratch-bytes", s.meter.ScratchBytes, "the run's files are too large")
	}
	s.used += by
	return nil
}

func (s *scratch) stat(at string) (Info, error) {
	n, err := s.find(at, false)
	if err != nil {
		return Info{}, err
	}
	return Info{IsFile: n.entries == nil, IsDir: n.entries != nil, Size: int64(len(n.data)), Modified: n.modified}, nil
}

func (s *scratch) open(at string) (io.ReadCloser, error) {
	n, err := s.find(at, false)
	if err != nil {
		return nil, err
	}
	return io.NopCloser(bytes.NewReader(n.data)), nil
}

func (s *scratch) list(at string) ([]string, error) {
	n, err := s.find(at, false)
	if err != nil {
		return nil, err
	}
	if n.entries == nil {
		return nil, syscall.ENOTDIR
	}
	return slices.Collect(maps.Keys(n.entries)), nil
}

func (s *scratch) write(at string, data []byte, appending bool) error {
	folder, err := s.find(path.Dir(at), false)
	if err != nil {
		return err
	}
	n := folder.entries[path.Base(at)]
	if n == nil {
		if n, err = s.add(folder, path.Base(at), nil); err != nil {
			return err
		}
	}
	if appending {
		if err = s.grow(len(data)); err == nil {
			n.data = append(n.data, data...)
		}
	} else if err = s.grow(len(data) - len(n.data)); err == nil {
		n.data = slices.Clip(data) // Other runs may share data, so an append must copy it.
	}
	n.modified = s.now()
	return err
}

func (s *scratch) mkdirAll(at string) error {
	n, err := s.find(at, true)
	if err == nil && n.entries == nil {
		return syscall.EEXIST
	}
	return err
}

func (s *scratch) removeAll(at string) error {
	folder, err := s.find(path.Dir(at), false)
	if err != nil {
		return err
	}
	name := path.Base(at)
	s.used -= folder.entries[name].size(name)
	delete(folder.entries, name)
	folder.modified = s.now()
	return nil
}

// size is what n and all under it take of the quota.
func (n *node) size(name string) int {
	total := entryBytes + len(name) + len(n.data)
	for name, entry := range n.entries {
		total += entry.size(name)
	}
	return total
}

func (*scratch) close() error { return nil }
