package message

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"time"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	"buf.build/go/protovalidate"
	celtypes "cel.dev/cel-go/common/types"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kedid/kedid/internal/engine/types"
	"github.com/kedid/kedid/internal/engine/value"
)

const (
	bytesPerStep  = 4
	maxViolations = 20
)

func (s *set) rule(m protoreflect.MessageDescriptor) types.Rule {
	return func(record json.RawMessage, now time.Time, spend func(int) bool) types.Violations {
		message := dynamicpb.NewMessage(m)
		if err := protojson.Unmarshal(record, message); err != nil {
			return types.Violations{{Message: complaint(err)}}
		}
		if s.freeForm {
			v, _ := value.Parse(record, math.MaxInt) // It has just been read, within the limits.
			if n := rounded(v, m); n != nil {
				return types.Violations{{Message: fmt.Sprintf("a google.protobuf.Value would round the integer %.80s; give it as a string", n.String())}}
			}
		}
		// The walk also pays for the standard rules, and so comes before them.
		w := walk{set: s, now: now, spend: spend}
		if w.message("", message); !spend(0) {
			return types.Violations{{Message: "takes too much work to validate"}}
		}
		err := s.standard.Validate(message, protovalidate.WithNowFunc(func() *timestamppb.Timestamp { return timestamppb.New(now) }))
		if invalid, ok := errors.AsType[*protovalidate.ValidationError](err); ok {
			for _, v := range invalid.Violations {
				w.found = append(w.found, types.Violation{Path: protovalidate.FieldPathString(v.Proto.GetField()), Message: v.Proto.GetMessage()})
			}
		} else if err != nil {
			return types.Violations{{Message: err.Error()}}
		}
		// Maps have no order, and equal answers should get equal corrections.
		slices.SortStableFunc(w.found, func(a, b types.Violation) int { return cmp.Compare(a.Path, b.Path) })
		return w.found
	}
}

// protoPrefix varies between builds, and its place is in text that the sender never saw.
var protoPrefix = regexp.MustCompile(`^proto:[\s\x{a0}]*(\(line \d+:\d+\): )?`)

func complaint(err error) string {
	return fmt.Sprintf("%.500s", protoPrefix.ReplaceAllString(err.Error(), ""))
}

// A walk evaluates the expressions of one message, passing over what protovalidate would.
type walk struct {
	*set
	now   time.Time
	spend func(steps int) bool
	found types.Violations
}

func (w *walk) message(path string, m protoreflect.Message) {
	rules := w.rules[m.Descriptor().FullName()]
	if rules == nil || !w.spend(len(rules.fields)) {
		return // A well-known message has none.
	}
	w.evaluate(path, rules.expressions, m.Interface())
	if path != "" {
		path += "."
	}
	for _, f := range rules.fields {
		w.field(path+string(f.Name()), f, m)
	}
}

func (w *walk) field(path string, f *fieldRules, parent protoreflect.Message) {
	skipsUnset := f.HasPresence() || f.required || f.whole.ignore == validate.Ignore_IGNORE_IF_ZERO_VALUE
	if f.whole.ignore == validate.Ignore_IGNORE_ALWAYS || skipsUnset && !parent.Has(f.FieldDescriptor) {
		return
	}
	v := parent.Get(f.FieldDescriptor)
	switch {
	case f.IsMap():
		entries := make(map[any]any, v.Map().Len())
		v.Map().Range(func(key protoreflect.MapKey, item protoreflect.Value) bool {
			entries[native(key.Value())] = native(item)
			at := fmt.Sprintf("%s[%.80q]", path, key.String())
			w.element(at, &f.keys, key.Value())
			w.element(at, &f.elements, item)
			return w.spend(1)
		})
		w.evaluate(path, f.whole.expressions, entries)
	case f.IsList():
		for i := 0; i < v.List().Len() && w.spend(1); i++ {
			w.element(fmt.Sprintf("%s[%d]", path, i), &f.elements, v.List().Get(i))
		}
		w.evaluate(path, f.whole.expressions, v.List())
	default:
		w.value(path, &f.whole, v)
	}
}

func (w *walk) element(path string, rules *valueRules, v protoreflect.Value) {
	if rules.ignore != validate.Ignore_IGNORE_ALWAYS && (rules.ignore != validate.Ignore_IGNORE_IF_ZERO_VALUE || !isZero(v)) {
		w.value(path, rules, v)
	}
}

func (w *walk) value(path string, rules *valueRules, v protoreflect.Value) {
	w.spend(rules.steps)
	if rules.patternSize > 0 {
		w.spend(int(sizes.AggregateSize(native(v))) * (1 + rules.patternSize/16))
	}
	w.evaluate(path, rules.expressions, native(v))
	if m, ok := v.Interface().(protoreflect.Message); ok {
		w.message(path, m)
	}
}

func (w *walk) evaluate(path string, expressions []*expression, this any) {
	for _, e := range expressions {
		if len(w.found) >= maxViolations || !w.spend(len(e.GetExpression())/bytesPerStep) {
			return
		}
		result, details, err := e.program.Eval(map[string]any{"this": this, "now": w.now})
		if cost := details.ActualCost(); cost != nil {
			w.spend(int(min(*cost, 2*maxCost)))
		}
		var message string
		switch text, isText := result.(celtypes.String); {
		case err != nil:
			message = fmt.Sprintf("cannot be judged by the rule %.80q: %v", e.GetId(), err)
		case isText:
			message = string(text)
		case result != celtypes.True:
			message = cmp.Or(e.GetMessage(), "must meet "+e.GetExpression())
		}
		if message != "" {
			w.found = append(w.found, types.Violation{Path: path, Message: fmt.Sprintf("%.500s", message)})
		}
	}
}

// native returns v as CEL takes it.
func native(v protoreflect.Value) any {
	switch v := v.Interface().(type) {
	case protoreflect.Message:
		return v.Interface()
	case int32:
		return int64(v)
	case protoreflect.EnumNumber:
		return int64(v)
	case uint32:
		return uint64(v)
	default:
		return v
	}
}

func isZero(v protoreflect.Value) bool {
	switch v := v.Interface().(type) {
	case protoreflect.Message:
		return proto.Size(v.Interface()) == 0
	case []byte:
		return len(v) == 0
	default:
		return reflect.ValueOf(v).IsZero()
	}
}
