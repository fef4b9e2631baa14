package server

import (
	"fmt"

	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// maxFields bounds the fields of a message, at all depths together. Two bytes on the wire can
// become a struct of two hundred, so a message's size alone would let one request take gigabytes.
const maxFields = 200_000

// A boundedCodec refuses a message with too many fields before any of them is decoded.
type boundedCodec struct{ encoding.CodecV2 }

func newCodec() boundedCodec { return boundedCodec{encoding.GetCodecV2(grpcproto.Name)} }

// Unmarshal implements encoding.CodecV2.
func (c boundedCodec) Unmarshal(data mem.BufferSlice, into any) error {
	if m, ok := into.(proto.Message); ok && data.Len() > 2*maxFields {
		wire := data.MaterializeToBuffer(mem.DefaultBufferPool())
		defer wire.Free()
		if spend(maxFields, wire.ReadOnlyData(), m.ProtoReflect().Descriptor()) < 0 {
			return fmt.Errorf("a message may have at most %d fields in all", maxFields)
		}
		data = mem.BufferSlice{wire}
	}
	return c.CodecV2.Unmarshal(data, into)
}

// spend takes one from budget for each field in wire, and stops once that is below zero.
// Bytes that are not a message are left for the decoder to refuse.
func spend(budget int, wire []byte, message protoreflect.MessageDescriptor) int {
	for len(wire) > 0 && budget >= 0 {
		number, kind, tagSize := protowire.ConsumeTag(wire)
		if tagSize < 0 {
			break
		}
		wire = wire[tagSize:]
		size := protowire.ConsumeFieldValue(number, kind, wire)
		if size < 0 {
			break
		}
		budget--
		if field := message.Fields().ByNumber(number); field != nil && field.Message() != nil && kind == protowire.BytesType {
			inner, _ := protowire.ConsumeBytes(wire)
			budget = spend(budget, inner, field.Message())
		}
		wire = wire[size:]
	}
	return budget
}
