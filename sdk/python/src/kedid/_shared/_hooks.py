# Generated from internal/engine/python/src/kedi/_hooks.py by `make generate`. Do not edit.
"""What hooks are told, and what they may answer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Self

from kedid._shared import _fields

Handler = Callable[[Any], object]


@dataclass(frozen=True, kw_only=True)
class Event:
    event: str
    run_id: str
    sequence: int
    adapter_shortname: str
    parent_run_id: str | None = None
    agent_name: str | None = None
    profile_name: str | None = None


@dataclass(frozen=True, kw_only=True)
class UserPromptSubmitEvent(Event):
    """A prompt that is about to be sent."""

    content: str = field(default="", repr=False)


@dataclass(frozen=True, kw_only=True)
class ToolEvent(Event):
    tool_name: str
    tool_call_id: str
    origin: str
    arguments: Mapping[str, Any] = field(repr=False)
    description: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=lambda: MappingProxyType({}))

    def __post_init__(self) -> None:
        _fields.settle(self, arguments=_fields.snapshot("arguments", self.arguments))


@dataclass(frozen=True, kw_only=True)
class PreToolUseEvent(ToolEvent):
    """A valid tool call that has not been approved yet."""


@dataclass(frozen=True, kw_only=True)
class PostToolUseEvent(ToolEvent):
    """A tool call that succeeded."""

    result: Any = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class PostToolUseFailureEvent(ToolEvent):
    """A tool call whose last attempt raised."""

    error_type: str = ""
    error_message: str = field(default="", repr=False)
    duration_seconds: float = 0.0
    interrupted: bool = False


@dataclass(frozen=True)
class ToolCallOutcome:
    attempt: int
    failure_stage: str
    output: Any = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class PostToolResultFailureEvent(PostToolUseFailureEvent):
    """A tool call whose body returned, but whose result could not be delivered."""

    tool_call: ToolCallOutcome


EVENTS: dict[str, type[Event]] = {
    "user_prompt_submit": UserPromptSubmitEvent,
    "pre_tool_use": PreToolUseEvent,
    "post_tool_use": PostToolUseEvent,
    "post_tool_use_failure": PostToolUseFailureEvent,
    "post_tool_result_failure": PostToolResultFailureEvent,
}


def _check_decision(action: str, replacement: object, reason: object) -> None:
    if action not in ("continue", "edit", "deny"):
        raise ValueError(f"a decision is continue, edit or deny, not {action!r}")
    if (replacement is not None) != (action == "edit"):
        raise ValueError("an edit, and only an edit, carries a replacement")
    if _fields.optional("reason", reason, str) is not None and action != "deny":
        raise ValueError("only a denial carries a reason")


@dataclass(frozen=True)
class UserPromptSubmitDecision:
    """A prompt hook's answer. Make one with continue_, edit or deny."""

    action: str
    content: str | None = None
    reason: str | None = None

    def __post_init__(self) -> None:
        _check_decision(self.action, _fields.optional("content", self.content, str), self.reason)

    @classmethod
    def continue_(cls) -> Self:
        return cls("continue")

    @classmethod
    def edit(cls, content: str) -> Self:
        return cls("edit", content)

    @classmethod
    def deny(cls, reason: str | None = None) -> Self:
        return cls("deny", reason=reason)


@dataclass(frozen=True)
class PreToolUseDecision:
    """A pre_tool_use hook's answer. Make one with continue_, edit or deny."""

    action: str
    arguments: Mapping[str, Any] | None = None
    reason: str | None = None

    def __post_init__(self) -> None:
        _check_decision(self.action, self.arguments, self.reason)
        if self.arguments is not None:
            _fields.settle(self, arguments=_fields.snapshot("arguments", self.arguments))

    @classmethod
    def continue_(cls) -> Self:
        return cls("continue")

    @classmethod
    def edit(cls, arguments: Mapping[str, Any]) -> Self:
        return cls("edit", arguments)

    @classmethod
    def deny(cls, reason: str | None = None) -> Self:
        return cls("deny", reason=reason)


def handlers(event: str, given: object) -> tuple[Handler, ...]:
    """Return the handlers in given, which is one or a sequence of them."""
    listed: Any = given if isinstance(given, list | tuple) else [given]
    for handler in listed:
        _fields.function(f"a {event} hook", handler)
    return tuple(listed)


@dataclass(frozen=True, kw_only=True)
class HookSettings:
    """Handlers by event. Each field takes one handler or a sequence of them."""

    enabled: bool = True
    user_prompt_submit: Handler | Sequence[Handler] = ()
    pre_tool_use: Handler | Sequence[Handler] = ()
    post_tool_use: Handler | Sequence[Handler] = ()
    post_tool_use_failure: Handler | Sequence[Handler] = ()
    post_tool_result_failure: Handler | Sequence[Handler] = ()

    def __post_init__(self) -> None:
        _fields.instance("enabled", self.enabled, bool)
        _fields.settle(self, **{event: handlers(event, getattr(self, event)) for event in EVENTS})
