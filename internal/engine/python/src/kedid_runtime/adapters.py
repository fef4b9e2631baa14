"""Python's types as Pydantic judges them: decoding JSON, and writing schemas."""

import collections
import json
import types
import typing
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typing_extensions
from pydantic import ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from kedid_runtime.failures import MismatchError, RefusalError

UNIONS = (Union, types.UnionType)

_MAX_ADAPTERS = 512
_MAX_VIOLATIONS = 20
_ALIASES = (typing_extensions.TypeAliasType, getattr(typing, "TypeAliasType", typing.NewType))

# By id(), as equal annotations can differ: in the order of a union's members, for one.
_adapters: collections.OrderedDict[int, tuple[object, TypeAdapter[Any]]] = collections.OrderedDict()


def is_type(obj: object) -> bool:
    named = isinstance(obj, (type, typing.NewType, *_ALIASES))
    return named or get_origin(obj) is not None


def name(annotation: Any) -> str:
    """Return annotation as Kedi would write it, without its metadata."""
    origin, args = get_origin(annotation), get_args(annotation)
    if annotation is None or annotation is type(None):
        return "None"
    if origin is Annotated:
        return name(args[0])
    if origin in UNIONS:
        return " | ".join(map(name, args))
    if origin is Literal:
        return f"Literal[{', '.join(map(repr, args))}]"
    if origin is not None and args:
        return f"{name(origin)}[{', '.join(map(name, args))}]"
    return str(getattr(annotation, "__name__", annotation))


def described(annotation: Any) -> Any:
    """Return annotation with each string in an Annotated made a description, as it is in Kedi."""
    origin, args = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        metadata = [Field(description=m) if isinstance(m, str) else m for m in args[1:]]
        parts = (described(args[0]), *metadata)
    elif origin in (list, set, frozenset, dict, tuple, *UNIONS):
        parts = tuple(map(described, args))
    else:
        return annotation
    if all(part is arg for part, arg in zip(parts, args, strict=True)):
        return annotation
    generic: Any = Union if origin in UNIONS else origin
    return generic[parts]


def adapter(annotation: Any) -> TypeAdapter[Any]:
    if known := _adapters.get(id(annotation)):
        return known[1]
    made: TypeAdapter[Any]
    try:
        made = TypeAdapter(described(annotation), config=ConfigDict(arbitrary_types_allowed=True))
    except PydanticUserError as error:
        if error.code != "type-adapter-config-unused":
            raise
        made = TypeAdapter(described(annotation))
    _adapters[id(annotation)] = annotation, made
    if len(_adapters) > _MAX_ADAPTERS:
        _adapters.popitem(last=False)
    return made


def mismatch(error: ValidationError) -> MismatchError:
    found = error.errors(include_url=False, include_context=False, include_input=False)
    return MismatchError(*((each["loc"], each["msg"]) for each in found[:_MAX_VIOLATIONS]))


def decode(data: str, annotation: object, strict: bool) -> object:
    try:
        # None leaves a type that is strict by itself so, which False would not.
        return adapter(annotation).validate_json(data, strict=strict or None)
    except ValidationError as error:
        raise mismatch(error) from None


class _Methods(dict[Any, Any]):
    """Finds a generator's methods on demand: binding them all would copy the pages they lie in."""

    def __init__(self, generator: GenerateJsonSchema) -> None:
        self._generator = generator

    def __missing__(self, kind: str) -> Any:
        return getattr(self._generator, kind.replace("-", "_") + "_schema")


class _Generator(GenerateJsonSchema):
    """Writes records closed, and leaves out titles that only repeat a field's name."""

    def build_schema_type_to_method(self) -> dict[Any, Any]:
        return _Methods(self)

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        return _closed(super().model_schema(schema))

    def dataclass_schema(self, schema: core_schema.DataclassSchema) -> JsonSchemaValue:
        return _closed(super().dataclass_schema(schema))

    def typed_dict_schema(self, schema: core_schema.TypedDictSchema) -> JsonSchemaValue:
        return _closed(super().typed_dict_schema(schema))


def _closed(schema: JsonSchemaValue) -> JsonSchemaValue:
    if "properties" in schema:
        schema.setdefault("additionalProperties", False)
    return schema


def schema_of(annotation: object) -> JsonSchemaValue:
    try:
        written = adapter(annotation).json_schema(schema_generator=_Generator)
    except PydanticUserError as error:
        reason = error.message.splitlines()[0]
        raise RefusalError("program", f"{name(annotation)} has no JSON Schema: {reason}") from None
    if reference := written.pop("$ref", None):
        # Providers want the object itself at the top, even if it is recursive.
        written = written["$defs"][reference.rpartition("/")[2]] | written
    return written


def schema(annotation: object) -> str:
    return json.dumps(schema_of(annotation), ensure_ascii=False, separators=(",", ":"))
