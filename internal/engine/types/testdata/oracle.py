"""Judges values with Pydantic: one trial in and one verdict out per line, both JSON."""

import json
import re
import sys
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, Literal, Union
from uuid import UUID

from pydantic import (
    BaseModel,
    ConfigDict,
    EmailStr,
    Field,
    FileUrl,
    HttpUrl,
    TypeAdapter,
    ValidationError,
    create_model,
)
from pydantic_core import to_json

SCALARS: dict[str, Any] = {
    "Any": Any,
    "None": None,
    "bool": bool,
    "int": int,
    "float": float,
    "str": str,
    "bytes": bytes,
    "Decimal": Decimal,
    "date": date,
    "time": time,
    "datetime": datetime,
    "timedelta": timedelta,
    "UUID": UUID,
    "Regex": re.Pattern[str],
    "Email": EmailStr,
    "HttpUrl": HttpUrl,
    "FileUrl": FileUrl,
}
GENERICS: dict[str, Any] = {
    "list": list,
    "set": set,
    "frozenset": frozenset,
    "dict": dict,
    "Union": Union,
    "Literal": Literal,
}
BOUNDS = ("ge", "gt", "le", "lt", "multiple_of")
MODELS: dict[str, Any] = {}


class Distinct:
    """Metadata that keeps typing's caches from taking `int | str` for `str | int`."""


def build(spec: dict[str, Any]) -> Any:
    name = spec["name"]
    if name in SCALARS:
        built = SCALARS[name]
    elif name == "Literal":
        built = GENERICS[name][tuple(spec["literals"])]
    elif name in GENERICS:
        built = GENERICS[name][tuple(build(arg) for arg in spec["args"])]
    else:
        built = model(spec)
    constraints = dict(spec.get("constraints", {}))
    for keyword in BOUNDS:
        if keyword in constraints:
            constraints[keyword] = TypeAdapter(built).validate_python(constraints[keyword])
    annotated: Any = Annotated
    return annotated[built, Field(**constraints), Distinct()]


def model(spec: dict[str, Any]) -> Any:
    if spec["name"] not in MODELS:
        fields: dict[str, Any] = {
            f"f{i}": (build(arg), arg["default"][0] if "default" in arg else ...)
            for i, arg in enumerate(spec["args"])
        }
        config = ConfigDict(extra="forbid" if spec.get("closed") else "ignore")
        MODELS[spec["name"]] = create_model(spec["name"], __config__=config, **fields)
    return MODELS[spec["name"]]


@cache
def adapter(spec: str) -> TypeAdapter[Any]:
    return TypeAdapter(build(json.loads(spec)))


def outline(value: Any) -> str:
    """Writes a value with the type of every part, and with sets sorted."""
    name = type(value).__name__
    if isinstance(value, BaseModel):
        parts = [outline(item) for _, item in value]
    elif isinstance(value, dict):
        parts = [outline(key) + "=" + outline(item) for key, item in value.items()]
    elif isinstance(value, list):
        parts = [outline(item) for item in value]
    elif isinstance(value, (set, frozenset)):
        parts = sorted(outline(item) for item in value)
    elif isinstance(value, (HttpUrl, FileUrl)):
        return outline(str(value))
    elif isinstance(value, re.Pattern):
        return outline(value.pattern)
    else:
        return "None" if value is None else f"{name}:{value}"
    return f"{name}({','.join(parts)})"


def plain(value: Any) -> Any:
    """Turns models into dicts, as a model cannot always write a default that breaks its type."""
    if isinstance(value, (BaseModel, dict)):
        return {key: plain(item) for key, item in dict(value).items()}
    return [plain(item) for item in value] if isinstance(value, list) else value


def judge(trial: dict[str, Any]) -> dict[str, str]:
    target = adapter(json.dumps(trial["type"]))
    try:
        if trial["mode"] == "check":
            source = adapter(json.dumps(trial["source"])).validate_json(trial["json"])
            value = target.validate_python(source, strict=True)
        else:
            value = target.validate_json(trial["json"], strict=trial["mode"] == "strict" or None)
    except ValidationError:
        return {}
    return {"outline": outline(value), "json": to_json(plain(value)).decode(), "str": str(value)}


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        print(json.dumps(judge(json.loads(line))))
