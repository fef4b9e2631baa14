# Generated from internal/engine/python/src/kedi/_tools.py by `make generate`. Do not edit.
"""Tools: functions with what a model and the approval gate need to know of them."""

import copy
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, MISSING, dataclass, field
from types import MethodType
from typing import Any, NamedTuple, TypeVar, overload

from kedid._shared import _fields
from kedid._shared._approval import ApprovalPolicy

RISKS = ("read_only", "mutating", "sensitive")

Function = Callable[..., Any]
_F = TypeVar("_F", bound=Function)


class Declaration(NamedTuple):
    """What @tool was told."""

    name: str | None = None
    description: str | None = None
    risk: str = "mutating"
    retries: int = 0
    retry_on: tuple[type[Exception], ...] | None = None


def check_risk(risk: object) -> None:
    if risk not in RISKS:
        raise ValueError(f"risk is read_only, mutating or sensitive, not {risk!r}")


@overload
def tool(fn: _F, /) -> _F: ...
@overload
def tool(
    *,
    name: str | None = None,
    description: str | None = None,
    risk: str = "mutating",
    retries: int = 0,
    retry_on: Sequence[type[Exception]] | None = None,
) -> Callable[[_F], _F]: ...
def tool(
    fn: Any = MISSING,
    /,
    *,
    name: str | None = None,
    description: str | None = None,
    risk: str = "mutating",
    retries: int = 0,
    retry_on: Sequence[type[Exception]] | None = None,
) -> object:
    """Declare a function a tool. It stays callable, and only `> use:` offers it to a model."""
    if name is not None:
        _fields.text("name", name)
    _fields.optional("description", description, str)
    check_risk(risk)
    if isinstance(retries, bool) or _fields.instance("retries", retries, int) < 0:
        raise ValueError(f"retries must be an integer from 0 up, not {retries!r}")
    classes = None if retry_on is None else _fields.sequence("retry_on", retry_on, type)
    for cls in classes or ():
        if not issubclass(cls, Exception):
            raise TypeError(f"retry_on takes subclasses of Exception, not {cls.__name__}")
    declaration = Declaration(name, description, risk, retries, classes)
    return functools.partial(_declare, declaration) if fn is MISSING else _declare(declaration, fn)


def _declare(declaration: Declaration, fn: Function) -> Function:
    _fields.function("a tool", fn)
    _, body = declared(fn)  # A second declaration replaces the first, and its retries.
    retried = (Exception,) if declaration.retry_on is None else declaration.retry_on

    def call(*args: object, **kwargs: object) -> object:
        for _ in range(declaration.retries):
            try:
                return body(*args, **kwargs)
            except retried:
                continue
        return body(*args, **kwargs)

    async def call_async(*args: object, **kwargs: object) -> object:
        for _ in range(declaration.retries):
            try:
                return await body(*args, **kwargs)
            except retried:
                continue
        return await body(*args, **kwargs)

    wrapper = functools.wraps(body)(call_async if inspect.iscoroutinefunction(body) else call)
    vars(wrapper)["__kedi_tool__"] = (declaration, wrapper, body)
    return wrapper


def declared(fn: Function) -> tuple[Declaration, Function]:
    """Return the declaration of fn, and what to call for a single attempt."""
    if not hasattr(fn, "__kedi_tool__"):
        return Declaration(), fn
    declaration, wrapper, body = fn.__kedi_tool__
    if fn is wrapper:
        return declaration, body
    if isinstance(fn, MethodType) and fn.__func__ is wrapper:
        return declaration, MethodType(body, fn.__self__)
    # Another decorator lies on top and must run. The wrapper inside it then owns the retries.
    return declaration._replace(retries=0), fn


def exposed_name(fn: Function) -> str:
    name = declared(fn)[0].name or getattr(fn, "__name__", None)
    if not isinstance(name, str):
        raise TypeError(f"a {type(fn).__name__} has no name: give it one with ToolSpec(fn, name)")
    return name


@dataclass(frozen=True, eq=False)
class ToolSpec:
    """A tool spelt out. What is omitted comes from fn, and from @tool if that declared it."""

    fn: Function
    name: str | None = None
    _: KW_ONLY
    description: str | None = None
    json_schema: Mapping[str, Any] | None = field(default=None, repr=False)
    risk: str | None = None
    risk_resolver: Callable[[Mapping[str, Any]], str | None] | None = None
    approval: ApprovalPolicy | None = None
    sequential: bool = False

    def __post_init__(self) -> None:
        _fields.function("fn", self.fn)
        name = exposed_name(self.fn) if self.name is None else _fields.text("name", self.name)
        _fields.settle(self, name=name)
        _fields.optional("description", self.description, str)
        if self.json_schema is not None:
            schema = dict(_fields.mapping("json_schema", self.json_schema, object))
            _fields.settle(self, json_schema=copy.deepcopy(schema))
        if self.risk is not None:
            check_risk(self.risk)
        if self.risk_resolver is not None:
            _fields.function("risk_resolver", self.risk_resolver)
        _fields.optional("approval", self.approval, ApprovalPolicy)
        _fields.instance("sequential", self.sequential, bool)
