package server

import (
	"reflect"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	kediv1 "github.com/kedid/kedid/gen/kedi/v1"
)

// A field that is added to the API and forgotten in define.go would be dropped without a word.
func TestEveryFieldOfAProgramReachesItsDefinition(t *testing.T) {
	program := new(kediv1.Program)
	var visit func(m protoreflect.Message)
	visit = func(m protoreflect.Message) {
		for i := range m.Descriptor().Fields().Len() {
			field := m.Descriptor().Fields().Get(i)
			before := defineProgram(proto.CloneOf(program))
			inner := set(m, field)
			if inner != nil && field.Message().ParentFile().Package() == "google.protobuf" {
				inner.Set(inner.Descriptor().Fields().ByName("seconds"), protoreflect.ValueOfInt64(1))
			} else if inner != nil {
				visit(inner)
				continue
			}
			if reflect.DeepEqual(before, defineProgram(program)) {
				t.Errorf("%s changes nothing", field.FullName())
			}
			m.Clear(field)
		}
	}
	visit(program.ProtoReflect())
}

// set gives a field a value that is not its default, and returns that if it is a message.
func set(m protoreflect.Message, field protoreflect.FieldDescriptor) protoreflect.Message {
	word := protoreflect.ValueOfString("x")
	switch {
	case field.IsMap() && field.MapValue().Message() != nil:
		return m.Mutable(field).Map().Mutable(word.MapKey()).Message()
	case field.IsMap():
		m.Mutable(field).Map().Set(word.MapKey(), word)
	case field.IsList() && field.Message() != nil:
		return m.Mutable(field).List().AppendMutable().Message()
	case field.IsList():
		m.Mutable(field).List().Append(word)
	case field.Message() != nil:
		return m.Mutable(field).Message()
	default:
		m.Set(field, map[protoreflect.Kind]protoreflect.Value{
			protoreflect.StringKind: word,
			protoreflect.BytesKind:  protoreflect.ValueOfBytes([]byte("x")),
			protoreflect.BoolKind:   protoreflect.ValueOfBool(!field.HasPresence()),
			protoreflect.Int32Kind:  protoreflect.ValueOfInt32(1),
			protoreflect.EnumKind:   protoreflect.ValueOfEnum(1),
		}[field.Kind()])
	}
	return nil
}
