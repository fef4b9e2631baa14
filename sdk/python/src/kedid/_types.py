"""Python's types as Kedi's, read from the core schemas that Pydantic makes of them."""

import enum
import inspect
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from kedid import _values, api

Schema = Mapping[str, Any]

_SCALARS = {
    **{name: name for name in ("str", "int", "float", "bool", "bytes")},
    **{name: name for name in ("date", "time", "datetime", "timedelta")},
    "none": "None",
    "any": "Any",
    "decimal": "Decimal",
    "uuid": "UUID",
    # Pydantic reads these from text.
    **dict.fromkeys(("url", "multi-host-url", "json", "complex", "fraction"), "str"),
}
_RESERVED = {*_SCALARS.values(), "list", "set", "frozenset", "dict", "Literal", "args"}
# The schemas that only wrap another, and its key. Their own part is done when a value is decoded.
_WRAPPERS = {
    **dict.fromkeys(("function-before", "function-after", "function-wrap"), "schema"),
    **dict.fromkeys(("default", "custom-error"), "schema"),
    "lax-or-strict": "lax_schema",
    "json-or-python": "json_schema",
}
_BOUNDS = ("ge", "gt", "le", "lt", "multiple_of")
_KEYWORDS = ("min_length", "max_length", "strict", "allow_inf_nan", "max_digits", "decimal_places")
_EMPTY = (list, dict, set, frozenset, tuple)
_UNUSABLE_PATTERN = re.compile(r"\(\?<?[=!]|\(\?P=|\\[1-9Z]")


class _Narrowed(NamedTuple):
    annotation: str
    constraints: api.Constraints | None = None


class Types:
    """Collects the named types of one program. Source sees one only where an env binds it."""

    def __init__(self) -> None:
        self.messages: list[api.Type] = []
        self._taken = set(_RESERVED)
        self._named: dict[object, str] = {}
        self._definitions: dict[str, Schema] = {}

    def annotation(self, adapter: TypeAdapter[Any]) -> str:
        return self._annotation(adapter.core_schema)

    def name(self, adapter: TypeAdapter[Any], hint: str) -> str:
        """Return the name of a Type, which is an alias named after hint if need be."""
        annotation, constraints = self._read(adapter.core_schema)
        if constraints is None and annotation in self._named.values():
            return annotation
        return self._define(hint, alias=annotation, constraints=constraints).name

    def parameters(self, adapter: TypeAdapter[Any]) -> list[api.Field]:
        return self._fields(self._unwrap(adapter.core_schema))

    def _define(self, hint: str, **definition: Any) -> api.Type:
        name = stem = re.sub(r"\W+", "_", hint).rstrip("_")
        while name in self._taken:
            name = f"{stem}_{len(self._taken)}" if name == stem else f"{name}_"
        self._taken.add(name)
        self.messages.append(api.Type(name=name, inject=False, **definition))
        return self.messages[-1]

    def _unwrap(self, schema: Schema) -> Schema:
        kind = schema["type"]
        if kind == "definitions":
            self._definitions |= {each["ref"]: each for each in schema["definitions"]}
            return self._unwrap(schema["schema"])
        if kind == "definition-ref":
            return self._unwrap(self._definitions[schema["schema_ref"]])
        if kind == "chain":
            return self._unwrap(schema["steps"][0])
        if kind == "function-plain":
            return self._unwrap(schema.get("json_schema_input_schema", {"type": "any"}))
        return self._unwrap(schema[_WRAPPERS[kind]]) if kind in _WRAPPERS else schema

    def _annotation(self, schema: Schema | None) -> str:
        annotation, constraints = self._read(schema or {"type": "any"})
        if constraints is None:
            return annotation
        return self._define("Constrained", alias=annotation, constraints=constraints).name

    def _read(self, schema: Schema) -> _Narrowed:
        schema = self._unwrap(schema)
        match kind := schema["type"]:
            case "model" if schema.get("root_model"):
                return self._read(schema["schema"])
            case "model" | "dataclass" | "typed-dict" | "enum":
                return _Narrowed(self._class(schema))
            case "nullable":
                annotation, constraints = self._read(schema["schema"])
                return _Narrowed(f"{annotation} | None", constraints)
            case "union":
                return self._union(c[0] if isinstance(c, tuple) else c for c in schema["choices"])
            case "tagged-union":
                return self._union(schema["choices"].values())
            case "literal":
                return _Narrowed(_literal(schema["expected"]))
            case "list" | "set" | "frozenset" | "deque":
                items = self._annotation(schema.get("items_schema"))
                return _Narrowed(f"{kind.replace('deque', 'list')}[{items}]", _constraints(schema))
            case "dict":
                pair = (
                    self._annotation(schema.get(key)) for key in ("keys_schema", "values_schema")
                )
                return _Narrowed(f"dict[{', '.join(pair)}]", _constraints(schema))
            case "tuple":  # Kedi has none, so which item goes where is checked on decoding.
                items = schema["items_schema"]
                if "variadic_item_index" not in schema:
                    schema = {"min_length": len(items), "max_length": len(items)}
                return _Narrowed(f"list[{self._union(items).annotation}]", _constraints(schema))
            case "url" if set(schema.get("allowed_schemes") or ()) == {"http", "https"}:
                return _Narrowed("HttpUrl")
            case _ if kind in _SCALARS:
                return _Narrowed(_SCALARS[kind], _constraints(schema))
        raise TypeError(f"{getattr(schema.get('cls'), '__name__', kind)} has no Kedi type")

    def _union(self, choices: Iterable[Schema]) -> _Narrowed:
        return _Narrowed(" | ".join(dict.fromkeys(map(self._annotation, choices))) or "Any")

    def _class(self, schema: Schema) -> str:
        cls = schema["cls"]
        key = schema.get("ref", cls)  # A generic dataclass has one for each set of arguments.
        key = (cls, key if "[" in str(key) else None)
        if key not in self._named:
            message = self._define(cls.__name__, description=_docstring(cls))
            self._named[key] = message.name  # First, as a record may hold itself.
            if schema["type"] == "enum":
                message.alias = _literal(schema["members"])
            else:
                message.fields.extend(self._fields(self._unwrap(schema.get("schema", schema))))
        return self._named[key]

    def _fields(self, schema: Schema) -> list[api.Field]:
        fields = schema["fields"]
        if not isinstance(fields, Mapping):
            fields = {each["name"]: each for each in fields if each.get("init", True)}
        return [self._field(name, each) for name, each in fields.items()]

    def _field(self, name: str, field: Schema) -> api.Field:
        schema = field["schema"]
        try:
            annotation, constraints = self._read(schema)
        except TypeError as error:
            raise TypeError(f"{name}: {error}") from None
        default = _default(schema, annotation)
        return api.Field(
            name=name,
            description=field.get("metadata", {}).get("pydantic_js_updates", {}).get("description"),
            type=annotation,
            constraints=constraints,
            default_value=default,
            optional=not default
            and (schema["type"] == "default" or field.get("required") is False),
        )


