package message

import (
	"math/big"
	"strconv"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kedid/kedid/internal/engine/value"
)

// isFreeForm reports whether m is Struct, ListValue or Value, which hold every number as a double.
func isFreeForm(m protoreflect.MessageDescriptor) bool {
	return m.ParentFile().Path() == "google/protobuf/struct.proto"
}

// rounded returns the first integer that would be another once v, the JSON of one or more of m, is
// read as a message. It is nil if there is none, as it is if m is.
func rounded(v value.Value, m protoreflect.MessageDescriptor) *big.Int {
	if m == nil {
		return nil
	}
	switch v := v.(type) {
	case *big.Int:
		// protojson writes a large double in its shortest digits, padded with zeros.
		if f, accuracy := v.Float64(); isFreeForm(m) && accuracy != big.Exact && strconv.FormatFloat(f, 'f', -1, 64) != v.String() {
			return v
		}
	case *value.List:
		for _, item := range v.Items {
			if n := rounded(item, m); n != nil {
				return n
			}
		}
	case *value.Dict:
		for key, item := range v.All() {
			if n := rounded(item, memberOf(m, key)); n != nil {
				return n
			}
		}
	}
	return nil
}

// memberOf returns the message under a key of m's JSON, or nil for a scalar.
func memberOf(m protoreflect.MessageDescriptor, key value.Value) protoreflect.MessageDescriptor {
	name, _ := key.(string)
	switch f := m.Fields().ByName(protoreflect.Name(name)); {
	case isFreeForm(m):
		return m
	case m.IsMapEntry():
		return m.Fields().ByName("value").Message()
	case f != nil:
		return f.Message()
	default:
		return nil
	}
}
