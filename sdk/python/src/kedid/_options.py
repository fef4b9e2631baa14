"""The options of a run, and their layers: configured, of each enclosing context, of the query."""

import contextvars
import dataclasses
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

from kedid import _values, api
from kedid._approval import Approver
from kedid._shared import _fields
from kedid._shared._approval import ApprovalPolicy
from kedid._shared._capability import AgentProfile, Capability, ProfileDefinition
from kedid._shared._hooks import EVENTS, Handler, HookSettings
from kedid._shared._mcp import McpServerSpec
from kedid._shared._tools import Function, ToolSpec
from kedid._tools import Seconds, Tool, duration

if TYPE_CHECKING:
    from kedid._client import AsyncClient, Client

Verdict = Literal["allow", "ask", "deny"]


class AgentOptions(TypedDict, total=False):
    """The configuration that source starts from."""

    model: str | None
    adapter: str | None
    system: str | None
    """The base instructions."""
    effort: str | None
    settings: Mapping[str, Any] | None
    requires: Sequence[str] | None
    tools: Sequence[Function | ToolSpec] | None
    """Registers tools, which `> use:` then offers to the model."""
    mcp_servers: Sequence[McpServerSpec] | None
    approval: Verdict | ApprovalPolicy | Approver | None
    """The agent's policy, which source may replace. A function means "ask", and is the approver."""
    hooks: HookSettings | Mapping[str, Handler | Sequence[Handler]] | None
    skills: bool | None
    artifacts: bool | None


class Options(AgentOptions, total=False):
    """An option that is omitted, or is None, leaves the layer below it."""

    env: Mapping[str, object] | None
    """Names for source: values that have a JSON form, types, tools, capabilities and profiles."""
    approver: Approver | None
    """Answers whatever asks, without changing the policy."""
    ceiling: "Ceiling | None"
    subject: str | None
    """Whom the run is for. It reaches every tool, hook and approval, as the labels do."""
    labels: Mapping[str, str] | None
    timeout: Seconds | None
    approval_timeout: Seconds | None
    conversation: str | None
    """Makes the run the next turn of a stored chat."""
    request_id: str | None
    """The same ID gives the same run, from any process."""
    ephemeral: bool | None
    """Stores nothing. The run is cheaper, but ends if its stream breaks."""
    detach: bool | None
    """Lets the run go on when its caller is interrupted or cancelled."""
    on_event: Callable[[api.Event], object] | None
    """Sees each event, in order, before anything is done about it."""
    text_deltas: bool | None
    client: "Client | AsyncClient | None"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Ceiling:
    """The most that a run may do, whatever its program says. A call still needs a policy."""

    mutating: Verdict = "deny"
    sensitive: Verdict = "deny"
    tools: Mapping[str, Verdict] = dataclasses.field(default_factory=dict)
    """Lowers the ceiling for single tools, read-only ones too."""

    def __post_init__(self) -> None:
        for verdict in (self.mutating, self.sensitive, *self.tools.values()):
            if verdict not in typing.get_args(Verdict):
                raise ValueError(f"a ceiling is allow, ask or deny, not {verdict!r}")


Layer = dict[str, Any]
"""Options that have been checked, each in one form."""

_REFUSED = {
    "capabilities": "put a capability in env, and apply it with `> use:`",
    "cache": "kedid does not cache queries",
    "agent": "kedid has no agent harnesses",
}
_TEXTS = ("model", "adapter", "system", "effort", "subject", "conversation", "request_id")
_FLAGS = ("skills", "artifacts", "ephemeral", "detach", "text_deltas")


def layer(options: Mapping[str, Any], known: frozenset[str] = Options.__optional_keys__) -> Layer:
    for name in options.keys() - known:
        raise TypeError(": ".join(filter(None, (f"there is no option {name}", _REFUSED.get(name)))))
    checked = {name: _check(name, value) for name, value in options.items() if value is not None}
    if handler := getattr(checked.get("approval"), "handler", None):
        if "approver" in checked:
            raise TypeError("give an approval handler or an approver, not both")
        checked["approver"] = handler
    return checked


