"""The globals of fragments and preludes, through which Python sees Kedi's variables.

A fragment fetches a variable when it first reads it, and keeps it in its dict. Whatever in there
differs from what was fetched is a write, which goes to Go before a procedure is called and when the
operation ends.
"""

import builtins
import itertools
import re
import sys
import weakref
from collections.abc import Iterable, Iterator
from types import FunctionType
from typing import Any

from kedid_runtime import typenames, wire
from kedid_runtime.compiler import GLOBALS, PRELUDE, SOURCE, STATEMENT, Source
from kedid_runtime.failures import ask
from kedid_runtime.link import BetweenOperationsError, link

BUILTINS: dict[str, Any] = {**vars(builtins), **typenames.GLOBALS}
# The interpreter itself reads these from the dict of built-ins, whatever its class.
_DIRECT = {name: BUILTINS[name] for name in ("__import__", "getattr", "iter", "reversed")}

_NOTHING: Any = object()

_operations: dict[int, "Operation"] = {}
_preludes: dict[str, "Prelude"] = {}


class Namespace(dict[str, Any]):
    """Globals that look further for what they do not hold."""

    def __init__(self, module: str, path: str) -> None:
        super().__init__(__name__=module, __file__=path, __builtins__=_Builtins(self))

    def find(self, name: str) -> Any:
        """Return a variable or a prelude's name, or _NOTHING."""
        raise NotImplementedError

    def assign(self, name: str, value: object) -> None:
        raise NotImplementedError

    def __missing__(self, name: str) -> Any:
        if name == GLOBALS:
            return _Globals(self)
        if (value := self.find(name)) is not _NOTHING:
            return value
        return BUILTINS[name] if name in BUILTINS else vars(builtins)[name]

    def get(self, name: str, default: Any = None, /) -> Any:
        value = self.find(name)
        return typenames.GLOBALS.get(name, default) if value is _NOTHING else value

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.get(name, _NOTHING) is not _NOTHING


class _Builtins(dict[str, Any]):
    """Leads back to the globals: a class body reads those as a plain dict, and then looks here."""

    def __init__(self, namespace: Namespace) -> None:
        super().__init__(_DIRECT)
        self._namespace = weakref.ref(namespace)

    def __missing__(self, name: str) -> Any:
        namespace = self._namespace()
        return BUILTINS[name] if namespace is None else namespace[name]


