"""Tools: declaring them, describing them to the daemon, and making one attempt at a call."""

import contextvars
import dataclasses
import datetime
import functools
import inspect
import json
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TypedDict, TypeVar, Unpack, overload

from pydantic import ValidationError

from kedid import _loops, _trace, _values, api
from kedid._connection import qualify
from kedid._shared import _fields
from kedid._shared import _tools as shared
from kedid._shared._approval import ApprovalPolicy
from kedid._shared._tools import Function, ToolSpec
from kedid._signature import Signature, complaint
from kedid._types import Types

_F = TypeVar("_F", bound=Function)

Seconds = float | datetime.timedelta


class ToolOptions(TypedDict, total=False):
    name: str | None
    description: str | None
    risk: str
    """Is "read_only", "mutating" or "sensitive". By default a tool is mutating."""
    retries: int
    """How many more attempts the daemon makes after one that raised."""
    retry_on: Sequence[type[Exception]] | None
    timeout: Seconds
    """Bounds one attempt. Five minutes by default."""
    idempotent: bool
    """Lets a risky call that timed out be made again."""
    always_ask: bool
    """Puts every call to an approver, even one that a policy allows."""
    sequential: bool
    """Keeps a call from overlapping the others that the model made with it."""


@overload
def tool(fn: _F, /) -> _F: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[_F], _F]: ...
def tool(fn: Any = dataclasses.MISSING, /, **options: Any) -> object:
    """Declare a function a tool. It stays callable, and only `> use:` offers it to a model."""
    flags = ("idempotent", "always_ask", "sequential")
    delivery = api.Tool(
        timeout=duration("timeout", options.pop("timeout", None)),
        **{name: _fields.instance(name, options.pop(name, False), bool) for name in flags},  # type: ignore[arg-type]
    )
    declare = shared.tool(**options)

    def decorate(fn: Function) -> Function:
        declared: Function = declare(fn)
        vars(declared)["__kedid_delivery__"] = delivery
        return declared

    return decorate if fn is dataclasses.MISSING else decorate(fn)


def from_toolset(toolset: str, name: str, /, **options: Unpack[ToolOptions]) -> Function:
    """Name a tool that a toolset's hosts serve. The options may add to the care that it needs."""

    def elsewhere(**_: object) -> NoReturn:
        raise TypeError(f"{name} runs in a host of {toolset}, and only a program can call it")

    elsewhere.__name__ = name
    options.setdefault("risk", "read_only")  # The host's holds, if that is stricter.
    declared = tool(**options)(elsewhere)
    vars(declared)["__kedid_delivery__"].toolset = qualify(
        "toolsets", _fields.text("toolset", toolset)
    )
    return declared


def duration(field: str, value: Seconds | None) -> datetime.timedelta | None:
    if isinstance(value, bool) or not isinstance(value, int | float | datetime.timedelta | None):
        raise TypeError(f"{field} is seconds or a timedelta, not {value!r}")
    span = datetime.timedelta(seconds=value) if isinstance(value, int | float) else value
    if span is not None and span <= datetime.timedelta():
        raise ValueError(f"{field} must be more than 0")
    return span


def policy(given: ApprovalPolicy | None) -> api.Policy:
    """Return a policy as the daemon takes it. A handler is asked, here."""
    if given is None:
        return api.POLICY_UNSPECIFIED
    return {"allow": api.POLICY_ALLOW, "deny": api.POLICY_DENY}.get(given.mode, api.POLICY_ASK)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ToolCall:
    """One attempt at a call of a tool."""

    id: str
    """The same for every attempt, and so an idempotency key."""
    attempt: int
    tool: str
    run: str
    caller: str
    """Names whoever started the run, as the daemon's credentials do."""
    subject: str
    """Whom the run is for. Neither program nor model can alter it, or the labels."""
    labels: Mapping[str, str]
    over: threading.Event
    """Is set once no one waits for the answer. An async tool is also cancelled."""


_current: contextvars.ContextVar[ToolCall] = contextvars.ContextVar("call")


def current_call() -> ToolCall:
    """Return the call that the current tool is serving."""
    try:
        return _current.get()
    except LookupError:
        raise RuntimeError("no tool call is being served here") from None


_signatures: weakref.WeakKeyDictionary[Function, Signature] = weakref.WeakKeyDictionary()


