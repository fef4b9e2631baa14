"""Kedi's record types, as Pydantic models that are constructed by Kedi's rules."""

import copy
import types
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import InitErrorDetails, PydanticCustomError, PydanticUndefined

from kedid_runtime import adapters, checking
from kedid_runtime.failures import MismatchError


class Field(NamedTuple):
    annotation: Any
    default: Any = PydanticUndefined
    # An optional field that was left out reads as None, and stays out of JSON.
    optional: bool = False


layouts: dict[type, dict[str, Field]] = {}


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True, arbitrary_types_allowed=True)

    def __init__(self, /, *args: object, **given: object) -> None:
        cls = type(self)
        names = list(cls.model_fields)
        if len(args) > len(names):
            raise TypeError(f"{cls.__name__} has {len(names)} fields, but was given {len(args)}")
        for name, arg in zip(names, args, strict=False):
            if name in given:
                raise TypeError(f"{cls.__name__} was given {name} twice")
            given[name] = arg
        if cls in layouts:
            _populate(self, _checked(cls, given))
        else:  # a subclass, which may have validators of its own
            cls.__pydantic_validator__.validate_python(given, strict=True, self_instance=self)

    # Keeps Pydantic from sending decoded JSON through the strict constructor.
    vars(__init__)["__pydantic_base_init__"] = True


def _checked(cls: type[Record], given: dict[str, object]) -> dict[str, object]:
    layout, checked = layouts[cls], dict(given)
    violations: list[tuple[checking.Path, str]] = []
    for name, field in layout.items():
        if name in given:
            try:
                checked[name] = checking.check(given[name], field.annotation)
            except MismatchError as error:
                violations += [((name, *path), message) for path, message in error.violations]
        elif field.default is PydanticUndefined:
            violations.append(((name,), "is required"))
    if cls.model_config.get("extra") != "allow":
        violations += [((name,), "is not a field") for name in given if name not in layout]
    if violations:
        details = [
            InitErrorDetails(
                type=PydanticCustomError("strict", "{why}", {"why": message}), loc=path, input=None
            )
            for path, message in violations
        ]
        raise ValidationError.from_exception_data(cls.__name__, details, hide_input=True)
    return checked


def _populate(record: Record, given: dict[str, object]) -> None:
    cls = type(record)
    # Pydantic cannot serialise an instance that it meets before the class is built.
    cls.model_rebuild()
    layout = layouts[cls]
    values = {n: given[n] if n in given else copy.deepcopy(f.default) for n, f in layout.items()}
    extra = {name: value for name, value in given.items() if name not in layout}
    state = {
        "__dict__": values,
        "__pydantic_fields_set__": set(given),
        "__pydantic_extra__": extra if cls.model_config.get("extra") == "allow" else None,
        "__pydantic_private__": None,
    }
    for name, value in state.items():
        object.__setattr__(record, name, value)


def instance(cls: type[Record], given: dict[str, object]) -> Record:
    """Return a record of values that are known to fit."""
    record = cls.__new__(cls)
    _populate(record, given)
    return record


def declare(name: str) -> type[Record]:
    """Return a class with no fields yet, so that types can refer to each other."""
    cls: type[Record] = types.new_class(name, (Record,), None, _set_module)
    layouts[cls] = {}
    return cls


def _set_module(namespace: dict[str, object]) -> None:
    namespace["__module__"] = "kedi"


def lay_out(cls: type[Record], layout: dict[str, Field], extra: Any) -> None:
    """Give cls its fields. They bypass the class body, which takes only some names."""
    layouts[cls] = layout
    cls.model_config["extra"] = extra
    annotations = {name: adapters.described(field.annotation) for name, field in layout.items()}
    cls.__annotations__ = annotations
    cls.__pydantic_fields__ = {
        name: FieldInfo.from_annotated_attribute(annotations[name], field.default)
        for name, field in layout.items()
    }
    if cls.__pydantic_complete__:
        cls.model_rebuild(force=True)


def written_fields(record: Record) -> dict[str, object]:
    """Return the fields that the JSON of a record has."""
    layout, given = layouts[type(record)], record.model_fields_set
    fields = {n: vars(record)[n] for n, f in layout.items() if not f.optional or n in given}
    return fields | (record.model_extra or {})