class _Globals:
    """What the code that the compiler rewrote calls on."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace

    def __getitem__(self, name: str) -> Any:
        try:
            return self._namespace[name]
        except KeyError as error:
            if error.args != (name,):
                raise
            raise NameError(f"name {name!r} is not defined", name=name) from None

    def __setitem__(self, name: str, value: object) -> None:
        self._namespace.assign(name, value)

    def __delitem__(self, name: str) -> None:
        self[name]
        self._namespace.pop(name, None)

    def prefetch(self, *names: str) -> None:
        assert isinstance(self._namespace, Fragment)
        self._namespace.fetch(names)

    def import_all(self, module: str) -> None:
        exec(f"from {module} import *", self._namespace)


class Fragment(Namespace):
    """The globals of one execution of a fragment, and of the functions that it leaves behind."""

    def __init__(self, prelude: "Prelude", scope: wire.Loan | None, source: Source | None) -> None:
        super().__init__(prelude["__name__"], prelude["__file__"])
        self[SOURCE] = source
        self.prelude = prelude
        self._scope = scope
        self._fetched: dict[str, object] = {}  # variables and built-ins, as they were read
        self._private = set(dict.keys(self))  # names whose writes go no further
        self._unknown: set[str] = set()  # names that are not variables

    def __missing__(self, name: str) -> Any:
        if name in BUILTINS and self.find(name) is _NOTHING:
            self[name] = self._fetched[name] = BUILTINS[name]
            return self[name]
        return super().__missing__(name)

    def copy(self) -> dict[str, Any]:
        """Return all that the fragment can name, built-ins aside. This waits for every variable."""
        self.fetch(ask("names", self._scope) if self._scope else ())
        held = dict.items(self.prelude), dict.items(self)
        return {name: value for items in held for name, value in items if name != SOURCE}

    def __iter__(self) -> Iterator[str]:
        return iter(self.copy())

    def keys(self) -> Any:
        return self.copy().keys()

    def values(self) -> Any:
        return self.copy().values()

    def items(self) -> Any:
        return self.copy().items()

    def find(self, name: str) -> Any:
        if (value := self.variable(name)) is not _NOTHING:
            return value
        if (value := dict.get(self, name, _NOTHING)) is not self._fetched.get(name, _NOTHING):
            return value
        return dict.get(self.prelude, name, _NOTHING)

    def variable(self, name: str) -> Any:
        """Return a Kedi variable as it now stands, or _NOTHING."""
        if name not in self._unknown and not dict.__contains__(self, name):
            self.fetch((name,))
        return _NOTHING if name in self._unknown else dict.get(self, name, _NOTHING)

    def fetch(self, names: Iterable[str]) -> None:
        """Wait for all these variables and then read them together, unless all are at hand."""
        wanted = [n for n in names if n not in self._unknown and not self._written(n)]
        if all(dict.__contains__(self, name) for name in wanted):
            return
        self._touch()
        asked = [name for name in wanted if not (name.startswith("__") and name.endswith("__"))]
        try:
            found = wire.pairs(ask("lookup", self._scope, *asked)) if asked and self._scope else {}
        except BetweenOperationsError:
            return
        self._take(wanted, found)

    def _take(self, names: Iterable[str], found: dict[str, object]) -> None:
        for name in names:
            if name not in found:
                self._unknown.add(name)
        self._fetched.update(found)
        self.update(found)

    def _written(self, name: str) -> bool:
        value = dict.get(self, name, _NOTHING)
        return value is not _NOTHING and value is not self._fetched.get(name, _NOTHING)

    def variables_among(self, names: Iterable[str]) -> list[str]:
        """Return which of names are variables, without waiting for any."""
        return ask("visible", self._scope, *sorted(names)) if self._scope else []

    def assign(self, name: str, value: object) -> None:
        self._touch()
        self[name] = value

    def _touch(self) -> None:
        if operation := _operations.get(link.turn):
            operation.touched[id(self)] = self

    def run(self, source: Source, variables: list[str], found: dict[str, object]) -> list[object]:
        """Return the result, and then the names and values that are left for Go to store.

        Go has said which of the bound names are variables, and has looked up the first reads.
        """
        self._touch()
        self._take(source.first_reads, found)
        shared: frozenset[str] = frozenset()
        if source.form >= STATEMENT and source.bound:
            outer = [n for n in source.bound if n in BUILTINS or dict.__contains__(self.prelude, n)]
            shared = source.shared(variables, outer)
            self._private.update(shared.difference(variables))
            self._unknown.update(shared.difference(variables))
        result = FunctionType(source.code(shared), self)()
        if source.makes_closures:
            return [result]  # They need to know which of the writes Go passes over.
        writes = self._writes()
        self.forget()
        _operations[link.turn].touched.pop(id(self), None)
        return [result, *itertools.chain(*writes.items())]

    def _writes(self) -> dict[str, object]:
        if "args" in self._fetched and not dict.__contains__(self, "args"):
            raise NameError("args cannot be deleted")
        private, fetched = self._private, self._fetched.get
        return {
            n: v for n, v in dict.items(self) if n not in private and v is not fetched(n, _NOTHING)
        }

    def flush(self) -> None:
        """Store what has been written."""
        if writes := self._writes():
            flat = itertools.chain(*writes.items())
            stored = ask("store", self._scope, *flat) if self._scope else ()
            self._private.update(writes.keys() - stored)

    def forget(self) -> None:
        """Drop all that Go may have changed."""
        for name, value in list(dict.items(self)):
            if name not in self._private or value is self._fetched.get(name, _NOTHING):
                del self[name]
        self._fetched.clear()
        self._unknown &= self._private


class Prelude(Namespace):
    """The globals of a file's prelude. Beyond them lie the variables of the fragment that calls."""

    def __init__(self, file: str, path: str) -> None:
        name = "kedi_" + re.sub(r"\W", "_", file.removesuffix(".kedi"))
        while name in sys.modules:
            name += "_"
        super().__init__(name, path)
        # A tool or a hook has no calling fragment, and sees the scope in which the prelude ran.
        self._home = Fragment(self, None, None)
        # dataclasses, typing and Pydantic find the globals of a class through its module.
        module: Any = _Module()
        module.__dict__ = self
        sys.modules[name] = module

    def _caller(self) -> Fragment:
        operation = _operations.get(link.turn)
        fragment = operation.fragment if operation else None
        return fragment if fragment is not None and fragment.prelude is self else self._home

    def find(self, name: str) -> Any:
        value = dict.get(self, name, _NOTHING)
        return self._caller().variable(name) if value is _NOTHING else value

    def assign(self, name: str, value: object) -> None:
        if not dict.__contains__(self, name) and self._caller().variables_among([name]):
            self._caller().assign(name, value)
        else:
            self[name] = value

    def run(self, source: Source, scope: wire.Loan | None) -> None:
        self[SOURCE] = source
        self._home = Fragment(self, scope, source)
        exec(source.code(), self)


class _Module:
    """Stands in sys.modules for a prelude, as a real module cannot be given its dict."""


def evaluate(
    source: Source, scope: wire.Loan | None, variables: list[str], found: list[Any]
) -> list[object]:
    if source.file not in _preludes:
        _preludes[source.file] = Prelude(source.file, source.path)
    prelude = _preludes[source.file]
    if source.form == PRELUDE:
        prelude.run(source, scope)
        return [None]
    fragment = _operations[link.turn].fragment = Fragment(prelude, scope, source)
    return fragment.run(source, variables, wire.pairs(found))


def prelude_name(file: str, name: str) -> list[object]:
    prelude: dict[str, object] = _preludes.get(file, {})
    return [prelude[name]] if not name.startswith("__") and dict.__contains__(prelude, name) else []


class Operation:
    """Surrounds an operation, whose writes are stored only if it succeeds."""

    fragment: Fragment | None = None

    def __enter__(self) -> None:
        self.touched: dict[int, Fragment] = {}  # by id()
        self._turn = link.turn
        _operations[self._turn] = self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if failure is None:
                for fragment in list(self.touched.values()):
                    fragment.flush()
        finally:
            del _operations[self._turn]
            for fragment in self.touched.values():
                fragment.forget()


def call(*args: object) -> object:
    """Call a function of Go's, which sees the caller's writes as the caller then sees its."""
    if link.in_thread():
        raise RuntimeError("a procedure cannot be called from a thread that the program started")
    touched = _operations[link.turn].touched if link.turn in _operations else {}
    for fragment in list(touched.values()):
        fragment.flush()
    for fragment in touched.values():
        fragment.forget()
    return ask("call", *args)[0]
