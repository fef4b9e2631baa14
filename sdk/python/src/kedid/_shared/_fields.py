# Generated from internal/engine/python/src/kedi/_fields.py by `make generate`. Do not edit.
"""Checks and snapshots of what constructors are given."""

import copy
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, TypeVar

_T = TypeVar("_T")


def instance(field: str, value: object, kind: type[_T]) -> _T:
    if not isinstance(value, kind):
        raise TypeError(f"{field} must be of type {kind.__name__}, not {type(value).__name__}")
    return value


def optional(field: str, value: object, kind: type[_T]) -> _T | None:
    return None if value is None else instance(field, value, kind)


def text(field: str, value: object) -> str:
    """Return a string that is not blank."""
    given = instance(field, value, str)
    if not given.strip():
        raise ValueError(f"{field} must not be blank")
    return given


def function(field: str, value: object) -> None:
    if not callable(value):
        raise TypeError(f"{field} must be callable, not {type(value).__name__}")


def sequence(field: str, value: object, kind: type[_T]) -> tuple[_T, ...]:
    if isinstance(value, str | bytes) or not isinstance(value, Sequence):
        raise TypeError(f"{field} must be a list or a tuple, not {type(value).__name__}")
    return tuple(instance(f"each of {field}", item, kind) for item in value)


def mapping(field: str, value: object, kind: type[_T]) -> Mapping[str, _T]:
    """Return a read-only copy of a mapping from strings."""
    if not isinstance(value, Mapping):
        raise TypeError(f"{field} must be a mapping, not {type(value).__name__}")
    return MappingProxyType(
        {
            instance(f"each key of {field}", key, str): instance(f"{field}[{key!r}]", item, kind)
            for key, item in value.items()
        }
    )


def snapshot(field: str, value: object) -> Mapping[str, Any]:
    """Return a read-only deep copy of a mapping from strings."""
    return MappingProxyType(copy.deepcopy(dict(mapping(field, value, object))))


def settle(frozen: object, **fields: object) -> None:
    """Replace fields of a frozen dataclass that is being constructed."""
    for name, value in fields.items():
        object.__setattr__(frozen, name, value)
