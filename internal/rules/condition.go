package rules

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/interpreter"
)

// maxCost bounds one evaluation, in CEL's units: about one for each operation.
const maxCost = 1_000_000

// A condition is a compiled expression that is true or false.
type condition struct {
	// key is the one under which the operator wrote it.
	key     string
	program cel.Program
	source  *ast.SourceInfo
}

func compile(env *cel.Env, key, text string) (*condition, error) {
	if strings.TrimSpace(text) == "" {
		return nil, fmt.Errorf("%s: it is empty", key)
	}
	checked, issues := env.CompileSource(common.NewStringSource(text, key))
	if issues.Err() != nil {
		first, _, _ := strings.Cut(issues.String(), "\nERROR: ")
		return nil, errors.New(strings.Replace(strings.TrimPrefix(first, "ERROR: "), " (in container '')", "", 1))
	}
	if t := checked.OutputType(); !t.IsExactType(cel.BoolType) {
		return nil, fmt.Errorf("%s:1:1: it must be true or false, and is of type %s: compare it with something", key, t)
	}
	program, err := env.Program(checked, cel.CostLimit(maxCost))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", key, err)
	}
	return &condition{key: key, program: program, source: checked.NativeRep().SourceInfo()}, nil
}

// deciders holds conditions by their text, which only operators write.
var deciders sync.Map

func compileDecider(text string) (*condition, error) {
	if c, ok := deciders.Load(text); ok {
		return c.(*condition), nil
	}
	c, err := compile(deciderEnv(), "decider", text)
	if err == nil {
		deciders.Store(text, c)
	}
	return c, err
}

// holds evaluates c, or else says why that failed. A nil condition always holds.
func (c *condition) holds(f facts) (holds bool, problem string) {
	if c == nil {
		return true, ""
	}
	result, _, err := c.program.Eval(map[string]any(f))
	if err == nil {
		return result == types.True, ""
	}
	place := c.key
	if failure, ok := errors.AsType[*types.Err](err); ok {
		if at := c.source.GetStartLocation(failure.NodeID()); at.Line() > 0 {
			place = fmt.Sprintf("%s:%d:%d", c.key, at.Line(), at.Column()+1)
		}
	}
	return false, fmt.Sprintf("it failed at %s: %s", place, cause(err))
}

// cause words a failure afresh, since CEL's own messages quote values.
func cause(err error) string {
	_, cancelled := errors.AsType[interpreter.EvalCancelledError](err)
	switch message := err.Error(); {
	case cancelled:
		return fmt.Sprintf("its cost passed the limit of %d", maxCost)
	case strings.HasPrefix(message, "no such key"), strings.HasPrefix(message, "index out of"):
		return "a key or an item is missing"
	case strings.HasPrefix(message, "no such overload"):
		return "a value has the wrong type"
	default:
		return "a value does not fit the operation"
	}
}
