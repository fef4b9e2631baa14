"""The explicit forms of what an agent is given."""

from kedi._capability import AgentProfile
from kedi._history import (
    HistoryGroup,
    HistoryMessage,
    HistoryProcessorContext,
    HistoryProcessorState,
)
from kedi._mcp import McpServerSpec
from kedi._tools import ToolSpec

__all__ = [
    "AgentProfile",
    "HistoryGroup",
    "HistoryMessage",
    "HistoryProcessorContext",
    "HistoryProcessorState",
    "McpServerSpec",
    "ToolSpec",
]
