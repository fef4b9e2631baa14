package types

import (
	"maps"
	"slices"

	"github.com/kedid/kedid/internal/engine/diag"
	"github.com/kedid/kedid/internal/engine/fault"
	"github.com/kedid/kedid/internal/engine/syntax"
	"github.com/kedid/kedid/internal/engine/value"
)

// A Resolver supplies the parts of an annotation that depend on where it stands.
type Resolver interface {
	// Named returns the type that a name holds, or nil, nil to have the built-in names tried.
	Named(id syntax.Ident) (*Type, error)
	// Names lists the names that hold types, for suggestions.
	Names() []string
	// Computed evaluates an annotation in backticks.
	Computed(code *syntax.Python) (*Type, error)
	// Annotate applies metadata in backticks to t.
	Annotate(t *Type, metadata *syntax.Python) (*Type, error)
	// Foreign makes a built-in type that only Python has: Callable, Type, ApprovalRequest or ApprovalDecision.
	Foreign(name string, args []*Type) (*Type, error)
}

var (
	anyList, anySet, anyFrozenSet, anyDict = NewList(Any), NewSet(Any), NewFrozenSet(Any), NewDict(Any, Any)

	builtins = map[string]*Type{
		"str": Str, "int": Int, "float": Float, "bool": Bool, "bytes": Bytes, "None": None, "Any": Any,
		"datetime": DateTime, "date": Date, "time": Time, "timedelta": Duration,
		"Regex": Regex, "Email": Email, "HttpUrl": HTTPURL, "FileUrl": FileURL,
		"list": anyList, "set": anySet, "frozenset": anyFrozenSet, "dict": anyDict,
		"List": anyList, "Set": anySet, "FrozenSet": anyFrozenSet, "Dict": anyDict,
	}
	// forms are the built-in names that mean nothing without arguments, each with an example.
	forms = map[string]string{
		"Union": "Union[int, str]", "Optional": "Optional[int]",
		"Literal": `Literal["a", "b"]`, "Annotated": `Annotated[int, "a description"]`,
	}
	// foreigners are the built-in names that only Python has, and whether each may take arguments.
	foreigners = map[string]bool{"Callable": true, "Type": true, "ApprovalRequest": false, "ApprovalDecision": false}
	// substitutes says what to write for Python's types that Kedi lacks.
	substitutes = map[string]string{
		"tuple": "list", "Tuple": "list", "Sequence": "list", "Iterable": "list", "range": "list", "slice": "list",
		"Mapping": "dict", "object": "Any", "bytearray": "bytes",
	}
)

// Builtin returns the type that a built-in name means on its own.
// Names that need arguments, such as Optional, or need Python, such as Callable, have none.
func Builtin(name string) (*Type, bool) {
	t, ok := builtins[name]
	return t, ok
}

// BuiltinNames returns every built-in name that an annotation may use, sorted.
func BuiltinNames() []string {
	names := slices.Collect(maps.Keys(builtins))
	names = slices.AppendSeq(names, maps.Keys(forms))
	names = slices.AppendSeq(names, maps.Keys(foreigners))
	slices.Sort(names)
	return names
}

// Resolve returns the type that an annotation means; a nil one means str.
// Errors from r are passed on as they are. Its own are *fault.Error, with a place.
func Resolve(expr syntax.Type, r Resolver) (*Type, error) {
	switch expr := expr.(type) {
	case nil:
		return Str, nil
	case *syntax.Python:
		return r.Computed(expr)
	case *syntax.Union:
		members, err := resolveAll(expr.Members, r)
		if err != nil {
			return nil, err
		}
		return NewUnion(members...), nil
	case *syntax.Named:
		if len(expr.Args) == 0 {
			return resolveName(expr.Ident, r)
		}
		return resolveGeneric(expr, r)
	case *syntax.Constant:
		if expr.Value == nil {
			return None, nil
		}
	}
	return nil, mistake(expr, "a value is not a type; to accept just this value, put it in Literal[...]")
}

