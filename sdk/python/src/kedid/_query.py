"""A query: Kedi source behind a Python signature."""

import dataclasses
import functools
import inspect
import re
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, overload

import grpc
from pydantic import TypeAdapter, ValidationError

from kedid import _errors, _options, _values, api
from kedid._connection import qualify
from kedid._options import Layer
from kedid._program import Program
from kedid._shared import _fields, _types
from kedid._signature import Signature, complaint
from kedid._tools import policy

_T = TypeVar("_T")

_injected: defaultdict[str, dict[str, type]] = defaultdict(dict)  # By module, and then by name.


@overload
def record(cls: type[_T], /) -> type[_T]: ...
@overload
def record(*, inject: bool = True) -> Callable[[type[_T]], type[_T]]: ...
def record(cls: Any = dataclasses.MISSING, /, *, inject: bool = True) -> object:
    """Make a class a type that the queries of its module know by name, unless inject is false.

    A bare class becomes a dataclass. A dataclass or a Pydantic model stays as it is.
    """
    if cls is dataclasses.MISSING:
        return functools.partial(record, inject=_fields.instance("inject", inject, bool))
    cls = _types.record(cls)
    if inject:
        _injected[cls.__module__][cls.__name__] = cls
    return cls


@dataclasses.dataclass(frozen=True)
class Source:
    """What a query runs: statements, one of some files, or a stored program's query."""

    statements: str | None = None
    file: str | None = None
    files: Mapping[str, bytes] = dataclasses.field(default_factory=dict)
    stored: str | None = None

    @functools.cached_property
    def words(self) -> frozenset[str]:
        modules = (data for path, data in self.files.items() if path.endswith((".kedi", ".py")))
        texts = (self.statements or "", *(data.decode(errors="replace") for data in modules))
        return frozenset(word for text in texts for word in re.findall(r"\w+", text))


def from_docstring(function: Callable[..., Any]) -> Source:
    marker, _, statements = inspect.cleandoc(function.__doc__ or "").partition("\n")
    if marker.strip() != "kedi" or not statements.strip():
        raise ValueError(
            f'the docstring of {function.__name__} must be the line "kedi", and then its source'
        )
    return Source(statements)


def from_file(entry: Path, patterns: Sequence[str]) -> Source:
    """Read a file, those in its folder that the patterns match, and the modules they import."""
    folder, files, unread = entry.parent, {}, [entry]
    for pattern in patterns:
        matches = sorted(path for path in folder.glob(pattern) if path.is_file())
        if not matches:
            raise FileNotFoundError(f"no file in {folder} matches {pattern}")
        unread += matches
    while unread:
        path = unread.pop()
        if (name := path.relative_to(folder).as_posix()) in files:
            continue
        files[name] = path.read_bytes()
        text = files[name].decode("utf-8-sig", "replace") if path.suffix == ".kedi" else ""
        for module in re.findall(r"(?m)^[ \t]*>[ \t]*import[ \t]*:[ \t]*(\w+(?:/\w+)*)", text):
            # Any other is built in, or is for the daemon to report.
            unread += filter(Path.is_file, [path.parent / f"{module}.kedi"])
    return Source(file=entry.name, files=files)


class Query:
    def __init__(
        self, function: Callable[..., Any], source: Callable[[], Source], options: Layer
    ) -> None:
        self.name, self.options = function.__name__, options
        self._function, self._source = function, source
        # A name keeps the class that it had here, though the module defines it again.
        self._known = dict(_injected[function.__module__])

    @functools.cached_property
    def signature(self) -> Signature:
        """Is read at the first call, when the names in quoted annotations exist."""
        try:
            return Signature(self._function)
        except (TypeError, NameError) as error:
            raise TypeError(f"query {self.name}: {error}") from None

    def define(self, program: Program, options: Layer) -> Source:
        source = self._source()
        # A type that source never names is left behind, and so need not be able to travel.
        injected = _injected[self._function.__module__] | self._known
        env = {name: injected[name] for name in sorted(injected.keys() & source.words)}
        env |= options.get("env", {})
        message = api.Query(
            name=self.name,
            source=source.statements,
            file=source.file,
            env={name: program.binding(name, value) for name, value in env.items()},
            options=program.options(self.name, options),
        )
        signature = self.signature
        try:
            message.parameters.extend(program.types.parameters(signature.parameters))
            message.returns = program.types.annotation(signature.result)
        except TypeError as error:
            raise TypeError(f"query {self.name}: {error}") from None
        program.add_query(message, source.files)
        return source

    def start(
        self, options: Layer, /, *args: object, **kwargs: object
    ) -> tuple[api.Start, Program]:
        program = Program()
        source = self.define(program, options)
        durable = not options.get("ephemeral")
        if options.get("detach") and not durable:
            raise ValueError("an ephemeral run cannot be detached from")
        start = api.Start(
            query=self.name,
            arguments=self._arguments(self.signature.name(*args, **kwargs)),
            ceiling=_ceiling(options["ceiling"]) if "ceiling" in options else None,
            timeout=options.get("timeout"),
            approval_timeout=options.get("approval_timeout"),
            subject=options.get("subject"),
            labels=options.get("labels"),
            text_deltas=options.get("text_deltas", False),
            quiet="on_event" not in options,
            conversation=qualify("conversations", options.get("conversation")),
            request_id=options.get("request_id", _request_id() if durable else ""),
            ephemeral=not durable,
        )
        if source.stored:
            start.stored_program = qualify("programs", source.stored)
            start.model, start.approval = options.get("model", ""), policy(options.get("approval"))
        else:
            start.program.CopyFrom(program.message())
        if "approver" in options and "approval" not in options:
            start.approval = api.POLICY_ASK
        return start, program

    def _arguments(self, named: Mapping[str, object]) -> str:
        adapter = self.signature.parameters
        try:
            valid = adapter.validate_python(named, by_alias=False, by_name=True)
        except ValidationError as error:
            message = f"the arguments of {self.name} are not valid: {complaint(error)}"
            code = grpc.StatusCode.INVALID_ARGUMENT
            raise _errors.local(code, message, "INVALID_ARGUMENTS") from error
        plain = _values.dump(valid, adapter)
        # A parameter such as `note: str = None` has a default that the daemon would refuse.
        given = (name for name in plain if name in named or plain[name] is not None)
        pairs = (
            f'"{name}":{_values.encode(f"the argument {name}", plain[name])}' for name in given
        )
        return "{" + ",".join(pairs) + "}"


def _request_id() -> str:
    """The daemon keeps these in an index, to whose end it is cheapest to add."""
    return f"{time.time_ns():x}-{uuid.uuid4().hex}"


def _ceiling(given: _options.Ceiling) -> api.Ceiling:
    return api.Ceiling(
        mutating=f"POLICY_{given.mutating.upper()}",
        sensitive=f"POLICY_{given.sensitive.upper()}",
        tools={name: f"POLICY_{verdict.upper()}" for name, verdict in given.tools.items()},  # type: ignore[misc]
    )


def result(run: str, value: str, adapter: TypeAdapter[Any]) -> Any:
    """Return a run's value as the caller's own objects."""
    try:
        return _values.decode(value, adapter)
    except ValidationError as cause:
        message = f"the run succeeded, but its result is not valid: {complaint(cause)}"
        error = _errors.local(grpc.StatusCode.ABORTED, message, "INVALID_VALUE")
        error.run = run
        raise error from cause


def of(function: object) -> Query:
    query = getattr(function, "__kedid_query__", None)
    if not isinstance(query, Query):
        raise TypeError(f"{function!r} was not made by kedid.query or kedid.bind")
    return query