class Tool:
    """A function, or a ToolSpec, as a program holds it."""

    def __init__(self, given: Function | ToolSpec, fallback_name: str = "") -> None:
        if not isinstance(given, ToolSpec):
            _fields.function("a tool", given)
            named = getattr(given, "__name__", "").isidentifier()
            given = ToolSpec(given, None if named else fallback_name or None)
        if given.risk_resolver:
            raise TypeError(
                f"tool {given.name}: only a program's own Python may have a risk_resolver"
            )
        self.spec, self.name = given, str(given.name)
        self._declaration, self._body = shared.declared(given.fn)
        self._delivery: api.Tool = getattr(given.fn, "__kedid_delivery__", api.Tool())
        self.always_ask = self._delivery.always_ask

    @functools.cached_property
    def _signature(self) -> Signature:
        if not inspect.isfunction(self._body):
            return Signature(self._body)
        if self._body not in _signatures:
            _signatures[self._body] = Signature(self._body)
        return _signatures[self._body]

    def message(self, types: Types) -> api.Tool:
        spec, declaration = self.spec, self._declaration
        described = self._body.func if isinstance(self._body, functools.partial) else self._body
        message = api.Tool(
            name=self.name,
            description=spec.description or declaration.description or inspect.getdoc(described),
            risk=f"RISK_{(spec.risk or declaration.risk).upper()}",
            approval=policy(spec.approval),
            retries=declaration.retries,
            sequential=spec.sequential,
        )
        message.MergeFrom(self._delivery)
        if declaration.retry_on is not None:
            message.retry_on.CopyFrom(
                api.RetryOn(classes=[c.__name__ for c in declaration.retry_on])
            )
        try:
            if spec.json_schema is not None:
                message.parameters_schema = _values.encode("json_schema", spec.json_schema)
            elif not message.toolset:
                message.parameters.extend(types.parameters(self._signature.parameters))
                message.returns = types.annotation(self._signature.result)
        except (TypeError, ValueError, NameError) as error:
            raise TypeError(f"tool {self.name}: {error}") from None
        return message

    def prepare(self, call: api.ToolCall) -> Callable[[], object]:
        """Run the arguments' validators, and return the call that is to be made."""
        approved = json.loads(call.arguments)
        if self.spec.json_schema is not None:
            return functools.partial(self._body, **approved)
        try:
            arguments = _values.decode(call.arguments, self._signature.parameters)
        except ValidationError as error:
            raise _RefusedError(f"the arguments are not valid: {complaint(error)}") from error
        if call.risk != api.RISK_READ_ONLY or self.always_ask:
            for name, source in approved.items():
                if name not in arguments or not _values.unchanged(arguments[name], source):
                    raise _RefusedError(
                        f"the call did not run, as a validator would change {name} "
                        "from what was approved; give it in its final form"
                    )
        return self._signature.apply(self._body, arguments)

    def encode(self, value: object) -> str:
        what = f"the result of {self.name}"
        if self.spec.json_schema is not None:
            return _values.encode(what, value)
        text = _values.encode(what, value, self._signature.result)
        try:
            self._signature.result.validate_python(value, by_name=True)
        except ValidationError as error:
            raise TypeError(f"{what} is not valid: {complaint(error)}") from error
        return text


class _RefusedError(Exception):
    """A call that did not reach its body. The model is told, and it is not retried."""


async def attempt(
    tools: Mapping[str, Tool], call: api.ToolCall
) -> tuple[api.ToolResult, BaseException | None]:
    """Make one attempt, in a task of its own. Return the answer, and the exception behind it."""
    result = api.ToolResult(id=call.id, attempt=call.attempt)
    if call.tool not in tools:
        result.error.message = f"the client has no tool {call.tool}"
        return result, None
    served, over = tools[call.tool], threading.Event()
    _trace.join(call.trace_context)
    _current.set(
        ToolCall(
            id=call.id,
            attempt=call.attempt,
            tool=call.tool,
            run=call.run,
            caller=call.caller,
            subject=call.subject,
            labels=dict(call.labels),
            over=over,
        )
    )
    try:
        value = await _loops.call(await _loops.call(served.prepare, call))
    except _loops.CallbackError as failed:
        result.error.message = _values.prose(str(failed))
        if isinstance(failed.error, _RefusedError):
            result.error.arguments_refused = True
        else:
            classes = [cls.__name__ for cls in type(failed.error).__mro__[:-1]]
            result.error.class_name, result.error.ancestors[:] = classes[0], classes[1:]
        return result, failed.error
    finally:
        over.set()
    try:
        result.value = await _loops.call(served.encode, value)
    except _loops.CallbackError as failed:
        # The body ran, so this is no error to retry or to show the model. An answer with no
        # outcome fails the call.
        return result, failed.error
    return result, None
