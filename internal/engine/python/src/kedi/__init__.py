"""What a Kedi program's Python uses to define types, tools, policies and capabilities."""

from typing import TypeVar

from kedi import media
from kedi._approval import ApprovalDecision, ApprovalPolicy, ApprovalRequest
from kedi._capability import AgentProfile, Capability, ProfileDefinition
from kedi._constraints import Constraints
from kedi._errors import KediExecutionError
from kedi._hooks import (
    HookSettings,
    PostToolResultFailureEvent,
    PostToolUseEvent,
    PostToolUseFailureEvent,
    PreToolUseDecision,
    PreToolUseEvent,
    UserPromptSubmitDecision,
    UserPromptSubmitEvent,
)
from kedi._mcp import McpServerSpec
from kedi._tools import tool
from kedi._types import record as type  # noqa: A004

__all__ = [
    "AgentProfile",
    "ApprovalDecision",
    "ApprovalPolicy",
    "ApprovalRequest",
    "Capability",
    "Constraints",
    "HookSettings",
    "KediExecutionError",
    "McpServerSpec",
    "PostToolResultFailureEvent",
    "PostToolUseEvent",
    "PostToolUseFailureEvent",
    "PreToolUseDecision",
    "PreToolUseEvent",
    "ProfileDefinition",
    "UserPromptSubmitDecision",
    "UserPromptSubmitEvent",
    "force",
    "media",
    "tool",
    "type",
]

_T = TypeVar("_T")


def force(value: _T) -> _T:
    """Return value. Reading a capture already waits for it, so Python never holds a promise."""
    return value
