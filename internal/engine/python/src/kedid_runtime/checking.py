"""Kedi's strict check, which parses nothing and takes no bool for a number."""

import collections.abc
import dataclasses
from collections.abc import Callable
from datetime import date, datetime
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError
from typing_extensions import is_protocol, is_typeddict

from kedid_runtime import adapters
from kedid_runtime.failures import MismatchError

Path = tuple[int | str, ...]

# Each gives a subclass's instance, such as an enum member, as the plain value that it holds.
_PLAIN: dict[object, Callable[[Any], object]] = {
    str: str.__str__,
    int: int.__int__,
    float: float.__float__,
    bytes: bytes.__bytes__,
}


def check(value: object, annotation: Any) -> Any:
    """Return value as one of the type: containers are fresh, and an int may have become a float."""
    return _Check().value(value, annotation, ())


class _Check:
    def __init__(self) -> None:
        self._exact = True

    def value(self, value: Any, annotation: Any, path: Path) -> Any:
        if annotation is Any or annotation is object:
            return value
        if type(value) is annotation and annotation not in (list, set, frozenset, dict):
            return value
        origin, args = get_origin(annotation) or annotation, get_args(annotation)
        if origin is Annotated:
            return self._annotated(value, annotation, path)
        if origin in adapters.UNIONS:
            return self._union(value, annotation, path)
        if origin is Literal:
            if any(type(value) is type(arg) and value == arg for arg in args):
                return value
        elif origin in (list, set, frozenset, dict):
            if isinstance(value, origin):
                return self._container(value, origin, args, path)
        elif origin in _PLAIN:
            return self._plain(value, origin, path)
        elif origin is collections.abc.Callable or _nominal(origin, args):
            if isinstance(value, origin) and not (origin is date and isinstance(value, datetime)):
                return value
        else:
            return _validate(value, annotation, path, strict=True)
        raise _wrong(value, annotation, path)

    def _annotated(self, value: object, annotation: Any, path: Path) -> Any:
        base, *metadata = get_args(annotation)
        value = self.value(value, base, path)
        if all(isinstance(item, str) for item in metadata):
            return value
        return _validate(value, annotation, path, strict=None)

    def _union(self, value: object, annotation: Any, path: Path) -> Any:
        accepted = []
        deeper: list[MismatchError] = []
        for member in get_args(annotation):
            trial = _Check()
            try:
                checked = trial.value(value, member, path)
            except _WrongTypeError as error:
                if error.violations[0][0] != path:
                    deeper.append(error)
            except MismatchError as error:
                deeper.append(error)
            else:
                if trial._exact:
                    return checked
                accepted.append(checked)
        if not accepted:
            raise deeper[0] if len(deeper) == 1 else _wrong(value, annotation, path)
        self._exact = False
        return accepted[0]

    def _container(self, value: Any, origin: type, args: tuple[Any, ...], path: Path) -> Any:
        if all(arg is Any for arg in args):
            return origin(value)
        if origin is not dict:
            return origin(self.value(item, args[0], (*path, i)) for i, item in enumerate(value))
        checked = {}
        for i, (key, item) in enumerate(value.items()):
            at = (*path, key if type(key) is str else i)
            checked[self.value(key, args[0], at)] = self.value(item, args[-1], at)
        return checked

    def _plain(self, value: object, cls: type, path: Path) -> Any:
        self._exact = False
        if isinstance(value, cls) and not isinstance(value, bool):
            return _PLAIN[cls](value)
        if cls is float and isinstance(value, int) and not isinstance(value, bool):
            try:
                return int.__float__(value)
            except OverflowError:
                raise MismatchError((path, "the number is too large for a float")) from None
        raise _wrong(value, cls, path)


class _WrongTypeError(MismatchError):
    """A value of another type altogether, rather than one that fails a constraint."""


def _wrong(value: object, annotation: object, path: Path) -> MismatchError:
    want, got = adapters.name(annotation), adapters.name(type(value))
    got = "another type of that name" if got == want else got
    return _WrongTypeError((path, f"expected {want}, got {got}"))


def _nominal(origin: object, args: tuple[object, ...]) -> bool:
    """Report whether isinstance alone decides."""
    if args or not isinstance(origin, type) or is_typeddict(origin) or is_protocol(origin):
        return False
    record = issubclass(origin, BaseModel) or dataclasses.is_dataclass(origin)
    return record or not hasattr(origin, "__get_pydantic_core_schema__")


def _validate(value: object, annotation: object, path: Path, *, strict: bool | None) -> Any:
    try:
        return adapters.adapter(annotation).validate_python(value, strict=strict)
    except ValidationError as error:
        found = adapters.mismatch(error).violations
        raise MismatchError(*((path + at, message) for at, message in found)) from None
