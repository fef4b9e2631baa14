"""Describes Python's tools, capabilities and policies for Go to build its own from.

A description is JSON, followed by the objects that it refers to by their positions.
"""

import contextlib
import functools
import inspect
from typing import Any, TypeVar

import kedi
from kedi import _hooks, _tools
from kedi._tools import Function, ToolSpec
from kedid_runtime import calls, wire, writing
from kedid_runtime.failures import RefusalError, class_name
from kedid_runtime.link import Message
from kedid_runtime.parameters import Parameters

_T = TypeVar("_T")

_callables: dict[object, Any] = {}
_parameters: dict[int, tuple[Function, Parameters]] = {}  # by id()


def _interned(fn: _T) -> _T:
    """Return the same object for equal callables: each `obj.method` is a new one."""
    with contextlib.suppress(TypeError):
        fn = _callables.setdefault(fn, fn)
    return fn


class _References(list[object]):
    def add(self, obj: object) -> int:
        self.append(_interned(obj) if callable(obj) else obj)
        return len(self) - 1

    def policy(self, policy: kedi.ApprovalPolicy | None) -> Message | None:
        if policy is None:
            return None
        return {"handler": self.add(policy.handler)} if policy.handler else {"verdict": policy.mode}

    def described(self, description: object) -> list[object]:
        return [writing.to_json(description), *self]


def usable(obj: object) -> list[object]:
    """Return whether obj is a tool or a capability, and the object that stands for that."""
    if isinstance(obj, kedi.AgentProfile):
        obj = obj.capability
    if isinstance(obj, kedi.Capability):
        return ["capability", obj]
    if isinstance(obj, ToolSpec) or callable(obj):
        return ["tool", _interned(obj)]
    return ["", None]


def tool(obj: Function | ToolSpec) -> list[object]:
    spec = obj if isinstance(obj, ToolSpec) else ToolSpec(obj)
    declaration, body = _tools.declared(spec.fn)
    body, references = _interned(body), _References()
    retry_on = declaration.retry_on
    description = {
        "name": spec.name,
        "description": spec.description or declaration.description or _docstring(body),
        "risk": spec.risk or (declaration.risk if hasattr(spec.fn, "__kedi_tool__") else None),
        "retries": declaration.retries,
        "retry_on": None if retry_on is None else [class_name(cls) for cls in retry_on],
        "sequential": spec.sequential,
        "body": references.add(body),
        "resolver": None if spec.risk_resolver is None else references.add(spec.risk_resolver),
        "policy": references.policy(spec.approval),
        "givenSchema": spec.json_schema,
    }
    if wire.origin(body) != "function":
        if id(body) not in _parameters:
            _parameters[id(body)] = body, Parameters(body)
        parameters = _parameters[id(body)][1]
        description["parameters"] = references.add(parameters)
        description["schema"] = None if spec.json_schema else _schema(spec, parameters)
    return references.described(description)


def _docstring(body: Function) -> str:
    if wire.origin(body) == "function":
        return ""  # Go describes its own.
    return inspect.getdoc(body.func if isinstance(body, functools.partial) else body) or ""


def _schema(spec: ToolSpec, parameters: Parameters) -> Message:
    try:
        return parameters.schema()
    except RefusalError as error:
        raise RefusalError(error.kind, f"tool {spec.name}: {error}") from None


def capability(obj: kedi.Capability) -> list[object]:
    references = _References()
    hooks = [
        {"event": event, "handler": references.add(handler)}
        for event in _hooks.EVENTS
        for handler in _handlers(event, getattr(obj.hooks, event))
    ]
    plain = ("name", "identity", "description", "instructions", "requires", "defer")
    return references.described(
        {
            **{name: getattr(obj, name) for name in plain},
            "tools": [references.add(item) for item in obj.tools],
            "servers": [vars(server) for server in obj.mcp_servers],
            "capabilities": [references.add(item) for item in obj.capabilities],
            "subagents": [references.add(item) for item in (obj.subagents or {}).values()],
            "policy": references.policy(obj.approval),
            "hooks": hooks,
        }
    )


def policy(obj: object) -> list[object]:
    if not isinstance(obj, kedi.ApprovalPolicy):
        if not callable(obj):
            wanted = "allow, deny, ask, an ApprovalPolicy or a handler"
            raise RefusalError("program", f"approval takes {wanted}, not {type(obj).__name__}")
        obj = kedi.ApprovalPolicy.dynamic(obj)
    references = _References()
    return references.described(references.policy(obj))


def hooks(event: str, given: object) -> list[object]:
    return [_interned(handler) for handler in _handlers(event, given)]


def _handlers(event: str, given: object) -> tuple[_hooks.Handler, ...]:
    handlers = _hooks.handlers(event, given)
    if handlers and event.startswith("post_"):
        calls.Results.wanted = True
    return handlers


def exception(obj: object) -> str:
    return class_name(obj) if isinstance(obj, type) and issubclass(obj, Exception) else ""
