"""The text and JSON forms of values. They match those of Go's package value, to the byte."""

import enum
import json
import math
import re
from collections.abc import Iterable, Mapping
from datetime import date, time
from decimal import Decimal
from types import MappingProxyType
from typing import Any, NoReturn
from uuid import UUID

from pydantic_core import PydanticSerializationError, to_jsonable_python

from kedid_runtime import records
from kedid_runtime.failures import RefusalError

_MAX_TEXT_DEPTH = 64
_MAX_DEPTH = 1000
_MAX_PATH = 16

_quote = json.JSONEncoder(ensure_ascii=False).encode


class Limit:
    """The size of the largest value, which Go sets when the run starts."""

    size = 1 << 62


def text(value: object) -> str:
    """Return the form in which value is inserted into text."""
    writer = Writer(text=True)
    value = _unwrapped(value)
    if value is None:
        writer.refuse("None")
    if isinstance(value, str | Decimal | date | time | UUID):
        writer.write(writer.scalar(value))
    else:
        writer.value(value)
    return writer.result()


def to_json(value: object) -> str:
    writer = Writer(text=False)
    writer.value(value)
    return writer.result()


def _unwrapped(value: object) -> object:
    while isinstance(value, enum.Enum):
        value = value._value_
    return value


def _float(number: float) -> str:
    written = float.__repr__(number)
    if written.endswith("e-05"):
        return format(Decimal(written), "f")
    return written.replace("e-0", "e-")


class Writer:
    def __init__(self, *, text: bool) -> None:
        self._text = text
        self._parts: list[str] = []
        self._room = Limit.size
        self._path: list[int | str] = []
        self._open: set[int] = set()

    def write(self, part: str) -> None:
        self._room -= len(part)
        if self._room < 0:
            raise RefusalError("size")
        self._parts.append(part)

    def result(self) -> str:
        written = "".join(self._parts)
        try:
            written.encode()
        except UnicodeEncodeError:
            self.refuse("text that is not UTF-8")
        return written

    def refuse(self, what: str) -> NoReturn:
        steps = [
            f".{step}" if re.fullmatch(r"[A-Za-z_]\w{0,63}", str(step)) else f"[{step!r:.66}]"
            for step in self._path[:_MAX_PATH]
        ]
        at = " at " + "".join(steps).removeprefix(".") if steps else ""
        raise RefusalError("invalid", f"{what}{at} has no {'text' if self._text else 'JSON'} form")

    def scalar(self, value: object) -> str:
        """Return the text of a scalar, without quotes, running none of the program's methods."""
        match value:
            case str():
                return str.__str__(value)
            case bool():
                return "true" if value else "false"
            case int():
                try:
                    return int.__repr__(value)
                except ValueError:
                    self.refuse("an int of so many digits")
            case float():
                if not math.isfinite(value):
                    self.refuse("a float that is not finite")
                return _float(value)
            case Decimal():
                if not Decimal.is_finite(value):
                    self.refuse("a Decimal that is not finite")
                return Decimal.__str__(value)
            case UUID():
                return UUID.__str__(value)
        return str(self._pydantic_form(value))

    def value(self, value: Any) -> None:
        value = _unwrapped(value)
        kind = type(value)
        if value is None:
            self.write("null")
        elif isinstance(value, int | float):
            self.write(self.scalar(value))
        elif isinstance(value, str | Decimal | date | time | UUID):
            self.write(_quote(self.scalar(value)))
        elif kind is list or kind is tuple:
            self._container(value, "[", enumerate(value), "]")
        elif kind is dict:
            self._container(value, "{", self._entries(value), "}")
        elif self._text:
            self.refuse(f"a value of type {kind.__name__}")
        elif isinstance(value, list | tuple | set | frozenset):
            self._container(value, "[", enumerate(value), "]")
        elif isinstance(value, dict | MappingProxyType):
            self._container(value, "{", self._entries(value), "}")
        elif kind in records.layouts:
            self._container(value, "{", records.written_fields(value).items(), "}")
        else:
            self.value(self._pydantic_form(value))

    def _pydantic_form(self, value: object) -> object:
        try:
            return to_jsonable_python(value)
        except (PydanticSerializationError, ValueError):
            self.refuse(f"a value of type {type(value).__name__}")

    def _entries(self, value: Mapping[object, object]) -> Iterable[tuple[str, object]]:
        entries = {}
        for key, item in value.items():
            if self._text and not isinstance(key, str):
                self.refuse("a dict with keys other than str")
            name = "None" if key is None else self.scalar(_unwrapped(key))
            if name in entries:
                self.refuse("a dict with two keys that are written alike")
            entries[name] = item
        return entries.items()

    def _container(
        self, value: object, start: str, entries: Iterable[tuple[int | str, object]], end: str
    ) -> None:
        if id(value) in self._open:
            self.refuse("a container that holds itself")
        if self._text and len(self._path) >= _MAX_TEXT_DEPTH:
            self.refuse(f"a container inside {_MAX_TEXT_DEPTH} others")
        if len(self._path) >= _MAX_DEPTH:
            raise RefusalError("depth")
        self._open.add(id(value))
        self.write(start)
        separator = ""
        for step, item in entries:
            self.write(f"{separator}{_quote(step)}:" if isinstance(step, str) else separator)
            self._path.append(step)
            self.value(item)
            self._path.pop()
            separator = ","
        self.write(end)
        self._open.remove(id(value))
