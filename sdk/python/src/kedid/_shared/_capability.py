# Generated from internal/engine/python/src/kedi/_capability.py by `make generate`. Do not edit.
"""Capabilities: bundles of guidance, tools, and the policies for those tools."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kedid._shared import _fields
from kedid._shared._approval import ApprovalPolicy
from kedid._shared._hooks import EVENTS, Handler, HookSettings, handlers
from kedid._shared._mcp import McpServerSpec
from kedid._shared._tools import Function, ToolSpec, exposed_name

REQUIREMENTS = frozenset(
    """
    artifacts audio_output background_subagents capabilities codemode deferred_tools effort
    history_processing history_replay hooks image_output live_subagent_input mcp media_input
    model_fallback model_override native_approval_handler native_approvals native_artifacts
    native_compaction profile_override request_budget settings stateful_history stream_events
    structured_output subagent_interrupt subagents tool_attempt_budget tool_registration
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True, eq=False)
class ProfileDefinition:
    """A profile that Kedi declared. Python gets one by reading the profile's name."""

    name: str


@dataclass(frozen=True, eq=False)
class DeclaredCapability:
    """A capability that a client or the source declared, which Python may nest in its own."""

    name: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Capability:
    """A contribution to an agent, applied by `> use:`. Making one runs nothing."""

    name: str
    identity: str | None = None
    description: str | None = None
    instructions: str | None = None
    tools: Sequence[Function | ToolSpec] = ()
    mcp_servers: Sequence[McpServerSpec] = ()
    capabilities: Sequence["Capability | DeclaredCapability"] = ()
    subagents: Mapping[str, ProfileDefinition] | None = None
    approval: ApprovalPolicy | None = None
    hooks: HookSettings | Mapping[str, Handler | Sequence[Handler]] | None = None
    requires: Sequence[str] = ()
    defer: bool = False

    def __post_init__(self) -> None:
        if not _fields.instance("a capability's name", self.name, str).isidentifier():
            raise ValueError(f"a capability's name must be an identifier, not {self.name!r}")
        try:
            self._settle()
        except (TypeError, ValueError) as error:
            raise type(error)(f"capability {self.name}: {error}") from None

    def _settle(self) -> None:
        _fields.optional("description", self.description, str)
        _fields.optional("instructions", self.instructions, str)
        _fields.optional("approval", self.approval, ApprovalPolicy)
        _fields.instance("defer", self.defer, bool)
        identity = f"python:{self.name}" if self.identity is None else self.identity
        _fields.settle(
            self,
            identity=_fields.text("identity", identity),
            tools=_tools(self.tools),
            mcp_servers=_fields.sequence("mcp_servers", self.mcp_servers, McpServerSpec),
            capabilities=_nested(self.capabilities),
            subagents=_subagents({} if self.subagents is None else self.subagents),
            hooks=_hooks({} if self.hooks is None else self.hooks),
            requires=_requirements(self.requires),
        )

    def as_profile(self) -> "AgentProfile":
        """Return a fresh patch that adds this capability, and changes nothing until it is used."""
        return AgentProfile(self)


@dataclass(frozen=True, eq=False)
class AgentProfile:
    """An additive patch to an agent, which `> use:` merges."""

    capability: Capability


def _tools(given: object) -> tuple[object, ...]:
    tools = _fields.sequence("tools", given, object)
    names = set()
    for item in tools:
        if isinstance(item, ToolSpec):
            name = item.name
        elif callable(item):
            name = exposed_name(item)
        else:
            raise TypeError(f"tools takes callables and ToolSpecs, not {type(item).__name__}")
        if name in names:
            raise ValueError(f"tools has two that are named {name}")
        names.add(name)
    return tools


def _nested(given: object) -> tuple[object, ...]:
    nested = _fields.sequence("capabilities", given, object)
    for item in nested:
        if not isinstance(item, DeclaredCapability):
            _fields.instance("each of capabilities", item, Capability)
    return nested


def _subagents(given: object) -> Mapping[str, ProfileDefinition]:
    subagents = _fields.mapping("subagents", given, ProfileDefinition)
    for name, profile in subagents.items():
        if name != profile.name:
            raise ValueError(f"subagents[{name!r}] is the profile {profile.name}")
    return subagents


def _hooks(given: object) -> HookSettings:
    if not isinstance(given, HookSettings):
        listed = _fields.mapping("hooks", given, object)
        if unknown := [event for event in listed if event not in EVENTS]:
            raise ValueError(f"hooks has the unknown event {unknown[0]!r}")
        by_event = {event: handlers(event, listed[event]) for event in listed}
        given = HookSettings(enabled=True, **by_event)
    if not given.enabled:
        raise ValueError("hooks cannot be disabled by a capability")
    if given.user_prompt_submit:
        raise ValueError("hooks cannot include user_prompt_submit, which is the agent's")
    return given


def _requirements(given: object) -> tuple[str, ...]:
    names = _fields.sequence("requires", given, str)
    if unknown := [name for name in names if name not in REQUIREMENTS]:
        raise ValueError(f"requires has the unknown name {unknown[0]!r}")
    return tuple(dict.fromkeys(names))
