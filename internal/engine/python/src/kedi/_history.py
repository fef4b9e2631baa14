"""What a history processor and its condition are shown."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class HistoryToolCall:
    tool_name: str
    tool_call_id: str
    arguments: str


@dataclass(frozen=True)
class HistoryToolResult:
    tool_name: str
    tool_call_id: str
    text: str
    failed: bool


@dataclass(frozen=True)
class HistoryMessage:
    """One turn. A processor may write new ones, of the user or the assistant, with only text."""

    role: Literal["user", "assistant", "tools"]
    text: str = ""
    tool_calls: tuple[HistoryToolCall, ...] = ()
    tool_results: tuple[HistoryToolResult, ...] = ()
    # Tells equal messages apart, even in a copy.
    _index: int | None = field(default=None, repr=False, compare=False, kw_only=True)


@dataclass(frozen=True)
class HistoryGroup:
    """The messages of one call, from its prompt to its answer: messages[entry_start:entry_end]."""

    entry_start: int
    entry_end: int
    closed: bool

    @property
    def protected(self) -> bool:
        return not self.closed

    @property
    def protected_reasons(self) -> tuple[str, ...]:
        return () if self.closed else ("current_request",)


@dataclass(frozen=True)
class HistoryProcessorState:
    """The facts on which a condition decides."""

    adapter_shortname: str
    model_id: str
    request_index: int
    cache_epoch: int
    estimated_tokens: int
    history_version: str


@dataclass(frozen=True)
class HistoryProcessorContext(HistoryProcessorState):
    """The history before a request. Its last group is the call under way."""

    messages: tuple[HistoryMessage, ...]
    groups: tuple[HistoryGroup, ...]

    def __class_getitem__(cls, _message_type: object) -> type:
        """Accept HistoryProcessorContext[T] in annotations. There is one type of message."""
        return cls

    def keep_recent_groups(self, n: int) -> list[HistoryMessage]:
        """Return the messages of the last n closed groups, and of the current one."""
        if type(n) is not int:
            raise TypeError(f"keep_recent_groups takes an int, not {type(n).__name__}")
        if n < 0:
            raise ValueError(f"keep_recent_groups cannot keep {n} groups")
        first = self.groups[max(len(self.groups) - 1 - n, 0)]
        return list(self.messages[first.entry_start :])