func mistake(at syntax.Node, format string, args ...any) error {
	err := fault.New(fault.Program, format, args...)
	err.Pos = at.Position()
	return err
}

func resolveAll(exprs []syntax.Type, r Resolver) ([]*Type, error) {
	all := make([]*Type, len(exprs))
	for i, expr := range exprs {
		var err error
		if all[i], err = Resolve(expr, r); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func resolveName(id syntax.Ident, r Resolver) (*Type, error) {
	if t, err := r.Named(id); t != nil || err != nil {
		return t, err
	}
	if t, ok := builtins[id.Name]; ok {
		return t, nil
	}
	if _, ok := foreigners[id.Name]; ok {
		return r.Foreign(id.Name, nil)
	}
	if example, ok := forms[id.Name]; ok {
		return nil, mistake(id, "%s needs arguments, as in %s", id.Name, example)
	}
	if substitute, ok := substitutes[id.Name]; ok {
		return nil, mistake(id, "the type %q is not supported; use %s", id.Name, substitute)
	}
	return nil, mistake(id, "unknown type %q%s", id.Name, diag.Suggest(id.Name, append(BuiltinNames(), r.Names()...)))
}

// resolveGeneric gives a name with arguments its built-in meaning, as no other type takes any.
func resolveGeneric(expr *syntax.Named, r Resolver) (*Type, error) {
	bare := builtins[expr.Name]
	switch {
	case expr.Name == "Literal":
		return resolveLiteral(expr.Args)
	case expr.Name == "Annotated":
		return resolveAnnotated(expr.Args, r)
	case forms[expr.Name] == "" && !foreigners[expr.Name] && (bare == nil || bare.Elem == nil):
		if _, err := resolveName(expr.Ident, r); err != nil {
			return nil, err
		}
		return nil, mistake(expr, "the type %q takes no arguments", expr.Name)
	}
	args, err := resolveAll(expr.Args, r)
	switch {
	case err != nil:
		return nil, err
	case foreigners[expr.Name]:
		return r.Foreign(expr.Name, args)
	case expr.Name == "Union":
		return NewUnion(args...), nil
	case bare == anyDict:
		if len(args) != 2 {
			return nil, mistake(expr, "%s takes two arguments, the types of its keys and values, not %d", expr.Name, len(args))
		}
		return NewDict(args[0], args[1]), nil
	case len(args) != 1:
		return nil, mistake(expr, "%s takes one argument, not %d", expr.Name, len(args))
	case expr.Name == "Optional":
		return NewUnion(args[0], None), nil
	default:
		return &Type{Kind: bare.Kind, Elem: args[0]}, nil
	}
}

func resolveLiteral(args []syntax.Type) (*Type, error) {
	literals := make([]value.Value, len(args))
	for i, arg := range args {
		if name, ok := arg.(*syntax.Named); ok && name.Name == "None" && len(name.Args) == 0 {
			continue
		}
		constant, ok := arg.(*syntax.Constant)
		if !ok || is[float64](constant.Value) {
			return nil, mistake(arg, "Literal takes quoted strings, integers, True, False and None")
		}
		literals[i] = constant.Value
	}
	return NewLiteral(literals...), nil
}

func resolveAnnotated(args []syntax.Type, r Resolver) (*Type, error) {
	t, err := Resolve(args[0], r)
	if err != nil {
		return nil, err
	}
	for _, arg := range args[1:] {
		var metadata any = arg
		if code, ok := arg.(*syntax.Python); ok && code.Simple != nil {
			metadata = code.Simple
		}
		if constant, ok := metadata.(*syntax.Constant); ok && is[string](constant.Value) {
			t = Describe(t, constant.Value.(string))
			continue
		}
		code, ok := arg.(*syntax.Python)
		if !ok {
			return nil, mistake(arg, "after its type, Annotated takes a quoted description or metadata in backticks")
		}
		if t, err = r.Annotate(t, code); err != nil {
			return nil, err
		}
	}
	return t, nil
}
