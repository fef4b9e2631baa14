# Generated from internal/engine/python/src/kedi/_types.py by `make generate`. Do not edit.
"""The decorator that makes a class a record."""

import dataclasses
from collections.abc import Callable
from typing import TypeVar, overload

from pydantic import BaseModel

from kedid._shared import _fields

_T = TypeVar("_T")


@overload
def record(cls: type[_T], /, *, inject: bool = True) -> type[_T]: ...
@overload
def record(*, inject: bool = True) -> Callable[[type[_T]], type[_T]]: ...
def record(cls: object = dataclasses.MISSING, /, *, inject: bool = True) -> object:
    """Make a bare class a dataclass, and keep a dataclass or a Pydantic model as it is.

    A prelude's names are visible throughout its file, whatever inject says.
    """
    _fields.instance("inject", inject, bool)
    if cls is dataclasses.MISSING:
        return record
    if not isinstance(cls, type):
        raise TypeError(f"kedi.type takes a class, not {type(cls).__name__}")
    # A bare subclass of a dataclass only inherits the mark, and has fields of its own to add.
    if issubclass(cls, BaseModel) or "__dataclass_fields__" in vars(cls):
        return cls
    return dataclasses.dataclass(cls)
