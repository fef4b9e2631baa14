// Package message makes Kedi types of protobuf messages, and holds their values to their
// buf.validate rules.
//
// protovalidate judges the standard rules. It puts no bound on the work of a CEL expression, and
// these come from callers, so they are taken out of what it sees and evaluated here on a budget.
package message

import (
	"errors"
	"fmt"
	"strings"

	"buf.build/go/protovalidate"
	"cel.dev/cel-go/cel"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kedid/kedid/internal/engine/types"
)

// These bound what the messages of one program cost to compile.
const (
	maxSets        = 32
	maxSetBytes    = 1 << 20
	maxFields      = 4096
	maxExpressions = 256
	// maxPatternSize is in instructions, of which a{100} has a hundred.
	maxPatternSize = 1000
	// maxFolds counts the wide ranges in patterns that ignore case, which take milliseconds each.
	maxFolds = 100
)

// A Catalog holds the messages of one program. Those from equal descriptors are one type wherever
// they occur. The zero Catalog is empty.
type Catalog struct {
	sets                                  map[string]*set
	fields, expressions, folds, zeroSteps int
}

// A set is the files that came together, and what has been made of them.
type set struct {
	*Catalog
	files    *protoregistry.Files
	records  map[protoreflect.FullName]*types.Type
	rules    map[protoreflect.FullName]*messageRules
	env      *cel.Env // made for the first expression
	standard protovalidate.Validator
	freeForm bool // whether a field is a Struct, a ListValue or a Value
	// protovalidate follows a message's fields, so it meets none until all have lost their
	// expressions, and no more after an error.
	untried []protoreflect.MessageDescriptor
	err     error
}

// Type returns the record for a message of an encoded FileDescriptorSet.
func (c *Catalog) Type(descriptors []byte, fullName string) (*types.Type, error) {
	s, err := c.open(descriptors)
	if err != nil {
		return nil, err
	}
	found, _ := s.files.FindDescriptorByName(protoreflect.FullName(fullName))
	m, ok := found.(protoreflect.MessageDescriptor)
	if !ok || m.IsMapEntry() || builtIn(m.ParentFile().Path()) {
		return nil, fmt.Errorf("the descriptors define no message %.200q", fullName)
	}
	if s.err != nil {
		return nil, s.err
	}
	t, err := s.record(m)
	for ; err == nil && len(s.untried) > 0; s.untried = s.untried[1:] {
		err = s.try(s.untried[0])
	}
	s.err = err
	return t, err
}

func (c *Catalog) open(descriptors []byte) (*set, error) {
	if s := c.sets[string(descriptors)]; s != nil {
		return s, nil
	}
	switch {
	case len(descriptors) > maxSetBytes:
		return nil, fmt.Errorf("the descriptors are larger than %d MiB", maxSetBytes>>20)
	case len(c.sets) == maxSets:
		return nil, fmt.Errorf("a program may have at most %d different sets of descriptors", maxSets)
	case c.sets == nil:
		c.sets = map[string]*set{}
	}
	files, err := readFiles(descriptors)
	if err != nil {
		return nil, fmt.Errorf("the descriptors are not valid: %s", complaint(err))
	}
	standard, err := protovalidate.New()
	if err != nil {
		return nil, err
	}
	s := &set{
		Catalog: c, files: files, standard: standard,
		records: map[protoreflect.FullName]*types.Type{}, rules: map[protoreflect.FullName]*messageRules{},
	}
	c.sets[string(descriptors)] = s
	return s, nil
}

// builtIn reports whether the daemon has its own copy of a file. A caller's is then passed over,
// since protojson and CEL take the layout of a well-known message for granted.
func builtIn(path string) bool {
	_, err := protoregistry.GlobalFiles.FindFileByPath(path)
	return err == nil && (strings.HasPrefix(path, "google/protobuf/") || strings.HasPrefix(path, "buf/validate/"))
}

// readFiles links a set whose files may come in any order.
func readFiles(descriptors []byte) (*protoregistry.Files, error) {
	var given descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(descriptors, &given); err != nil {
		return nil, err
	}
	unread := map[string]*descriptorpb.FileDescriptorProto{}
	for _, file := range given.File {
		unread[file.GetName()] = file
	}
	files := new(protoregistry.Files)
	var read func(path string) error
	read = func(path string) (err error) {
		if _, err := files.FindFileByPath(path); err == nil {
			return nil
		}
		var file protoreflect.FileDescriptor
		switch source := unread[path]; {
		case builtIn(path):
			file, err = protoregistry.GlobalFiles.FindFileByPath(path)
		case source == nil:
			return fmt.Errorf("the import %.200q is missing, or part of a cycle", path)
		case source.GetPackage() == "google.protobuf":
			return errors.New("only the well-known files may be in the package google.protobuf")
		default:
			delete(unread, path)
			for _, imported := range source.Dependency {
				if err := read(imported); err != nil {
					return err
				}
			}
			file, err = protodesc.NewFile(source, files)
		}
		if err != nil {
			return err
		}
		return files.RegisterFile(file)
	}
	for _, file := range given.File {
		if err := read(file.GetName()); err != nil {
			return nil, err
		}
	}
	return files, nil
}
