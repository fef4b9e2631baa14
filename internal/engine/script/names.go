package script

import (
	"regexp"
	"slices"
	"strings"
)

// builtins are those of Python's that code may use: the pure ones, and the usual exceptions.
var builtins = strings.Fields(`
	abs all any ascii bin bool bytearray bytes callable chr complex dict divmod enumerate filter float
	format frozenset hasattr hex int isinstance issubclass iter len list map max min next object oct ord
	pow print range repr reversed round set slice sorted str sum tuple type zip
	ArithmeticError AssertionError AttributeError BaseException Exception IndexError KeyError LookupError
	NameError NotImplementedError OSError OverflowError RecursionError RuntimeError StopIteration
	TimeoutError TypeError UnicodeError ValueError ZeroDivisionError`)

var keywords = strings.Fields(`
	False None True and as assert async await break class continue def del elif else except finally for
	from global if import in is lambda nonlocal not or pass raise return try while with yield asyncio`)

var notInIdentifier = regexp.MustCompile(`\W`)

// Identifier returns the name under which code can call something: name itself, unless Python
// could not read that or has a use for it.
func Identifier(name string) string {
	name = notInIdentifier.ReplaceAllString(name, "_")
	switch {
	case name == "" || '0' <= name[0] && name[0] <= '9':
		return "_" + name
	case strings.HasPrefix(name, "__"):
		return "_" + strings.TrimLeft(name, "_")
	case slices.Contains(keywords, name) || slices.Contains(builtins, name):
		return name + "_"
	default:
		return name
	}
}

// Rules tells a model what code it may write. It is meant for the description of a tool.
const Rules = "The code is a subset of Python: literals, control flow, comprehensions, functions, f-strings, " +
	"pure built-ins and the methods of built-in types. It has no classes, files, network or clock, and no import " +
	"but asyncio, for asyncio.gather. Its last expression is the result, which must be JSON data."
