"""Exceptions on their way to Go, and Go's errors on their way here."""

import builtins
import contextlib
import functools
import itertools
import sys
from types import TracebackType
from typing import Any

from kedi import KediExecutionError
from kedid_runtime import wire
from kedid_runtime.compiler import SOURCE, Source
from kedid_runtime.link import Message, link

_MAX_MESSAGE = 8000
_MAX_CAUSES = 16

# Exceptions that went to Go lately, by their message, in case they return through a procedure.
_causes: dict[str, BaseException] = {}


class Unwind(BaseException):
    """The task was cancelled. Go ignores whatever the operation does next."""


class RefusalError(Exception):
    """A failure that is not an exception of the program's. Go knows each kind."""

    def __init__(self, kind: str, message: str = "") -> None:
        super().__init__(message)
        self.kind = kind


class MismatchError(ValueError):
    """A value that breaks its type, at each of some paths."""

    def __init__(self, *violations: tuple[tuple[int | str, ...], str]) -> None:
        super().__init__("; ".join(message for _, message in violations))
        self.violations = violations


def ask(op: str, *args: object) -> list[Any]:
    """Make a callback, and return its results or raise its error."""
    answer = link.ask({"op": op, "args": [wire.encode(arg) for arg in args]})
    results = wire.accept(answer)
    if error := answer.get("error"):
        raise _exception(error)
    return results


def _exception(error: Message) -> BaseException:
    if error.get("kind") == "unwind":
        return Unwind()
    message, names = error.get("message", ""), tuple(error.get("classes", ()))
    cause = _causes.get(message)
    if cause is None:
        ancestors = [getattr(builtins, name, None) for name in names]
    else:
        ancestors = list(type(cause).__mro__)
    bases = [a for a in ancestors if isinstance(a, type) and issubclass(a, Exception)]
    raised = _instance(names[0] if names else None, bases)
    raised.args = (message,)
    if cause is not None:
        vars(raised).update(vars(cause))
        raised.__cause__ = cause
    vars(raised)["__kedi_error__"] = wire.Loan(error["loan"])
    return raised


def _instance(name: str | None, bases: list[Any]) -> Exception:
    """Return a KediExecutionError that is also of as many of bases as can be combined."""
    for start in range(len(bases)):
        with contextlib.suppress(TypeError):
            cls = _subclass(name, *bases[start:])
            return cls.__new__(cls)
    return KediExecutionError()


@functools.lru_cache(maxsize=256)
def _subclass(name: str | None, *bases: type) -> type[Exception]:
    leaves = [b for b in bases if not any(o is not b and issubclass(o, b) for o in bases)]
    leaves = [b for b in leaves if not issubclass(KediExecutionError, b)]
    namespace = {"__str__": BaseException.__str__, "__module__": "kedi"}
    return type(name or "KediExecutionError", (KediExecutionError, *leaves), namespace)


def describe(error: BaseException) -> Message:
    """Return error as a frame carries it."""
    if isinstance(error, MismatchError):
        violations = [{"path": path, "message": text} for path, text in error.violations]
        return {"kind": "mismatch", "violations": violations}
    if isinstance(error, RefusalError):
        return {"kind": error.kind, "message": str(error)[:_MAX_MESSAGE]}
    described = _place(error.__traceback__)
    if isinstance(error, MemoryError):
        return {**described, "kind": "memory"}
    if loan := vars(error).get("__kedi_error__"):
        return {**described, "loan": loan.number}

    message = _message(error)
    _causes[message] = error
    if len(_causes) > _MAX_CAUSES:
        del _causes[next(iter(_causes))]
    classes = [class_name(c) for c in type(error).__mro__ if c not in (BaseException, object)]
    return {**described, "message": message, "classes": classes}


def class_name(cls: type) -> str:
    """Return the name by which Go matches a class. Only a built-in one has a built-in's name."""
    name = cls.__name__
    return name if getattr(builtins, name, cls) is cls else f"{cls.__module__}.{name}"


def _message(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:  # The program's own __str__ failed.
        text = ""
    if isinstance(error, RecursionError):
        text += f" (Python's recursion limit is {sys.getrecursionlimit()})"
    name = type(error).__name__
    return f"{name}: {text[:_MAX_MESSAGE]}" if text else name


def _place(trace: TracebackType | None) -> Message:
    """Return the innermost place in a .kedi file that trace passes through."""
    found: tuple[Source, TracebackType] | None = None
    while trace:
        frame = trace.tb_frame
        source = dict.get(frame.f_globals, SOURCE)
        if isinstance(source, Source) and frame.f_code.co_filename == source.path:
            found = source, trace
        trace = trace.tb_next
    if not found:
        return {}
    source, trace = found
    positions = trace.tb_frame.f_code.co_positions()
    line, _, offset, _ = next(itertools.islice(positions, trace.tb_lasti // 2, None))
    line = line or source.line
    return {"file": source.file, "line": line, "col": source.column(line, offset or 0)}
