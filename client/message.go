package client

import (
	"reflect"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// messageOf describes t if it is a generated protobuf message, or a pointer to one.
func messageOf(t reflect.Type) protoreflect.MessageDescriptor {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if m, ok := reflect.TypeAssert[proto.Message](reflect.New(t)); ok {
		return m.ProtoReflect().Descriptor()
	}
	return nil
}

// descriptorSets holds the encoded set for each generated file, which every run of a program sends
// again. Files that are made at run time could be without number, and are not kept.
var descriptorSets sync.Map

// messageType returns m as the daemon takes it, or nil for none.
func messageType(m protoreflect.MessageDescriptor) (*kediv1.MessageType, error) {
	if m == nil {
		return nil, nil
	}
	set, ok := descriptorSets.Load(m.ParentFile())
	if !ok {
		files := appendFile(nil, m.ParentFile(), map[string]bool{})
		encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(&descriptorpb.FileDescriptorSet{File: files})
		if err != nil {
			return nil, err
		}
		set = encoded
		if generated, _ := protoregistry.GlobalFiles.FindFileByPath(m.ParentFile().Path()); generated == m.ParentFile() {
			descriptorSets.Store(generated, set)
		}
	}
	return &kediv1.MessageType{FullName: string(m.FullName()), FileDescriptorSet: set.([]byte)}, nil
}

// appendFile adds a file after those that it imports, less the ones that the daemon has.
func appendFile(files []*descriptorpb.FileDescriptorProto, file protoreflect.FileDescriptor, seen map[string]bool) []*descriptorpb.FileDescriptorProto {
	seen[file.Path()] = true
	for i := range file.Imports().Len() {
		imported := file.Imports().Get(i)
		if path := imported.Path(); !seen[path] && !strings.HasPrefix(path, "google/protobuf/") && !strings.HasPrefix(path, "buf/validate/") {
			files = appendFile(files, imported.FileDescriptor, seen)
		}
	}
	return append(files, protodesc.ToFileDescriptorProto(file))
}
