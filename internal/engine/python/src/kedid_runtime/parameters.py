"""The parameters of a Python tool: their schema, and the validation of arguments."""

import contextlib
import copy
import inspect
import json
import types
import typing
from typing import Annotated, Any, NotRequired

from pydantic import ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo
from typing_extensions import TypedDict

from kedi._tools import Function
from kedid_runtime import adapters, hosted, writing
from kedid_runtime.failures import MismatchError, RefusalError

_MAX_VALIDATED = 64


class Parameters:
    def __init__(self, fn: Function) -> None:
        self._names: list[str] = []
        # The defaults that have a JSON form, with that form. Python itself fills in the others.
        self._defaults: dict[str, tuple[object, object]] = {}
        # Validators may change what they are given, so the body gets what they made the first time.
        self._validated: dict[str, dict[str, Any]] = {}

        fields: dict[str, Any] = {}
        config = ConfigDict(
            extra="forbid", arbitrary_types_allowed=True, ser_json_inf_nan="strings"
        )
        for parameter in inspect.signature(fn).parameters.values():
            if parameter.kind is parameter.VAR_KEYWORD:
                config["extra"] = "allow"
            elif parameter.kind is parameter.POSITIONAL_ONLY:
                raise TypeError(f"a tool is called by keyword, and {parameter.name} cannot be")
            elif parameter.kind is not parameter.VAR_POSITIONAL:
                self._names.append(parameter.name)
                fields[parameter.name] = self._field(_annotation(fn, parameter), parameter)
        self._type: Any = TypedDict("arguments", fields)  # type: ignore[misc]
        self._type.__pydantic_config__ = config
        self._adapter = adapters.adapter(self._type)

    def _field(self, annotation: Any, parameter: inspect.Parameter) -> object:
        default = parameter.default
        if default is parameter.empty:
            return annotation
        if isinstance(default, FieldInfo):
            return Annotated[annotation, default]
        if default is not hosted.DEFAULT:
            with contextlib.suppress(RefusalError):
                written = json.loads(writing.to_json(default))
                self._defaults[parameter.name] = copy.deepcopy(default), written
                annotation = Annotated[annotation, Field(json_schema_extra={"default": written})]
        return NotRequired[annotation]

    def schema(self) -> dict[str, Any]:
        schema = adapters.schema_of(self._type)
        schema.pop("title", None)
        return schema

    def canonical(self, data: str) -> str:
        """Return valid arguments in their one written form, with defaults filled in."""
        given = self._parse(data)
        written = {name: default[1] for name, default in self._defaults.items()}
        written |= self._adapter.dump_python(
            given, mode="json", by_alias=True, round_trip=True, warnings=False
        )
        ordered = {name: written.pop(name) for name in self._names if name in written}
        try:
            canonical = writing.to_json(ordered | dict(sorted(written.items())))
        except RefusalError as error:
            if error.kind != "invalid":
                raise
            raise MismatchError(((), str(error))) from None
        self._validated[canonical] = given
        if len(self._validated) > _MAX_VALIDATED:
            del self._validated[next(iter(self._validated))]
        return canonical

    def arguments(self, canonical: str) -> dict[str, Any]:
        """Return a fresh copy of the arguments that canonical spells."""
        given = self._validated.get(canonical) or self._parse(canonical)
        return copy.deepcopy({name: d[0] for name, d in self._defaults.items()} | given)

    def _parse(self, data: str) -> dict[str, Any]:
        # A default need not fit its annotation, and must pass again when an edit repeats it.
        if self._defaults:
            with contextlib.suppress(ValueError, AttributeError):
                given = json.loads(data)
                if repeated := [
                    name for name, value in given.items() if self._default(name, value)
                ]:
                    data = json.dumps({k: v for k, v in given.items() if k not in repeated})
        try:
            parsed: dict[str, Any] = self._adapter.validate_json(data)
        except ValidationError as error:
            raise adapters.mismatch(error) from None
        return parsed

    def _default(self, name: str, written: object) -> bool:
        return name in self._defaults and repr(self._defaults[name][1]) == repr(written)


def _annotation(fn: Function, parameter: inspect.Parameter) -> object:
    if parameter.annotation is parameter.empty:
        return Any
    inner = inspect.unwrap(getattr(fn, "func", fn))
    if not isinstance(inner, type) and not hasattr(inner, "__globals__"):
        inner = type(inner).__call__
    module = inspect.getmodule(inner) if isinstance(inner, type) else None
    namespace = vars(module) if module else getattr(inner, "__globals__", {})
    holder = types.SimpleNamespace(__annotations__={"hint": parameter.annotation})
    return adapters.described(typing.get_type_hints(holder, namespace, include_extras=True)["hint"])
