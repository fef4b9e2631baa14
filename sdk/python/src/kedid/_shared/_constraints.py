# Generated from internal/engine/python/src/kedi/_constraints.py by `make generate`. Do not edit.
"""Annotated metadata that narrows a type."""

import dataclasses
import datetime
import math
import re
from decimal import Decimal
from typing import Any, cast

from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, SchemaError, SchemaValidator, core_schema

from kedid._shared import _fields

_BOUNDS = ("ge", "gt", "le", "lt")
_NUMBERS = (*_BOUNDS, "multiple_of")
_LENGTHS = ("min_length", "max_length")
_DIGITS = ("max_digits", "decimal_places")

# The keywords that fit each kind of Pydantic core schema, which has keys of the same names.
_FITS: dict[str, tuple[str, ...]] = {
    "int": _NUMBERS,
    "float": (*_NUMBERS, "allow_inf_nan"),
    "decimal": (*_NUMBERS, "allow_inf_nan", *_DIGITS),
    "str": (*_LENGTHS, "pattern"),
    **dict.fromkeys(("date", "time", "datetime", "timedelta"), _BOUNDS),
    **dict.fromkeys(("bytes", "list", "set", "frozenset", "dict", "tuple"), _LENGTHS),
}
_TEMPORAL = (datetime.date, datetime.time, datetime.timedelta)
_WRAPPERS = ("nullable", "default", "function-after", "function-before", "function-wrap")
_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}

_Number = int | float | Decimal
_Bound = _Number | datetime.date | datetime.time | datetime.timedelta | str


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Constraints:
    """Limits on the values of an Annotated type. A keyword that does not fit it is an error."""

    ge: _Bound | None = None
    gt: _Bound | None = None
    le: _Bound | None = None
    lt: _Bound | None = None
    multiple_of: _Number | None = None
    min_length: int | None = None
    max_length: int | None = None
    pattern: str | re.Pattern[str] | None = None
    strict: bool | None = None
    allow_inf_nan: bool | None = None
    max_digits: int | None = None
    decimal_places: int | None = None

    def __post_init__(self) -> None:
        for name, value in self._given().items():
            if name in ("strict", "allow_inf_nan"):
                _fields.instance(name, value, bool)
            elif isinstance(value, bool):
                raise TypeError(f"{name} cannot be a bool")
            elif name in _LENGTHS + _DIGITS and _fields.instance(name, value, int) < 0:
                raise ValueError(f"{name} must not be negative")
        if self.multiple_of == 0:
            raise ValueError("multiple_of must not be 0")
        if self.pattern is not None:
            _fields.settle(self, pattern=_pattern(self.pattern))

    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def __repr__(self) -> str:
        return f"Constraints({', '.join(f'{k}={v!r}' for k, v in self._given().items())})"

    # typing caches Annotated by equality, so this must tell 1 from 1.0.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Constraints) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    def __get_pydantic_core_schema__(
        self, source: object, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        return cast("CoreSchema", self._narrow(dict(handler(source))))

    def _narrow(self, schema: dict[str, Any]) -> dict[str, Any]:
        kind = schema["type"]
        if kind in _WRAPPERS:
            return {**schema, "schema": self._narrow(schema["schema"])}
        if kind == "union" and self.strict is None:
            choices = [c[0] if isinstance(c, tuple) else c for c in schema["choices"]]
            return {**schema, "choices": [self._narrow(choice) for choice in choices]}
        narrowed = dict(schema)
        for name, value in self._given().items():
            if name == "strict" and kind != "union":
                # A record has no coercion of its own to turn off, and its fields keep theirs.
                if kind in _FITS or kind in ("bool", "uuid"):
                    narrowed[name] = value
            elif name not in _FITS.get(kind, ()):
                shown = "a record or an enum" if kind == "definition-ref" else kind
                raise TypeError(f"the constraint {name} does not fit {shown}")
            else:
                narrowed[name] = _bound(name, value, kind) if name in _NUMBERS else value
        if narrowed.get("allow_inf_nan") and any(name in narrowed for name in _DIGITS):
            raise ValueError("allow_inf_nan cannot be combined with max_digits or decimal_places")
        return narrowed


def _bound(name: str, value: Any, kind: str) -> object:
    """Return value as one of the type that it bounds."""
    misfit = TypeError(f"the constraint {name}={value!r} does not fit {kind}")
    number = kind in ("int", "float", "decimal")
    if not isinstance(value, str) and not isinstance(value, _Number if number else _TEMPORAL):
        raise misfit
    try:
        bound = SchemaValidator(cast("CoreSchema", {"type": kind})).validate_python(value)
    except ValueError:
        raise misfit from None
    if kind == "float" and math.isnan(bound):
        raise misfit
    return bound


def _pattern(pattern: str | re.Pattern[str]) -> str:
    """Return the text of a pattern, which is matched in linear time whatever form it came in."""
    if isinstance(pattern, re.Pattern):
        flags = "".join(letter for flag, letter in _FLAGS.items() if pattern.flags & flag)
        pattern = f"(?{flags}){pattern.pattern}" if flags else pattern.pattern
    try:
        SchemaValidator(core_schema.str_schema(pattern=_fields.instance("pattern", pattern, str)))
    except SchemaError as error:
        reason = str(error).splitlines()[-1].strip().removeprefix("error: ")
        raise ValueError(f"the pattern {pattern!r} cannot be used: {reason}") from None
    return pattern
