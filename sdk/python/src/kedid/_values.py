"""Values as JSON text, which keeps integers of any size."""

import dataclasses
import datetime
import enum
import functools
import ipaddress
import json
import math
import re
from collections import deque
from collections.abc import Mapping, Set
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePath
from typing import Any
from uuid import UUID

from pydantic import AnyUrl, BaseModel, RootModel, TypeAdapter
from pydantic_core import to_jsonable_python

MAX_MESSAGE_BYTES = 16 << 20  # The daemon's limit too.
_ENVELOPE_BYTES = 1 << 10
_PROSE_BYTES = 16 << 10

# Pydantic would also drain an iterator or a file, and send a secret as asterisks.
_TEXTUAL = (
    *(bytes, Decimal, Fraction, UUID, AnyUrl, re.Pattern),
    *(datetime.date, datetime.time, datetime.timedelta),
    *(ipaddress.IPv4Address, ipaddress.IPv6Address, ipaddress.IPv4Network, ipaddress.IPv6Network),
)


def encode(what: str, value: object, adapter: TypeAdapter[Any] | None = None) -> str:
    """Return a value's JSON, or raise a TypeError that says what cannot travel, and why."""
    try:
        plain = _plain(dump(value, adapter) if adapter else value)
        return sendable(json.dumps(plain, ensure_ascii=False, separators=(",", ":")))
    except RecursionError:
        raise TypeError(f"{what} cannot travel: it holds itself, or nests too deeply") from None
    except (TypeError, ValueError) as error:
        raise TypeError(f"{what} cannot travel: {error}") from None


def dump(value: object, adapter: TypeAdapter[Any]) -> Any:
    # Whether the value fits its type is for the daemon to say.
    return adapter.dump_python(value, by_alias=False, round_trip=True, warnings=False)


def _plain(value: object) -> object:
    match value:
        case enum.Enum():
            return _plain(value.value)
        case float() if not math.isfinite(value):
            raise ValueError(f"{value} has no JSON form")
        case None | str() | int() | float():
            return value
        case Mapping():
            return {_plain(key): _plain(item) for key, item in value.items()}
        case list() | tuple() | deque():
            return [_plain(item) for item in value]
        case Set():
            return sorted(map(_plain, value), key=json.dumps)
        case PurePath():
            return str(value)
        case _ if isinstance(value, _TEXTUAL):
            return to_jsonable_python(value)
        case _ if _is_record(value):
            return _plain(dump(value, _adapter(type(value))))
    raise TypeError(f"an object of type {type(value).__name__} has no JSON form")


def _is_record(value: object) -> bool:
    return isinstance(value, BaseModel) or dataclasses.is_dataclass(type(value))


_adapter: Any = functools.lru_cache(maxsize=1024)(TypeAdapter)


def decode(text: str, adapter: TypeAdapter[Any]) -> Any:
    """Make the caller's own objects, which runs their validators."""
    return adapter.validate_json(text, by_alias=False, by_name=True)


def unchanged(value: Any, source: Any) -> bool:
    """Tell whether a decoded value still says what its source, a plain JSON value, does.

    It looks at the objects themselves, since a serializer could hide what a validator did.
    """
    if isinstance(value, RootModel):
        return unchanged(value.root, source)
    if isinstance(value, enum.Enum):
        return unchanged(value.value, source)
    if isinstance(source, dict):
        if _is_record(value):
            return all(
                hasattr(value, k) and unchanged(getattr(value, k), source[k]) for k in source
            )
        if not isinstance(value, Mapping):
            return False
        if all(key in value for key in source):
            return len(value) == len(source) and all(unchanged(value[k], source[k]) for k in source)
        return len(value) == len(source) and all(
            _reads_as(key, text) and unchanged(value[key], source[text])
            for key, text in zip(value, source, strict=True)
        )
    if isinstance(source, list):
        if isinstance(value, Set):
            unmatched = [item for item in source if not isinstance(item, str) or item not in value]
            return len(value) == len(source) and all(
                any(unchanged(item, each) for item in value) for each in unmatched
            )
        listed = isinstance(value, list | tuple | deque)
        return listed and len(value) == len(source) and all(map(unchanged, value, source))
    if isinstance(value, float) and not isinstance(source, bool):
        return isinstance(source, int | float) and value == float(source)
    if value is None or isinstance(value, str | int | float):
        return isinstance(value, bool) == isinstance(source, bool) and value == source
    return _reads_as(value, source)


def _reads_as(value: object, source: object) -> bool:
    try:
        return bool(_adapter(type(value)).validate_python(source) == value)
    except (TypeError, ValueError):
        return str(value) == source


def sendable(text: str) -> str:
    """Keep from a stream what would break it: too much text, or a lone surrogate."""
    size = len(text.encode())
    if size > MAX_MESSAGE_BYTES - _ENVELOPE_BYTES:
        raise ValueError(f"{size} bytes do not fit in a message of {MAX_MESSAGE_BYTES >> 20} MiB")
    return text


def prose(text: str | None) -> str:
    """Make a reason or an error's message fit any field that takes one."""
    return (text or "").encode(errors="replace")[:_PROSE_BYTES].decode(errors="ignore")
