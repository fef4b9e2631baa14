package message

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	// Linked so that a caller need not send them.
	_ "google.golang.org/protobuf/types/known/anypb"
	_ "google.golang.org/protobuf/types/known/durationpb"
	_ "google.golang.org/protobuf/types/known/emptypb"
	_ "google.golang.org/protobuf/types/known/fieldmaskpb"
	_ "google.golang.org/protobuf/types/known/structpb"
	_ "google.golang.org/protobuf/types/known/timestamppb"
	_ "google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

var errTooManyFields = fmt.Errorf("the messages of a program may have at most %d fields in all; 16 values of an enum count as one", maxFields)

// record returns the type whose JSON is that of m, but for 64-bit integers, which it writes as numbers.
func (s *set) record(m protoreflect.MessageDescriptor) (*types.Type, error) {
	if t := s.records[m.FullName()]; t != nil {
		return t, nil
	}
	if s.fields += 1 + m.Fields().Len(); s.fields > maxFields {
		return nil, errTooManyFields
	}
	rules, err := s.compile(m)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m.FullName(), err)
	}
	t := types.NewRecord(string(m.Name()))
	t.Description, t.Closed, t.Rule = describe(m, rules.hints...), true, s.rule(m)
	s.records[m.FullName()], s.rules[m.FullName()] = t, rules
	for _, f := range rules.fields {
		field, err := s.field(f)
		if err != nil {
			return nil, err
		}
		t.Fields = append(t.Fields, field)
	}
	s.untried = append(s.untried, m)
	return t, nil
}

func (s *set) field(f *fieldRules) (field types.Field, err error) {
	field = types.Field{Name: string(f.Name()), Alias: f.JSONName()}
	switch {
	case f.IsMap():
		var elem *types.Type
		elem, err = s.single(f.MapValue(), false)
		field.Type, field.Default = types.NewDict(scalars[f.MapKey().Kind()], elem), &value.Dict{}
	case f.IsList():
		var elem *types.Type
		elem, err = s.single(f, false)
		field.Type, field.Default = types.NewList(elem), &value.List{}
	default:
		field.Type, err = s.single(f, f.required && !f.HasPresence())
		field.Default = zero(f)
	}
	switch {
	case err != nil:
		return field, err
	case f.required:
	case f.HasPresence():
		field.Type, field.Optional = types.NewUnion(field.Type, types.None), true
	default:
		field.HasDefault = true
	}
	if description := describe(f, field.Type.Description, f.hint); description != "" {
		field.Type = types.Describe(field.Type, description)
	}
	return field, nil
}

// single returns the type of one of the values of f. A nonzero enum lacks its zero.
func (s *set) single(f protoreflect.FieldDescriptor, nonzero bool) (*types.Type, error) {
	switch m := f.Message(); {
	case f.Enum() != nil && f.Enum().FullName() == "google.protobuf.NullValue":
		return types.None, nil
	case f.Enum() != nil:
		if s.fields += f.Enum().Values().Len() / 16; s.fields > maxFields {
			return nil, errTooManyFields
		}
		var names []value.Value
		for v := range all(f.Enum().Values()) {
			if v.Number() != 0 || !nonzero {
				names = append(names, string(v.Name()))
			}
		}
		return types.NewLiteral(names...), nil
	case m == nil:
		return scalars[f.Kind()], nil
	case wellKnown[m.FullName()] != nil:
		s.freeForm = s.freeForm || isFreeForm(m)
		return wellKnown[m.FullName()], nil
	case m.ParentFile().Path() == "google/protobuf/wrappers.proto":
		return scalars[m.Fields().Get(0).Kind()], nil
	case m.FullName() == "google.protobuf.Any":
		return nil, fmt.Errorf("%s: google.protobuf.Any is not supported", f.FullName())
	default:
		return s.record(m)
	}
}

// zero returns what a field without presence reads as when it is left out.
func zero(f protoreflect.FieldDescriptor) value.Value {
	if f.Message() != nil {
		return nil
	}
	switch v := f.Default().Interface().(type) {
	case bool, string:
		return v
	case []byte:
		return ""
	case float32, float64:
		return 0.0
	case protoreflect.EnumNumber:
		return string(f.Enum().Values().Get(0).Name())
	default:
		return new(big.Int)
	}
}

// describe joins the comment on d, if the descriptors kept it, with any notes for the model.
func describe(d protoreflect.Descriptor, notes ...string) string {
	comment := strings.Join(strings.Fields(d.ParentFile().SourceLocations().ByDescriptor(d).LeadingComments), " ")
	lines := slices.DeleteFunc(append([]string{comment}, notes...), func(line string) bool { return line == "" })
	return strings.Join(slices.Compact(lines), "\n")
}

// hint tells the model of rules, which a JSON Schema could say only in part.
func hint(rules proto.Message) string {
	var text bytes.Buffer
	// protojson varies its spacing between builds, which would spoil prompt caches.
	if json.Compact(&text, []byte(protojson.MarshalOptions{UseProtoNames: true}.Format(rules))) != nil || text.Len() <= len("{}") {
		return ""
	}
	return "Must meet these buf.validate rules: " + text.String()
}

// fieldHint leaves out what the schema says already.
func fieldHint(rules *validate.FieldRules) string {
	if rules == nil || rules.GetIgnore() == validate.Ignore_IGNORE_ALWAYS {
		return ""
	}
	rules = proto.CloneOf(rules)
	rules.ClearRequired()
	return hint(rules)
}

var (
	int32Type  = between(math.MinInt32, math.MaxInt32)
	uint32Type = between(0, math.MaxUint32)
	// The bounds of these are left to protojson, as providers would round them in a schema.
	wideType  = types.Quoted(types.Int)
	floatType = types.Quoted(types.Float)

	scalars = map[protoreflect.Kind]*types.Type{
		protoreflect.BoolKind: types.Bool, protoreflect.StringKind: types.Str,
		protoreflect.BytesKind: types.Describe(types.Str, "Bytes, in base64."),
		protoreflect.FloatKind: floatType, protoreflect.DoubleKind: floatType,
		protoreflect.Int32Kind: int32Type, protoreflect.Sint32Kind: int32Type, protoreflect.Sfixed32Kind: int32Type,
		protoreflect.Uint32Kind: uint32Type, protoreflect.Fixed32Kind: uint32Type,
		protoreflect.Int64Kind: wideType, protoreflect.Sint64Kind: wideType, protoreflect.Sfixed64Kind: wideType,
		protoreflect.Uint64Kind: wideType, protoreflect.Fixed64Kind: wideType,
	}
	wellKnown = map[protoreflect.FullName]*types.Type{
		"google.protobuf.Timestamp": types.Describe(types.DateTime, "With its offset from UTC."),
		"google.protobuf.Duration":  types.Describe(types.Str, `Seconds, such as "90s" or "0.5s".`),
		"google.protobuf.FieldMask": types.Describe(types.Str, "Field names in lowerCamelCase, with commas between."),
		"google.protobuf.Struct":    types.NewDict(types.Str, types.Any),
		"google.protobuf.ListValue": types.NewList(types.Any),
		"google.protobuf.Value":     types.Any,
	}
)

func between(least, most int64) *types.Type {
	t, err := types.Constrain(types.Int, types.Constraints{GE: fmt.Append(nil, least), LE: fmt.Append(nil, most)})
	if err != nil {
		panic(err) // An int takes any bounds.
	}
	return t
}
