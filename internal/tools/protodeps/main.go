// Protodeps writes buf/validate/validate.proto to .protodeps, so that buf needs no schema registry.
// It prints the descriptor that the daemon itself validates with, so the two cannot drift apart.
package main

import (
	"log"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"github.com/jhump/protoreflect/v2/protoprint"
	"google.golang.org/protobuf/reflect/protoreflect"
)

func main() {
	files := []protoreflect.FileDescriptor{validate.File_buf_validate_validate_proto}
	if err := new(protoprint.Printer).PrintProtosToFileSystem(files, ".protodeps"); err != nil {
		log.Fatal(err)
	}
}
