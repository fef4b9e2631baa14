# Generated from internal/engine/python/src/kedi/_mcp.py by `make generate`. Do not edit.
"""The description of an MCP server."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kedid._shared import _fields


@dataclass(frozen=True, kw_only=True)
class McpServerSpec:
    """A server to start or to connect to. One with only a name is the operator's of that name."""

    name: str | None = None
    transport: str | None = None
    command: str | None = None
    args: Sequence[str] | None = None
    env: Mapping[str, str] | None = field(default=None, repr=False)
    cwd: str | None = None
    url: str | None = None
    headers: Mapping[str, str] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name in ("name", "transport", "command", "cwd", "url"):
            _fields.optional(name, getattr(self, name), str)
        _fields.settle(
            self,
            args=_fields.sequence("args", self.args or (), str),
            env=_fields.mapping("env", self.env or {}, str),
            headers=_fields.mapping("headers", self.headers or {}, str),
        )
        transport = self.transport or ("stdio" if self.command else None)
        if transport == "stdio":
            _fields.text("the command of a stdio server", self.command)
            _fields.settle(self, transport=transport, url=None, headers=None)
        elif transport in ("http", "streamable-http", "sse"):
            _fields.text(f"the url of an {transport} server", self.url)
            transport = transport.removeprefix("streamable-")
            _fields.settle(self, transport=transport, command=None, args=None, env=None, cwd=None)
        elif transport is not None or self.url or not self.name:
            raise ValueError(f"transport is stdio, http or sse, not {transport!r}")
