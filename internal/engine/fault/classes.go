package fault

import "strings"

// parents maps Python's built-in exceptions to their base classes.
var parents = func() map[string]string {
	parents := map[string]string{}
	for parent, children := range map[string]string{
		"Exception": `ArithmeticError AssertionError AttributeError BufferError EOFError ImportError LookupError MemoryError
			NameError OSError ReferenceError RuntimeError StopIteration SyntaxError SystemError TypeError ValueError`,
		"ArithmeticError": "FloatingPointError OverflowError ZeroDivisionError",
		"ImportError":     "ModuleNotFoundError",
		"LookupError":     "IndexError KeyError",
		"NameError":       "UnboundLocalError",
		"OSError": `BlockingIOError ChildProcessError ConnectionError FileExistsError FileNotFoundError InterruptedError
			IsADirectoryError NotADirectoryError PermissionError ProcessLookupError TimeoutError`,
		"ConnectionError": "BrokenPipeError ConnectionAbortedError ConnectionRefusedError ConnectionResetError",
		"RuntimeError":    "NotImplementedError RecursionError",
		"ValueError":      "UnicodeError",
		"UnicodeError":    "UnicodeDecodeError UnicodeEncodeError",
	} {
		for child := range strings.FieldsSeq(children) {
			parents[child] = parent
		}
	}
	return parents
}()

// Ancestry returns a built-in subclass of Python's Exception and its ancestors, nearest first.
// It returns nil for any other name.
func Ancestry(class string) (line []string) {
	if class != "Exception" && parents[class] == "" {
		return nil
	}
	for ; class != ""; class = parents[class] {
		line = append(line, class)
	}
	return line
}
