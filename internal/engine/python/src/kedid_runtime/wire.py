"""Values as frames carry them: scalars themselves, and all else as a handle."""

import base64
import itertools
import sys
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from typing import Any
from uuid import UUID

from pydantic_core import TzInfo

from kedid_runtime.link import Message, link

# Go reads numbers up to these sizes. Larger ones stay here.
_MAX_INT_BITS = 14_000
_MAX_DECIMAL_LENGTH = 4000
_MAX_EXPONENT = 90_000

Decoder = Callable[[Message], Any]

_objects: dict[int, object] = {}
_handles: dict[int, int] = {}  # by id()
_handle_ids = itertools.count(1)
_origins: dict[int, tuple[object, Message]] = {}  # by id()


class Loan:
    """Something of Go's, which Go keeps for as long as this lives."""

    def __init__(self, number: int) -> None:
        self.number = number

    def __del__(self) -> None:
        link.released.append(self.number)


def stands_for(obj: object, original: Message) -> None:
    """Make obj cross back as the Go value that it was made from."""
    _origins.setdefault(id(obj), (obj, original))


def origin(obj: object) -> str | None:
    """Return the kind of Go value that obj stands for."""
    known = _origins.get(id(obj))
    return known[1]["k"] if known else None


def drop(handles: Iterable[int]) -> None:
    for handle in handles:
        del _handles[id(_objects[handle])]
        del _objects[handle]


def drop_all() -> None:
    drop(list(_objects))


def encode(obj: object) -> Message:
    if (scalar := _ENCODERS.get(type(obj))) and (encoded := scalar(obj)):
        return encoded
    if known := _origins.get(id(obj)):
        return known[1]
    handle, weight = _handles.get(id(obj)), 0
    if handle is None:
        handle, weight = next(_handle_ids), _weigh(obj, 4)
        _handles[id(obj)], _objects[handle] = handle, obj
    return {"k": "handle", "id": handle, "s": type(obj).__name__, "n": [weight]}


def _weigh(obj: object, depth: int) -> int:
    """Guess at the bytes that obj keeps alive, from the first item of each container."""
    if type(obj) in (list, tuple, set, frozenset, dict):
        items: Any = obj.values() if isinstance(obj, dict) else obj
        first = next(iter(items), None)
        return sys.getsizeof(obj) + (len(items) * _weigh(first, depth - 1) if depth else 0)
    if type(obj) in (str, bytes, bytearray, int, float):
        return sys.getsizeof(obj)
    fields = obj.__dict__ if depth and type(obj).__dictoffset__ else None
    values = itertools.islice(fields.values(), 16) if type(fields) is dict else ()
    return 64 + sum(_weigh(value, min(depth - 1, 1)) for value in values)


def _encode_str(text: str) -> Message | None:
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return None
    return {"k": "str", "s": text}


def _encode_decimal(number: Decimal) -> Message | None:
    text = str(number)
    if not number.is_finite() or len(text) > _MAX_DECIMAL_LENGTH:
        return None
    return {"k": "Decimal", "s": text} if abs(number.adjusted()) <= _MAX_EXPONENT else None


def _encode_clock(moment: time | datetime) -> Message | None:
    """Decline a moment whose zone is more than an offset, as that would be lost."""
    parts = [moment.year, moment.month, moment.day] if isinstance(moment, datetime) else []
    parts += [moment.hour, moment.minute, moment.second, moment.microsecond]
    if (zone := moment.tzinfo) is not None:
        offset = zone.utcoffset(None) if type(zone) in (timezone, TzInfo) else None
        if offset is None or offset % timedelta(minutes=1):
            return None
        if type(zone) is timezone and zone.tzname(None) != timezone(offset).tzname(None):
            return None
        parts.append(offset // timedelta(seconds=1))
    return None if moment.fold else {"k": type(moment).__name__, "n": parts}


_ENCODERS: dict[type, Callable[[Any], Message | None]] = {
    type(None): lambda _: {"k": "None"},
    bool: lambda v: {"k": "bool", "n": [int(v)]},
    int: lambda v: {"k": "int", "s": f"{v:x}"} if v.bit_length() <= _MAX_INT_BITS else None,
    float: lambda v: {"k": "float", "s": repr(v)},
    str: _encode_str,
    bytes: lambda v: {"k": "bytes", "s": base64.b64encode(v).decode()},
    Decimal: _encode_decimal,
    UUID: lambda v: {"k": "UUID", "s": str(v)},
    date: lambda v: {"k": "date", "n": [v.year, v.month, v.day]},
    time: _encode_clock,
    datetime: _encode_clock,
    timedelta: lambda v: {"k": "timedelta", "n": [v.days * 86400 + v.seconds, v.microseconds]},
    Loan: lambda v: {"k": "loan", "id": v.number},
}


def decode(value: Message) -> Any:
    return decoders[value["k"]](value)


def items(value: Message) -> list[Any]:
    return [decode(item) for item in value.get("items", ())]


def pairs(flat: list[Any]) -> dict[Any, Any]:
    return dict(zip(flat[::2], flat[1::2], strict=True))


def _zone(offset: list[int]) -> tzinfo | None:
    return timezone(timedelta(seconds=offset[0])) if offset else None


def _decode_time(parts: list[int]) -> time:
    hour, minute, second, microsecond, *offset = parts
    return time(hour, minute, second, microsecond, _zone(offset))


# The modules that know Go's other values add theirs.
decoders: dict[str, Decoder] = {
    "None": lambda _: None,
    "bool": lambda v: bool(v["n"][0]),
    "int": lambda v: int(v["s"], 16),
    "float": lambda v: float(v["s"]),
    "str": lambda v: v.get("s", ""),
    "bytes": lambda v: base64.b64decode(v.get("s", "")),
    "Decimal": lambda v: Decimal(v["s"]),
    "UUID": lambda v: UUID(v["s"]),
    "date": lambda v: date(*v["n"]),
    "time": lambda v: _decode_time(v["n"]),
    "datetime": lambda v: datetime.combine(date(*v["n"][:3]), _decode_time(v["n"][3:])),
    "timedelta": lambda v: timedelta(0, *v["n"]),
    "handle": lambda v: _objects[v["id"]],
    "loan": lambda v: Loan(v["id"]),
    "list": items,
    "set": lambda v: set(items(v)),
    "frozenset": lambda v: frozenset(items(v)),
    "dict": lambda v: pairs(items(v)),
}


def decoder(*kinds: str) -> Callable[[Decoder], Decoder]:
    def register(function: Decoder) -> Decoder:
        decoders.update(dict.fromkeys(kinds, function))
        return function

    return register


@decoder("object")
def _object(definition: Message) -> None:
    """Take over an object whose handle Go has chosen."""
    handle, (obj,) = definition["id"], items(definition)
    _handles[id(obj)], _objects[handle] = handle, obj


def accept(message: Message) -> list[Any]:
    """Take in a message from Go, and return its arguments."""
    for definition in message.get("definitions", ()):
        decode(definition)
    args = [decode(arg) for arg in message.get("args", ())]
    drop(message.get("drop", ()))
    return args
