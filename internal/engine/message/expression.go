package message

import (
	"errors"
	"fmt"

	"buf.build/gen/go/bufbuild/protovalidate/protocolbuffers/go/buf/validate"
	pvcel "buf.build/go/protovalidate/cel"
	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	celtypes "cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// CEL charges for a call only after it has been made. These keep any one call small.
const (
	maxExpressionBytes = 2000
	maxCost            = 1_000_000 // of one evaluation
	maxGathered        = 16        // computed values that an expression puts in lists and maps
	maxInsertionBytes  = 16        // of what replace and join put in
)

// An expression is a CEL rule.
type expression struct {
	*validate.Rule
	program cel.Program
}

// holder is the rules of a message or of a field.
type holder interface {
	GetCel() []*validate.Rule
	GetCelExpression() []string
	SetCel([]*validate.Rule)
	SetCelExpression([]string)
}

// take compiles the expressions of rules, and removes them from it.
func (s *set) take(rules holder, this *cel.Type) (compiled []*expression, err error) {
	sources := rules.GetCel()
	for _, source := range rules.GetCelExpression() {
		sources = append(sources, validate.Rule_builder{Id: &source, Expression: &source}.Build())
	}
	rules.SetCel(nil)
	rules.SetCelExpression(nil)
	if len(sources) == 0 {
		return nil, nil
	}
	if s.expressions += len(sources); s.expressions > maxExpressions {
		return nil, fmt.Errorf("the messages of a program may have at most %d CEL rules in all", maxExpressions)
	}
	if s.env == nil {
		if s.env, err = cel.NewEnv(cel.Lib(pvcel.NewLibrary()), cel.TypeDescs(s.files), cel.ParserExpressionSizeLimit(maxExpressionBytes)); err != nil {
			return nil, err
		}
	}
	env, err := s.env.Extend(cel.Variable("this", this))
	if err != nil {
		return nil, err
	}
	for _, source := range sources {
		program, err := s.program(env, source.GetExpression())
		if err != nil {
			return nil, fmt.Errorf("the rule %.80q: %w", source.GetId(), err)
		}
		compiled = append(compiled, &expression{source, program})
	}
	return compiled, nil
}

func (c *Catalog) program(env *cel.Env, source string) (cel.Program, error) {
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, errors.New(issues.Errors()[0].Message)
	}
	v := &vetter{Catalog: c, patterns: map[string]int{}}
	if ast.PostOrderVisit(parsed.NativeRep().Expr(), ast.NewExprVisitor(v.visit)); v.err != nil {
		return nil, v.err
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, errors.New(issues.Errors()[0].Message)
	}
	if t := checked.OutputType(); !t.IsAssignableType(cel.BoolType) && !t.IsAssignableType(cel.StringType) {
		return nil, fmt.Errorf("it gives %s, and not a bool or a string", t)
	}
	return env.Program(checked, cel.CostLimit(maxCost), cel.CostTracking(pricer{v.patterns}), cel.EvalOptions(cel.OptOptimize))
}

// A vetter refuses the expressions in which one step could take without bound.
type vetter struct {
	*Catalog
	gathered int
	patterns map[string]int // their sizes
	err      error
}

func (v *vetter) visit(e ast.Expr) {
	if v.err != nil {
		return
	}
	switch e.Kind() {
	case ast.CallKind:
		v.err = v.call(e.AsCall())
	case ast.ListKind:
		v.gather(e.AsList().Elements()...)
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			if v.gather(entry.AsMapEntry().Value()); entry.AsMapEntry().Key().Kind() != ast.LiteralKind {
				v.err = errors.New("the keys of a map must be literals") // Types could double with each step.
			}
		}
	case ast.StructKind:
		v.err = errors.New("building a message is not supported")
	}
}

func (v *vetter) gather(items ...ast.Expr) {
	for _, item := range items {
		if item.Kind() != ast.LiteralKind {
			v.gathered++
		}
	}
	if v.gathered > maxGathered {
		v.err = fmt.Errorf("it puts more than %d computed values in lists and maps", maxGathered)
	}
}

// call vets the functions whose work is the product of their operands, and not the sum.
func (v *vetter) call(call ast.CallExpr) (err error) {
	name, operands := call.FunctionName(), call.Args()
	if call.IsMemberFunction() {
		operands = append([]ast.Expr{call.Target()}, operands...)
	}
	at := map[string]int{"matches": 1, "indexOf": 1, "lastIndexOf": 1, "join": 1, "replace": 2}[name]
	if at == 0 || at >= len(operands) {
		return nil
	}
	literal, ok := operands[at].AsLiteral().(celtypes.String)
	switch {
	case !ok:
		return fmt.Errorf("argument %d of %s must be a string literal", at, name)
	case name == "matches":
		v.patterns[string(literal)], err = v.pattern(string(literal))
	case (name == "join" || name == "replace") && len(literal) > maxInsertionBytes:
		return fmt.Errorf("%s may insert at most %d bytes", name, maxInsertionBytes)
	}
	return err
}

// A pricer charges a call for all that its operands hold. CEL's own prices count only their top
// level, under which a value can share its parts and so double with each step.
type pricer struct{ patterns map[string]int }

var sizes = celtypes.NewSizeCalculator(
	celtypes.SizeCalculatorMaxDepth(1000), celtypes.SizeCalculatorMaxTraversal(maxCost), celtypes.SizeCalculatorStringUnitLength(bytesPerStep))

// CallCost implements cost.ActualCostEstimator.
func (p pricer) CallCost(function, _ string, operands []ref.Val, _ ref.Val) *uint64 {
	if len(operands) == 0 {
		return nil
	}
	_, collection := operands[0].(traits.Iterable)
	factor := 1
	switch pattern, _ := operands[len(operands)-1].(celtypes.String); {
	case collection && (function == overloads.Size || function == operators.Index):
		return nil
	case collection && function == operators.Add:
		operands = operands[1:] // A macro appends to its result, whose items have been paid for.
	case function == overloads.Matches:
		factor += p.patterns[string(pattern)] / 16
	}
	cost := uint64(1)
	for _, operand := range operands {
		cost += uint64(sizes.AggregateSize(operand))
	}
	return new(cost * uint64(factor))
}
