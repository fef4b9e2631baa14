package message

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"buf.build/go/protovalidate"
	pvcel "buf.build/go/protovalidate/cel"
	"cel.dev/cel-go/cel"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kedid/kedid/internal/engine/types"
)

// messageRules are what this package keeps of the rules of a message.
type messageRules struct {
	expressions []*expression
	fields      []*fieldRules
	hints       []string
}

type fieldRules struct {
	protoreflect.FieldDescriptor
	required bool
	hint     string
	// whole is for the field itself, and elements for the items of a list or the values of a map.
	whole, keys, elements valueRules
}

type valueRules struct {
	ignore      validate.Ignore
	expressions []*expression
	// The standard rules cost steps for each value, and their pattern more for each byte.
	steps, patternSize int
}

// compile takes the CEL expressions out of the rules of m, where protovalidate would find them.
// The options are changed in place: they are the set's own, and nothing has read them yet.
func (s *set) compile(m protoreflect.MessageDescriptor) (*messageRules, error) {
	compiled := new(messageRules)
	if builtIn(m.ParentFile().Path()) && m.Fields().Len() > 0 {
		return nil, errors.New("this message is not supported")
	}
	own, err := protovalidate.ResolveMessageRules(m)
	if err != nil {
		return nil, err
	}
	if own != nil {
		compiled.hints = append(compiled.hints, hint(own))
		if compiled.expressions, err = s.take(own, cel.ObjectType(string(m.FullName()))); err != nil {
			return nil, err
		}
	}
	for oneof := range all(m.Oneofs()) {
		if !oneof.IsSynthetic() {
			compiled.hints = append(compiled.hints, oneofHint(oneof))
		}
	}
	for f := range all(m.Fields()) {
		field, err := s.compileField(f)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name(), err)
		}
		listed := slices.ContainsFunc(own.GetOneof(), func(oneof *validate.MessageOneofRule) bool {
			return slices.Contains(oneof.GetFields(), string(f.Name()))
		})
		if listed && field.whole.ignore == validate.Ignore_IGNORE_UNSPECIFIED {
			field.whole.ignore = validate.Ignore_IGNORE_IF_ZERO_VALUE
		}
		compiled.fields = append(compiled.fields, field)
	}
	return compiled, nil
}

func oneofHint(oneof protoreflect.OneofDescriptor) string {
	var names []protoreflect.Name
	for f := range all(oneof.Fields()) {
		names = append(names, f.Name())
	}
	if rules, _ := protovalidate.ResolveOneofRules(oneof); rules.GetRequired() {
		return fmt.Sprintf("Give exactly one of %v.", names)
	}
	return fmt.Sprintf("Give at most one of %v.", names)
}

func (s *set) compileField(f protoreflect.FieldDescriptor) (*fieldRules, error) {
	rules, err := protovalidate.ResolveFieldRules(f)
	if err != nil {
		return nil, err
	}
	field := &fieldRules{FieldDescriptor: f, hint: fieldHint(rules)}
	field.required = f.Cardinality() == protoreflect.Required || rules.GetRequired() && rules.GetIgnore() != validate.Ignore_IGNORE_ALWAYS
	var errs [3]error
	field.whole, errs[0] = s.compileValue(rules, f, false)
	if f.IsMap() {
		field.keys, errs[1] = s.compileValue(rules.GetMap().GetKeys(), f.MapKey(), true)
		field.elements, errs[2] = s.compileValue(rules.GetMap().GetValues(), f.MapValue(), true)
	} else if f.IsList() {
		field.elements, errs[2] = s.compileValue(rules.GetRepeated().GetItems(), f, true)
	}
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	return field, leftover(rules.ProtoReflect())
}

func (s *set) compileValue(rules *validate.FieldRules, f protoreflect.FieldDescriptor, element bool) (compiled valueRules, err error) {
	if rules == nil {
		return compiled, nil
	}
	compiled.ignore = rules.GetIgnore()
	if compiled.expressions, err = s.take(rules, pvcel.ProtoFieldToType(f, false, element)); err != nil {
		return compiled, err
	}
	compiled.steps = 8 + proto.Size(rules)/8
	if pattern := rules.GetString().GetPattern() + rules.GetBytes().GetPattern(); pattern != "" {
		compiled.patternSize, err = s.pattern(pattern)
	}
	return compiled, err
}

// pattern returns the size of a regular expression, if the program can afford it.
func (c *Catalog) pattern(source string) (size int, err error) {
	size, folds, err := types.PatternCost(source)
	switch c.folds += folds; {
	case err != nil:
		return 0, fmt.Errorf("the pattern is not valid: %w", err)
	case size > maxPatternSize:
		return 0, fmt.Errorf("the pattern has more than %d instructions", maxPatternSize)
	case c.folds > maxFolds:
		return 0, fmt.Errorf("patterns that ignore case may have at most %d wide ranges in all", maxFolds)
	default:
		return size, nil
	}
}

// leftover refuses the rules that protovalidate would find and that cannot be enforced.
func leftover(rules protoreflect.Message) (err error) {
	if len(rules.GetUnknown()) > 0 {
		return errors.New("predefined rules, and those of a later buf.validate, are not supported")
	}
	rules.Range(func(f protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case f.Name() == "cel" || f.Name() == "cel_expression":
			err = errors.New("a CEL rule stands where the field has no values for it")
		case f.Message() != nil && !f.IsList():
			err = leftover(v.Message())
		}
		return err == nil
	})
	return err
}

// try judges an empty m. That finds the standard rules that do not compile, and the fields that are
// required in effect, since their zero breaks a rule.
func (s *set) try(m protoreflect.MessageDescriptor) error {
	empty, fields := dynamicpb.NewMessage(m), s.records[m.FullName()].Fields
	for i, f := range s.rules[m.FullName()].fields {
		w := walk{set: s, now: time.Now(), spend: s.spendOnZeros}
		if w.field("", f, empty); len(w.found) > 0 {
			fields[i].HasDefault = false
		}
	}
	err := s.standard.Validate(empty)
	invalid, ok := errors.AsType[*protovalidate.ValidationError](err)
	if !ok {
		return err
	}
	for _, violation := range invalid.Violations {
		if f := violation.FieldDescriptor; f != nil && f.ContainingMessage() == m {
			fields[f.Index()].HasDefault = false
		}
	}
	return nil
}

// spendOnZeros gives all the zeros of a program the work of one evaluation. Those that are left over
// keep their defaults, and are judged when they are used.
func (c *Catalog) spendOnZeros(steps int) bool {
	c.zeroSteps += steps
	return c.zeroSteps <= maxCost
}

// all ranges over one of protoreflect's lists.
func all[T any](items list[T]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for i := range items.Len() {
			if !yield(items.Get(i)) {
				return
			}
		}
	}
}

type list[T any] interface {
	Len() int
	Get(int) T
}
