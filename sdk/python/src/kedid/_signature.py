"""The parameters and the result of a query or a tool."""

import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from pydantic import Field, PydanticUserError, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict


class Signature:
    """A function's annotations, as Pydantic adapters. A missing annotation is Any."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._signature = inspect.signature(function, eval_str=True)
        hints = {name: _hint(each) for name, each in self._signature.parameters.items()}
        record = typing.cast("Callable[..., Any]", TypedDict)("arguments", hints)
        # Resolves names that are quoted inside an annotation, as in list["Order"].
        record.__module__ = getattr(function, "__module__", None) or __name__
        self.parameters = adapter(record)
        returns = self._signature.return_annotation
        self.result = adapter(Any if returns is inspect.Signature.empty else returns)

    def name(self, /, *args: object, **kwargs: object) -> dict[str, Any]:
        """Return a call's arguments by name."""
        return dict(self._signature.bind(*args, **kwargs).arguments)

    def apply(self, body: Callable[..., Any], named: Mapping[str, Any]) -> Callable[[], Any]:
        bound = inspect.BoundArguments(self._signature, dict(named))
        return functools.partial(body, *bound.args, **bound.kwargs)


def _hint(parameter: inspect.Parameter) -> object:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise TypeError(f"{parameter} cannot travel: each parameter needs a name")
    hint = Any if parameter.annotation is parameter.empty else parameter.annotation
    default = parameter.default
    if default is parameter.empty:
        return hint
    return Annotated[hint, default if isinstance(default, FieldInfo) else Field(default=default)]


def adapter(annotation: Any) -> TypeAdapter[Any]:
    try:
        made: TypeAdapter[Any] = TypeAdapter(annotation)
        made.rebuild(raise_errors=True)
    except PydanticUserError as error:
        raise TypeError(error.message.partition(". Set `arbitrary")[0]) from None
    return made


def complaint(error: BaseException) -> str:
    """Say what a validator refused, without quoting the input or Pydantic's links."""
    if not isinstance(error, ValidationError):
        return str(error)
    return "; ".join(
        ": ".join(filter(None, (".".join(map(str, each["loc"])), each["msg"])))
        for each in error.errors()
    )