def _default(schema: Schema, annotation: str) -> str:
    """Return a field's default, unless it has none or only this process can supply it."""
    if schema.get("default_factory") in _EMPTY:
        default = schema["default_factory"]()
    elif "default" in schema and (schema["default"] is not None or "None" in annotation):
        default = schema["default"]
    else:
        return ""
    try:
        return _values.encode("a default", default)
    except TypeError:
        return ""


def _constraints(schema: Schema) -> api.Constraints | None:
    given = {name: schema[name] for name in _KEYWORDS if schema.get(name) is not None}
    for name in _BOUNDS:
        if schema.get(name) is not None:
            given[name] = _values.encode(f"the constraint {name}", schema[name])
    if not given.get("strict"):
        given.pop("strict", None)
    # A pattern that only Python's engine can match is left to Pydantic, as a validator is.
    pattern = schema.get("pattern")
    if isinstance(pattern, str) and not _UNUSABLE_PATTERN.search(pattern):
        given["pattern"] = pattern
    return api.Constraints(**given) if given else None


def _literal(choices: Iterable[object]) -> str:
    values = [choice.value if isinstance(choice, enum.Enum) else choice for choice in choices]
    if odd := [value for value in values if not isinstance(value, str | int | None)]:
        raise TypeError(f"a choice is a string, an integer, a bool or None, not {odd[0]!r}")
    shown = (json.dumps(v, ensure_ascii=False) if isinstance(v, str) else repr(v) for v in values)
    return f"Literal[{', '.join(shown)}]"


def _docstring(cls: type) -> str:
    text = vars(cls).get("__doc__") or ""
    # A dataclass that has none is given its signature.
    return "" if text.startswith(f"{cls.__name__}(") else inspect.cleandoc(text)
