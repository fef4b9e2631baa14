"""The parameters and the result of a query or a tool."""

import functools
import inspect
import typing
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Annotated, Any

from pydantic import Field, PydanticUserError, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict


class Signature:
    """A function's annotations, as Pydantic adapters. A missing annotation is Any."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._signature = inspect.signature(function, eval_str=True)
        parameters = self._signature.parameters
        written = {name: each.annotation for name, each in parameters.items()}
        hints = _resolve(written | {"return": self._signature.return_annotation}, function)
        fields = {name: _field(each, hints[name]) for name, each in parameters.items()}
        self.parameters = adapter(typing.cast("Any", TypedDict)("arguments", fields))
        self.result = adapter(hints["return"])

    def name(self, /, *args: object, **kwargs: object) -> dict[str, Any]:
        """Return a call's arguments by name."""
        return dict(self._signature.bind(*args, **kwargs).arguments)

    def apply(self, body: Callable[..., Any], named: Mapping[str, Any]) -> Callable[[], Any]:
        bound = inspect.BoundArguments(self._signature, dict(named))
        return functools.partial(body, *bound.args, **bound.kwargs)


def _resolve(written: Mapping[str, object], function: Callable[..., Any]) -> dict[str, Any]:
    """Look up the names that are quoted inside annotations, as in list["Order"]."""
    known = {
        name: Any if each is inspect.Parameter.empty else each for name, each in written.items()
    }
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    return typing.get_type_hints(SimpleNamespace(__annotations__=known), scope, include_extras=True)


def _field(parameter: inspect.Parameter, hint: Any) -> object:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise TypeError(f"{parameter} cannot travel: each parameter needs a name")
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
