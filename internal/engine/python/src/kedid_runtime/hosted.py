"""Go's types, functions and other objects, as Python sees them."""

import inspect
import json
from decimal import Decimal
from typing import Annotated, Any, Literal, NoReturn, Union

from pydantic_core import PydanticUndefined

from kedi import Constraints, ProfileDefinition
from kedi._capability import DeclaredCapability
from kedid_runtime import namespaces, records, wire
from kedid_runtime.link import Message

_GENERICS: dict[str, Any] = {
    "list": list,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
    "Union": Union,
    "Literal": Literal,
}

_types: dict[int, Any] = {}
_objects: dict[int, object] = {}

wire.decoders["type"] = lambda value: _types[value["id"]]


def _define(definition: Message, made: object) -> None:
    _types[definition["id"]] = made
    wire.stands_for(made, {"k": "type", "id": definition["id"]})


@wire.decoder("generic")
def _generic(definition: Message) -> None:
    args = tuple(wire.items(definition))
    _define(definition, _GENERICS[definition["s"]][args] if args else Literal[()])


@wire.decoder("annotated")
def _annotated(definition: Message) -> None:
    base, description, keywords = wire.items(definition)
    metadata: list[object] = [description] if description else []
    if given := json.loads(keywords, parse_float=Decimal):
        metadata.append(Constraints(**given))
    _define(definition, Annotated[(base, *metadata)] if metadata else base)


@wire.decoder("class")
def _class(definition: Message) -> None:
    _define(definition, records.declare(definition.get("s", "")))


@wire.decoder("fields")
def _fields(definition: Message) -> None:
    layout = {}
    for name, annotation, optional, *default in wire.items(definition):
        missing = None if optional else PydanticUndefined
        layout[name] = records.Field(annotation, default[0] if default else missing, optional)
    records.lay_out(_types[definition["id"]], layout, definition["s"])


@wire.decoder("record")
def _record(value: Message) -> object:
    cls, *fields = wire.items(value)
    return records.instance(cls, wire.pairs(fields))


class Opaque:
    """A value that only Kedi can use, such as a task."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __repr__(self) -> str:
        return f"<{self._kind}>"

    def __deepcopy__(self, memo: object) -> "Opaque":
        return self


class Args:
    """A program's arguments. One that was not given is None."""

    def __init__(self, given: dict[str, object]) -> None:
        vars(self).update(given)

    def __getattr__(self, name: str) -> None:
        if name.startswith("__"):
            raise AttributeError(name)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("args is read-only")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError("args is read-only")

    def __repr__(self) -> str:
        return f"args({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


class _Default:
    """Shows in a signature that a parameter has a default, which Go fills in."""

    def __repr__(self) -> str:
        return "..."


DEFAULT = _Default()


def _function(name: str, doc: str, required: int, defaults: list[object], *params: str) -> object:
    def function(*args: object, **kwargs: object) -> object:
        given = {key: value for key, value in kwargs.items() if value is not DEFAULT}
        return namespaces.call(function, len(given), *given, *args, *given.values())

    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc or None
    function.__module__ = "kedi"
    function.__annotations__ = {}
    shown = wire.pairs(defaults)
    kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    try:
        signature = inspect.Signature(
            [
                inspect.Parameter(
                    param, kind, default=empty if i < required else shown.get(param, DEFAULT)
                )
                for i, param in enumerate(params)
            ]
        )
    except ValueError:  # A client's tool may have parameters that Python cannot name.
        return function
    vars(function)["__signature__"] = signature
    return function


@wire.decoder("function", "args", "profile", "capability", "opaque")
def _object(value: Message) -> object:
    number, name = value["id"], value.get("s", "")
    if number not in _objects:
        made: object
        match value["k"]:
            case "function":
                made = _function(name, *wire.items(value))
            case "args":
                made = Args(wire.pairs(wire.items(value)))
            case "profile":
                made = ProfileDefinition(name)
            case "capability":
                made = DeclaredCapability(name)
            case _:
                made = Opaque(name)
        _objects[number] = made
        wire.stands_for(made, {"k": value["k"], "id": number})
    return _objects[number]
