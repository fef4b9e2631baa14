"""An MCP server that stands in for your issue tracker's."""

from mcp.server import MCPServer

ISSUES = {
    "2.3.0": ["minor: the export button is misaligned"],
    "2.4.0": ["blocker: the import loses the last row"],
}

server = MCPServer("tracker")


@server.tool()
def open_issues(version: str) -> list[str]:
    """List the open issues of a version, each with its severity."""
    return ISSUES.get(version, [])


if __name__ == "__main__":
    server.run()
