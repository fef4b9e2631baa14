"""Run Kedi programs on a kedid daemon, with tools and approvers in your own process."""

from kedid import api
from kedid._approval import ABSTAIN, ApprovalRequest, Refusal, await_reviewer
from kedid._client import AsyncClient, Client
from kedid._credentials import Credentials
from kedid._decorators import bind, configure, query
from kedid._errors import (
    AccessError,
    DecidedError,
    DeniedError,
    InvalidArgumentsError,
    InvalidProgramError,
    InvalidResultError,
    KediExecutionError,
    LimitError,
    ModelError,
    NotFoundError,
    OutcomeUnknownError,
    RunCancelledError,
    RunTimeoutError,
    ToolFailedError,
    UnavailableError,
)
from kedid._options import Ceiling, Options, Profile, context
from kedid._query import record as type  # noqa: A004
from kedid._service import AsyncService, Service
from kedid._shared._approval import ApprovalDecision, ApprovalPolicy
from kedid._shared._capability import AgentProfile, Capability, ProfileDefinition
from kedid._shared._constraints import Constraints
from kedid._shared._hooks import (
    HookSettings,
    PostToolResultFailureEvent,
    PostToolUseEvent,
    PostToolUseFailureEvent,
    PreToolUseDecision,
    PreToolUseEvent,
    UserPromptSubmitDecision,
    UserPromptSubmitEvent,
)
from kedid._shared._mcp import McpServerSpec
from kedid._shared._tools import ToolSpec
from kedid._tools import ToolCall, current_call, from_toolset, tool

__all__ = [
    "ABSTAIN",
    "AccessError",
    "AgentProfile",
    "ApprovalDecision",
    "ApprovalPolicy",
    "ApprovalRequest",
    "AsyncClient",
    "AsyncService",
    "Capability",
    "Ceiling",
    "Client",
    "Constraints",
    "Credentials",
    "DecidedError",
    "DeniedError",
    "HookSettings",
    "InvalidArgumentsError",
    "InvalidProgramError",
    "InvalidResultError",
    "KediExecutionError",
    "LimitError",
    "McpServerSpec",
    "ModelError",
    "NotFoundError",
    "Options",
    "OutcomeUnknownError",
    "PostToolResultFailureEvent",
    "PostToolUseEvent",
    "PostToolUseFailureEvent",
    "PreToolUseDecision",
    "PreToolUseEvent",
    "Profile",
    "ProfileDefinition",
    "Refusal",
    "RunCancelledError",
    "RunTimeoutError",
    "Service",
    "ToolCall",
    "ToolFailedError",
    "ToolSpec",
    "UnavailableError",
    "UserPromptSubmitDecision",
    "UserPromptSubmitEvent",
    "api",
    "await_reviewer",
    "bind",
    "configure",
    "context",
    "current_call",
    "from_toolset",
    "query",
    "tool",
    "type",
]