def _check(name: str, value: Any) -> object:
    match name:
        case _ if name in _TEXTS:
            return _fields.instance(name, value, str)
        case _ if name in _FLAGS:
            return _fields.instance(name, value, bool)
        case "timeout" | "approval_timeout":
            return duration(name, value)
        case "approver" | "on_event":
            _fields.function(name, value)
        case "ceiling":
            return _fields.instance(name, value, Ceiling)
        case "requires":
            return _fields.sequence(name, value, str)
        case "mcp_servers":
            return _fields.sequence(name, value, McpServerSpec)
        case "labels":
            return dict(_fields.mapping(name, value, str))
        case "settings":
            return dict(_fields.snapshot(name, value))
        case "approval" if isinstance(value, str):
            return ApprovalPolicy(value)
        case "approval" if not isinstance(value, ApprovalPolicy):
            return ApprovalPolicy.dynamic(value)
        case "tools":
            return by_name(value)
        case "hooks":
            return hook_list(value)
        case "env":
            for key, item in _fields.mapping(name, value, object).items():
                if not (is_type(item) or callable(item) or isinstance(item, _DEFINITIONS)):
                    _values.encode(f"env[{key!r}]", item)
            return dict(value)
    return value


_DEFINITIONS = (ToolSpec, Capability, AgentProfile, ProfileDefinition)


def is_type(value: object) -> bool:
    """Tell a class, or an annotation such as list[int], from a value."""
    return isinstance(value, type) or typing.get_origin(value) is not None


def by_name(given: object) -> dict[str, Tool]:
    tools: dict[str, Tool] = {}
    for each in map(Tool, _fields.sequence("tools", given, typing.cast("type[Any]", object))):
        if tools.setdefault(each.name, each) is not each:
            raise ValueError(f"tools has two that are named {each.name}")
    return tools


def hook_list(given: Any) -> tuple[tuple[str, Handler], ...]:
    if not isinstance(given, HookSettings):
        for event in _fields.mapping("hooks", given, object).keys() - EVENTS.keys():
            raise ValueError(f"hooks has the unknown event {event!r}")
        given = HookSettings(**given)
    if not given.enabled:
        raise ValueError("a client's hooks cannot be disabled")
    return tuple((event, handler) for event in EVENTS for handler in getattr(given, event))


def merge(below: Layer, above: Layer) -> Layer:
    """Mappings merge by key, sequences add up, and anything else is replaced."""
    merged = below | above
    for name in below.keys() & above.keys():
        if isinstance(above[name], dict):
            merged[name] = below[name] | above[name]
        elif isinstance(above[name], tuple):
            merged[name] = (
                *below[name],
                *(each for each in above[name] if each not in below[name]),
            )
    # A handler is a policy, and goes when that is replaced.
    replaced = "approval" in above and "approver" not in above
    if replaced and "approval" in below and below["approval"].handler is below.get("approver"):
        merged.pop("approver", None)
    return merged


class Profile(ProfileDefinition):
    """A named configuration, for `> use:` to apply or for a subagent to have."""

    def __init__(
        self,
        name: str,
        *,
        description: str = "",
        capabilities: Sequence[Capability] = (),
        subagents: Sequence["Profile"] = (),
        max_agents: int = 0,
        workflow: str = "",
        output: object = None,
        **options: Unpack[AgentOptions],
    ) -> None:
        super().__init__(name)
        self.description, self.max_agents = description, max_agents
        self.workflow, self.output = workflow, output
        self.capabilities = _fields.sequence("capabilities", capabilities, Capability)
        self.subagents = _fields.sequence("subagents", subagents, Profile)
        self.options = layer(options, AgentOptions.__optional_keys__)
        if "approver" in self.options:
            raise TypeError(f'profile {name}: its approval may be "ask", but not a handler')


configured: Layer = {}
_contexts: contextvars.ContextVar[tuple[Layer, ...]] = contextvars.ContextVar(
    "contexts", default=()
)
_in_handler = contextvars.ContextVar("in_handler", default=False)


def resolve(own: Layer) -> Layer:
    inherited = configured
    for each in _contexts.get():
        inherited = merge(inherited, each)
    if _in_handler.get():
        inherited = inherited | {"hooks": ()}
    return merge(inherited, own)


def enter_callback(*, handler: bool) -> None:
    """Keep a query that a callback makes from being taken for the run that it serves."""
    once = ("request_id", "conversation")
    _contexts.set(tuple({k: v for k, v in c.items() if k not in once} for c in _contexts.get()))
    if handler:  # A hook's own queries would call it again.
        _in_handler.set(True)


class Context:
    """Options for the queries in a `with` block, in this thread or task and its children."""

    def __init__(self, options: Layer) -> None:
        self._options = options

    def __enter__(self) -> None:
        _contexts.set((*_contexts.get(), self._options))

    def __exit__(self, *_: object) -> None:
        _contexts.set(_contexts.get()[:-1])

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()


def context(**options: Unpack[Options]) -> Context:
    """Lay options over the configured ones, for a `with` or `async with` block."""
    return Context(layer(options))
