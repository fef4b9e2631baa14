"""The types that Kedi has built in, as Python knows them."""

import collections.abc
import dataclasses
import datetime
import typing
from decimal import Decimal
from typing import Annotated, Any
from uuid import UUID

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

import kedi
from kedid_runtime import wire
from kedid_runtime.failures import ask


@dataclasses.dataclass(frozen=True)
class Format:
    """Marks a str that has a format. Go judges it, so that both back ends accept the same."""

    name: str
    format: str

    def __get_pydantic_core_schema__(
        self, source: object, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self._validate, handler(source))

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> JsonSchemaValue:
        return {**handler(schema), "format": self.format}

    def _validate(self, text: str) -> object:
        valid, answer = ask("format", self.name, text)
        if not valid:
            raise PydanticCustomError("format", "{reason}", {"reason": answer})
        return answer


_FORMATS = {"Regex": "regex", "Email": "email", "HttpUrl": "uri", "FileUrl": "uri"}
_TEXTS = {name: Annotated[str, Format(name, form)] for name, form in _FORMATS.items()}
_TIMES = (datetime.date, datetime.time, datetime.datetime, datetime.timedelta)
_PLAIN = (bool, int, float, str, bytes, Decimal, UUID, list, set, frozenset, dict, *_TIMES)
_GENERIC = ("Any", "List", "Dict", "Set", "FrozenSet", "Union", "Optional", "Literal", "Annotated")

# The types that Go has too, by the names that frames use.
SHARED: dict[str, Any] = {"Any": Any, "None": type(None), **_TEXTS}
SHARED |= {cls.__name__: cls for cls in _PLAIN}

# The types that only Python has.
FOREIGN: dict[str, Any] = {
    "Callable": collections.abc.Callable,
    "Type": type,
    "ApprovalRequest": kedi.ApprovalRequest,
    "ApprovalDecision": kedi.ApprovalDecision,
}

# The names that need no import.
GLOBALS: dict[str, Any] = {name: getattr(typing, name) for name in (*_GENERIC, "Callable", "Type")}
GLOBALS |= {cls.__name__: cls for cls in (*_TIMES, kedi.ApprovalRequest, kedi.ApprovalDecision)}
GLOBALS |= _TEXTS

wire.decoders["builtin"] = lambda value: SHARED[value["s"]]
for _name, _type in SHARED.items():
    wire.stands_for(_type, {"k": "builtin", "s": _name})


def foreign(name: str, *args: object) -> object:
    if not args:
        return FOREIGN[name]
    if name == "Callable":
        return FOREIGN[name][list(args[:-1]), args[-1]]
    return FOREIGN[name][args]
