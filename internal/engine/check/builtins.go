package check

import (
	"strings"

	"github.com/kedid/kedid/internal/engine/types"
)

const (
	argsName = "args"
	fileName = "__file__"
)

var (
	builtinTypes = words(strings.Join(types.BuiltinNames(), " "))

	// pythonBuiltins and pythonExceptions are the module builtins, from Python 3.11 to 3.14.
	pythonBuiltins = words(`
		Ellipsis NotImplemented __build_class__ __builtins__ __debug__ __doc__ __file__ __import__ __loader__
		__name__ __package__ __spec__ abs aiter all anext any ascii bin bool breakpoint bytearray bytes
		callable chr classmethod compile complex copyright credits delattr dict dir divmod enumerate eval exec
		exit filter float format frozenset getattr globals hasattr hash help hex id input int isinstance
		issubclass iter len license list locals map max memoryview min next object oct open ord pow print
		property quit range repr reversed round set setattr slice sorted staticmethod str sum super tuple type
		vars zip BaseException BaseExceptionGroup GeneratorExit KeyboardInterrupt SystemExit`)
	pythonExceptions = words(`
		ArithmeticError AssertionError AttributeError BlockingIOError BrokenPipeError BufferError BytesWarning
		ChildProcessError ConnectionAbortedError ConnectionError ConnectionRefusedError ConnectionResetError
		DeprecationWarning EOFError EncodingWarning EnvironmentError Exception ExceptionGroup FileExistsError
		FileNotFoundError FloatingPointError FutureWarning IOError ImportError ImportWarning IndentationError
		IndexError InterruptedError IsADirectoryError KeyError LookupError MemoryError ModuleNotFoundError
		NameError NotADirectoryError NotImplementedError OSError OverflowError PendingDeprecationWarning
		PermissionError ProcessLookupError PythonFinalizationError RecursionError ReferenceError ResourceWarning
		RuntimeError RuntimeWarning StopAsyncIteration StopIteration SyntaxError SyntaxWarning SystemError
		TabError TimeoutError TypeError UnboundLocalError UnicodeDecodeError UnicodeEncodeError UnicodeError
		UnicodeTranslateError UnicodeWarning UserWarning ValueError Warning ZeroDivisionError`)
)

func isBuiltin(name string) bool {
	return builtinTypes[name] || pythonBuiltins[name] || pythonExceptions[name]
}

func words(list string) nameSet {
	set := nameSet{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}
