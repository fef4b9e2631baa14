"""A program as the daemon takes it, and the functions that stay behind."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

from kedid import _options, _signature, _values, api
from kedid._approval import Approver, await_reviewer
from kedid._options import Layer, Profile
from kedid._shared._approval import ApprovalPolicy
from kedid._shared._capability import AgentProfile, Capability, ProfileDefinition
from kedid._shared._hooks import Handler
from kedid._shared._mcp import McpServerSpec
from kedid._shared._tools import ToolSpec
from kedid._tools import Tool, policy
from kedid._types import Types

_class_adapter = functools.lru_cache(maxsize=1024)(_signature.adapter)


class Program:
    """The same definitions always give the same message, which the daemon finds in its cache."""

    def __init__(self) -> None:
        self._message = api.Program()
        self.types = Types()
        self.tools: dict[str, Tool] = {}
        self.hooks: dict[str, Handler] = {}
        self._seen: dict[tuple[str, str], object] = {}
        # The policies of owners, by the name of what they own.
        self._tool_policies: dict[str, ApprovalPolicy] = {}
        self._server_policies: dict[str, ApprovalPolicy] = {}

    def message(self) -> api.Program:
        message = api.Program(types=self.types.messages)
        message.MergeFrom(self._message)
        return message

    def add_query(self, query: api.Query, files: Mapping[str, bytes]) -> None:
        for path, data in files.items():
            if path in self._message.files and self._message.files[path].data != data:
                raise ValueError(f"two different files are named {path}")
            self._message.files[path].data = data
        self._message.queries.append(query)

    def approvers(self, request: api.ApprovalRequest, options: Layer) -> list[Approver]:
        """Return who must agree to a call: the handler of the policy that asks, or the run's."""
        agent = options.get("approval")
        owner = self._server_policies.get(request.mcp_server) if request.mcp_server else None
        owner = owner or self._tool_policies.get(request.tool)
        asks = any(each and each.mode == "ask" for each in (agent, owner))
        approver = options.get("approver", await_reviewer if asks else None)
        if owner is None or owner.handler is None:
            return [approver] if approver else []
        # The policy of a subagent's parent is a ceiling, so the one request is for both.
        if approver and self._others_may_ask(request, options):
            return [approver, owner.handler]
        return [owner.handler]

    def _others_may_ask(self, request: api.ApprovalRequest, options: Layer) -> bool:
        """Tell whether a request may be for more than a tool's or a capability's own policy."""
        own = self.tools.get(request.tool)
        registered = own and not own.spec.approval and request.tool in options.get("tools", ())
        ceiling = (
            request.rules or request.toolset or "ceiling" in options or (own and own.always_ask)
        )
        return bool(request.agent or registered or ceiling)

    def _first(self, kind: str, name: str, definition: object) -> bool:
        if (kind, name) not in self._seen:
            self._seen[kind, name] = definition
            return True
        if self._seen[kind, name] != definition:
            raise ValueError(f"two different {kind} are named {name}")
        return False

    def tool(self, tool: Tool, owner: ApprovalPolicy | None = None) -> str:
        if self._first("tools", tool.name, vars(tool.spec)):
            self._message.tools.append(tool.message(self.types))
            self.tools[tool.name] = tool
        if applies := tool.spec.approval or owner:
            known = self._tool_policies.setdefault(tool.name, applies)
            # The daemon sees every handler as "ask", and so cannot notice this.
            if known.handler is not applies.handler and policy(known) == policy(applies):
                raise ValueError(f"the owners of {tool.name} have different approval handlers")
            if applies.handler:
                self._tool_policies[tool.name] = applies
        return tool.name

    def options(self, owner: str, options: Layer) -> api.Options:
        settings = options.get("settings")
        return api.Options(
            model=options.get("model"),
            adapter=options.get("adapter"),
            effort=options.get("effort"),
            instructions=options.get("system"),
            settings=_values.encode("settings", settings) if settings else "",
            requires=options.get("requires"),
            tools=[self.tool(tool) for tool in options.get("tools", {}).values()],
            mcp_servers=[_server(server) for server in options.get("mcp_servers", ())],
            approval=policy(options.get("approval")),
            hooks=self._hooks(owner, options.get("hooks", ())),
            skills=options.get("skills"),
            artifacts=options.get("artifacts"),
        )

    def _hooks(self, owner: str, handlers: Iterable[tuple[str, Handler]]) -> list[api.Hook]:
        hooks = []
        for index, (point, handler) in enumerate(handlers):
            hooks.append(
                api.Hook(name=f"{owner}.{point}.{index}", point=f"HOOK_POINT_{point.upper()}")
            )
            self.hooks[hooks[-1].name] = handler
        return hooks

    def binding(self, name: str, value: Any) -> api.Binding:
        if isinstance(value, AgentProfile):
            value = value.capability
        if isinstance(value, Capability):
            return api.Binding(capability=self._capability(value, None))
        if isinstance(value, ProfileDefinition):
            return api.Binding(profile=self._profile(value))
        if not (_options.is_type(value) or callable(value) or isinstance(value, ToolSpec)):
            return api.Binding(value=_values.encode(f"env[{name!r}]", value))
        try:
            if not _options.is_type(value):
                return api.Binding(tool=self.tool(Tool(value, name)))
            adapter = (_class_adapter if isinstance(value, type) else _signature.adapter)(value)
            return api.Binding(type=self.types.name(adapter, name))
        except TypeError as error:
            raise TypeError(f"env[{name!r}] cannot travel: {error}") from None

    def _capability(self, given: Any, outer: ApprovalPolicy | None) -> str:
        applies = given.approval or outer
        if applies and applies.handler and given.subagents:
            raise ValueError(
                f'capability {given.name}: subagents may be under "ask", not a handler'
            )
        for server in given.mcp_servers:
            if applies and server.name:
                self._server_policies[server.name] = applies
            elif applies and applies.handler:
                raise ValueError(f"capability {given.name}: under a handler, a server needs a name")
        message = api.Capability(
            name=given.name,
            identity=given.identity,
            description=given.description,
            instructions=given.instructions,
            tools=[self.tool(Tool(tool), applies) for tool in given.tools],
            mcp_servers=[_server(server) for server in given.mcp_servers],
            capabilities=[self._capability(nested, applies) for nested in given.capabilities],
            subagents=[self._profile(profile) for profile in given.subagents.values()],
            approval=policy(given.approval),
            hooks=self._hooks(f"capabilities.{given.name}", _options.hook_list(given.hooks)),
            requires=given.requires,
            defer=given.defer,
        )
        if self._first("capabilities", given.name, given):
            self._message.capabilities.append(message)
        return message.name

    def _profile(self, given: ProfileDefinition) -> str:
        if not isinstance(given, Profile):
            raise TypeError(f"profile {given.name} has no definition: make it with kedid.Profile")
        if self._first("profiles", given.name, given):
            output = given.output and self.types.annotation(_signature.adapter(given.output))
            message = api.Profile(
                name=given.name,
                description=given.description,
                options=self.options(f"profiles.{given.name}", given.options),
                capabilities=[self._capability(each, None) for each in given.capabilities],
                subagents=[self._profile(each) for each in given.subagents],
                max_agents=given.max_agents,
                workflow=given.workflow,
                output=str(output or ""),
            )
            self._message.profiles.append(message)
        return given.name


def _server(spec: McpServerSpec) -> api.McpServer:
    return api.McpServer(
        name=spec.name,
        transport=f"TRANSPORT_{(spec.transport or 'unspecified').upper()}",
        command=spec.command,
        args=spec.args,
        env=dict(spec.env or {}),
        cwd=spec.cwd,
        url=spec.url,
        headers=dict(spec.headers or {}),
    )
