"""Runs history processors and their conditions. Go judges the edits."""

import json
from collections.abc import Sequence
from typing import Any

from kedi import _history
from kedi._history import HistoryMessage
from kedi._tools import Function
from kedid_runtime import writing
from kedid_runtime.calls import _finished, _wrong_answer
from kedid_runtime.failures import RefusalError


def checked(obj: object) -> object:
    if not callable(obj):
        what = "a history processor or its condition"
        raise RefusalError("program", f"{what} must be callable, not {type(obj).__name__}")
    return obj


def run_condition(condition: Function, view: str) -> str:
    holds = _finished(condition(_history.HistoryProcessorState(**json.loads(view))))
    if not isinstance(holds, bool):
        raise _wrong_answer("a processor_condition", "a bool", holds)
    return json.dumps(holds)


def run_processor(processor: Function, view: str) -> str:
    facts = json.loads(view)
    turns = facts.pop("groups")
    messages: list[HistoryMessage] = []
    groups = []
    for group in turns:
        start = len(messages)
        messages += [_message(turn, index) for index, turn in enumerate(group, start)]
        groups.append(_history.HistoryGroup(start, len(messages), closed=group is not turns[-1]))

    context = _history.HistoryProcessorContext(
        **facts, messages=tuple(messages), groups=tuple(groups)
    )
    edited = _finished(processor(context))
    if not isinstance(edited, Sequence):
        raise _wrong_answer("a history processor", "a list of messages", edited)
    return writing.to_json([_edit(message, messages) for message in edited])


def _message(turn: dict[str, Any], index: int) -> HistoryMessage:
    calls = [
        _history.HistoryToolCall(c["Name"], c["ID"], c["Arguments"]) for c in turn["Calls"] or ()
    ]
    results = [
        _history.HistoryToolResult(r["Name"], r["CallID"], r["Text"], r["Failed"])
        for r in turn["Results"] or ()
    ]
    return HistoryMessage(turn["Role"], turn["Text"], tuple(calls), tuple(results), _index=index)


def _edit(message: object, originals: list[HistoryMessage]) -> dict[str, object]:
    if not isinstance(message, HistoryMessage):
        raise _wrong_answer("a history processor", "only HistoryMessage objects", message)
    index = message._index
    if index is not None and index < len(originals) and originals[index] == message:
        return {"index": index}
    if message.tool_calls or message.tool_results:
        return {}  # which Go refuses, as it does any new message that is not plain text
    return {"role": str(message.role), "text": str(message.text)}
