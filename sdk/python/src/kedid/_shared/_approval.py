# Generated from internal/engine/python/src/kedi/_approval.py by `make generate`. Do not edit.
"""Policies for risky tool calls, and what their handlers see and say."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Self

from kedid._shared import _fields


@dataclass(frozen=True, kw_only=True)
class ApprovalRequest:
    """A tool call that awaits a decision."""

    tool_name: str
    arguments: Mapping[str, Any] = field(repr=False)
    risk: str
    description: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=lambda: MappingProxyType({}))
    adapter_shortname: str | None = None
    reason: str | None = None
    tool_reason_enabled: bool = False

    def __post_init__(self) -> None:
        _fields.settle(self, arguments=_fields.snapshot("arguments", self.arguments))


@dataclass(frozen=True)
class ApprovalDecision:
    """A handler's answer. Make one with allow, deny or edit."""

    action: str
    arguments: Mapping[str, Any] | None = None
    reason: str | None = None

    def __post_init__(self) -> None:
        _fields.optional("reason", self.reason, str)
        if self.action not in ("allow", "deny", "edit"):
            raise ValueError(f"a decision is allow, deny or edit, not {self.action!r}")
        if self.action == "edit":
            _fields.settle(self, arguments=_fields.snapshot("arguments", self.arguments))
        elif self.arguments is not None:
            raise ValueError("only an edit carries arguments")

    @classmethod
    def allow(cls, reason: str | None = None) -> Self:
        return cls("allow", reason=reason)

    @classmethod
    def deny(cls, reason: str | None = None) -> Self:
        return cls("deny", reason=reason)

    @classmethod
    def edit(cls, arguments: Mapping[str, Any], reason: str | None = None) -> Self:
        """Allow the call with these arguments in place of all that it had."""
        return cls("edit", arguments, reason)


@dataclass(frozen=True)
class ApprovalPolicy:
    """A rule for risky calls. Make one with allow, deny, ask or dynamic."""

    mode: str
    handler: Callable[[ApprovalRequest], object] | None = None

    def __post_init__(self) -> None:
        if self.mode == "dynamic":
            _fields.function("an approval handler", self.handler)
        elif self.mode not in ("allow", "deny", "ask"):
            raise ValueError(f"a policy is allow, deny, ask or dynamic, not {self.mode!r}")
        elif self.handler is not None:
            raise ValueError("only a dynamic policy has a handler")

    @classmethod
    def allow(cls) -> Self:
        return cls("allow")

    @classmethod
    def deny(cls) -> Self:
        return cls("deny")

    @classmethod
    def ask(cls) -> Self:
        """Put each call to a person."""
        return cls("ask")

    @classmethod
    def dynamic(cls, handler: Callable[[ApprovalRequest], object]) -> Self:
        return cls("dynamic", handler)
