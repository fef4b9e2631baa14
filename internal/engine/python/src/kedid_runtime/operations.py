"""What Go may ask of a worker."""

import copy
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any

from kedid_runtime import (
    adapters,
    attaching,
    calls,
    checking,
    facts,
    failures,
    history,
    lowering,
    modules,
    namespaces,
    records,
    replayable,
    typenames,
    wire,
    writing,
)
from kedid_runtime.compiler import EXPRESSION, PRELUDE, Source
from kedid_runtime.link import Message
from kedid_runtime.parameters import Parameters


def _start(root: str, max_value: int, seed: int) -> None:
    sys.path.insert(0, root)
    writing.Limit.size = max_value
    replayable.start(seed)


def compiled(*fragment: Any) -> list[object]:
    """Return a fragment's Source, how many names it binds, those, and its first reads."""
    source = Source(*fragment)
    if os.path.isabs(folder := os.path.dirname(source.path)) and folder not in sys.path:
        sys.path.insert(0, folder)
    source.code()
    if source.form == PRELUDE:
        return [source, 0]
    bound = sorted(source.bound) if source.form != EXPRESSION else []
    return [source, len(bound), *bound, *source.first_reads]


def _next(iterator: Iterator[object]) -> list[object]:
    try:
        return [next(iterator)]
    except StopIteration:
        return []


def _close(iterator: object) -> None:
    if callable(close := getattr(iterator, "close", None)):
        close()


def _field(record: object, name: str) -> object:
    """A capture may have the name of any attribute, even __class__."""
    return vars(record)[name] if isinstance(record, records.Record) else getattr(record, name)


def _type_name(annotation: Any) -> str | None:
    """Return the name of a type, having refused any constraint that does not fit."""
    if not adapters.is_type(annotation):
        return None
    if not isinstance(annotation, type):
        adapters.adapter(annotation)
    return adapters.name(annotation)


def _str(value: object) -> str:
    return str.encode(str(value), errors="backslashreplace").decode()


_ONE_RESULT: dict[str, Callable[..., object]] = {
    "analyze": facts.analyze,
    "call": lambda fn, *args: fn(*args),
    "iterate": iter,
    "close": _close,
    "field": _field,
    "adopt": lambda value: value,
    "copy": copy.deepcopy,
    "type": _type_name,
    "foreign": typenames.foreign,
    "annotate": lambda annotation, metadata: Annotated[annotation, metadata],
    "check": checking.check,
    "decode": adapters.decode,
    "schema": adapters.schema,
    "text": writing.text,
    "str": _str,
    "json": writing.to_json,
    "media piece": attaching.piece,
    "exception": lowering.exception,
    "validate": Parameters.canonical,
    "classify": calls.classify,
    "run tool": calls.run_tool,
    "returned": calls.returned,
    "run hook": calls.run_hook,
    "run handler": calls.run_handler,
    "processor": history.checked,
    "run processor": history.run_processor,
    "run condition": history.run_condition,
}
_MANY_RESULTS: dict[str, Callable[..., Iterable[object]]] = {
    "compile": compiled,
    "eval": namespaces.evaluate,
    "prelude": namespaces.prelude_name,
    "next": _next,
    "usable": lowering.usable,
    "tool": lowering.tool,
    "capability": lowering.capability,
    "policy": lowering.policy,
    "hooks": lowering.hooks,
    "module": modules.exports,
    "part": attaching.part,
}


def perform(message: Message) -> Message:
    """Carry out an operation, and return the frame that ends it."""
    op = message["op"]
    if "greeting" in message:
        _start(**message["greeting"])
    try:
        with namespaces.Operation():
            args = wire.accept(message)
            many = _MANY_RESULTS.get(op)
            results = list(many(*args)) if many else [_ONE_RESULT[op](*args)]
        return {"args": [wire.encode(result) for result in results]}
    except BaseException as error:
        return {"error": failures.describe(error)}
